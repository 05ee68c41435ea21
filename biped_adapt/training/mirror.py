"""Left-right symmetry of a robot, and an actor that has it by construction."""

import mujoco
import numpy as np
import torch
from scipy.linalg import block_diag

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.terms import CLOCK_TERMS, JOINT_TERMS
from biped_adapt.training.networks import mlp

_VECTOR = np.array([1.0, -1.0, 1.0])
_AXIS = np.array([-1.0, 1.0, -1.0])


def joint_mirror(model: mujoco.MjModel, profile: Profile) -> Array:
    """The (J, J) signed permutation that reflects joint angles in the sagittal plane."""
    data = mujoco.MjData(model)
    data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
    mujoco.mj_kinematics(model, data)
    ids = [model.joint(name).id for name in profile.joint_names]
    anchors = data.xanchor[ids]
    axes = data.xaxis[ids]
    alignment = (axes * _AXIS) @ axes.T
    apart = np.linalg.norm((anchors * _VECTOR)[:, None] - anchors, axis=-1)
    mirror = np.sign(alignment) * ((apart < 0.005) & (np.abs(alignment) > 0.99))
    if not np.array_equal(mirror @ mirror, np.eye(len(ids))):
        raise FileError(profile.description_path, "train-policy needs a left-right symmetric robot")
    return mirror


def observation_mirror(profile: Profile, joints: Array) -> Array:
    """The same reflection of the policy's input. It also shifts the gait clock by half a stride."""
    blocks = {
        "linear_velocity": np.diag(_VECTOR),
        "gravity": np.diag(_VECTOR),
        "angular_velocity": np.diag(_AXIS),
        "command": np.diag([1.0, -1.0, -1.0]),
    }
    policy = profile.file.policy
    known = (*blocks, *JOINT_TERMS, *CLOCK_TERMS, "last_action")
    if odd := [t.term for t in policy.observation if t.term not in known or t.parts or t.frame or t.steps_ago > 1]:
        raise FileError(profile.path, f"train-policy cannot mirror its term {odd[0]}")
    return block_diag(
        *(
            -np.eye(len(term.offsets_rad)) if term.term.startswith("phase_") else blocks.get(term.term, joints)
            for term in profile.file.policy.observation
        )
    )


class MirroredActor(torch.nn.Module):
    """Averages a network with its own reflection, so that the gait cannot favor one side."""

    def __init__(self, inputs: int, outputs: int, hidden: list[int], mirror_in: Array, mirror_out: Array) -> None:
        super().__init__()
        self.body = mlp(inputs, *hidden, outputs, output_gain=0.1)
        self._in, self._out = (torch.tensor(m, dtype=torch.float32) for m in (mirror_in, mirror_out))

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return 0.5 * (self.body(observation) + self.body(observation @ self._in) @ self._out)
