"""The kinematics and the weight of a robot's free arms, from Pinocchio.

Joint angles are (B, J) of the whole robot, since an arm may hang from a waist. `ee` is the end effector: a hand.
"""

import numpy as np
import pinocchio as pin

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.robot.description import load_model
from biped_adapt.robot.hands import hand_placement
from biped_adapt.robot.profile import Arm, Profile

_LIMIT_MARGIN_RAD = 0.15  # room for the arm's sag and overshoot, since joint_controller faults beyond a limit
_WORKSPACE_SHARE = 0.5  # of the arm's length, to each side of the resting hand, unless the profile gives a box
_JOINTS_FOR_A_POSE = 6


class ArmJoints:
    """Of all free arms together. Its (A,) arrays are in the profile's order of the joints."""

    def __init__(self, profile: Profile) -> None:
        self.model = model = load_model(profile)
        self._data = model.createData()
        self._q = np.array([model.joints[model.getJointId(name)].idx_q for name in profile.joint_names])
        in_arm = self._q[profile.in_arm]
        self._v = in_arm - 1
        default = profile.default_pose[profile.in_arm]
        low = np.array(model.lowerPositionLimit)[in_arm]
        high = np.array(model.upperPositionLimit)[in_arm]
        self.lowest = np.minimum(np.maximum(low + _LIMIT_MARGIN_RAD, default - np.pi), default)
        self.highest = np.maximum(np.minimum(high - _LIMIT_MARGIN_RAD, default + np.pi), default)

    def coordinates(self, position: Array) -> Array:
        """Pinocchio's q for each robot, with the base in the origin."""
        q = np.zeros((len(position), self.model.nq))
        q[:, 6] = 1.0
        q[:, self._q] = position
        return q

    def weight(self, position: Array) -> Array:
        """The torques (B, A) that carry the arms of an upright robot."""
        torques = [pin.computeGeneralizedGravity(self.model, self._data, q) for q in self.coordinates(position)]
        return np.array(torques)[:, self._v]


class ArmKinematics:
    """Of one free arm, by default the first. Poses are as in `poses.py`."""

    def __init__(self, profile: Profile, arm: Arm | None = None) -> None:
        self.arm = arm = arm or profile.arm
        self.joints = ArmJoints(profile)
        model = self.joints.model
        self._data = model.createData()
        self.own = np.isin(profile.joint_names, arm.joints)
        """(J,) the joints of this arm."""
        self.has_orientation = len(arm.joints) >= _JOINTS_FOR_A_POSE
        self.last_joint, self.placement = hand_placement(model, profile, arm)
        self.chain = sorted(model.getJointId(name) for name in arm.joints)
        """Pinocchio's indices of the arm's joints, from the shoulder on."""
        self.mount_joint = model.parents[self.chain[0]]
        """The joint of the link that the arm hangs from."""
        (self.rest_b,) = self.hand_b(profile.default_pose[None])
        """The hand in the default pose."""
        self.workspace = self._workspace()
        position_b = self.rest_b[:3]
        if (position_b <= self.workspace[0]).any() or (position_b >= self.workspace[1]).any():
            raise FileError(profile.path, f"workspace_m must hold the default end effector, {position_b.round(3)}")

    def hand_b(self, position: Array) -> Array:
        return self._pose_b(position, self.last_joint, self.placement)

    def hand_w(self, position: Array, base_position_w: Array, orientation: Array) -> Array:
        return poses.compose(poses.pose(base_position_w, orientation), self.hand_b(position))

    def mount_b(self, position: Array) -> Array:
        return self._pose_b(position, self.mount_joint, pin.SE3.Identity())

    def _pose_b(self, position: Array, joint: int, placement: pin.SE3) -> Array:
        scalar_last = np.empty((len(position), 7))
        for row, q in enumerate(self.joints.coordinates(position)):
            pin.forwardKinematics(self.joints.model, self._data, q)
            scalar_last[row] = pin.SE3ToXYZQUAT(self._data.oMi[joint] * placement)
        return scalar_last[:, [0, 1, 2, 6, 3, 4, 5]]

    def _workspace(self) -> Array:
        """(2, 3) the lowest and the highest corner. The joints are still where the default pose has put them."""
        if (box := self.arm.workspace_m) is not None:
            return np.array([box.min, box.max])
        points = [*(self._data.oMi[joint].translation for joint in self.chain), self.rest_b[:3]]
        length_m = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
        return self.rest_b[:3] + _WORKSPACE_SHARE * length_m * np.array([[-1.0], [1.0]])
