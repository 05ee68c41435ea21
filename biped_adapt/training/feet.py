"""Where the soles of a large batch of simulated robots truly are."""

import mujoco
import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.plant import Truth
from biped_adapt.sim.world import chain_joints


class FootKinematics:
    """A product of exponentials over the whole batch: Pinocchio would need a call per robot."""

    def __init__(self, model: mujoco.MjModel, profile: Profile) -> None:
        data = mujoco.MjData(model)
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
        joints = [model.joint(name) for name in profile.joint_names]
        data.qpos[[joint.qposadr[0] for joint in joints]] = self._home = profile.default_pose
        mujoco.mj_kinematics(model, data)
        ids = np.array([joint.id for joint in joints])
        self._chains = np.array([sorted(np.flatnonzero(m), key=ids.__getitem__) for m in chain_joints(model, profile)])
        self._axes = data.xaxis[ids[self._chains]]
        self._anchors = data.xanchor[ids[self._chains]]
        feet = [(data.body(foot.link), np.array(foot.sole_m)) for foot in profile.feet]
        self._soles = np.array([body.xpos + sole @ body.xmat.reshape(3, 3).T for body, sole in feet])

    def locate(self, truth: Truth) -> tuple[Array, Array]:
        """Sole points (B, 2, P, 3), and each foot's turn from the default pose (B, 2, 3, 3), in the world."""
        half = 0.5 * (truth.position[:, -1] - self._home)[:, self._chains, None]
        turns = rotations.matrix(np.concatenate([np.cos(half), np.sin(half) * self._axes], axis=-1))
        shifts = self._anchors - rotations.rotate(turns, self._anchors)
        rotation = rotations.matrix(truth.orientation[:, -1:])
        place = truth.base_position_w[:, -1:]
        for joint in range(self._chains.shape[1]):
            place = place + rotations.rotate(rotation, shifts[:, :, joint])
            rotation = rotation @ turns[:, :, joint]
        return place[:, :, None] + self._soles @ rotation.swapaxes(-1, -2), rotation
