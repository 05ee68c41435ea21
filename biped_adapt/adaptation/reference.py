"""The reference adapter: corrects the command so that the robot walks at the wanted velocity."""

import numpy as np

from biped_adapt.adaptation.closed_loop import HORIZON, ClosedLoopModel
from biped_adapt.adaptation.guard import Authority, GuardParameters, Vitals, ramp
from biped_adapt.adaptation.history import History, flatten
from biped_adapt.adaptation.planner import plan
from biped_adapt.control.bounded import slew
from biped_adapt.control.observation import STANDING_COMMAND
from biped_adapt.robot.models import Models
from biped_adapt.robot.parameters import parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import Array, Drive, GainAdjustment, RobotState


class ReferenceParameters(GuardParameters):
    learning: bool = parameter(True, "Tune the model online")
    memory_scale: float = parameter(1.0, "Factor on the meta-trained time over which the model forgets", "", 0.1, 20.0)
    max_correction: float = parameter(0.8, "Largest correction on each axis", "m/s, rad/s", 0.0, 1.0)
    correction_slew: float = parameter(5.0, "Fastest change of the correction", "m/s^2, rad/s^2", 0.1, 10.0)
    change_cost: float = parameter(0.05, "Cost of changing the correction, against squared error", "", 0.001, 100.0)
    size_cost: float = parameter(0.002, "Cost of the correction's size, against squared error", "", 0.0001, 10.0)
    ramp_time: float = parameter(0.15, "How long a ramp in the wanted velocity is expected to go on", "s", 0.001, 1.0)


class ReferenceAdapter:
    def __init__(self, profile: Profile, models: Models, params: ReferenceParameters | None = None) -> None:
        self.params = params or ReferenceParameters()
        self._profile, self._usual_sway = profile, models.calibration("sway_rad_s")
        self.model = ClosedLoopModel(profile, models)
        self._ahead = np.arange(1, self.model.features.future_steps + 1)[:, None] * profile.period
        self._low, self._high = np.tile(profile.command_min, HORIZON), np.tile(profile.command_max, HORIZON)
        self.reset(1)

    def reset(self, batch: int) -> None:
        features = self.model.features
        self.model.reset(batch)
        self._vitals = Vitals(self._profile, self._usual_sway, batch)
        self.authority = Authority(self._profile.period, batch)
        self._wanted = History(batch, features.strides.shape[1] - features.future_steps, 3)
        self._correction = np.zeros((batch, 3))

    def step(self, state: RobotState, drive: Drive, adjustment: GainAdjustment) -> Array:
        """The (B, 3) correction to add to the wanted velocity."""
        params, profile, features = self.params, self._profile, self.model.features
        concerns = self._vitals.step(state, params)
        if profile.file.policy.standing_phase_rad is not None:  # any correction would keep this policy stepping
            concerns["standing"] = np.maximum(concerns["standing"], np.linalg.norm(drive.wanted, axis=1) < STANDING_COMMAND)
        trust = params.learning * (1 - np.maximum(concerns["held"], concerns["standing"]))
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        free, gain = self.model.step(velocity, drive.command, drive.phase, adjustment.vector(), trust, params.memory_scale)
        authority = self.authority.step(concerns | {"unsure": ramp(self.model.surprise, 5.0, 10.0)}, params)

        self._wanted.push(drive.wanted)
        expected = self._expected_wanted()
        wanted = flatten(features.future_blocks @ expected)
        goal = flatten(features.strides @ np.concatenate([self._wanted.window, expected], axis=1))
        uncorrected = free + (gain @ (wanted - np.tile(drive.command, HORIZON))[..., None])[..., 0]
        bound = params.max_correction * authority[:, None]
        low, high = np.maximum(self._low - wanted, -bound), np.minimum(self._high - wanted, bound)
        costs = np.ones(len(goal))
        best = plan(
            gain, uncorrected - goal, drive.command - drive.wanted, low, high,
            params.change_cost * costs, params.size_cost * costs,
        )  # fmt: skip
        if params.enabled:
            self._correction = slew(self._correction, best[:, :3], params.correction_slew * profile.period)
        else:
            self._correction = slew(self._correction, 0.0, params.max_correction * profile.period / params.back_off_time)
        return self._correction

    def _expected_wanted(self) -> Array:
        """The wanted velocity over the horizon, (B, future_steps, 3): a ramp under way dies out."""
        profile, time = self._profile, self.params.ramp_time
        recent = self._wanted.window[:, -3:]
        slopes = np.diff(recent, axis=1) / profile.period
        slope = np.maximum(slopes.min(axis=1), 0) + np.minimum(slopes.max(axis=1), 0)  # a lone jump is no ramp
        expected = recent[:, -1:] + slope[:, None] * time * -np.expm1(-self._ahead / time)
        return np.clip(expected, profile.command_min, profile.command_max)
