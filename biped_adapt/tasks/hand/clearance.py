"""Keeps an arm clear of the body, as a constraint of the inverse kinematics.

The body is three capsules: the trunk with the head, and each thigh as it is in the default pose. Points along the arm
may close only a share of their distance d from a capsule in one step (a velocity damper; Faverjon and Tournassoud,
1987). With n the direction away from the capsule and J the point's Jacobian,

    -n^T J dq <= share (d - radius)
"""

import numpy as np
import pink
import pinocchio as pin
from pink.limits import Limit

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile

_CLOSING_SHARE = 0.5
# As shares of the leg's length, from the base to the feet. They give a G1 0.14, 0.10 and 0.25 m.
_TRUNK_RADIUS, _THIGH_RADIUS, _HEAD_ABOVE_SHOULDER = 0.19, 0.13, 0.33
_FREE_SHARE = 0.92  # of the resting arm's distance, the most that a radius may be
_SHOULDER_SHARE = 0.35  # of the arm's length. A joint nearer to the trunk than that cannot keep away from it


class Clearance(Limit):
    """Points and capsules are in the frame of the arm's mount."""

    def __init__(self, profile: Profile, kinematics: ArmKinematics, resting: pink.Configuration, hand: str) -> None:
        model = resting.model
        self._hand = model.getFrameId(hand)
        chain_m = np.array([*(pose.translation for pose in list(resting.data.oMi)[1:]), self._hand_m(resting)])
        along_m = np.cumsum(np.linalg.norm(np.diff(chain_m, axis=0), axis=1))
        self._joints = (2 + np.flatnonzero(along_m[:-1] > _SHOULDER_SHARE * along_m[-1])).tolist()
        self._starts, self._spans, radii = _capsules(profile, kinematics, chain_m[0])
        if (given := kinematics.arm.clearance_m) is not None:
            radii = radii * given / radii[0]
        self.radii = np.minimum(radii, _FREE_SHARE * self.distances(resting).min(axis=0))

    def distances(self, configuration: pink.Configuration) -> Array:
        """(points, capsules), from each capsule's axis."""
        return np.linalg.norm(self._away(self._points(configuration)), axis=-1)

    def compute_qp_inequalities(self, configuration: pink.Configuration, dt: float) -> tuple[Array, Array]:
        """G and h of `G dq <= h`. A point that is too near already, as `arm_command` can put it, may only leave."""
        model = configuration.model
        data = configuration.data
        jacobians = [pin.getJointJacobian(model, data, joint, pin.LOCAL_WORLD_ALIGNED) for joint in self._joints]
        jacobians.append(pin.getFrameJacobian(model, data, self._hand, pin.LOCAL_WORLD_ALIGNED))
        away = self._away(self._points(configuration))
        distance = np.linalg.norm(away, axis=-1)
        leaving = away / np.maximum(distance, 1e-9)[..., None] @ np.array(jacobians)[:, :3]
        return -leaving.reshape(-1, model.nv), _CLOSING_SHARE * np.maximum(distance - self.radii, 0.0).ravel()

    def _hand_m(self, configuration: pink.Configuration) -> Array:
        return configuration.data.oMf[self._hand].translation

    def _points(self, configuration: pink.Configuration) -> Array:
        placements = configuration.data.oMi
        return np.array([*(placements[joint].translation for joint in self._joints), self._hand_m(configuration)])

    def _away(self, points: Array) -> Array:
        """(points, capsules, 3) from the nearest place on each axis."""
        offsets = points[:, None] - self._starts
        share = clamp((offsets * self._spans).sum(axis=-1) / np.square(self._spans).sum(axis=-1), 0.0, 1.0)
        return offsets - share[..., None] * self._spans


def _capsules(profile: Profile, kinematics: ArmKinematics, shoulder_m: Array) -> tuple[Array, Array, Array]:
    """Where each axis starts, the way to its end, and the radii. The trunk stands upright through the base."""
    pose = profile.default_pose[None]
    (mount_b,) = kinematics.mount_b(pose)
    feet_b = Kinematics(profile).legs(pose, 0 * pose, np.zeros((1, 3))).position_b[0]
    leg_m = -feet_b[:, 2].mean()
    shoulder_b = poses.compose(mount_b, poses.pose(shoulder_m, rotations.IDENTITY))
    head_b = [0.0, 0.0, shoulder_b[2] + _HEAD_ABOVE_SHOULDER * leg_m]
    hips_b = feet_b * [1, 1, 0.15]
    knees_b = feet_b * [1, 1, 0.55]
    ends_b = np.array([[np.zeros(3), *hips_b], [head_b, *knees_b]])
    starts_m, ends_m = rotations.unrotate(rotations.matrix(mount_b[3:]), ends_b - mount_b[:3])
    return starts_m, ends_m - starts_m, leg_m * np.array([_TRUNK_RADIUS, _THIGH_RADIUS, _THIGH_RADIUS])
