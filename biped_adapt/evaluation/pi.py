"""The `pi` baseline: a PI loop on the stride-averaged velocity error, and the search for its gains."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.history import History, stride_weights
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import Episode, rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import Array, Drive, GainAdjustment, RobotState
from biped_adapt.sim.distribution import draw_scenario, draw_script

GAIN_NAMES = [f"pi_{gain}_{axis}" for gain in ("kp", "ki") for axis in ("vx", "vy", "yaw_rate")]
_TRIAL_S, _SETTLED_S = 22.0, 8.0
_DIAGONAL, _AXIAL = ((1, 1), (1, -1), (-1, 1), (-1, -1)), ((1, 0), (-1, 0), (0, 1), (0, -1))
_ROUNDS = ((1.7, _AXIAL), (1.5, _DIAGONAL), (1.3, _AXIAL))  # the factor on (kp, ki), and its exponents


class PILoop:
    """`gains` is (2, 3): kp and ki, by axis."""

    def __init__(self, profile: Profile, gains: Array) -> None:
        self._profile, self._weights = profile, stride_weights(profile)
        self._kp, self._ki = gains
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._errors, self._integral = History(batch, len(self._weights), 3), np.zeros((batch, 3))

    def step(self, state: RobotState, drive: Drive, adjustment: GainAdjustment) -> Array:
        self._errors.push(
            drive.wanted - planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        )
        error = self._weights @ self._errors.window
        low, high = self._profile.command_min - drive.wanted, self._profile.command_max - drive.wanted
        output = self._kp * error + self._integral
        winding_up = np.where(error > 0, output >= high, output <= low)
        self._integral = self._integral + self._ki * error * self._profile.period * ~winding_up
        return np.clip(self._kp * error + self._integral, low, high)


@dataclass(frozen=True)
class _Trial:
    profile: Profile
    episodes: list[Episode]
    gains: Array


def _axis_errors(trial: _Trial) -> Array:
    """(episodes, 3), with NaN for a fall."""
    profile = trial.profile
    trace = rollout(Pipeline(profile, reference=PILoop(profile, trial.gains)), trial.episodes, _TRIAL_S)
    error = stride_average(trace["velocity"] - trace["wanted"], profile)[:, round(_SETTLED_S / profile.period) :]
    return np.where(trace["up"][:, -1:], np.sqrt(np.square(error[:, : -profile.stride_steps]).mean(axis=1)), np.nan)


def search_gains(profile: Profile, seed: int, robots: int, workers: Workers) -> Array:
    """A pattern search on the training distribution, for each axis on its own error."""
    rng = np.random.default_rng([seed, 4])
    episodes = [Episode(draw_scenario(rng, profile), draw_script(rng, profile, _TRIAL_S), row) for row in range(robots)]
    gains = [np.ones((2, 3))]
    errors = [_axis_errors(_Trial(profile, episodes, gains[0]))]
    best = gains[0]
    for factor, moves in _ROUNDS:
        candidates = [best * factor ** np.array(move)[:, None] for move in moves]
        gains += candidates
        errors += run_jobs(_axis_errors, [_Trial(profile, episodes, candidate) for candidate in candidates], workers)
        # A fall counts as the worst error that any gains had on that walk. The mean is geometric,
        # or the luck of one or two barely stable robots would choose the gains.
        table = np.array(errors)
        means = np.log(np.where(np.isnan(table), np.nan_to_num(table).max(axis=0), table) + 1e-6).mean(axis=1)
        best = np.array([gains[index][:, axis] for axis, index in enumerate(means.argmin(axis=0))]).T
    return best
