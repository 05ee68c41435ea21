"""Which nodes make up the stack, for `biped-adapt up` and the launch files alike. This module needs no ROS."""

import re
import shutil
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from biped_adapt.adaptation.state_file import STATE, StateFile
from biped_adapt.calibration.known import load_known
from biped_adapt.core.errors import BipedAdaptError, FileError
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.core.resources import share_dir
from biped_adapt.drivers.unitree import LOOPBACK, SEALED, check_link
from biped_adapt.drivers.unitree.table import load_table
from biped_adapt.operator.gamepad import load_mapping
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.robot.verdict import CALIBRATION, WITHOUT_TRUST
from biped_adapt.ros.bringup.parameter_file import read_parameter_file
from biped_adapt.ros.bringup.state_folder import DefaultState
from biped_adapt.ros.runtime.model_choice import ModelChoice, choose_models
from biped_adapt.ros.runtime.settings import (
    CALIBRATOR,
    SCANNER,
    SCHEMAS,
    BridgeSensors,
    BridgeStartup,
    CalibratorStartup,
    RecorderParameters,
    Startup,
    TaskStartup,
    UnitreeSimStartup,
    UnitreeStartup,
)
from biped_adapt.tasks import TASKS, TaskName

Adapt = Literal["auto", "off", "calibration", "pi", "behavior", "reference", "both"]
PI = "pi"
LISTENERS = ("monitor", "recorder", "web_view")
BRIDGE = "mujoco_bridge"
UNITREE = "unitree_driver"
SIMULATORS = (BRIDGE, "unitree_sim")
DRIVERS = {"external": (), "unitree": (UNITREE,), "sim": (BRIDGE,), "unitree-sim": (UNITREE, "unitree_sim")}
"""The nodes that each adds to the stack."""
_AUTO = "auto"
_NOMINAL = "nominal"
_NAME = r"/?[A-Za-z_]\w*(?:/[A-Za-z_]\w*)*"


def _as_in(schema: type[Parameters], name: str) -> Any:
    """An option that is a node's parameter."""
    return copy(schema.model_fields[name])


class Options(Parameters):
    """What every way to start the stack takes."""

    robot: str = parameter("strider", "A shipped profile's name, or the path of a profile")
    task: TaskName = _as_in(TaskStartup, "task")
    adapt: Adapt = parameter(
        "auto",
        "What acts from the first step: off, calibration, or on top of it pi, behavior, reference or both; "
        "auto is off on hardware, and both in simulation. Without models a PI loop tracks",
    )
    calibration: str = _as_in(CalibratorStartup, "calibration")
    driver: str = parameter("", "")
    control: Literal["auto", "effort", "impedance"] = parameter(
        "auto", "Who closes the PD loop: the host (effort) or the motors (impedance); auto is effort but for a Unitree"
    )
    gamepad: str = parameter("auto", "How to read joy: off, a mapping's name or path; auto is off but for a Unitree")
    motor_table: str = _as_in(UnitreeStartup, "motor_table")
    odom_frame: str = _as_in(Startup, "odom_frame")
    base_frame: str = _as_in(Startup, "base_frame")
    namespace: str = parameter("", "The namespace of every node and topic")
    models: str = parameter("", "Folder of adaptation models; empty for the user's own, or else the profile's")
    heed_verdict: bool = parameter(True, "Let no adapter's models act unless their trial in prepare spoke for them")
    params_file: str = parameter("", "A ROS parameter file for the nodes")
    record: str = parameter("", "A new folder to record a bag to")
    resume: bool = parameter(False, "Start from the saved adapted state")
    state_file: str = parameter("", "Where the adapted state is saved; empty for the user's own folder")
    view: bool = parameter(False, "Serve the monitor to a browser on this computer")
    rviz: bool = parameter(False, "Start rviz2 with the monitor's configuration")

    @model_validator(mode="before")
    @classmethod
    def _as_the_driver_needs(cls, given: dict[str, Any]) -> dict[str, Any]:
        unitree = UNITREE in DRIVERS.get(given.get("driver", ""), ())
        usual = {"control": "impedance", "gamepad": "unitree"} if unitree else {"control": "effort", "gamepad": "off"}
        if given.get("adapt", _AUTO) == _AUTO:
            usual["adapt"] = cls._usual_adapt()
        if cls._rehearsed(given):  # only a simulated driver that gets targets can delay them
            usual["control"] = "impedance"
        if unitree and given.get("control") == "effort":
            raise ValueError("a Unitree's motors close the PD loop: control must be impedance")
        unused = ("publish_clock", "motion_capture") if unitree else ("interface", "domain", "motor_table")
        for name in filter(cls.model_fields.__contains__, unused):
            if str(given.get(name, default := cls.model_fields[name].default)).lower() != str(default).lower():
                raise ValueError(f"{name} is {'not' if unitree else 'only'} for the drivers unitree and unitree-sim")
        return given | {name: value for name, value in usual.items() if given.get(name, _AUTO) == _AUTO}

    @classmethod
    def _usual_adapt(cls) -> str:
        return "off"

    @classmethod
    def _rehearsed(cls, given: dict[str, Any]) -> str:
        return ""

    @property
    def rehearsed(self) -> str:
        """The calibration file whose faults the simulated robot has, or empty."""
        return self._rehearsed(dict(self))

    @property
    def simulated(self) -> bool:
        return True

    @property
    def outlives_terminal(self) -> bool:
        """A robot keeps balancing when the terminal closes, and so does its rehearsal. A plain simulation ends."""
        return self.driver != "sim"

    def model_choice(self) -> ModelChoice:
        """Without `heed_verdict`, nothing is distrusted. A simulation runs what its robot would."""
        choice = choose_models(load_profile(self.robot), TASKS[self.task], self.models)
        return choice if self.heed_verdict else choice._replace(distrusted={})

    def adapter_parameters(self) -> dict[str, dict[str, object]]:
        """By adapter, what `adapt` asks for, as far as the models and their verdict allow it."""
        asked = "reference" if self.adapt == PI else self.adapt
        chosen: dict[str, dict[str, object]] = {
            name: {"enabled": asked in (name, "both")} for name in ADAPTERS.values()
        }
        models, distrusted, _ = self.model_choice()
        for name, parameters in chosen.items():
            if models is None or name in distrusted or self.adapt == PI:
                parameters |= WITHOUT_TRUST[name]
        return chosen

    def default_state(self) -> DefaultState:
        return DefaultState(load_profile(self.robot), self.namespace, self.task, self.simulated)

    def state_path(self) -> Path:
        return Path(self.state_file).expanduser().absolute() if self.state_file else self.default_state().path

    def remappings(self) -> list[tuple[str, str]]:
        return []


