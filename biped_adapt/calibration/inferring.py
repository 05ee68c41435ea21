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
from biped_adapt.calibration.moments import torque_command
from biped_adapt.calibration.shadow_policy import ShadowPolicy
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Compensation, Memory, Motion, MotorCommand, PolicyCommand, RobotState

CORRECTED = 0
RAW = 1
REPORTED = 2  # the last, after both guesses at the policy
_GUESS_COUNT = 3

_COMPARING_S = 1.5  # over which the guesses' misfits are averaged
_FIRST_LOOK_S = 0.3  # of walking, until a guess at the policy may be followed
_PROVEN_S = 2.0  # of walking in which one fits, until that is final
_LEAST_WALKED_SHARE = 0.6  # of the walking that any guess has seen, for a guess to be judged
_WORSE_THAN_REPORTED = 2.0  # the factor on the reported torque's misfit, up to which a guess at the policy fits
_LARGEST_MISFIT = 2.5  # up to which it fits, for a robot that reports no torque
_NOISE_MISFIT = 1.0  # the sensors' noise alone leaves this much, so a guess with less always fits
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
        super().reset(_GUESS_COUNT * batch)
        self._robots = np.arange(batch)
        self._found_at_start: list[list[Finding]] = [[] for _ in range(batch)]
        if any(self.start):
            self._found_at_start = [Calibrator.findings(self, row) for row in range(batch)]
        self._at_start = Compensation.from_vector(self.compensation.vector()[:batch])
        self.compensation = self._at_start
        for shadow in self._shadows:
            shadow.reset(batch)

        self.guess = np.full(batch, REPORTED)
        """(B,) the one that is followed."""
        self._log_misfit = np.zeros((_GUESS_COUNT, batch))
        self._walked_s = np.zeros((_GUESS_COUNT, batch))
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
        self._corrected_targets = self._shadows[CORRECTED].targets(corrected, told)
        self._raw_targets = self._shadows[RAW].targets(raw, told)

    def step(self, motion: Motion, command: MotorCommand | None, walking: Array, heat: Array) -> Compensation:
        assert command is not None
        reports_torque = motion.effort.any(axis=1)
        samples = np.concatenate([motion.samples, motion.samples, np.where(reports_torque, motion.samples, 0.0)])
        self.compensation = _for_each_guess(self.compensation)
        by_guess = super().step(
            replace(_for_each_guess(motion), samples=samples),
            self._commands(command, motion),
            np.tile(walking, _GUESS_COUNT),
            np.tile(heat, (_GUESS_COUNT, 1)),
        )

        self._choose()
        chosen = Compensation.from_vector(by_guess.vector()[self.rows])
        # What the reported torque cannot tell stays as it was known at the start.
        by_report = self.guess == REPORTED
        chosen.log_gain[by_report] = self._at_start.log_gain[by_report]
        chosen.damping[by_report] = self._at_start.damping[by_report]
        chosen.lead[by_report] = self._at_start.lead[by_report]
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
        """What the motors were told by each guess: (guesses B, J)."""
        guesses = (
            replace(offsets, position=offsets.position + self._corrected_targets),
            replace(offsets, position=offsets.position + self._raw_targets, effort=np.zeros_like(motion.effort)),
            torque_command(motion.effort),
        )
        by_field = zip(*(vars(guess).values() for guess in guesses), strict=True)
        return MotorCommand(*(np.concatenate(field) for field in by_field))

    def _choose(self) -> None:
        """Follows the better guess at the policy if it fits, and else the reported torque."""
        walked_s = self.estimator.walked_s.reshape(_GUESS_COUNT, -1)
        elapsed_s = walked_s - self._walked_s
        self._walked_s = walked_s.copy()
        if not elapsed_s.any():
            return

        misfit = self._mean_misfit(walked_s, elapsed_s)
        # With a wrong torque no foot seems to swing, and then nothing is checked.
        checked = walked_s >= np.maximum(_FIRST_LOOK_S, _LEAST_WALKED_SHARE * walked_s.max(axis=0))
        policy_misfit = np.where(checked, misfit, np.inf)[:REPORTED]
        allowed = np.where(checked[REPORTED], _WORSE_THAN_REPORTED * misfit[REPORTED], _LARGEST_MISFIT)
        fits = self.proven | (policy_misfit.min(axis=0) < np.maximum(allowed, _NOISE_MISFIT))

        self._fitted_s = np.where(fits, self._fitted_s + elapsed_s.max(axis=0), 0.0)
        self.guess = np.where(fits, policy_misfit.argmin(axis=0), REPORTED)

    def _mean_misfit(self, walked_s: Array, elapsed_s: Array) -> Array:
        """(guesses, B) the geometric mean of each guess's misfit, over the last seconds of walking."""
        log_misfit = np.log(self.estimator.misfit).reshape(_GUESS_COUNT, -1)
        self._log_misfit += (log_misfit - self._log_misfit) * elapsed_s / _COMPARING_S
        # The running mean has started from zero, and has reached only this share of its input.
        settled_share = -np.expm1(-np.maximum(walked_s, _FIRST_LOOK_S) / _COMPARING_S)
        return np.exp(self._log_misfit / settled_share)


def _for_each_guess(rows: Rows) -> Rows:
    """The batch, repeated once for each guess."""
    return type(rows)(*(np.concatenate([part] * _GUESS_COUNT) for part in vars(rows).values()))
