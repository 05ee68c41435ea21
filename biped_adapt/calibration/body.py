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
        model = load_model(profile)
        model.gravity = pin.Motion.Zero()  # the accelerometer's specific force includes it
        self.model = model
        self.mass = float(pin.computeTotalMass(model))
        self.weight = self.mass * GRAVITY

        self.joint_ids = [model.getJointId(name) for name in profile.joint_names]
        self.dofs = np.array([model.joints[joint].idx_v for joint in self.joint_ids])
        """(J,) each joint's index in Pinocchio's v. In q it is one more, for the base's quaternion."""
        self.foot_frames = [link_frame(model, profile, foot.link) for foot in profile.feet]
        self.foot_joints = [joint_of(model.frames[frame]) for frame in self.foot_frames]

        self._read_joints()
        self._find_legs()
        self._find_soles()
        self._find_load_sites()
        self._find_grips()

    def coordinates(self, position: Array) -> Array:
        """Pinocchio's q for (..., J) angles, with the base in the origin."""
        q = np.zeros((*position.shape[:-1], self.model.nq))
        q[..., 6] = 1.0  # the quaternion's w
        q[..., self.dofs + 1] = position
        return q

    def _read_joints(self) -> None:
        """Each joint's damping, dry friction, rotor inertia and hard stops."""
        model = self.model
        self.friction = np.array(model.friction)[self.dofs]
        if self.profile.file.damping_is_kd:
            self.damping = np.zeros(len(self.dofs))
        else:
            self.damping = np.array(model.damping)[self.dofs]

        self.armature = np.array(model.rotorInertia)[self.dofs]
        for index, joint in enumerate(self.profile.file.joints):
            if joint.armature_kg_m2 is not None:
                self.armature[index] = joint.armature_kg_m2

        lower = np.array(model.lowerPositionLimit)[self.dofs + 1]
        upper = np.array(model.upperPositionLimit)[self.dofs + 1]
        self.stops = np.where(lower < upper, [lower, upper], [[-np.inf], [np.inf]])
        """(2, J) the lower and the upper, in rad."""

    def _find_legs(self) -> None:
        pose = self.profile.default_pose[None]
        self.standing = self.kinematics.legs(pose, 0 * pose, np.zeros((1, 3)))
        """The legs' kinematics in the default pose, as a batch of one."""
        moves_foot = self.standing.jacobian_b[0].any(axis=1)
        self.bears_weight = np.asarray(moves_foot.any(axis=0))
        """(J,) the joints between the base and either foot."""
        self.legs = moves_foot & ~moves_foot.all(axis=0)
        """(2, J) those of each leg, without a waist that both share."""
        self.in_leg = np.asarray(self.legs.any(axis=0))
        """(J,) those of either leg."""

    def _find_soles(self) -> None:
        """All in each foot's frame."""
        soles = [np.array(foot.sole_m) for foot in self.profile.feet]
        most_points = max(len(points) for points in soles)
        self.soles = np.array([np.resize(points, (most_points, 3)) for points in soles])
        """(2, points, 3). A sole with fewer points repeats them."""
        self.sole_center = np.array([points.mean(axis=0) for points in soles])
        self.sole_axes = np.array([_principal_axes(points)[:2] for points in soles])
        """(2, 2, 3) the directions along and across each sole."""
        self.sole_size = np.ptp(self.soles @ self.sole_axes.swapaxes(1, 2), axis=1)
        """(2, 2) its length and its width, in m."""
        self.lies_level = self.sole_size > _NARROW_SOLE_M
        """(2, 2) whether the ground keeps each of those axes level."""

    def _find_load_sites(self) -> None:
        """A load may sit on the base, or on a heavier trunk beyond a waist. Each site is its link's center of mass."""
        model = self.model
        data = model.createData()
        self.center_b = np.array(pin.centerOfMass(model, data, self.coordinates(self.profile.default_pose)))
        """(3,) the whole robot's center of mass in the default pose."""
        self.height = float(self.center_b[2] - self.standing.position_b[0, :, 2].min())
        """Of the center of mass above the ankles, in m."""

        heaviest = max(range(BASE_JOINT, model.njoints), key=lambda joint: model.inertias[joint].mass)
        self.load_joints = sorted({BASE_JOINT, heaviest})
        self.load_centers = np.array([model.inertias[joint].lever for joint in self.load_joints])
        """(sites, 3) each in its joint's frame."""

        sites = list(zip(self.load_joints, self.load_centers, strict=True))
        self.load_rotations_b = np.array([data.oMi[joint].rotation for joint in self.load_joints])
        self.load_centers_b = np.array([data.oMi[joint].act(center) for joint, center in sites])
        self.load_jacobians_b = np.array([self.jacobian_b(joint, center) for joint, center in sites])
        """(sites, 6, J) of each site: linear rows, then angular."""

    def _find_grips(self) -> None:
        """Where each hand holds a load, in its last joint's frame. Saved states have them in the joints' order."""
        model = self.model
        data = model.createData()
        pin.forwardKinematics(model, data, self.coordinates(self.profile.default_pose))

        self.hands = sorted(self.profile.hands, key=lambda hand: hand_placement(model, self.profile, hand.arm)[0])
        grips = [hand_placement(model, self.profile, hand.arm) for hand in self.hands]
        self.grip_joints = [joint for joint, _ in grips]
        self.grip_points = np.reshape([pose.translation for _, pose in grips], (-1, 3))
        self.grip_points_b = np.reshape([(data.oMi[joint] * pose).translation for joint, pose in grips], (-1, 3))

    def jacobian_b(self, joint: int, point: Array) -> Array:
        """(6, J) of a point in that joint's frame, in the default pose."""
        data = self.model.createData()
        pin.computeJointJacobians(self.model, data, self.coordinates(self.profile.default_pose))
        placement = pin.SE3(np.eye(3), point)
        jacobian = pin.getFrameJacobian(self.model, data, joint, placement, pin.LOCAL_WORLD_ALIGNED)
        return np.array(jacobian)[:, self.dofs]


def _principal_axes(points: Array) -> Array:
    """(3, 3) as rows, from the direction in which the (K, 3) points spread most to that in which they spread least."""
    return np.linalg.svd(points - points.mean(axis=0))[2]
