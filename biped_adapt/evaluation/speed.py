"""Timings on one core, as ratios within one run."""

import time
from dataclasses import replace

import mujoco
import numpy as np
from mujoco import rollout as mujoco_rollout

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.osram import PUBLISHED_SAMPLES
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.evaluation.suite import load_suite
from biped_adapt.pipeline import Step
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import NOMINAL

_ROBOTS = 48  # in a batch, as the benchmark has it
_WALK_S = 10.0
_OSRAM_STEPS = 30  # it is too slow for a whole walk


def _step_times(method: str, profile: Profile, settings: MethodSettings, steps: list[Step]) -> tuple[float, float]:
    """The mean seconds per step of the command's adapter, model updates included, and of the assessment."""
    pipeline = build_pipeline(method, profile, settings)
    adapter = pipeline.reference
    assessor = pipeline.assessor
    assert adapter is not None and assessor is not None
    started = time.perf_counter()
    assessments = [assessor.step(step.state, step.told, step.adjustment) for step in steps]
    assessed = time.perf_counter()
    for step, assessment in zip(steps, assessments, strict=True):
        adapter.step(step.state, step.told, step.adjustment, assessment)
    return (time.perf_counter() - assessed) / len(steps), (assessed - started) / len(steps)


def _bare_physics_time(plant: Plant, states: Array, steps: list[Step]) -> float:
    """The seconds per policy period that MuJoCo alone needs for one robot's walk, with all periods in one call."""
    model = plant.models[0]
    substeps = round(plant.profile.period / plant.timestep)
    controls = np.array([(step.motors.kp * step.motors.position).repeat(substeps, axis=0) for step in steps])

    started = time.perf_counter()
    mujoco_rollout.rollout(model, mujoco.MjData(model), states, controls)
    return (time.perf_counter() - started) / len(states)


def speed(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    script = next(iter(load_suite("core", profile).scripts.values()))
    steps: list[Step] = []
    plants: list[Plant] = []

    def keep(step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        steps.append(step)
        plants[:] = [plant]
        return {"state": plant.state}

    # One robot's walk is recorded, and its steps are given to each adapter again.
    pipeline = build_pipeline("both", profile, settings)
    trace = rollout(pipeline, [Episode(NOMINAL, script, 0)], 3 * _WALK_S, keep)
    states = trace["state"][0].astype(float)
    optimizer_s, assessment_s = _step_times("both", profile, replace(settings, heed_verdict=False), steps)
    published = replace(settings, osram=replace(settings.osram, samples=PUBLISHED_SAMPLES))
    osram_s, _ = _step_times("osram", profile, published, steps[:_OSRAM_STEPS])

    started = time.perf_counter()
    trace = rollout(pipeline, [Episode(NOMINAL, script, seed) for seed in range(_ROBOTS)], _WALK_S)
    benchmark_s = (time.perf_counter() - started) / trace["up"].size  # per robot and step

    physics_s = _bare_physics_time(plants[0], states, steps)
    return {
        "optimizer step, ms": 1e3 * optimizer_s,
        "assessment, ms": 1e3 * assessment_s,
        f"osram step at {PUBLISHED_SAMPLES} samples, ms": 1e3 * osram_s,
        "osram step / optimizer step": osram_s / optimizer_s,
        "speed of a benchmark with both / speed of bare mujoco.rollout": physics_s / benchmark_s,
    }
