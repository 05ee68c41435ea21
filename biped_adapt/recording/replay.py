"""Reruns the estimator, the encoder and the closed-loop model on a recording. The robot did what it did."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.encoder import BehaviorEncoder
from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.reference import ReferenceAdapter
from biped_adapt.adaptation.task import ReferenceParameters
from biped_adapt.control.estimator import EstimatorParameters, StateEstimator
from biped_adapt.control.external_odometry import ExternalOdometry, ExternalOdometryParameters
from biped_adapt.pipeline import TASKS
from biped_adapt.recording.fields import AXES
from biped_adapt.recording.steps import RecordedStep
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import VELOCITY, GainAdjustment, TaskName
from biped_adapt.robot.storage import replacing

REPLAY_VERSION = 1
_WALK_GAP_S = 0.5  # without a step of the policy, after which the next one starts a new walk
_AVERAGED = ("estimate_change", "deviation", "recorded_deviation", "prediction_error")
COLUMNS = ("format_version", "stamp_s", *AXES, *(f"wanted_{axis}" for axis in AXES), *_AVERAGED)
Row = dict[str, float]


@dataclass(frozen=True)
class ReplaySettings:
    estimator: EstimatorParameters = field(default_factory=EstimatorParameters)
    external: ExternalOdometryParameters = field(default_factory=ExternalOdometryParameters)
    reference: ReferenceParameters = field(default_factory=ReferenceParameters)


def replay(
    steps: Iterable[RecordedStep], profile: Profile, models: Models, settings: ReplaySettings, task: TaskName = VELOCITY
) -> Iterator[Row]:
    """A row for each step, with the columns that have a value then."""
    estimator, external = StateEstimator(profile, settings.estimator), ExternalOdometry(settings.external)
    estimator.level_ground = task != VELOCITY
    encoder, block = BehaviorEncoder(profile, models), block_steps(profile)
    reference = ReferenceAdapter(
        profile, models, settings.reference.model_copy(update={"enabled": False}), TASKS[task](profile)
    )
    unadjusted = adjustment = GainAdjustment.none(1, len(profile.joint_names))
    walked, walked_at, usual_error = (
        0,
        -math.inf,
        models.of_task(task).calibration("prediction_error") * reference.task.unit,
    )
    for step in steps:
        if step.after_gap:
            estimator.reset(1)
            external.reset()
        for measurement in step.external:
            external.measure(*measurement)
        state = external.step(now := step.stamp * 1e-9, estimator.step(step.sensors))
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)[0]
        row = {"stamp_s": now, **dict(zip(AXES, velocity.tolist(), strict=True))}
        if step.linear_velocity_b is not None:
            row["estimate_change"] = float(np.linalg.norm(state.linear_velocity_b[0] - step.linear_velocity_b))
        if step.deviation is not None:
            row["recorded_deviation"] = step.deviation
        if step.told is not None and (task == VELOCITY or step.hand is not None):
            if abs(now - walked_at) > _WALK_GAP_S:
                encoder.reset(1)
                reference.reset(1)
                walked, adjustment = 0, unadjusted
            encoder.step(state, step.told)
            reference.step(state, replace(step.told, hand=step.hand), adjustment)
            row |= {f"wanted_{axis}": float(value) for axis, value in zip(AXES, step.told.wanted[0], strict=True)}
            if walked % block == 0:
                row["deviation"] = float(encoder.encode().deviation[0])
                if surprise := float(reference.model.surprise[0]):
                    row["prediction_error"] = surprise * usual_error
            walked, walked_at, adjustment = walked + 1, now, step.applied or step.adjustment or adjustment
        yield row


def write_replay(rows: Iterable[Row], path: Path) -> tuple[Counter[str], Row]:
    """Returns how many values each column has, and the means of those that are worth one."""
    counts, sums = Counter[str](), dict.fromkeys(_AVERAGED, 0.0)
    with replacing(path) as scratch, scratch.open("w", newline="") as stream:
        table = csv.DictWriter(stream, COLUMNS)
        table.writeheader()
        for row in rows:
            table.writerow({"format_version": REPLAY_VERSION} | {name: f"{value:.6f}" for name, value in row.items()})
            counts.update(row.keys())
            for name in sums.keys() & row.keys():
                sums[name] += row[name]
    return counts, {name: total / counts[name] for name, total in sums.items() if counts[name]}
