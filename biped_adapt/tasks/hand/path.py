"""Keeps the path that an operator has asked a hand to follow, and refuses one that it cannot.

A path is (N, 8) rows of a time and a pose: (time, x, y, z, qw, qx, qy, qz). A target is a path of one row. The goal is
the pose that the hand should have at one moment. An error's text follows the name of the topic that the path came on.
"""

import numpy as np

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks.hand.signals import AHEAD_S

# The columns of a path.
TIME = 0
POSE = slice(1, 8)
_HEIGHT = 3
ORIENTATION = slice(4, 8)

SPEED_SHARE = 0.7  # of the profile's command range, at which the base may follow the hand
_LONGEST_WAIT_S = 60.0  # for a path's start. A later one is taken to be on another clock
_HEADROOM_M = 0.03  # that is left free at the top and the bottom of the workspace, for the gait's bounce
_SPEED_SPAN_S = 0.5  # over which a path's speed counts: the arm can make up for a shorter burst
_UNIT_TOLERANCE = 0.05  # of a quaternion's length, so that one typed with two digits passes
_LAST_INDEX = len(AHEAD_S) - 1.001  # just short of the last, so that there is always a next pose to interpolate with


class PathParameters(Parameters):
    approach_speed: float = parameter(0.25, "Speed at which the goal joins a new path or target", "m/s", 0.01, 0.5)
    approach_turn: float = parameter(0.8, "The same for its orientation", "rad/s", 0.05, 3.0)
    max_distance: float = parameter(5.0, "Farthest that a target or a path's start may be", "m", 0.1, 1000.0)
    world_frame: str = parameter("odom", "Another name for odom: the frame of external_odom, if there is one")


def oriented(quaternions: Array) -> Array:
    """Which of these (..., 4) were filled in. A message that leaves one out has (1, 0, 0, 0), or all zeros."""
    is_zero = ~quaternions.any(axis=-1)
    is_identity = (quaternions == rotations.IDENTITY).all(axis=-1)
    return np.asarray(~is_zero & ~is_identity)


def along(rows: Array, times: Array) -> Array:
    """A path's (..., 7) poses at (...) times. It stands still before its first row and after its last."""
    interpolated = [np.interp(times, rows[:, TIME], column) for column in rows[:, POSE].T]
    return poses.normalized(np.stack(interpolated, axis=-1))


def goal_at(ahead_w: Array, time: float) -> Array:
    """The (B, 7) goal `time` seconds from now, interpolated between its (B, len(AHEAD_S), 7) poses."""
    fractional_index = min(max(time, 0.0) / AHEAD_S[1], _LAST_INDEX)
    index = int(fractional_index)
    before = ahead_w[:, index]
    after = ahead_w[:, index + 1]
    return poses.normalized(before + (fractional_index - index) * (after - before))


def checked(rows: Array, has_orientation: bool) -> Array:
    """A copy of the rows that `along` can interpolate. Raises if they are no path."""
    if len(rows) == 0:
        raise BipedAdaptError("is empty")
    rows = rows.copy()
    if not has_orientation:
        rows[:, ORIENTATION] = rotations.IDENTITY

    is_finite = np.isfinite(rows).all(axis=1)
    if not is_finite.all():
        raise BipedAdaptError(f"holds a non-finite value, in pose {is_finite.argmin()}")
    is_out_of_order = np.diff(rows[:, TIME]) <= 0
    if is_out_of_order.any():
        pose = is_out_of_order.argmax() + 1
        raise BipedAdaptError(f"is out of order: pose {pose} is stamped no later than the one before")

    rows[:, ORIENTATION] = _continuous_unit_quaternions(rows[:, ORIENTATION])
    return rows


