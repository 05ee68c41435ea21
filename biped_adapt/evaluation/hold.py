"""How long a robot survives when the policy stalls, and the motors keep its last targets. That is called a hold."""

from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import NO_VETO, MotorCommand, Sensors
from biped_adapt.sim.scenario import NOMINAL

HOLDS_S = (0.08, 0.2, 0.3, 0.4)
_PHASES = 8  # the moments of a stride at which a hold starts
_SPEED_M_S = 0.3
_FROM_S = 2.0  # when the first holds start
_AFTER_S = 2.0  # for which a robot must stay up after its hold


class _StallingPipeline(Pipeline):
    """The policy catches up on the states that it missed, as its node does, but the motors hear nothing meanwhile."""

    def __init__(self, profile: Profile, starts_s: Array, lengths_s: Array) -> None:
        super().__init__(profile)
        self._first_steps = np.round(starts_s / profile.period)
        self._end_steps = np.round((starts_s + lengths_s) / profile.period)
        self._last_sent: dict[str, Array] = {}  # the fields of a `MotorCommand`

    def step(self, sensors: Sensors, cmd_vel: Array, veto: Array = NO_VETO) -> Step:
        is_stalled = (self._first_steps <= self._steps) & (self._steps < self._end_steps)
        step = super().step(sensors, cmd_vel, veto)
        for name, new in vars(step.motors).items():
            self._last_sent[name] = np.where(is_stalled[:, None], self._last_sent.get(name, new), new)
        return replace(step, motors=MotorCommand(**self._last_sent))


def survive_holds(profile: Profile) -> dict[str, float]:
    """One robot for each length of a hold and each of its evenly spread starts within a stride."""
    starts_s = _FROM_S + profile.stride * np.arange(_PHASES) / _PHASES
    pipeline = _StallingPipeline(profile, np.tile(starts_s, len(HOLDS_S)), np.repeat(HOLDS_S, _PHASES))
    script = np.array([[0.0, _SPEED_M_S, 0, 0]])
    episodes = [Episode(NOMINAL, script, seed) for seed in range(_PHASES)] * len(HOLDS_S)

    trace = rollout(pipeline, episodes, starts_s[-1] + max(HOLDS_S) + _AFTER_S)
    survivors = trace["up"][:, -1].reshape(-1, _PHASES).sum(axis=1)
    return {f"of {_PHASES} holds of {hold:g} s, survived": n for hold, n in zip(HOLDS_S, survivors, strict=True)}
