"""A bag as the policy's steps: the sensors of each period, and what the stack made of them at the time."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biped_adapt.control.safety import JointLimits
from biped_adapt.control.sampling import SensorBlocks
from biped_adapt.recording.fields import AXES, imu_row, joint_rows, wxyz, xyz
from biped_adapt.recording.reader import Bag, header_stamp
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import (
    HAND_POINTS,
    LOCO_MANIPULATION,
    VELOCITY,
    Array,
    GainAdjustment,
    HandDrive,
    PolicyCommand,
    Sensors,
    TaskName,
)

_WAITING = 25  # steps for which an answer may still come
_KINDS = {
    "joint_states": "JointState",
    "imu": "Imu",
    "external_odom": "Odometry",
    "odom": "Odometry",
    "policy/drive": "JointState",
    "gain_adjustment": "JointState",
    "gain_applied": "JointState",
    "hand/drive": "JointState",
    "behavior/deviation": "Float32",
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
    hand: HandDrive | None = None
    adjustment: GainAdjustment | None = None  # as requested, for the next step
    applied: GainAdjustment | None = None  # in this step; not every recording has it
    deviation: float | None = None


def _odometry(odom: Any) -> tuple[Array, Array, Array]:
    pose = odom.pose.pose
    return np.array(xyz(pose.position)), np.array(wxyz(pose.orientation)), np.array(xyz(odom.twist.twist.linear))


def _attach(step: RecordedStep, topic: str, message: Any, names: list[str]) -> None:
    if topic == "odom" and np.isfinite(velocity := _odometry(message)[2]).all():
        step.linear_velocity_b = velocity
    elif topic == "policy/drive" and (rows := joint_rows(message, list(AXES))) is not None:
        step.told = PolicyCommand(rows[:1], rows[1:2], rows[2, :1])
    elif topic == "hand/drive" and (rows := joint_rows(message, HAND_POINTS)) is not None:
        step.hand = HandDrive.from_points(rows.T[None])
    elif topic.startswith("gain_") and (rows := joint_rows(message, names)) is not None and rows[:2].min() > 0:
        change = GainAdjustment(np.log(rows[:1]), np.log(rows[1:2]), rows[2:])
        setattr(step, "applied" if topic == "gain_applied" else "adjustment", change)


def recorded_task(bag: Bag) -> TaskName:
    """Only the task controller publishes these."""
    return LOCO_MANIPULATION if any(True for _ in bag.messages(["hand/drive", "ee_pose"])) else VELOCITY


def recorded_steps(bag: Bag, profile: Profile) -> Iterator[RecordedStep]:
    """Holds half a second of the bag at a time. Samples that the stack would drop are dropped."""
    blocks, limits, names = SensorBlocks(profile.period), JointLimits(profile), profile.joint_names
    waiting: deque[RecordedStep] = deque()
    external: deque[tuple[float, Array, Array, Array]] = deque(maxlen=64)
    early: dict[tuple[int, str], Any] = {}  # answers that reached the recorder before their sample
    problems = {"joint_states": "has no joint_states", "imu": "has no imu"}
    for message in bag.messages(_KINDS):
        topic, stamp = message.topic, header_stamp(message.data)
        if (decoded := bag.decode(message, _KINDS[topic])) is None:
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
        elif topic == "behavior/deviation":
            if waiting and math.isfinite(decoded.data):
                waiting[-1].deviation = decoded.data
        elif (step := next((step for step in reversed(waiting) if step.stamp == stamp), None)) is not None:
            _attach(step, topic, decoded, names)
        else:
            early = dict(list(early.items())[-_WAITING:]) | {(stamp, topic): decoded}
        if (block := blocks.take()) is not None:
            waiting.append(step := RecordedStep(*block, list(external)))
            external.clear()
            for key in [key for key in early if key[0] == step.stamp]:
                _attach(step, key[1], early.pop(key), names)
            if len(waiting) > _WAITING:
                yield waiting.popleft()
    if problems or not waiting:
        raise FileError(bag.path, next(iter(problems.values()), "its imu and joint_states are on different clocks"))
    yield from waiting
