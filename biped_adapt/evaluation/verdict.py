"""The trial that ends `prepare`: did each adapter add to what runs without it, on fresh walks, and did it do harm?"""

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
_SETTLED_S = 4.0
_HARSHER = 1.2  # than the training, or a sturdy policy would never fall
_BASELINES = ("pi", "pi_lead")
_ADAPTERS = ("behavior", "reference")
_LUCK = 0.1  # the chance below which a difference in falls is believed
_FEWEST_PAIRS = FEWEST_WALKS // 2  # of walks that both survive: a bootstrap of fewer is too sure of itself
_CALIBRATED_CHANCE = "calibrated chance"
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


def _draw(profile: Profile, task: Task, walks: int, seed: int, severity: float) -> list[Episode]:
    if task is VELOCITY:
        rng = np.random.default_rng([seed, _STREAM])
        level = draw_walks(profile, walks, seed, severity, _WALK_S, _STREAM)
        return [_as_in_use(rng, profile, episode, severity) for episode in level]
    return trials_of(task).draw_episodes(np.random.default_rng([seed, _STREAM]), profile, walks, _WALK_S, severity)


def _available(method: str, profile: Profile, settings: MethodSettings, task: Task) -> bool:
    try:
        build_pipeline(method, profile, settings, task=task)
    except BipedAdaptError:
        return False
    return True


def _ratio(errors: Array, others: Array) -> Interval | None:
    both = ~np.isnan(errors) & (others > 0)
    estimate = bootstrap(errors[both].tolist(), others[both].tolist()) if both.sum() >= _FEWEST_PAIRS else None
    return (round(estimate.value, 3), round(estimate.low, 3), round(estimate.high, 3)) if estimate else None


def typical_ratio(errors: Array, others: Array) -> Interval | None:
    both = (errors > 0) & (others > 0)
    estimate = bootstrap(np.log(errors[both] / others[both]).tolist()) if both.sum() >= _FEWEST_PAIRS else None
    return tuple(np.exp(astuple(estimate)).round(3).tolist()) if estimate else None


def _count(happened: Array) -> Interval:
    """Of the walks in which it could."""
    count = int(happened.sum())
    total = len(happened)
    low, high = binomtest(count, total).proportion_ci() if total else (0, 0)
    return count, round(low * total, 1), round(high * total, 1)


def _more(count: float, other: float) -> bool:
    return count > 0 and binomtest(round(count), round(count + other), alternative="greater").pvalue < _LUCK


def doubt(finding: Finding, chance: Finding, other: str = "the calibration alone") -> str:
    """Why a method is not to be trusted in place of the `other`, or empty."""
    saved = finding.saved[0]
    harmed = finding.harmed[0]
    if _more(harmed, min(chance.harmed[0], saved)):
        return f"in its trial it toppled {harmed:.0f} robots (chance: {chance.harmed[0]:.0f}) and saved {saved:.0f}"
    if finding.error and finding.error[1] > 1:
        return f"in its trial it raised the tracking error by {finding.error[0] - 1:.0%}"
    typical = finding.typical if finding.error and finding.error[0] < 1 else None
    lowered = any(ratio and ratio[2] < 1 for ratio in (finding.error, typical))
    if lowered or _more(saved, max(chance.saved[0], harmed)):
        return ""
    if not (finding.gait and finding.gait[2] < 1):
        return f"its trial showed no gain over {other}"
    if harmed > max(chance.harmed[0], saved):  # a neater gait is not worth a fall, even one that may be luck
        return f"in its trial it only made the gait neater, and harmed {harmed:.0f} (chance: {chance.harmed[0]:.0f})"
    return ""


def distrusted(findings: dict[str, Finding]) -> dict[str, str]:
    """If the two only fail together, the optimizer stays: it is the one that slows a robot at risk."""
    others = {"behavior": "the calibration alone", "reference": "the PI loop"}
    doubts = {name: why for name in _ADAPTERS if (why := doubt(findings[name], findings[CHANCE], others[name]))}
    if not doubts and (why := doubt(findings["both"], findings[CHANCE], others["reference"])):
        return {"behavior": f"together with the other adapter, {why}"}
    return doubts


def hold_trial(
    profile: Profile, settings: MethodSettings, walks: int, seed: int, workers: Workers, task: Task = VELOCITY
) -> Verdict:
    """Every adapter acts in it, whatever an earlier verdict says."""
    settings = replace(settings, heed_verdict=False)
    severity = load_models(profile, settings.models).severity
    metric = task.error[0]
    episodes = _draw(profile, task, walks, seed, _HARSHER * severity)
    baselines = [method for method in _BASELINES if _available(method, profile, settings, task)]
    trials = {
        method: (method, episodes) for method in ("both", *_ADAPTERS, CALIBRATED_PI, CALIBRATION, *baselines, "off")
    }
    trials[CHANCE] = "off", a_step_late(episodes, profile)
    trials[_CALIBRATED_CHANCE] = CALIBRATION, a_step_late(episodes, profile)
    trials["twin"] = "off", [replace(each, scenario=NOMINAL) for each in episodes]
    jobs = [(profile, settings, task.name, *trial) for trial in trials.values()]
    traces = dict(zip(trials, run_jobs(_walk, jobs, workers), strict=True))

    twin = traces.pop("twin")
    up = {}
    errors = {}
    gaits = {}
    for name, trace in traces.items():
        up[name] = trace["up"][:, -1]
        scores = score(trace, twin, profile, _SETTLED_S)
        errors[name] = np.where(up[name], scores[metric], np.nan)
        gaits[name] = np.where(up[name] & twin["up"][:, -1], scores["gait_deviation"], np.nan)

    def compared(name: str, other: str) -> Finding:
        return Finding(
            error=_ratio(errors[name], errors[other]),
            typical=typical_ratio(errors[name], errors[other]),
            # The reference adapter changes the gait on purpose.
            gait=_ratio(gaits[name], gaits[other]) if name in ("behavior", CALIBRATION) else None,
            saved=_count(up[name][~up[other]]),
            harmed=_count(~up[name][up[other]]),
        )

    findings = {name: compared(name, "off") for name in traces if name not in ("off", _CALIBRATED_CHANCE)}
    added = {name: compared(name, CALIBRATION) for name in ("behavior", CALIBRATED_PI)}
    against_pi = {name: compared(name, CALIBRATED_PI) for name in ("both", "reference")}
    added[CHANCE] = compared(_CALIBRATED_CHANCE, CALIBRATION)
    best = min(baselines, key=lambda name: (findings[name].error or (np.inf,))[0], default="")
    return Verdict(
        walks=walks,
        falls=int((~up["off"]).sum()),
        severity=severity,
        findings=findings,
        added=added,
        against_pi=against_pi,
        baseline=best,
        against_baseline=_ratio(errors["both"], errors[best]) if best else None,
        distrusted=distrusted(added | against_pi),
        task=task.loop(profile).folder,
        error_name=metric.replace("_", " "),
    )
