"""Decides, from onboard signals alone, how far an adapter may act, and says why."""

from functools import reduce

import numpy as np

from biped_adapt.adaptation.history import History, block_steps
from biped_adapt.control.bounded import clamp, slew
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, RobotState

Concerns = dict[str, Array]
"""Reasons to back off, each (B,), from 0 (none) to 1 (stop altogether)."""

RESISTED, RISKY, UNSTEADY = "resisted", "risky", "unsteady"
_GIVE_WAY_S = 0.2


class GuardParameters(Parameters):
    ramped = True

    enabled: bool = parameter(True, "When false, the adapter observes and reports but changes nothing")
    guarded: bool = parameter(True, "Back off when the guard has a concern")
    back_off_time: float = parameter(0.5, "Time to lose all authority", "s", 0.05, 10.0)
    resume_time: float = parameter(1.5, "Time to regain all authority", "s", 0.1, 60.0)
    hurry: float = parameter(3.0, "How many times faster the adapter acts when a fall is likely", "", 1.0, 10.0)
    sustained_torque: float = parameter(0.7, "RMS torque that a motor can hold, as a share of its limit", "", 0.1, 1.0)


def ramp(value: Array, start: float, full: float) -> Array:
    """0 at `start`, 1 at `full`, and linear between."""
    return clamp((value - start) / (full - start), 0.0, 1.0)


def sway(angular_velocity_b: Array) -> Array:
    """RMS roll and pitch rate of a (..., T, 3) window."""
    return np.sqrt(np.square(angular_velocity_b[..., :2]).sum(axis=-1).mean(axis=-1))


def named(reasons: Array, batch: int, prefix: str = "") -> Concerns:
    """A full concern for each robot whose reason is not empty."""
    return {prefix + name: np.ones(batch) * (reasons == name) for name in sorted(set(reasons.tolist()) - {""})}


class SharedConcerns:
    """The concerns that both adapters share. They are judged once a block."""

    def __init__(self, profile: Profile, usual_sway: float | None, batch: int) -> None:
        """`usual_sway` is for the plain guard, of models without a risk network."""
        self._profile, self._usual_sway = profile, usual_sway
        self._recent = History(batch, profile.stride_steps, 6)
        self._heat = np.zeros((batch, len(profile.joint_names)))
        self._steps = 0

    def step(self, state: RobotState, params: GuardParameters) -> Concerns:
        profile = self._profile
        uncertainty = np.broadcast_to(state.uncertainty[:, None], (len(self._heat), 1))
        self._recent.push(np.concatenate([state.foot_load, state.angular_velocity_b, uncertainty], axis=1))
        self._heat += (np.square(state.effort / profile.torque_limit) - self._heat) * profile.period / 3.0
        if self._steps % block_steps(profile) == 0:
            self._concerns = self._judge(params)
        self._steps += 1
        return dict(self._concerns)

    def _judge(self, params: GuardParameters) -> Concerns:
        left, right, spin = self._recent.window[..., 0], self._recent.window[..., 1], self._recent.window[..., 2:5]
        starting = self._steps < 1.5 * self._profile.stride_steps
        plain = {} if self._usual_sway is None else {UNSTEADY: ramp(sway(spin) / self._usual_sway, 1.0, 1.6)}
        return plain | {
            "starting": np.full(len(left), float(starting)),
            "uncertain": ramp(self._recent.window[..., 5].mean(axis=1), 0.2, 0.35),
            "held": ramp((left + right).mean(axis=1), 0.65, 0.45),
            "standing": ramp((left - right).std(axis=1), 0.35, 0.2),
            "torque": ramp(np.sqrt(self._heat.max(axis=1)) / params.sustained_torque, 0.9, 1.3),
        }


class Authority:
    """A share from 0 to 1 that follows the worst concern, quickly down and slowly up."""

    def __init__(self, period: float, batch: int, proven: bool = False) -> None:
        """An adapter that starts from a `proven` state may act at once, until there is a real concern."""
        self._period, self._proven = period, proven
        self._concerns: Concerns = {"starting": np.ones(batch)}
        self.level = np.full(batch, float(proven))
        self.vetoed = np.zeros(batch)

    def step(
        self, concerns: Concerns, params: GuardParameters, vetoes: Concerns | None = None, pace: Array | float = 1.0
    ) -> Array:
        """`vetoes` count whatever the parameters say, and at once. `pace` is a factor on how fast it rises."""
        vetoes = vetoes or {}
        self.vetoed = reduce(np.maximum, vetoes.values(), np.zeros_like(self.level))
        if self._proven and concerns["starting"].all() and not self.vetoed.any():
            return self.level  # the other concerns still lack a stride to judge
        self._concerns = vetoes | (concerns if params.guarded else {"starting": concerns["starting"]})
        goal = 1 - reduce(np.maximum, self._concerns.values())
        falling = np.where(self.vetoed > 0, min(_GIVE_WAY_S, params.back_off_time), params.back_off_time)
        time = np.where(goal < self.level, falling, params.resume_time / pace)
        self.level = slew(self.level, goal, self._period / time)
        return self.level

    def minds(self, concern: str, row: int = 0) -> bool:
        return concern in self._concerns and bool(self._concerns[concern][row] > 0)

    def reason(self, row: int = 0) -> str:
        """The worst concern for one robot, or what the adapter is doing without one."""
        worst = max(self._concerns, key=lambda name: self._concerns[name][row])
        if self._concerns[worst][row] > 0:
            return worst
        return "adapting" if self.level[row] >= 1 else "resuming"
