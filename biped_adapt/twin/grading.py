"""Compares twins with the simulated robots that they were fitted to. Nothing else in `twin` sees that truth."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.metrics import score
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.mismatch import Mismatch
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.scripts import draw_script
from biped_adapt.twin.axes import COM_SHIFTS, IMU_TILTS, LEG_STRENGTHS
from biped_adapt.twin.estimates import scenario_key

_WALK_S = 20.0
_SETTLING_S = 3.0  # at the start of a walk, which is not scored
_RANDOM_STREAM = 7  # keeps these commands apart from others that are drawn from the same seed
_PLAIN_AXES = ("payload_fraction", "joint_friction_fraction", "joint_damping_s", "delay_s", "sensor_noise_scale")
_POOLED_WORDS = ("left", "right", "x", "y", "z", "roll", "pitch")


def true_axes(profile: Profile, scenario: Scenario, seed: int) -> dict[str, float]:
    """The mismatch that the simulator gives a robot of that scenario and seed, by the names of a twin's estimates."""
    plant = Plant(profile, [scenario], [seed])
    joints = profile.joint_names
    base = profile.file.base_link
    log_strengths, offsets_rad = plant.mismatch_vectors[0, : 2 * len(joints)].reshape(2, -1)

    truth = {name: getattr(scenario, name) for name in _PLAIN_AXES}
    shift_m = plant.models[0].body(base).ipos - plant.nominal.body(base).ipos
    truth.update(zip(COM_SHIFTS, shift_m, strict=True))
    truth.update(zip(IMU_TILTS, scenario.imu_tilt_deg, strict=True))
    for name, leg in zip(LEG_STRENGTHS, Mismatch(profile, plant.nominal).legs, strict=True):
        truth[name] = np.exp(log_strengths[leg].mean())

    pull = scenario.pull_fraction * np.exp(1j * np.radians(scenario.pull_direction_deg))
    truth["pull_x_fraction"] = pull.real
    truth["pull_y_fraction"] = pull.imag

    for joint, strength in zip(joints, np.exp(log_strengths), strict=True):
        truth[f"joint_strength/{joint}"] = strength
    for joint, offset_rad in zip(joints, offsets_rad, strict=True):
        truth[f"joint_encoder_offset_rad/{joint}"] = offset_rad
    return truth


def gait_distances(profile: Profile, real: Scenario, models: Sequence[Scenario], seed: int) -> list[float]:
    """The benchmark's gait deviation of each model from the real robot, in rad, on new commands. NaN for a fall.

    The real robot keeps its sensors and the models get clean ones, since a twin includes the sensors' effect.
    """
    script = draw_script(np.random.default_rng([seed, _RANDOM_STREAM]), profile, _WALK_S)
    real_walk = rollout(Pipeline(profile), [Episode(real, script, seed)], _WALK_S)

    distances = []
    for model in models:
        walk = rollout(Pipeline(profile), [Episode(model.with_sensors("clean"), script, seed)], _WALK_S)
        if walk["up"].all() and real_walk["up"].all():
            distances.append(float(score(walk, real_walk, profile, _SETTLING_S)["gait_deviation"][0]))
        else:
            distances.append(np.nan)
    return distances


def _pool_of(axis: str) -> str:
    """The axis's name without its joint, side or direction: `com_shift_x_m` gives `com_shift_m`."""
    return "_".join(word for word in scenario_key(axis).split("_") if word not in _POOLED_WORDS)


def summarize(twins: Sequence[Scenario], truths: Sequence[dict[str, float]]) -> dict[str, float]:
    """Median errors, and how often the intervals contain the truth. Legs, joints and directions are pooled."""
    errors: dict[str, list[float]] = defaultdict(list)
    in_interval: dict[str, list[bool]] = defaultdict(list)
    for twin, truth in zip(twins, truths, strict=True):
        assert twin.identified is not None
        for axis, true_value in truth.items():
            estimate = twin.identified.estimates[axis]
            low, high = estimate.interval
            pool = _pool_of(axis)
            errors[pool].append(abs(estimate.value - true_value))
            in_interval[pool].append(low <= true_value <= high)

    figures: dict[str, float] = {}
    for pool in errors:
        figures[f"{pool}, median error"] = float(np.median(errors[pool]))
        figures[f"{pool}, in the interval"] = float(np.mean(in_interval[pool]))
    return figures
