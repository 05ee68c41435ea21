"""Records a walk of the simulated graph, by default with adaptation off, as fast as the computer allows."""

from pathlib import Path

from nav_msgs.msg import Odometry

from biped_adapt.core.arrays import Array
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.ros.bringup.graph import BRIDGE, Adapt, SimOptions
from biped_adapt.ros.bringup.isolation import isolated_domain
from biped_adapt.ros.bringup.supervisor import KEEPS_NO_STATE, Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import write_twist
from biped_adapt.ros.tools.operator import Operator
from biped_adapt.sim.scripts import scripted_commands

_TIMEOUT_S = 1800.0  # of wall time, for the whole walk
_HIGHEST_SPEED = 100.0  # that the bridge takes; lockstep is then the limit


def record_walk(
    profile: Profile, scenario: Path, script: Array, seconds: float, seed: int, bag: Path, adapt: Adapt = "off"
) -> bool:
    """Returns whether the robot stayed up. The nodes' log goes beside the bag."""
    options = SimOptions(
        robot=str(profile.path),
        scenario=str(scenario),
        adapt=adapt,
        control="impedance",
        lockstep=True,
        record=str(bag),
    )
    commands = scripted_commands([script], profile.period, round(seconds / profile.period))[0]
    sent = 0
    extra: dict[str, dict[str, object]] = {
        BRIDGE: {"seed": seed, "await_adapters": False},
        **KEEPS_NO_STATE,
        "recorder": {"fault_folder": str(bag.parent)},
    }
    with (
        bag.with_suffix(".log").open("w") as log,
        isolated_domain(),
        Supervisor(options, extra, log, without=["monitor", *ADAPTERS]) as graph,
        Operator(options.namespace, graph.require_all) as operator,
    ):
        publisher = operator.publisher(topics.CMD_VEL)

        def on_step(_: Odometry) -> None:
            nonlocal sent
            if operator.mode == Mode.WALK and sent < len(commands):
                publisher.publish(write_twist(commands[sent]))
                sent += 1

        operator.listen(topics.ODOM, on_step)
        operator.wait(lambda: sent, "the walk to start")
        operator.set_parameters(BRIDGE, speed=_HIGHEST_SPEED)
        operator.wait(lambda: sent == len(commands) or operator.mode == Mode.FAULT, "the walk", _TIMEOUT_S)
    return sent == len(commands)
