"""Keeps an arm clear of the body, as a constraint of the inverse kinematics.

The body is three capsules: the trunk with the head, and each thigh as it is in the default pose. A capsule is all that
lies within a radius of a line segment, its axis. In one step, a point on the arm may close only a share of its gap to
a capsule (a velocity damper; Faverjon and Tournassoud, 1987). With d the point's distance from the axis, n the
direction away from it, J the point's Jacobian and dq the step of the joints,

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

_CLOSING_SHARE = 0.5  # of the gap, in one step

# As shares of the leg's length, from the base to the feet.
_TRUNK_RADIUS = 0.19  # 0.14 m on a G1
_THIGH_RADIUS = 0.13  # 0.10 m
_HEAD_ABOVE_SHOULDER = 0.33  # 0.25 m
_HIP_BELOW_BASE = 0.15
_KNEE_BELOW_BASE = 0.55

_LARGEST_RADIUS_SHARE = 0.92  # of the resting arm's distance from an axis, so that the default pose is always allowed
_SHOULDER_SHARE = 0.35  # of the arm's length. A joint nearer to the trunk than that cannot keep away from it


class Clearance(Limit):
    """For P points on the arm: the origins of its joints beyond the shoulder, and the hand.

    Points and capsules are in the frame of the arm's mount.
    """

    radii: Array
    """(3,) of the capsules, in m."""

    def __init__(self, profile: Profile, kinematics: ArmKinematics, resting: pink.Configuration, hand: str) -> None:
        """`resting` is the arm's own model in the default pose, and `hand` the name of the hand's frame in it."""
        self._hand_frame = resting.model.getFrameId(hand)
        all_joints = list(range(1, resting.model.njoints))  # Pinocchio's joint 0 is the world
        chain = self._points(resting, all_joints)
        self._joints = _joints_beyond_shoulder(all_joints, chain)

        self._axis_starts, self._axis_vectors, radii = _capsules(profile, kinematics, shoulder=chain[0])
        trunk_radius = kinematics.arm.clearance_m
        if trunk_radius is not None:
            radii = radii * trunk_radius / radii[0]
        self.radii = np.minimum(radii, _LARGEST_RADIUS_SHARE * self.distances(resting).min(axis=0))

    def distances(self, configuration: pink.Configuration) -> Array:
        """(P, 3) d, of each point from each capsule's axis."""
        return np.linalg.norm(self._offsets_from_axes(configuration), axis=-1)

    def compute_qp_inequalities(self, configuration: pink.Configuration, dt: float) -> tuple[Array, Array]:
        """G and h of `G dq <= h`, with a row for each point and capsule. pink calls it.

        A point that is inside a capsule already, as `arm_command` can put it, may go no deeper.
        """
        offsets = self._offsets_from_axes(configuration)
        distance = np.linalg.norm(offsets, axis=-1)
        away = offsets / np.maximum(distance, 1e-9)[..., None]  # n
        distance_jacobian = away @ self._linear_jacobians(configuration)
        gap = np.maximum(distance - self.radii, 0.0)
        return -distance_jacobian.reshape(-1, configuration.model.nv), _CLOSING_SHARE * gap.ravel()

    def _points(self, configuration: pink.Configuration, joints: list[int]) -> Array:
        """(len(joints) + 1, 3) the origins of those joints, and then the hand."""
        data = configuration.data
        joint_placements = data.oMi
        points = [joint_placements[joint].translation for joint in joints]
        points.append(data.oMf[self._hand_frame].translation)
        return np.array(points)

    def _linear_jacobians(self, configuration: pink.Configuration) -> Array:
        """(P, 3, joints of the arm) J."""
        model = configuration.model
        data = configuration.data
        jacobians = [pin.getJointJacobian(model, data, joint, pin.LOCAL_WORLD_ALIGNED) for joint in self._joints]
        jacobians.append(pin.getFrameJacobian(model, data, self._hand_frame, pin.LOCAL_WORLD_ALIGNED))
        return np.array(jacobians)[:, :3]

    def _offsets_from_axes(self, configuration: pink.Configuration) -> Array:
        """(P, 3 capsules, 3) to each point, from the nearest place on each axis."""
        from_starts = self._points(configuration, self._joints)[:, None] - self._axis_starts
        along_axes = (from_starts * self._axis_vectors).sum(axis=-1) / np.square(self._axis_vectors).sum(axis=-1)
        return from_starts - clamp(along_axes, 0.0, 1.0)[..., None] * self._axis_vectors


def _joints_beyond_shoulder(joints: list[int], chain: Array) -> list[int]:
    """`chain` has the origin of each of the `joints`, and then the hand."""
    link_lengths = np.linalg.norm(np.diff(chain, axis=0), axis=1)
    from_first_joint = np.cumsum(link_lengths)  # to the second joint, to the third, and at last to the hand
    is_beyond = from_first_joint[:-1] > _SHOULDER_SHARE * from_first_joint[-1]
    return [joints[1 + index] for index in np.flatnonzero(is_beyond).tolist()]


def _capsules(profile: Profile, kinematics: ArmKinematics, shoulder: Array) -> tuple[Array, Array, Array]:
    """The trunk and both thighs: where each axis starts (3, 3), the vector to its end (3, 3), and the radii (3,).

    The `shoulder` (3,) and the axes are in the frame of the arm's mount. The trunk stands upright through the base,
    and each thigh above its foot.
    """
    pose = profile.default_pose[None]
    (mount_b,) = kinematics.mount_b(pose)
    feet_b = Kinematics(profile).legs(pose, np.zeros_like(pose), np.zeros((1, 3))).position_b[0]
    leg_length = -feet_b[:, 2].mean()

    shoulder_b = poses.compose(mount_b, poses.pose(shoulder, rotations.IDENTITY))
    head_b = [0.0, 0.0, shoulder_b[2] + _HEAD_ABOVE_SHOULDER * leg_length]
    hips_b = feet_b * [1, 1, _HIP_BELOW_BASE]
    knees_b = feet_b * [1, 1, _KNEE_BELOW_BASE]
    starts_and_ends_b = np.array([[np.zeros(3), *hips_b], [head_b, *knees_b]])

    starts, ends = rotations.unrotate(rotations.matrix(mount_b[3:]), starts_and_ends_b - mount_b[:3])
    radii = leg_length * np.array([_TRUNK_RADIUS, _THIGH_RADIUS, _THIGH_RADIUS])
    return starts, ends - starts, radii
