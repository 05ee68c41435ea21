"""Leg kinematics and statics from Pinocchio, in the base frame."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin
from scipy.spatial.transform import Rotation

from biped_adapt.robot.description import load_model
from biped_adapt.robot.errors import FileError, unknown
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY, Array


@dataclass(frozen=True)
class Mount:
    """The pose of the IMU in the base frame."""

    position_b: Array  # (3,)
    rotation_b: Array  # (3, 3)

    @property
    def quaternion(self) -> Array:
        return np.roll(Rotation.from_matrix(self.rotation_b).as_quat(), 1)


@dataclass(frozen=True)
class Legs:
    """The left and the right foot."""

    position_b: Array  # (B, 2, 3)
    rotation_b: Array  # (B, 2, 3, 3)
    jacobian_b: Array  # (B, 2, 6, J) linear rows, then angular
    unloaded_effort: Array  # (B, J) what would hold this motion with both feet in the air


def _joint_of(frame: pin.Frame) -> int:
    return frame.parentJoint if hasattr(frame, "parentJoint") else frame.parent  # renamed in Pinocchio 3


class Kinematics:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._model = model = load_model(profile)
        self._data = model.createData()
        joints = [model.joints[model.getJointId(name)] for name in profile.joint_names]
        self._q, self._v = np.array([joint.idx_q for joint in joints]), np.array([joint.idx_v for joint in joints])
        self._feet = [self._frame(foot.link) for foot in profile.feet]
        self.weight = float(pin.computeTotalMass(model)) * GRAVITY
        self._damping = np.array(model.damping)[self._v]
        model.gravity = pin.Motion.Zero()  # the specific force carries it

        base, imu = (model.frames[self._frame(link)] for link in (profile.file.base_link, profile.file.imu_link))
        if _joint_of(base) != 1 or not base.placement.isIdentity():
            raise FileError(profile.path, f"base_link '{base.name}' is not the root of the description")
        if _joint_of(imu) != 1:
            raise FileError(profile.path, f"imu_link '{imu.name}' must be rigidly attached to the base")
        self.imu = Mount(np.array(imu.placement.translation), np.array(imu.placement.rotation))

    def _frame(self, link: str) -> int:
        links = [frame.name for frame in self._model.frames if frame.type == pin.FrameType.BODY]
        if link not in links:
            raise FileError(self._profile.path, unknown("link", link, links))
        return self._model.getFrameId(link, pin.FrameType.BODY)

    def legs(self, position: Array, velocity: Array, specific_force_b: Array) -> Legs:
        model, data, batch = self._model, self._data, len(position)
        q, (v, a) = np.zeros((batch, model.nq)), np.zeros((2, batch, model.nv))
        q[:, 6], q[:, self._q], v[:, self._v], a[:, :3] = 1.0, position, velocity, specific_force_b
        poses, jacobians, effort = np.empty((batch, 2, 4, 4)), np.empty((batch, 2, 6, model.nv)), np.empty_like(v)
        for row in range(batch):
            effort[row] = pin.rnea(model, data, q[row], v[row], a[row])
            pin.computeJointJacobians(model, data, q[row])
            for side, frame in enumerate(self._feet):
                poses[row, side] = pin.updateFramePlacement(model, data, frame).homogeneous
                jacobians[row, side] = pin.getFrameJacobian(model, data, frame, pin.LOCAL_WORLD_ALIGNED)
        unloaded = effort[:, self._v] + self._damping * velocity
        return Legs(poses[..., :3, 3], poses[..., :3, :3], jacobians[..., self._v], unloaded)
