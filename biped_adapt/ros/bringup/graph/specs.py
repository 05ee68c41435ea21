"""Which nodes the options ask for, and the parameters that each is started with."""

from dataclasses import dataclass
from typing import Any

from biped_adapt.core.resources import share_dir
from biped_adapt.drivers.unitree import SEALED
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.ros.bringup.graph.names import DRIVERS, LISTENERS, UNITREE, remapping_arguments
from biped_adapt.ros.bringup.graph.options import NOMINAL, Options, SimOptions
from biped_adapt.ros.runtime.settings import CALIBRATOR, SCANNER, SCHEMAS

_LOCKSTEP_WALL_TIMEOUT_S = 60.0  # the longest that the Unitree driver takes


@dataclass(frozen=True)
class NodeSpec:
    name: str
    parameters: dict[str, Any]

    @property
    def essential(self) -> bool:
        """Whether the robot cannot walk without this node."""
        return self.name not in (CALIBRATOR, SCANNER, *ADAPTERS, *LISTENERS)


def node_specs(options: Options) -> list[NodeSpec]:
    """Each node gets the options that are among its structural parameters. They outrank the parameter file."""
    profile = load_profile(options.robot)
    values = _option_values(options)
    implied = _implied_parameters(options, profile)

    specs = []
    for name in _node_names(options, profile):
        structural = SCHEMAS[name][0]
        parameters = {key: values[key] for key in structural.model_fields if key in values}
        specs.append(NodeSpec(name, parameters | implied[name]))
    return specs


def _node_names(options: Options, profile: Profile) -> list[str]:
    left_out = {name for names in DRIVERS.values() for name in names} - set(DRIVERS[options.driver])
    if not options.view:
        left_out.add("web_view")
    if not profile.sees:
        left_out.add(SCANNER)
    return [name for name in SCHEMAS if name not in left_out]


def _option_values(options: Options) -> dict[str, Any]:
    """The options as the nodes take them, with nothing left to a default that only the options know."""
    values = options.model_dump()
    values["state_file"] = str(options.state_path())
    values["simulated"] = options.simulated
    values["rehearsed"] = options.rehearsed
    if isinstance(options, SimOptions):
        values["interface"] = SEALED
        values["scenario"] = options.scenario or NOMINAL
    return values


def _implied_parameters(options: Options, profile: Profile) -> dict[str, dict[str, Any]]:
    """By node, the parameters that follow from the options without being one."""
    implied: dict[str, dict[str, Any]] = {name: {} for name in SCHEMAS}
    policy_from_file = options.parameters_from_file(profile).get("policy", {})
    if "stamped_cmd_vel" in policy_from_file:  # one topic has one type
        implied["recorder"]["stamped_cmd_vel"] = policy_from_file["stamped_cmd_vel"]

    implied[CALIBRATOR]["enabled"] = options.adapt != "off"
    by_adapter = options.adapter_parameters()
    for node, adapter in ADAPTERS.items():
        implied[node] = by_adapter[adapter]

    if isinstance(options, SimOptions) and options.lockstep:  # simulated time may stand still
        implied["joint_controller"]["silence_timeout"] = 0.0
        implied[UNITREE]["wall_timeout"] = _LOCKSTEP_WALL_TIMEOUT_S
    if options.driver == "sim":
        implied["joint_controller"]["real_motors"] = False
    return implied


def rviz_command(options: Options) -> list[str]:
    """The configuration's topics are relative, and TF is the namespace's own."""
    remappings = [("__ns", options.absolute_namespace), ("/tf", "tf"), ("/tf_static", "tf_static")]
    configuration = share_dir() / "config" / "monitor.rviz"
    return ["rviz2", "-d", str(configuration), "--ros-args", *remapping_arguments(remappings)]
