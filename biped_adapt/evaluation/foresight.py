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
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.robot.profile import Profile

_BINS = 0.0, 0.02, FALL_CHANCE.start, FALL_CHANCE.full, 0.5, 1.0
_GAP_S = 0.5  # a warning may lapse for so long, and still be the same


def _watch(job: tuple[Profile, MethodSettings, list[Episode]]) -> Array:
    """The chance at each step of the policy alone, and NaN once it has fallen."""
    profile, settings, episodes = job
    models = load_models(profile, settings.models)
    observer = Assessor(profile, models)
    if (risk := observer.risk) is None:
        raise FileError(models.folder, "has no risk network; run `biped-adapt prepare` again")
    pipeline = Pipeline(profile, calibrator=Calibrator(profile), assessor=observer)
    trace = rollout(pipeline, episodes, WALK_S, lambda *_: {"chance": risk.forecast.chance})
    return np.where(trace["up"], trace["chance"], np.nan)


def warning_s(chances: Array, period: float) -> float:
    """For how long the alarm had been on when a walk, of these chances, ended in a fall."""
    alarms = np.append(np.flatnonzero(chances >= FALL_CHANCE.full), len(chances))
    lapses = np.flatnonzero(np.diff(alarms) * period > _GAP_S)
    return float((len(chances) - alarms[lapses[-1] + 1 if len(lapses) else 0]) * period)


def judge(chances: Array, period: float) -> dict[str, float]:
    """Of (B, T) chances. Moments too close to the end of the walks to know their outcome are left out."""
    horizon = round(HORIZON_S / period)
    lasted = (~np.isnan(chances)).sum(axis=1)
    fell = lasted < chances.shape[1]
    known = ~np.isnan(chances[:, :-horizon])
    said = chances[:, :-horizon][known]
    came = np.isnan(chances[:, horizon:])[known]
    figures = {"falls": float(fell.sum()), "AUROC": auroc(said[~came], said[came])}
    for low, high in pairwise(_BINS):
        if (inside := (said >= low) & (said <= high)).any():
            span = f"forecast {low:g} to {high:g}"
            figures |= {f"{span}, mean": float(said[inside].mean()), f"{span}, fell": float(came[inside].mean())}
    if fell.any():
        warnings = np.array(
            [warning_s(row[:end], period) for row, end in zip(chances[fell], lasted[fell], strict=True)]
        )
        figures |= {
            "median warning, s": float(np.median(warnings)),
            "share warned 1 s ahead": float(np.mean(warnings >= 1)),
        }
    return figures | {
        "share of the time in alarm, in walks that stay up": float(np.mean(chances[~fell] >= FALL_CHANCE.full))
    }


def foresight(profile: Profile, settings: MethodSettings, draws: int, seed: int, workers: Workers) -> dict[str, float]:
    episodes = draw_walks(profile, draws, seed, SEVERITY * load_models(profile, settings.models).severity)
    jobs = [(profile, settings, episodes[start : start + BATCH]) for start in range(0, draws, BATCH)]
    return judge(np.concatenate(list(run_jobs(_watch, jobs, workers))), profile.period)
