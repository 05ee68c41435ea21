"""What the calibration needs to know of the robot as it is described."""

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.robot.description import joint_of, link_frame, load_model
from biped_adapt.robot.hands import hand_placement
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY

BASE_JOINT = 1  # Pinocchio's index of the floating base
_NARROW_SOLE_M = 0.03  # a sole that is narrower than this rolls about its length, and need not lie level


class Body:
    """Arrays by joint are in the profile's order. The two feet are the left and the right."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.kinematics = Kinematics(profile)
        self.model = model = load_model(profile)
        model.gravity = pin.Motion.Zero()  # the specific force carries it
        self.joint_ids = [model.getJointId(name) for name in profile.joint_names]
        self.dofs = np.array([model.joints[joint].idx_v for joint in self.joint_ids])
        self.foot_frames = [link_frame(model, profile, foot.link) for foot in profile.feet]
        self.foot_joints = [joint_of(model.frames[frame]) for frame in self.foot_frames]
        self.mass = float(pin.computeTotalMass(model))
        self.weight = self.mass * GRAVITY

        self.damping = np.array(model.damping)[self.dofs] * (not profile.file.damping_is_kd)
        self.friction = np.array(model.friction)[self.dofs]
        given = [joint.armature_kg_m2 for joint in profile.file.joints]
        described = np.array(model.rotorInertia)[self.dofs]
        self.armature = np.array(
            [own if own is not None else other for own, other in zip(given, described, strict=True)]
        )
        low, high = (np.array(limit)[self.dofs + 1] for limit in (model.lowerPositionLimit, model.upperPositionLimit))
        self.stops = np.where(low < high, [low, high], [[-np.inf], [np.inf]])

        pose = profile.default_pose[None]
        self.standing = self.kinematics.legs(pose, 0 * pose, np.zeros((1, 3)))
        self.carrying = self.standing.jacobian_b[0].any(axis=1)
        """(2, J) the joints between the base and each foot."""
        self.legs = self.carrying & ~self.carrying.all(axis=0)
        """(2, J) the same, without a waist that both share."""
        self._find_soles()
        self._find_load_sites()
        self._find_grips()

    def coordinates(self, position: Array) -> Array:
        """Pinocchio's q for (..., J) angles, with the base in the origin."""
        q = np.zeros((*position.shape[:-1], self.model.nq))
        q[..., 6] = 1.0
        q[..., self.dofs + 1] = position
        return q

    def _find_soles(self) -> None:
        """In each foot's frame: its points, their center, and the directions along and across it."""
        points = [np.array(foot.sole_m) for foot in self.profile.feet]
        self.soles = np.array([np.resize(each, (max(map(len, points)), 3)) for each in points])
        self.sole_center = np.array([each.mean(axis=0) for each in points])
        self.sole_axes = np.array([np.linalg.svd(each - each.mean(axis=0))[2][:2] for each in points])
        self.sole_size = np.ptp(self.soles @ self.sole_axes.swapaxes(1, 2), axis=1)
        self.lies_level = self.sole_size > _NARROW_SOLE_M

    def _find_load_sites(self) -> None:
        """A load may sit on the base, or on a heavier trunk beyond a waist. Each site is its link's center of mass."""
        model = self.model
        data = self.model.createData()
        heaviest = max(range(BASE_JOINT, model.njoints), key=lambda joint: model.inertias[joint].mass)
        self.load_joints = sorted({BASE_JOINT, heaviest})
        self.load_centers = np.array([model.inertias[joint].lever for joint in self.load_joints])
        self.center_b = np.array(pin.centerOfMass(model, data, self.coordinates(self.profile.default_pose)))
        sites = list(zip(self.load_joints, self.load_centers, strict=True))
        poses = [data.oMi[joint] for joint in self.load_joints]
        self.load_rotations_b = np.array([pose.rotation for pose in poses])
        self.load_centers_b = np.array(
            [pose.act(center) for pose, center in zip(poses, self.load_centers, strict=True)]
        )
        self.load_jacobians_b = np.array([self.jacobian_b(joint, center) for joint, center in sites])
        """(sites, 6, J) of each site: linear rows, then angular."""
        self.height = float(self.center_b[2] - self.standing.position_b[0, :, 2].min())
        """Of the center of mass above the ankles."""

    def _find_grips(self) -> None:
        """Where each hand holds a load, in its last joint's frame. Saved states have them in the joints' order."""
        model = self.model
        data = self.model.createData()
        placed = [(*hand_placement(model, self.profile, hand.arm), hand) for hand in self.profile.hands]
        placed.sort(key=lambda each: each[0])
        pin.forwardKinematics(model, data, self.coordinates(self.profile.default_pose))
        self.hands = [hand for _, _, hand in placed]
        self.grip_joints = [joint for joint, _, _ in placed]
        self.grip_points = np.reshape([pose.translation for _, pose, _ in placed], (-1, 3))
        self.grip_points_b = np.reshape([(data.oMi[joint] * pose).translation for joint, pose, _ in placed], (-1, 3))

    def jacobian_b(self, joint: int, point: Array) -> Array:
        """(6, J) of a point in that joint's frame, in the default pose."""
        data = self.model.createData()
        pin.computeJointJacobians(self.model, data, self.coordinates(self.profile.default_pose))
        placement = pin.SE3(np.eye(3), point)
        return np.array(pin.getFrameJacobian(self.model, data, joint, placement, pin.LOCAL_WORLD_ALIGNED))[:, self.dofs]
