"""Reruns the estimator, the calibration, the encoder and the closed-loop model on a recording."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.calibration.calibrator import CalibratorParameters
from biped_adapt.core.outputs import table
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.core.storage import replacing
from biped_adapt.estimation.external_odometry import ExternalOdometryParameters
from biped_adapt.estimation.parameters import EstimatorParameters
from biped_adapt.estimation.stage import Estimation
from biped_adapt.pipeline import Pipeline
from biped_adapt.recording.calibration import RecordedCalibration
from biped_adapt.recording.steps import RecordedStep
from biped_adapt.robot.compensation import CompensationLimits
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, RobotState
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Task

REPLAY_VERSION = 1
_WALK_GAP_S = 0.5  # without a step of the policy, after which the next one starts a new walk
_AVERAGED = ("estimate_change", "deviation", "recorded_deviation", "prediction_error", "misfit", "calibration_change")
COLUMNS = ("format_version", "stamp_s", *AXES, *(f"wanted_{axis}" for axis in AXES), *_AVERAGED)
STEPS = table("table of steps from replay", "format_version", "stamp_s", *AXES)
Row = dict[str, float]  # one step's values, by column


@dataclass(frozen=True)
class ReplaySettings:
    estimator: EstimatorParameters = field(default_factory=EstimatorParameters)
    external: ExternalOdometryParameters = field(default_factory=ExternalOdometryParameters)
    calibrator: CalibratorParameters = field(default_factory=CalibratorParameters)
    reference: ReferenceParameters = field(default_factory=ReferenceParameters)


class _PassiveAdapters:
    """Runs the assessment and the reference adapter's model, and lets neither act.

    The recording stands in for the policy, the behavior adapter and the motors.
    """

    def __init__(self, profile: Profile, models: Models, settings: ReplaySettings, task: Task) -> None:
        self._assessor = Assessor(profile, models)
        self._reference = task.reference(profile, models, settings.reference.model_copy(update={"enabled": False}))
        self._pipeline = Pipeline(profile, reference=self._reference, task=task, assessor=self._assessor)
        self._block_steps = block_steps(profile)
        loop = self._reference.task
        # The model gives its error as a multiple of this one.
        self._usual_error = models.of_task(loop.folder).calibration("prediction_error") * loop.unit
        self._steps_walked = 0
        self._last_step_s = -math.inf
        self._adjustment = self._pipeline.request

    def step(self, step: RecordedStep, state: RobotState) -> Row:
        assert step.told is not None
        now_s = step.stamp * 1e-9
        if abs(now_s - self._last_step_s) > _WALK_GAP_S:
            self._pipeline.reset_adapters(1)
            self._steps_walked = 0
            self._adjustment = self._pipeline.request
        self._pipeline.adapt(state, replace(step.told, detail=step.detail), self._adjustment)

        row = {}
        if self._steps_walked % self._block_steps == 0:  # the models run once a block
            row["deviation"] = float(self._assessor.deviation[0])
            optimizer = self._reference.optimizer
            relative_error = float(optimizer.model.surprise[0]) if optimizer else 0.0
            if relative_error:
                row["prediction_error"] = relative_error * self._usual_error

        self._steps_walked += 1
        self._last_step_s = now_s
        self._adjustment = step.applied or step.adjustment or self._adjustment
        return row


def replay(
    steps: Iterable[RecordedStep],
    profile: Profile,
    models: Models | None,
    settings: ReplaySettings,
    task: Task = VELOCITY,
) -> Iterator[Row]:
    """A row for each step, with the columns that have a value then. Without models, the adapters are left out."""
    adapters = _PassiveAdapters(profile, models, settings, task) if models else None
    estimation = Estimation(profile, task.level_ground, listening=True)
    estimation.estimator.params = settings.estimator
    estimation.params = settings.external
    calibration = RecordedCalibration(profile, estimation, correct_sensors=False)
    calibration.calibrator.params = settings.calibrator
    limits = CompensationLimits(profile)

    for step in steps:
        for time_s, position, orientation, velocity in step.external:
            estimation.measure(time_s, position[None], orientation[None], velocity[None])
        state = calibration.step(step)
        row = _estimator_columns(step, state) | _calibration_columns(step, calibration, limits)
        if step.deviation is not None:
            row["recorded_deviation"] = step.deviation

        has_task_detail = task.detail is None or step.detail is not None
        if step.told is not None and has_task_detail:
            for axis, wanted in zip(AXES, step.told.wanted[0], strict=True):
                row[f"wanted_{axis}"] = float(wanted)
            if adapters:
                row |= adapters.step(step, state)
        yield row


def _estimator_columns(step: RecordedStep, state: RobotState) -> Row:
    velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)[0]
    row = {"stamp_s": step.stamp * 1e-9, **dict(zip(AXES, velocity.tolist(), strict=True))}
    if step.linear_velocity_b is not None:
        row["estimate_change"] = float(np.linalg.norm(state.linear_velocity_b[0] - step.linear_velocity_b))
    return row


def _calibration_columns(step: RecordedStep, calibration: RecordedCalibration, limits: CompensationLimits) -> Row:
    if calibration.given is None:
        return {}
    calibrator = calibration.calibrator
    row = {}
    if calibrator.estimator.walked_s[0]:
        row["misfit"] = float(calibrator.estimator.misfit[0])
    if calibration.was_calibrated and step.compensation is not None:
        change = calibrator.compensation.vector() - step.compensation.vector()
        row["calibration_change"] = float(np.abs(change / limits.high).max())
    return row


def write_replay(rows: Iterable[Row], path: Path) -> tuple[Counter[str], Row]:
    """Writes a CSV file. Returns how many values each column has, and the means of the errors and deviations."""
    counts = Counter[str]()
    sums = dict.fromkeys(_AVERAGED, 0.0)
    with replacing(path) as scratch, scratch.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, COLUMNS)
        writer.writeheader()
        for row in rows:
            writer.writerow({"format_version": REPLAY_VERSION} | {name: f"{value:.6f}" for name, value in row.items()})
            counts.update(row.keys())
            for name in sums.keys() & row.keys():
                sums[name] += row[name]
    return counts, {name: total / counts[name] for name, total in sums.items() if counts[name]}
