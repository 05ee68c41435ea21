"""Where the soles of a large batch of simulated robots truly are."""

import mujoco
import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.plant import Truth
from biped_adapt.sim.world import chain_joints


class FootKinematics:
    """Forward kinematics of both legs for the whole batch at once. Pinocchio would need a call per robot.

    It is the product of exponentials. Joint i turns by R_i about its axis through its anchor a_i, both as they are in
    the default pose. So it maps a point p to

        T_i p = R_i p + (a_i - R_i a_i)

    and a sole point is at T_base T_1 ... T_n p, where p is its place in the default pose.
    """

    def __init__(self, model: mujoco.MjModel, profile: Profile) -> None:
        self._default_pose = profile.default_pose
        joints = [model.joint(name) for name in profile.joint_names]
        data = mujoco.MjData(model)
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]  # the base at the origin, and upright
        data.qpos[[joint.qposadr[0] for joint in joints]] = profile.default_pose
        mujoco.mj_kinematics(model, data)

        # Each leg's joints from the base to the foot, which is the order of MuJoCo's ids.
        ids = np.array([joint.id for joint in joints])
        legs = [np.flatnonzero(in_leg) for in_leg in chain_joints(model, profile)]
        self._chains = np.array([leg[np.argsort(ids[leg])] for leg in legs])  # (2, n)
        self._axes_b = data.xaxis[ids[self._chains]]
        self._anchors_b = data.xanchor[ids[self._chains]]

        soles_b = []
        for foot in profile.feet:
            body = data.body(foot.link)
            soles_b.append(body.xpos + np.array(foot.sole_m) @ body.xmat.reshape(3, 3).T)
        self._soles_b = np.array(soles_b)

    def locate(self, truth: Truth) -> tuple[Array, Array]:
        """Sole points (B, 2, P, 3), and each foot's turn from the default pose (B, 2, 3, 3), in the world."""
        half_angles = 0.5 * (truth.position[:, -1] - self._default_pose)[:, self._chains, None]
        quaternions = np.concatenate([np.cos(half_angles), np.sin(half_angles) * self._axes_b], axis=-1)
        turns = rotations.matrix(quaternions)
        shifts = self._anchors_b - rotations.rotate(turns, self._anchors_b)

        rotation = rotations.matrix(truth.orientation[:, -1:])
        translation_w = truth.base_position_w[:, -1:]
        for joint in range(self._chains.shape[1]):
            translation_w = translation_w + rotations.rotate(rotation, shifts[:, :, joint])
            rotation = rotation @ turns[:, :, joint]
        return translation_w[:, :, None] + self._soles_b @ rotation.swapaxes(-1, -2), rotation
