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
from biped_adapt.calibration.dynamics import Dynamics, RigidBodyTerms
from biped_adapt.calibration.moments import Moments, Smoother
from biped_adapt.calibration.stance import Stance, find_stance
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate, skew, unrotate
from biped_adapt.robot.signals import GRAVITY

# The noise of one sample on a walking robot.
_ACCELEROMETER_NOISE_M_S2 = 2.0
_GYRO_NOISE_RAD_S = 0.08
_JOINT_SPEED_NOISE_RAD_S = 0.11

# Standard deviations of what the model leaves out.
_ERROR_PER_LIMIT = 0.003  # in a joint, as a share of its torque limit
_ERROR_PER_TORQUE = 0.03  # in a joint, as a share of its torque
_SATURATION_ERROR = 0.1  # as a share of the limit: a mean over a period hides for how long the torque was clipped
_BASE_ERROR = 0.01  # on the base, in body weights
_HARNESS_ERROR = 0.5  # on the base, as a share of a harness's lift: it may as well pull sideways, or twist

# The standard deviation of an unknown wrench: forces in body weights, then moments in body weights times meters.
# It is vast, since any limit on the ground's force would favor a lighter robot.
_CONTACT_SPREAD = np.array([10.0, 10.0, 30.0, 2.0, 2.0, 2.0])
_NEAR_STOP_RAD = 0.06  # a joint that may lean on its hard stop tells nothing
_LEAST_STRENGTH = 0.3  # by which a torque's error is divided, so that a dead motor's stays bounded


@dataclass(frozen=True)
class BalanceCheck:
    """How far the forces are from adding up, at the believed mismatch."""

    residual: Array  # (B, N, V) whitened
    slope: Array  # (B, N, V, P) of that in the mismatch
    misfit: Array  # (B, N) the residual's mean square over the equations that are left. Noise alone makes it 1
    rigid: RigidBodyTerms
    stance: Stance


@dataclass(frozen=True)
class _Noise:
    """The sources of the residual's noise. Each `by_` is the residual's derivative in one of them."""

    acceleration_spread: Array  # (B, N, V)
    by_acceleration: Array  # (B, N, V, V) for one standard deviation
    contact_spread: Array  # (B, N, 2, 6)
    by_contact: Array  # (B, N, V, 12) for one standard deviation
    speed_variance: Array  # (B, N, 1)
    by_speed: Array  # (B, N, J) each joint's in its own measured speed
    model_variance: Array  # (B, N, V) of what the model leaves out


