"""The calibrator through a whole run: each stand and walk, and what it keeps from one for the next."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.stage import CalibrationSnapshots
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.memory import combined
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.sampling import period_index
from biped_adapt.robot.payloads import Drive
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, Memory, Motion


class Calibrating:
    """`known` is what the owner wrote by hand, and `resumed` a saved state.

    Each stand starts from the last walk's memory, which leaves out what belonged to that walk, such as a slope. Until
    then the calibrator stays as the walk left it, so that its findings can be read after a fall.
    """

    def __init__(self, profile: Profile, known: Memory, resumed: Memory) -> None:
        self._profile = profile
        self._known = known
        self.calibrator = Calibrator(profile, start=[combined(resumed, known)])
        self.powered = self.walking = False
        self._snapshots = CalibrationSnapshots()
        self._index = -1
        self._earlier: Memory = {}  # of this run's earlier walks
        self._acted = False

    @property
    def state(self) -> str:
        if not self.powered:
            return "waiting"
        if not self.calibrator.params.enabled:
            return "observing"
        return "holding" if self.calibrator.holding[0] else "correcting"

    @property
    def worth_saving(self) -> Memory:
        """As with the adapters, a run that has only observed leaves the saved state alone."""
        return (self._snapshots.latest or self._earlier) if self._acted else {}

    def step(self, stamp: int, motion: Motion, drive: Drive, heat: Array) -> Compensation:
        """Once per policy period, in every mode."""
        calibrator = self.calibrator
        was_powered = self.powered
        self.powered = bool(drive.powered[0])
        self.walking = bool(drive.walking[0])
        if not self.powered:
            if not calibrator.params.enabled:
                return Compensation.none(1, len(self._profile.joint_names))
            return calibrator.compensation
        index = period_index(stamp, self._profile.period)
        if not was_powered:
            self._begin()
        elif index != self._index + 1:
            calibrator.estimator.interrupt()
        self._index = index
        self._acted |= self.walking and calibrator.params.enabled
        motion = replace(motion, samples=motion.samples * drive.sound)
        compensation = calibrator.step(motion, drive.command, np.array([self.walking]), heat)
        self._snapshots.see(calibrator)
        return compensation

    def distrust_recent(self) -> None:
        """At a fault, whose cause may be in the last seconds' evidence."""
        self._snapshots.distrust_recent()

    def forget(self) -> None:
        """All that was measured or resumed. What was written by hand stays."""
        self._snapshots = CalibrationSnapshots()
        self._earlier = {}
        self._acted = False
        self.calibrator.start = [combined(self._known)]
        self.calibrator.reset(1)

    def _begin(self) -> None:
        if learned := self._snapshots.latest:
            self._earlier = learned
            self.calibrator.start = [learned]
        self._snapshots = CalibrationSnapshots()
        self.calibrator.reset(1)
