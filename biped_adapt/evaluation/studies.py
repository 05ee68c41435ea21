"""Measurements that need more than a score per run. `docs/benchmark.md` explains each. NaN means no data."""

from collections.abc import Sequence
from itertools import product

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
from biped_adapt.evaluation.rollout import Trace, rollout
from biped_adapt.evaluation.suite import Suite, load_suite
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.scripts import draw_script
from biped_adapt.step_tests import policy_response
from biped_adapt.tasks import VELOCITY

_VISIBLE_DEVIATION_RAD = 0.04  # a gait that differs from the nominal one by more should be detected
_DETECTED = 0.95  # the share of such steps that the threshold for false alarms is set to catch
UNTRAINED_SENSORS = {
    "doubled noise": Scenario(sensor_noise_scale=2, gyro_vibration_rad_s=0.2, encoder_step_rad=0.003),
    "a gyro bias": Scenario(gyro_bias_rad_s=(0.02, -0.02, 0.02)),
    "a late IMU": Scenario(imu_delay_s=0.014),
    "filtered signals": Scenario(sensor_filter_s=0.006),
    "flexible joints": Scenario(joint_flex_rad=0.07),
}
_ENDURING = 3  # robots of each kind in `endurance`, each with sensors of its own
_RECOVERY_S = 5.0  # that a method has to adapt to a change, and over which it is then scored
_FIRST_S = 10.0  # of a walk, over which `resumption` scores it


def _episodes(suite: Suite, scenarios: list[Scenario]) -> list[Episode]:
    """Every scenario with every script. The scripts of one scenario are adjacent."""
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

    # The first rows are the nominal robot's, and the next ones those with other sensors.
    scripts = len(suite.scripts)
    twins = {name: np.concatenate([trace[name][:scripts]] * len(scenarios)) for name in ("joints", "phase")}
    gait_deviation = score(trace, twins, profile, suite.score_from_s)["gait_deviation"]
    stayed_up = trace["up"][:, -1]
    deviations = trace["deviation"][:, round(suite.score_from_s / profile.period) :]
    of_changed_gaits = deviations[(gait_deviation > _VISIBLE_DEVIATION_RAD) & stayed_up]

    figures = {"AUROC": auroc(deviations[:scripts], of_changed_gaits)}
    for label, own in zip(sensors, deviations.reshape(len(scenarios), -1), strict=False):
        figures[f"share under 1.0 with {label}"] = float((own < 1).mean())

    other_sensors = slice(scripts, len(sensors) * scripts)
    figures |= _false_alarms(deviations[other_sensors][stayed_up[other_sensors]], of_changed_gaits)
    return figures


def _false_alarms(of_unchanged_gaits: Array, of_changed_gaits: Array) -> dict[str, float]:
    """From two sets of (B, T) deviations, at the threshold that detects most steps of the changed gaits."""
    if not of_changed_gaits.size:
        return {}

    threshold = np.quantile(of_changed_gaits, 1 - _DETECTED)
    estimate = bootstrap((of_unchanged_gaits > threshold).mean(axis=1).tolist())
    if estimate is None:
        return {}
    label = f"false alarms with other sensors at {_DETECTED:.0%} detection"
    return {label: estimate.value, f"{label}, low": estimate.low, f"{label}, high": estimate.high}


def _errors_after_change(trace: Trace, index: int, scripts: int, onset_s: float, profile: Profile) -> list[Array]:
    """For each script: the nominal robot's error, that of the scenario at `index`, and the difference between both."""
    unchanged = {name: signal[:scripts] for name, signal in trace.items()}
    changed = {name: signal[index * scripts : (index + 1) * scripts] for name, signal in trace.items()}
    added = changed | {"wanted": unchanged["velocity"]}

    start_s = onset_s + _RECOVERY_S
    end_s = onset_s + 2 * _RECOVERY_S
    return [velocity_errors(walks, profile, start_s, end_s) for walks in (unchanged, changed, added)]