class Balance:
    """Generalized forces have the base's six rows first, and then the joints'. A `mismatch` is (B, P)."""

    def __init__(self, body: Body, causes: Causes, smoother: Smoother) -> None:
        self._body = body
        self._causes = causes
        self._dynamics = Dynamics(body, causes)

        # What the smoothing leaves of the noise, if there is one sample in each period.
        self._speed_noise = _JOINT_SPEED_NOISE_RAD_S * smoother.mean_noise_gain
        self._acceleration_noise = np.concatenate(
            [
                np.full(3, _ACCELEROMETER_NOISE_M_S2 * smoother.mean_noise_gain),
                np.full(3, _GYRO_NOISE_RAD_S * smoother.rate_noise_gain),
                np.full(len(body.dofs), _JOINT_SPEED_NOISE_RAD_S * smoother.rate_noise_gain),
            ]
        )

    def check(self, moments: Moments, mismatch: Array, usable: Array, suspended: Array) -> BalanceCheck:
        """Of the (B, N) `usable` moments. The others' values mean nothing.

        On the base of a robot that is `suspended`, (B,), any wrench may act. That leaves the free limbs' equations.
        """
        acceleration = np.concatenate(
            [moments.specific_force, moments.angular_acceleration, moments.acceleration], axis=-1
        )
        rigid = self._dynamics.rigid_body_terms(moments, acceleration, mismatch, usable)
        by_pull = self._by_pull(moments)
        unexplained = rigid.required_force.copy()
        unexplained[..., :6] += rotate(by_pull, self._pull(mismatch)[:, None])
        unexplained[..., 6:] += self._losses(moments, mismatch) - self._motor_torque(moments, mismatch)
        stance = find_stance(self._body, moments, rigid, unexplained[..., 6:])

        noise = self._noise(moments, mismatch, rigid, stance)
        whitener = self._whitener(noise, mismatch, usable, suspended)
        residual = rotate(whitener, unexplained)

        # The slope is taken at the most likely motion. At the measured one, the same noise would be in both the slope
        # and the residual, and would bias the estimate.
        multipliers = unrotate(whitener, residual)
        acceleration, wrenches = _most_likely_motion(acceleration, rigid, noise, multipliers)
        by_angle, by_load = self._dynamics.slopes(moments, acceleration, wrenches, mismatch, usable)
        denoised = self._most_likely_joints(moments, mismatch, acceleration[..., 6:], noise, multipliers)
        slope = self._motor_slopes(denoised, mismatch)
        self._fill_body_slopes(slope, moments, rigid, by_angle, by_load, by_pull)

        misfit = _misfit(residual, stance, suspended)
        return BalanceCheck(residual, whitener @ slope, misfit, rigid, stance)

    # The terms of the equation.

    def _pull(self, mismatch: Array) -> Array:
        """(B, 3) the outside force forward, to the left and up, in body weights."""
        return np.hstack([mismatch[:, self._causes["pull"]], mismatch[:, self._causes["lift"]]])

    def _by_pull(self, moments: Moments) -> Array:
        """(B, N, 6, 3): the residual of one body weight forward, to the left and up, at the base's center of mass."""
        up = moments.up_b
        left = cross(up, np.array([1.0, 0.0, 0.0]))
        left /= np.linalg.norm(left, axis=-1, keepdims=True) + 1e-9
        forward = cross(left, up)

        forces = self._body.weight * np.stack([forward, left, up], axis=-1)
        torques = skew(self._body.load_centers[0]) @ forces
        return -np.concatenate([forces, torques], axis=-2)

    def _strength(self, mismatch: Array) -> Array:
        """(B, 1, J) each motor's torque over the one that is asked of it."""
        return (1 + mismatch @ self._causes.strength.T)[:, None]

    def _friction(self, mismatch: Array) -> Array:
        """(B, 1, J) the dry friction in N m."""
        excess = mismatch @ self._causes.friction.T * self._body.profile.torque_limit
        return (self._body.friction + excess)[:, None]

    def _losses(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, J) the torque that goes into each joint's rotor, damping and friction."""
        body = self._body
        causes = self._causes
        rotor = body.armature * (1 + mismatch[:, None, causes["armature"]])
        inertia = rotor + body.profile.kd * mismatch[:, None, causes["late_damping"]]
        damping = body.damping + mismatch[:, None] @ causes.damping.T * body.profile.kp
        friction_torque = self._friction(mismatch) * moments.friction_direction
        return inertia * moments.acceleration + damping * moments.velocity + friction_torque

    def _lagged_torque(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, J) the PD law's torque behind a slow torque loop, to the first order."""
        return moments.torque - mismatch[:, None, self._causes["lag"]] * moments.torque_rate

    def _motor_torque(self, moments: Moments, mismatch: Array) -> Array:
        return self._strength(mismatch) * self._lagged_torque(moments, mismatch)

    # Its noise.

    def _noise(self, moments: Moments, mismatch: Array, rigid: RigidBodyTerms, stance: Stance) -> _Noise:
        body = self._body
        samples = np.maximum(moments.samples, 1)[..., None]

        acceleration_spread = self._acceleration_noise / np.sqrt(samples)
        by_acceleration = rigid.mass_matrix.copy()
        by_acceleration[..., 6:, 6:] += np.diag(body.armature)
        by_acceleration *= acceleration_spread[..., None, :]

        contact_spread = np.where(stance.swinging[..., None], 0.0, body.weight * _CONTACT_SPREAD)
        by_foot = rigid.foot_jacobian * contact_spread[..., None]
        return _Noise(
            acceleration_spread=acceleration_spread,
            by_acceleration=by_acceleration,
            contact_spread=contact_spread,
            by_contact=by_foot.reshape(*moments.samples.shape, 12, -1).swapaxes(-1, -2),
            speed_variance=self._speed_noise**2 / samples,
            by_speed=self._by_speed(moments, mismatch),
            model_variance=self._model_variance(moments, mismatch),
        )

    def _by_speed(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, J) a joint's measured speed enters the PD law, the damping and the friction."""
        profile = self._body.profile
        damping = self._body.damping + (mismatch @ self._causes.damping.T)[:, None] * profile.kp
        through_friction = self._friction(mismatch) * moments.friction_direction_by_speed
        return self._strength(mismatch) * profile.kd + damping + through_friction

    def _model_variance(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, V) of what the model leaves out."""
        body = self._body
        limit = body.profile.torque_limit
        joints = (_ERROR_PER_LIMIT * limit) ** 2 + (_ERROR_PER_TORQUE * moments.torque) ** 2
        joints += (_SATURATION_ERROR * limit * moments.saturated) ** 2
        joints += self._friction(mismatch) ** 2 * (1 - moments.friction_direction**2) / 2  # a resting joint may stick

        near_lower_stop = moments.position < body.stops[0] + _NEAR_STOP_RAD
        near_upper_stop = moments.position > body.stops[1] - _NEAR_STOP_RAD
        joints = np.where(near_lower_stop | near_upper_stop, limit**2, joints)

        lever_m = body.height / 2
        base_spread = np.repeat([1.0, lever_m], 3) * _BASE_ERROR * body.weight
        base = np.broadcast_to(base_spread**2, (*joints.shape[:2], 6))
        return np.concatenate([base, joints], axis=-1)

    def _whitener(self, noise: _Noise, mismatch: Array, usable: Array, suspended: Array) -> Array:
        """(B, N, V, V) the inverse Cholesky factor of the residual's covariance. Zero for a moment that is unusable."""
        lift = mismatch[:, self._causes["lift"]].clip(0, None)
        diagonal = noise.model_variance.copy()
        diagonal[..., :6] *= (1 + _HARNESS_ERROR * lift[..., None] / _BASE_ERROR) ** 2
        diagonal[suspended, :, :6] = (self._body.weight * _CONTACT_SPREAD) ** 2
        diagonal[..., 6:] += noise.by_speed**2 * noise.speed_variance
        correlated = np.concatenate([noise.by_acceleration, noise.by_contact], axis=-1)

        whitener = np.zeros((*diagonal.shape, diagonal.shape[-1]))
        for at in zip(*np.nonzero(usable), strict=True):
            covariance = correlated[at] @ correlated[at].T + np.diag(diagonal[at])
            factor, failed = lapack.dpotrf(covariance, lower=True)
            if not failed:
                whitener[at] = lapack.dtrtri(factor, lower=True)[0]
        return whitener

    # Its slope in the mismatch.

    def _most_likely_joints(
        self, moments: Moments, mismatch: Array, joint_acceleration: Array, noise: _Noise, multipliers: Array
    ) -> Moments:
        """The moments, less the noise that is most likely in the joints' signals. See `_most_likely_motion`."""
        kd = self._body.profile.kd
        speed_error = noise.speed_variance * noise.by_speed * multipliers[..., 6:]
        model_error = (noise.model_variance * multipliers)[..., 6:]
        torque_error = model_error / np.maximum(self._strength(mismatch), _LEAST_STRENGTH)
        torque_error += kd * speed_error
        return replace(
            moments,
            velocity=moments.velocity - speed_error,
            acceleration=joint_acceleration,
            friction_direction=moments.friction_direction - moments.friction_direction_by_speed * speed_error,
            torque=moments.torque + torque_error,
            torque_rate=moments.torque_rate + kd * (moments.acceleration - joint_acceleration),
        )

    def _motor_slopes(self, moments: Moments, mismatch: Array) -> Array:
        """(B, N, V, P), filled for the causes that lie in the joints."""
        body = self._body
        causes = self._causes
        profile = body.profile
        slope = np.zeros((*moments.samples.shape, 6 + len(body.dofs), causes.size))
        joint_rows = slope[..., 6:, :]
        joints = np.arange(len(body.dofs))

        # These have one cause that all joints share, and one for each joint.
        for shared, own, derivative in (
            ("strength", "joint_strength", -self._lagged_torque(moments, mismatch)),
            ("friction", "joint_friction", profile.torque_limit * moments.friction_direction),
            ("damping", "joint_damping", profile.kp * moments.velocity),
        ):
            joint_rows[..., causes[shared].start] = derivative
            joint_rows[..., joints, causes[own].start + joints] = derivative
        joint_rows[..., causes["leg_strength"]] = joint_rows[..., causes["strength"]] * body.legs.T

        strength = self._strength(mismatch)
        joint_rows[..., causes["delay"].start] = -strength * moments.torque_by_delay
        joint_rows[..., causes["lag"].start] = strength * moments.torque_rate
        joint_rows[..., causes["flex"].start] = -strength * moments.torque * moments.log_torque_by_flex
        joint_rows[..., causes["armature"].start] = body.armature * moments.acceleration
        joint_rows[..., causes["late_damping"].start] = profile.kd * moments.acceleration
        return slope

    def _fill_body_slopes(
        self, slope: Array, moments: Moments, rigid: RigidBodyTerms, by_angle: Array, by_load: Array, by_pull: Array
    ) -> None:
        """Adds to `slope` the causes that act through the links: wrong angles, a tilted IMU, loads and pulls."""
        causes = self._causes
        torque_share = moments.torque / self._body.profile.torque_limit
        gravity_by_tilt = -skew(GRAVITY * moments.up_b)[..., :2]

        slope[..., causes["zero"]] = -by_angle
        slope[..., causes["flex"]] -= by_angle @ torque_share[..., None]
        slope[..., causes["tilt"]] = rigid.mass_matrix[..., :3] @ gravity_by_tilt
        slope[..., self._dynamics.load_indices] = by_load
        slope[..., :6, causes["pull"]] = by_pull[..., :2]
        slope[..., :6, causes["lift"]] = by_pull[..., 2:]


