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

# The shares that are undone. Too much of either makes a joint ring, and too little only leaves some of the mismatch.
_DELAY_SHARE = 0.7
_FRICTION_SHARE = 0.7
_USUAL_DELAY_S = 0.005  # that a healthy robot's sensors seem to have. Leading it only adds noise, and topples some
_SLIDING_RAD_S = 0.3  # the speed at which most of the friction is fed forward

_LEAST_STRENGTH = 0.1  # only keeps a logarithm finite: the compensation's limits are far tighter
_DEAD_STRENGTH = 0.2  # up to which nothing is done: more gain would only heat a motor that is dead or blocked
_WEAK_STRENGTH = 0.35  # from which a motor gets its whole remedy
_LEAST_LOAD = -0.05  # as a share of the mass. So much is the usual error of a load that is estimated
_LARGEST_ARM_FACTOR = 2.0  # on a loaded arm's gains, which must not ring when the load is dropped
_LEAST_TOTAL_FOOT_LOAD = 0.5  # body weights. With less on both feet together, the stance's feed-forward fades

# The legs' angles follow from a foot's motion by damped least squares. Weights are for its x, y, z and three angles.
_STANCE_WEIGHTS = np.array([1.0, 1.0, 0.3, 0.3, 0.3, 0.3])  # under a load, its place counts more than height and turn
_STANCE_DAMPING_M = 0.02  # keeps the pseudo-inverse of a straight leg bounded
_SLOPE_WEIGHTS = np.array([1.0, 1.0, 1.0, 0.1, 0.1, 0.1])  # m for each rad: on a slope, the place counts far more
_SLOPE_DAMPING_M = 0.015  # likewise

# The policy adapts to a slope in part by itself, and the whole of either remedy topples robots.
_SLOPE_TURN_SHARE = 0.5  # of the slope, by which the soles turn
_SLOPE_RISE_SHARE = 0.45  # of the height between the feet, which the legs take up

_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Remedy:
    """For one mismatch. An effort is a feed-forward, as a share of the joint's torque limit."""

    steady: Compensation  # all that does not depend on the phase of the stride
    support: Array  # (B, 2, J) the effort that a moved foot takes while it carries the robot
    friction: Array  # (B, J) the effort against a sliding joint's friction
    effort_per_nm: Array  # (B, J) that makes a motor give one N m

    def at(self, motion: Motion, hand_load_nm: Array) -> Compensation:
        """For that period. `hand_load_nm` (B, J) is the torque that holds up what is in the hands."""
        load = motion.foot_load.clip(0, None)
        share_by_foot = load / np.maximum(load.sum(axis=1, keepdims=True), _LEAST_TOTAL_FOOT_LOAD)

        effort = (share_by_foot[..., None] * self.support).sum(axis=1)
        effort += self.friction * np.tanh(motion.velocity / _SLIDING_RAD_S)
        effort += self.effort_per_nm * hand_load_nm
        return replace(self.steady, effort=self.steady.effort + effort)

    def without(self, joints: Array) -> "Remedy":
        """With no change to the gains or the torque of those joints, a (B, J) mask."""
        steady = replace(
            self.steady,
            log_gain=np.where(joints, 0.0, self.steady.log_gain),
            damping=np.where(joints, 0.0, self.steady.damping),
            effort=np.where(joints, 0.0, self.steady.effort),
        )
        return Remedy(
            steady,
            support=np.where(joints[:, None], 0.0, self.support),
            friction=np.where(joints, 0.0, self.friction),
            effort_per_nm=np.where(joints, 0.0, self.effort_per_nm),
        )


