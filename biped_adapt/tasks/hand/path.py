"""Keeps the path that an operator has asked a hand to follow, and refuses one that it cannot.

A path is rows of a time and a pose: (time, x, y, z, qw, qx, qy, qz).
"""

import numpy as np

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks.hand.signals import AHEAD_S

SPEED_SHARE = 0.7  # of the profile's command range, at which the base may follow the hand
_LONGEST_WAIT_S = 60.0
_HEADROOM_M = 0.03  # of the workspace, for the gait's bounce
_SPEED_SPAN_S = 0.5  # over which a path's speed counts: the arm can make up for a shorter burst
_UNIT_TOLERANCE = 0.05  # of a quaternion's length, so that one typed with two digits passes


class PathParameters(Parameters):
    approach_speed: float = parameter(0.25, "Speed at which the goal joins a new path or target", "m/s", 0.01, 0.5)
    approach_turn: float = parameter(0.8, "The same for its orientation", "rad/s", 0.05, 3.0)
    max_distance: float = parameter(5.0, "Farthest that a target or a path's start may be", "m", 0.1, 1000.0)
    world_frame: str = parameter("odom", "Another name for odom: the frame of external_odom, if there is one")


def oriented(quaternions: Array) -> Array:
    """Which were filled in. A message that leaves one out has (1, 0, 0, 0), or all zeros."""
    return np.asarray(quaternions.any(axis=-1) & (quaternions != rotations.IDENTITY).any(axis=-1))


def along(rows: Array, times: Array) -> Array:
    """The poses (..., 7) of a path. It stands still before and after."""
    return poses.normalized(np.stack([np.interp(times, rows[:, 0], column) for column in rows.T[1:]], axis=-1))


def goal_at(ahead_w: Array, time: float) -> Array:
    """The (B, 7) pose between those at the times `AHEAD_S`."""
    place = min(max(time, 0.0) / AHEAD_S[1], len(AHEAD_S) - 1.001)
    index = int(place)
    return poses.normalized(ahead_w[:, index] + (place - index) * (ahead_w[:, index + 1] - ahead_w[:, index]))


class HandPath:
    """For one robot. The goal never jumps: what separates it from a new path shrinks at the approach's speeds."""

    def __init__(self, profile: Profile, kinematics: ArmKinematics) -> None:
        self._profile = profile
        self._heights = kinematics.workspace[:, 2] + [_HEADROOM_M, -_HEADROOM_M]
        self.drop()

    def drop(self) -> None:
        self.rows: Array | None = None
        self._closing_w = np.zeros(len(poses.POSE_AXES))
        self._arrival = 0.0

    @staticmethod
    def checked(rows: Array, has_orientation: bool) -> Array:
        """A copy with unit quaternions, of which each is on the side of the one before. Raises if it is no path."""
        rows = rows.copy()
        if not has_orientation:
            rows[:, 4:] = rotations.IDENTITY
        if not len(rows):
            raise BipedAdaptError("is empty")
        if not np.isfinite(rows).all():
            raise BipedAdaptError(f"holds a non-finite value, in pose {np.isfinite(rows).all(axis=1).argmin()}")
        if (late := np.diff(rows[:, 0]) <= 0).any():
            raise BipedAdaptError(f"is out of order: pose {late.argmax() + 1} is stamped no later than the one before")
        with np.errstate(over="ignore"):
            lengths = np.linalg.norm(rows[:, 4:], axis=1)
        if (odd := np.abs(lengths - 1) > _UNIT_TOLERANCE).any():
            raise BipedAdaptError(f"has an orientation that is not a unit quaternion, in pose {odd.argmax()}")
        flips = np.where((rows[1:, 4:] * rows[:-1, 4:]).sum(axis=1) < 0, -1.0, 1.0)
        rows[:, 4:] *= (np.cumprod([1.0, *flips]) / lengths)[:, None]
        return rows

    def take(self, rows: Array, now: float, hand_w: Array, base_w: Array, params: PathParameters) -> str:
        """Follow `checked` rows from now on, or raise and go on as before. Returns what had to be clamped."""
        rows = self._timed(rows, now)
        start_w = along(rows, np.array(now))
        if not (distance := np.linalg.norm(start_w[:2] - hand_w[:2])) <= params.max_distance:
            raise BipedAdaptError(f"is out of reach: it starts {distance:.3g} m away, beyond max_distance")
        asked = rows[:, 3].copy()
        (low, high) = base_w[2] + self._heights
        rows[:, 3] = np.clip(asked, low, high)
        self._require_walkable(rows)
        gap_w = poses.difference(self.goal_or(hand_w, now), along(rows, np.array(now)))
        distance, angle = np.linalg.norm(gap_w.reshape(2, 3), axis=1).tolist()
        approach_s = max(distance / params.approach_speed, angle / params.approach_turn, 1e-9)
        self.rows = rows
        self._arrival = now + approach_s
        self._closing_w = gap_w / approach_s
        clamped = (rows[:, 3] != asked).any()
        return f"is out of reach in height, and is clamped to {low:.2f} to {high:.2f} m" if clamped else ""

    def ahead(self, now: float) -> Array | None:
        """The goal (1, len(AHEAD_S), 7), or None without a path."""
        if self.rows is None:
            return None
        times = now + AHEAD_S
        gap_w = np.maximum(self._arrival - times, 0)[:, None] * self._closing_w
        return poses.shifted(along(self.rows, times), gap_w)[None]

    def goal_or(self, hand_w: Array, now: float) -> Array:
        """The (7,) goal, or without one the hand's own pose."""
        ahead = self.ahead(now)
        return hand_w if ahead is None else ahead[0, 0]

    def _timed(self, rows: Array, now: float) -> Array:
        rows = rows.copy()
        if rows[0, 0] == 0:
            rows[:, 0] += now
        if (ended := len(rows) > 1 and rows[-1, 0] < now) or rows[0, 0] > now + _LONGEST_WAIT_S:
            when = f"ended {now - rows[-1, 0]:.3g} s ago" if ended else f"starts in {rows[0, 0] - now:.3g} s"
            raise BipedAdaptError(f"{when} by joint_states' clock; stamp the first pose 0 to start at once")
        return rows

    def _require_walkable(self, rows: Array) -> None:
        times = np.concatenate([rows[:, 0], rows[:, 0] - _SPEED_SPAN_S])
        with np.errstate(over="ignore", invalid="ignore"):
            ways = (along(rows, times + _SPEED_SPAN_S) - along(rows, times))[:, :3]
            speed = np.linalg.norm(ways, axis=1).max() / _SPEED_SPAN_S
        if not speed <= (limit := SPEED_SHARE * self._profile.command_max[:2].max()):
            raise BipedAdaptError(
                f"is out of reach: it moves at {speed:.3g} m/s, and the robot may walk at {limit:.2f}"
            )
