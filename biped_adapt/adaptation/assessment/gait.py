"""How a stride is described to the VAE. Training calls the same functions on whole recordings."""

import numpy as np

from biped_adapt.adaptation.history import averager, block_steps, flatten, harmonics, stride_weights
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import gravity_b
from biped_adapt.policy.term_values import STANDING_COMMAND
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import PolicyCommand, RobotState

STRIDE_HARMONICS = 3
CLOCK_HARMONICS = 4
_ARM_SCALE = 0.3  # per radian, which makes an arm's usual motion as large as a usual command


def gait_signals(state: RobotState, profile: Profile) -> Array:
    """Joint angles, the two horizontal parts of gravity, and angular velocity: (B, J + 5).

    Joint speeds add nothing to the harmonics of the angles. Efforts are left out on purpose: a weak
    motor that the adapter has made up for reports more torque, yet the gait is the simulated one.
    An arm is no part of the gait, and reads as zero.
    """
    joints = state.position * ~profile.in_arm
    return np.concatenate([joints, gravity_b(state.orientation)[:, :2], state.angular_velocity_b], axis=1)


def posture_signals(state: RobotState, told: PolicyCommand, profile: Profile) -> Array:
    """(B, A + E): how far the free arms and the extra commands are from their defaults. The gait depends on both."""
    arms = _ARM_SCALE * (state.position - profile.default_pose)[:, profile.in_arm]
    extras = profile.file.policy.extra_commands.values()
    if told.extras is None:
        return np.hstack([arms, np.zeros((len(arms), len(extras)))])
    spans = [max(extra.max - extra.min, 1e-6) for extra in extras]
    return np.hstack([arms, (told.extras - [extra.default for extra in extras]) / spans])


class GaitFeatures:
    def __init__(self, profile: Profile) -> None:
        block = block_steps(profile)
        self._posture_blocks = averager([5 * block, 2 * block, 2])
        self.posture_steps = self._posture_blocks.shape[1]
        self._blocks = averager([4 * block] * 4 + [block] * 8 + [1])
        self._weights = stride_weights(profile)[:, None]
        self._stands = profile.stands_still
        self.command_steps = self._blocks.shape[1]
        self.stride_steps = len(self._weights)

    def context(self, commands: Array, postures: Array) -> Array:
        """What the nominal gait depends on, from (..., command_steps, 3) commands and (..., posture_steps, N)."""
        blocks = self._blocks @ commands
        standing = (np.linalg.norm(blocks[..., -9::2, :], axis=-1) < STANDING_COMMAND) & self._stands
        return np.concatenate(
            [flatten(blocks), standing, flatten(self._posture_blocks @ postures)], axis=-1, dtype=np.float32
        )

    def stride(self, signals: Array, phases: Array) -> Array:
        """The harmonics of (..., stride_steps, C) signals against the gait clock: (..., 7, C)."""
        return (harmonics(phases, STRIDE_HARMONICS) * self._weights).swapaxes(-1, -2) @ signals
