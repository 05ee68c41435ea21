"""How a stride is described to the VAE. Training calls the same functions on whole recordings."""

import numpy as np

from biped_adapt.adaptation.history import averager, block_steps, flatten, harmonics, stride_weights
from biped_adapt.control.term_values import STANDING_COMMAND
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import gravity_b
from biped_adapt.robot.signals import Array, RobotState

STRIDE_HARMONICS = 3
CLOCK_HARMONICS = 4


def gait_signals(state: RobotState, profile: Profile) -> Array:
    """Joint angles, the two horizontal parts of gravity, and angular velocity: (B, J + 5).

    Joint speeds add nothing to the harmonics of the angles. Efforts are left out on purpose: a weak
    motor that the adapter has made up for reports more torque, yet the gait is the simulated one.
    An arm is no part of the gait, and reads as zero.
    """
    joints = state.position * ~profile.in_arm
    return np.concatenate([joints, gravity_b(state.orientation)[:, :2], state.angular_velocity_b], axis=1)


class GaitFeatures:
    def __init__(self, profile: Profile) -> None:
        block = block_steps(profile)
        self._blocks = averager([4 * block] * 4 + [block] * 8 + [1])
        self._weights = stride_weights(profile)[:, None]
        self._stands = profile.stands_still
        self.command_steps, self.stride_steps = self._blocks.shape[1], len(self._weights)

    def context(self, commands: Array) -> Array:
        """What the nominal gait depends on, from (..., command_steps, 3) commands."""
        blocks = self._blocks @ commands
        standing = (np.linalg.norm(blocks[..., -9::2, :], axis=-1) < STANDING_COMMAND) & self._stands
        return np.concatenate([flatten(blocks), standing], axis=-1, dtype=np.float32)

    def stride(self, signals: Array, phases: Array) -> Array:
        """The harmonics of (..., stride_steps, C) signals against the gait clock: (..., 7, C)."""
        return (harmonics(phases, STRIDE_HARMONICS) * self._weights).swapaxes(-1, -2) @ signals
