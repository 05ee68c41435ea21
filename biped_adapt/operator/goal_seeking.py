"""Walks to a nearby pose, by commanding a velocity. It avoids no obstacles.

A pose is (x, y, heading) in `odom`. The command is proportional to the error, up to `goal_speed` and `goal_turn_rate`:

    velocity = goal_gain * (goal - pose)

The pose is freed of the gait's sway first. A robot that has arrived is told exactly zero, whatever it does then.
"""

import math

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.core.planar_pose import wrapped
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES

IDLE = "idle"
WALKING = "walking"
REACHED = "reached"
GAVE_UP = "gave up"

_RANGE_SHARE = 0.8  # of the profile's range. The rest is left for the tracker's correction
_LAG_S = 0.5  # for which a policy walks on after its command has stopped
_LAST_STRETCH_S = 1.5  # of the way, at full speed, which is walked at the goal's heading
_NEAR_TOLERANCES = 2.0  # a robot within this many tolerances of its goal is near it
_LONGEST_NEAR_S = 4.0  # one that has been near for so long will get no nearer, and has arrived
_PROGRESS_S = 0.1  # the least fall in the time left to walk that counts as progress

# More than a robot moves in one step of its policy.
_JUMP_M = 0.3
_JUMP_RAD = 0.5


class GoalParameters(Parameters):
    goal_speed: float = parameter(0.5, "Fastest walk to a goal", "m/s", 0.05, 2.0)
    goal_turn_rate: float = parameter(0.5, "Fastest turn on the way to a goal", "rad/s", 0.05, 2.0)
    goal_gain: float = parameter(0.8, "Velocity per error near a goal; lower it if the robot overshoots", "1/s", 0.1, 3)
    goal_tolerance: float = parameter(0.04, "Distance within which a goal is reached", "m", 0.01, 1.0)
    goal_heading_tolerance: float = parameter(0.025, "Turn within which a goal is reached", "rad", 0.005, 3.2)
    goal_max_distance: float = parameter(10.0, "Distance beyond which a goal is refused", "m", 0.1, 100.0)
    goal_patience: float = parameter(10.0, "Time without progress after which a goal is given up", "s", 2.0, 120.0)