class Remedies:
    """Works out one robot's `Remedy` for any mismatch. A `stance` is a (B, J) change of the default pose, in rad."""

    def __init__(self, body: Body, causes: Causes) -> None:
        self._body = body
        self._causes = causes
        self._stance_by_shift = np.zeros((len(body.dofs), 2))
        self._stance_by_slope = np.zeros((len(body.dofs), 3))
        feet_b = body.standing.position_b[0]
        for jacobian, leg, foot_b in zip(body.standing.jacobian_b[0], body.legs, feet_b, strict=True):
            self._stance_by_shift[leg] = _leg_by_shift(jacobian[:, leg])
            self._stance_by_slope[leg] = _leg_on_slope(jacobian[:, leg], foot_b - feet_b.mean(axis=0))

    def of(self, mismatch: Array, arms_moment_b: Array | float = 0.0, arm_inertia: Array | float = 1.0) -> Remedy:
        """For a (B, P) mismatch. The others are `Carrying`'s `center_moment` and `inertia_factor`."""
        causes = self._causes
        profile = self._body.profile
        strength = np.maximum(1 + mismatch @ causes.strength.T, _LEAST_STRENGTH)
        remedied_share = np.interp(strength, (_DEAD_STRENGTH, _WEAK_STRENGTH), (0.0, 1.0))
        effort_per_nm = remedied_share / (strength * profile.torque_limit)

        mass_factor = self._mass_factor(mismatch)
        load_factor = np.where(self._body.bears_weight, mass_factor, np.minimum(arm_inertia, _LARGEST_ARM_FACTOR))
        moment_b = mismatch @ causes.center_moment.T + arms_moment_b
        center_shift_b = moment_b[:, :2] / mass_factor
        stance = center_shift_b @ self._stance_by_shift.T

        excess_damping = mismatch @ causes.damping.T * profile.kp
        excess_friction = (mismatch @ causes.friction.T).clip(0, None)
        excess_delay_s = mismatch[:, causes["delay"].start] - _USUAL_DELAY_S
        steady = Compensation(
            filtered=np.ones(len(mismatch)),
            imu_tilt=mismatch[:, causes["tilt"]],
            gyro_bias=mismatch[:, causes["gyro_bias"]],
            lead=np.clip(_DELAY_SHARE * excess_delay_s, 0.0, LONGEST_LEAD_S),
            zero=mismatch[:, causes["zero"]],
            stance=stance,
            log_gain=np.log(load_factor / strength) * remedied_share,
            damping=excess_damping / np.maximum(load_factor * profile.kd, 1e-6),
            effort=self._trunk_torque(mismatch) * effort_per_nm,
        )
        support = self._support_torque(stance) * (mass_factor * effort_per_nm)[:, None]
        friction = _FRICTION_SHARE * excess_friction * remedied_share / strength
        return Remedy(steady, support, friction, effort_per_nm)

    def on_ground(self, remedy: Remedy, slope_b: Array, vertical_error_b: Array) -> Remedy:
        """With what the ground calls for. Both turns are as in `Ground`."""
        imu_tilt = remedy.steady.imu_tilt + vertical_error_b[:, :2]
        stance = remedy.steady.stance + slope_b @ self._stance_by_slope.T
        return replace(remedy, steady=replace(remedy.steady, imu_tilt=imu_tilt, stance=stance))

    def _mass_factor(self, mismatch: Array) -> Array:
        """(B, 1) the weight on the legs, over the described robot's.

        The legs do not bear a load that a harness carries. And a harness never lowers the gains: it may let go.
        """
        load = mismatch @ self._causes.added_mass[:, None]
        lift = mismatch[:, self._causes["lift"]].clip(0, None)
        return 1 + np.maximum(load - lift, np.clip(load, _LEAST_LOAD, 0))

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
        wrenches = np.concatenate([mismatch[:, causes["load"], None] * _UP, cross(moments_b, _UP)], axis=-1)
        return body.weight * np.einsum("bsw,swj->bj", wrenches, body.load_jacobians_b)


def _leg_by_shift(jacobian: Array) -> Array:
    """(L, 2) a leg's angles for each meter that its foot moves along x and y. `jacobian` (6, L) is the foot's."""
    weighted = _STANCE_WEIGHTS[:, None] * jacobian
    normal = weighted.T @ weighted + _STANCE_DAMPING_M**2 * np.eye(jacobian.shape[1])
    return np.linalg.solve(normal, weighted[:2].T)


def _leg_on_slope(jacobian: Array, foot_b: Array) -> Array:
    """(L, 3) a leg's angles for each radian by which the ground turns about the middle between the feet.

    `jacobian` (6, L) is the foot's, and `foot_b` its place from that middle. A leg turns its sole only as far as it
    can without moving it, so one with no ankle roll keeps its place.
    """
    motion = np.zeros((6, 3))
    motion[2] = _SLOPE_RISE_SHARE * cross(foot_b, _UP)
    motion[3:] = _SLOPE_TURN_SHARE * np.eye(3)

    weighted = _SLOPE_WEIGHTS[:, None] * jacobian
    normal = weighted.T @ weighted + _SLOPE_DAMPING_M**2 * np.eye(jacobian.shape[1])
    return np.linalg.solve(normal, weighted.T @ (_SLOPE_WEIGHTS[:, None] * motion))
