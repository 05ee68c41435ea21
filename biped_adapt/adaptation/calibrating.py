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
    """Runs one robot's calibrator. `known` is what the owner wrote by hand, and `resumed` is a saved state.

    Each stand starts from the last walk's memory, which leaves out what belonged to that walk, such as a slope. Until
    then the calibrator stays as the walk left it, so that its findings can be read after a fall.
    """

    def __init__(self, profile: Profile, known: Memory, resumed: Memory) -> None:
        self._profile = profile
        self._known = known
        self.calibrator = Calibrator(profile, start=[combined(resumed, known)])
        self.powered = False
        self.walking = False
        self._snapshots = CalibrationSnapshots()
        self._last_period = -1
        self._from_earlier_walks: Memory = {}
        self._has_acted = False

    @property
    def state(self) -> str:
        """What the calibrator is doing, for the diagnostics."""
        if not self.powered:
            return "waiting"
        if not self.calibrator.params.enabled:
            return "observing"
        return "holding" if self.calibrator.holding[0] else "correcting"

    @property
    def worth_saving(self) -> Memory:
        """As with the adapters, a run that has only observed leaves the saved state alone."""
        if not self._has_acted:
            return {}
        return self._snapshots.latest or self._from_earlier_walks

    def step(self, stamp: int, motion: Motion, drive: Drive, heat: Array) -> Compensation:
        """Call it once per policy period, in every mode. `stamp` is in nanoseconds."""
        calibrator = self.calibrator
        was_powered = self.powered
        self.powered = bool(drive.powered[0])
        self.walking = bool(drive.walking[0])
        if not self.powered:
            if not calibrator.params.enabled:
                return Compensation.none(1, len(self._profile.joint_names))
            return calibrator.compensation

        period = period_index(stamp, self._profile.period)
        if not was_powered:
            self._begin_stand()
        elif period != self._last_period + 1:  # a period was lost
            calibrator.estimator.interrupt()
        self._last_period = period
        self._has_acted |= self.walking and calibrator.params.enabled

        # A period in which the motors may not have got their command counts as one without samples.
        motion = replace(motion, samples=np.where(drive.sound, motion.samples, 0.0))
        compensation = calibrator.step(motion, drive.command, np.array([self.walking]), heat)
        self._snapshots.see(calibrator)
        return compensation

    def distrust_recent(self) -> None:
        """Call it at a fault, whose cause may be in the last seconds' evidence."""
        self._snapshots.distrust_recent()

    def forget(self) -> None:
        """Drop all that was measured or resumed. What was written by hand stays."""
        self._snapshots = CalibrationSnapshots()
        self._from_earlier_walks = {}
        self._has_acted = False
        self.calibrator.start = [combined(self._known)]
        self.calibrator.reset(1)

    def _begin_stand(self) -> None:
        learned = self._snapshots.latest
        if learned:
            self._from_earlier_walks = learned
            self.calibrator.start = [learned]
        self._snapshots = CalibrationSnapshots()
        self.calibrator.reset(1)
