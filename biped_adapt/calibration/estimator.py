"""Estimates a robot's mismatch from its motion and its motors' commands, live or over a recording."""

import numpy as np

from biped_adapt.calibration.balance import Balance, Balanced
from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.evidence import Evidence, Ledger
from biped_adapt.calibration.footholds import Equations, Footholds
from biped_adapt.calibration.ground import Ground
from biped_adapt.calibration.moments import Moments, Smoother
from biped_adapt.calibration.support import Support
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import rotate
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Motion, MotorCommand

_MOMENTS = 3  # in each update
_AGEING_UPDATES = 4
_SETTLING_UPDATES = 12  # in which the belief's priors settle on evidence that comes all at once
_WORTH = 0.4  # of a moment, in independent ones: they overlap, and the model's errors come back with each stride
_WORTH_ON_TWO_FEET = 0.3  # further factor: most equations then rest on the shakiest parts of the model
_OUTLIER = 3.0  # a moment that fits this many times worse than usual counts half
_USUAL_S = 0.3
_UPRIGHT = np.cos(0.5)
_SUSPECT_S = 0.4  # without believable samples. A mere gap in them is shorter
_STEPPING_S = 0.5  # since a foot last swung
_STANDING_WORTH_S = 1.0  # one pose shows the same error for ever, so standing counts for no longer than this
_STILL_RAD_S, _STILL_LOAD = 0.12, 0.6  # the fastest joint of a robot that stands still, and body weights on its feet
_WORTH_OFF_LEVEL = 0.1  # factor on footholds once a robot has left level ground: they now show the ground
_STILL_GYRO_ERROR, _FILTER_GYRO_ERROR = 0.004, 0.035  # rad/s, for one update


