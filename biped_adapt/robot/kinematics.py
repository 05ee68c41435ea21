"""Leg kinematics and statics from Pinocchio, in the base frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.robot.description import (
    BASE_JOINT,
    IMU_FRAME,
    joint_of,
    link_frame,
    load_model,
    named_frame,
    q_indices,
    v_indices,
)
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
    """(..., 4) as (w, x, y, z), of (..., 3, 3) matrices."""
    xyzw = np.array([pin.Quaternion(rotation).coeffs() for rotation in rotation.reshape(-1, 3, 3)])
    return np.roll(xyzw, 1, axis=1).reshape(*rotation.shape[:-2], 4)


@dataclass(frozen=True)
class Legs:
    """The left and the right foot."""

    position_b: Array  # (B, 2, 3)
    rotation_b: Array  # (B, 2, 3, 3)
    jacobian_b: Array  # (B, 2, 6, J) linear rows, then angular
    unloaded_effort: Array  # (B, J) what would hold this motion with both feet in the air


class Kinematics:
    """The feet and the IMU relative to the base, as functions of the joints."""

    def __init__(self, profile: Profile) -> None:
        model = load_model(profile)
        model.gravity = pin.Motion.Zero()  # it enters with the specific force
        self._profile = profile
        self._model = model
        self._q_indices = q_indices(model, profile)
        self._v_indices = v_indices(model, profile)
        self._feet = [link_frame(model, profile, foot.link) for foot in profile.feet]
        self.weight = float(pin.computeTotalMass(model)) * GRAVITY
        """In N."""

        self._damping = np.array(model.damping)[self._v_indices]
        if profile.file.damping_is_kd:  # then it is a part of the motors' torque
            self._damping = np.zeros_like(self._damping)

        base = model.frames[link_frame(model, profile, profile.file.base_link)]
        if joint_of(base) != BASE_JOINT or not base.placement.isIdentity():
            raise FileError(profile.path, f"base_link '{base.name}' is not the root of the description")

        self._imu_frame = self._add_imu_frame()
        self._data = model.createData()
        self.imu = self.mount(IMU_FRAME)

    def _add_imu_frame(self) -> int:
        keys = self._profile.file
        link = self._model.frames[link_frame(self._model, self._profile, keys.imu_link)]
        rotation = pin.rpy.rpyToMatrix(np.radians(keys.imu_rpy_deg))
        pose = link.placement * pin.SE3(rotation, np.array(keys.imu_position_m))
        return self._model.addFrame(pin.Frame("biped_adapt/imu", joint_of(link), 0, pose, pin.FrameType.OP_FRAME))

    def mount(self, name: str) -> Callable[[Array, Array], Mount]:
        """Of a link, a site or the IMU, as a function of (..., J) angles and speeds."""
        index = self._imu_frame if name == IMU_FRAME else named_frame(self._model, self._profile, name)
        frame = self._model.frames[index]
        if joint_of(frame) != BASE_JOINT:
            return partial(self._moving_mount, index)

        rotation = np.array(frame.placement.rotation)
        position = np.array(frame.placement.translation)
        fixed = Mount(position, rotation, np.zeros(3), np.zeros(3), _quaternions(rotation))
        return lambda *_: fixed

    def _coordinates(self, position: Array, velocity: Array) -> tuple[Array, Array]:
        """Pinocchio's q and v for (B, J) joints, with the base at rest in the origin."""
        q = np.zeros((len(position), self._model.nq))
        v = np.zeros((len(position), self._model.nv))
        q[:, 6] = 1.0  # the w of the base's quaternion
        q[:, self._q_indices] = position
        v[:, self._v_indices] = velocity
        return q, v

    def _moving_mount(self, frame: int, position: Array, velocity: Array) -> Mount:
        model = self._model
        data = self._data
        shape = position.shape[:-1]
        joints = len(self._q_indices)
        all_q, all_v = self._coordinates(position.reshape(-1, joints), velocity.reshape(-1, joints))

        poses = []
        motions = []
        for q, v in zip(all_q, all_v, strict=True):
            pin.forwardKinematics(model, data, q, v)
            poses.append(pin.updateFramePlacement(model, data, frame).homogeneous)
            motions.append(np.array(pin.getFrameVelocity(model, data, frame, pin.LOCAL_WORLD_ALIGNED).vector))

        pose = np.reshape(poses, (*shape, 4, 4))
        motion = np.reshape(motions, (*shape, 6))
        rotation = pose[..., :3, :3]
        return Mount(pose[..., :3, 3], rotation, motion[..., :3], motion[..., 3:], _quaternions(rotation))

    def foot_rotations(self, position: Array) -> Array:
        """(B, 2, 3, 3), without the cost of `legs`."""
        model = self._model
        data = self._data
        foot_rotations = np.empty((len(position), 2, 3, 3))
        all_q, _ = self._coordinates(position, position)  # the speeds are not used
        for row, q in enumerate(all_q):
            pin.forwardKinematics(model, data, q)
            for side, frame in enumerate(self._feet):
                foot_rotations[row, side] = pin.updateFramePlacement(model, data, frame).rotation
        return foot_rotations

    def legs(self, position: Array, velocity: Array, specific_force_b: Array) -> Legs:
        """From (B, J) joints and the base's (B, 3) specific force, which is its acceleration less gravity.

        The unloaded effort is the inverse dynamics with the base accelerating by that force, no joint accelerating, and
        no contact, plus the joints' damping.
        """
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

        unloaded = effort[:, self._v_indices] + self._damping * velocity
        return Legs(poses[..., :3, 3], poses[..., :3, :3], jacobians[..., self._v_indices], unloaded)
