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

HORIZON_S = 3.0  # within which a fall is forecast
NETWORK = "risk"
BASE_SIGNALS = 16  # that `RiskFeatures` records besides the joints
_START_OF_WALK_S = 3.0  # up to which the network is told how long the walk has lasted
_LAST_STRIDE = 2  # the index of that span among the means


class RiskFeatures:
    """The risk network's input: statistics of the last two strides. Training records the same."""

    def __init__(self, profile: Profile, batch: int) -> None:
        self._profile = profile
        stride = profile.stride_steps
        window = 2 * stride
        self._recent = History(batch, window, BASE_SIGNALS + len(profile.joint_names))
        self._steps = 0

        spans = [
            slice(window - block_steps(profile), None),  # the last block
            slice(stride + stride // 2, None),  # the last half of a stride
            slice(stride, None),  # the last stride
            slice(0, stride),  # the stride before that
        ]
        self._span_means = np.zeros((len(spans), window))
        for weights, span in zip(self._span_means, spans, strict=True):
            weights[span] = 1 / len(weights[span])

    def step(self, state: RobotState, told: PolicyCommand) -> None:
        profile = self._profile
        tilt = gravity_b(state.orientation)[:, :2]
        left_load, right_load = state.foot_load.T
        largest_torque = np.abs(state.effort / profile.torque_limit)[:, ~profile.in_arm].max(axis=1)
        scalars = np.broadcast_arrays(left_load + right_load, left_load - right_load, state.uncertainty, largest_torque)
        signals = [
            tilt,
            state.angular_velocity_b[:, :2],
            state.linear_velocity_b[:, 2:],
            np.hypot(tilt[:, :1], tilt[:, 1:]),
            planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b),
            told.command,
            np.transpose(scalars),
            np.where(profile.in_arm, 0.0, state.position - profile.default_pose),
        ]
        self._recent.push(np.concatenate(signals, axis=1))
        self._steps += 1
        self._phase = told.phase

    def summary(self) -> Array:
        """(B, N), with the joints' part last."""
        means = self._span_means @ self._recent.window
        spread = self._recent.window[:, -self._profile.stride_steps :].std(axis=1)
        walk_age = min(self._steps * self._profile.period / _START_OF_WALK_S, 1.0)
        parts = [
            flatten(means[..., :BASE_SIGNALS]),
            spread[:, :BASE_SIGNALS],
            harmonics(self._phase, 1)[:, 1:],
            np.full((len(means), 1), walk_age),
            means[:, _LAST_STRIDE, BASE_SIGNALS:],
            spread[:, BASE_SIGNALS:],
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Forecast:
    """The chance of a fall within `HORIZON_S`, as a function of what the adapters might do from now on:

    log odds = least + sum of curvature (command - safest)^2 + gain_slope . change of the gain adjustment
    chance   = 1 / (1 + exp(-log odds))
    """

    command: Array  # (B, 3) the one in effect
    least: Array  # (B,) the log odds under the `safest` command. Minus infinity stands for no forecast
    safest: Array  # (B, 3)
    curvature: Array  # (B, 3), positive
    gain_slope: Array  # (B, 3 J)

    @classmethod
    def none(cls, batch: int) -> "Forecast":
        """With no chance of a fall, whatever is done."""
        zeros = np.zeros((batch, len(AXES)))
        least = np.full(batch, -np.inf)
        return cls(command=zeros, least=least, safest=zeros, curvature=zeros, gain_slope=zeros[:, :1])

    def log_odds(self, commands: Array) -> Array:
        """(..., B), if the policy is given those (..., B, 3) commands from now on."""
        return self.least + (self.curvature * np.square(commands - self.safest)).sum(axis=-1)

    @cached_property
    def chance(self) -> Array:
        """(B,), if nothing changes."""
        return expit(self.log_odds(self.command))

    def withheld(self, rows: Array) -> "Forecast":
        """With no chance of a fall for the robots of a (B,) mask, whose signals are not to be acted on."""
        if not rows.any():
            return self
        return replace(self, least=np.where(rows, -np.inf, self.least))

    def added_by(self, change: Array) -> Array:
        """(B,) what a (B, 3 J) change of the adjustment adds to the `chance`."""
        log_odds = self.log_odds(self.command) + (self.gain_slope * change).sum(axis=1)
        return expit(log_odds) - self.chance


class FallRisk:
    """Runs the risk network."""

    def __init__(self, profile: Profile, models: Models) -> None:
        self._profile = profile
        self._network = models.network(NETWORK)
        self._block = block_steps(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._signs = RiskFeatures(self._profile, batch)
        self._steps = 0
        self.forecast = Forecast.none(batch)

    def step(self, state: RobotState, told: PolicyCommand, adjustment: Array) -> Forecast:
        """The forecast changes once a block. `adjustment` (B, 3 J) is the behavior adapter's."""
        self._signs.step(state, told)
        if self._steps % self._block == 0:
            self.forecast = Forecast(told.command, *self._network(self._signs.summary(), adjustment))
        self._steps += 1
        return self.forecast


def has_risk_network(models: Models) -> bool:
    """Models can be used without one."""
    return f"{NETWORK}.onnx" in models.manifest.sha256
