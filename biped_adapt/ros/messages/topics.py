"""Every topic's name, type and quality of service. `docs/architecture.md` says what the internal ones hold."""

from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry, Path
from rcl_interfaces.msg import Log, ParameterEvent
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState, Joy, PointCloud2
from std_msgs.msg import Bool, Float32, Header, String
from visualization_msgs.msg import MarkerArray

from biped_adapt.tasks import TASKS

# A reliable publisher reaches every subscriber, and a best-effort subscriber hears every publisher.
RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=32, reliability=ReliabilityPolicy.BEST_EFFORT)
LOSSLESS = QoSProfile(depth=1000)  # for a listener that scores, and may fall behind
DEEP_BEST_EFFORT = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)  # the same, for any publisher
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ROSOUT_QOS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL, lifespan=Duration(seconds=10))


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    type: type
    latched: bool = False
    """Whether a subscriber that starts late still gets the last message."""

    @property
    def is_stream(self) -> bool:
        """Whether messages come with each sample or step, so that a node takes them serialized."""
        return not self.latched and self.type in (JointState, Imu, Odometry, PoseStamped)

    @property
    def type_name(self) -> str:
        """As `sensor_msgs/msg/Imu`."""
        package = self.type.__module__.split(".")[0]
        return f"{package}/msg/{self.type.__name__}"

    @property
    def publisher_qos(self) -> QoSProfile:
        return LATCHED if self.latched else RELIABLE

    @property
    def subscriber_qos(self) -> QoSProfile:
        return LATCHED if self.latched else BEST_EFFORT


# The driver's contract, and other sensors.
JOINT_STATES = Topic("joint_states", JointState)
IMU = Topic("imu", Imu)
EXTERNAL_ODOM = Topic("external_odom", Odometry)
EXTERNAL_EE = Topic("external_ee", PoseStamped)
ELEVATION_CLOUD = Topic("elevation_cloud", PointCloud2)
ELEVATION_MAP_NAME = "elevation_map"  # a GridMap, whose package only a robot that sees may have
JOINT_COMMAND = Topic("joint_command", JointState)
JOINT_GAINS = Topic("joint_gains", JointState)

# The operator's interface.
CMD_VEL = Topic("cmd_vel", Twist)
CMD_VEL_STAMPED = Topic("cmd_vel", TwistStamped)
CMD_VEL_ADAPTED = Topic("cmd_vel_adapted", TwistStamped)
GOAL_POSE = Topic("goal_pose", PoseStamped)
ARM_COMMAND = Topic("arm_command", JointState)
EE_PATH = Topic("ee_path", Path)
EE_TARGET = Topic("ee_target", PoseStamped)
EE_POSE = Topic("ee_pose", PoseStamped)
HAND_TOPICS = (EE_PATH, EE_TARGET, EXTERNAL_EE, EE_POSE)
"""They are the first hand's. A robot with two also has each of them under its side, as `left/ee_path`."""
BY_SIDE = {
    side: {topic: Topic(f"{side}/{topic.name}", topic.type) for topic in HAND_TOPICS} for side in ("left", "right")
}
JOY = Topic("joy", Joy)
MODE = Topic("mode", String, latched=True)
ESTOP = Topic("estop", Bool)
ODOM = Topic("odom", Odometry)
DEVIATION = Topic("behavior/deviation", Float32)
FALL_RISK = Topic("fall_risk", Float32)
FINDINGS = Topic("calibration/findings", DiagnosticArray, latched=True)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray)
ROSOUT = Topic("/rosout", Log)
PARAMETER_EVENTS = Topic("/parameter_events", ParameterEvent)
MARKERS = Topic("markers", MarkerArray)
ROBOT_DESCRIPTION = Topic("robot_description", String, latched=True)

# Between the nodes. Each message has the stamp of its node's latest sample, or zero before the first.
STATE = Topic("state", JointState)
POSTURE = Topic("posture", JointState)
HALTED = Topic("halted", Header, latched=True)
HEALTH = Topic("health", DiagnosticArray, latched=True)
OBJECTION = Topic("driver/objection", DiagnosticArray, latched=True)
TEMPERATURES = Topic("driver/temperatures", JointState)
ENDING = Topic("ending", Header, latched=True)
ESTOP_RELAYED = Topic("estop/held", Header, latched=True)
GOAL = Topic("policy/goal", JointState, latched=True)
MOTION = Topic("calibration/motion", JointState)
DRIVE = Topic("calibration/command", JointState)
COMPENSATION = Topic("calibration/compensation", JointState)
COMPENSATION_APPLIED = Topic("calibration/applied", JointState)
CALIBRATION_OBJECTION = Topic("calibration/objection", DiagnosticArray, latched=True)
CALIBRATION_ENABLED = Topic("calibration/enabled", Header, latched=True)
CALIBRATION_MEMORY = Topic("calibration/memory", JointState, latched=True)
SCAN = Topic("scan/heights", JointState)
SCAN_OBJECTION = Topic("scan/objection", DiagnosticArray, latched=True)
MAP_FINDINGS = Topic("scan/findings", DiagnosticArray, latched=True)
JOINT_TARGETS = Topic("joint_targets", JointState)
POLICY_COMMAND = Topic("policy/command", JointState)
ASSESSMENT = Topic("assessment", JointState)
GAIN_ADJUSTMENT = Topic("gain_adjustment", JointState)
GAIN_APPLIED = Topic("gain_applied", JointState)
GAIT = Topic("behavior/gait", JointState)
NOMINAL_CLOUD = Topic("behavior/nominal", PointCloud2, latched=True)
BEHAVIOR_MEMORY = Topic("behavior/memory", JointState, latched=True)
BEHAVIOR_RESET = Topic("behavior/reset", Header)
CORRECTION = Topic("reference/correction", JointState)
FOLLOWED_PATH = Topic("policy/path", PointCloud2, latched=True)
DETAILS = {task.name: Topic(task.detail_topic, JointState) for task in TASKS.values() if task.detail}
GUARDS = {name: Topic(f"{name}/guard", Header, latched=True) for name in ("behavior", "reference")}
SWITCHES = {name: Topic(f"{name}/enabled", Header, latched=True) for name in GUARDS}

# Only in simulation.
CLOCK = Topic("/clock", Clock)
ECHO = Topic("echo", JointState)
TRUE_ODOM = Topic("truth/odom", Odometry)
TRUE_EE = Topic("truth/ee_pose", PoseStamped)
TRUE_JOINTS = Topic("truth/joint_states", JointState)

RECORDED = (
    *(JOINT_STATES, IMU, EXTERNAL_ODOM, JOINT_COMMAND, JOINT_GAINS),
    *(MODE, HALTED, ESTOP, ODOM, CMD_VEL_ADAPTED, DEVIATION, DIAGNOSTICS, ROSOUT, PARAMETER_EVENTS),
    *(JOINT_TARGETS, POLICY_COMMAND, GAIN_ADJUSTMENT, GAIN_APPLIED, GAIT, HEALTH, *GUARDS.values()),
    *(JOY, GOAL_POSE, OBJECTION, TEMPERATURES, FALL_RISK),
    *(DRIVE, COMPENSATION, COMPENSATION_APPLIED, FINDINGS, CALIBRATION_OBJECTION),
    *(ARM_COMMAND, *HAND_TOPICS, *DETAILS.values()),
)
"""The recorder adds cmd_vel, whose type varies, and the topics that only some robots have."""