class MismatchEstimator:
    """An extended information filter. Step it once per policy period; the `belief` changes every tenth of a second."""

    def __init__(self, profile: Profile) -> None:
        self.body = Body(profile)
        self.causes = Causes(self.body)
        self._smoother = Smoother(self.body, self.causes, _MOMENTS)
        self._balance = Balance(self.body, self.causes, self._smoother)
        self.footholds = Footholds(self.body, self.causes)
        self.update_s = self._smoother.steps * profile.period
        self.reset(1)

    def reset(self, batch: int, known: Evidence | None = None) -> None:
        self.ledger = Ledger(self.causes, batch, known)
        self.belief = Belief(self.causes, batch)
        if known is not None:
            for _ in range(_SETTLING_UPDATES):
                self.belief.update(known, np.ones(batch, bool))
        self.support = Support(batch, self.update_s)
        self.ground = Ground(batch, self.update_s)
        self.misfit = np.ones(batch)
        """(B,) how badly the belief has explained the forces of late. About 1 is as well as the noise allows."""
        self.walked_s, self._unaged_s, self._stood_s = np.zeros((3, batch))
        self._unbelieved_s = np.zeros(batch)
        self._misled = np.zeros(batch, bool)
        self._updates = 0
        self.interrupt()

    def interrupt(self) -> None:
        """The next period does not follow the last. The evidence stays."""
        self._smoother.clear()
        self._since_swing_s = np.full(len(self.misfit), np.inf)
        self._due = 0

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array) -> tuple[Moments, Balanced] | None:
        """`walking` (B,) is false for a robot that may be held. In a step that updates, returns what was checked."""
        self._smoother.add(motion, command)
        self._due -= 1
        if self._due > 0 or not self._smoother.ready:
            return None
        self._due = self._smoother.steps
        mismatch = self._smoother.feasible(self.belief.mean)
        moments = self._smoother.moments(mismatch)
        usable = (moments.samples > 0) & (moments.world[..., 2, 2] > _UPRIGHT)
        balanced = self._balance.check(moments, mismatch, usable, self.support.held)
        self.support.step(balanced.stance.load, usable)

        swung = (usable & balanced.stance.swinging.any(axis=-1)).any(axis=1) & walking
        self._since_swing_s = np.where(swung, 0.0, self._since_swing_s + self.update_s)
        stepping = self._since_swing_s < _STEPPING_S
        footholds = self.footholds.check(moments, balanced, mismatch)
        standing = usable & ~self.support.held[:, None]
        self.ground.update(self.footholds.rises(footholds, mismatch, standing), moments.world[:, -1])
        parts = (
            self._weighed_forces(balanced, usable & stepping[:, None]),
            self._weighed_footholds(footholds, usable, stepping),
            self._gyro_by_gravity(moments, mismatch, usable.all(axis=1)),
            self._gyro_at_rest(moments, balanced, usable.all(axis=1) & ~walking),
        )
        residual = np.concatenate([part.residual.reshape(len(usable), -1) for part in parts], axis=1)
        slope = np.concatenate([part.slope.reshape(len(usable), -1, self.causes.size) for part in parts], axis=1)
        self.ledger.add(Evidence.of(residual, slope, mismatch), self.update_s)
        retracted = self._retract_if_misled(moments)
        self.belief.update(self.ledger.total, usable.any(axis=1) | retracted)
        self._age(stepping & usable.any(axis=1))
        return moments, balanced

    def _retract_if_misled(self, moments: Moments) -> Array:
        """A gantry or a lying sensor is noticed late, so what came just before goes too. Returns (B,) where it did."""
        self._unbelieved_s = np.where(moments.samples.any(axis=1), 0.0, self._unbelieved_s + self.update_s)
        misled = self.support.held | (self._unbelieved_s > _SUSPECT_S)
        noticed = misled & ~self._misled
        self._misled = misled
        if noticed.any():
            self.ledger.retract(noticed)
        return noticed

    def _weighed_forces(self, balanced: Balanced, counts: Array) -> Equations:
        """The worse the belief explains the forces, the less they count: the model has no stumble or gantry."""
        one_foot = counts & balanced.stance.swinging.any(axis=-1)
        # A geometric mean, which a few bad moments do not sway.
        surprise = np.where(one_foot, np.log(np.maximum(balanced.misfit, 1e-3) / self.misfit[:, None]), 0.0)
        self.misfit = self.misfit * np.exp(surprise.mean(axis=1) * min(self.update_s / _USUAL_S, 1.0))
        usual = np.maximum(self.misfit, 1.0)[:, None]
        worth = np.where(one_foot, _WORTH, np.where(counts, _WORTH * _WORTH_ON_TWO_FEET, 0.0))
        weight = np.sqrt(worth / (usual + balanced.misfit / _OUTLIER))[..., None]
        return Equations(weight * balanced.residual, weight[..., None] * balanced.slope)

    def _weighed_footholds(self, equations: Equations, usable: Array, stepping: Array) -> Equations:
        """An equation counts less if it is off by more than the belief's own uncertainty allows, as on a stone."""
        touching = equations.residual.any(axis=(1, 2))
        self._stood_s = np.where(stepping, 0.0, self._stood_s + np.where(touching, self.update_s, 0.0))
        slope = equations.slope.reshape(len(usable), -1, self.causes.size)
        expected = 1 + self.belief.spread(slope).reshape(equations.residual.shape) ** 2
        worth = np.where(usable & (self._stood_s < _STANDING_WORTH_S)[:, None], _WORTH, 0.0)[..., None]
        worth *= (1 - self.ground.left_level * (1 - _WORTH_OFF_LEVEL))[:, None, None]
        weight = np.sqrt(worth / (1 + equations.residual**2 / expected / _OUTLIER))
        return Equations(weight * equations.residual, weight[..., None] * equations.slope)

    def _gyro_by_gravity(self, moments: Moments, mismatch: Array, usable: Array) -> Equations:
        """Gravity shows the filter the bias about the two level axes."""
        level_axes = moments.world[:, -1, :2] @ moments.imu_rotation_b[:, -1]
        place = self.causes["gyro_bias"]
        weight = np.where(usable, 1 / _FILTER_GYRO_ERROR, 0.0)[:, None, None]
        slope = np.zeros((len(usable), 2, self.causes.size))
        slope[..., place] = weight * level_axes
        residual = slope[..., place] @ (mismatch[:, place] - moments.gyro_bias.mean(axis=1))[..., None]
        return Equations(residual[..., 0], slope)

    def _gyro_at_rest(self, moments: Moments, balanced: Balanced, standing: Array) -> Equations:
        """The feet of a robot that is held in a pose do not turn, however it sways.

        Those of one that hangs may, and so may those of a policy that stands, since it twists them to turn.
        """
        fastest = np.abs(moments.angle_rate.mean(axis=1) * self.body.carrying.any(axis=0)).max(axis=1)
        on_its_feet = balanced.stance.load.sum(axis=-1).min(axis=1) > _STILL_LOAD
        still = standing & on_its_feet & (fastest < _STILL_RAD_S)
        spin = moments.spin[:, :, None] + rotate(
            balanced.rigid.foot_jacobian[..., 3:, 6:], moments.angle_rate[:, :, None]
        )
        # The more the joints move, the more their errors count.
        weight = np.where(still, 1 / np.hypot(_STILL_GYRO_ERROR, fastest / 4), 0.0)[:, None]
        slope = np.zeros((len(still), 3, self.causes.size))
        slope[..., self.causes["gyro_bias"]] = -weight[..., None] * moments.imu_rotation_b[:, -1]
        return Equations(weight * spin.mean(axis=(1, 2)), slope)

    def _age(self, walking: Array) -> None:
        walked_s = np.where(walking, self.update_s, 0.0)
        self.walked_s = self.walked_s + walked_s
        self._unaged_s = self._unaged_s + walked_s
        self._updates += 1
        if self._updates % _AGEING_UPDATES == 0:
            self.ledger.age(self.belief.mean, self._unaged_s)
            self._unaged_s = np.zeros_like(walked_s)
