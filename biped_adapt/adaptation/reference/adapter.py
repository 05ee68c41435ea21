"""The reference adapter: corrects a task's command so that the robot responds as wanted."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation import thresholds
from biped_adapt.adaptation.assessment.assessor import SHARED, Assessment
from biped_adapt.adaptation.assessment.risk import Forecast
from biped_adapt.adaptation.guard import HELD, STARTING, UNSURE, Guard, haste
from biped_adapt.adaptation.history import History
from biped_adapt.adaptation.reference.optimizer import Optimizer
from biped_adapt.adaptation.reference.parameters import ReferenceParameters, Tracker
from biped_adapt.adaptation.reference.pi_loop import PITracker
from biped_adapt.adaptation.reference.task_loop import Reading, TaskLoop
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, slew
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GainAdjustment, Memory, PolicyCommand, RobotState

# How fast the steady correction is given up without authority, in the task's unit per second.
_BRAKING_DRAIN = 0.05  # if it holds the robot back, and so may be what keeps it up
_DRIVING_DRAIN = 0.5  # if it drives the robot harder
_VETO_DRAIN = 2.0
_IDLE_S = 0.4  # in which the correction fades when there is nothing to track. Until then it helps the robot to stop


class ReferenceAdapter:
    """One guard and one steady correction, with either of two trackers.

    The steady correction is what the mismatch needs in the long run. A tracker may stray from it by its reach times the
    guard's authority, and moves it only in proportion to that authority. So nothing winds up while the guard has a
    concern.
    """

    def __init__(
        self, profile: Profile, models: Models | None, task: TaskLoop, params: ReferenceParameters | None = None
    ) -> None:
        self.params = params or ReferenceParameters()
        self.task = task
        self._period = profile.period
        self.optimizer = Optimizer(task, profile.period, models) if models else None
        self.reset(1)

    @property
    def tracker(self) -> Tracker:
        """The one that runs."""
        return self.params.tracker if self.optimizer else "pi"

    @property
    def response(self) -> Array:
        """The smoothed one, (B, C)."""
        return self.task.loop.smoothing @ self._responses.window

    def reset(self, batch: int) -> None:
        loop = self.task.loop
        self.task.reset(batch)
        self.guard = Guard(self._period, batch)
        self._responses = History(batch, len(loop.smoothing), loop.size)
        self._correction = np.zeros((batch, loop.size))
        self._steady = np.zeros((batch, loop.size))
        self._activity = np.ones((batch, 1))  # 0 once the task has been idle for a while
        self._start_tracker()

    def memory(self) -> Memory:
        """The PI loop keeps nothing: its integral is back within seconds."""
        optimizer = self._running_optimizer
        return optimizer.model.memory() | {"correction": self._steady[0].copy()} if optimizer else {}

    def recall(self, memory: Memory) -> None:
        """Start from an earlier walk's `memory`. Call it after `reset`."""
        if "correction" in memory and (optimizer := self._running_optimizer):
            optimizer.model.recall(memory)
            if self.params.enabled:
                self._steady[:] = memory["correction"]
                self.guard = Guard(self._period, len(self._steady), proven=True)

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        """The (B, C) correction to add to the task's command, in SI units. `gains` is what the motors had."""
        if self.tracker != self._started:
            self._start_tracker()
        params = self.params
        optimizer = self._running_optimizer
        batch = len(self._steady)
        veto = np.where(assessment.blind == "", told.veto, assessment.blind)
        forecast = assessment.forecast.withheld(veto != "") if optimizer else Forecast.none(batch)
        reading = self.task.step(state, replace(told, veto=veto), replace(assessment, forecast=forecast), params)
        self._responses.push(reading.response)
        idle = np.broadcast_to(reading.idle, batch)

        concerns = assessment.shared(params, self.task.usual_torque) | reading.concerns
        if optimizer is not None:
            doubt = np.max([concerns[name] for name in SHARED if name != STARTING], axis=0)
            trust = np.where(idle | reading.disturbed | (veto != ""), 0.0, 1 - doubt)
            optimizer.observe(reading, told, gains, trust, params)
            concerns[UNSURE] = thresholds.SURPRISE.share(optimizer.model.surprise)
        authority = self.guard.step(concerns, veto, params, haste(forecast.chance, params), reading.notices)
        authority = authority[:, None] if params.enabled else np.zeros((batch, 1))

        goal, steady_rate = self._track(reading, assessment.deviation, authority)
        self._activity = np.where(idle[:, None], slew(self._activity, 0.0, self._period / _IDLE_S), 1.0)
        self._correction = slew(self._correction, self._activity * goal, params.correction_slew * self._period)
        self._steady += np.where(idle[:, None], 0.0, authority * steady_rate * self._period)
        self._steady = slew(self._steady, 0.0, self._drain(reading, concerns[HELD], authority) * self._period)
        correction = clamp(self._correction, -params.max_correction, params.max_correction)
        return self.task.unit * self.task.deliver(correction, authority[:, 0])

    @property
    def _running_optimizer(self) -> Optimizer | None:
        return self.optimizer if self.tracker == "optimizer" else None

    def _start_tracker(self) -> None:
        self._started = self.tracker
        self._pi = PITracker(self.task, self._period, len(self._steady))
        if self.optimizer is not None:
            self.optimizer.reset(len(self._steady))

    def _track(self, reading: Reading, deviation: Array, authority: Array) -> tuple[Array, Array]:
        """The correction that the tracker asks for, and the rate at which it would move the steady one."""
        params = self.params
        steady = self._steady
        if optimizer := self._running_optimizer:
            reach = authority * optimizer.reach(deviation, params)[:, None]
            goal = optimizer.step(reading, self._correction, steady, reach, params) if params.enabled else steady
            return goal, (self._correction - steady) / params.steady_time
        wanted = reading.wanted[:, len(self.task.loop.smoothing) - 1, None]
        lowest, highest = (
            clamp((command - wanted)[:, 0], -params.max_correction, params.max_correction)
            for command in self.task.bounds(wanted, params)
        )
        reach = authority * params.max_correction
        low = clamp(steady - reach, lowest, highest)
        high = clamp(steady + reach, lowest, highest)
        goal, rate = self._pi.step(reading, self.response, steady, low, high)
        # An integral that a bound has overtaken follows it, or it would return at once when the bound lifts.
        return goal, rate + (clamp(steady, lowest, highest) - steady) / params.steady_time

    def _drain(self, reading: Reading, held: Array, authority: Array) -> Array:
        """(B, C) how fast the steady correction is given up."""
        brakes = True if reading.momentum is None else self._steady * reading.momentum < 0
        keeps_it_up = brakes & (held[:, None] == 0) & self.params.enabled
        rate = (1 - authority) * np.where(keeps_it_up, _BRAKING_DRAIN, _DRIVING_DRAIN)
        return np.where(self.guard.vetoed[:, None], _VETO_DRAIN, rate)
