"""Reruns the estimator, the encoder and the closed-loop model on a recording. The robot did what it did."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.history import block_steps
from biped_adapt.adaptation.task_loop import ReferenceParameters
from biped_adapt.control.estimation import Estimation
from biped_adapt.control.estimator import EstimatorParameters
from biped_adapt.control.external_odometry import ExternalOdometryParameters
from biped_adapt.pipeline import Pipeline
from biped_adapt.recording.steps import RecordedStep
from biped_adapt.robot.models import Models
from biped_adapt.robot.outputs import table
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import AXES
from biped_adapt.robot.storage import replacing
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Task

REPLAY_VERSION = 1
_WALK_GAP_S = 0.5  # without a step of the policy, after which the next one starts a new walk
_AVERAGED = ("estimate_change", "deviation", "recorded_deviation", "prediction_error")
COLUMNS = ("format_version", "stamp_s", *AXES, *(f"wanted_{axis}" for axis in AXES), *_AVERAGED)
STEPS = table("table of steps from replay", "format_version", "stamp_s", *AXES)
Row = dict[str, float]


@dataclass(frozen=True)
class ReplaySettings:
    estimator: EstimatorParameters = field(default_factory=EstimatorParameters)
    external: ExternalOdometryParameters = field(default_factory=ExternalOdometryParameters)
    reference: ReferenceParameters = field(default_factory=ReferenceParameters)


def replay(
    steps: Iterable[RecordedStep], profile: Profile, models: Models, settings: ReplaySettings, task: Task = VELOCITY
) -> Iterator[Row]:
    """A row for each step, with the columns that have a value then. The recording stands in for policy and motors."""
    behavior = BehaviorAdapter(profile, models, BehaviorParameters(enabled=False))
    reference = task.reference(profile, models, settings.reference.model_copy(update={"enabled": False}))
    pipeline, block = Pipeline(profile, behavior, reference, task), block_steps(profile)
    estimation = pipeline.estimation = Estimation(profile, task.level_ground, listening=True)
    estimation.estimator.params, estimation.params = settings.estimator, settings.external
    usual_error = models.of_task(reference.task.folder).calibration("prediction_error") * reference.task.unit
    walked, walked_at = 0, -math.inf
    for step in steps:
        for time, *measured in step.external:
            estimation.measure(time, *(part[None] for part in measured))
        state = estimation.step(now := step.stamp * 1e-9, step.sensors, step.after_gap)
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)[0]
        row = {"stamp_s": now, **dict(zip(AXES, velocity.tolist(), strict=True))}
        if step.linear_velocity_b is not None:
            row["estimate_change"] = float(np.linalg.norm(state.linear_velocity_b[0] - step.linear_velocity_b))
        if step.deviation is not None:
            row["recorded_deviation"] = step.deviation
        if step.told is not None and (task.detail is None or step.detail is not None):
            if abs(now - walked_at) > _WALK_GAP_S:
                pipeline.reset_adapters(1)
                walked, adjustment = 0, pipeline.request
            pipeline.adapt(state, replace(step.told, detail=step.detail), adjustment)
            row |= {f"wanted_{axis}": float(value) for axis, value in zip(AXES, step.told.wanted[0], strict=True)}
            if walked % block == 0:
                row["deviation"] = float(behavior.encoding.deviation[0])
                if surprise := float(reference.model.surprise[0]):
                    row["prediction_error"] = surprise * usual_error
            walked, walked_at, adjustment = walked + 1, now, step.applied or step.adjustment or adjustment
        yield row


def write_replay(rows: Iterable[Row], path: Path) -> tuple[Counter[str], Row]:
    """Returns how many values each column has, and the means of those that are worth one."""
    counts, sums = Counter[str](), dict.fromkeys(_AVERAGED, 0.0)
    with replacing(path) as scratch, scratch.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, COLUMNS)
        writer.writeheader()
        for row in rows:
            writer.writerow({"format_version": REPLAY_VERSION} | {name: f"{value:.6f}" for name, value in row.items()})
            counts.update(row.keys())
            for name in sums.keys() & row.keys():
                sums[name] += row[name]
    return counts, {name: total / counts[name] for name, total in sums.items() if counts[name]}
