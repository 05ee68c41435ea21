"""Velocity tracking: the command is the policy's, and the response is the velocity over a stride."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.closed_loop import HORIZON
from biped_adapt.adaptation.guard import RESISTED
from biped_adapt.adaptation.history import History, block_steps, stride_weights
from biped_adapt.adaptation.leash import Leash
from biped_adapt.adaptation.task_loop import Loop, Reading, ReferenceParameters, TaskLoop
from biped_adapt.control.bounded import clamp, slew
from biped_adapt.control.term_values import STANDING_COMMAND
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import AXES, Array, Memory, PolicyCommand, RobotState
from biped_adapt.tasks.velocity.envelope import Envelope
from biped_adapt.tasks.velocity.precursors import Lean, Slip

_SLOW_DOWN, _SPEED_UP = 1.0, 0.0625  # shares of the wanted speed, per second


class VelocityLoop(TaskLoop):
    def __init__(self, profile: Profile) -> None:
        self._profile, self.loop = profile, Loop(len(AXES), block_steps(profile), stride_weights(profile))
        self._ahead = np.arange(1, HORIZON * self.loop.block + 1)[:, None] * profile.period
        self._slip = Slip(profile)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._wanted, self._velocities = (History(batch, len(self.loop.smoothing), len(AXES)) for _ in range(2))
        self._envelope, self._lean = Envelope(self._profile, batch), Lean(self._profile, batch)
        self._slip.reset(batch)
        self._slowed, self._leash = np.zeros(batch), Leash(self._profile, batch)

    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        return "velocity_error_m_s" if wanted.any() else "drift_m_s", float(np.linalg.norm((response - wanted)[:2]))

    def worth_keeping(self) -> bool:
        return not self._leash.rested[0]

    def memory(self) -> Memory:
        return {"envelope": self._envelope.edge[0].copy()}

    def recall(self, memory: Memory) -> None:
        self._envelope.edge[:] = memory["envelope"]

    def step(self, state: RobotState, told: PolicyCommand, params: ReferenceParameters) -> Reading:
        leaning, slipping = self._lean.step(state, params.lean), self._slip.step(state, params.slip)
        slower = self._slow_down(np.maximum(leaning, slipping), told.wanted, params)
        told = replace(told, wanted=told.wanted + slower)
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        self._wanted.push(told.wanted)
        self._velocities.push(velocity)
        stride_velocity = self.loop.smoothing @ self._velocities.window
        concerns = {"leaning": 0.5 * leaning, "slipping": 0.5 * slipping}
        concerns["tracking"] = 0.3 * self._envelope.step(stride_velocity, told)
        self._leash.step(stride_velocity, told)
        concerns[RESISTED] = 0.05 * self._leash.resisted  # the leash is what limits the correction
        if self._profile.stands_still:  # any correction would keep this policy stepping
            concerns["standing"] = np.linalg.norm(told.wanted, axis=1) < STANDING_COMMAND
        wanted = np.concatenate([self._wanted.window, self._expected_wanted(params.ramp_time)], axis=1)
        return Reading(velocity, told.command, wanted, velocity[:, :0], concerns, slower, stride_velocity)

    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        if params.guarded:
            low, high = self._envelope.bounds(wanted)
            below, above = (clamp(wanted + side[:, None], low, high) for side in self._leash.bounds())
            return below, above
        return self._profile.command_min, self._profile.command_max

    def _slow_down(self, danger: Array, wanted: Array, params: ReferenceParameters) -> Array:
        """The change in the wanted velocity. Backing off alone would leave a fall to luck."""
        goal = danger * params.slowdown * params.guarded * params.enabled
        rate = np.where((goal > self._slowed) | (not params.enabled), _SLOW_DOWN, _SPEED_UP)
        self._slowed = slew(self._slowed, goal, rate * self._profile.period)
        return -self._slowed[:, None] * wanted * [1, 1, 0]

    def _expected_wanted(self, time: float) -> Array:
        """The wanted velocity over the horizon, (B, future steps, 3): a ramp under way dies out."""
        profile, recent = self._profile, self._wanted.window[:, -3:]
        slopes = np.diff(recent, axis=1) / profile.period
        slope = np.maximum(slopes.min(axis=1), 0) + np.minimum(slopes.max(axis=1), 0)  # a lone jump is no ramp
        expected = recent[:, -1:] + slope[:, None] * time * -np.expm1(-self._ahead / time)
        return clamp(expected, profile.command_min, profile.command_max)
