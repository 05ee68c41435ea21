"""The trial that ends `prepare`: did each adapter add to what runs without it, on fresh walks, and did it do harm?

Every method walks the same random robots. The behavior adapter is judged against the calibration alone, and the
optimizer against the PI loop that would run in its place. Falls are judged against chance: the same walks, with the
commands one step late.
"""

from dataclasses import astuple, replace

import numpy as np
from scipy.stats import binomtest

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.exploration import GROUND_SHARE, draw_robot_on_ground
from biped_adapt.evaluation.harm import a_step_late, draw_walks
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.metrics import score
from biped_adapt.evaluation.results import bootstrap
from biped_adapt.evaluation.rollout import Trace, rollout
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import load_models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.verdict import CALIBRATED_PI, CALIBRATION, CHANCE, FEWEST_WALKS, Finding, Interval, Verdict
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.sim.scripts import with_small_commands
from biped_adapt.tasks import TASKS, VELOCITY
from biped_adapt.tasks.interface import Task

_WALK_S = 14.0
_SETTLED_S = 4.0  # from when a walk is scored
_HARSHER = 1.2  # a factor on the training's mismatch, or a sturdy policy would never fall
_BASELINES = ("pi", "pi_lead")
_ADAPTERS = ("behavior", "reference")
_SIGNIFICANCE = 0.1  # the p-value below which a difference in falls is believed
_FEWEST_PAIRS = FEWEST_WALKS // 2  # of walks that both survive: a bootstrap of fewer is too sure of itself
_CALIBRATED_CHANCE = "calibrated chance"
_NOMINAL_TWIN = "twin"  # the policy alone on the nominal robot, against which gaits are measured
_STREAM = 11  # of random walks, which neither the training nor `study harm` draws from


def _walk(job: tuple[Profile, MethodSettings, str, str, list[Episode]]) -> Trace:
    profile, settings, task, method, episodes = job
    return rollout(build_pipeline(method, profile, settings, task=TASKS[task]), episodes, _WALK_S)


def _as_in_use(rng: np.random.Generator, profile: Profile, episode: Episode, severity: float) -> Episode:
    """With some small commands, and at times on random ground."""
    scenario = episode.scenario
    if rng.random() < GROUND_SHARE:
        scenario = draw_robot_on_ground(rng, profile, _WALK_S, severity, severity / _HARSHER)
    return replace(episode, scenario=scenario, script=with_small_commands(rng, profile, episode.script))


def _draw_episodes(profile: Profile, task: Task, walks: int, seed: int, severity: float) -> list[Episode]:
    rng = np.random.default_rng([seed, _STREAM])
    if task is not VELOCITY:
        return trials_of(task).draw_episodes(rng, profile, walks, _WALK_S, severity)
    on_level_ground = draw_walks(profile, walks, seed, severity, _WALK_S, _STREAM)
    return [_as_in_use(rng, profile, episode, severity) for episode in on_level_ground]


def _available(method: str, profile: Profile, settings: MethodSettings, task: Task) -> bool:
    try:
        build_pipeline(method, profile, settings, task=task)
    except BipedAdaptError:
        return False
    return True


def _ratio(errors: Array, others: Array) -> Interval | None:
    """Of the means of two methods' (B,) errors, which are NaN after a fall. None if too few walks have both."""
    both_up = ~np.isnan(errors) & (others > 0)
    if both_up.sum() < _FEWEST_PAIRS:
        return None
    estimate = bootstrap(errors[both_up].tolist(), others[both_up].tolist())
    if estimate is None:
        return None
    return round(estimate.value, 3), round(estimate.low, 3), round(estimate.high, 3)


def typical_ratio(errors: Array, others: Array) -> Interval | None:
    """Like `_ratio`, but the geometric mean of each walk's ratio."""
    both_up = (errors > 0) & (others > 0)
    if both_up.sum() < _FEWEST_PAIRS:
        return None
    log_ratio = bootstrap(np.log(errors[both_up] / others[both_up]).tolist())
    if log_ratio is None:
        return None
    return tuple(np.exp(astuple(log_ratio)).round(3).tolist())


def _count(happened: Array) -> Interval:
    """How often something happened, given a flag for each walk in which it could have."""
    count = int(happened.sum())
    total = len(happened)
    low, high = binomtest(count, total).proportion_ci() if total else (0, 0)
    return count, round(low * total, 1), round(high * total, 1)


def _is_clearly_more(count: float, other: float) -> bool:
    """By a one-sided sign test."""
    return count > 0 and binomtest(round(count), round(count + other), alternative="greater").pvalue < _SIGNIFICANCE


def _is_clearly_lower(ratio: Interval | None) -> bool:
    """Whether all of its interval is below 1."""
    return ratio is not None and ratio[2] < 1


