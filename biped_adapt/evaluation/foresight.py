"""How reliable the forecast of a fall is, and how early it warns, on walks that it was not trained on."""

from itertools import pairwise

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.risk import HORIZON_S
from biped_adapt.adaptation.thresholds import FALL_CHANCE
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.harm import SEVERITY, WALK_S, draw_walks
from biped_adapt.evaluation.methods import MethodSettings
from biped_adapt.evaluation.rollout import BATCH, rollout
from biped_adapt.evaluation.studies import auroc
from biped_adapt.evaluation.workers import Workers, in_batches, run_jobs
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.robot.profile import Profile

_BINS = (0.0, 0.02, FALL_CHANCE.start, FALL_CHANCE.full, 0.5, 1.0)  # the edges of the forecast chance
_GAP_S = 0.5  # a warning may lapse for so long, and still be the same


def _forecasts(job: tuple[Profile, MethodSettings, list[Episode]]) -> Array:
    """(B, T) the forecast chance of a fall at each step of a walk without adapters. NaN once the robot has fallen."""
    profile, settings, episodes = job
    models = load_models(profile, settings.models)
    observer = Assessor(profile, models)
    risk = observer.risk
    if risk is None:
        raise FileError(models.folder, "has no risk network; run `biped-adapt prepare` again")
    pipeline = Pipeline(profile, calibrator=Calibrator(profile), assessor=observer)
    trace = rollout(pipeline, episodes, WALK_S, lambda *_: {"chance": risk.forecast.chance})
    return np.where(trace["up"], trace["chance"], np.nan)


def warning_s(chances: Array, period: float) -> float:
    """For how long the alarm had been on when a walk, of these (T,) chances, ended in a fall."""
    fall_step = len(chances)
    alarm_steps = np.append(np.flatnonzero(chances >= FALL_CHANCE.full), fall_step)
    lapses = np.flatnonzero(np.diff(alarm_steps) * period > _GAP_S)
    first_of_last_warning = lapses[-1] + 1 if len(lapses) else 0
    return float((fall_step - alarm_steps[first_of_last_warning]) * period)


def _reliability(chances: Array, period: float) -> dict[str, float]:
    """Each forecast against what came. Moments too close to the end of the walks to know that are left out."""
    horizon = round(HORIZON_S / period)
    is_up = ~np.isnan(chances[:, :-horizon])
    forecasts = chances[:, :-horizon][is_up]
    fall_came = np.isnan(chances[:, horizon:])[is_up]

    figures = {"AUROC": auroc(forecasts[~fall_came], forecasts[fall_came])}
    for low, high in pairwise(_BINS):
        inside = (forecasts >= low) & (forecasts <= high)
        if inside.any():
            figures[f"forecast {low:g} to {high:g}, mean"] = float(forecasts[inside].mean())
            figures[f"forecast {low:g} to {high:g}, fell"] = float(fall_came[inside].mean())
    return figures


def judge(chances: Array, period: float) -> dict[str, float]:
    """The figures of (B, T) chances, which are NaN after a fall."""
    steps_up = (~np.isnan(chances)).sum(axis=1)
    fell = steps_up < chances.shape[1]
    figures = {"falls": float(fell.sum())} | _reliability(chances, period)

    if fell.any():
        warnings_s = np.array([warning_s(chances[row, : steps_up[row]], period) for row in np.flatnonzero(fell)])
        figures["median warning, s"] = float(np.median(warnings_s))
        figures["share warned 1 s ahead"] = float(np.mean(warnings_s >= 1))

    is_false_alarm = chances[~fell] >= FALL_CHANCE.full
    figures["share of the time in alarm, in walks that stay up"] = float(np.mean(is_false_alarm))
    return figures


def foresight(profile: Profile, settings: MethodSettings, draws: int, seed: int, workers: Workers) -> dict[str, float]:
    severity = SEVERITY * load_models(profile, settings.models).severity
    episodes = draw_walks(profile, draws, seed, severity)
    jobs = [(profile, settings, batch) for batch in in_batches(episodes, BATCH)]
    chances = np.concatenate(list(run_jobs(_forecasts, jobs, workers)))
    return judge(chances, profile.period)
