"""What undoes a mismatch, so that the policy meets the robot that it was trained on.

| Cause                    | In what is sensed        | In what is sent                                     |
|--------------------------|--------------------------|-----------------------------------------------------|
| IMU tilt, gyro bias      | taken out                |                                                     |
| joint zeros              | taken from the angles    | added to the targets                                |
| strength s, added mass p |                          | kp and kd times (1 + p) / s                         |
| a moved center of mass   | the stance is taken out  | the feet move under it, and their load is fed ahead |
| a load in a hand         |                          | its weight is fed forward; the arm's gains rise     |
| joint damping, friction  |                          | taken from kd; fed forward                          |
| delay                    | the posture is led ahead |                                                     |
| the ground's slope       | the stance is taken out  | the soles turn toward it; the uphill leg shortens   |
| a wandering vertical     | taken out                |                                                     |
"""

from dataclasses import dataclass, replace

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross, rotate
from biped_adapt.robot.compensation import LONGEST_LEAD_S
from biped_adapt.robot.signals import Compensation, Motion

# Too much of either makes a joint ring, and too little only leaves some of the mismatch.
_DELAY_SHARE, _FRICTION_SHARE = 0.7, 0.7
_USUAL_DELAY_S = 0.005  # that a healthy robot's sensors seem to have. Leading it only adds noise, and topples some
_SLIDING_RAD_S = 0.3  # the speed at which most of the friction is fed forward
_WEAKEST = 0.1  # strength. It only keeps a logarithm finite: the compensation's limits are far tighter
_LIGHTEST = -0.05  # load, as a share of the mass. So much is the usual error of one that is estimated
_DEAD_TO_WEAK = 0.2, 0.35  # strengths. More gain would only heat a motor that is dead or blocked
_FOOT_WEIGHTS = np.array([1.0, 1.0, 0.3, 0.3, 0.3, 0.3])  # a foot's place counts more than its height and turn
_LARGEST_ARM_FACTOR = 2.0  # on a loaded arm's gains, which must not ring when the load is dropped
_STANCE_DAMPING_M = 0.02  # keeps the pseudo-inverse of a straight leg bounded
# Of a slope that the soles turn by, and of the height between the feet that the legs take up. The policy does some of
# each itself, and the whole of either topples robots.
_SLOPE_TURN_SHARE, _SLOPE_RISE_SHARE = 0.5, 0.45
_SOLE_WEIGHTS = np.array([1.0, 1.0, 1.0, 0.1, 0.1, 0.1])  # m for each rad: on a slope, the place counts far more
_SOLE_DAMPING_M = 0.015


@dataclass(frozen=True)
class Remedy:
    """For one mismatch. Torques are shares of each joint's limit."""

    steady: Compensation  # all that does not depend on the moment of the stride
    support: Array  # (B, 2, J) the torque that a moved foot takes while it carries the robot
    friction: Array  # (B, J)
    per_torque: Array  # (B, J) the share that makes a motor give one N m

    def at(self, motion: Motion, carried_nm: Array) -> Compensation:
        """`carried_nm` (B, J) holds up what is in the hands."""
        load = motion.foot_load.clip(0, None)
        share = load / np.maximum(load.sum(axis=1, keepdims=True), 0.5)
        effort = (share[..., None] * self.support).sum(axis=1)
        effort += self.friction * np.tanh(motion.velocity / _SLIDING_RAD_S)
        effort += self.per_torque * carried_nm
        return replace(self.steady, effort=self.steady.effort + effort)


