"""Decides how far an adapter may act, and says why. `thresholds.py` has the numbers."""

from functools import reduce

import numpy as np

from biped_adapt.adaptation.thresholds import FALL_CHANCE
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.core.parameters import Parameters, parameter

Concerns = dict[str, Array]
"""By name, each (B,) from 0 (none) to 1 (stop altogether)."""

STARTING = "starting"  # no whole stride has been seen yet
UNCERTAIN = "uncertain"  # the velocity estimate is too poor
HELD = "held"  # the feet carry too little of the weight
STANDING = "standing"  # the feet do not step, or the operator has told the policy to stand
STUMBLING = "stumbling"  # the base has lurched
TORQUE = "torque"  # a motor nears the torque that it can sustain
UNFAMILIAR = "unfamiliar"  # the VAE cannot reconstruct the stride
UNSURE = "unsure"  # the closed-loop model's predictions fail
RESISTED = "resisted"  # something holds or pushes the robot
RISKY = "risky"  # a fall is likely
UNABLE = "unable"  # the policy cannot do what is wanted; the axis follows the name

_VETO_S = 0.2  # in which a veto takes all authority


class GuardParameters(Parameters):
    ramped = True

    enabled: bool = parameter(True, "When false, the adapter observes and reports but changes nothing")
    guarded: bool = parameter(True, "Back off when the guard has a concern")
    back_off_time: float = parameter(0.5, "Time to lose all authority", "s", 0.05, 10.0)
    resume_time: float = parameter(1.5, "Time to regain all authority", "s", 0.1, 60.0)
    hurry: float = parameter(3.0, "How many times faster the adapter acts when a fall is likely", "", 1.0, 10.0)
    sustained_torque: float = parameter(0.7, "RMS torque that a motor can hold, as a share of its limit", "", 0.1, 1.0)


def haste(fall_chance: Array, params: GuardParameters) -> Array:
    """How many times faster to act. A weak robot is saved by its adapters, and backing off would let it fall."""
    if not params.guarded:
        return np.ones_like(fall_chance)
    return 1 + (params.hurry - 1) * FALL_CHANCE.share(fall_chance)


class Guard:
    """Gives an adapter its authority: 1 minus the worst concern, followed quickly down and slowly up."""

    def __init__(self, period: float, batch: int, proven: bool = False) -> None:
        """An adapter that starts from a `proven` state may act at once, until there is a real concern."""
        self._period = period
        self._proven = proven
        self._concerns: Concerns = {STARTING: np.ones(batch)}
        self._notices: Concerns = {}
        self._veto = np.full(batch, "")
        self.authority = np.full(batch, float(proven))

    @property
    def vetoed(self) -> Array:
        return np.asarray(self._veto != "")

    def step(
        self,
        concerns: Concerns,
        veto: Array,
        params: GuardParameters,
        haste: Array | float = 1.0,
        notices: Concerns | None = None,
    ) -> Array:
        """Returns the authority, (B,).

        A `veto` (B,) names a reason to let go of everything, whatever the parameters say, or is empty.
        `notices` take no authority: the adapter deals with them itself, and the guard only reports them.
        """
        self._veto = np.broadcast_to(veto, self.authority.shape)
        vetoed = self.vetoed
        if self._proven and concerns[STARTING].all() and not vetoed.any():
            return self.authority  # the other concerns still lack a stride to judge
        self._concerns = concerns if params.guarded else {STARTING: concerns[STARTING]}
        self._notices = notices or {}
        goal = np.where(vetoed, 0.0, 1 - reduce(np.maximum, self._concerns.values()))
        falling_s = np.where(vetoed, min(_VETO_S, params.back_off_time), params.back_off_time)
        time_s = np.where(goal < self.authority, falling_s, params.resume_time / haste)
        self.authority = slew(self.authority, goal, self._period / time_s)
        return self.authority

    def minds(self, name: str, row: int = 0) -> bool:
        """Whether one robot has that concern or notice."""
        return any(name in group and group[name][row] > 0 for group in (self._concerns, self._notices))

    def reason(self, row: int = 0) -> str:
        """For one robot: its veto, else its worst concern, else a notice, else what the adapter is doing."""
        if self._veto[row]:
            return str(self._veto[row])
        worst = max(self._concerns, key=lambda name: self._concerns[name][row])
        if self._concerns[worst][row] > 0:
            return worst
        if noticed := [name for name, notice in self._notices.items() if notice[row]]:
            return noticed[0]
        return "adapting" if self.authority[row] >= 1 else "resuming"
