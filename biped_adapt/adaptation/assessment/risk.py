"""The risk of a fall within the next seconds, and how a command or a change of the gains would alter it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from biped_adapt.adaptation.history import History, block_steps, flatten, harmonics
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import gravity_b, planar_velocity
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, PolicyCommand, RobotState

HORIZON_S = 3.0
NETWORK = "risk"
BASE_SIGNALS = 16
_YOUNG_S = 3.0


class Signs:
    """What the risk network is told of the last two strides. Training records the same."""

    def __init__(self, profile: Profile, batch: int) -> None:
        self._profile = profile
        stride = profile.stride_steps
        block = block_steps(profile)
        self._recent = History(batch, 2 * stride, BASE_SIGNALS + len(profile.joint_names))
        self._steps = 0
        spans = [(2 * stride - block, None), (stride + stride // 2, None), (stride, None), (0, stride)]
        self._means = np.zeros((len(spans), 2 * stride))
        for row, span in zip(self._means, spans, strict=True):
            row[slice(*span)] = 1 / len(row[slice(*span)])

    def step(self, state: RobotState, told: PolicyCommand) -> None:
        profile = self._profile
        load = state.foot_load
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        strain = np.abs(state.effort / profile.torque_limit)[:, ~profile.in_arm].max(axis=1)
        rest = np.broadcast_arrays(load[:, 0] + load[:, 1], load[:, 0] - load[:, 1], state.uncertainty, strain)
        motion = [gravity_b(state.orientation)[:, :2], state.angular_velocity_b[:, :2], state.linear_velocity_b[:, 2:]]
        lean = np.hypot(*motion[0].T)[:, None]
        joints = (state.position - profile.default_pose) * ~profile.in_arm
        self._recent.push(np.concatenate([*motion, lean, velocity, told.command, np.transpose(rest), joints], axis=1))
        self._steps = self._steps + 1
        self._phase = told.phase

    def summary(self) -> Array:
        """(B, N), with the joints' part last."""
        means = self._means @ self._recent.window
        spread = self._recent.window[:, -self._profile.stride_steps :].std(1)
        age = np.full((len(means), 1), min(self._steps * self._profile.period / _YOUNG_S, 1.0))
        base = [flatten(means[..., :BASE_SIGNALS]), spread[:, :BASE_SIGNALS], harmonics(self._phase, 1)[:, 1:], age]
        return np.concatenate([*base, means[:, 2, BASE_SIGNALS:], spread[:, BASE_SIGNALS:]], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Forecast:
    """The log odds of a fall are quadratic in the command, and linear in a change of the gain adjustment."""

    command: Array  # (B, 3) the one in effect
    least: Array  # (B,) the log odds under the `safest` command
    safest: Array  # (B, 3)
    curvature: Array  # (B, 3), positive
    gain_slope: Array  # (B, 3 J)

    @classmethod
    def none(cls, batch: int) -> "Forecast":
        """With no chance of a fall, whatever is done."""
        zeros = np.zeros((batch, len(AXES)))
        return cls(zeros, np.full(batch, -np.inf), zeros, zeros, zeros[:, :1])

    def log_odds(self, commands: Array) -> Array:
        """(..., B), if the policy is given those (..., B, 3) commands from now on."""
        return self.least + (self.curvature * np.square(commands - self.safest)).sum(axis=-1)

    @cached_property
    def chance(self) -> Array:
        """(B,), if nothing changes."""
        return expit(self.log_odds(self.command))

    def withheld(self, blind: Array) -> "Forecast":
        """With no chance at all for the (B,) robots whose signals are not to be acted on."""
        return replace(self, least=np.where(blind, -np.inf, self.least)) if blind.any() else self

    def added_by(self, change: Array) -> Array:
        """What a (B, 3 J) change of the adjustment adds to the `chance`."""
        return expit(self.log_odds(self.command) + (self.gain_slope * change).sum(axis=1)) - self.chance


class FallRisk:
    def __init__(self, profile: Profile, models: Models) -> None:
        self._profile = profile
        self._network = models.network(NETWORK)
        self._block = block_steps(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._signs = Signs(self._profile, batch)
        self._steps = 0
        self.forecast = Forecast.none(batch)

    def step(self, state: RobotState, told: PolicyCommand, adjustment: Array) -> Forecast:
        """It changes once a block."""
        self._signs.step(state, told)
        if self._steps % self._block == 0:
            self.forecast = Forecast(told.command, *self._network(self._signs.summary(), adjustment))
        self._steps += 1
        return self.forecast


def has_risk_network(models: Models) -> bool:
    """The first release's models have none."""
    return f"{NETWORK}.onnx" in models.manifest.sha256
