"""The joint PD law, with the calibration's and the behavior adapter's changes applied within bounds."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, follow
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.robot.compensation import CompensationFollower
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, GainAdjustment, MotorCommand

_LARGEST_LOG_FACTOR = np.log(2.2)  # on a gain, by both layers together. With much more, a real motor loop may ring


class JointPDParameters(Parameters):
    ramped = True

    max_gain_factor: float = parameter(1.7, "Largest accepted factor on kp or kd, up or down", "", 1.0, 3.0)
    max_offset: float = parameter(0.2, "Largest accepted target offset", "rad", 0.0, 0.5)
    gain_slew: float = parameter(1.0, "Fastest accepted relative change of a gain", "1/s", 0.01, 10.0)
    offset_slew: float = parameter(0.3, "Fastest accepted change of an offset", "rad/s", 0.01, 2.0)
    fade_time: float = parameter(3.0, "Time for the largest adjustment to fade once it is stale", "s", 0.1, 20.0)


class JointPD:
    """Once per policy period it makes the `MotorCommand` for the law

        torque = kp (position - q) - kd dq/dt + effort

    `position` is the policy's target plus both layers' offsets. The gains are the profile's, times both layers'
    factors. `effort` is the calibration's feed-forward. The adjustment is bounded here, whatever the adapter asks.
    """

    def __init__(self, profile: Profile, params: JointPDParameters | None = None) -> None:
        self.params = params or JointPDParameters()
        self._profile = profile
        self.follower = CompensationFollower(profile)
        self.reset(1)

    def reset(self, batch: int, start: Compensation | None = None) -> None:
        self.follower.reset(batch, start)
        self.adjustment = GainAdjustment.none(batch, len(self._profile.joint_names))

    def step(
        self,
        targets: Array,
        request: GainAdjustment | None,
        compensation: Compensation | None = None,
        driven: Array | None = None,
    ) -> MotorCommand:
        """`request` is the adapter's latest and `compensation` the calibrator's, each None if it is stale.

        `targets` are (B, J). `driven` (B, J) is the share by which each joint has the gains of a driven arm.
        """
        profile = self._profile
        self.adjustment = self._follow_request(request)
        calibrated = self.follower.step(compensation)

        kp = profile.kp
        kd = profile.kd * (1 - calibrated.damping)
        if driven is not None and driven.any():
            share = clamp(driven, 0.0, 1.0)
            kp = kp + share * (profile.driven_kp - profile.kp)
            kd = kd + share * (profile.driven_kd - profile.kd)

        return MotorCommand(
            position=targets + self.adjustment.offset + calibrated.zero + calibrated.stance,
            velocity=np.zeros_like(targets),
            effort=calibrated.effort * profile.torque_limit,
            kp=kp * _combined_factor(calibrated.log_gain, self.adjustment.log_kp),
            kd=kd * _combined_factor(calibrated.log_gain, self.adjustment.log_kd),
        )

    def _follow_request(self, request: GainAdjustment | None) -> GainAdjustment:
        """The next adjustment, within the accepted size and rate. Without a request it fades."""
        params = self.params
        period = self._profile.period
        joints = len(self._profile.joint_names)
        log_bound = np.log(params.max_gain_factor)
        bound = np.repeat([log_bound, log_bound, params.max_offset], joints)
        step = np.repeat([params.gain_slew, params.gain_slew, params.offset_slew], joints) * period

        requested = None if request is None else request.vector()
        vector = follow(self.adjustment.vector(), requested, bound, step, period / params.fade_time)
        return GainAdjustment.from_vector(vector)


def _combined_factor(calibrated: Array, adapted: Array) -> Array:
    """The factor on a gain, from both layers' logarithms. The limit never cuts into the adapter's own factor."""
    limit = np.maximum(adapted, _LARGEST_LOG_FACTOR)
    return np.exp(np.minimum(calibrated + adapted, limit))


def hold(profile: Profile, pose: Array, stiffness: float = 1.0) -> MotorCommand:
    """Hold one robot at a (J,) pose with a share of its standing stiffness. With none, this only damps."""
    zeros = np.zeros((1, len(pose)))
    kd = profile.passive_kd + stiffness * (profile.stand_kd - profile.passive_kd)
    kp = stiffness * profile.stand_kp
    return MotorCommand(position=pose[None], velocity=zeros, effort=zeros, kp=zeros + kp, kd=zeros + kd)


def between(start: MotorCommand, end: MotorCommand, share: float) -> MotorCommand:
    """Interpolates each field: `start` at a share of 0, and `end` at 1."""
    pairs = zip(vars(start).values(), vars(end).values(), strict=True)
    return MotorCommand(*(first + share * (last - first) for first, last in pairs))


def damping(profile: Profile) -> MotorCommand:
    """No stiffness: the joints only resist motion."""
    return hold(profile, profile.default_pose, stiffness=0.0)
