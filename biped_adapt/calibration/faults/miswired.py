"""Finds a leg's joints that are reversed or swapped, from how its foot meets the ground in a walk."""

from dataclasses import replace

import numpy as np

from biped_adapt.calibration.balance import BalanceCheck
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.faults.fault import JointFault, Kind, ankle_joints, leg_chains, wiring_faults
from biped_adapt.calibration.moments import Moments
from biped_adapt.calibration.stance import Stance
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate

_USUAL_RATE_RAD_S = 0.1  # at which a resting foot turns
_USUAL_TILT_RAD = 0.03  # of a resting foot
_INSIDE_SOLE = 0.7  # of the way to the edge. With its center of pressure beyond, a healthy foot may roll
_MEMORY_S = 6.0  # the time constant of the sums of losses
_LEAST_LOSS = 20.0  # keeps a few moments from making a large share
_LOPSIDED = 3.0  # an improvement counts for at most this many times its weaker part

# The improvement that names a fault, and the share of the loss that it must also be.
_ANKLE_IMPROVEMENT = 12.0
_ANKLE_SHARE = 0.16
_HIP_OR_KNEE_IMPROVEMENT = 60.0  # more, since healthy feet twist and roll in ways that pass for a hip's fault
_HIP_OR_KNEE_SHARE = 0.45
_REFUTING_SHARE = -0.25  # a fault that makes the loss this much worse is ruled out
_HYSTERESIS_SHARE = 0.15  # by which another fault must be better, to replace the one that is named
_DEAD_STRENGTH = 0.4  # below which an ankle's torque does not help, so that it may be reversed


