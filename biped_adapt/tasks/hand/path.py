"""Keeps the path that an operator has asked the hand to follow, and refuses one that it cannot."""

import numpy as np

from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array
from biped_adapt.tasks.hand.signals import AHEAD_S

SPEED_SHARE = 0.7  # of the profile's command range, at which the base may follow the hand
_LONGEST_WAIT_S = 60.0
_HEADROOM_M = 0.03  # of the workspace, for the gait's bounce
_PACE_S = 0.5  # over which a path's speed counts: the arm can make up for a shorter burst


class PathParameters(Parameters):
    approach_speed: float = parameter(0.25, "Speed at which the goal joins a new path or target", "m/s", 0.01, 0.5)
    max_distance: float = parameter(5.0, "Farthest that a target or a path's start may be", "m", 0.1, 1000.0)
    world_frame: str = parameter("odom", "Another name for odom: the frame of external_odom, if there is one")


def along(rows: Array, times: Array) -> Array:
    """The points (..., 3) of a path with rows of (time, x, y, z). It stands still before and after."""
    return np.stack([np.interp(times, rows[:, 0], rows[:, axis]) for axis in (1, 2, 3)], axis=-1)


class HandPath:
    """For one robot. The goal never jumps: what separates it from a new path shrinks at `approach_speed`."""

    def __init__(self, profile: Profile, kinematics: ArmKinematics, params: PathParameters | None = None) -> None:
        self.params, self._profile = params or PathParameters(), profile
        self._heights = kinematics.workspace[:, 2] + [_HEADROOM_M, -_HEADROOM_M]
        self.drop()

    def drop(self) -> None:
        self.rows: Array | None = None
        self._closing_w, self._arrival = np.zeros(3), 0.0

    def take(self, rows: Array, now: float, hand_w: Array, base_w: Array) -> str:
        """Follow these rows from now on, or raise and go on as before. Returns what had to be clamped."""
        rows = self._timed(rows, now)
        start_w = along(rows, np.array(now))
        if (distance := np.linalg.norm(start_w[:2] - hand_w[:2])) > self.params.max_distance:
            raise BipedAdaptError(f"is out of reach: it starts {distance:.3g} m away, beyond max_distance")
        asked, (low, high) = rows[:, 3].copy(), base_w[2] + self._heights
        rows[:, 3] = np.clip(asked, low, high)
        self._require_walkable(rows)
        goal_w = hand_w if (ahead := self.ahead(now)) is None else ahead[0, 0]
        gap_w = goal_w - along(rows, np.array(now))
        time = float(np.linalg.norm(gap_w)) / self.params.approach_speed
        self.rows, self._arrival, self._closing_w = rows, now + time, gap_w / max(time, 1e-9)
        clamped = (rows[:, 3] != asked).any()
        return f"is out of reach in height, and is clamped to {low:.2f} to {high:.2f} m" if clamped else ""

    def ahead(self, now: float) -> Array | None:
        """The goal (1, len(AHEAD_S), 3), or None without a path."""
        if self.rows is None:
            return None
        times = now + AHEAD_S
        return (along(self.rows, times) + np.maximum(self._arrival - times, 0)[:, None] * self._closing_w)[None]

    def _timed(self, rows: Array, now: float) -> Array:
        if not len(rows):
            raise BipedAdaptError("is empty")
        if not np.isfinite(rows).all():
            raise BipedAdaptError(f"holds a non-finite value, in pose {np.isfinite(rows).all(axis=1).argmin()}")
        if (late := np.diff(rows[:, 0]) <= 0).any():
            raise BipedAdaptError(f"is out of order: pose {late.argmax() + 1} is stamped no later than the one before")
        rows = rows + np.array([now if rows[0, 0] == 0 else 0, 0, 0, 0])
        if (ended := len(rows) > 1 and rows[-1, 0] < now) or rows[0, 0] > now + _LONGEST_WAIT_S:
            when = f"ended {now - rows[-1, 0]:.3g} s ago" if ended else f"starts in {rows[0, 0] - now:.3g} s"
            raise BipedAdaptError(f"{when} by joint_states' clock; stamp the first pose 0 to start at once")
        return rows

    def _require_walkable(self, rows: Array) -> None:
        times = np.concatenate([rows[:, 0], rows[:, 0] - _PACE_S])
        with np.errstate(over="ignore", invalid="ignore"):
            speed = np.linalg.norm(along(rows, times + _PACE_S) - along(rows, times), axis=1).max() / _PACE_S
        if not speed <= (limit := SPEED_SHARE * self._profile.command_max[:2].max()):
            raise BipedAdaptError(
                f"is out of reach: it moves at {speed:.3g} m/s, and the robot may walk at {limit:.2f}"
            )
