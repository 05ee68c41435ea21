"""What an operator asks of a policy besides its velocity: the free arms' pose, and the extra commands.

A posture script has rows of (time, each arm joint's angle, each extra command), joined by straight lines.
"""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from scipy.interpolate import make_interp_spline

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import Section
from biped_adapt.operator.arm_input import arm_goal
from biped_adapt.robot.arm import ArmJoints, ArmKinematics
from biped_adapt.robot.profile import Profile, Vector
from biped_adapt.tasks.hand.inverse_kinematics import InverseKinematics

_SPACING_S = 0.1  # between the rows of a script
_START_S = 1.0  # when a posture is asked for
_RAMP_S = 1.5  # how long it takes to get there
_SOLVER_STEPS = 60  # of the inverse kinematics, to reach a point
_AT_REST_SHARE = 0.35  # of the random scripts, for the arms and for each extra command
_POSE_SPREAD_RAD = 0.9  # the most by which a random pose differs from the default, in each joint
_WAVING_SHARE = 0.4  # of the random arm motions
_LARGEST_WAVE_RAD = 0.5
_WAVE_RATES_HZ = (0.2, 0.8)


class Posture(Section):
    """One of a suite. `docs/files.md` explains the keys."""

    reach_m: Vector = (0.0, 0.0, 0.0)
    arm_pose_rad: dict[str, float] = {}
    wave_rad: NonNegativeFloat = 0.0
    wave_hz: PositiveFloat = 0.5
    extra_commands: dict[str, float] = {}

    def rows(self, profile: Profile, duration_s: float) -> Array:
        """The script that ramps from rest to this posture. Raises if the robot cannot take it."""
        times = _times(duration_s)
        rest = _at_rest(profile)
        goal = np.concatenate([self._arm_pose(profile), self._extras(profile)])

        # One radian of phase from joint to joint, so that no two move together.
        arms = len(profile.arm_joint_names)
        wave = np.zeros((len(times), len(rest)))
        wave[:, :arms] = self.wave_rad * np.sin(2 * np.pi * self.wave_hz * times[:, None] + np.arange(arms))
        return np.column_stack([times, rest + _fade_in(times) * (goal + wave - rest)])

    def _arm_pose(self, profile: Profile) -> Array:
        """(A,) from `arm_pose_rad` for the joints that it names, and from `reach_m` for the others."""
        if not profile.arms and (any(self.reach_m) or self.arm_pose_rad or self.wave_rad):
            raise BipedAdaptError(f"{profile.name} {profile.why_no_arm}")

        pose = self._reaching_pose(profile) if any(self.reach_m) else profile.default_pose
        if not self.arm_pose_rad:
            return pose[profile.in_arm]

        try:
            (given,) = arm_goal(profile, list(self.arm_pose_rad), list(self.arm_pose_rad.values()))
        except BipedAdaptError as error:
            raise BipedAdaptError(f"arm_pose_rad {error}") from None
        return np.where(np.isnan(given), pose[profile.in_arm], given)

    def _reaching_pose(self, profile: Profile) -> Array:
        """(J,) with each free hand moved by `reach_m` from where it rests."""
        pose = profile.default_pose.copy()
        for arm in profile.arms.values():
            kinematics = ArmKinematics(profile, arm)
            solver = InverseKinematics(profile, kinematics)
            goal_b = poses.shifted(kinematics.rest_b, np.array([*self.reach_m, 0, 0, 0]))
            for _ in range(_SOLVER_STEPS):
                pose[kinematics.own] = solver.step(pose[None], goal_b[None])[0]
        return pose

    def _extras(self, profile: Profile) -> Array:
        policy = profile.file.policy
        policy.require_extras(self.extra_commands)
        return np.array([*(policy.default_extras | self.extra_commands).values()])


def draw_posture(rng: np.random.Generator, profile: Profile, duration_s: float) -> Array | None:
    """Poses and commands that are held for some seconds, with waves on top. None if the robot has nothing to vary."""
    policy = profile.file.policy
    arms = len(profile.arm_joint_names)
    if not (arms or policy.varied_commands):
        return None
    times = _times(duration_s)
    rest = _at_rest(profile)
    values = np.tile(rest, (len(times), 1))
    if arms and rng.random() > _AT_REST_SHARE:
        values[:, :arms] = _draw_arm_motion(rng, profile, times)
    for column, (name, extra) in enumerate(policy.extra_commands.items(), start=arms):
        if name in policy.varied_commands and rng.random() > _AT_REST_SHARE:
            extent = rng.random()  # the share of its range that this script uses
            low = np.array([extra.min - extra.default]) * extent
            high = np.array([extra.max - extra.default]) * extent
            values[:, column] += _draw_plateaus(rng, times, low, high)[:, 0]
    return np.column_stack([times, values])


def scripted_postures(profile: Profile, scripts: list[Array | None], steps: int) -> tuple[Array, Array]:
    """The arms' goals (B, T, A) and the extra commands (B, T, E) at each step. A robot without a script rests."""
    times = np.arange(steps) * profile.period
    arms = len(profile.arm_joint_names)
    values = np.tile(_at_rest(profile), (len(scripts), steps, 1))
    for row, script in enumerate(scripts):
        if script is not None:
            values[row] = make_interp_spline(script[:, 0], script[:, 1:], k=1)(np.minimum(times, script[-1, 0]))
    return values[..., :arms], values[..., arms:]


def _times(duration_s: float) -> Array:
    return np.arange(0, duration_s + 2 * _SPACING_S, _SPACING_S)


def _fade_in(times: Array) -> Array:
    """(T, 1) from 0 to 1."""
    return np.clip((times - _START_S) / _RAMP_S, 0, 1)[:, None]


def _at_rest(profile: Profile) -> Array:
    return np.concatenate([profile.default_pose[profile.in_arm], [*profile.file.policy.default_extras.values()]])


def _draw_arm_motion(rng: np.random.Generator, profile: Profile, times: Array) -> Array:
    """(T, A) angles: a series of poses, and for some scripts a wave on top."""
    joints = ArmJoints(profile)
    default = profile.default_pose[profile.in_arm]
    spread = _POSE_SPREAD_RAD * rng.uniform(0.3, 1.0)
    low = np.maximum(joints.lowest - default, -spread)
    high = np.minimum(joints.highest - default, spread)

    amplitudes = _LARGEST_WAVE_RAD * rng.random(len(default))
    if rng.random() >= _WAVING_SHARE:
        amplitudes = np.zeros(len(default))
    phases = 2 * np.pi * (rng.uniform(*_WAVE_RATES_HZ) * times[:, None] + rng.random(len(default)))
    return default + _draw_plateaus(rng, times, low, high) + _fade_in(times) * amplitudes * np.sin(phases)


def _draw_plateaus(rng: np.random.Generator, times: Array, low: Array, high: Array) -> Array:
    """(T, N): zero at first, and then random values that are each reached by a ramp and held."""
    first_start_s = rng.uniform(0.5, 2.0)
    durations_s = rng.uniform(_RAMP_S + 1, 8.0, int(times[-1] / 2))
    starts = np.cumsum([first_start_s, *durations_s])
    levels = np.vstack([np.zeros_like(low), rng.uniform(low, high, (len(starts), len(low)))])
    ramps = np.clip((times[:, None] - starts) / _RAMP_S, 0, 1)
    return ramps @ np.diff(levels, axis=0)
