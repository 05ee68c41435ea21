"""Measures how far the last stride is from the simulated one, in a VAE's latent space."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.assessment.gait import CLOCK_HARMONICS, GaitFeatures, gait_signals, posture_signals
from biped_adapt.adaptation.assessment.gait_mistakes import GaitMistakes
from biped_adapt.adaptation.history import History, flatten, harmonics
from biped_adapt.core.arrays import Array
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, PolicyCommand, RobotState


@dataclass(frozen=True)
class Encoding:
    latent: Array  # (B, Z) relative to the mean of nominal walking
    deviation: Array  # (B,) Mahalanobis distance; 1 is the 99th percentile of nominal walking
    novelty: Array  # (B,) reconstruction error; 1 is the 99th percentile of the training data
    context: Array  # (B, N) the recent commands
    joint_deviation: Array  # (B, J) RMS difference of each joint from the simulated gait, rad


class BehaviorEncoder:
    """The VAE sees the gait minus the one that simulation expects for the same commands, posture and phase."""

    def __init__(self, profile: Profile, models: Models) -> None:
        self._features = GaitFeatures(profile)
        self._expected = models.network("expected_gait")
        self._vae = models.network("encoder")
        self._profile = profile
        self._joints = len(profile.joint_names)
        self._mistakes = GaitMistakes(profile)
        posture = len(profile.arm_joint_names) + len(profile.file.policy.extra_commands)
        self._posture_size = posture if models.knows_posture else 0
        self._in_gait = np.append(~profile.in_arm, [True] * 5)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._mistakes.reset(batch)
        self._commands = History(batch, self._features.command_steps, len(AXES))
        self._residuals = History(batch, self._features.stride_steps, self._joints + 5)
        self._phases = History(batch, self._features.stride_steps, 1)
        self._postures = History(batch, self._features.posture_steps, self._posture_size)
        self._context = self._features.context(self._commands.window, self._postures.window)

    def step(self, state: RobotState, told: PolicyCommand) -> None:
        self._commands.push(told.command)
        if self._posture_size:
            self._postures.push(posture_signals(state, told, self._profile))
        self._context = self._features.context(self._commands.window, self._postures.window)
        (expected,) = self._expected(self._context, harmonics(told.phase, CLOCK_HARMONICS))
        self._residuals.push(np.where(self._in_gait, gait_signals(state, self._profile) - expected, 0.0))
        self._phases.push(told.phase[:, None])
        self._mistakes.step(state.position, expected[:, : self._joints], told.phase)

    @property
    def mistake(self) -> Array:
        """(B,) what the comparison with the simulated gait shows to be wrongly connected, or empty."""
        return self._mistakes.shown

    def encode(self) -> Encoding:
        stride = self._features.stride(self._residuals.window, self._phases.window[..., 0])
        latent, deviation, novelty = (np.asarray(output, float) for output in self._vae(flatten(stride)))
        joints = np.sqrt(np.square(stride[..., : self._joints]).sum(axis=1))
        return Encoding(latent, deviation, novelty, self._context, joints)
