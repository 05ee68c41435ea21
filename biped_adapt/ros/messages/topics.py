"""Every topic's name, type and quality of service."""

from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry, Path
from rcl_interfaces.msg import Log, ParameterEvent
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState, Joy, PointCloud2
from std_msgs.msg import Bool, Empty, Float32, Float32MultiArray, Float64MultiArray, String
from visualization_msgs.msg import MarkerArray

from biped_adapt.tasks import TASKS

# A reliable publisher reaches every subscriber, and a best-effort subscriber hears every publisher.
RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=32, reliability=ReliabilityPolicy.BEST_EFFORT)
LOSSLESS = QoSProfile(depth=1000)  # for a listener that scores, and may fall behind
EAGER = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)  # the same, for any publisher
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ROSOUT_QOS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL, lifespan=Duration(seconds=10))


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    type: type
    latched: bool = False

    @property
    def stream(self) -> bool:
        """Whether messages come with each sample or step."""
        return self.type in (JointState, Imu, Odometry, PoseStamped)

    @property
    def type_name(self) -> str:
        return f"{self.type.__module__.split('.')[0]}/msg/{self.type.__name__}"

    @property
    def publisher_qos(self) -> QoSProfile:
        return LATCHED if self.latched else RELIABLE

    @property
    def subscriber_qos(self) -> QoSProfile:
        return LATCHED if self.latched else BEST_EFFORT


JOINT_STATES = Topic("joint_states", JointState)
IMU = Topic("imu", Imu)
EXTERNAL_ODOM = Topic("external_odom", Odometry)
EXTERNAL_EE = Topic("external_ee", PoseStamped)
ELEVATION_CLOUD = Topic("elevation_cloud", PointCloud2)
ELEVATION_MAP_NAME = "elevation_map"  # a GridMap, whose package only a robot that sees may have
JOINT_COMMAND = Topic("joint_command", JointState)
JOINT_GAINS = Topic("joint_gains", JointState)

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

STATE = Topic("state", JointState)
POSTURE = Topic("posture", JointState)
HALTED = Topic("halted", Bool, latched=True)
HEALTH = Topic("health", DiagnosticStatus, latched=True)
OBJECTION = Topic("driver/objection", DiagnosticStatus, latched=True)
TEMPERATURES = Topic("driver/temperatures", JointState)
ENDING = Topic("ending", Bool, latched=True)
ESTOP_HELD = Topic("estop/held", Bool, latched=True)
GOAL = Topic("policy/goal", Float64MultiArray, latched=True)
MOTION = Topic("calibration/motion", JointState)
DRIVE = Topic("calibration/command", JointState)
COMPENSATION = Topic("calibration/compensation", JointState)
COMPENSATION_APPLIED = Topic("calibration/applied", JointState)
CALIBRATION_OBJECTION = Topic("calibration/objection", DiagnosticStatus, latched=True)
CALIBRATION_ENABLED = Topic("calibration/enabled", Bool, latched=True)
CALIBRATION_MEMORY = Topic("calibration/memory", Float64MultiArray, latched=True)
SCAN = Topic("scan/heights", JointState)
SCAN_OBJECTION = Topic("scan/objection", DiagnosticStatus, latched=True)
MAP_FINDINGS = Topic("scan/findings", DiagnosticArray, latched=True)
JOINT_TARGETS = Topic("joint_targets", JointState)
POLICY_COMMAND = Topic("policy/command", JointState)
ASSESSMENT = Topic("assessment", JointState)
GAIN_ADJUSTMENT = Topic("gain_adjustment", JointState)
GAIN_APPLIED = Topic("gain_applied", JointState)
GAIT = Topic("behavior/gait", JointState)
NOMINAL_CLOUD = Topic("behavior/nominal", Float32MultiArray, latched=True)
BEHAVIOR_MEMORY = Topic("behavior/memory", Float32MultiArray, latched=True)
BEHAVIOR_RESET = Topic("behavior/reset", Empty)
CORRECTION = Topic("reference/correction", JointState)
FOLLOWED_PATH = Topic("policy/path", Float32MultiArray, latched=True)
DETAILS = {task.name: Topic(task.detail_topic, JointState) for task in TASKS.values() if task.detail}
GUARDS = {name: Topic(f"{name}/guard", String, latched=True) for name in ("behavior", "reference")}
SWITCHES = {name: Topic(f"{name}/enabled", Bool, latched=True) for name in GUARDS}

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
"""With cmd_vel, whose type varies, and what only some robots have."""
