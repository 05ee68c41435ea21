"""Measurements that need more than a score per run. `docs/benchmark.md` explains each. NaN means no data."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.adaptation.stage import Adapting
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.metrics import score, velocity_errors
from biped_adapt.evaluation.results import bootstrap
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.evaluation.suite import Suite, load_suite
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.scripts import draw_script
from biped_adapt.step_tests import policy_response
from biped_adapt.tasks import VELOCITY

_VISIBLE_DEVIATION_RAD = 0.04
_DETECTED = 0.95
UNTRAINED_SENSORS = {
    "doubled noise": Scenario(sensor_noise_scale=2, gyro_vibration_rad_s=0.2, encoder_step_rad=0.003),
    "a gyro bias": Scenario(gyro_bias_rad_s=(0.02, -0.02, 0.02)),
    "a late IMU": Scenario(imu_delay_s=0.014),
    "filtered signals": Scenario(sensor_filter_s=0.006),
    "flexible joints": Scenario(joint_flex_rad=0.07),
}
_ENDURING = 3  # robots of each kind, each with sensors of its own
_RECOVERY_S = 5.0
_RECOVERY_KINDS = ("unchanged", "changed", "added")


def _episodes(suite: Suite, scenarios: list[Scenario]) -> list[Episode]:
    return [
        Episode(scenario, script, seed) for scenario in scenarios for seed, script in enumerate(suite.scripts.values())
    ]


def auroc(negatives: Array, positives: Array) -> float:
    """The chance that a positive ranks above a negative."""
    if not (positives.size and negatives.size):
        return np.nan
    wins = mannwhitneyu(positives.ravel(), negatives.ravel(), method="asymptotic").statistic
    return float(wins / (positives.size * negatives.size))


def deviation(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    """Does the latent deviation see a changed gait, and ignore changed sensors?"""
    suite = load_suite("core", profile)
    sensors = {"nominal": NOMINAL} | UNTRAINED_SENSORS
    scenarios = [*sensors.values(), *(scenario for scenario in suite.scenarios.values() if scenario != NOMINAL)]
    observer = Assessor(profile, load_models(profile, settings.models))
    trace = rollout(
        Pipeline(profile, calibrator=Calibrator(profile), assessor=observer),
        _episodes(suite, scenarios),
        suite.duration_s,
        lambda *_: {"deviation": observer.deviation},
    )
    scripts = len(suite.scripts)
    twins = {name: np.concatenate([trace[name][:scripts]] * len(scenarios)) for name in ("joints", "phase")}
    visible = score(trace, twins, profile, suite.score_from_s)["gait_deviation"] > _VISIBLE_DEVIATION_RAD
    values = trace["deviation"][:, round(suite.score_from_s / profile.period) :]
    figures = {"AUROC": auroc(values[:scripts], values[visible & trace["up"][:, -1]])}
    for label, rows in zip(sensors, values.reshape(len(scenarios), -1), strict=False):
        figures[f"share under 1.0 with {label}"] = float((rows < 1).mean())
    if (changed := values[visible & trace["up"][:, -1]]).size:
        others = slice(scripts, len(sensors) * scripts)
        alarms = (values[others] > np.quantile(changed, 1 - _DETECTED)).mean(axis=1)
        if estimate := bootstrap(alarms[trace["up"][others, -1]].tolist()):
            label = f"false alarms with other sensors at {_DETECTED:.0%} detection"
            figures |= {label: estimate.value, f"{label}, low": estimate.low, f"{label}, high": estimate.high}
    return figures


def recovery(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    """How much of the error that a late change adds is left 5 to 10 s after it?

    What it adds is the difference in velocity from the same walk without the change, since RMS errors do not add.
    """
    suite = load_suite("unmodeled", profile)
    figures: dict[str, float] = {}
    late = {name: scenario for name, scenario in suite.scenarios.items() if scenario.onset_s}
    episodes = _episodes(suite, [NOMINAL, *late.values()])
    duration = max(scenario.onset_s for scenario in late.values()) + 2 * _RECOVERY_S + profile.stride
    traces = [rollout(build_pipeline(method, profile, settings), episodes, duration) for method in ("off", "both")]
    scripts = len(suite.scripts)
    for index, (name, scenario) in enumerate(late.items(), start=1):
        span = scenario.onset_s + _RECOVERY_S * np.array([1, 2])
        errors = []
        for trace in traces:
            plain, changed = ({key: rows[at * scripts :][:scripts] for key, rows in trace.items()} for at in (0, index))
            added = changed | {"wanted": plain["velocity"]}
            errors.append([velocity_errors(walks, profile, *span) for walks in (plain, changed, added)])
        means = np.array(errors)[..., ~np.isnan(errors).any(axis=(0, 1))].mean(axis=-1)
        for method, row in zip(("off", "both"), means, strict=True):
            figures |= dict(zip((f"{name}, {method}, {kind}" for kind in _RECOVERY_KINDS), row, strict=True))
        figures[f"{name}, share of the added error left"] = means[1, 2] / means[0, 2]
    return figures


def endurance(profile: Profile, settings: MethodSettings, minutes: int = 30) -> dict[str, float]:
    """The second minute's commands return in the last, after long spells at a constant command and at zero."""
    suite = load_suite("core", profile)
    end = 60.0 * minutes
    first, second = list(suite.scripts.values())[:2]
    probe = np.vstack([[0, 0, 0, 0], first, second[second[:, 0] < 18] + [40, 0, 0, 0]])
    spells = [[120, 0.4, 0, 0], [end / 2, 0, 0, 0]]
    script = np.vstack(
        [
            probe[probe[:, 0] < 50],
            [50, 0, 0, 0],
            probe + np.array([60, 0, 0, 0]),
            spells,
            probe + np.array([end - 60, 0, 0, 0]),
        ]
    )
    names = ("nominal", "worn")
    episodes = [Episode(suite.scenarios[name], script, seed) for name in names for seed in range(_ENDURING)]
    trace = rollout(build_pipeline("both", profile, settings), episodes, end)
    spans = {
        "second minute": 60,
        "last minute at a constant command": end / 2 - 60,
        "last minute at zero": end - 120,
        "last minute": end - 60,
    }
    errors = {
        label: velocity_errors(trace, profile, start, start + 59).reshape(-1, _ENDURING).mean(axis=1)
        for label, start in spans.items()
    }
    return {f"velocity error, {name}, {label}": errors[label][row] for row, name in enumerate(names) for label in spans}


