"""Measures how far the last stride is from the simulated one, in a variational autoencoder's (VAE's) latent space."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.assessment.gait import (
    BASE_GAIT_SIGNALS,
    CLOCK_HARMONICS,
    GaitFeatures,
    gait_signals,
    posture_signals,
)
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
    """The VAE sees only what differs from the healthy, simulated robot under the same commands:

        residual = gait signals - expected gait(recent commands, posture, phase)
        latent   = VAE(harmonics of the residual over the last stride)

    The idea is from Chen, Du, Zhou et al., "Online Behavior-Centric Adaptation for Bipedal Robot Sim-to-Real Transfer
    With Unmodeled Dynamics Mismatch", 2026. Call `step` in each step, and `encode` when a result is needed.
    """

    def __init__(self, profile: Profile, models: Models) -> None:
        self._features = GaitFeatures(profile)
        self._expected_gait = models.network("expected_gait")
        self._vae = models.network("encoder")
        self._profile = profile
        self._joints = len(profile.joint_names)
        self._mistakes = GaitMistakes(profile)
        posture_size = len(profile.arm_joint_names) + len(profile.file.policy.extra_commands)
        self._posture_size = posture_size if models.knows_posture else 0
        self._in_gait = np.append(~profile.in_arm, np.ones(BASE_GAIT_SIGNALS, bool))
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._mistakes.reset(batch)
        self._commands = History(batch, self._features.command_steps, len(AXES))
        self._residuals = History(batch, self._features.stride_steps, self._joints + BASE_GAIT_SIGNALS)
        self._phases = History(batch, self._features.stride_steps, 1)
        self._postures = History(batch, self._features.posture_steps, self._posture_size)
        self._context = self._features.context(self._commands.window, self._postures.window)

    def step(self, state: RobotState, told: PolicyCommand) -> None:
        self._commands.push(told.command)
        if self._posture_size:
            self._postures.push(posture_signals(state, told, self._profile))
        self._context = self._features.context(self._commands.window, self._postures.window)

        (expected,) = self._expected_gait(self._context, harmonics(told.phase, CLOCK_HARMONICS))
        residual = gait_signals(state, self._profile) - expected
        self._residuals.push(np.where(self._in_gait, residual, 0.0))
        self._phases.push(told.phase[:, None])
        self._mistakes.step(state.position, expected[:, : self._joints], told.phase)

    @property
    def mistake(self) -> Array:
        """(B,) what the comparison with the simulated gait shows to be wrongly connected, or empty."""
        return self._mistakes.reported

    def encode(self) -> Encoding:
        stride = self._features.stride(self._residuals.window, self._phases.window[..., 0])
        latent, deviation, novelty = (np.asarray(output, float) for output in self._vae(flatten(stride)))
        # The harmonics have unit power, so their norm is the RMS over the stride.
        joint_deviation = np.sqrt(np.square(stride[..., : self._joints]).sum(axis=1))
        return Encoding(latent, deviation, novelty, self._context, joint_deviation)
