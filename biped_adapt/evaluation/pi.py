"""The `pi` baseline: a PI loop on the stride-averaged velocity error or the hand's, and the search for its gains."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.history import History, stride_weights
from biped_adapt.control.hand_controller import HandParameters
from biped_adapt.evaluation.hand_exploration import draw_episodes
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import Episode, rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import HandPipeline, Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import heading, matrix, planar_velocity, turned
from biped_adapt.robot.signals import (
    LOCO_MANIPULATION,
    VELOCITY,
    Array,
    GainAdjustment,
    PolicyCommand,
    RobotState,
    TaskName,
)
from biped_adapt.sim.distribution import draw_scenario, draw_script

GAIN_NAMES = {
    task: [f"pi_{gain}_{axis}" for gain in ("kp", "ki") for axis in axes]
    for task, axes in ((VELOCITY, ("vx", "vy", "yaw_rate")), (LOCO_MANIPULATION, "xyz"))
}
_TRIALS = {VELOCITY: (22.0, 8.0), LOCO_MANIPULATION: (14.0, 4.0)}  # how long a walk is, and from when it counts
_DIAGONAL, _AXIAL = ((1, 1), (1, -1), (-1, 1), (-1, -1)), ((1, 0), (-1, 0), (0, 1), (0, -1))
_ROUNDS = [(1.7, _AXIAL), (1.5, _DIAGONAL), (1.3, _AXIAL)]  # the factor on (kp, ki), and its exponents


class PILoop:
    """`gains` is (2, 3): kp and ki, by axis."""

    def __init__(self, profile: Profile, gains: Array) -> None:
        self._profile, self._weights = profile, stride_weights(profile)
        self._kp, self._ki = gains
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._errors, self._integral = History(batch, len(self._weights), 3), np.zeros((batch, 3))

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Array:
        self._errors.push(
            told.wanted - planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        )
        error = self._weights @ self._errors.window
        low, high = self._profile.command_min - told.wanted, self._profile.command_max - told.wanted
        output = self._kp * error + self._integral
        winding_up = np.where(error > 0, output >= high, output <= low)
        self._integral = self._integral + self._ki * error * self._profile.period * ~winding_up
        return np.clip(self._kp * error + self._integral, low, high)


class HandPILoop:
    """The same on the hand's error in the heading frame, which needs no averaging."""

    def __init__(self, profile: Profile, gains: Array) -> None:
        self._period, self._limit = profile.period, HandParameters().max_hand_correction
        self._kp, self._ki = gains
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._integral = np.zeros((batch, 3))

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Array:
        hand = told.hand
        assert hand is not None
        error = turned(hand.ahead_w[:, 0] - hand.hand_w, -heading(matrix(state.orientation)))
        output = self._kp * error + self._integral
        winding_up = (error * output > 0) & ((np.abs(output) >= self._limit) | (hand.shortfall[:, None] > 0.02))
        self._integral = self._integral + self._ki * error * self._period * ~winding_up
        return np.clip(self._kp * error + self._integral, -self._limit, self._limit)


def pi_pipeline(profile: Profile, task: TaskName, gains: Array) -> Pipeline:
    if task == VELOCITY:
        return Pipeline(profile, reference=PILoop(profile, gains))
    return HandPipeline(profile, reference=HandPILoop(profile, gains))


@dataclass(frozen=True)
class _Trial:
    profile: Profile
    task: TaskName
    episodes: list[Episode]
    gains: Array


def _axis_errors(trial: _Trial) -> Array:
    """(episodes, 3), with NaN for a fall."""
    profile, (duration_s, settled_s) = trial.profile, _TRIALS[trial.task]
    trace = rollout(pi_pipeline(profile, trial.task, trial.gains), trial.episodes, duration_s)
    if trial.task == VELOCITY:
        error = stride_average(trace["velocity"] - trace["wanted"], profile)
    else:
        error = trace["hand"] - trace["goal"]  # the heading stays along x
    error = error[:, round(settled_s / profile.period) : -profile.stride_steps]
    return np.where(trace["up"][:, -1:], np.sqrt(np.square(error).mean(axis=1)), np.nan)


def search_gains(profile: Profile, seed: int, robots: int, workers: Workers, task: TaskName = VELOCITY) -> Array:
    """A pattern search on the training distribution, for each axis on its own error."""
    rng, duration_s = np.random.default_rng([seed, 4]), _TRIALS[task][0]
    if task == VELOCITY:
        best, rounds = np.ones((2, 3)), _ROUNDS
        episodes = [
            Episode(draw_scenario(rng, profile), draw_script(rng, profile, duration_s), row) for row in range(robots)
        ]
    else:
        best, rounds = np.outer([0.5, 2.0], np.ones(3)), [(2.0, _AXIAL), *_ROUNDS]
        episodes = draw_episodes(rng, profile, robots, duration_s)
    gains, errors = [best], [_axis_errors(_Trial(profile, task, episodes, best))]
    for factor, moves in rounds:
        candidates = [best * factor ** np.array(move)[:, None] for move in moves]
        gains += candidates
        errors += run_jobs(_axis_errors, [_Trial(profile, task, episodes, each) for each in candidates], workers)
        # A fall counts as the worst error that any gains had on that walk. The mean is geometric,
        # or the luck of one or two barely stable robots would choose the gains.
        table = np.array(errors)
        means = np.log(np.where(np.isnan(table), np.nan_to_num(table).max(axis=0), table) + 1e-6).mean(axis=1)
        best = np.array([gains[index][:, axis] for axis, index in enumerate(means.argmin(axis=0))]).T
    return best