def recovery(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    """How much of the error that a late change adds is left 5 to 10 s after it?

    What it adds is the difference in velocity from the same walk without the change, since RMS errors do not add.
    """
    suite = load_suite("unmodeled", profile)
    late = {name: scenario for name, scenario in suite.scenarios.items() if scenario.onset_s}
    episodes = _episodes(suite, [NOMINAL, *late.values()])
    duration_s = max(scenario.onset_s for scenario in late.values()) + 2 * _RECOVERY_S + profile.stride
    methods = ("off", "both")
    traces = [rollout(build_pipeline(method, profile, settings), episodes, duration_s) for method in methods]

    figures: dict[str, float] = {}
    for index, (name, scenario) in enumerate(late.items(), start=1):
        # By method, kind of error and script. A script counts only if all of its walks stayed up.
        errors = np.array(
            [_errors_after_change(trace, index, len(suite.scripts), scenario.onset_s, profile) for trace in traces]
        )
        all_stayed_up = ~np.isnan(errors).any(axis=(0, 1))
        means = errors[..., all_stayed_up].mean(axis=-1)

        for method, own in zip(methods, means, strict=True):
            for kind, mean in zip(("unchanged", "changed", "added"), own, strict=True):
                figures[f"{name}, {method}, {kind}"] = mean
        left = figures[f"{name}, both, added"] / figures[f"{name}, off, added"]
        figures[f"{name}, share of the added error left"] = left
    return figures


def _starting_at(script: Array, start_s: float) -> Array:
    return script + np.array([start_s, 0, 0, 0])


def _endurance_script(suite: Suite, end_s: float) -> Array:
    """Varied commands in the first, the second and the last minute. Between those, a constant one and then zero."""
    first, second = list(suite.scripts.values())[:2]
    varied_minute = np.vstack([[0, 0, 0, 0], first, _starting_at(second[second[:, 0] < 18], 40)])
    return np.vstack(
        [
            varied_minute[varied_minute[:, 0] < 50],
            [50, 0, 0, 0],
            _starting_at(varied_minute, 60),
            [120, 0.4, 0, 0],
            [end_s / 2, 0, 0, 0],
            _starting_at(varied_minute, end_s - 60),
        ]
    )


def endurance(profile: Profile, settings: MethodSettings, minutes: int = 30) -> dict[str, float]:
    """Does the stack drift? The second minute's commands return in the last, after long spells of constant ones."""
    suite = load_suite("core", profile)
    end_s = 60.0 * minutes
    script = _endurance_script(suite, end_s)
    names = ("nominal", "worn")
    episodes = [Episode(suite.scenarios[name], script, seed) for name, seed in product(names, range(_ENDURING))]
    trace = rollout(build_pipeline("both", profile, settings), episodes, end_s)

    starts_s = {
        "second minute": 60,
        "last minute at a constant command": end_s / 2 - 60,
        "last minute at zero": end_s - 120,
        "last minute": end_s - 60,
    }
    errors = {
        label: velocity_errors(trace, profile, start_s, start_s + 59).reshape(len(names), _ENDURING).mean(axis=1)
        for label, start_s in starts_s.items()
    }

    figures = {}
    for (row, name), label in product(enumerate(names), starts_s):
        figures[f"velocity error, {name}, {label}"] = errors[label][row]
    return figures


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

    learning = Pipeline(profile, behavior, reference, calibrator=calibrator, assessor=assessor)
    learning_script = draw_script(np.random.default_rng(0), profile, learn_s)
    rollout(learning, [Episode(scenario, learning_script, 0)], learn_s)
    learned = behavior.memory() | reference.memory() | calibrator.memory()

    def first_error(memory: Memory) -> float:
        calibrator.start = [memory]
        adapters = Adapting(behavior, profile.period, memory), Adapting(reference, profile.period, memory)
        pipeline = Pipeline(profile, *adapters, calibrator=calibrator, assessor=assessor)
        episodes = [Episode(scenario, script, 0) for script in scripts]  # one seed, so one robot
        trace = rollout(pipeline, episodes, _FIRST_S + profile.stride)
        return float(velocity_errors(trace, profile, 0.0, _FIRST_S).mean())

    return first_error({}), first_error(learned)


def resume(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    """What a saved state is worth on `worn`. The nominal robot shows how much of the error any start has."""
    suite = load_suite("core", profile)
    models = load_models(profile, settings.models)
    scripts = list(suite.scripts.values())
    cold, resumed = resumption(profile, models, suite.scenarios["worn"], scripts, settings=settings)
    _, nominal_resumed = resumption(profile, models, NOMINAL, scripts, settings=settings)
    return {"cold": cold, "resumed": resumed, "resumed / cold": resumed / cold, "nominal, resumed": nominal_resumed}