class Miswired:
    """The lower foot should rest: its sole is level, and it does not turn. The loss of a moment is

        sum over the axes of log(1 + (rate / usual rate)^2) + log(1 + (tilt / usual tilt)^2).

    A wrong motor table makes the joints' true angles T q, with T a signed permutation. To the first order, that turns
    the foot by J (T - I) q. A fault is named if its T takes a large share of the loss away, and does so in the rate,
    which no slope and no wrong zero can change.

    A stiff ankle that is reversed keeps its foot on an edge, and then the foot says little. But the force balance finds
    that this motor's torque does not help. A motor that is really limp would let the foot lie flat.

    H counts the hypotheses: the faults that are tested for. An improvement is the loss that one takes away.
    """

    def __init__(self, body: Body, update_s: float) -> None:
        self._body = body
        self._decay = np.exp(-update_s / _MEMORY_S)
        left, right = leg_chains(body)
        self._hypotheses = wiring_faults(left) + wiring_faults(right)

        # All (H,). A reversal's first and last joint are the same.
        self._first = np.array([fault.joints[0] for fault in self._hypotheses])
        self._last = np.array([fault.joints[-1] for fault in self._hypotheses])
        self._side = np.where(np.isin(self._first, right), 1, 0)
        self._is_swap = self._first != self._last
        self._in_ankle = np.isin(self._first, ankle_joints(body))
        self._least_improvement = np.where(self._in_ankle, _ANKLE_IMPROVEMENT, _HIP_OR_KNEE_IMPROVEMENT)
        self._least_share = np.where(self._in_ankle, _ANKLE_SHARE, _HIP_OR_KNEE_SHARE)

        # (H, 3) the turns that the ground prevents: those that raise each of the sole's axes, and about the vertical.
        self._constrained = np.column_stack([body.lies_level, [True, True]])[self._side]
        self.reset(1)

    def reset(self, batch: int) -> None:
        shape = batch, len(self._hypotheses)
        self._rate_improvement = np.zeros(shape)
        self._tilt_improvement = np.zeros(shape)
        self._loss = np.zeros(shape)
        self._named = np.zeros(shape, bool)
        self._only_by_strength = np.zeros(shape, bool)  # named for a motor that does not help, and not by the feet
        self._refuted = np.zeros(shape, bool)

    @property
    def found(self) -> Array:
        """(B,) whether a robot has any."""
        return np.asarray(self._named.any(axis=1))

    def faults(self, row: int) -> list[JointFault]:
        faults = []
        for index in np.flatnonzero(self._named[row]).tolist():
            fault = self._hypotheses[index]
            if self._only_by_strength[row, index]:
                fault = replace(fault, alternative=JointFault(Kind.LIMP, fault.joints))
            faults.append(fault)
        return faults

    def possible_reversal(self, row: int, joint: int) -> JointFault | None:
        """That joint's reversal, unless the walk so far rules it out."""
        fault = JointFault(Kind.REVERSED, (joint,))
        if fault not in self._hypotheses or self._refuted[row, self._hypotheses.index(fault)]:
            return None
        return fault

    def step(self, moments: Moments, balance: BalanceCheck, strength: Array, limp: Array, counted: Array) -> None:
        """`strength` and `limp` (B, J) are what is known of the motors, and `counted` is (B, N)."""
        rate_improvement, tilt_improvement, loss = self._compare(moments, balance, counted)
        decay = np.where(counted.any(axis=1, keepdims=True), self._decay, 1.0)
        self._rate_improvement = decay * self._rate_improvement + rate_improvement
        self._tilt_improvement = decay * self._tilt_improvement + tilt_improvement
        self._loss = decay * self._loss + loss
        self._name_faults(strength, limp)

    def _name_faults(self, strength: Array, limp: Array) -> None:
        # A reversal must show in the rate, and a swap in both parts.
        total = self._rate_improvement + self._tilt_improvement
        weaker_of_both = np.minimum(self._rate_improvement, self._tilt_improvement)
        weaker = np.where(self._is_swap, weaker_of_both, self._rate_improvement)
        improvement = np.minimum(total, _LOPSIDED * weaker)
        loss = self._loss + _LEAST_LOSS

        self._refuted = total < _REFUTING_SHARE * loss
        shown_by_feet = (improvement > self._least_improvement) & (improvement > self._least_share * loss)
        does_not_help = ((strength < _DEAD_STRENGTH) & ~limp)[:, self._first]
        shown_by_strength = self._in_ankle & ~self._is_swap & does_not_help & ~self._refuted
        candidates = (self._named & ~self._refuted) | shown_by_feet | shown_by_strength
        if candidates.any():
            candidates = self._best_in_each_leg(candidates, shown_by_feet, improvement / loss)

        self._only_by_strength = candidates & ~shown_by_feet & (self._only_by_strength | ~self._named)
        self._named = candidates & ~(self._only_by_strength & limp[:, self._first])

    def _best_in_each_leg(self, candidates: Array, shown_by_feet: Array, share: Array) -> Array:
        """One that the feet have shown goes before one that only the balance suggests, and one that is named stays."""
        bonus = np.where(shown_by_feet, 1.0, 0.0)
        bonus = np.where(self._named & ~self._only_by_strength, 1 + _HYSTERESIS_SHARE, bonus)
        score = np.where(candidates, share + bonus, -np.inf)

        best = candidates.copy()
        for leg in (self._side == 0, self._side == 1):
            best[:, leg] &= score[:, leg] >= score[:, leg].max(axis=1, keepdims=True)
        return best

    def _compare(self, moments: Moments, balance: BalanceCheck, counted: Array) -> tuple[Array, Array, Array]:
        """(B, H) by how much each fault lowers the loss in the rate and in the tilt, and the loss without it."""
        up = moments.up_b[:, :, None]
        sole_axes = self._body.sole_axes @ balance.rigid.foot_rotation.swapaxes(-1, -2)
        vertical = np.broadcast_to(up[..., None, :], sole_axes[..., :1, :].shape)
        turn_axes = np.concatenate([cross(sole_axes, vertical), vertical], axis=-2)  # as in `_constrained`
        turn_by_joint = (turn_axes @ balance.rigid.foot_jacobian[..., 3:, 6:]).swapaxes(-1, -2)

        rate = rotate(turn_axes, balance.stance.angular_velocity)[:, :, self._side]
        tilt = rotate(sole_axes, up)[:, :, self._side]
        rate_if_fault = rate + self._turn_by_fault(turn_by_joint, moments.velocity)
        tilt_if_fault = tilt + self._turn_by_fault(turn_by_joint, moments.position)[..., :2]

        rests = self._should_rest(balance.stance, up, counted)
        rate_loss = _loss(rate, _USUAL_RATE_RAD_S, rests)
        tilt_loss = _loss(tilt, _USUAL_TILT_RAD, rests[..., :2])
        rate_improvement = rate_loss - _loss(rate_if_fault, _USUAL_RATE_RAD_S, rests)
        tilt_improvement = tilt_loss - _loss(tilt_if_fault, _USUAL_TILT_RAD, rests[..., :2])
        return rate_improvement, tilt_improvement, rate_loss + tilt_loss

    def _turn_by_fault(self, turn_by_joint: Array, values: Array) -> Array:
        """(B, N, H, 3): J (T - I) q, for the feet's (B, N, 2, J, 3) Jacobians and (B, N, J) angles or speeds."""
        by_first = turn_by_joint[:, :, self._side, self._first]
        by_last = turn_by_joint[:, :, self._side, self._last]
        first = values[..., self._first, None]
        last = values[..., self._last, None]

        if_swapped = (by_first - by_last) * (last - first)
        if_reversed = -2 * by_first * first
        return np.where(self._is_swap[:, None], if_swapped, if_reversed)

    def _should_rest(self, stance: Stance, up: Array, counted: Array) -> Array:
        """(B, N, H, 3) the axes about which each hypothesis's foot should not turn just now."""
        height = (stance.lowest_point * up).sum(axis=-1)
        is_lower = (height <= height[..., ::-1]) & counted[..., None]

        off_edge = np.ones((*is_lower.shape, 3), bool)
        off_edge[..., :2] = np.abs(stance.center_of_pressure) < _INSIDE_SOLE
        may_be_flat = off_edge[:, :, self._side] | self._is_swap[:, None]  # a swap falsifies the center of pressure
        return is_lower[:, :, self._side, None] & self._constrained & may_be_flat


def _loss(values: Array, usual: float, counted: Array) -> Array:
    """(B, H) of (B, N, H, axes) rates or tilts."""
    return np.where(counted, np.log1p(np.square(values / usual)), 0.0).sum(axis=(1, 3))
