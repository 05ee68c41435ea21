"""The parameters that belong to the nodes and not to an algorithm. This module needs no ROS."""

from typing import Annotated, Literal

from pydantic import AfterValidator, StringConstraints

from biped_adapt.adaptation.behavior import BehaviorParameters
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.calibration.calibrator import CalibratorParameters
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.drivers.unitree.driver import DriverParameters
from biped_adapt.drivers.unitree.firmware import Rehearsal
from biped_adapt.estimation.external_odometry import ExternalOdometryParameters
from biped_adapt.estimation.odometry_covariance import CovarianceParameters
from biped_adapt.estimation.parameters import EstimatorParameters
from biped_adapt.motors.joint_pd import JointPDParameters
from biped_adapt.motors.modes import ModeParameters
from biped_adapt.motors.motor_control import MotorParameters
from biped_adapt.operator.command_input import CommandParameters
from biped_adapt.operator.goal_seeking import GoalParameters
from biped_adapt.perception.scanner import ScannerParameters
from biped_adapt.policy.policy import PolicyParameters
from biped_adapt.tasks import TASKS, TaskName

CALIBRATOR = "calibrator"
SCANNER = "scanner"
Control = Literal["effort", "impedance"]
BridgeSensors = Literal["scenario", "realistic", "clean"]


def _frame_name(name: str) -> str:
    if name.startswith("/") or name != "".join(name.split()):
        raise ValueError("a frame's name has no spaces and no leading slash")
    return name


Frame = Annotated[str, AfterValidator(_frame_name)]


class Startup(Parameters):
    """A node's structural parameters, which are read when it starts."""

    robot: str = parameter("strider", "A shipped profile's name, or the path of a profile")
    realtime_priority: int = parameter(0, "SCHED_FIFO priority of the node's process; 0 for none", "", 0, 99)
    cpu_affinity: int = parameter(-1, "The CPU to keep the node's process on; -1 for any", "", -1, 1023)
    odom_frame: Annotated[str, StringConstraints(min_length=1), AfterValidator(_frame_name)] = parameter(
        "odom", "The frame of the odometry"
    )
    base_frame: Frame = parameter("", "What messages and TF call the base's frame; empty for the profile's base_link")


class TaskStartup(Startup):
    task: TaskName = parameter("velocity", "What is tracked")


class CommandStartup(Startup):
    stamped_cmd_vel: bool = parameter(False, "Take cmd_vel as TwistStamped instead of Twist")


class GamepadStartup(Startup):
    gamepad: str = parameter("off", "How to read joy: off, a shipped mapping's name, or the path of a mapping")


class PolicyStartup(GamepadStartup, CommandStartup, TaskStartup):
    follow_goals: bool = parameter(True, "Walk to goal_pose; turn it off where Nav2 takes that topic")


class AdapterStartup(TaskStartup):
    models: str = parameter("", "Folder of adaptation models; empty for the user's own, or else the profile's")
    state_file: str = parameter("", "Where the adapted state is saved and resumed from; empty for nowhere")
    resume: bool = parameter(False, "Start each walk from the adapted state")
    simulated: bool = parameter(False, "The robot is simulated, so its state never replaces a real robot's")


class CalibratorStartup(AdapterStartup):
    models: str = parameter("", "The adapters' models, only to tell whether a state to resume is theirs")
    resume: bool = parameter(False, "Start from the calibration in the adapted state")
    calibration: str = parameter("", "A file of values that are known of the robot, to start from; empty for none")


class ScannerStartup(Startup):
    models: str = parameter("", "Folder of the models with the translator; empty for the user's own, or the profile's")


class MapParameters(Parameters):
    layer: str = parameter("elevation", "The layer of a GridMap that has the ground's height")
    cloud_reach: float = parameter(0.08, "Distance from a cloud's nearest point at which a hole starts", "m", 0.01, 0.5)


class RecorderStartup(CommandStartup):
    record: str = parameter("", "A new folder to record a bag to; empty for none")
    fault_folder: str = parameter("", "Where each fault's bag goes; empty for faults/ in the user's own folder")


class RecorderParameters(Parameters):
    min_free_space: float = parameter(100.0, "Free disk space at which recording stops", "MB", 0.0, 1e6)


class MonitorStartup(Startup):
    publish_links: bool = parameter(True, "Publish robot_description, and on tf the links as well as the base")


