"""An arm's forward and inverse kinematics from Pinocchio, in the base frame. `ee` is its end effector."""

import numpy as np
import pinocchio as pin

from biped_adapt.robot import rotations
from biped_adapt.robot.description import joint_of, link_frame, load_model
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array

_LIMIT_MARGIN_RAD = 0.15  # room for the arm's sag and overshoot, since joint_controller faults beyond a limit
_DAMPING = 0.02**2 * np.eye(3)  # m^2: keeps the steps small near a singularity
_POSTURE_PULL = 0.1  # per iteration, toward the default pose, in the joint motions that leave the end effector still
_ITERATIONS, _LONGEST_STEP_RAD = 2, 0.2


class ArmKinematics:
    """Joint angles are (B, J) of the whole robot, since an arm may hang from a waist."""

    def __init__(self, profile: Profile) -> None:
        self._model = model = load_model(profile)
        self._ee, self._arm = link_frame(model, profile, profile.arm.hand_link), profile.in_arm
        chain = [model.names[joint] for joint in model.supports[joint_of(model.frames[self._ee])]]
        if idle := [name for name in profile.arm.joints if name not in chain]:
            raise FileError(profile.path, f"the arm's joint '{idle[0]}' does not move '{profile.arm.hand_link}'")
        self._q = np.array([model.joints[model.getJointId(name)].idx_q for name in profile.joint_names])
        self._v, self._data = self._q[self._arm] - 1, model.createData()
        self.lowest = np.array(model.lowerPositionLimit)[self._q[self._arm]] + _LIMIT_MARGIN_RAD
        self.highest = np.array(model.upperPositionLimit)[self._q[self._arm]] - _LIMIT_MARGIN_RAD
        self._default = profile.default_pose[self._arm]
        self.workspace = np.array([profile.arm.workspace_m.min, profile.arm.workspace_m.max])
        self.home_b = self.ee_b(profile.default_pose[None])[0]
        """The end effector in the default pose."""
        if (self.home_b <= self.workspace[0]).any() or (self.home_b >= self.workspace[1]).any():
            raise FileError(profile.path, f"arm.workspace_m must hold the default end effector, {self.home_b.round(3)}")

    def _configurations(self, position: Array) -> Array:
        q = np.zeros((len(position), self._model.nq))
        q[:, 6], q[:, self._q] = 1.0, position
        return q

    def ee_b(self, position: Array) -> Array:
        model, data, points = self._model, self._data, np.empty((len(position), 3))
        for row, q in enumerate(self._configurations(position)):
            pin.forwardKinematics(model, data, q)
            points[row] = pin.updateFramePlacement(model, data, self._ee).translation
        return points

    def ee_w(self, position: Array, base_position_w: Array, orientation: Array) -> Array:
        return base_position_w + rotations.rotate(rotations.matrix(orientation), self.ee_b(position))

    def weight(self, position: Array) -> Array:
        """The torques (B, A) that carry the arm of an upright robot."""
        torques = [pin.computeGeneralizedGravity(self._model, self._data, q) for q in self._configurations(position)]
        return np.array(torques)[:, self._v]

    def solve(self, position: Array, goal_b: Array) -> Array:
        """Joints (B, J) that are nearer to the goal, by damped least squares. Call it again to get nearer still."""
        position = position.copy()
        for _ in range(_ITERATIONS):
            points, jacobian = self._linearize(position)
            arm = position[:, self._arm]
            step = self._step(jacobian, goal_b - points, arm)
            blocked = (arm + step < self.lowest) | (arm + step > self.highest)
            if blocked.any():  # the other joints make up for one that is at its limit
                step = np.where(blocked, step, self._step(jacobian * ~blocked[:, None], goal_b - points, arm))
            position[:, self._arm] = np.clip(arm + step, self.lowest, self.highest)
        return position

    def _linearize(self, position: Array) -> tuple[Array, Array]:
        model, data = self._model, self._data
        points, jacobians = np.empty((len(position), 3)), np.empty((len(position), 6, model.nv))
        for row, q in enumerate(self._configurations(position)):
            pin.computeJointJacobians(model, data, q)
            points[row] = pin.updateFramePlacement(model, data, self._ee).translation
            jacobians[row] = pin.getFrameJacobian(model, data, self._ee, pin.LOCAL_WORLD_ALIGNED)
        return points, jacobians[:, :3, self._v]

    def _step(self, jacobian: Array, error: Array, arm: Array) -> Array:
        pull, transposed = _POSTURE_PULL * (self._default - arm), jacobian.swapaxes(1, 2)
        remaining = (error - rotations.rotate(jacobian, pull))[..., None]
        step = pull + (transposed @ np.linalg.solve(jacobian @ transposed + _DAMPING, remaining))[..., 0]
        return step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP_RAD, 1.0)
