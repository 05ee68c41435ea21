"""Runs the walking policy, within its task's controller, on each new state while the mode is `walk`."""

from functools import partial
from types import SimpleNamespace

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.serialization import deserialize_message
from std_msgs.msg import Bool

from biped_adapt.core.errors import BadMessage
from biped_adapt.motors.modes import Mode
from biped_adapt.operator.gamepad import load_mapping
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec, TargetCodec, read_twist
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.goal_topics import GoalTopics
from biped_adapt.ros.runtime.inputs import Together, listen_for_goals
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.path_input import Notices, PathInput
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scan_input import ScanInput
from biped_adapt.ros.runtime.settings import TASK_PARAMETERS, PolicyStartup
from biped_adapt.tasks import TASKS
from biped_adapt.tasks.acting import Acting


class PolicyNode(StackNode[PolicyStartup]):
    def __init__(self) -> None:
        super().__init__("policy", PolicyStartup)
        task = TASKS[self.startup.task]
        names = self.profile.joint_names
        self._notices = Notices(self)
        senders = partial(self.publishers_of, topics.CMD_VEL)
        self._acting = acting = Acting(self.profile, task, self.warn, self._notices.give, senders, self.log.info)
        tunables = [*acting.actor.tunables, *([acting.goals.seeker] if acting.goals else [])]
        used = {type(tunable.params) for tunable in tunables}
        unused = [SimpleNamespace(params=schema()) for schema in TASK_PARAMETERS if schema not in used]
        self.tune(acting.commands, *tunables, *unused)
        self._paths = PathInput(self, acting.follower, self._notices) if acting.follower else None
        self._goals: GoalTopics | None = None
        if acting.goals and self.startup.follow_goals:
            self._goals = GoalTopics(self, acting, acting.goals, self._notices)
        self._scans = ScanInput(self) if self.profile.sees else None
        self._targets = self.advertise(topics.JOINT_TARGETS)
        self._target_codec = TargetCodec(names, bool(self.profile.arms))
        self._send_command = self.sender(
            topics.POLICY_COMMAND, payloads.command(self.profile.file.policy.default_extras)
        )
        self._send_detail = self.sender(topics.DETAILS[task.name], task.detail) if task.detail else None
        self._cmd_vel_topic = topics.CMD_VEL_STAMPED if self.startup.stamped_cmd_vel else topics.CMD_VEL
        self.listen(self._cmd_vel_topic, self._on_cmd_vel)
        listen_for_goals(self, topics.ARM_COMMAND, self._on_arm_command)
        self.listen(topics.HALTED, self._on_halted)
        if self.startup.gamepad != "off":
            sticks = load_mapping(self.startup.gamepad).sticks
            self.listen(topics.JOY, lambda joy: acting.commands.hear_sticks(sticks(joy.axes, joy.buttons)))
        self._correction_codec = PayloadCodec(topics.CORRECTION, payloads.correction(task.axes))
        self.listen(topics.CORRECTION, self._on_correction)
        if self.profile.waits_for_filter or not task.corrects_velocity:
            Together(self, {topics.STATE: payloads.state(names)}, self._on_state)
        else:  # no need to wait for the filter
            Together(self, {topics.POSTURE: payloads.posture(names)}, self._on_posture)

    def on_mode(self, mode: str) -> None:
        self._acting.see_mode(mode == Mode.WALK, self._acting.halted)

    def _on_halted(self, message: Bool) -> None:
        self._acting.see_mode(self._acting.walking, message.data)

    def _on_cmd_vel(self, message: Twist | TwistStamped) -> None:
        self._acting.commands.hear(read_twist(message.twist if self.startup.stamped_cmd_vel else message))

    def _on_arm_command(self, data: bytes) -> None:
        message = deserialize_message(data, topics.ARM_COMMAND.type)
        try:
            self._acting.hear_arms(message.name, message.position)
        except BadMessage as refusal:
            self._notices.give(f"refused: {topics.ARM_COMMAND.name} {refusal}")

    def _on_correction(self, message: bytes) -> None:
        self._acting.hear_correction(stamp_of(message), lambda: self._correction_codec.unpack(message).correction)

    def _on_posture(self, stamp: int, posture: payloads.Posture) -> None:
        self._on_state(stamp, *posture.states())

    def _on_state(self, stamp: int, state: RobotState, located: RobotState | None = None) -> None:
        if self._scans is not None:
            self._acting.actor.policy.scan = self._scans.heights(stamp)
        if (acted := self._acting.step(stamp, state, located)) is not None:
            targets, told = acted
            self._targets.publish(self._target_codec.write_step(stamp, targets, told.driven))
            self._send_command(stamp, told)
            if self._send_detail is not None:
                self._send_detail(stamp, told.detail)
            self.count_step(stamp)
        if self._paths is not None:
            self._paths.publish(stamp)
        if self._goals is not None:
            self._goals.publish()

    def status(self) -> Status:
        expected = self._cmd_vel_topic.type.__name__
        for publisher in self.get_publishers_info_by_topic(self.resolve_topic_name(topics.CMD_VEL.name)):
            if (found := publisher.topic_type.rsplit("/", 1)[-1]) != expected:
                self.warn(f"{publisher.node_name} sends cmd_vel as {found}, not {expected}: see stamped_cmd_vel")
        acting = self._acting
        notice = self._notices.recent
        message = "waiting for walk" if not acting.walking else "halted" if acting.halted else "walking"
        values = (acting.follower.status() if acting.follower else {}) | {"correction_fresh": acting.corrected}
        if acting.goals is not None:
            values["goal"] = acting.goals.status
        return (WARN, f"{message}; {notice}", values) if notice else (OK, message, values)


def main() -> None:
    run_node(PolicyNode)


if __name__ == "__main__":
    main()