class GoalSeeker:
    """One goal at a time for each robot of a batch."""

    status: Array
    """(B,) `IDLE`, `WALKING`, `REACHED` or `GAVE_UP`."""
    reason: list[str]
    """Why each robot gave up, or empty."""

    def __init__(self, profile: Profile, params: GoalParameters | None = None) -> None:
        self.params = params or GoalParameters()
        self._period_s = profile.period
        self._stride_steps = profile.stride_steps
        self._low = _RANGE_SHARE * profile.command_min
        self._high = _RANGE_SHARE * profile.command_max
        self._is_bidirectional = (self._low < 0) & (self._high > 0)  # by axis
        self._is_holonomic = bool(self._is_bidirectional[:2].all())  # it can walk in every direction
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.status = np.full(batch, IDLE, dtype=object)
        self.reason = [""] * batch
        self.goal = np.zeros((batch, 3))
        self._poses = np.zeros((batch, self._stride_steps + 1, 3))  # over the last stride, oldest first
        self._faces_goal = np.zeros(batch, bool)
        self._least_time_left_s = np.zeros(batch)
        self._without_progress_s = np.zeros(batch)
        self._near_s = np.zeros(batch)

    def refusal(self, goal: Array, pose: Array) -> str:
        """Why one robot at that (3,) pose cannot take the goal, or empty."""
        if not np.isfinite(goal).all():
            return "holds a non-finite value"
        distance = math.dist(goal[:2], pose[:2])
        if not distance <= self.params.goal_max_distance:
            return f"is {distance:.4g} m away, and goal_max_distance is {self.params.goal_max_distance:g} m"
        if not self._high[0] > 0:
            return "needs a forward speed, and the profile's command range has none"
        is_turned = abs(wrapped(goal[2] - pose[2])) > _NEAR_TOLERANCES * self.params.goal_heading_tolerance
        if not self._is_bidirectional[2] and (is_turned or not self._is_holonomic):
            return "needs a turn, and the profile's command range does not have a yaw rate in both directions"
        return ""

    def start(self, row: int, goal: Array, pose: Array) -> None:
        """Send one robot from its (3,) pose to a goal that has no `refusal`, in place of any that it has."""
        if self.status[row] != WALKING:
            self._poses[row] = pose
        self.status[row] = WALKING
        self.reason[row] = ""
        self.goal[row] = goal
        self._faces_goal[row] = True
        self._least_time_left_s[row] = np.inf
        self._without_progress_s[row] = 0.0
        self._near_s[row] = 0.0

    def drop(self, rows: Array | int) -> None:
        self.status[rows] = IDLE

    def step(self, pose: Array) -> Array:
        """The (B, 3) command for the estimated (B, 3) pose. It is zero for a robot that is not `WALKING`."""
        if not (self.status == WALKING).any():
            return np.zeros((len(pose), len(AXES)))
        self._give_up(_has_jumped(pose - self._poses[:, -1]), "the estimated pose jumped")
        smooth_pose, rate = self._without_sway(np.nan_to_num(pose))

        # The bearing is the direction in which the goal lies. The heading is the one to face once there.
        error = self.goal - smooth_pose
        distance = np.hypot(error[:, 0], error[:, 1])
        bearing = np.arctan2(error[:, 1], error[:, 0])
        to_bearing = wrapped(bearing - smooth_pose[:, 2])
        to_heading = wrapped(error[:, 2])
        turn_via_bearing = np.abs(to_bearing) + np.abs(wrapped(self.goal[:, 2] - bearing))

        self._choose_heading(distance, turn_via_bearing)
        turn = np.where(self._faces_goal, to_bearing, to_heading)
        self._check_arrival(error - _LAG_S * rate, error)
        remaining_turn = np.where(self._faces_goal, turn_via_bearing, np.abs(to_heading))
        self._check_progress(distance, remaining_turn, to_heading)

        yaw_rate = clamp(self.params.goal_gain * turn, -self._turn_rate, self._turn_rate)
        command = np.column_stack([self._velocity(distance, to_bearing), yaw_rate])
        return np.where((self.status == WALKING)[:, None], command, 0.0)

    @property
    def _speed(self) -> float:
        return min(self.params.goal_speed, float(self._high[0]))

    @property
    def _turn_rate(self) -> float:
        return min(self.params.goal_turn_rate, float(self._high[2]), float(-self._low[2]))

    def _turning_s(self, angle: Array) -> Array:
        if self._turn_rate > 0:
            return angle / self._turn_rate
        return np.full_like(angle, np.inf)

    def _without_sway(self, pose: Array) -> tuple[Array, Array]:
        """The pose and its rate. The mean over a stride has no sway, but is half a stride old: it is carried ahead."""
        self._poses = np.concatenate([self._poses[:, 1:], pose[:, None]], axis=1)
        past = self._poses - pose[:, None]
        past[..., 2] = wrapped(past[..., 2])
        stride_s = self._stride_steps * self._period_s
        rate = -past[:, 0] / stride_s
        return pose + past[:, 1:].mean(axis=1) + rate * stride_s / 2, rate

    def _choose_heading(self, distance: Array, turn_via_bearing: Array) -> None:
        """A robot faces the goal as long as the way leaves time to turn to it, and from there to the goal's heading.

        One that cannot walk in every direction faces the goal until it is there, and then turns on the spot.
        """
        if self._is_holonomic:
            has_time_to_turn = distance / self._speed > self._turning_s(turn_via_bearing) + _LAST_STRETCH_S
            self._faces_goal &= has_time_to_turn
        else:
            tolerances = np.where(self._faces_goal, 1.0, _NEAR_TOLERANCES)  # with hysteresis
            self._faces_goal = distance > self.params.goal_tolerance * tolerances

    def _velocity(self, distance: Array, to_bearing: Array) -> Array:
        """(B, 2) toward the goal. It is slowed as a whole to fit the range, so that it keeps its direction."""
        speed = np.minimum(self.params.goal_gain * distance, self._speed)
        velocity = speed[:, None] * np.column_stack([np.cos(to_bearing), np.sin(to_bearing)])
        allowed = clamp(velocity, self._low[:2], self._high[:2])
        if not self._is_holonomic:
            return allowed
        shares = np.divide(allowed, velocity, out=np.ones_like(velocity), where=velocity != 0)
        return velocity * shares.min(axis=1, keepdims=True)

    def _in_tolerances(self, error: Array) -> Array:
        """(B,) the larger of the distance and the turn, each as a multiple of its tolerance."""
        distance = np.hypot(error[:, 0], error[:, 1]) / self.params.goal_tolerance
        return np.maximum(distance, np.abs(wrapped(error[:, 2])) / self.params.goal_heading_tolerance)

    def _check_arrival(self, error_once_stopped: Array, error: Array) -> None:
        """A robot has arrived if it is within the tolerances now, and will still be when it has come to rest."""
        miss = np.maximum(self._in_tolerances(error_once_stopped), self._in_tolerances(error))
        is_near = self._in_tolerances(error) < _NEAR_TOLERANCES
        self._near_s += np.where(is_near, self._period_s, 0.0)
        has_arrived = (miss < 1) | (is_near & (self._near_s > _LONGEST_NEAR_S))
        self.status[has_arrived & (self.status == WALKING)] = REACHED

    def _check_progress(self, distance: Array, turns: Array, to_heading: Array) -> None:
        """Progress is a fall in the time that the rest of the way and the turns would take at full speed."""
        time_left_s = distance / self._speed
        if self._turn_rate > 0:
            time_left_s = time_left_s + self._turning_s(turns)
        has_progressed = time_left_s < self._least_time_left_s - _PROGRESS_S
        self._least_time_left_s = np.where(has_progressed, time_left_s, self._least_time_left_s)
        self._without_progress_s = np.where(has_progressed, 0.0, self._without_progress_s + self._period_s)

        is_stuck = self._without_progress_s > self.params.goal_patience
        for row in np.flatnonzero(is_stuck & (self.status == WALKING)):
            miss = f"{distance[row]:.2f} m and {abs(math.degrees(to_heading[row])):.0f} degrees"
            self.status[row] = GAVE_UP
            self.reason[row] = f"no progress for {self.params.goal_patience:g} s, {miss} from it"

    def _give_up(self, rows: Array, reason: str) -> None:
        for row in np.flatnonzero(rows & (self.status == WALKING)):
            self.status[row] = GAVE_UP
            self.reason[row] = reason


def _has_jumped(change: Array) -> Array:
    """(B,) for the (B, 3) change of a pose in one step. One that is not finite has jumped too."""
    is_motion = (np.hypot(change[:, 0], change[:, 1]) < _JUMP_M) & (np.abs(wrapped(change[:, 2])) < _JUMP_RAD)
    return ~is_motion