def _continuous_unit_quaternions(quaternions: Array) -> Array:
    """q and -q are one orientation. Each of these (N, 4) gets the sign that makes the turn to it the shorter one."""
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(quaternions, axis=1)
    is_not_unit = np.abs(lengths - 1) > _UNIT_TOLERANCE
    if is_not_unit.any():
        raise BipedAdaptError(f"has an orientation that is not a unit quaternion, in pose {is_not_unit.argmax()}")

    opposes_last = (quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0
    signs = np.cumprod([1.0, *np.where(opposes_last, -1.0, 1.0)])
    return quaternions * (signs / lengths)[:, None]


class HandPath:
    """For one robot. The goal never jumps: its gap to a new path closes at a constant rate.

        goal(t) = path(t) + max(joined_at - t, 0) * gap_rate

    `joined_at` is the earliest time that `approach_speed` and `approach_turn` allow.
    """

    rows: Array | None
    """The path that is being followed, in odom and on the clock of the joints."""

    def __init__(self, profile: Profile, kinematics: ArmKinematics) -> None:
        self._profile = profile
        self._height_range_b = kinematics.workspace[:, 2] + [_HEADROOM_M, -_HEADROOM_M]
        self.drop()

    def drop(self) -> None:
        self.rows = None
        self._gap_rate_w = np.zeros(len(poses.POSE_AXES))
        self._joined_at = 0.0

    def take(self, rows: Array, now: float, hand_w: Array, base_w: Array, params: PathParameters) -> str:
        """Follows `checked` rows from now on, or raises and goes on as before. Returns what had to be clamped.

        `hand_w` (7,) is the hand's pose, and `base_w` (3,) the base's position.
        """
        rows = _on_the_clock(rows, now)
        _require_near(rows, now, hand_w, params.max_distance)

        lowest, highest = base_w[2] + self._height_range_b
        heights = np.clip(rows[:, _HEIGHT], lowest, highest)
        is_clamped = (heights != rows[:, _HEIGHT]).any()
        rows[:, _HEIGHT] = heights

        self._require_walkable(rows)
        self._approach(rows, now, hand_w, params)
        if is_clamped:
            return f"is out of reach in height, and is clamped to {lowest:.2f} to {highest:.2f} m"
        return ""

    def ahead(self, now: float) -> Array | None:
        """The goal (1, len(AHEAD_S), 7), or None without a path."""
        if self.rows is None:
            return None
        times = now + AHEAD_S
        gap_w = np.maximum(self._joined_at - times, 0)[:, None] * self._gap_rate_w
        return poses.shifted(along(self.rows, times), gap_w)[None]

    def current_goal(self, now: float, hand_w: Array) -> Array:
        """The (7,) goal, or without a path the hand's own pose."""
        ahead = self.ahead(now)
        return hand_w if ahead is None else ahead[0, 0]

    def _require_walkable(self, rows: Array) -> None:
        # The speed is highest over a span that starts or ends at a row.
        starts = np.concatenate([rows[:, TIME], rows[:, TIME] - _SPEED_SPAN_S])
        with np.errstate(over="ignore", invalid="ignore"):
            displacements = (along(rows, starts + _SPEED_SPAN_S) - along(rows, starts))[:, :3]
            speed = np.linalg.norm(displacements, axis=1).max() / _SPEED_SPAN_S

        limit = SPEED_SHARE * self._profile.command_max[:2].max()
        if not speed <= limit:  # which refuses NaN too
            raise BipedAdaptError(
                f"is out of reach: it moves at {speed:.3g} m/s, and the robot may walk at {limit:.2f}"
            )

    def _approach(self, rows: Array, now: float, hand_w: Array, params: PathParameters) -> None:
        """Changes to the new path, with a gap that leaves the goal where it is."""
        gap_w = poses.difference(self.current_goal(now, hand_w), along(rows, np.array(now)))
        distance, angle = np.linalg.norm(gap_w.reshape(2, 3), axis=1).tolist()
        duration_s = max(distance / params.approach_speed, angle / params.approach_turn, 1e-9)
        self.rows = rows
        self._joined_at = now + duration_s
        self._gap_rate_w = gap_w / duration_s


def _on_the_clock(rows: Array, now: float) -> Array:
    """A copy, whose times count from now if the first is zero. Raises for a path of another time."""
    rows = rows.copy()
    if rows[0, TIME] == 0:
        rows[:, TIME] += now

    start = rows[0, TIME]
    end = rows[-1, TIME]
    advice = "by joint_states' clock; stamp the first pose 0 to start at once"
    if len(rows) > 1 and end < now:
        raise BipedAdaptError(f"ended {now - end:.3g} s ago {advice}")
    if start > now + _LONGEST_WAIT_S:
        raise BipedAdaptError(f"starts in {start - now:.3g} s {advice}")
    return rows


def _require_near(rows: Array, now: float, hand_w: Array, max_distance: float) -> None:
    start_w = along(rows, np.array(now))
    distance = np.linalg.norm(start_w[:2] - hand_w[:2])
    if not distance <= max_distance:  # which refuses NaN too
        raise BipedAdaptError(f"is out of reach: it starts {distance:.3g} m away, beyond max_distance")