def doubt(finding: Finding, chance: Finding, other: str = "the calibration alone") -> str:
    """Why a method is not to be trusted in place of the `other`, or empty."""
    saved = finding.saved[0]
    harmed = finding.harmed[0]
    saved_by_chance = chance.saved[0]
    harmed_by_chance = chance.harmed[0]

    # It must do no harm.
    if _is_clearly_more(harmed, min(harmed_by_chance, saved)):
        return f"in its trial it toppled {harmed:.0f} robots (chance: {harmed_by_chance:.0f}) and saved {saved:.0f}"
    if finding.error is not None:
        ratio, lowest_ratio, _ = finding.error
        if lowest_ratio > 1:
            return f"in its trial it raised the tracking error by {ratio - 1:.0%}"

        # And it must do some good: lower the error, save walks, or at least improve the gait.
        if _is_clearly_lower(finding.error) or (ratio < 1 and _is_clearly_lower(finding.typical)):
            return ""
    if _is_clearly_more(saved, max(saved_by_chance, harmed)):
        return ""
    if not _is_clearly_lower(finding.gait):
        return f"its trial showed no gain over {other}"

    if harmed > max(harmed_by_chance, saved):  # a neater gait is not worth a fall, even one that may be luck
        return f"in its trial it only made the gait neater, and harmed {harmed:.0f} (chance: {harmed_by_chance:.0f})"
    return ""


def distrusted(findings: dict[str, Finding]) -> dict[str, str]:
    """By adapter, why it is not to be trusted.

    If the two only fail together, the optimizer stays: it is the one that slows a robot at risk.
    """
    chance = findings[CHANCE]
    reasons = {
        "behavior": doubt(findings["behavior"], chance, "the calibration alone"),
        "reference": doubt(findings["reference"], chance, "the PI loop"),
    }
    if any(reasons.values()):
        return {adapter: reason for adapter, reason in reasons.items() if reason}

    together = doubt(findings["both"], chance, "the PI loop")
    return {"behavior": f"together with the other adapter, {together}"} if together else {}


def _walk_all(
    profile: Profile,
    settings: MethodSettings,
    task: Task,
    methods: list[str],
    episodes: list[Episode],
    workers: Workers,
) -> dict[str, Trace]:
    """By name: each of the methods, the two measures of chance, and the nominal twin."""
    trials = {method: (method, episodes) for method in methods}
    trials[CHANCE] = "off", a_step_late(episodes, profile)
    trials[_CALIBRATED_CHANCE] = CALIBRATION, a_step_late(episodes, profile)
    trials[_NOMINAL_TWIN] = "off", [replace(episode, scenario=NOMINAL) for episode in episodes]

    jobs = [(profile, settings, task.name, method, walks) for method, walks in trials.values()]
    return dict(zip(trials, run_jobs(_walk, jobs, workers), strict=True))


class _Outcomes:
    """By method, (B,) arrays of how each walk went. The errors and the gait deviations are NaN after a fall."""

    def __init__(self, traces: dict[str, Trace], twin: Trace, profile: Profile, metric: str) -> None:
        self.up: dict[str, Array] = {}
        self.errors: dict[str, Array] = {}
        self._gaits: dict[str, Array] = {}
        for name, trace in traces.items():
            up = trace["up"][:, -1]
            scores = score(trace, twin, profile, _SETTLED_S)
            self.up[name] = up
            self.errors[name] = np.where(up, scores[metric], np.nan)
            self._gaits[name] = np.where(up & twin["up"][:, -1], scores["gait_deviation"], np.nan)

    def compare(self, name: str, other: str) -> Finding:
        restores_gait = name in ("behavior", CALIBRATION)  # the reference adapter changes the gait on purpose
        return Finding(
            error=_ratio(self.errors[name], self.errors[other]),
            typical=typical_ratio(self.errors[name], self.errors[other]),
            gait=_ratio(self._gaits[name], self._gaits[other]) if restores_gait else None,
            saved=_count(self.up[name][~self.up[other]]),
            harmed=_count(~self.up[name][self.up[other]]),
        )


def _error_ratio_or_worst(finding: Finding) -> float:
    return finding.error[0] if finding.error else np.inf


def hold_trial(
    profile: Profile, settings: MethodSettings, walks: int, seed: int, workers: Workers, task: Task = VELOCITY
) -> Verdict:
    """Every adapter acts in it, whatever an earlier verdict says."""
    settings = replace(settings, heed_verdict=False)
    severity = load_models(profile, settings.models).severity
    metric, _ = task.error
    episodes = _draw_episodes(profile, task, walks, seed, _HARSHER * severity)

    baselines = [method for method in _BASELINES if _available(method, profile, settings, task)]
    methods = ["both", *_ADAPTERS, CALIBRATED_PI, CALIBRATION, *baselines, "off"]
    traces = _walk_all(profile, settings, task, methods, episodes, workers)
    twin = traces.pop(_NOMINAL_TWIN)
    outcomes = _Outcomes(traces, twin, profile, metric)

    findings = {name: outcomes.compare(name, "off") for name in traces if name not in ("off", _CALIBRATED_CHANCE)}
    added = {name: outcomes.compare(name, CALIBRATION) for name in ("behavior", CALIBRATED_PI)}
    added[CHANCE] = outcomes.compare(_CALIBRATED_CHANCE, CALIBRATION)
    against_pi = {name: outcomes.compare(name, CALIBRATED_PI) for name in ("both", "reference")}
    best = min(baselines, key=lambda name: _error_ratio_or_worst(findings[name]), default="")

    return Verdict(
        walks=walks,
        falls=int((~outcomes.up["off"]).sum()),
        severity=severity,
        findings=findings,
        added=added,
        against_pi=against_pi,
        baseline=best,
        against_baseline=_ratio(outcomes.errors["both"], outcomes.errors[best]) if best else None,
        distrusted=distrusted(added | against_pi),
        task=task.loop(profile).folder,
        error_name=metric.replace("_", " "),
    )
