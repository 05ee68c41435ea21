"""The reference adapter: corrects a task's command so that the robot responds as wanted."""

from functools import reduce

import numpy as np

from biped_adapt.adaptation.closed_loop import HORIZON, ClosedLoopModel
from biped_adapt.adaptation.encoder import BehaviorEncoder
from biped_adapt.adaptation.guard import RESISTED, Authority, SharedConcerns, named, ramp
from biped_adapt.adaptation.history import block_steps, flatten
from biped_adapt.adaptation.planner import plan
from biped_adapt.adaptation.risk import fall_risk, plain_sway, urgency
from biped_adapt.adaptation.task_loop import Reading, ReferenceParameters, TaskLoop
from biped_adapt.control.bounded import clamp, slew
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, Array, GainAdjustment, Memory, PolicyCommand, RobotState

_SURPRISE_TIME_S, _DEVIATION_TIME_S = 3.0, 1.0
_DRAIN, _RELEASE, _LET_GO = 0.05, 0.5, 2.0  # of the task's unit, per second


class ReferenceAdapter:
    def __init__(
        self, profile: Profile, models: Models, task: TaskLoop, params: ReferenceParameters | None = None
    ) -> None:
        self.params, self.task = params or ReferenceParameters(), task
        self._profile, self._usual_sway = profile, plain_sway(models)
        self.model = ClosedLoopModel(task.loop, profile.period, models.of_task(task.folder))
        self._encoder, self.risk = BehaviorEncoder(profile, models), fall_risk(profile, models)
        self.reset(1)

    def reset(self, batch: int) -> None:
        for part in (self.model, self._encoder, self.task, self.risk):
            if part is not None:
                part.reset(batch)
        self._mean_deviation, self._square_surprise, self._steps = np.zeros((batch, 1)), np.ones(batch), 0
        self._wanted = np.zeros((batch, len(AXES)))
        self._shared = SharedConcerns(self._profile, self._usual_sway, batch)
        self.authority = Authority(self._profile.period, batch)
        self._correction, self._recent, self._steady, self._goal = np.zeros((4, batch, self.task.loop.size))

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
        params, period, gains = self.params, self._profile.period, adjustment.vector()
        self._encoder.step(state, told)
        vetoes = self._encoder.vetoes(state) | named(told.veto, len(self._steady))
        blind = reduce(np.maximum, vetoes.values(), np.zeros(len(self._steady)))
        forecast = self.risk.step(state, told, gains).withheld(blind > 0) if self.risk else None
        reading, concerns = self.task.step(state, told, params, forecast), self._shared.step(state, params)
        concerns |= {name: np.maximum(concerns.get(name, 0.0), value) for name, value in reading.concerns.items()}
        idle = np.maximum(np.maximum(concerns["held"], concerns["standing"]) * params.guarded, concerns.get("idle", 0))
        misled = reduce(np.maximum, [blind, concerns["uncertain"], concerns.get(RESISTED, 0 * idle) > 0])
        trust = params.learning * (1 - np.maximum(idle, misled))
        ramping, self._wanted = (told.wanted != self._wanted).any(axis=1, keepdims=True), told.wanted
        prediction = self.model.step(reading, told.phase, gains, trust, params.memory_scale, ramping.any())
        self._square_surprise += (self.model.surprise**2 - self._square_surprise) * period / _SURPRISE_TIME_S
        concerns["unsure"] = ramp(self.model.surprise, 5.0, 10.0)
        pace = 1 + (params.hurry - 1) * urgency(forecast.chance) * params.guarded if forecast else 1.0
        authority = self.authority.step(concerns, params, vetoes, pace)[:, None] * params.enabled

        reach = authority * self._reach()
        if not params.enabled:
            self._goal = self._steady
        elif prediction is not None:
            self._goal = np.where(ramping | self.model.due, self._plan(*prediction, reading, reach), self._goal)
        self._correction = slew(self._correction, self._goal, params.correction_slew * period)
        self._recent += (self._correction - self._recent) / self.model.features.block
        self._steady += authority * (self._correction - self._steady) * period / params.steady_time
        # Backing off lets go quickly of what drives the robot harder, and slowly of what holds it back.
        braking = True if reading.momentum is None else self._steady * reading.momentum < 0
        drain = _RELEASE + braking * (1 - idle[:, None]) * params.enabled * (_DRAIN - _RELEASE)
        drain = np.maximum((1 - authority) * drain, _LET_GO * self.authority.vetoed[:, None])
        self._steady = slew(self._steady, 0.0, drain * period)
        # The detour is outside the bound: slowing down before a fall may have to take away the whole command.
        correction = clamp(self._correction, -params.max_correction, params.max_correction)
        return self.task.unit * (correction + reading.detour)

    def _reach(self) -> Array:
        """A robot that limps has little balance to spare for sharp commands, even if it is predictable."""
        params, block = self.params, block_steps(self._profile)
        if self._steps % block == 0:
            deviation = self._encoder.encode().deviation[:, None]
            self._mean_deviation += (
                (deviation - self._mean_deviation) * block * self._profile.period / _DEVIATION_TIME_S
            )
            self._strain = ramp(self._mean_deviation, 1.5, 3.0)
        self._steps += 1
        return params.reach * (1 - (1 - params.strained_reach) * params.guarded * self._strain)

    def _plan(self, free: Array, gain: Array, reading: Reading, reach: Array) -> Array:
        """The first correction of the best plan within `reach` of the steady one."""
        params, features, size = self.params, self.model.features, self.task.loop.size
        axes = np.arange(HORIZON * size) % size  # of each value of a plan
        blocks = features.future_blocks @ reading.wanted[:, -features.future_steps :]
        wanted, steady = flatten(blocks), self._steady[:, axes]
        goal = flatten(features.smoothed @ reading.wanted)
        error = free + (gain @ (wanted + steady - reading.command[:, axes])[..., None])[..., 0] - goal
        edges = self.task.bounds(blocks, params)
        allowed = [clamp(flatten(edge - blocks), -params.max_correction, params.max_correction) for edge in edges]
        low, high = (clamp(steady + side * reach, *allowed) - steady for side in (-1, 1))
        # An axis at its limit cannot be helped, and the others must not be shaken for its sake.
        stuck = np.minimum(self._recent - allowed[0][:, :size], allowed[1][:, :size] - self._recent) < 0.02
        weights = np.where(stuck, 0.3, 1.0)[:, axes]
        gain, error = gain * weights[..., None], error * weights
        # The worse the model has been predicting, the less it pays to act on it.
        caution = 1 + params.caution * params.guarded * self._square_surprise
        # The pulls toward the steady correction and toward the safest command add up to one, toward a place between.
        size_cost = params.size_cost * caution[:, None] + reading.risk_cost * np.ones(size)
        rest = (reading.risk_cost / size_cost)[:, None] * ((reading.safest - self._steady)[:, None] - blocks)
        last, costs = self._recent - self._steady, (params.change_cost * caution, size_cost[:, axes])
        best = plan(gain, error, last, low, high, *costs, flatten(rest))
        return self._steady + best[:, :size]