class Remedies:
    def __init__(self, body: Body, causes: Causes) -> None:
        self._body = body
        self._causes = causes
        self._stance_by_shift = np.zeros((len(body.dofs), 2))
        self._stance_by_slope = np.zeros((len(body.dofs), 3))
        feet_b = body.standing.position_b[0]
        for jacobian, leg, foot_b in zip(body.standing.jacobian_b[0], body.legs, feet_b, strict=True):
            weighted = _FOOT_WEIGHTS[:, None] * jacobian[:, leg]
            normal = weighted.T @ weighted + _STANCE_DAMPING_M**2 * np.eye(leg.sum())
            self._stance_by_shift[leg] = np.linalg.solve(normal, weighted[:2].T)
            self._stance_by_slope[leg] = _leg_on_slope(jacobian[:, leg], foot_b - feet_b.mean(axis=0))

    def of(self, mismatch: Array, arms_moment_b: Array | float = 0.0, arm_inertia: Array | float = 1.0) -> Remedy:
        """`arms_moment_b` and `arm_inertia` are `Carrying`'s `center_moment` and `inertia_factor`."""
        body = self._body
        causes = self._causes
        profile = self._body.profile
        strength = np.maximum(1 + mismatch @ causes.strength.T, _WEAKEST)
        # The legs do not feel a load that a harness carries. And a harness never lowers the gains: it may let go.
        load = mismatch @ causes.added_mass[:, None]
        heavier = 1 + np.maximum(load - mismatch[:, causes["lift"]].clip(0, None), np.clip(load, _LIGHTEST, 0))
        burden = np.where(body.carrying.any(axis=0), heavier, np.minimum(arm_inertia, _LARGEST_ARM_FACTOR))
        moment_b = mismatch @ causes.center_moment.T + arms_moment_b
        stance = (moment_b[:, :2] / heavier) @ self._stance_by_shift.T
        own_damping = mismatch @ causes.damping.T * profile.kp
        working = np.interp(strength, _DEAD_TO_WEAK, (0.0, 1.0))
        per_torque = working / (strength * profile.torque_limit)
        steady = Compensation(
            filtered=np.ones(len(mismatch)),
            imu_tilt=mismatch[:, causes["tilt"]],
            gyro_bias=mismatch[:, causes["gyro_bias"]],
            lead=np.clip(_DELAY_SHARE * (mismatch[:, causes["delay"].start] - _USUAL_DELAY_S), 0.0, LONGEST_LEAD_S),
            zero=mismatch[:, causes["zero"]],
            stance=stance,
            log_gain=np.log(burden / strength) * working,
            damping=own_damping / np.maximum(burden * profile.kd, 1e-6),
            effort=self._trunk_torque(mismatch) * per_torque,
        )
        support = self._support_torque(stance) * (heavier * per_torque)[:, None]
        friction = _FRICTION_SHARE * (mismatch @ causes.friction.T).clip(0, None) * working / strength
        return Remedy(steady, support, friction, per_torque)

    def on_ground(self, remedy: Remedy, slope_b: Array, vertical_error_b: Array) -> Remedy:
        """With what the ground calls for. Both turns are as in `Ground`."""
        imu_tilt = remedy.steady.imu_tilt + vertical_error_b[:, :2]
        stance = remedy.steady.stance + slope_b @ self._stance_by_slope.T
        return replace(remedy, steady=replace(remedy.steady, imu_tilt=imu_tilt, stance=stance))

    def _support_torque(self, stance: Array) -> Array:
        """A leg that carries the weight W takes the torque -W J_z(q). This is (B, 2, J) what the stance adds to it."""
        body = self._body
        pose = body.profile.default_pose + stance
        moved = body.kinematics.legs(pose, np.zeros_like(pose), np.zeros((len(pose), 3))).jacobian_b
        return -body.weight * (moved - body.standing.jacobian_b)[:, :, 2]

    def _trunk_torque(self, mismatch: Array) -> Array:
        """(B, J) what a waist takes to hold up a load beyond it."""
        body = self._body
        causes = self._causes
        moments_b = rotate(body.load_rotations_b, mismatch[:, causes["load_moment"]].reshape(len(mismatch), -1, 3))
        up = np.array([0.0, 0.0, 1.0])
        wrenches = np.concatenate([mismatch[:, causes["load"], None] * up, cross(moments_b, up)], axis=-1)
        return body.weight * np.einsum("bsw,swj->bj", wrenches, body.load_jacobians_b)


def _leg_on_slope(jacobian: Array, foot_b: Array) -> Array:
    """(L, 3) a leg's angles for each radian by which the ground turns about the middle between the feet.

    `jacobian` (6, L) is the foot's, and `foot_b` its place from that middle. A leg turns its sole only as far as it
    can without moving it, so one with no ankle roll keeps its place.
    """
    motion = np.zeros((6, 3))
    motion[2] = _SLOPE_RISE_SHARE * cross(foot_b, np.array([0.0, 0.0, 1.0]))
    motion[3:] = _SLOPE_TURN_SHARE * np.eye(3)
    weighted = _SOLE_WEIGHTS[:, None] * jacobian
    normal = weighted.T @ weighted + _SOLE_DAMPING_M**2 * np.eye(jacobian.shape[1])
    return np.linalg.solve(normal, weighted.T @ (_SOLE_WEIGHTS[:, None] * motion))
