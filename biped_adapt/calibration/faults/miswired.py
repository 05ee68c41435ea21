"""Finds a leg's joints that are reversed or swapped, from how its foot meets the ground in a walk."""

from dataclasses import replace

import numpy as np

from biped_adapt.calibration.balance import Balanced
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.faults.fault import JointFault, Kind, leg_chains, wiring_faults
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate

_SPIN_RAD_S, _TILT_RAD = 0.1, 0.03  # of a foot that rests
_INSIDE_SOLE = 0.7  # with its center of pressure nearer the edge, a healthy foot may roll
_MEMORY_S = 6.0
_LEAST_LOSS = 20.0  # keeps a few moments from making a large share
_LOPSIDED = 3.0  # a gain counts for at most this many times its weaker part
# The gain, and the share of the loss, that name a fault. Healthy feet twist and roll in ways that pass for a hip's.
_ANKLE, _HIP_OR_KNEE = (12.0, 0.16), (60.0, 0.45)
_DEAD = 0.4  # strength
_REFUTED, _STICKINESS = -0.25, 0.15  # shares of the loss


class Miswired:
    """The lower foot should rest: its sole is level, and it does not turn. The loss of a moment is

        sum over the axes of log(1 + (spin / usual spin)^2) + log(1 + (tilt / usual tilt)^2).

    A wrong motor table makes the joints' true angles T q, with T a signed permutation. To the first order, that turns
    the foot by J (T - I) q. A fault is named if its T takes a large share of the loss away, and does so in the spin,
    which no slope and no wrong zero can change.

    A stiff ankle that is reversed keeps its foot on an edge, and then the foot says little. But the force balance finds
    that this motor's torque does not help. A motor that is really limp would let the foot lie flat.
    """

    def __init__(self, body: Body, update_s: float) -> None:
        self._body = body
        self._kept = np.exp(-update_s / _MEMORY_S)
        chains = leg_chains(body)
        self._faults = [fault for chain in chains for fault in wiring_faults(chain)]
        self._side = np.array([int(fault.joints[0] in chains[1]) for fault in self._faults])
        self._first, self._last = np.array([[fault.joints[0], fault.joints[-1]] for fault in self._faults]).T
        self._swaps = self._first != self._last
        self._in_ankle = np.isin(self._first, [chain[-2:] for chain in chains])
        self._least_gain, self._least_share = np.where(self._in_ankle[:, None], _ANKLE, _HIP_OR_KNEE).T
        self._axes = np.column_stack([body.lies_level, [True, True]])[self._side]
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._spin_gain, self._tilt_gain, self._loss = np.zeros((3, batch, len(self._faults)))
        self._named, self._by_strength, self._refuted = np.zeros((3, batch, len(self._faults)), bool)

    @property
    def found(self) -> Array:
        """(B,) whether a robot has any."""
        return np.asarray(self._named.any(axis=1))

    def faults(self, row: int) -> list[JointFault]:
        return [
            replace(fault, alternative=JointFault(Kind.LIMP, fault.joints)) if unsure else fault
            for fault, named, unsure in zip(self._faults, self._named[row], self._by_strength[row], strict=True)
            if named
        ]

    def open_reversal(self, row: int, joint: int) -> JointFault | None:
        """That joint's reversal, unless the walk so far rules it out."""
        fault = JointFault(Kind.REVERSED, (joint,))
        return fault if fault in self._faults and not self._refuted[row, self._faults.index(fault)] else None

    def step(self, moments: Moments, balanced: Balanced, strength: Array, limp: Array, counts: Array) -> None:
        """`strength` and `limp` (B, J) are what is known of the motors, and `counts` is (B, N)."""
        spin_gain, tilt_gain, loss = self._compare(moments, balanced, counts)
        kept = np.where(counts.any(axis=1, keepdims=True), self._kept, 1.0)
        self._spin_gain = kept * self._spin_gain + spin_gain
        self._tilt_gain = kept * self._tilt_gain + tilt_gain
        self._loss = kept * self._loss + loss

        weaker = np.where(self._swaps, np.minimum(self._spin_gain, self._tilt_gain), self._spin_gain)
        total = self._spin_gain + self._tilt_gain
        gain = np.minimum(total, _LOPSIDED * weaker)
        scale = self._loss + _LEAST_LOSS
        self._refuted = refuted = total < _REFUTED * scale
        shown = (gain > self._least_gain) & (gain > self._least_share * scale)
        useless = self._in_ankle & ~self._swaps & ((strength < _DEAD) & ~limp)[:, self._first] & ~refuted
        if (candidates := (self._named & ~refuted) | shown | useless).any():
            # One that the feet have shown goes before one that only the balance suggests, and one that is named stays.
            bonus = np.where(self._named & ~self._by_strength, 1 + _STICKINESS, np.where(shown, 1.0, 0.0))
            score = np.where(candidates, gain / scale + bonus, -np.inf)
            for leg in (self._side == 0, self._side == 1):
                candidates[:, leg] &= score[:, leg] >= score[:, leg].max(axis=1, keepdims=True)
        self._by_strength = candidates & ~shown & (self._by_strength | ~self._named)
        self._named = candidates & ~(self._by_strength & limp[:, self._first])

    def _compare(self, moments: Moments, balanced: Balanced, counts: Array) -> tuple[Array, Array, Array]:
        """(B, H) by how much each fault lowers the loss in the spin and in the tilt, and the loss without it."""
        stance = balanced.stance
        side = self._side
        up = moments.world[:, :, None, 2]
        sole_axes = self._body.sole_axes @ balanced.rigid.foot_rotation.swapaxes(-1, -2)
        vertical = np.broadcast_to(up[..., None, :], sole_axes[..., :1, :].shape)
        about = np.concatenate([cross(sole_axes, vertical), vertical], axis=-2)  # what raises each axis, and up
        by_joint = (about @ balanced.rigid.foot_jacobian[..., 3:, 6:]).swapaxes(-1, -2)
        first = by_joint[:, :, side, self._first]
        last = by_joint[:, :, side, self._last]
        swaps = self._swaps[:, None]

        def turned(values: Array) -> Array:
            own = values[..., self._first, None]
            other = values[..., self._last, None]
            return np.where(swaps, (first - last) * (other - own), -2 * first * own)

        height = (stance.lowest * up).sum(axis=-1)
        lower = (height <= height[..., ::-1]) & counts[..., None]
        inside = np.ones((*lower.shape, 3), bool)
        inside[..., :2] = np.abs(stance.pressure) < _INSIDE_SOLE
        used = lower[:, :, side, None] & self._axes & (inside[:, :, side] | swaps)  # a swap falsifies the pressure

        def loss(values: Array, usual: float) -> Array:
            return np.where(used[..., : values.shape[-1]], np.log1p(np.square(values / usual)), 0.0).sum(axis=(1, 3))

        spin = rotate(about, stance.spin)[:, :, side]
        tilt = rotate(sole_axes, up)[:, :, side]
        spin_loss = loss(spin, _SPIN_RAD_S)
        tilt_loss = loss(tilt, _TILT_RAD)
        spin_gain = spin_loss - loss(spin + turned(moments.velocity), _SPIN_RAD_S)
        tilt_gain = tilt_loss - loss(tilt + turned(moments.position)[..., :2], _TILT_RAD)
        return spin_gain, tilt_gain, spin_loss + tilt_loss
