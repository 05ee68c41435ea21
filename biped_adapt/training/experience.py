"""The walks that the adapters learn from: as much mismatch as the policy bears, and then the edge of falling."""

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
from biped_adapt.training.recipe import Recipe, join
from biped_adapt.training.risk_model import Moments, cut_moments
from biped_adapt.training.strides import cut_strides

_NOMINAL_S = 24.0
_PROBE_S = 10.0
_WALK_S = 15.0
_BEARABLE, _MILDER, _MILDEST = 0.6, 0.7, 0.1  # of the nominal robot's survival; of the severity
_EDGE, _HARSHEST = 2.0, 3.0  # factors on the severity
_AT_ONCE_S = 3.0  # a fall within that time teaches little


class Experience:
    """Holds what each trainer needs of the walks, and not the walks themselves."""

    def __init__(self, recipe: Recipe) -> None:
        """Walks the nominal robot, and learns its gait."""
        self.recipe = recipe
        self._rng = np.random.default_rng(recipe.seed)
        profile = recipe.profile
        self.response = measure_response(profile)
        walk = Exploration(profile, _NOMINAL_S, mismatched=False, command_jitter=0.12, response=self.response)
        nominal = join(recipe.walk(0, 64, walk))
        if (survivors := nominal["up"][:, -1].mean()) < 0.25:
            raise BipedAdaptError(
                f"{profile.path}: only {survivors:.0%} of the nominal walks stayed up; "
                "`biped-adapt check` looks for the cause"
            )
        self._nominal_survival = nominal["up"][:, round(_PROBE_S / profile.period)].mean()
        held_out, fitted = (
            {name: signal[rows] for name, signal in nominal.items()}
            for rows in np.split(
                np.argsort(~nominal["up"][:, -1], kind="stable"), [max(1, round(survivors * len(nominal["up"])) // 4)]
            )
        )
        self.expected = train_expected_gait(fitted, profile, recipe.amount(4000))
        self.unseen = cut_strides(held_out, profile, self.expected, self._rng)
        self.strides = [cut_strides(fitted, profile, self.expected, self._rng)]
        self.moments = list[Moments]()
        self.walks = list[Walks]()

    def probe(self) -> None:
        """With random gains. A fragile policy gets less mismatch, until enough of its walks stay up."""
        profile = self.recipe.profile
        tried = 0
        template = Exploration(profile, _PROBE_S, command_jitter=0.06, gain_noise=1.0, response=self.response)
        while (survival := self._take(self.recipe.walk(10 + tried, 64, template))[:, -1].mean()) < 1:
            if survival >= _BEARABLE * self._nominal_survival or self.recipe.severity < _MILDEST:
                break
            self.recipe = replace(self.recipe, severity=round(self.recipe.severity * _MILDER, 2))
            tried = tried + 1
            self.recipe.announce(f"only {survival:.0%} stayed up; trying {self.recipe.severity:.0%} of the mismatch")
        self._take(self.recipe.walk(1, max(192 - 48 * tried, 96), replace(template, ground_share=GROUND_SHARE)))

    def adapt(self, models: Models) -> None:
        """With a first adaptation network. At the edge, each robot walks again with what it should just bear."""
        template = Exploration(self.recipe.profile, _WALK_S, command_jitter=0.18, gain_noise=0.5, models=models)
        template = replace(template, response=self.response, ground_share=GROUND_SHARE)
        self._take(self.recipe.walk(2, 240, template), closed_loop=True)
        bodies = self._rng.integers(2**31, size=self.recipe.amount(192)).tolist()
        factors = np.full(len(bodies), _EDGE)
        for stage in (6, 7):
            job = replace(template, bodies=tuple(zip(bodies, factors.tolist(), strict=True)), reach=0.9)
            up = self._take(self.recipe.walk(stage, 0, job), closed_loop=True)
            factors *= np.where(up[:, -1], 1.3, np.where(up.sum(axis=1) * job.profile.period < _AT_ONCE_S, 0.75, 0.95))
            factors = np.minimum(factors, _HARSHEST)

    def _take(self, traces: Iterable[Trace], closed_loop: bool = False) -> Array:
        """Returns whether each walk was up at each step, (B, T)."""
        profile = self.recipe.profile
        ups = []
        for trace in traces:
            ups.append(trace["up"])
            self.strides.append(cut_strides(trace, profile, self.expected, self._rng))
            self.moments.append(cut_moments(trace, profile))
            if closed_loop:
                loop = {
                    "response": trace["estimate"],
                    "command": trace["mean_command"],
                    "context": trace["estimate"][..., :0],
                }
                self.walks += cut_walks(trace | loop, VELOCITY.loop(profile).loop)
        return np.concatenate(ups)
