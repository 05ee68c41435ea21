"""The kinematics and the weight of a robot's free arms, from Pinocchio.

A free arm is one that a user may drive. Joint angles are (B, J) of the whole robot, since an arm may hang from a waist.
A counts the joints of all free arms.
"""

import numpy as np
import pinocchio as pin

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.robot.description import load_model, q_indices, v_indices
from biped_adapt.robot.hands import hand_placement
from biped_adapt.robot.profile import Arm, Profile

_LIMIT_MARGIN_RAD = 0.15  # room for the arm's sag and overshoot, since joint_controller faults beyond a limit
_WORKSPACE_SHARE = 0.5  # of the arm's length, to each side of the resting hand, unless the profile gives a box
_JOINTS_FOR_A_POSE = 6  # with fewer, an arm can choose its hand's position but not also its orientation


class ArmJoints:
    """Of all free arms together. Its (A,) arrays are in the profile's order of the joints."""

    def __init__(self, profile: Profile) -> None:
        self.model = load_model(profile)
        self._data = self.model.createData()
        self._q_indices = q_indices(self.model, profile)
        self._arm_v_indices = v_indices(self.model, profile)[profile.in_arm]

        # Inside the joints' limits and within half a turn of the default pose, which is always allowed.
        arm_q_indices = self._q_indices[profile.in_arm]
        default = profile.default_pose[profile.in_arm]
        low = np.array(self.model.lowerPositionLimit)[arm_q_indices] + _LIMIT_MARGIN_RAD
        high = np.array(self.model.upperPositionLimit)[arm_q_indices] - _LIMIT_MARGIN_RAD
        self.lowest = np.minimum(np.maximum(low, default - np.pi), default)
        """(A,) rad, the lowest angle that may be asked for."""
        self.highest = np.maximum(np.minimum(high, default + np.pi), default)

    def coordinates(self, position: Array) -> Array:
        """Pinocchio's q for each robot, with the base in the origin."""
        q = np.zeros((len(position), self.model.nq))
        q[:, 6] = 1.0  # the w of the base's quaternion
        q[:, self._q_indices] = position
        return q

    def weight(self, position: Array) -> Array:
        """The torques (B, A) that carry the arms of an upright robot."""
        torques = [pin.computeGeneralizedGravity(self.model, self._data, q) for q in self.coordinates(position)]
        return np.array(torques)[:, self._arm_v_indices]


class ArmKinematics:
    """Of one free arm, by default the first. Poses are (B, 7), as in `core/poses.py`."""

    def __init__(self, profile: Profile, arm: Arm | None = None) -> None:
        arm = arm or profile.arm
        self.arm = arm
        self.joints = ArmJoints(profile)
        model = self.joints.model
        self._data = model.createData()

        self.own = np.isin(profile.joint_names, arm.joints)
        """(J,) whether each joint belongs to this arm."""
        self.has_orientation = len(arm.joints) >= _JOINTS_FOR_A_POSE
        self.last_joint, self.placement = hand_placement(model, profile, arm)
        self.chain = sorted(model.getJointId(name) for name in arm.joints)
        """Pinocchio's indices of the arm's joints, from the shoulder on."""
        self.mount_joint = model.parents[self.chain[0]]
        """The joint of the link that the arm hangs from."""

        self.rest_b = self.hand_b(profile.default_pose[None])[0]
        """(7,) the hand in the default pose."""
        self.workspace = self._workspace()
        lowest_b, highest_b = self.workspace
        position_b = self.rest_b[:3]
        if (position_b <= lowest_b).any() or (position_b >= highest_b).any():
            raise FileError(profile.path, f"workspace_m must hold the default end effector, {position_b.round(3)}")

    def hand_b(self, position: Array) -> Array:
        return self._pose_b(position, self.last_joint, self.placement)

    def hand_w(self, position: Array, base_position_w: Array, orientation: Array) -> Array:
        return poses.compose(poses.pose(base_position_w, orientation), self.hand_b(position))

    def mount_b(self, position: Array) -> Array:
        """The pose of the link that the arm hangs from."""
        return self._pose_b(position, self.mount_joint, pin.SE3.Identity())

    def _pose_b(self, position: Array, joint: int, placement: pin.SE3) -> Array:
        scalar_last = np.empty((len(position), 7))
        for row, q in enumerate(self.joints.coordinates(position)):
            pin.forwardKinematics(self.joints.model, self._data, q)
            scalar_last[row] = pin.SE3ToXYZQUAT(self._data.oMi[joint] * placement)
        return scalar_last[:, [0, 1, 2, 6, 3, 4, 5]]

    def _workspace(self) -> Array:
        """(2, 3) the lowest and the highest corner. `_data` must hold the default pose, as `hand_b` has left it."""
        box = self.arm.workspace_m
        if box is not None:
            return np.array([box.min, box.max])

        points = [*(self._data.oMi[joint].translation for joint in self.chain), self.rest_b[:3]]
        length_m = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
        return self.rest_b[:3] + _WORKSPACE_SHARE * length_m * np.array([[-1.0], [1.0]])
