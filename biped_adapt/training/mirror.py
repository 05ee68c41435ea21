"""Left-right symmetry of a robot, and an actor that has it by construction."""

import mujoco
import numpy as np
import torch
from scipy.linalg import block_diag

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.terms import CLOCK_TERMS, JOINT_TERMS
from biped_adapt.training.networks import mlp, tensor

# What a reflection from left to right does to each component.
_VECTOR_SIGNS = np.array([1.0, -1.0, 1.0])
_ROTATION_SIGNS = np.array([-1.0, 1.0, -1.0])  # of a joint's axis, or of an angular velocity
_COMMAND_SIGNS = np.array([1.0, -1.0, -1.0])

# Two joints are each other's image if the reflection brings their anchors this near, and their axes this parallel.
_SAME_ANCHOR_M = 0.005
_SAME_AXIS_COSINE = 0.99


def joint_mirror(model: mujoco.MjModel, profile: Profile) -> Array:
    """The (J, J) signed permutation that reflects joint angles in the sagittal plane."""
    data = mujoco.MjData(model)
    data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]  # the base at the origin, and upright
    mujoco.mj_kinematics(model, data)
    ids = [model.joint(name).id for name in profile.joint_names]
    anchors = data.xanchor[ids]
    axes = data.xaxis[ids]

    cosine = (axes * _ROTATION_SIGNS) @ axes.T
    distance_m = np.linalg.norm((anchors * _VECTOR_SIGNS)[:, None] - anchors, axis=-1)
    is_image = (distance_m < _SAME_ANCHOR_M) & (np.abs(cosine) > _SAME_AXIS_COSINE)
    mirror = np.where(is_image, np.sign(cosine), 0.0)
    if not np.array_equal(mirror @ mirror, np.eye(len(ids))):
        raise FileError(profile.description_path, "train-policy needs a left-right symmetric robot")
    return mirror


def observation_mirror(profile: Profile, joints: Array) -> Array:
    """The same reflection of the policy's input. It also shifts the gait clock by half a stride."""
    base_terms = {
        "linear_velocity": np.diag(_VECTOR_SIGNS),
        "gravity": np.diag(_VECTOR_SIGNS),
        "angular_velocity": np.diag(_ROTATION_SIGNS),
        "command": np.diag(_COMMAND_SIGNS),
    }
    known_terms = (*base_terms, *JOINT_TERMS, *CLOCK_TERMS, "last_action")

    blocks = []
    for term in profile.file.policy.observation:
        if term.term not in known_terms or term.parts or term.frame or term.steps_ago > 1:
            raise FileError(profile.path, f"train-policy cannot mirror its term {term.term}")
        if term.term.startswith("phase_"):
            blocks.append(-np.eye(len(term.offsets_rad)))
        else:
            blocks.append(base_terms.get(term.term, joints))
    return block_diag(*blocks)


class MirroredActor(torch.nn.Module):
    """Averages a network with its own reflection, so that the gait cannot favor one side.

    action = (body(observation) + body(observation mirror_in) mirror_out) / 2
    """

    def __init__(self, inputs: int, outputs: int, hidden: list[int], mirror_in: Array, mirror_out: Array) -> None:
        super().__init__()
        self.body = mlp(inputs, *hidden, outputs, output_gain=0.1)
        self._mirror_in = tensor(mirror_in)
        self._mirror_out = tensor(mirror_out)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        direct = self.body(observation)
        reflected = self.body(observation @ self._mirror_in) @ self._mirror_out
        return 0.5 * (direct + reflected)
