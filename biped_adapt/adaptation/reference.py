"""The reference adapter: corrects the command so that the robot walks at the wanted velocity."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.closed_loop import HORIZON, ClosedLoopModel
from biped_adapt.adaptation.encoder import BehaviorEncoder
from biped_adapt.adaptation.envelope import Envelope
from biped_adapt.adaptation.guard import Authority, GuardParameters, Vitals, ramp
from biped_adapt.adaptation.history import History, flatten
from biped_adapt.adaptation.planner import plan
from biped_adapt.adaptation.precursors import Lean
from biped_adapt.control.bounded import clamp, slew
from biped_adapt.control.observation import STANDING_COMMAND
from biped_adapt.robot.models import Models
from biped_adapt.robot.parameters import parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import Array, Drive, GainAdjustment, Memory, RobotState

_DOUBT_TIME_S, _STRAIN_TIME_S = 3.0, 1.0
_DRAIN, _RELEASE = 0.05, 0.5  # m/s^2
_SLOW_DOWN, _SPEED_UP = 1.0, 0.0625  # shares of the wanted speed, per second


class ReferenceParameters(GuardParameters):
    learning: bool = parameter(True, "Tune the model online")
    memory_scale: float = parameter(1.0, "Factor on the meta-trained time over which the model forgets", "", 0.1, 20.0)
    max_correction: float = parameter(0.8, "Largest correction on each axis", "m/s, rad/s", 0.0, 1.0)
    reach: float = parameter(0.35, "How far a plan may stray from the steady correction", "m/s, rad/s", 0.01, 1.0)
    steady_time: float = parameter(1.0, "How fast the steady correction follows the plans", "s", 0.2, 30.0)
    strained_reach: float = parameter(
        0.3, "Share of that reach while the gait is far from the simulated one", "", 0.0, 1.0
    )
    caution: float = parameter(0.5, "How much the costs grow with the model's squared error", "", 0.0, 10.0)
    correction_slew: float = parameter(5.0, "Fastest change of the correction", "m/s^2, rad/s^2", 0.1, 10.0)
    change_cost: float = parameter(0.03, "Cost of changing the correction, against squared error", "", 0.001, 100.0)
    size_cost: float = parameter(
        0.002, "Cost of straying from the steady correction, against squared error", "", 0.0001, 10.0
    )
    lean: float = parameter(0.06, "Sideways lean over a stride from which the robot is slowed", "rad", 0.02, 0.5)
    slowdown: float = parameter(0.5, "Share of the wanted speed that is given up at twice that lean", "", 0.0, 1.0)
    ramp_time: float = parameter(0.2, "How long a ramp in the wanted velocity is expected to go on", "s", 0.001, 1.0)


class ReferenceAdapter:
    def __init__(self, profile: Profile, models: Models, params: ReferenceParameters | None = None) -> None:
        self.params = params or ReferenceParameters()
        self._profile, self._usual_sway = profile, models.calibration("sway_rad_s")
        self.model, self._encoder = ClosedLoopModel(profile, models), BehaviorEncoder(profile, models)
        self._ahead = np.arange(1, self.model.features.future_steps + 1)[:, None] * profile.period
        self.reset(1)

    def reset(self, batch: int) -> None:
        features = self.model.features
        self.model.reset(batch)
        self._encoder.reset(batch)
        self._strain, self._steps = np.zeros((batch, 1)), 0
        self._vitals = Vitals(self._profile, self._usual_sway, batch)
        self.authority, self._envelope = Authority(self._profile.period, batch), Envelope(self._profile, batch)
        self._wanted = History(batch, features.strides.shape[1] - features.future_steps, 3)
        self._correction, self._recent, self._steady = np.zeros((3, batch, 3))
        self._doubt, self._lean, self._slowed = np.ones(batch), Lean(self._profile, batch), np.zeros(batch)

    def memory(self) -> Memory:
        return self.model.memory() | {"correction": self._steady[0].copy(), "envelope": self._envelope.edge[0].copy()}

    def recall(self, memory: Memory) -> None:
        """Start from an earlier walk's `memory`. Call it after `reset`."""
        if "correction" in memory:
            self.model.recall(memory)
            self._envelope.edge[:] = memory["envelope"]
            if self.params.enabled:
                self._steady[:] = memory["correction"]
                self.authority = Authority(self._profile.period, len(self._steady), proven=True)

    def step(self, state: RobotState, drive: Drive, adjustment: GainAdjustment) -> Array:
        """The (B, 3) correction to add to the wanted velocity."""
        params, profile = self.params, self._profile
        leaning = self._lean.step(state, params.lean)
        concerns = self._vitals.step(state, params) | {"leaning": 0.5 * leaning}
        slower = self._slow_down(leaning, drive.wanted)
        drive = replace(drive, wanted=drive.wanted + slower)
        if profile.stands_still:  # any correction would keep this policy stepping
            told_to_stand = np.linalg.norm(drive.wanted, axis=1) < STANDING_COMMAND
            concerns["standing"] = np.maximum(concerns["standing"], told_to_stand)
        idle = np.maximum(concerns["held"], concerns["standing"]) * params.guarded
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        trust = params.learning * (1 - idle)
        prediction = self.model.step(
            velocity, drive.command, drive.phase, adjustment.vector(), trust, params.memory_scale
        )
        self._wanted.push(drive.wanted)
        self._doubt += (self.model.surprise**2 - self._doubt) * profile.period / _DOUBT_TIME_S
        concerns["unsure"] = ramp(self.model.surprise, 5.0, 10.0)
        concerns["tracking"] = 0.3 * self._envelope.step(self.model.stride_velocity, drive)
        authority = self.authority.step(concerns, params)[:, None] * params.enabled

        reach = authority * self._reach(state, drive)
        goal = self._plan(*prediction, drive, reach) if params.enabled else self._steady
        self._correction = slew(self._correction, goal, params.correction_slew * profile.period)
        self._recent += (self._correction - self._recent) / self.model.features.block
        self._steady += authority * (self._correction - self._steady) * profile.period / params.steady_time
        # Backing off lets go quickly of what drives the robot harder, and slowly of what holds it back.
        braking = (self._steady * self.model.stride_velocity < 0) * (1 - idle[:, None]) * params.enabled
        drain = _RELEASE + braking * (_DRAIN - _RELEASE)
        self._steady = slew(self._steady, 0.0, (1 - authority) * drain * profile.period)
        return clamp(self._correction + slower, -params.max_correction, params.max_correction)

    def _slow_down(self, leaning: Array, wanted: Array) -> Array:
        """The change in the wanted velocity. Backing off alone would leave a leaning robot's fall to luck."""
        params = self.params
        goal = leaning * params.slowdown * params.guarded * params.enabled
        rate = np.where((goal > self._slowed) | (not params.enabled), _SLOW_DOWN, _SPEED_UP)
        self._slowed = slew(self._slowed, goal, rate * self._profile.period)
        return -self._slowed[:, None] * wanted * [1, 1, 0]

    def _reach(self, state: RobotState, drive: Drive) -> Array:
        """A robot that limps has little balance to spare for sharp commands, even if it is predictable."""
        params, block = self.params, self.model.features.block
        self._encoder.step(state, drive)
        if self._steps % block == 0:
            deviation = self._encoder.encode().deviation[:, None]
            self._strain += (deviation - self._strain) * block * self._profile.period / _STRAIN_TIME_S
        self._steps += 1
        return params.reach * (1 - (1 - params.strained_reach) * params.guarded * ramp(self._strain, 1.5, 3.0))

    def _plan(self, free: Array, gain: Array, drive: Drive, reach: Array) -> Array:
        """The first correction of the best plan within `reach` of the steady one."""
        params, features, expected = self.params, self.model.features, self._expected_wanted()
        blocks = features.future_blocks @ expected
        wanted, steady = flatten(blocks), np.tile(self._steady, HORIZON)
        goal = flatten(features.strides @ np.concatenate([self._wanted.window, expected], axis=1))
        error = free + (gain @ (wanted + steady - np.tile(drive.command, HORIZON))[..., None])[..., 0] - goal
        edges = (
            self._envelope.bounds(blocks) if params.guarded else (self._profile.command_min, self._profile.command_max)
        )
        allowed = [clamp(flatten(edge - blocks), -params.max_correction, params.max_correction) for edge in edges]
        low, high = (clamp(steady + side * reach, *allowed) - steady for side in (-1, 1))
        # An axis at its limit cannot be helped, and the others must not be shaken for its sake.
        stuck = np.minimum(self._recent - allowed[0][:, :3], allowed[1][:, :3] - self._recent) < 0.02
        weights = np.tile(np.where(stuck, 0.3, 1.0), HORIZON)
        gain, error = gain * weights[..., None], error * weights
        # The worse the model has been predicting, the less it pays to act on it.
        caution = 1 + params.caution * params.guarded * self._doubt
        best = plan(
            gain,
            error,
            self._recent - self._steady,
            low,
            high,
            params.change_cost * caution,
            params.size_cost * caution,
        )
        return self._steady + best[:, :3]

    def _expected_wanted(self) -> Array:
        """The wanted velocity over the horizon, (B, future_steps, 3): a ramp under way dies out."""
        profile, time = self._profile, self.params.ramp_time
        recent = self._wanted.window[:, -3:]
        slopes = np.diff(recent, axis=1) / profile.period
        slope = np.maximum(slopes.min(axis=1), 0) + np.minimum(slopes.max(axis=1), 0)  # a lone jump is no ramp
        expected = recent[:, -1:] + slope[:, None] * time * -np.expm1(-self._ahead / time)
        return clamp(expected, profile.command_min, profile.command_max)
