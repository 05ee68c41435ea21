"""Leg kinematics and statics from Pinocchio, in the base frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.robot.description import IMU_FRAME, joint_of, link_frame, load_model, named_frame
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GRAVITY


@dataclass(frozen=True)
class Mount:
    """A frame's pose and motion relative to the base. One that is fixed to the base has no leading axes."""

    position_b: Array  # (..., 3)
    rotation_b: Array  # (..., 3, 3)
    linear_velocity_b: Array  # (..., 3)
    angular_velocity_b: Array  # (..., 3)
    quaternion: Array  # (..., 4) the same rotation


def _quaternions(rotation: Array) -> Array:
    xyzw = np.array([pin.Quaternion(turn).coeffs() for turn in rotation.reshape(-1, 3, 3)])
    return np.roll(xyzw, 1, axis=1).reshape(*rotation.shape[:-2], 4)


@dataclass(frozen=True)
class Legs:
    """The left and the right foot."""

    position_b: Array  # (B, 2, 3)
    rotation_b: Array  # (B, 2, 3, 3)
    jacobian_b: Array  # (B, 2, 6, J) linear rows, then angular
    unloaded_effort: Array  # (B, J) what would hold this motion with both feet in the air


class Kinematics:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._model = model = load_model(profile)
        joints = [model.joints[model.getJointId(name)] for name in profile.joint_names]
        self._q = np.array([joint.idx_q for joint in joints])
        self._v = np.array([joint.idx_v for joint in joints])
        self._feet = [link_frame(model, profile, foot.link) for foot in profile.feet]
        self.weight = float(pin.computeTotalMass(model)) * GRAVITY
        self._damping = np.array(model.damping)[self._v] * (not profile.file.damping_is_kd)
        model.gravity = pin.Motion.Zero()  # the specific force carries it

        links = profile.file.base_link, profile.file.imu_link
        base, imu = (model.frames[link_frame(model, profile, link)] for link in links)
        if joint_of(base) != 1 or not base.placement.isIdentity():
            raise FileError(profile.path, f"base_link '{base.name}' is not the root of the description")
        turn = pin.rpy.rpyToMatrix(np.radians(profile.file.imu_rpy_deg))
        pose = imu.placement * pin.SE3(turn, np.array(profile.file.imu_position_m))
        self._imu = model.addFrame(pin.Frame("biped_adapt/imu", joint_of(imu), 0, pose, pin.FrameType.OP_FRAME))
        self._data = model.createData()
        self.imu = self.mount(IMU_FRAME)

    def mount(self, name: str) -> Callable[[Array, Array], Mount]:
        """Of a link, a site or the IMU, as a function of (..., J) angles and speeds."""
        index = self._imu if name == IMU_FRAME else named_frame(self._model, self._profile, name)
        if joint_of(frame := self._model.frames[index]) != 1:
            return partial(self._moving, index)
        pose = frame.placement
        turn = np.array(pose.rotation)
        fixed = Mount(np.array(pose.translation), turn, np.zeros(3), np.zeros(3), _quaternions(turn))
        return lambda *_: fixed

    def _coordinates(self, position: Array, velocity: Array) -> tuple[Array, Array]:
        """Pinocchio's q and v for (B, J) joints, with the base at rest in the origin."""
        q = np.zeros((len(position), self._model.nq))
        v = np.zeros((len(position), self._model.nv))
        q[:, 6] = 1.0
        q[:, self._q] = position
        v[:, self._v] = velocity
        return q, v

    def _moving(self, frame: int, position: Array, velocity: Array) -> Mount:
        model = self._model
        data = self._data
        shape = position.shape[:-1]
        poses = []
        motions = []
        for q, v in zip(
            *self._coordinates(*(part.reshape(-1, len(self._q)) for part in (position, velocity))), strict=True
        ):
            pin.forwardKinematics(model, data, q, v)
            poses.append(pin.updateFramePlacement(model, data, frame).homogeneous)
            motions.append(np.array(pin.getFrameVelocity(model, data, frame, pin.LOCAL_WORLD_ALIGNED).vector))
        pose = np.reshape(poses, (*shape, 4, 4))
        motion = np.reshape(motions, (*shape, 6))
        turn = pose[..., :3, :3]
        return Mount(pose[..., :3, 3], turn, motion[..., :3], motion[..., 3:], _quaternions(turn))

    def foot_rotations(self, position: Array) -> Array:
        """(B, 2, 3, 3), without the cost of `legs`."""
        model = self._model
        data = self._data
        turns = np.empty((len(position), 2, 3, 3))
        for row, q in enumerate(self._coordinates(position, position)[0]):
            pin.forwardKinematics(model, data, q)
            for side, frame in enumerate(self._feet):
                turns[row, side] = pin.updateFramePlacement(model, data, frame).rotation
        return turns

    def legs(self, position: Array, velocity: Array, specific_force_b: Array) -> Legs:
        model = self._model
        data = self._data
        batch = len(position)
        q, v = self._coordinates(position, velocity)
        a = np.zeros_like(v)
        a[:, :3] = specific_force_b
        poses = np.empty((batch, 2, 4, 4))
        jacobians = np.empty((batch, 2, 6, model.nv))
        effort = np.empty_like(v)
        for row in range(batch):
            effort[row] = pin.rnea(model, data, q[row], v[row], a[row])
            pin.computeJointJacobians(model, data, q[row])
            for side, frame in enumerate(self._feet):
                poses[row, side] = pin.updateFramePlacement(model, data, frame).homogeneous
                jacobians[row, side] = pin.getFrameJacobian(model, data, frame, pin.LOCAL_WORLD_ALIGNED)
        unloaded = effort[:, self._v] + self._damping * velocity
        return Legs(poses[..., :3, 3], poses[..., :3, :3], jacobians[..., self._v], unloaded)
