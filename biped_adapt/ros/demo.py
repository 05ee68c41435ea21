"""Plays the operator in the demo: sends the commands, and switches adaptation on halfway."""

from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from std_msgs.msg import Float32

from biped_adapt.control.modes import Mode
from biped_adapt.evaluation.comparison import Comparison
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.ros import topics
from biped_adapt.ros.conversions import OdometryCodec, write_twist
from biped_adapt.ros.graph import ADAPTERS
from biped_adapt.ros.operator import Operator

_SHOW_EVERY_S = 0.2


def conduct(operator: Operator, comparison: Comparison, show: Callable[[], None]) -> None:
    """Fill `comparison` from a simulated graph that starts with both adapters off."""
    commands, deviation = operator.publisher(topics.CMD_VEL), [0.0]
    faults: list[str] = []
    odometry = OdometryCodec(topics.TRUE_ODOM.name)

    def on_truth(message: Odometry) -> None:
        if operator.mode == Mode.WALK and not comparison.done:
            commands.publish(write_twist(comparison.commands[min(comparison.steps + 1, len(comparison.commands) - 1)]))
            comparison.add(planar_velocity(*odometry.read(message)[1:])[0], deviation[0])

    def on_deviation(message: Float32) -> None:
        deviation[0] = message.data

    def on_diagnostics(message: DiagnosticArray) -> None:
        faults.extend(status.message for status in message.status if status.level == status.ERROR)

    def walk_until(step: int) -> None:
        while comparison.steps < step:
            goal = min(step, comparison.steps + round(_SHOW_EVERY_S / comparison.profile.period))
            operator.wait(lambda goal=goal: faults or comparison.steps >= goal, "the robot to walk")  # type: ignore[misc]
            if faults:
                raise BipedAdaptError(f"the walk ended in a {faults[0]}")
            show()

    operator.listen(topics.TRUE_ODOM, on_truth)
    operator.listen(topics.DEVIATION, on_deviation)
    operator.listen(topics.DIAGNOSTICS, on_diagnostics)
    walk_until(comparison.half)
    for node in ADAPTERS:
        operator.set_parameters(node, enabled=True)
    walk_until(len(comparison.commands))
