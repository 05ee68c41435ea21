"""A bag as the policy's steps: the sensors of each period, and what the stack made of them at the time."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.estimation.sampling import SensorBlocks
from biped_adapt.motors.modes import Mode
from biped_adapt.recording import motor_commands
from biped_adapt.recording.fields import imu_row, joint_rows, topics_of, unpacked, wxyz, xyz
from biped_adapt.recording.format import header_stamp
from biped_adapt.recording.reader import Bag
from biped_adapt.robot import payloads
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import JointLimits
from biped_adapt.robot.signals import Compensation, GainAdjustment, MotorCommand, PolicyCommand, Sensors
from biped_adapt.tasks import TASKS, VELOCITY
from biped_adapt.tasks.interface import Task

_WAITING = 25  # steps for which an answer may still come
_KINDS = {
    "joint_states": "JointState",
    "imu": "Imu",
    "external_odom": "Odometry",
    "odom": "Odometry",
    "behavior/deviation": "Float32",
    "mode": "String",
}
_DETAILS = {
    topic: (task, task.detail)
    for task in TASKS.values()
    if task.detail
    for topic in topics_of(task.detail_topic, task.detail)
}


@dataclass
class RecordedStep:
    stamp: int
    sensors: Sensors
    after_gap: bool
    external: list[tuple[float, Array, Array, Array]] = field(default_factory=list)
    """Stamp in seconds, position, orientation and linear velocity of each external_odom since the last step."""
    linear_velocity_b: Array | None = None  # as it was estimated
    told: PolicyCommand | None = None
    detail: Any = None
    adjustment: GainAdjustment | None = None  # as requested, for the next step
    applied: GainAdjustment | None = None  # in this step; not every recording has it
    deviation: float | None = None
    mode: str = Mode.WALK.value  # a bag that does not say is taken for a walk
    drive: payloads.Drive | None = None  # the motors' mean command since the last step, as the calibrator got it
    sent: MotorCommand | None = None  # the same from joint_command, which a bag has without a calibrator too
    compensation: Compensation | None = None  # as requested, for the next step


def _odometry(odom: Any) -> tuple[Array, Array, Array]:
    pose = odom.pose.pose
    return np.array(xyz(pose.position)), np.array(wxyz(pose.orientation)), np.array(xyz(odom.twist.twist.linear))


def _payloads(profile: Profile) -> dict[str, tuple[str, Payload[Any]]]:
    """By topic, with the field of a `RecordedStep` that each fills."""
    gains = payloads.adjustment(profile.joint_names)
    told = payloads.command(profile.file.policy.default_extras)
    return {
        **dict.fromkeys(topics_of("policy/command", told), ("told", told)),
        **{topic: ("detail", payload) for topic, (_, payload) in _DETAILS.items()},
        "gain_adjustment": ("adjustment", gains),
        "gain_applied": ("applied", gains),
        "calibration/command": ("drive", payloads.drive(profile.joint_names)),
        "calibration/compensation": ("compensation", payloads.compensation(profile.joint_names)),
    }


def recorded_task(bag: Bag) -> Task:
    """Its detail tells, or outside a walk that the end effector's pose is published."""
    following = False
    for message in bag.messages([*_DETAILS, "ee_pose"]):
        if message.topic in _DETAILS:
            return _DETAILS[message.topic][0]
        following = True
    return next(task for task in TASKS.values() if task.follower) if following else VELOCITY


def recorded_steps(bag: Bag, profile: Profile) -> Iterator[RecordedStep]:
    """Holds half a second of the bag at a time. Samples that the stack would drop are dropped."""
    blocks = SensorBlocks(profile.period)
    limits = JointLimits(profile)
    names = profile.joint_names
    waiting: deque[RecordedStep] = deque()
    external: deque[tuple[float, Array, Array, Array]] = deque(maxlen=64)
    early: dict[tuple[int, str], Any] = {}  # answers that reached the recorder before their sample
    problems = {"joint_states": "has no joint_states", "imu": "has no imu"}
    carried = _payloads(profile)
    commands = motor_commands.MotorCommands(bag, profile)
    mode = Mode.WALK.value

    def oldest() -> RecordedStep:
        step = waiting.popleft()
        step.sent = commands.take(step.stamp)
        return step

    def attach(step: RecordedStep, topic: str, message: Any) -> None:
        if topic in carried:
            setattr(step, carried[topic][0], unpacked(message, carried[topic][1]))
        elif np.isfinite(velocity := _odometry(message)[2]).all():
            step.linear_velocity_b = velocity

    for message in bag.messages([*_KINDS, *carried, *motor_commands.TOPICS]):
        topic = message.topic
        stamp = header_stamp(message.data)
        if topic in motor_commands.TOPICS:
            commands.add(message)
            continue
        if (decoded := bag.decode(message, _KINDS.get(topic, "JointState"))) is None:
            continue
        if topic == "joint_states":
            if (rows := joint_rows(decoded, names)) is not None and limits.allow(sample := rows.ravel().tolist()):
                blocks.add_joints(stamp, sample)
                problems.pop(topic, None)
            elif topic in problems:
                absent = [f"lack '{name}'" for name in names if name not in decoded.name]
                problems[topic] = f"its joint_states {[*absent, 'are unusable'][0]}; is it a bag of {profile.name}?"
        elif topic == "imu":
            if (row := imu_row(decoded)) is not None:
                blocks.add_imu(stamp, row)
                problems.pop(topic, None)
        elif topic == "external_odom":
            if np.isfinite(np.concatenate(parts := _odometry(decoded))).all() and abs(math.hypot(*parts[1]) - 1) < 0.05:
                external.append((stamp * 1e-9, *parts))
        elif topic == "mode":
            mode = decoded.data
        elif topic == "behavior/deviation":
            if waiting and math.isfinite(decoded.data):
                waiting[-1].deviation = decoded.data
        elif (step := next((step for step in reversed(waiting) if step.stamp == stamp), None)) is not None:
            attach(step, topic, decoded)
        else:
            early = dict(list(early.items())[-_WAITING:]) | {(stamp, topic): decoded}
        if (block := blocks.take()) is not None:
            waiting.append(step := RecordedStep(*block, list(external), mode=mode))
            external.clear()
            for key in [key for key in early if key[0] == step.stamp]:
                attach(step, key[1], early.pop(key))
            if len(waiting) > _WAITING:
                yield oldest()
    if problems or not waiting:
        raise FileError(bag.path, next(iter(problems.values()), "its imu and joint_states are on different clocks"))
    commands.close_answer()
    while waiting:
        yield oldest()
