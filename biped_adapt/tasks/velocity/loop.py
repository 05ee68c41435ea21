"""Velocity tracking: the command is the policy's, and the response is the velocity over a stride."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.closed_loop import HORIZON
from biped_adapt.adaptation.guard import RESISTED, RISKY, Concerns
from biped_adapt.adaptation.history import History, block_steps, stride_weights
from biped_adapt.adaptation.leash import Leash
from biped_adapt.adaptation.risk import Forecast
from biped_adapt.adaptation.task_loop import Loop, Reading, ReferenceParameters, TaskLoop
from biped_adapt.control.bounded import clamp, slew
from biped_adapt.control.term_values import STANDING_COMMAND
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import AXES, Array, Memory, PolicyCommand, RobotState

_SLOW_DOWN, _SPEED_UP = 2.0, 0.2  # shares of the wanted speed, per second
_PLANNED = 0.75  # of `risk_cost`, at each block of a plan
_SETTLING_S = 0.5  # of the correction that tracking is taken to need
_SHARES = np.linspace(0, 1, 11)[:, None]
# The plain guard allows that share of the range, or so much beyond what is wanted.
_PLAIN_RANGE, _PLAIN_MARGIN = 0.7, 0.2


class VelocityLoop(TaskLoop):
    def __init__(self, profile: Profile) -> None:
        self._profile, self.loop = profile, Loop(len(AXES), block_steps(profile), stride_weights(profile))
        self._ahead = np.arange(1, HORIZON * self.loop.block + 1)[:, None] * profile.period
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._wanted, self._velocities = (History(batch, len(self.loop.smoothing), len(AXES)) for _ in range(2))
        self._forecast: Forecast | None = None
        self._correction = np.zeros((batch, len(AXES)))
        self._range = _PLAIN_RANGE * np.stack([-self._profile.command_min, self._profile.command_max])
        self._slowed, self._leash = np.zeros(batch), Leash(self._profile, batch)

    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        return "velocity_error_m_s" if wanted.any() else "drift_m_s", float(np.linalg.norm((response - wanted)[:2]))

    def worth_keeping(self) -> bool:
        return not (self._leash.rested[0] or self._slowed[0])

    def memory(self) -> Memory:
        return {"envelope": self._range}

    def recall(self, memory: Memory) -> None:
        """A stored state may have earned another range than the plain guard's own."""
        self._range = memory["envelope"]

    def step(
        self, state: RobotState, told: PolicyCommand, params: ReferenceParameters, forecast: Forecast | None = None
    ) -> Reading:
        slower = 0 * told.wanted if forecast is None else self._slow_down(forecast, told, params)
        asked, told = told.wanted, replace(told, wanted=told.wanted + slower)
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        self._wanted.push(told.wanted)
        self._velocities.push(velocity)
        stride_velocity = self.loop.smoothing @ self._velocities.window
        self._leash.step(stride_velocity, told)
        concerns: Concerns = {RESISTED: 0.05 * self._leash.resisted}  # the leash is what limits the correction
        concerns[RISKY] = 1e-3 * (self._slowed > 0)  # only to say why the robot is slow
        if self._profile.stands_still:  # any correction keeps this policy stepping, which a robot at risk needs
            concerns["standing"] = np.linalg.norm(asked, axis=1) < STANDING_COMMAND
        wanted = np.concatenate([self._wanted.window, self._expected_wanted(params.ramp_time)], axis=1)
        seen = velocity, told.command, wanted, velocity[:, :0], concerns, slower, stride_velocity
        if forecast is None:
            return Reading(*seen)
        excess = np.maximum(forecast.chance - params.tolerated_risk, 0)[:, None] * params.guarded
        return Reading(
            *seen, safest=forecast.safest, risk_cost=_PLANNED * params.risk_cost * excess * forecast.curvature
        )

    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        low, high = self._profile.command_min, self._profile.command_max
        if not params.guarded:
            return low, high
        if self._forecast is None:
            low = clamp(wanted - _PLAIN_MARGIN, low, np.maximum(low, -self._range[0]))
            high = clamp(wanted + _PLAIN_MARGIN, np.minimum(high, self._range[1]), high)
        below, above = (clamp(wanted + side[:, None], low, high) for side in self._leash.bounds())
        return below, above

    def _slow_down(self, forecast: Forecast, told: PolicyCommand, params: ReferenceParameters) -> Array:
        """The change in the wanted velocity, only ever toward standing. Backing off would leave a fall to luck."""
        period = self._profile.period
        correction = told.command - (1 - self._slowed[:, None]) * told.wanted
        self._correction += (correction - self._correction) * period / _SETTLING_S
        if forecast is not self._forecast:
            self._forecast, shares = forecast, params.slowdown * _SHARES
            odds = forecast.log_odds(self._correction + (1 - shares[..., None]) * told.wanted)
            danger = np.maximum(np.logaddexp(0, odds), params.tolerated_risk)  # the chance, but it never levels off
            cost = params.risk_cost * danger + shares**2 * np.square(told.wanted).sum(axis=1)
            self._best = shares[cost.argmin(axis=0), 0]
        goal = self._best * params.guarded * params.enabled
        rate = np.where((goal > self._slowed) | np.isinf(forecast.least) | (not params.enabled), _SLOW_DOWN, _SPEED_UP)
        self._slowed = slew(self._slowed, goal, rate * period)
        return -self._slowed[:, None] * told.wanted

    def _expected_wanted(self, time: float) -> Array:
        """The wanted velocity over the horizon, (B, future steps, 3): a ramp under way dies out."""
        profile, recent = self._profile, self._wanted.window[:, -3:]
        first, second = (recent[:, 1:] - recent[:, :-1]).swapaxes(0, 1) / profile.period
        slope = clamp(first, np.minimum(second, 0), np.maximum(second, 0))  # a lone jump is no ramp
        expected = recent[:, -1:] + slope[:, None] * time * -np.expm1(-self._ahead / time)
        return clamp(expected, profile.command_min, profile.command_max)
