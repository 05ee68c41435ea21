"""Shifts of the hand's goal, made at random, from which the model learns how the hand responds."""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.task_loop import Reading
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand, RobotState
from biped_adapt.tasks.hand.loop import HandLoop

_SETTLE_S = 2.0  # the time constant of an average robot's offset
# The mean time for which a robot's jitter keeps one value is drawn between these.
_SHORTEST_HOLD_S = 0.04
_LONGEST_HOLD_S = 0.4


class GoalNoise:
    """Stands in for the reference adapter, with shifts like an optimizer's.

    They are jitter, on top of an offset that cancels most of the steady error. The offset follows the error far too
    slowly for a model to mistake it for a cause.
    """

    reading: Reading
    """What the reference adapter would have been told in the last step."""

    def __init__(self, profile: Profile, rng: np.random.Generator, jitter: float) -> None:
        """`jitter` is the largest standard deviation that a robot's may have, in the loop's units."""
        self._period = profile.period
        self._rng = rng
        self._largest_deviation = jitter
        self._task = HandLoop(profile)
        self._params = ReferenceParameters()

    def reset(self, batch: int) -> None:
        """Each robot draws its own size and speed of the jitter, and its own speed of the offset."""
        self._task.reset(batch)
        self._deviation = self._largest_deviation * self._rng.uniform(0, 1, (batch, 1)) ** 2
        self._hold_s = self._rng.uniform(_SHORTEST_HOLD_S, _LONGEST_HOLD_S, (batch, 1))
        self._offset_gain_per_s = self._rng.uniform(0, 2, (batch, 1)) / _SETTLE_S
        self._offset = np.zeros((batch, self._task.loop.size))
        self._unit_jitter = np.zeros((batch, self._task.loop.size))

    def step(self, state: RobotState, told: PolicyCommand, gains: GainAdjustment, assessment: Assessment) -> Array:
        """The (B, 6) shift, in m and rad."""
        self.reading = self._task.step(state, told, assessment, self._params)

        limit = self._params.max_correction
        offset = self._offset - self._offset_gain_per_s * self._period * self.reading.response
        self._offset = np.clip(offset, -limit, limit)

        shape = self._unit_jitter.shape
        is_redrawn = self._rng.random(shape) < self._period / self._hold_s
        self._unit_jitter = np.where(is_redrawn, self._rng.normal(0, 1, shape), self._unit_jitter)

        shift = self._offset + self._deviation * self._unit_jitter
        full_authority = np.ones(len(shift))
        return self._task.unit * self._task.deliver(shift, full_authority)