def resumption(
    profile: Profile,
    models: Models,
    scenario: Scenario,
    scripts: Sequence[Array],
    learn_s: float = 20.0,
    settings: MethodSettings | None = None,
) -> tuple[float, float]:
    """The mean velocity error over the first 10 s: cold, and resumed from a walk with other commands."""
    settings = (settings or MethodSettings()).heeding(models)
    behavior = BehaviorAdapter(profile, models, settings.behavior)
    reference = VELOCITY.reference(profile, models, settings.reference, policy_response(profile, models))
    calibrator = Calibrator(profile)
    assessor = Assessor(profile, models)
    pipeline = Pipeline(profile, behavior, reference, calibrator=calibrator, assessor=assessor)
    rollout(pipeline, [Episode(scenario, draw_script(np.random.default_rng(0), profile, learn_s), 0)], learn_s)
    errors, episodes = [], [Episode(scenario, script, 0) for script in scripts]  # one seed, so one robot
    for memory in ({}, behavior.memory() | reference.memory() | calibrator.memory()):
        calibrator.start = [memory]
        resumed = Adapting(behavior, profile.period, memory), Adapting(reference, profile.period, memory)
        trace = rollout(
            Pipeline(profile, *resumed, calibrator=calibrator, assessor=assessor), episodes, 10.0 + profile.stride
        )
        errors.append(float(velocity_errors(trace, profile, 0.0, 10.0).mean()))
    return errors[0], errors[1]


def resume(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    """What a saved state is worth on `worn`. The nominal robot shows how much of the error any start has."""
    suite = load_suite("core", profile)
    models = load_models(profile, settings.models)
    worn, nominal = (
        resumption(profile, models, scenario, list(suite.scripts.values()), settings=settings)
        for scenario in (suite.scenarios["worn"], NOMINAL)
    )
    return {"cold": worn[0], "resumed": worn[1], "resumed / cold": worn[1] / worn[0], "nominal, resumed": nominal[1]}