class MonitorParameters(Parameters):
    rate: float = parameter(5.0, "How often the markers are drawn", "Hz", 1.0, 10.0)
    publish_tf: bool = parameter(True, "Publish the robot's frames on tf, if tf2_msgs is installed")


class ViewStartup(Startup):
    port: int = parameter(8080, "TCP port of the page, or the next free one; 0 for any", "", 0, 65000)


class ControlStartup(Startup):
    control: Control = parameter("effort", "Who closes the PD loop: the host (effort) or the motors (impedance)")


class ControllerStartup(GamepadStartup, ControlStartup):
    real_motors: bool = parameter(True, "Refuse to walk a profile that leaves a joint without damping")


class SimulationStartup(Startup):
    scenario: str = parameter("nominal", "A shipped scenario's name, or the path of a scenario file")
    rehearsed: str = parameter("", "A calibration file whose robot is simulated, in place of the scenario")
    sensors: BridgeSensors = parameter(
        "scenario", "The simulated sensors: realistic, clean, or the scenario's, which by default are realistic"
    )
    seed: int = parameter(0, "Seed of the sensor noise and of the scenario's random parts", "", 0, 2**31 - 1)
    rate: float = parameter(500.0, "Sensor rate", "Hz", 200.0, 1000.0)
    lockstep: bool = parameter(False, "Wait for the stack's answer to each sample, however long it takes")
    viewer: bool = parameter(False, "Open MuJoCo's viewer")


class BridgeStartup(SimulationStartup, ControlStartup):
    publish_clock: bool = parameter(False, "Publish simulated time on /clock")
    motion_capture: bool = parameter(False, "Publish external_odom and external_ee, as a tracker would")
    autostart: bool = parameter(True, "Call stand and walk once the stack is up")
    await_adapters: bool = parameter(True, "Give the adapters, like the calibrator, time to start before that")


class BridgeParameters(Parameters):
    speed: float = parameter(1.0, "Simulated seconds per second, at most", "", 0.01, 100.0)
    patience: float = parameter(10.0, "How long lockstep waits before it goes on without a node", "s", 0.1, 600.0)


class LinkStartup(Startup):
    domain: int = parameter(0, "The robot's DDS domain, which is not ROS's", "", 0, 232)
    motor_table: str = parameter("", "A shipped motor table's name, or a path; empty for the one that fits the robot")


class UnitreeStartup(LinkStartup):
    interface: str = parameter("", "The network interface that the robot is plugged into; there is no default")
    check_crc: bool = parameter(True, "Drop states whose CRC is wrong")


class UnitreeSimStartup(LinkStartup, SimulationStartup):
    domain: int = parameter(1, "The simulated robot's DDS domain, on loopback", "", 1, 232)
    rate: float = parameter(1000.0, "Rate of the robot's states", "Hz", 200.0, 1000.0)
    body: str = parameter("", "The profile to simulate, if it has more joints than the robot's; empty for that")
    first_tick: int = parameter(2**32 - 30_000, "Where tick starts; by default it wraps after 30 s", "ms", 0, 2**32 - 1)
    mode_machine: int = parameter(5, "The variant that the robot says it is", "", 0, 255)


TASK_PARAMETERS: list[type[Parameters]] = [
    GoalParameters,
    *(schema for task in TASKS.values() for schema in task.parameters),
]
"""They exist whatever the task, so that one parameter file or dump loads in any."""

SCHEMAS: dict[str, tuple[type[Parameters], ...]] = {
    "state_estimator": (TaskStartup, EstimatorParameters, ExternalOdometryParameters, CovarianceParameters),
    "policy": (PolicyStartup, CommandParameters, PolicyParameters, *TASK_PARAMETERS),
    CALIBRATOR: (CalibratorStartup, CalibratorParameters),
    SCANNER: (ScannerStartup, MapParameters, ScannerParameters),
    "behavior_encoder": (AdapterStartup, BehaviorParameters),
    "reference_optimizer": (AdapterStartup, ReferenceParameters),
    "joint_controller": (ControllerStartup, MotorParameters, ModeParameters, JointPDParameters),
    "monitor": (MonitorStartup, MonitorParameters),
    "recorder": (RecorderStartup, RecorderParameters),
    "web_view": (ViewStartup,),
    "mujoco_bridge": (BridgeStartup, BridgeParameters),
    "unitree_driver": (UnitreeStartup, DriverParameters),
    "unitree_sim": (UnitreeSimStartup, BridgeParameters, Rehearsal),
}
"""Every node, in the order in which they are started, with all of its parameters. The structural ones come first."""
