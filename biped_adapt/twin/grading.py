"""Holds twins against the simulated robots that they were fitted to. Nothing else here sees that truth."""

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

_WALK_S = 20.0


def true_axes(profile: Profile, scenario: Scenario, seed: int) -> dict[str, float]:
    """By the names of a twin's estimates."""
    plant = Plant(profile, [scenario], [seed])
    names = profile.joint_names
    base = profile.file.base_link
    log_strength, offsets = plant.mismatch_vectors[0, : 2 * len(names)].reshape(2, -1)
    left, right = (np.exp(log_strength[leg].mean()) for leg in Mismatch(profile, plant.nominal).legs)
    pull = scenario.pull_fraction * np.exp(1j * np.radians(scenario.pull_direction_deg))
    shift = plant.models[0].body(base).ipos - plant.nominal.body(base).ipos
    plain = ("payload_fraction", "joint_friction_fraction", "joint_damping_s", "delay_s", "sensor_noise_scale")
    return {
        **{name: getattr(scenario, name) for name in plain},
        **{f"com_shift_{axis}_m": value for axis, value in zip("xyz", shift, strict=True)},
        **dict(zip(("imu_roll_deg", "imu_pitch_deg"), scenario.imu_tilt_deg, strict=True)),
        **{
            "left_leg_strength": left,
            "right_leg_strength": right,
            "pull_x_fraction": pull.real,
            "pull_y_fraction": pull.imag,
        },
        **{f"joint_strength/{name}": value for name, value in zip(names, np.exp(log_strength), strict=True)},
        **{f"joint_encoder_offset_rad/{name}": value for name, value in zip(names, offsets, strict=True)},
    }


def gait_distances(profile: Profile, real: Scenario, models: Sequence[Scenario], seed: int) -> list[float]:
    """The benchmark's gait deviation of each model from the real robot, on new commands. NaN for a fall.

    The real robot keeps its sensors, since a twin takes up what they do to its walk.
    """
    script = draw_script(np.random.default_rng([seed, 7]), profile, _WALK_S)
    truth, *walks = (
        rollout(Pipeline(profile), [Episode(each, script, seed)], _WALK_S)
        for each in (real, *(model.with_sensors("clean") for model in models))
    )
    return [
        float(score(walk, truth, profile, 3.0)["gait_deviation"][0])
        if walk["up"].all() and truth["up"].all()
        else np.nan
        for walk in walks
    ]


def summarize(twins: Sequence[Scenario], truths: Sequence[dict[str, float]]) -> dict[str, float]:
    """Median errors, and how often the intervals hold the truth. Legs, joints and directions are pooled."""
    pools: dict[str, list[tuple[float, bool]]] = {}
    for twin, truth in zip(twins, truths, strict=True):
        assert twin.identified is not None
        for name, value in truth.items():
            estimate = twin.identified.estimates[name]
            words = name.split("/")[0].split("_")
            pool = "_".join(word for word in words if word not in ("left", "right", "x", "y", "z", "roll", "pitch"))
            pools.setdefault(pool, []).append(
                (abs(estimate.value - value), estimate.interval[0] <= value <= estimate.interval[1])
            )
    figures: dict[str, float] = {}
    for pool, entries in pools.items():
        errors, held = np.array(entries).T
        figures |= {f"{pool}, median error": float(np.median(errors)), f"{pool}, in the interval": float(held.mean())}
    return figures
