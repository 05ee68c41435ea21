"""The reference adapter: corrects a task's command so that the robot responds as wanted."""

from functools import reduce

import numpy as np

from biped_adapt.adaptation.closed_loop import HORIZON, ClosedLoopModel
from biped_adapt.adaptation.encoder import BehaviorEncoder
from biped_adapt.adaptation.guard import RESISTED, Authority, SharedConcerns, named, ramp
from biped_adapt.adaptation.history import block_steps, flatten
from biped_adapt.adaptation.planner import plan
from biped_adapt.adaptation.task_loop import Reading, ReferenceParameters, TaskLoop
from biped_adapt.control.bounded import clamp, slew
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, GainAdjustment, Memory, PolicyCommand, RobotState

_SURPRISE_TIME_S, _DEVIATION_TIME_S = 3.0, 1.0
_DRAIN, _RELEASE, _LET_GO = 0.05, 0.5, 2.0  # of the task's unit, per second


class ReferenceAdapter:
    def __init__(
        self, profile: Profile, models: Models, task: TaskLoop, params: ReferenceParameters | None = None
    ) -> None:
        self.params, self.task = params or ReferenceParameters(), task
        self._profile, self._usual_sway = profile, models.calibration("sway_rad_s")
        self.model = ClosedLoopModel(task.loop, profile.period, models.of_task(task.folder))
        self._encoder = BehaviorEncoder(profile, models)
        self.reset(1)

    def reset(self, batch: int) -> None:
        for part in (self.model, self._encoder, self.task):
            part.reset(batch)
        self._mean_deviation, self._square_surprise, self._steps = np.zeros((batch, 1)), np.ones(batch), 0
        self._shared = SharedConcerns(self._profile, self._usual_sway, batch)
        self.authority = Authority(self._profile.period, batch)
        self._correction, self._recent, self._steady = np.zeros((3, batch, self.task.loop.size))

    def memory(self) -> Memory:
        return self.model.memory() | self.task.memory() | {"correction": self._steady[0].copy()}

    def recall(self, memory: Memory) -> None:
        """Start from an earlier walk's `memory`. Call it after `reset`."""
        if "correction" in memory:
            self.model.recall(memory)
            self.task.recall(memory)
            if self.params.enabled:
                self._steady[:] = memory["correction"]
                self.authority = Authority(self._profile.period, len(self._steady), proven=True)

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Array:
        """The (B, C) correction to add to the task's command, in SI units."""
        params, period = self.params, self._profile.period
        reading, concerns = self.task.step(state, told, params), self._shared.step(state, params)
        concerns |= {name: np.maximum(concerns.get(name, 0.0), value) for name, value in reading.concerns.items()}
        idle = np.maximum(np.maximum(concerns["held"], concerns["standing"]) * params.guarded, concerns.get("idle", 0))
        self._encoder.step(state, told)
        vetoes = self._encoder.vetoes(state) | named(told.veto, len(idle))
        misled = reduce(np.maximum, [*vetoes.values(), concerns["uncertain"], concerns.get(RESISTED, 0 * idle) > 0])
        trust = params.learning * (1 - np.maximum(idle, misled))
        prediction = self.model.step(reading, told.phase, adjustment.vector(), trust, params.memory_scale)
        self._square_surprise += (self.model.surprise**2 - self._square_surprise) * period / _SURPRISE_TIME_S
        concerns["unsure"] = ramp(self.model.surprise, 5.0, 10.0)
        authority = self.authority.step(concerns, params, vetoes)[:, None] * params.enabled

        reach = authority * self._reach()
        goal = self._plan(*prediction, reading, reach) if params.enabled else self._steady
        self._correction = slew(self._correction, goal, params.correction_slew * period)
        self._recent += (self._correction - self._recent) / self.model.features.block
        self._steady += authority * (self._correction - self._steady) * period / params.steady_time
        # Backing off lets go quickly of what drives the robot harder, and slowly of what holds it back.
        braking = True if reading.momentum is None else self._steady * reading.momentum < 0
        drain = _RELEASE + braking * (1 - idle[:, None]) * params.enabled * (_DRAIN - _RELEASE)
        drain = np.maximum((1 - authority) * drain, _LET_GO * self.authority.vetoed[:, None])
        self._steady = slew(self._steady, 0.0, drain * period)
        return self.task.unit * clamp(self._correction + reading.detour, -params.max_correction, params.max_correction)

    def _reach(self) -> Array:
        """A robot that limps has little balance to spare for sharp commands, even if it is predictable."""
        params, block = self.params, block_steps(self._profile)
        if self._steps % block == 0:
            deviation = self._encoder.encode().deviation[:, None]
            self._mean_deviation += (
                (deviation - self._mean_deviation) * block * self._profile.period / _DEVIATION_TIME_S
            )
        self._steps += 1
        return params.reach * (1 - (1 - params.strained_reach) * params.guarded * ramp(self._mean_deviation, 1.5, 3.0))

    def _plan(self, free: Array, gain: Array, reading: Reading, reach: Array) -> Array:
        """The first correction of the best plan within `reach` of the steady one."""
        params, features, size = self.params, self.model.features, self.task.loop.size
        blocks = features.future_blocks @ reading.wanted[:, -features.future_steps :]
        wanted, steady = flatten(blocks), np.tile(self._steady, HORIZON)
        goal = flatten(features.smoothed @ reading.wanted)
        error = free + (gain @ (wanted + steady - np.tile(reading.command, HORIZON))[..., None])[..., 0] - goal
        edges = self.task.bounds(blocks, params)
        allowed = [clamp(flatten(edge - blocks), -params.max_correction, params.max_correction) for edge in edges]
        low, high = (clamp(steady + side * reach, *allowed) - steady for side in (-1, 1))
        # An axis at its limit cannot be helped, and the others must not be shaken for its sake.
        stuck = np.minimum(self._recent - allowed[0][:, :size], allowed[1][:, :size] - self._recent) < 0.02
        weights = np.tile(np.where(stuck, 0.3, 1.0), HORIZON)
        gain, error = gain * weights[..., None], error * weights
        # The worse the model has been predicting, the less it pays to act on it.
        caution = 1 + params.caution * params.guarded * self._square_surprise
        best = plan(
            gain,
            error,
            self._recent - self._steady,
            low,
            high,
            params.change_cost * caution,
            params.size_cost * caution,
        )
        return self._steady + best[:, :size]
