"""The walking in a bag, at the sensors' rate."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from biped_adapt.recording.fields import joint_rows
from biped_adapt.recording.format import header_stamp
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.steps import RecordedStep, recorded_steps
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, Sensors

SHORTEST_S, LONGEST_S = 20.0, 180.0
_SWING_RAD = 0.04  # standard deviation over a stride, of the joint that moves most in a walk
_RELEASE_S = 2.0  # at the start of a walk, in which someone may still hold the robot


@dataclass(frozen=True)
class Walk:
    stamps: Array  # (T,) ns; spells of walking follow one another
    sensors: Sensors  # with a batch of one
    commands: Array | None = None
    """(T, 5, J): position, velocity, effort, kp and kd of the last answer to an earlier sample. NaN before any."""

    @property
    def period(self) -> float:
        return float(np.median(self.sensors.dt))


def walking_steps(bag: Bag, profile: Profile) -> list[RecordedStep]:
    """Up to `LONGEST_S` of them. Raises if there are too few."""
    poses: deque[Array] = deque(maxlen=profile.stride_steps)
    kept, moving, total = list[RecordedStep](), 0, 0
    for total, step in enumerate(recorded_steps(bag, profile), 1):  # noqa: B007
        poses.append(step.sensors.position[0, -1, ~profile.in_arm])
        moving = 0 if step.after_gap or np.std(poses, axis=0).max() < _SWING_RAD else moving + 1
        if moving * profile.period > _RELEASE_S:
            kept.append(step)
        if len(kept) * profile.period >= LONGEST_S:
            break
    if not kept:
        raise FileError(bag.path, f"has no walking in its {total * profile.period:.0f} s: the legs hardly move")
    if (seconds := len(kept) * profile.period) < SHORTEST_S:
        raise FileError(bag.path, f"is too short: {seconds:.0f} s of walking, and it takes {SHORTEST_S:.0f} at least")
    return kept


def _held_commands(bag: Bag, profile: Profile, stamps: Array) -> Array | None:
    held = np.zeros((len(stamps), 5, len(profile.joint_names)))
    first, last = stamps.min() - 10**9, stamps.max()
    for topic, fields in (("joint_command", slice(0, 3)), ("joint_gains", slice(3, 5))):
        found = {}
        for message in bag.messages([topic]):
            decoded = first < (stamp := header_stamp(message.data)) < last and bag.decode(message, "JointState")
            if decoded and (rows := joint_rows(decoded, profile.joint_names)) is not None:
                found[stamp] = rows[: fields.stop - fields.start]
        if found:
            times = sorted(found)
            table = np.array([np.nan * found[times[0]], *map(found.get, times)])
            held[:, fields] = table[np.searchsorted(times, stamps - 100_000)]
        elif topic == "joint_command":
            return None
    return held


def read_walk(bag: Bag, profile: Profile) -> Walk:
    steps = walking_steps(bag, profile)
    stamps = np.concatenate(
        [s.stamp - np.round(1e9 * (s.sensors.dt.sum() - s.sensors.dt.cumsum())).astype(int) for s in steps]
    )
    parts = zip(*(vars(step.sensors).values() for step in steps), strict=True)
    sensors = Sensors(*(np.concatenate(part, axis=min(1, part[0].ndim - 1)) for part in parts))
    if not sensors.effort.any():
        raise FileError(bag.path, "its joint_states have no effort, which the fit needs")
    if not sensors.orientation.any(axis=-1).all():
        raise FileError(bag.path, "its imu has no orientation, which the fit needs")
    return Walk(stamps, sensors, _held_commands(bag, profile, stamps))
