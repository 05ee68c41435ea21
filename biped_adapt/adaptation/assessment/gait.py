"""How a stride is described to the VAE. Training calls the same functions on whole recordings."""

import numpy as np

from biped_adapt.adaptation.history import averager, block_steps, flatten, harmonics, stride_weights
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import gravity_b
from biped_adapt.policy.term_values import STANDING_COMMAND
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import PolicyCommand, RobotState

# Stored networks have been trained with these, and do not fit other values.
STRIDE_HARMONICS = 3  # to which a stride is reduced
CLOCK_HARMONICS = 4  # of the phase, that the network for the expected gait is shown
BASE_GAIT_SIGNALS = 5  # that `gait_signals` has besides the joints
_ARM_SCALE = 0.3  # per radian, which makes an arm's usual motion as large as a usual command


def gait_signals(state: RobotState, profile: Profile) -> Array:
    """Joint angles, the two horizontal parts of gravity, and angular velocity: (B, J + 5).

    Joint speeds add nothing to the harmonics of the angles. Efforts are left out on purpose: a weak
    motor that the adapter has made up for reports more torque, yet the gait is the simulated one.
    An arm is no part of the gait, and reads as zero.
    """
    joints = np.where(profile.in_arm, 0.0, state.position)
    return np.concatenate([joints, gravity_b(state.orientation)[:, :2], state.angular_velocity_b], axis=1)


def posture_signals(state: RobotState, told: PolicyCommand, profile: Profile) -> Array:
    """(B, A + E): how far the free arms and the extra commands are from their defaults. The gait depends on both."""
    arms = _ARM_SCALE * (state.position - profile.default_pose)[:, profile.in_arm]
    extras = profile.file.policy.extra_commands.values()
    if told.extras is None:
        return np.hstack([arms, np.zeros((len(arms), len(extras)))])
    spans = [max(extra.max - extra.min, 1e-6) for extra in extras]
    defaults = [extra.default for extra in extras]
    return np.hstack([arms, (told.extras - defaults) / spans])


class GaitFeatures:
    """Reduces windows of signals, oldest step first, to the networks' inputs. Older steps get coarser means."""

    def __init__(self, profile: Profile) -> None:
        block = block_steps(profile)
        self._posture_means = averager([5 * block, 2 * block, 2])
        self._command_means = averager([4 * block] * 4 + [block] * 8 + [1])
        self._stride_weights = stride_weights(profile)[:, None]
        self._can_stand = profile.stands_still

        self.posture_steps = self._posture_means.shape[1]
        self.command_steps = self._command_means.shape[1]
        self.stride_steps = len(self._stride_weights)

    def context(self, commands: Array, postures: Array) -> Array:
        """What the nominal gait depends on, from (..., command_steps, 3) commands and (..., posture_steps, N)."""
        command_means = self._command_means @ commands
        # A policy that can stand has another gait at a zero command, so that is flagged for five recent means.
        recent_speeds = np.linalg.norm(command_means[..., -9::2, :], axis=-1)
        was_standing = (recent_speeds < STANDING_COMMAND) & self._can_stand
        parts = [flatten(command_means), was_standing, flatten(self._posture_means @ postures)]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def stride(self, signals: Array, phases: Array) -> Array:
        """The Fourier coefficients of (..., stride_steps, N) signals, against the gait clock's phases.

        They are (..., 1 + 2 STRIDE_HARMONICS, N), and do not depend on where in the stride the window begins.
        """
        return (harmonics(phases, STRIDE_HARMONICS) * self._stride_weights).swapaxes(-1, -2) @ signals
