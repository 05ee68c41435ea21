"""`biped-adapt study twin`, `actuators` and `alignment`.

Each records a simulated robot through the real ROS graph. The tool under study gets only that bag, as it would from
hardware, and its result is then compared with the simulator's truth.
"""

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

_RECORDED_WALK_S = 60.0
_ENCODED_WALK_S = 40.0
_ATTEMPTS_PER_DRAW = 3  # a robot that falls is replaced by another
_GAIT_COMPARISONS = 3  # walks over which the distance between two gaits is averaged

# Second words of the seeds, so that the commands and the robots are drawn independently.
_SCRIPT_STREAM = 8
_ROBOT_STREAM = 9

OTHER_SENSORS = {"sensors": "clean", "sensor_noise_scale": 4.0, "sensor_filter_s": 0.008}
"""Scenario keys for sensors that are noisier and more filtered than the clean ones."""


def _record(profile: Profile, scenario: Scenario, seed: int, folder: Path, adapt: Adapt = "off") -> Bag | None:
    """A bag of a walk on random commands, or None if the robot fell."""
    scenario_path = folder / f"{seed}.yaml"
    bag_path = folder / str(seed)
    write_twin(scenario, scenario_path)
    script = draw_script(np.random.default_rng([seed, _SCRIPT_STREAM]), profile, _RECORDED_WALK_S)
    stayed_up = record_walk(profile, scenario_path, script, _RECORDED_WALK_S, seed, bag_path, adapt=adapt)
    return Bag(bag_path) if stayed_up else None


def twin(profile: Profile, draws: int, sensors: SensorSet) -> dict[str, float]:
    """How close the twins of random robots are to those robots, in their parameters and in their gait."""
    twins = []
    truths = []
    distances = []  # from each robot's gait: the nominal model's, and the twin's
    slowest_fit_s = 0.0
    falls = 0
    for seed in range(_ATTEMPTS_PER_DRAW * draws):
        real = draw_scenario(np.random.default_rng([seed, _ROBOT_STREAM]), profile).with_sensors(sensors)
        with tempfile.TemporaryDirectory() as folder:
            bag = _record(profile, real, seed, Path(folder))
            if bag is None:
                falls += 1
                continue
            started_s = time.monotonic()
            fitted = identify(read_walk([bag], profile))
            slowest_fit_s = max(slowest_fit_s, time.monotonic() - started_s)

        twins.append(fitted)
        truths.append(grading.true_axes(profile, real, seed))
        distances.append(grading.gait_distances(profile, real, [NOMINAL, fitted], seed))
        if len(twins) == draws:
            break
    if not twins:
        raise BipedAdaptError("the robot fell in every recording")

    without_a_fall = np.reshape([pair for pair in distances if np.isfinite(pair).all()], (-1, 2))
    nominal_distance, twin_distance = without_a_fall.mean(axis=0)
    return {
        "draws": len(twins),
        "left out for a fall": falls,
        "slowest fit, s": slowest_fit_s,
        **grading.summarize(twins, truths),
        "gaits compared": len(without_a_fall),
        "nominal model's gait distance": nominal_distance,
        "twin's": twin_distance,
        "twin / nominal": twin_distance / nominal_distance,
    }


def actuators(profile: Profile, sensors: SensorSet) -> dict[str, float]:
    """How close a twin's gait comes to that of a robot with backlash or lag, without and with an actuator network."""
    figures: dict[str, float] = {}
    for seed, name in enumerate(("backlash", "torque_lag")):
        real = load_scenario(name, profile).with_sensors(sensors)
        with tempfile.TemporaryDirectory() as folder:
            bag = _record(profile, real, seed, Path(folder))
            if bag is None:
                continue
            walk = read_walk([bag], profile)

        models = {
            "nominal": NOMINAL,
            "twin": identify(walk),
            "with the network": identify(walk, network=True),
        }
        scenarios = list(models.values())
        distances = [grading.gait_distances(profile, real, scenarios, run) for run in range(_GAIT_COMPARISONS)]
        for label, distance in zip(models, np.mean(distances, axis=0), strict=True):
            figures[f"{name}, {label}"] = distance
    return figures


def alignment(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    """How often the deviation is over 1.0 with other sensors, before and after `align`.

    It should become rare for a healthy robot, and stay common for one with a weak leg that is left uncalibrated.
    """
    from biped_adapt.training.align import align

    scripts = list(load_suite("core", profile).scripts.values())
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        original = load_models(profile, settings.models)
        bag = _record(profile, NOMINAL.model_copy(update=OTHER_SENSORS), 0, folder, "calibration")
        if bag is None:
            raise BipedAdaptError("the robot fell with the other sensors")
        align(profile, original, [encode_recording(bag, profile, original)], folder / "aligned", "study", 0)
        aligned = load_models(profile, folder / "aligned")

        for label, models in (("before", original), ("after", aligned)):
            for name in ("nominal", "weak_leg"):
                scenario = load_scenario(name, profile).model_copy(update=OTHER_SENSORS)
                encoded = encode_simulation(
                    profile, models, [scenario] * len(scripts), scripts, _ENCODED_WALK_S, calibrated=name == "nominal"
                )
                figures[f"{name}, windows over 1.0, {label}"] = float((encoded.deviation > 1).mean())
    return figures
