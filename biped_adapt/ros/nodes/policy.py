"""Runs the walking policy, within its task's controller, on each new state while the mode is `walk`."""

from functools import partial
from types import SimpleNamespace

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Joy
from std_msgs.msg import Header

from biped_adapt.core.errors import BadMessage
from biped_adapt.operator.gamepad import load_mapping
from biped_adapt.robot import payloads
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.signals import RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec, TargetCodec, read_twist
from biped_adapt.ros.messages.states import read_flag
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.goal_topics import GoalTopics
from biped_adapt.ros.runtime.inputs import Synchronizer, listen_for_goals
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.notices import Notices
from biped_adapt.ros.runtime.path_input import PathInput
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scan_input import ScanInput
from biped_adapt.ros.runtime.settings import TASK_PARAMETERS, PolicyStartup
from biped_adapt.ros.runtime.tuning import Tunable
from biped_adapt.tasks import TASKS
from biped_adapt.tasks.acting import Acting


class PolicyNode(StackNode[PolicyStartup]):
    def __init__(self) -> None:
        super().__init__("policy", PolicyStartup)
        task = TASKS[self.startup.task]
        names = self.profile.joint_names
        self._notices = Notices(self.log)
        count_senders = partial(self.publishers_of, topics.CMD_VEL)
        acting = Acting(self.profile, task, self.warn, self._notices.give, count_senders, self.log.info)
        self._acting = acting
        self._declare_parameters()

        # What only some tasks and policies have.
        self._paths = PathInput(self, acting.follower, self._notices) if acting.follower else None
        self._goals: GoalTopics | None = None
        if acting.goals and self.startup.follow_goals:
            self._goals = GoalTopics(self, acting, acting.goals, self._notices)
        self._scans = ScanInput(self) if self.profile.sees else None

        self._target_publisher = self.advertise(topics.JOINT_TARGETS)
        self._target_codec = TargetCodec(names, has_arms=bool(self.profile.arms))
        command = payloads.command(self.profile.file.policy.default_extras)
        self._send_command = self.sender(topics.POLICY_COMMAND, command)
        self._send_detail = self.sender(topics.DETAILS[task.name], task.detail) if task.detail else None

        self._cmd_vel_topic = topics.CMD_VEL_STAMPED if self.startup.stamped_cmd_vel else topics.CMD_VEL
        self._listen_to_operator()
        self._correction_codec = PayloadCodec(topics.CORRECTION, payloads.correction(task.axes))
        self.listen(topics.CORRECTION, self._on_correction)
        if self.profile.waits_for_filter or not task.corrects_velocity:
            Synchronizer(self, {topics.STATE: payloads.state(names)}, self._on_state)
        else:  # the posture is enough, and comes sooner
            Synchronizer(self, {topics.POSTURE: payloads.posture(names)}, self._on_posture)

    def _declare_parameters(self) -> None:
        """Those of the other tasks too, so that one parameter file loads in any."""
        acting = self._acting
        tunables: list[Tunable] = [*acting.actor.tunables]
        if acting.goals:
            tunables.append(acting.goals.seeker)
        used = {type(tunable.params) for tunable in tunables}
        unused = [SimpleNamespace(params=schema()) for schema in TASK_PARAMETERS if schema not in used]
        self.tune(acting.commands, *tunables, *unused)

    def _listen_to_operator(self) -> None:
        self.listen(self._cmd_vel_topic, self._on_cmd_vel)
        listen_for_goals(self, topics.ARM_COMMAND, self._on_arm_command)
        self.listen(topics.HALTED, self._on_halted)
        if self.startup.gamepad != "off":
            self._gamepad = load_mapping(self.startup.gamepad)
            self.listen(topics.JOY, self._on_joy)

    def on_mode(self, mode: str) -> None:
        self._acting.see_mode(mode == Mode.WALK, self._acting.halted)

    def _on_halted(self, message: Header) -> None:
        self._acting.see_mode(self._acting.walking, read_flag(message))

    def _on_cmd_vel(self, message: Twist | TwistStamped) -> None:
        twist = message.twist if self.startup.stamped_cmd_vel else message
        self._acting.commands.hear(read_twist(twist))

    def _on_joy(self, message: Joy) -> None:
        self._acting.commands.hear_sticks(self._gamepad.sticks(message.axes, message.buttons))

    def _on_arm_command(self, data: bytes) -> None:
        message = deserialize_message(data, topics.ARM_COMMAND.type)
        try:
            self._acting.hear_arms(message.name, message.position)
        except BadMessage as refusal:
            self._notices.give(f"refused: {topics.ARM_COMMAND.name} {refusal}")

    def _on_correction(self, message: bytes) -> None:
        self._acting.hear_correction(stamp_of(message), lambda: self._correction_codec.unpack(message).correction)

    def _on_posture(self, stamp: int, posture: payloads.Posture) -> None:
        state, located = posture.states()
        self._on_state(stamp, state, located)

    def _on_state(self, stamp: int, state: RobotState, located: RobotState | None = None) -> None:
        """A `state` that precedes the filter has no pose in odom. `located` then has the last step's."""
        self.stamp = stamp
        if self._scans is not None:
            self._acting.actor.policy.scan = self._scans.heights(stamp)

        acted = self._acting.step(stamp, state, located)
        if acted is not None:
            targets, told = acted
            self._target_publisher.publish(self._target_codec.write_step(stamp, targets, told.driven))
            self._send_command(stamp, told)
            if self._send_detail is not None:
                self._send_detail(stamp, told.detail)
            self.count_step(stamp)

        if self._paths is not None:
            self._paths.publish(stamp)
        if self._goals is not None:
            self._goals.publish()

    def status(self) -> Status:
        self._check_cmd_vel_type()
        acting = self._acting
        values: dict[str, object] = {}
        if acting.follower:
            values.update(acting.follower.status())
        values["correction_fresh"] = acting.corrected
        if acting.goals is not None:
            values["goal"] = acting.goals.status

        if not acting.walking:
            message = "waiting for walk"
        elif acting.halted:
            message = "halted"
        else:
            message = "walking"
        if notice := self._notices.recent:
            return WARN, f"{message}; {notice}", values
        return OK, message, values

    def _check_cmd_vel_type(self) -> None:
        """ROS drops messages of the other type in silence."""
        expected = self._cmd_vel_topic.type.__name__
        for publisher in self.get_publishers_info_by_topic(self.resolve_topic_name(topics.CMD_VEL.name)):
            found = publisher.topic_type.rsplit("/", 1)[-1]
            if found != expected:
                self.warn(f"{publisher.node_name} sends cmd_vel as {found}, not {expected}: see stamped_cmd_vel")


def main() -> None:
    run_node(PolicyNode)


if __name__ == "__main__":
    main()