class RobotOptions(Options):
    """The stack for a hardware driver. A simulation has no `remap`, which could lead its commands to a robot."""

    driver: Literal["external", "unitree"] = parameter("external", "One that you run (external), or unitree")
    interface: str = _as_in(UnitreeStartup, "interface")
    domain: int = _as_in(UnitreeStartup, "domain")
    remap: str = parameter("", "Topic remappings as from:=to, with commas between")
    driver_launch: str = parameter("", "The driver's own launch file, to include in the namespace")

    @property
    def simulated(self) -> bool:
        return self.interface in (LOOPBACK, SEALED)  # as the vendor's simulator is

    def remappings(self) -> list[tuple[str, str]]:
        return parse_remappings(self.remap)


class SimOptions(Options):
    """The stack with a simulated robot."""

    driver: Literal["sim", "unitree-sim"] = parameter("sim", "The MuJoCo bridge (sim), or unitree-sim")
    domain: int = _as_in(UnitreeSimStartup, "domain")
    namespace: str = parameter("sim", Options.model_fields["namespace"].description or "")
    scenario: str = parameter("", "A shipped scenario's name, or a path; empty for the calibration's robot, or nominal")
    sensors: BridgeSensors = _as_in(BridgeStartup, "sensors")
    lockstep: bool = parameter(False, "Make the simulation wait for the stack instead of the wall clock")
    publish_clock: bool = parameter(False, "Publish simulated time on /clock")
    motion_capture: bool = _as_in(BridgeStartup, "motion_capture")
    viewer: bool = parameter(False, "Open MuJoCo's viewer")

    @classmethod
    def _usual_adapt(cls) -> str:
        return "both"

    @classmethod
    def _rehearsed(cls, given: dict[str, Any]) -> str:
        return "" if given.get("scenario") else given.get("calibration", "")


@dataclass(frozen=True)
class NodeSpec:
    name: str
    parameters: dict[str, Any]

    @property
    def essential(self) -> bool:
        """Whether the robot cannot walk without this node."""
        return self.name not in (CALIBRATOR, SCANNER, *ADAPTERS, *LISTENERS)


def check_namespace(namespace: str) -> None:
    if namespace not in ("", "/") and not re.fullmatch(_NAME, namespace, re.ASCII):
        raise BipedAdaptError(f"namespace '{namespace}' is not a ROS name: use letters, digits, _ and /")


def parse_remappings(text: str) -> list[tuple[str, str]]:
    pairs = []
    for rule in filter(None, map(str.strip, text.split(","))):
        if not (match := re.fullmatch(f"({_NAME}):=({_NAME})", rule, re.ASCII)):
            raise BipedAdaptError(f"remapping '{rule}' must be two ROS names, as joint_states:=/robot/state")
        pairs.append((match[1], match[2]))
    return pairs


