"""The calibration for a loop that does not tell it the joint targets.

The laws of motion need the motors' torque. There are three guesses at it, each with its own estimate of the mismatch:

| Guess       | The torque is                                                                          |
|-------------|----------------------------------------------------------------------------------------|
| `CORRECTED` | the PD law's, for the profile's policy on the corrected sensors, with the feed-forward |
| `RAW`       | the PD law's, for that policy on the raw sensors, without the feed-forward             |
| `REPORTED`  | what the motors report                                                                 |

A wrong guess at the policy leaves several times the unexplained force, so the motion tells which one holds. If neither
does, the reported torque is left. Its own error passes for strength and it shows no delay, so those are not undone.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator, CalibratorParameters
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.shadow_policy import ShadowPolicy
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, Memory, Motion, MotorCommand, PolicyCommand, RobotState

CORRECTED, RAW, REPORTED = _GUESSES = range(3)
_COMPARING_S = 1.5  # over which the guesses' misfits are averaged
_FIRST_LOOK_S, _PROVEN_S = 0.3, 2.0  # of walking, until a guess at the policy may be followed, and until that is final
_LEAST_WALKED_SHARE = 0.6  # of the walking that any guess has seen
_WORSE_THAN_REPORTED = 2.0  # the factor on the reported torque's misfit, up to which a guess at the policy fits
_LARGEST_MISFIT = 2.5  # likewise for a robot that reports no torque
_BY_REPORTED_TORQUE = "tilt", "gyro_bias", "reversed", "swapped"  # findings that its error cannot cause
Rows = TypeVar("Rows", Motion, Compensation)


class InferringCalibrator(Calibrator):
    """Call `expect` after each step of the pipeline, whose `command` then needs to hold only the offsets.

    The estimator has a row for each guess and robot. `row` in a method is the robot's, as for a `Calibrator`.
    """

    def __init__(
        self, profile: Profile, params: CalibratorParameters | None = None, start: Sequence[Memory] = ()
    ) -> None:
        self._shadows = ShadowPolicy(profile), ShadowPolicy(profile)
        super().__init__(profile, params, start)

    def reset(self, batch: int) -> None:
        super().reset(len(_GUESSES) * batch)
        self._robots = np.arange(batch)
        self._found_at_start = [Calibrator.findings(self, row) if any(self.start) else [] for row in range(batch)]
        self._at_start = self.compensation = Compensation.from_vector(self.compensation.vector()[:batch])
        for shadow in self._shadows:
            shadow.reset(batch)
        self.guess = np.full(batch, REPORTED)
        """(B,) the one that is followed."""
        self._log_misfit, self._walked_s = np.zeros((2, len(_GUESSES), batch))
        self._fitted_s = np.zeros(batch)

    def expect(
        self,
        corrected: RobotState,
        raw: RobotState,
        told: PolicyCommand,
        scans: tuple[Array | None, Array | None] = (None, None),
    ) -> None:
        """What the loop's policy may be given in this step. One that sees gets the corrected scan, or the raw one."""
        self._shadows[CORRECTED].scan, self._shadows[RAW].scan = scans
        self._targets = self._shadows[CORRECTED].targets(corrected, told), self._shadows[RAW].targets(raw, told)

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array, heat: Array) -> Compensation:
        assert command is not None
        reports = motion.effort.any(axis=1)
        count = len(_GUESSES)
        samples = np.concatenate([motion.samples, motion.samples, np.where(reports, motion.samples, 0.0)])
        self.compensation = _for_each_guess(self.compensation)
        every = super().step(
            replace(_for_each_guess(motion), samples=samples),
            self._commands(command, motion),
            np.tile(walking, count),
            np.tile(heat, (count, 1)),
        )
        self._choose()
        chosen = Compensation.from_vector(every.vector()[self.rows])
        blind = self.guess == REPORTED
        for name in ("log_gain", "damping", "lead"):
            getattr(chosen, name)[blind] = getattr(self._at_start, name)[blind]
        self.compensation = chosen
        return chosen

    @property
    def rows(self) -> Array:
        """(B,) the estimator's row that is followed for each robot."""
        return self.guess * len(self._robots) + self._robots

    def findings(self, row: int = 0) -> list[Finding]:
        """What the reported torque cannot tell stays as it was known at the start."""
        found = super().findings(int(self.rows[row]))
        if self.guess[row] != REPORTED:
            return found
        found = [finding for finding in found if finding.kind in _BY_REPORTED_TORQUE]
        found += [finding for finding in self._found_at_start[row] if finding.kind not in _BY_REPORTED_TORQUE]
        return sorted(found, key=lambda finding: -finding.harm)

    @property
    def proven(self) -> Array:
        """(B,) whether the loop is known to run the profile's policy. A later fault does not change that."""
        return self._fitted_s >= _PROVEN_S

    def _commands(self, offsets: MotorCommand, motion: Motion) -> MotorCommand:
        nothing = np.zeros_like(motion.effort)
        guesses = (
            replace(offsets, position=offsets.position + self._targets[CORRECTED]),
            replace(offsets, position=offsets.position + self._targets[RAW], effort=nothing),
            MotorCommand(nothing, nothing, motion.effort, nothing, nothing),
        )
        return MotorCommand(*map(np.concatenate, zip(*(vars(each).values() for each in guesses), strict=True)))

    def _choose(self) -> None:
        """By the geometric mean of each guess's misfit, over the last seconds of walking."""
        shape = self._log_misfit.shape
        walked_s = self.estimator.walked_s.reshape(shape)
        elapsed_s = walked_s - self._walked_s
        self._walked_s = walked_s.copy()
        if not elapsed_s.any():
            return
        self._log_misfit += (np.log(self.estimator.misfit).reshape(shape) - self._log_misfit) * elapsed_s / _COMPARING_S
        misfit = np.exp(self._log_misfit / -np.expm1(-np.maximum(walked_s, _FIRST_LOOK_S) / _COMPARING_S))
        # With a wrong torque no foot seems to swing, and then nothing is checked.
        checked = walked_s >= np.maximum(_FIRST_LOOK_S, _LEAST_WALKED_SHARE * walked_s.max(axis=0))
        by_policy = np.where(checked, misfit, np.inf)[:REPORTED]
        allowed = np.where(checked[REPORTED], _WORSE_THAN_REPORTED * misfit[REPORTED], _LARGEST_MISFIT)
        fits = self.proven | (by_policy.min(axis=0) < np.maximum(allowed, 1.0))  # 1 is the sensors' noise
        self._fitted_s = np.where(fits, self._fitted_s + elapsed_s.max(axis=0), 0.0)
        self.guess = np.where(fits, by_policy.argmin(axis=0), REPORTED)


def _for_each_guess(rows: Rows) -> Rows:
    return type(rows)(*(np.concatenate([part] * len(_GUESSES)) for part in vars(rows).values()))
