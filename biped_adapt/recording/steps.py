"""A bag as the policy's steps: the sensors of each period, and what the stack made of them at the time."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.older_formats import recorded_topics
from biped_adapt.estimation.sampling import SensorBlocks
from biped_adapt.recording import motor_commands
from biped_adapt.recording.fields import QUATERNION_NORM_TOLERANCE, imu_row, joint_rows, unpacked, wxyz, xyz
from biped_adapt.recording.format import Message, header_stamp
from biped_adapt.recording.reader import Bag
from biped_adapt.robot import payloads
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import JointLimits
from biped_adapt.robot.signals import Compensation, GainAdjustment, MotorCommand, PolicyCommand, Sensors
from biped_adapt.tasks import TASKS, VELOCITY
from biped_adapt.tasks.interface import Task

_PENDING_STEPS = 25  # a step stays open for this many more, since the nodes' outputs for it come later
_MOST_EXTERNAL = 64  # messages of external_odom in one step

# The types of the topics that carry no payload. A payload travels in a JointState.
_TYPES = {
    "joint_states": "JointState",
    "imu": "Imu",
    "external_odom": "Odometry",
    "odom": "Odometry",
    "behavior/deviation": "Float32",
    "mode": "String",
}


def _detail_topics() -> dict[str, tuple[Task, Payload[Any]]]:
    """The topics on which a task other than velocity says what it wants, with that task and the payload."""
    topics = {}
    for task in TASKS.values():
        if task.detail:
            for topic in recorded_topics(task.detail_topic, task.detail.former):
                topics[topic] = task, task.detail
    return topics


_DETAIL_TOPICS = _detail_topics()


@dataclass
class RecordedStep:
    """One period of the policy. A field is None if the bag has nothing for it in this step."""

    stamp: int  # ns, of the period's last sample
    sensors: Sensors
    after_gap: bool  # whether samples were lost before it
    external: list[tuple[float, Array, Array, Array]] = field(default_factory=list)
    """Stamp in seconds, position, orientation and linear velocity of each external_odom since the last step."""
    linear_velocity_b: Array | None = None  # as it was estimated
    told: PolicyCommand | None = None  # the command that the policy was given
    detail: Any = None  # what the task wanted besides that, such as a hand's pose
    adjustment: GainAdjustment | None = None  # as requested, for the next step
    applied: GainAdjustment | None = None  # in this step; not every recording has it
    deviation: float | None = None
    mode: str = Mode.WALK.value  # a bag that does not say is taken for a walk
    drive: payloads.Drive | None = None  # the motors' mean command since the last step, as the calibrator got it
    sent: MotorCommand | None = None  # the same from joint_command, which a bag has without a calibrator too
    compensation: Compensation | None = None  # as requested, for the next step


def recorded_task(bag: Bag) -> Task:
    """A task's own topic tells. That is silent outside a walk, where an end effector's pose is still published."""
    has_end_effector = False
    for message in bag.messages([*_DETAIL_TOPICS, "ee_pose"]):
        if message.topic in _DETAIL_TOPICS:
            task, _ = _DETAIL_TOPICS[message.topic]
            return task
        has_end_effector = True
    if has_end_effector:
        return next(task for task in TASKS.values() if task.follower)
    return VELOCITY


def recorded_steps(bag: Bag, profile: Profile) -> Iterator[RecordedStep]:
    """Keeps half a second of the bag in memory at a time. Samples that the stack would drop are dropped."""
    assembler = _StepAssembler(bag, profile)
    for message in bag.messages(assembler.topics):
        step = assembler.add(message)
        if step is not None:
            yield step
    yield from assembler.finish()


def _payload_fields(profile: Profile) -> dict[str, tuple[str, Payload[Any]]]:
    """By topic: the field of a `RecordedStep` that it fills, and its payload."""
    gains = payloads.adjustment(profile.joint_names)
    command = payloads.command(profile.file.policy.default_extras)
    return {
        **dict.fromkeys(recorded_topics("policy/command", command.former), ("told", command)),
        **{topic: ("detail", payload) for topic, (_, payload) in _DETAIL_TOPICS.items()},
        "gain_adjustment": ("adjustment", gains),
        "gain_applied": ("applied", gains),
        "calibration/command": ("drive", payloads.drive(profile.joint_names)),
        "calibration/compensation": ("compensation", payloads.compensation(profile.joint_names)),
    }


class _StepAssembler:
    """Opens a step when a period's samples are complete, and adds the nodes' outputs, which carry that step's stamp."""

    def __init__(self, bag: Bag, profile: Profile) -> None:
        self._bag = bag
        self._profile = profile
        self._joint_names = profile.joint_names
        self._limits = JointLimits(profile)
        self._blocks = SensorBlocks(profile.period)
        self._commands = motor_commands.MotorCommands(bag, profile)
        self._payload_fields = _payload_fields(profile)
        self.topics = [*_TYPES, *self._payload_fields, *motor_commands.TOPICS]

        self._mode = Mode.WALK.value
        self._pending: deque[RecordedStep] = deque()
        self._external: deque[tuple[float, Array, Array, Array]] = deque(maxlen=_MOST_EXTERNAL)
        # By stamp and topic, the outputs that reached the recorder before their step's samples.
        self._early_outputs: dict[tuple[int, str], Any] = {}
        # What is wrong with each sensor, until it has given one usable sample.
        self._problems = {"joint_states": "has no joint_states", "imu": "has no imu"}

    def add(self, message: Message) -> RecordedStep | None:
        """Returns the oldest step once no more outputs are expected for it."""
        topic = message.topic
        if topic in motor_commands.TOPICS:
            self._commands.add(message)
            return None
        decoded = self._bag.decode(message, _TYPES.get(topic, "JointState"))
        if decoded is None:
            return None

        stamp = header_stamp(message.data)
        if topic == "joint_states":
            self._add_joints(stamp, decoded)
        elif topic == "imu":
            self._add_imu(stamp, decoded)
        elif topic == "external_odom":
            self._add_external_odometry(stamp, decoded)
        elif topic == "mode":
            self._mode = decoded.data
        elif topic == "behavior/deviation":  # which has no stamp
            if self._pending and math.isfinite(decoded.data):
                self._pending[-1].deviation = decoded.data
        else:
            self._add_output(stamp, topic, decoded)

        block = self._blocks.take()
        if block is not None:
            self._open_step(*block)
        return self._close_oldest() if len(self._pending) > _PENDING_STEPS else None

    def finish(self) -> Iterator[RecordedStep]:
        """The steps that are still open at the end of the bag. Raises if the bag had no step at all."""
        if self._problems:
            raise FileError(self._bag.path, next(iter(self._problems.values())))
        if not self._pending:
            raise FileError(self._bag.path, "its imu and joint_states are on different clocks")
        self._commands.finish_command()
        while self._pending:
            yield self._close_oldest()

    def _add_joints(self, stamp: int, message: Any) -> None:
        rows = joint_rows(message, self._joint_names)
        sample = None if rows is None else rows.ravel().tolist()
        if sample is not None and self._limits.allow(sample):
            self._blocks.add_joints(stamp, sample)
            self._problems.pop("joint_states", None)
        elif "joint_states" in self._problems:
            missing = [name for name in self._joint_names if name not in message.name]
            flaw = f"lack '{missing[0]}'" if missing else "are unusable"
            self._problems["joint_states"] = f"its joint_states {flaw}; is it a bag of {self._profile.name}?"

    def _add_imu(self, stamp: int, message: Any) -> None:
        row = imu_row(message)
        if row is not None:
            self._blocks.add_imu(stamp, row)
            self._problems.pop("imu", None)

    def _add_external_odometry(self, stamp: int, message: Any) -> None:
        position = np.array(xyz(message.pose.pose.position))
        orientation = np.array(wxyz(message.pose.pose.orientation))
        velocity = np.array(xyz(message.twist.twist.linear))
        is_finite = np.isfinite(np.concatenate([position, orientation, velocity])).all()
        if is_finite and abs(math.hypot(*orientation) - 1) < QUATERNION_NORM_TOLERANCE:
            self._external.append((stamp * 1e-9, position, orientation, velocity))

    def _add_output(self, stamp: int, topic: str, message: Any) -> None:
        for step in reversed(self._pending):
            if step.stamp == stamp:
                self._attach(step, topic, message)
                return
        while len(self._early_outputs) > _PENDING_STEPS:
            del self._early_outputs[next(iter(self._early_outputs))]  # the oldest
        self._early_outputs[stamp, topic] = message

    def _attach(self, step: RecordedStep, topic: str, message: Any) -> None:
        if topic == "odom":
            velocity = np.array(xyz(message.twist.twist.linear))
            if np.isfinite(velocity).all():
                step.linear_velocity_b = velocity
        else:
            field_name, payload = self._payload_fields[topic]
            setattr(step, field_name, unpacked(message, payload))

    def _open_step(self, stamp: int, sensors: Sensors, after_gap: bool) -> None:
        step = RecordedStep(stamp, sensors, after_gap, list(self._external), mode=self._mode)
        self._external.clear()
        self._pending.append(step)
        for output_stamp, topic in list(self._early_outputs):
            if output_stamp == stamp:
                self._attach(step, topic, self._early_outputs.pop((stamp, topic)))

    def _close_oldest(self) -> RecordedStep:
        step = self._pending.popleft()
        step.sent = self._commands.take(step.stamp)
        return step
