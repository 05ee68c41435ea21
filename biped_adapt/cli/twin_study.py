"""`biped-adapt study twin`, `actuators` and `alignment`. The tools get a bag of the real graph, and no more."""

import tempfile
import time
from pathlib import Path

import numpy as np

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation.methods import MethodSettings
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.pipeline import load_models
from biped_adapt.recording.reader import Bag
from biped_adapt.robot.profile import Profile
from biped_adapt.ros.bringup.graph import Adapt
from biped_adapt.ros.tools.recorded_walk import record_walk
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.scenario import NOMINAL, Scenario, SensorSet
from biped_adapt.sim.scripts import draw_script
from biped_adapt.twin import grading
from biped_adapt.twin.encodings import encode_recording, encode_simulation
from biped_adapt.twin.file import write_twin
from biped_adapt.twin.identify import identify
from biped_adapt.twin.walk import read_walk

_WALK_S = 60.0
OTHER_SENSORS = {"sensors": "clean", "sensor_noise_scale": 4.0, "sensor_filter_s": 0.008}


def _record(profile: Profile, scenario: Scenario, seed: int, folder: Path, adapt: Adapt = "off") -> Bag | None:
    write_twin(scenario, hidden := folder / f"{seed}.yaml")
    script = draw_script(np.random.default_rng([seed, 8]), profile, _WALK_S)
    bag = folder / str(seed)
    return Bag(bag) if record_walk(profile, hidden, script, _WALK_S, seed, bag, adapt=adapt) else None


def twin(profile: Profile, draws: int, sensors: SensorSet) -> dict[str, float]:
    twins = []
    truths = []
    distances = []
    slowest = 0.0
    for seed in range(3 * draws):
        real = draw_scenario(np.random.default_rng([seed, 9]), profile).with_sensors(sensors)
        with tempfile.TemporaryDirectory() as folder:
            if (bag := _record(profile, real, seed, Path(folder))) is None:
                continue
            started = time.monotonic()
            twins.append(identify(read_walk([bag], profile)))
            slowest = max(slowest, time.monotonic() - started)
        truths.append(grading.true_axes(profile, real, seed))
        distances.append(grading.gait_distances(profile, real, [NOMINAL, twins[-1]], seed))
        if len(twins) == draws:
            break
    if not twins:
        raise BipedAdaptError("the robot fell in every recording")
    both_up = np.reshape([pair for pair in distances if np.isfinite(pair).all()], (-1, 2))
    nominal, fitted = both_up.mean(axis=0)
    counts = {"draws": len(twins), "left out for a fall": seed + 1 - len(twins), "slowest fit, s": slowest}
    gaits = {"gaits compared": len(both_up), "nominal model's gait distance": nominal, "twin's": fitted}
    return counts | grading.summarize(twins, truths) | gaits | {"twin / nominal": fitted / nominal}


def actuators(profile: Profile, sensors: SensorSet) -> dict[str, float]:
    figures: dict[str, float] = {}
    for seed, name in enumerate(("backlash", "torque_lag")):
        real = load_scenario(name, profile).with_sensors(sensors)
        with tempfile.TemporaryDirectory() as folder:
            if (bag := _record(profile, real, seed, Path(folder))) is None:
                continue
            walk = read_walk([bag], profile)
        models = {
            "nominal": NOMINAL,
            "twin": identify(walk),
            "with the network": identify(walk, network=True),
        }
        distances = np.mean([grading.gait_distances(profile, real, list(models.values()), run) for run in range(3)], 0)
        figures |= {f"{name}, {label}": distance for label, distance in zip(models, distances, strict=True)}
    return figures


def alignment(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    from biped_adapt.training.align import align

    scripts = list(load_suite("core", profile).scripts.values())
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        original = load_models(profile, settings.models)
        if (bag := _record(profile, NOMINAL.model_copy(update=OTHER_SENSORS), 0, folder, "calibration")) is None:
            raise BipedAdaptError("the robot fell with the other sensors")
        align(profile, original, [encode_recording(bag, profile, original)], folder / "aligned", "study", 0)
        for label, models in (("before", original), ("after", load_models(profile, folder / "aligned"))):
            for name in ("nominal", "weak_leg"):
                scenarios = [load_scenario(name, profile).model_copy(update=OTHER_SENSORS)] * len(scripts)
                deviation = encode_simulation(
                    profile, models, scenarios, scripts, 40.0, calibrated=name == "nominal"
                ).deviation
                figures[f"{name}, windows over 1.0, {label}"] = float((deviation > 1).mean())
    return figures
