"""One step of the reference adapter. The package's docstring explains the terms.

1. The task turns the robot's state into a `Reading`: the response, and the wanted response.
2. The optimizer's model learns from that, as far as the robot's state is fit to learn from.
3. The guard turns the concerns about that state into an authority.
4. The tracker asks for a correction, within a reach that is proportional to the authority.
5. The correction follows that request at a limited rate, and the steady correction is updated.
6. The task's `deliver` adds what it does outside the tracker, such as slowing down before a fall. That is sent.
"""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation import thresholds
from biped_adapt.adaptation.assessment.assessor import SHARED, Assessment
from biped_adapt.adaptation.assessment.risk import Forecast
from biped_adapt.adaptation.guard import HELD, STARTING, UNSURE, Concerns, Guard, speed_up_factor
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

# How fast the steady correction returns to zero without authority, in the task's unit per second.
_BRAKING_DECAY_RATE = 0.05  # slowly if it brakes the robot, since it may be what keeps the robot up
_DRIVING_DECAY_RATE = 0.5  # quickly if it drives the robot harder
_VETO_DECAY_RATE = 2.0  # at a veto, even the largest one is gone in half a second

_IDLE_FADE_S = 0.4  # in which the correction fades when there is nothing to track. Until then it helps to stop


class ReferenceAdapter:
    """Runs either tracker under one guard, and keeps the steady correction for both.

    With c the correction, s the steady correction and a the authority, the tracker is asked for a c with

        |c - s| <= a reach                  under the optimizer
        |c - s| <= a max_correction         under the PI loop

    on each axis, and s moves by

        ds/dt = a (c - s) / steady_time     under the optimizer: s is a low-pass filter of c
        ds/dt = a ki error                  under the PI loop: s is its integral

    Besides, s returns to zero at (1 - a) times a decay rate. So as the guard takes authority away, the correction
    closes in on the steady one, and that fades out. Nothing winds up meanwhile.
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
        """The tracker that runs. Without models it is the PI loop, whatever the parameter says."""
        return self.params.tracker if self.optimizer else "pi"

    @property
    def response(self) -> Array:
        """(B, C) the smoothed response."""
        return self.task.loop.smoothing @ self._responses.window

    def reset(self, batch: int) -> None:
        loop = self.task.loop
        self._batch = batch
        self.task.reset(batch)
        self.guard = Guard(self._period, batch)
        self._responses = History(batch, len(loop.smoothing), loop.size)
        self._correction = np.zeros((batch, loop.size))
        self._steady = np.zeros((batch, loop.size))
        self._idle_fade = np.ones((batch, 1))  # factor on the tracker's request, which falls to 0 in an idle task
        self._start_tracker()

    def memory(self) -> Memory:
        """What the first robot has learned. The PI loop keeps nothing, since its integral is back within seconds."""
        optimizer = self._running_optimizer
        if optimizer is None:
            return {}
        return optimizer.model.memory() | {"correction": self._steady[0].copy()}

    def recall(self, memory: Memory) -> None:
        """Start from an earlier walk's `memory`. Call it after `reset`."""
        optimizer = self._running_optimizer
        if optimizer is None or "correction" not in memory:
            return
        optimizer.model.recall(memory)
        if self.params.enabled:
            self._steady[:] = memory["correction"]
            self.guard = Guard(self._period, self._batch, warm_start=True)

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        """The (B, C) correction to add to the task's command, in SI units.

        `told` is what the policy was given in this step, and `gains` the adjustment that the motors had.
        """
        params = self.params
        if self.tracker != self._started_tracker:  # the parameter has been changed in a walk
            self._start_tracker()

        veto = np.where(assessment.blind == "", told.veto, assessment.blind)  # a bad sensor is a veto too
        forecast = self._usable_forecast(assessment, veto)
        reading = self.task.step(state, replace(told, veto=veto), replace(assessment, forecast=forecast), params)
        self._responses.push(reading.response)
        is_idle = np.broadcast_to(reading.idle, self._batch)

        concerns = assessment.shared(params, self.task.usual_torque) | reading.concerns
        optimizer = self._running_optimizer
        if optimizer is not None:
            is_unusable = is_idle | reading.disturbed | (veto != "")
            optimizer.observe(reading, told, gains, _sample_weight(concerns, is_unusable), params)
            concerns[UNSURE] = thresholds.SURPRISE.share(optimizer.model.surprise)

        speed_up = speed_up_factor(forecast.chance, params)
        authority = self.guard.step(concerns, veto, params, speed_up, reading.notices)[:, None]
        if not params.enabled:
            authority = np.zeros_like(authority)

        if optimizer is not None:
            request, steady_rate = self._track_with_optimizer(optimizer, reading, assessment.deviation, authority)
        else:
            request, steady_rate = self._track_with_pi(reading, authority)

        self._follow_request(request, is_idle)
        self._steady += np.where(is_idle[:, None], 0.0, authority * steady_rate * self._period)
        decay_rate = self._decay_rate(reading, concerns, authority)
        self._steady = slew(self._steady, 0.0, decay_rate * self._period)

        correction = clamp(self._correction, -params.max_correction, params.max_correction)
        return self.task.unit * self.task.deliver(correction, authority[:, 0])

    @property
    def _running_optimizer(self) -> Optimizer | None:
        return self.optimizer if self.tracker == "optimizer" else None

    def _start_tracker(self) -> None:
        """The steady correction is kept, so that one tracker takes over from the other smoothly."""
        self._started_tracker = self.tracker
        self._pi = PITracker(self.task, self._period, self._batch)
        if self.optimizer is not None:
            self.optimizer.reset(self._batch)

    def _usable_forecast(self, assessment: Assessment, veto: Array) -> Forecast:
        """Only the optimizer acts on the risk of a fall, and not under a veto."""
        if self._running_optimizer is None:
            return Forecast.none(self._batch)
        return assessment.forecast.withheld(veto != "")

    def _track_with_optimizer(
        self, optimizer: Optimizer, reading: Reading, deviation: Array, authority: Array
    ) -> tuple[Array, Array]:
        """The requested correction, and ds/dt at full authority. Both are (B, C)."""
        params = self.params
        reach = authority * optimizer.reach(deviation, params)[:, None]
        steady_rate = (self._correction - self._steady) / params.steady_time
        if not params.enabled:
            return self._steady, steady_rate
        return optimizer.step(reading, self._correction, self._steady, reach, params), steady_rate

    def _track_with_pi(self, reading: Reading, authority: Array) -> tuple[Array, Array]:
        """The requested correction, and ds/dt at full authority. Both are (B, C)."""
        params = self.params
        steady = self._steady
        now = len(self.task.loop.smoothing) - 1
        lowest, highest = self.task.correction_bounds(reading.wanted[:, now, None], params)

        reach = authority * params.max_correction
        low = clamp(steady - reach, lowest, highest)
        high = clamp(steady + reach, lowest, highest)
        request, integral_rate = self._pi.step(reading, self.response, steady, low, high)

        # When a bound moves past the integral, the integral follows it. Otherwise it would be back at once
        # when the bound lifts.
        into_bounds_rate = (clamp(steady, lowest, highest) - steady) / params.steady_time
        return request, integral_rate + into_bounds_rate

    def _follow_request(self, request: Array, is_idle: Array) -> None:
        """Move the correction toward the tracker's request, or toward zero while there is nothing to track."""
        fading = slew(self._idle_fade, 0.0, self._period / _IDLE_FADE_S)
        self._idle_fade = np.where(is_idle[:, None], fading, 1.0)
        self._correction = slew(self._correction, self._idle_fade * request, self.params.correction_slew * self._period)

    def _decay_rate(self, reading: Reading, concerns: Concerns, authority: Array) -> Array:
        """(B, C) how fast the steady correction returns to zero, per second."""
        is_braking = True if reading.motion is None else self._steady * reading.motion < 0
        is_on_its_feet = concerns[HELD][:, None] == 0
        may_keep_it_up = is_braking & is_on_its_feet & self.params.enabled
        rate = (1 - authority) * np.where(may_keep_it_up, _BRAKING_DECAY_RATE, _DRIVING_DECAY_RATE)
        return np.where(self.guard.vetoed[:, None], _VETO_DECAY_RATE, rate)


def _sample_weight(concerns: Concerns, is_unusable: Array) -> Array:
    """(B,) from 0 to 1: how far the model may learn from this step. A stumble, say, is not how the robot responds."""
    worst_concern = np.max([concerns[name] for name in SHARED if name != STARTING], axis=0)
    return np.where(is_unusable, 0.0, 1 - worst_concern)
