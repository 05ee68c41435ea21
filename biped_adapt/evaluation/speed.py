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

_ROBOTS = 48
_WALK_S = 10.0
_OSRAM_STEPS = 30


def _step_times(method: str, profile: Profile, settings: MethodSettings, steps: list[Step]) -> tuple[float, float]:
    """Of the command's adapter, model updates included, and of the assessment: the means over one robot's steps."""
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


def speed(profile: Profile, settings: MethodSettings) -> dict[str, float]:
    script = next(iter(load_suite("core", profile).scripts.values()))
    steps: list[Step] = []
    plants: list[Plant] = []

    def keep(step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        steps.append(step)
        plants[:] = [plant]
        return {"state": plant.state}

    pipeline = build_pipeline("both", profile, settings)
    states = rollout(pipeline, [Episode(NOMINAL, script, 0)], 3 * _WALK_S, keep)["state"][0].astype(float)
    ours, assessment = _step_times("both", profile, replace(settings, heed_verdict=False), steps)
    published = replace(settings, osram=replace(settings.osram, samples=PUBLISHED_SAMPLES))
    theirs, _ = _step_times("osram", profile, published, steps[:_OSRAM_STEPS])

    started = time.perf_counter()
    trace = rollout(pipeline, [Episode(NOMINAL, script, seed) for seed in range(_ROBOTS)], _WALK_S)
    stack = (time.perf_counter() - started) / trace["up"].size

    # The bare physics of that first walk, every policy period of it in one call.
    model = plants[0].models[0]
    substeps = round(profile.period / plants[0].timestep)
    controls = np.array([(step.motors.kp * step.motors.position).repeat(substeps, axis=0) for step in steps])
    started = time.perf_counter()
    mujoco_rollout.rollout(model, mujoco.MjData(model), states, controls)
    bare = (time.perf_counter() - started) / len(states)
    return {
        "optimizer step, ms": 1e3 * ours,
        "assessment, ms": 1e3 * assessment,
        f"osram step at {PUBLISHED_SAMPLES} samples, ms": 1e3 * theirs,
        "osram step / optimizer step": theirs / ours,
        "speed of a benchmark with both / speed of bare mujoco.rollout": bare / stack,
    }
