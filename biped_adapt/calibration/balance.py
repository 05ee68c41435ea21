"""The first source of evidence: the forces on the robot must add up to its motion.

    M(q) a + c(q, v) + joint losses - strength * torque - pull = J_left^T f_left + J_right^T f_right

The torque is the PD law's, which follows from the command and the encoders, so no torque sensor is needed. The ground's
wrench f is unknown on a foot that may touch, and zero on one that swings. It counts as noise, like the error of the
measured accelerations a:

    covariance = M Var(a) M^T + sum over touching feet of J^T Var(f) J + Var(what the model leaves out)

Whitening by that leaves just the equations that no contact force can satisfy. So there is no model of the ground.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.dynamics import Dynamics, Rigid
from biped_adapt.calibration.moments import Moments, Smoother
from biped_adapt.calibration.stance import Stance, find_stance
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate, skew, unrotate
from biped_adapt.robot.signals import GRAVITY

# The noise of one sample on a walking robot: m/s^2, rad/s and rad/s.
_FORCE_NOISE, _GYRO_NOISE, _SPEED_NOISE = 2.0, 0.08, 0.11
# What the model leaves out. For a joint, as shares of its limit and of its torque; for the base, in body weights.
_JOINT_ERROR, _TORQUE_ERROR, _BASE_ERROR = 0.003, 0.03, 0.01
_HARNESS_ERROR = 0.5  # of its lift
_SATURATED_ERROR = 0.1  # of the limit: a mean over a period hides for how long the torque was clipped
_NEAR_STOP_RAD = 0.06  # a joint that may lean on its hard stop tells nothing
# In body weights, and those times meters. It is vast, since a limit on the ground's force favors a lighter robot.
_CONTACT_SPREAD = np.array([10.0, 10.0, 30.0, 2.0, 2.0, 2.0])
_WEAKEST = 0.3  # strength by which a torque's error is divided


@dataclass(frozen=True)
class Balanced:
    residual: Array  # (B, N, V) whitened
    slope: Array  # (B, N, V, causes) of that in the mismatch
    misfit: Array  # (B, N) the mean square of the residual, for each equation that is left
    rigid: Rigid
    stance: Stance


class Balance:
    def __init__(self, body: Body, causes: Causes, smoother: Smoother) -> None:
        self._body = body
        self._causes = causes
        self._dynamics = Dynamics(body, causes)
        noise = np.repeat([_FORCE_NOISE, _GYRO_NOISE, _SPEED_NOISE], [3, 3, len(body.dofs)])
        self._speed_noise = _SPEED_NOISE * smoother.mean_gain
        self._acceleration_noise = noise * np.repeat([smoother.mean_gain, smoother.rate_gain], [3, len(noise) - 3])

    def check(self, moments: Moments, mismatch: Array, wanted: Array, held: Array) -> Balanced:
        """Of the (B, N) `wanted` moments. The others' values mean nothing.

        On the base of a robot that is `held`, (B,), any wrench may act. That leaves the equations of the free limbs.
        """
        body = self._body
        acceleration = np.concatenate([moments.specific_force, moments.spin_rate, moments.acceleration], axis=-1)
        rigid = self._dynamics.rigid(moments, acceleration, mismatch, wanted)
        by_pull = self._by_pull(moments)
        residual = rigid.needed.copy()
        residual[..., :6] += rotate(by_pull, self._pull(mismatch)[:, None])
        residual[..., 6:] += self._losses(moments, mismatch) - self._motor_torque(moments, mismatch)
        stance = find_stance(body, moments, rigid, residual[..., 6:])

        acceleration_noise = self._acceleration_noise / np.sqrt(np.maximum(moments.samples, 1))[..., None]
        contact_noise = np.where(stance.swinging[..., None], 0.0, body.weight * _CONTACT_SPREAD)
        by_acceleration = rigid.inertia.copy()
        by_acceleration[..., 6:, 6:] += np.diag(body.armature)
        by_acceleration *= acceleration_noise[..., None, :]
        by_contact = (rigid.foot_jacobian * contact_noise[..., None]).reshape(*wanted.shape, 12, -1).swapaxes(-1, -2)
        speed_variance = self._speed_noise**2 / np.maximum(moments.samples, 1)[..., None]
        by_speed = self._by_speed(moments, mismatch)
        model_error = self._error(moments, mismatch)
        variance = model_error.copy()
        # A harness that lifts may as well pull sideways, or twist.
        lift = mismatch[:, self._causes["lift"]].clip(0, None)
        variance[..., :6] *= (1 + _HARNESS_ERROR * lift[..., None] / _BASE_ERROR) ** 2
        variance[held, :, :6] = (body.weight * _CONTACT_SPREAD) ** 2
        variance[..., 6:] += by_speed**2 * speed_variance
        whitener = _whitener(np.concatenate([by_acceleration, by_contact], axis=-1), variance, wanted)
        residual = rotate(whitener, residual)

        # The slopes are taken at the most likely accelerations. At the measured ones, their noise would be in both
        # the slope and the residual, and would bias the estimate.
        blame = unrotate(whitener, residual)
        acceleration = acceleration - acceleration_noise * unrotate(by_acceleration, blame)
        wrenches = contact_noise * unrotate(by_contact, blame).reshape(contact_noise.shape)
        local = unrotate(rigid.foot_rotation[..., None, :, :], wrenches.reshape(*wanted.shape, 2, 2, 3))
        by_angle, by_load = self._dynamics.slopes(
            moments, acceleration, local.reshape(wrenches.shape), mismatch, wanted
        )

        speed_error = speed_variance * by_speed * blame[..., 6:]
        torque_error = (model_error * blame)[..., 6:] / np.maximum(self._strength(mismatch), _WEAKEST)
        torque_error += body.profile.kd * speed_error
        likely = replace(
            moments,
            velocity=moments.velocity - speed_error,
            acceleration=acceleration[..., 6:],
            direction=moments.direction - moments.direction_by_speed * speed_error,
            torque=moments.torque + torque_error,
            torque_rate=moments.torque_rate + body.profile.kd * (moments.acceleration - acceleration[..., 6:]),
        )
        slope = self._motor_slopes(likely, mismatch)
        causes = self._causes
        slope[..., causes["zero"]] = -by_angle
        slope[..., causes["flex"]] -= by_angle @ (moments.torque / body.profile.torque_limit)[..., None]
        slope[..., causes["tilt"]] = rigid.inertia[..., :3] @ -skew(GRAVITY * moments.world[:, :, 2])[..., :2]
        slope[..., self._dynamics.load_places] = by_load
        slope[..., :6, causes["pull"]] = by_pull[..., :2]
        slope[..., :6, causes["lift"]] = by_pull[..., 2:]
        equations = residual.shape[-1] - 6 * ((~stance.swinging).sum(axis=-1) + held[:, None])
        misfit = np.square(residual).sum(axis=-1) / np.maximum(equations, 1)
        return Balanced(residual, whitener @ slope, misfit, rigid, stance)

    def _pull(self, mismatch: Array) -> Array:
        return np.hstack([mismatch[:, self._causes["pull"]], mismatch[:, self._causes["lift"]]])

    def _by_pull(self, moments: Moments) -> Array:
        """(B, N, 6, 3): the residual of one body weight forward, to the left and up, at the base's center of mass."""
        up = moments.world[:, :, 2]
        left = cross(up, np.array([1.0, 0.0, 0.0]))
        left /= np.linalg.norm(left, axis=-1, keepdims=True) + 1e-9
        forces = self._body.weight * np.stack([cross(left, up), left, up], axis=-1)
        return -np.concatenate([forces, skew(self._body.load_centers[0]) @ forces], axis=-2)

    def _friction(self, mismatch: Array) -> Array:
        return (self._body.friction + mismatch @ self._causes.friction.T * self._body.profile.torque_limit)[:, None]

    def _losses(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, J) the torque that goes into each joint's rotor, damping and friction."""
        body = self._body
        causes = self._causes
        each = mismatch[:, None]
        armature = (
            body.armature * (1 + each[..., causes["armature"]]) + body.profile.kd * each[..., causes["late_damping"]]
        )
        damping = body.damping + each @ causes.damping.T * body.profile.kp
        return (
            armature * moments.acceleration + damping * moments.velocity + self._friction(mismatch) * moments.direction
        )

    def _strength(self, mismatch: Array) -> Array:
        return (1 + mismatch @ self._causes.strength.T)[:, None]

    def _by_speed(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, J) the residual's slope in each joint's measured speed."""
        profile = self._body.profile
        damping = self._body.damping + (mismatch @ self._causes.damping.T)[:, None] * profile.kp
        return self._strength(mismatch) * profile.kd + damping + self._friction(mismatch) * moments.direction_by_speed

    def _lagged(self, moments: Moments, mismatch: Array) -> Array:
        return moments.torque - mismatch[:, None, self._causes["lag"]] * moments.torque_rate

    def _motor_torque(self, moments: Moments, mismatch: Array) -> Array:
        return self._strength(mismatch) * self._lagged(moments, mismatch)

    def _motor_slopes(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, V, causes), filled for the causes that lie in the joints."""
        body = self._body
        causes = self._causes
        profile = self._body.profile
        strength = self._strength(mismatch)
        acceleration = moments.acceleration
        slope = np.zeros((*moments.samples.shape, 6 + len(body.dofs), causes.size))
        joints = slope[..., 6:, :]
        each = np.arange(len(body.dofs))
        for shared, own, value in (
            ("strength", "joint_strength", -self._lagged(moments, mismatch)),
            ("friction", "joint_friction", profile.torque_limit * moments.direction),
            ("damping", "joint_damping", profile.kp * moments.velocity),
        ):
            joints[..., causes[shared].start] = joints[..., each, causes[own].start + each] = value
        joints[..., causes["leg_strength"]] = joints[..., causes["strength"]] * body.legs.T
        for name, value in {
            "delay": -strength * moments.torque_by_delay,
            "lag": strength * moments.torque_rate,
            "flex": -strength * moments.torque * moments.torque_growth,
            "armature": body.armature * acceleration,
            "late_damping": profile.kd * acceleration,
        }.items():
            joints[..., causes[name].start] = value
        return slope

    def _error(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, V) the variance of what the model leaves out."""
        body = self._body
        limit = self._body.profile.torque_limit
        at_stop = (moments.position < body.stops[0] + _NEAR_STOP_RAD) | (
            moments.position > body.stops[1] - _NEAR_STOP_RAD
        )
        joints = (_JOINT_ERROR * limit) ** 2 + (_TORQUE_ERROR * moments.torque) ** 2
        joints += (_SATURATED_ERROR * limit * moments.saturated) ** 2
        joints += self._friction(mismatch) ** 2 * (1 - moments.direction**2) / 2  # a joint that rests may stick
        base = np.repeat([1.0, body.height / 2], 3) * _BASE_ERROR * body.weight
        return np.concatenate(
            [np.broadcast_to(base**2, (*joints.shape[:2], 6)), np.where(at_stop, limit**2, joints)], -1
        )


def _whitener(noise: Array, variance: Array, wanted: Array) -> Array:
    """The inverse Cholesky factor of `noise noise^T + diag(variance)`, and zero for the moments that are not wanted."""
    whitener = np.zeros((*variance.shape, variance.shape[-1]))
    for at in zip(*np.nonzero(wanted), strict=True):
        factor, failed = lapack.dpotrf(noise[at] @ noise[at].T + np.diag(variance[at]), lower=True)
        if not failed:
            whitener[at] = lapack.dtrtri(factor, lower=True)[0]
    return whitener
