"""Decides how far an adapter may act, and says why. `thresholds.py` has the numbers.

Three kinds of sign reach a guard:

    concern   from 0 to 1. It takes that share of the adapter's authority away
    veto      a reason to give up all authority and all output at once, whatever the parameters say
    notice    something that the adapter deals with itself. It is only reported
"""

from functools import reduce

import numpy as np

from biped_adapt.adaptation.thresholds import FALL_CHANCE
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.core.parameters import Parameters, parameter

Concerns = dict[str, Array]
"""By name, each (B,) from 0 (none) to 1 (stop altogether)."""

# The names of concerns and notices, as /diagnostics shows them.
STARTING = "starting"  # no whole stride has been seen yet
UNCERTAIN = "uncertain"  # the velocity estimate is too poor
HELD = "held"  # the feet carry too little of the weight: a gantry or a person holds the robot up
STANDING = "standing"  # the feet do not step, or the operator has told the policy to stand
STUMBLING = "stumbling"  # the base has tilted suddenly
TORQUE = "torque"  # a motor nears the torque that it can sustain
UNFAMILIAR = "unfamiliar"  # the VAE cannot reconstruct the stride
UNSURE = "unsure"  # the closed-loop model's predictions fail
RESISTED = "resisted"  # something blocks or pushes the robot
RISKY = "risky"  # a fall is likely
UNABLE = "unable"  # the policy cannot do what is wanted; the axis follows the name

_VETO_BACK_OFF_S = 0.2  # in which a veto takes all authority


class GuardParameters(Parameters):
    ramped = True

    enabled: bool = parameter(True, "When false, the adapter observes and reports but changes nothing")
    guarded: bool = parameter(True, "Back off when the guard has a concern")
    back_off_time: float = parameter(0.5, "Time to lose all authority", "s", 0.05, 10.0)
    resume_time: float = parameter(1.5, "Time to regain all authority", "s", 0.1, 60.0)
    hurry: float = parameter(3.0, "How many times faster the adapter acts when a fall is likely", "", 1.0, 10.0)
    sustained_torque: float = parameter(0.7, "RMS torque that a motor can hold, as a share of its limit", "", 0.1, 1.0)


def speed_up_factor(fall_chance: Array, params: GuardParameters) -> Array:
    """(B,) how many times faster to act, from 1 up to `hurry` as a fall becomes likely.

    A weak robot is saved by its adapters, and backing off would let it fall.
    """
    if not params.guarded:
        return np.ones_like(fall_chance)
    return 1 + (params.hurry - 1) * FALL_CHANCE.share(fall_chance)


class Guard:
    """Gives an adapter its authority, which moves toward

        1 - the worst concern

    at a limited rate: down by 1 in `back_off_time`, and up by 1 in `resume_time`.
    """

    def __init__(self, period: float, batch: int, warm_start: bool = False) -> None:
        """With `warm_start`, for an adapter that resumes what it has learned, the authority starts at 1 and not 0."""
        self._period = period
        self._warm_start = warm_start
        self._concerns: Concerns = {STARTING: np.ones(batch)}
        self._notices: Concerns = {}
        self._veto = np.full(batch, "")
        self.authority = np.ones(batch) if warm_start else np.zeros(batch)

    @property
    def vetoed(self) -> Array:
        """(B,)."""
        return np.asarray(self._veto != "")

    def step(
        self,
        concerns: Concerns,
        veto: Array,
        params: GuardParameters,
        speed_up: Array | float = 1.0,
        notices: Concerns | None = None,
    ) -> Array:
        """Returns the (B,) authority. `veto` (B,) names its reason, or is empty. `speed_up` shortens `resume_time`."""
        self._veto = np.broadcast_to(veto, self.authority.shape)
        vetoed = self.vetoed
        if self._warm_start and concerns[STARTING].all() and not vetoed.any():
            return self.authority  # the other concerns still lack a stride to judge

        self._concerns = concerns if params.guarded else {STARTING: concerns[STARTING]}
        self._notices = notices or {}
        worst_concern = reduce(np.maximum, self._concerns.values())
        goal = np.where(vetoed, 0.0, 1 - worst_concern)

        back_off_s = np.where(vetoed, min(_VETO_BACK_OFF_S, params.back_off_time), params.back_off_time)
        full_swing_s = np.where(goal < self.authority, back_off_s, params.resume_time / speed_up)
        self.authority = slew(self.authority, goal, self._period / full_swing_s)
        return self.authority

    def reports(self, name: str, row: int = 0) -> bool:
        """Whether one robot has that concern or notice."""
        return any(name in group and group[name][row] > 0 for group in (self._concerns, self._notices))

    def reason(self, row: int = 0) -> str:
        """For one robot: its veto, else its worst concern, else a notice, else what the adapter is doing."""
        if self._veto[row]:
            return str(self._veto[row])
        worst = max(self._concerns, key=lambda name: self._concerns[name][row])
        if self._concerns[worst][row] > 0:
            return worst
        for name, notice in self._notices.items():
            if notice[row]:
                return name
        return "adapting" if self.authority[row] >= 1 else "resuming"
