"""The options of `biped-adapt up`, which are also the launch files' arguments."""

from copy import copy
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.drivers.unitree import LOOPBACK, SEALED
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.robot.verdict import WITHOUT_TRUST
from biped_adapt.ros.bringup.graph.names import DRIVERS, UNITREE, parse_remappings
from biped_adapt.ros.bringup.parameter_file import read_parameter_file
from biped_adapt.ros.bringup.state_folder import DefaultState
from biped_adapt.ros.runtime.model_choice import ModelChoice, choose_models
from biped_adapt.ros.runtime.settings import (
    BridgeSensors,
    BridgeStartup,
    CalibratorStartup,
    Startup,
    TaskStartup,
    UnitreeSimStartup,
    UnitreeStartup,
)
from biped_adapt.tasks import TASKS, TaskName

Adapt = Literal["auto", "off", "calibration", "pi", "behavior", "reference", "both"]
PI = "pi"
NOMINAL = "nominal"  # the scenario, if none is given
_AUTO = "auto"
_ONLY_FOR_UNITREE = ("interface", "domain", "motor_table")
_NOT_FOR_UNITREE = ("publish_clock", "motion_capture")


def _as_in(schema: type[Parameters], name: str) -> Any:
    """An option with the default, range and description of a node's parameter."""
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
    def _resolve_for_driver(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Refuse what the driver cannot do, and replace each `auto` by what suits it."""
        is_unitree = UNITREE in DRIVERS.get(given.get("driver", ""), ())
        cls._check_for_driver(given, is_unitree)

        # A rehearsed calibration may have a delay, and only a simulated driver that gets targets can delay them.
        needs_impedance = is_unitree or cls._rehearsed(given)
        automatic = {
            "control": "impedance" if needs_impedance else "effort",
            "gamepad": "unitree" if is_unitree else "off",
            "adapt": cls._automatic_adapt(),
        }
        return given | {name: value for name, value in automatic.items() if given.get(name, _AUTO) == _AUTO}

    @classmethod
    def _check_for_driver(cls, given: dict[str, Any], is_unitree: bool) -> None:
        if is_unitree and given.get("control") == "effort":
            raise ValueError("a Unitree's motors close the PD loop: control must be impedance")
        for name in _NOT_FOR_UNITREE if is_unitree else _ONLY_FOR_UNITREE:
            if cls._differs_from_default(given, name):
                raise ValueError(f"{name} is {'not' if is_unitree else 'only'} for the drivers unitree and unitree-sim")

    @classmethod
    def _differs_from_default(cls, given: dict[str, Any], name: str) -> bool:
        """They are compared as text, since launch gives every argument as that."""
        if name not in given or name not in cls.model_fields:
            return False
        return str(given[name]).lower() != str(cls.model_fields[name].default).lower()

    @classmethod
    def _automatic_adapt(cls) -> str:
        return "off"

    @classmethod
    def _rehearsed(cls, given: dict[str, Any]) -> str:
        return ""

    @property
    def rehearsed(self) -> str:
        """The calibration file whose faults the simulated robot has, or empty."""
        return self._rehearsed(dict(self))

    @property
    def absolute_namespace(self) -> str:
        return f"/{self.namespace.lstrip('/')}"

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
        models, distrusted, _ = self.model_choice()
        by_adapter = {}
        for adapter in ADAPTERS.values():
            parameters: dict[str, object] = {"enabled": asked in (adapter, "both")}
            if models is None or adapter in distrusted or self.adapt == PI:
                parameters |= WITHOUT_TRUST[adapter]
            by_adapter[adapter] = parameters
        return by_adapter

    def parameters_from_file(self, profile: Profile) -> dict[str, dict[str, Any]]:
        """By node, the checked values in `params_file`."""
        if not self.params_file:
            return {}
        return read_parameter_file(Path(self.params_file).expanduser(), profile)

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
    def _automatic_adapt(cls) -> str:
        return "both"

    @classmethod
    def _rehearsed(cls, given: dict[str, Any]) -> str:
        return "" if given.get("scenario") else given.get("calibration", "")