def _filed_parameters(options: Options, profile: Profile) -> dict[str, dict[str, Any]]:
    return read_parameter_file(Path(options.params_file).expanduser(), profile) if options.params_file else {}


def _check_state(options: Options, state: StateFile) -> None:
    if not options.state_file:
        options.default_state().take_over(state)
    if options.resume:
        state.load()
    else:
        STATE.require_replaceable(state.path, "state file")


def check(options: Options) -> None:
    """Open every file that the nodes will, so that a mistake is one error and nothing starts."""
    check_namespace(options.namespace)
    options.remappings()
    driver_launch = options.driver_launch if isinstance(options, RobotOptions) else ""
    if driver_launch and not Path(driver_launch).expanduser().is_file():
        raise FileError(driver_launch, "no such launch file")
    profile = load_profile(options.robot)
    task = TASKS[options.task]
    Pipeline(profile, task=task)
    if options.gamepad != "off":
        load_mapping(options.gamepad)
    if UNITREE in DRIVERS[options.driver]:
        check_link(options.interface if isinstance(options, RobotOptions) else SEALED)
        load_table(profile, options.motor_table)
    if options.calibration:
        load_known(options.calibration, profile)
    models, _, unusable = options.model_choice()
    if unusable and options.adapt not in (CALIBRATION, PI):
        raise BipedAdaptError(f"{unusable}; adapt pi needs no models")
    if models is None and options.adapt == "behavior":
        raise BipedAdaptError(
            f"adapt behavior needs models, and {profile.name} has none: "
            "train them with `biped-adapt prepare`, or use adapt pi, which needs none"
        )
    _check_state(options, task.state_file(options.state_path(), profile, models))
    given = _filed_parameters(options, profile)
    if options.record:
        from biped_adapt.recording.writer import require_room, require_unused

        folder = Path(options.record).expanduser()
        require_unused(folder)
        require_room(folder, given.get("recorder", {}).get("min_free_space", RecorderParameters().min_free_space))
    if options.rviz and not shutil.which("rviz2"):
        raise BipedAdaptError("rviz2 is not installed, or ROS is not sourced; view shows the same scene in a browser")
    if isinstance(options, SimOptions):
        from biped_adapt.sim.catalog import load_scenario
        from biped_adapt.sim.driver import check_control
        from biped_adapt.sim.plant import Plant
        from biped_adapt.sim.rehearsal import rehearsal_scenario
        from biped_adapt.sim.viewer import require_display

        name = options.rehearsed or options.scenario or _NOMINAL
        scenario = (rehearsal_scenario if options.rehearsed else load_scenario)(name, profile)
        try:
            check_control(scenario, options.control)
        except BipedAdaptError as error:
            raise FileError(f"scenario {name}", error) from None
        Plant(profile, [scenario], [0])
        if options.viewer:
            require_display()


def node_specs(options: Options) -> list[NodeSpec]:
    """Each node gets the options that are among its parameters. They outrank the parameter file."""
    derived = {"state_file": str(options.state_path()), "simulated": options.simulated}
    derived |= {"scenario": getattr(options, "scenario", "") or _NOMINAL, "rehearsed": options.rehearsed}
    values = {"interface": SEALED} | options.model_dump() | derived
    specs = []
    others = {name for names in DRIVERS.values() for name in names} - set(DRIVERS[options.driver])
    profile = load_profile(options.robot)
    given = _filed_parameters(options, profile)
    switches = options.adapter_parameters()
    for name, schemas in SCHEMAS.items():
        if name in others or (name == "web_view" and not options.view) or (name == SCANNER and not profile.sees):
            continue
        parameters = {key: values[key] for key in schemas[0].model_fields if key in values}
        if name == CALIBRATOR:
            parameters["enabled"] = options.adapt != "off"
        if name in ADAPTERS:
            parameters |= switches[ADAPTERS[name]]
        if name == "joint_controller" and values.get("lockstep"):
            parameters["silence_timeout"] = 0.0  # simulated time may stand still
        if name == "joint_controller" and options.driver == "sim":
            parameters["real_motors"] = False
        if name == UNITREE and values.get("lockstep"):
            parameters["wall_timeout"] = 60.0
        if name == "recorder" and "stamped_cmd_vel" in given.get("policy", {}):  # one topic has one type
            parameters["stamped_cmd_vel"] = given["policy"]["stamped_cmd_vel"]
        specs.append(NodeSpec(name, parameters))
    return specs


def rviz_command(options: Options) -> list[str]:
    """The configuration's topics are relative, and TF is the namespace's own."""
    rules = [f"__ns:=/{options.namespace.lstrip('/')}", "/tf:=tf", "/tf_static:=tf_static"]
    configuration = share_dir() / "config" / "monitor.rviz"
    return ["rviz2", "-d", str(configuration), "--ros-args", *(word for rule in rules for word in ("-r", rule))]
