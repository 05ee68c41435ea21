"""How long a robot survives when the policy stalls, and its last targets are held."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import NO_VETO, MotorCommand, Sensors
from biped_adapt.sim.scenario import NOMINAL

HOLDS_S = (0.08, 0.2, 0.3, 0.4)
_PHASES = 8
_SPEED = 0.3
_FROM_S = 2.0
_AFTER_S = 2.0


class _Stalling(Pipeline):
    """The policy catches up on the states that it missed, as its node does, but the motors hear nothing meanwhile."""

    def __init__(self, profile: Profile, starts_s: Array, lengths_s: Array) -> None:
        super().__init__(profile)
        self._first, self._end = (np.round(time / profile.period) for time in (starts_s, starts_s + lengths_s))
        self._sent: dict[str, Array] = {}

    def step(self, sensors: Sensors, cmd_vel: Array, veto: Array = NO_VETO) -> Step:
        held = ((self._first <= self._steps) & (self._steps < self._end))[:, None]
        step = super().step(sensors, cmd_vel, veto)
        self._sent = {name: np.where(held, self._sent.get(name, new), new) for name, new in vars(step.motors).items()}
        return Step(step.state, step.told, step.targets, MotorCommand(**self._sent), step.adjustment)


def survive_holds(profile: Profile) -> dict[str, float]:
    """Each hold starts at evenly spread moments of a stride."""
    lengths = np.repeat(HOLDS_S, _PHASES)
    starts = _FROM_S + profile.stride * np.arange(_PHASES) / _PHASES
    episodes = [Episode(NOMINAL, np.array([[0.0, _SPEED, 0, 0]]), row % _PHASES) for row in range(len(lengths))]
    pipeline = _Stalling(profile, np.tile(starts, len(HOLDS_S)), lengths)
    up = rollout(pipeline, episodes, starts[-1] + max(HOLDS_S) + _AFTER_S)["up"][:, -1].reshape(-1, _PHASES)
    return {f"of {_PHASES} holds of {hold:g} s, survived": row.sum() for hold, row in zip(HOLDS_S, up, strict=True)}
