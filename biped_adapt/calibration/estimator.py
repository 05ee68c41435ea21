"""Estimates a robot's mismatch from its motion and its motors' commands, live or over a recording."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.calibration.balance import Balance, BalanceCheck
from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.evidence import Evidence, EvidenceHistory
from biped_adapt.calibration.footholds import Equations, Footholds
from biped_adapt.calibration.ground import Ground
from biped_adapt.calibration.moments import Moments, Smoother
from biped_adapt.calibration.suspension import Suspension
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import rotate
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Motion, MotorCommand

_MOMENTS_PER_UPDATE = 3
_UPDATES_PER_AGEING = 4
_SETTLING_UPDATES = 12  # in which the belief's priors settle on evidence that comes all at once

# How much a moment counts, where an independent measurement counts 1.
_MOMENT_WEIGHT = 0.4  # moments overlap, and the model's errors come back with each stride
_DOUBLE_SUPPORT_FACTOR = 0.3  # on the forces, most of whose equations then rest on the least exact parts of the model
_OFF_LEVEL_FACTOR = 0.1  # on the footholds once a robot has left level ground: they now show the ground
_OUTLIER_RATIO = 3.0  # a moment that fits this many times worse than usual counts half
_LONGEST_STAND_S = 1.0  # one pose shows the same error for ever, so standing counts for no longer than this

_MISFIT_MEMORY_S = 0.3  # the time constant of `misfit`
_LEAST_MISFIT = 1e-3  # keeps its logarithm finite
_SENSOR_FAILURE_S = 0.4  # without believable samples. A mere gap in them is shorter
_STEPPING_S = 0.5  # since a foot last swung, for which a robot counts as stepping

_STILL_RAD_S = 0.12  # the fastest joint of a robot that stands still
_STILL_LOAD = 0.6  # the least load on its feet, in body weights
# Standard deviations of the gyro's bias as one update shows it.
_STILL_GYRO_ERROR_RAD_S = 0.004  # on a robot that stands still
_GYRO_ERROR_PER_JOINT_SPEED = 0.25  # on top of that: the more the joints move, the more their errors count
_FILTER_GYRO_ERROR_RAD_S = 0.035  # by the state estimator's filter


class MismatchEstimator:
    """An extended information filter. Step it once per policy period; the `belief` changes every tenth of a second.

    An update takes residuals r(x) that are zero at the true mismatch x: the force balance, the footholds, and two on
    the gyro's bias. Each is weighed, and linearized about the present estimate, with the Jacobian H:

        information += H^T H,    score += H^T (H x - r)

    `Belief` then finds the new estimate from those sums and the priors.
    """

    def __init__(self, profile: Profile) -> None:
        self.body = Body(profile)
        self.causes = Causes(self.body)
        self._smoother = Smoother(self.body, self.causes, _MOMENTS_PER_UPDATE)
        self._balance = Balance(self.body, self.causes, self._smoother)
        self.footholds = Footholds(self.body, self.causes)
        self.update_s = self._smoother.steps * profile.period
        self.reset(1)

    def reset(self, batch: int, known: Evidence | None = None) -> None:
        self.evidence = EvidenceHistory(self.causes, batch, known)
        self.belief = Belief(self.causes, batch)
        if known is not None:
            for _ in range(_SETTLING_UPDATES):
                self.belief.update(known, np.ones(batch, bool))

        self.ground = Ground(batch, self.update_s)
        self.misfit = np.ones(batch)
        """(B,) how badly the belief has explained the forces of late. About 1 is as well as the noise allows."""
        self.walked_s = np.zeros(batch)
        """(B,) of stepping that could be measured."""

        self._suspension = Suspension(batch, self.update_s)
        self._walked_since_ageing_s = np.zeros(batch)
        self._stood_s = np.zeros(batch)
        self._without_samples_s = np.zeros(batch)
        self._was_unreliable = np.zeros(batch, bool)
        self._updates = 0
        self.interrupt()

    def interrupt(self) -> None:
        """The next period does not follow the last. The evidence stays."""
        self._smoother.clear()
        self._since_swing_s = np.full(len(self.misfit), np.inf)
        self._steps_until_update = 0

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array) -> tuple[Moments, BalanceCheck] | None:
        """`walking` (B,) is false for a robot that may be on a gantry. A step that updates returns what it checked."""
        self._smoother.add(motion, command)
        self._steps_until_update -= 1
        if self._steps_until_update > 0 or not self._smoother.ready:
            return None
        self._steps_until_update = self._smoother.steps
        return self._update(walking)

    def _update(self, walking: Array) -> tuple[Moments, BalanceCheck]:
        mismatch = self._smoother.feasible(self.belief.mean)
        moments = self._smoother.moments(mismatch)
        usable = (moments.samples > 0) & moments.upright
        balance = self._balance.check(moments, mismatch, usable, self._suspension.suspended)
        footholds = self.footholds.check(moments, balance, mismatch)

        self._suspension.step(balance.stance.load, usable)
        stepping = self._follow_stepping(balance, usable, walking)
        on_ground = usable & ~self._suspension.suspended[:, None]
        self.ground.update(self.footholds.rises(footholds, mismatch, on_ground), moments.world_axes_b[:, -1])

        all_usable = np.asarray(usable.all(axis=1))
        equations = (
            self._weighted_forces(balance, usable & stepping[:, None]),
            self._weighted_footholds(footholds, usable, stepping),
            self._gyro_by_gravity(moments, mismatch, all_usable),
            self._gyro_at_rest(moments, balance, all_usable & ~walking),
        )
        self.evidence.add(_evidence(equations, mismatch), self.update_s)
        retracted = self._retract_if_unreliable(moments)

        any_usable = usable.any(axis=1)
        self.belief.update(self.evidence.total, any_usable | retracted)
        self._age(stepping & any_usable)
        return moments, balance

    def _follow_stepping(self, balance: BalanceCheck, usable: Array, walking: Array) -> Array:
        """(B,) whether a foot has lately swung. A policy may also stand while it is in control."""
        swings = (usable & balance.stance.swinging.any(axis=-1)).any(axis=1) & walking
        self._since_swing_s = np.where(swings, 0.0, self._since_swing_s + self.update_s)
        return self._since_swing_s < _STEPPING_S

    def _retract_if_unreliable(self, moments: Moments) -> Array:
        """A gantry or a failed sensor is noticed late, so what came just before goes too. Returns (B,) where it did."""
        self._without_samples_s = np.where(moments.samples.any(axis=1), 0.0, self._without_samples_s + self.update_s)
        unreliable = self._suspension.suspended | (self._without_samples_s > _SENSOR_FAILURE_S)
        just_noticed = unreliable & ~self._was_unreliable
        self._was_unreliable = unreliable
        if just_noticed.any():
            self.evidence.retract(just_noticed)
        return just_noticed

    def _weighted_forces(self, balance: BalanceCheck, counted: Array) -> Equations:
        """Of the (B, N) `counted` moments. The worse they fit, the less they count: the model has no stumble."""
        single_support = counted & balance.stance.swinging.any(axis=-1)
        self._follow_misfit(balance, single_support)

        otherwise = np.where(counted, _MOMENT_WEIGHT * _DOUBLE_SUPPORT_FACTOR, 0.0)
        weight = np.where(single_support, _MOMENT_WEIGHT, otherwise)
        variance = np.maximum(self.misfit, 1.0)[:, None] + balance.misfit / _OUTLIER_RATIO
        return Equations(balance.residual, balance.slope).weighted(np.sqrt(weight / variance)[..., None])

    def _follow_misfit(self, balance: BalanceCheck, counted: Array) -> None:
        """A running geometric mean, which a few bad moments do not sway."""
        log_ratio = np.log(np.maximum(balance.misfit, _LEAST_MISFIT) / self.misfit[:, None])
        mean_log_ratio = np.where(counted, log_ratio, 0.0).mean(axis=1)
        self.misfit = self.misfit * np.exp(mean_log_ratio * min(self.update_s / _MISFIT_MEMORY_S, 1.0))

    def _weighted_footholds(self, equations: Equations, usable: Array, stepping: Array) -> Equations:
        """An equation counts less if it is off by more than the belief's own uncertainty allows, as on a stone."""
        touching = equations.residual.any(axis=(1, 2))
        self._stood_s = np.where(stepping, 0.0, self._stood_s + np.where(touching, self.update_s, 0.0))
        counted = usable & (self._stood_s < _LONGEST_STAND_S)[:, None]
        weight = np.where(counted, _MOMENT_WEIGHT, 0.0)[..., None]
        weight *= (1 - self.ground.off_level * (1 - _OFF_LEVEL_FACTOR))[:, None, None]

        slope = equations.slope.reshape(len(usable), -1, self.causes.size)
        expected_square = 1 + self.belief.spread(slope).reshape(equations.residual.shape) ** 2
        variance = 1 + equations.residual**2 / expected_square / _OUTLIER_RATIO
        return equations.weighted(np.sqrt(weight / variance))

    def _gyro_by_gravity(self, moments: Moments, mismatch: Array, usable: Array) -> Equations:
        """(B, 2): gravity shows the state estimator's filter the bias about the two level axes."""
        bias = self.causes["gyro_bias"]
        level_axes = moments.world_axes_b[:, -1, :2] @ moments.imu_rotation_b[:, -1]  # in the IMU's frame
        weight = np.where(usable, 1 / _FILTER_GYRO_ERROR_RAD_S, 0.0)[:, None, None]
        slope = np.zeros((len(usable), 2, self.causes.size))
        slope[..., bias] = weight * level_axes

        disagreement = mismatch[:, bias] - moments.gyro_bias.mean(axis=1)
        residual = slope[..., bias] @ disagreement[..., None]
        return Equations(residual[..., 0], slope)

    def _gyro_at_rest(self, moments: Moments, balance: BalanceCheck, standing: Array) -> Equations:
        """(B, 3): the feet of a robot that stands in a fixed pose do not turn, however it sways.

        Those of one that hangs may, and so may those of a policy that stands, since it twists them to turn.
        """
        leg_speeds = np.where(self.body.bears_weight, moments.angle_rate.mean(axis=1), 0.0)
        fastest = np.abs(leg_speeds).max(axis=1)
        on_its_feet = balance.stance.load.sum(axis=-1).min(axis=1) > _STILL_LOAD
        still = standing & on_its_feet & (fastest < _STILL_RAD_S)
        error = np.hypot(_STILL_GYRO_ERROR_RAD_S, _GYRO_ERROR_PER_JOINT_SPEED * fastest)
        weight = np.where(still, 1 / error, 0.0)[:, None]

        from_joints = rotate(balance.rigid.foot_jacobian[..., 3:, 6:], moments.angle_rate[:, :, None])
        foot_angular_velocity = moments.angular_velocity[:, :, None] + from_joints
        slope = np.zeros((len(still), 3, self.causes.size))
        slope[..., self.causes["gyro_bias"]] = -weight[..., None] * moments.imu_rotation_b[:, -1]
        return Equations(weight * foot_angular_velocity.mean(axis=(1, 2)), slope)

    def _age(self, walked: Array) -> None:
        """Counts this update for the robots that have `walked` in it, (B,), and now and then lets the evidence fade."""
        walked_s = np.where(walked, self.update_s, 0.0)
        self.walked_s = self.walked_s + walked_s
        self._walked_since_ageing_s = self._walked_since_ageing_s + walked_s

        self._updates += 1
        if self._updates % _UPDATES_PER_AGEING == 0:
            self.evidence.age(self.belief.mean, self._walked_since_ageing_s)
            self._walked_since_ageing_s = np.zeros_like(walked_s)


def _evidence(parts: Sequence[Equations], mismatch: Array) -> Evidence:
    """Of all those equations together, which were linearized at the (B, P) mismatch."""
    batch, size = mismatch.shape
    residual = np.concatenate([part.residual.reshape(batch, -1) for part in parts], axis=1)
    slope = np.concatenate([part.slope.reshape(batch, -1, size) for part in parts], axis=1)
    return Evidence.of(residual, slope, mismatch)
