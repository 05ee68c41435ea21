"""The walks that the adapters learn from: nominal ones, mismatched ones, and ones at the edge of falling."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation.exploration import GROUND_SHARE, Exploration
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.models import Models
from biped_adapt.step_tests import measure_response
from biped_adapt.tasks import VELOCITY
from biped_adapt.training.expected_gait import train_expected_gait
from biped_adapt.training.meta_model import Walks, cut_walks
from biped_adapt.training.recipe import Recipe, Stage, join
from biped_adapt.training.risk_model import Moments, cut_moments
from biped_adapt.training.strides import cut_strides

# Numbers of walks are at full scale.
_NOMINAL_WALKS = 64
_NOMINAL_S = 24.0
_LEAST_NOMINAL_SURVIVAL = 0.25  # with less, the profile is wrong or the policy does not walk
_HELD_OUT_EVERY = 4  # one in so many nominal survivors is kept from the expected gait, to set the encoder's threshold
_EXPECTED_GAIT_STEPS = 4000

# With random gains. The severity is the share of the training distribution's mismatch.
_PROBE_S = 10.0
_PROBE_WALKS = 64  # at each severity that is tried
_LEAST_RELATIVE_SURVIVAL = 0.6  # as a share of the nominal robot's. With less, the severity is lowered
_SEVERITY_FACTOR = 0.7  # by which it is lowered
_LEAST_SEVERITY = 0.1
_RANDOM_GAIN_WALKS = 192
_WALKS_SAVED_PER_RETRY = 48  # the walks at a severity that was given up are training data too
_FEWEST_RANDOM_GAIN_WALKS = 96

# With a first gain network.
_WALK_S = 15.0
_ADAPTED_WALKS = 240
_EDGE_ROBOTS = 192
_EDGE_REACH = 0.9  # the share of the command's range that they are asked for
_EARLY_FALL_S = 3.0  # a fall within that time teaches little
# Factors on the severity at the edge: the first, the largest, and how a robot's changes after each walk.
_FIRST_EDGE_FACTOR = 2.0
_LARGEST_EDGE_FACTOR = 3.0
_AFTER_STAYING_UP = 1.3
_AFTER_A_LATE_FALL = 0.95
_AFTER_AN_EARLY_FALL = 0.75


class Experience:
    """Simulates the training walks. It keeps what each trainer needs of them, and not the walks themselves."""

    def __init__(self, recipe: Recipe) -> None:
        """Walks the nominal robot, and learns its gait."""
        profile = recipe.profile
        self.recipe = recipe
        self._rng = np.random.default_rng(recipe.seed)
        self.response = measure_response(profile)

        nominal = self._walk_nominal_robots()
        self._nominal_survival = nominal["up"][:, round(_PROBE_S / profile.period)].mean()
        held_out, fitted = _hold_out_survivors(nominal)
        self.expected_gait = train_expected_gait(fitted, profile, recipe.amount(_EXPECTED_GAIT_STEPS))

        self.held_out_strides = cut_strides(held_out, profile, self.expected_gait, self._rng)
        """Of nominal walks that the expected gait was not fitted to."""
        self.strides = [cut_strides(fitted, profile, self.expected_gait, self._rng)]
        """For the VAE and the gain network."""
        self.moments = list[Moments]()
        """For the risk model."""
        self.walks = list[Walks]()
        """For the closed-loop model."""

    def _walk_nominal_robots(self) -> Trace:
        profile = self.recipe.profile
        template = Exploration(profile, _NOMINAL_S, mismatched=False, command_jitter=0.12, response=self.response)
        nominal = join(self.recipe.walk(Stage.NOMINAL, _NOMINAL_WALKS, template))
        survival = nominal["up"][:, -1].mean()
        if survival < _LEAST_NOMINAL_SURVIVAL:
            raise BipedAdaptError(
                f"{profile.path}: only {survival:.0%} of the nominal walks stayed up; "
                "`biped-adapt check` looks for the cause"
            )
        return nominal

    def walk_with_random_gains(self) -> None:
        """A fragile policy gets less mismatch, until enough of its walks stay up. `recipe` then has that severity."""
        profile = self.recipe.profile
        template = Exploration(profile, _PROBE_S, command_jitter=0.06, gain_noise=1.0, response=self.response)
        retries = 0
        while True:
            up = self._collect(self.recipe.walk(Stage.SEVERITY_SEARCH + retries, _PROBE_WALKS, template))
            survival = up[:, -1].mean()
            if survival >= _LEAST_RELATIVE_SURVIVAL * self._nominal_survival or self.recipe.severity < _LEAST_SEVERITY:
                break
            self.recipe = replace(self.recipe, severity=round(self.recipe.severity * _SEVERITY_FACTOR, 2))
            self.recipe.announce(f"only {survival:.0%} stayed up; trying {self.recipe.severity:.0%} of the mismatch")
            retries += 1

        robots = max(_RANDOM_GAIN_WALKS - _WALKS_SAVED_PER_RETRY * retries, _FEWEST_RANDOM_GAIN_WALKS)
        self._collect(self.recipe.walk(Stage.RANDOM_GAINS, robots, replace(template, ground_share=GROUND_SHARE)))

    def walk_with_adapter(self, models: Models) -> None:
        """With a first gain network in the loop: at the usual severity, and then at the edge of falling."""
        template = Exploration(
            self.recipe.profile,
            _WALK_S,
            command_jitter=0.18,
            gain_noise=0.5,
            models=models,
            response=self.response,
            ground_share=GROUND_SHARE,
        )
        self._collect(self.recipe.walk(Stage.ADAPTED, _ADAPTED_WALKS, template), for_closed_loop=True)
        self._walk_at_the_edge(template)

    def _walk_at_the_edge(self, template: Exploration) -> None:
        """Each robot walks twice: the second time with more mismatch if it stayed up, and with less if it fell."""
        body_seeds = self._rng.integers(2**31, size=self.recipe.amount(_EDGE_ROBOTS)).tolist()
        factors = np.full(len(body_seeds), _FIRST_EDGE_FACTOR)
        for stage in (Stage.EDGE, Stage.EDGE_AGAIN):
            bodies = tuple(zip(body_seeds, factors.tolist(), strict=True))
            job = replace(template, bodies=bodies, reach=_EDGE_REACH)
            up = self._collect(self.recipe.walk(stage, _EDGE_ROBOTS, job), for_closed_loop=True)

            fell_early = up.sum(axis=1) * job.profile.period < _EARLY_FALL_S
            after_a_fall = np.where(fell_early, _AFTER_AN_EARLY_FALL, _AFTER_A_LATE_FALL)
            factors *= np.where(up[:, -1], _AFTER_STAYING_UP, after_a_fall)
            factors = np.minimum(factors, _LARGEST_EDGE_FACTOR)

    def _collect(self, traces: Iterable[Trace], for_closed_loop: bool = False) -> Array:
        """Cuts the walks into training data. Returns whether each walk was up at each step, (B, T)."""
        profile = self.recipe.profile
        up = []
        for trace in traces:
            up.append(trace["up"])
            self.strides.append(cut_strides(trace, profile, self.expected_gait, self._rng))
            self.moments.append(cut_moments(trace, profile))
            if for_closed_loop:
                loop_signals = {
                    "response": trace["estimate"],
                    "command": trace["mean_command"],
                    "context": trace["estimate"][..., :0],  # the velocity task has none
                }
                self.walks += cut_walks(trace | loop_signals, VELOCITY.loop(profile).loop)
        return np.concatenate(up)


def _hold_out_survivors(trace: Trace) -> tuple[Trace, Trace]:
    """Some of the walks that stayed up, and all the other walks."""
    stayed_up = trace["up"][:, -1]
    survivors_first = np.argsort(~stayed_up, kind="stable")
    count = max(1, int(stayed_up.sum()) // _HELD_OUT_EVERY)
    held_out = {name: signal[survivors_first[:count]] for name, signal in trace.items()}
    others = {name: signal[survivors_first[count:]] for name, signal in trace.items()}
    return held_out, others