def _most_likely_motion(
    measured_acceleration: Array, rigid: RigidBodyTerms, noise: _Noise, multipliers: Array
) -> tuple[Array, Array]:
    """The (B, N, V) accelerations, and the ground's (B, N, 2, 6) wrenches in the feet's own frames.

    The Lagrange `multipliers` are `covariance^-1 residual`. A noise n that adds G n to the residual is most likely

        n = Var(n) G^T multipliers
    """
    acceleration_error = noise.acceleration_spread * unrotate(noise.by_acceleration, multipliers)
    wrenches_b = noise.contact_spread * unrotate(noise.by_contact, multipliers).reshape(noise.contact_spread.shape)

    forces_and_torques_b = wrenches_b.reshape(*wrenches_b.shape[:-1], 2, 3)
    in_foot_frames = unrotate(rigid.foot_rotation[..., None, :, :], forces_and_torques_b)
    return measured_acceleration - acceleration_error, in_foot_frames.reshape(wrenches_b.shape)


def _misfit(residual: Array, stance: Stance, suspended: Array) -> Array:
    """(B, N) the squared residual for each equation that is left. Each unknown wrench uses up six."""
    unknown_wrenches = np.count_nonzero(~stance.swinging, axis=-1) + np.where(suspended[:, None], 1, 0)
    equations = residual.shape[-1] - 6 * unknown_wrenches
    return np.square(residual).sum(axis=-1) / np.maximum(equations, 1)
