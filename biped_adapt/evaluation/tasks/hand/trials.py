"""Loco-manipulation in simulation: its random robots and paths, and the walks that its model is trained on."""

from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.exploration import Exploration, GainNoise
from biped_adapt.evaluation.rollout import Trace, rollout
from biped_adapt.evaluation.tasks.hand.baseline import PILoop
from biped_adapt.evaluation.tasks.hand.goal_noise import GoalNoise
from biped_adapt.evaluation.trials import Trials
from biped_adapt.pipeline import Step, calibrated_pipeline
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import Scenario
from biped_adapt.tasks.hand import TASK
from biped_adapt.tasks.hand.shapes import PathShape, draw_path, placed

_TRACKED_SHARE = 0.85  # of the batches, that motion capture sees
_LOADED_SHARE = 0.3  # of the robots, that have a load in the first hand
_HEAVIEST_LOAD_KG_PER_NM = 0.03  # of the torque limit of the arms' strongest motor
_ODD_STRENGTH_SHARE = 0.3  # of the robots, whose arms are weaker or stronger
_ARM_STRENGTH_RANGE = (0.7, 1.3)

_GENTLE_SHARE = 0.7  # of a random path's size
_LEAST_ROW_STEP = 5  # a gentle path goes into one message, so it is thinned to 10 poses a second
_ROUGH_ROW_COUNT = 1000  # and a long one further, to about this many


def _draw_scenario(rng: np.random.Generator, profile: Profile, duration_s: float, severity: float) -> Scenario:
    """The usual random mismatch, at times with a load in the hand, or with weaker or stronger arms."""
    load_kg = rng.uniform(0, _HEAVIEST_LOAD_KG_PER_NM) * profile.torque_limit[profile.in_arm].max()
    if rng.random() >= _LOADED_SHARE:
        load_kg = 0.0

    strength = 1.0
    if rng.random() < _ODD_STRENGTH_SHARE:
        strength = rng.uniform(*_ARM_STRENGTH_RANGE)

    first_side = next(iter(profile.arms))
    scenario = draw_scenario(rng, profile, duration_s, severity)
    return scenario.model_copy(update={"hand_payload_kg": {first_side: load_kg}, "arm_strength": strength})


def _draw_episodes(
    rng: np.random.Generator, profile: Profile, robots: int, duration_s: float, severity: float
) -> list[Episode]:
    episodes = []
    for _ in range(robots):
        scenario = _draw_scenario(rng, profile, duration_s, severity)
        path = draw_path(rng, duration_s)
        seed = int(rng.integers(2**31))
        episodes.append(Episode(scenario, path, seed))
    return episodes


def _draw_gentle(rng: np.random.Generator, profile: Profile, duration_s: float) -> Array:
    """A small random path for the running nodes: rows of a time and a pose in the base's frame."""
    offsets = draw_path(rng, duration_s)
    offsets[:, 1:] *= _GENTLE_SHARE
    rows = placed(offsets, ArmKinematics(profile).rest_b)
    row_step = max(_LEAST_ROW_STEP, len(rows) // _ROUGH_ROW_COUNT)
    return rows[::row_step]


def _explore(job: Exploration) -> Trace:
    """Walks with random changes of the gains and of the goal. The trace has what the model is trained on."""
    profile = job.profile
    rng = np.random.default_rng(job.seed)
    is_tracked = bool(rng.random() < _TRACKED_SHARE)
    drawn = _draw_episodes(rng, profile, job.robots, job.duration_s, job.severity)
    episodes = [replace(episode, tracked=is_tracked) for episode in drawn]

    gain_noise = GainNoise(profile, rng, job.gain_noise, job.models)
    goal_noise = GoalNoise(profile, rng, job.command_jitter)
    pipeline = calibrated_pipeline(profile, job.models, gain_noise, goal_noise, TASK)

    def probe(step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        return {
            "adjustment": step.adjustment.vector(),
            "response": goal_noise.reading.response,
            "command": goal_noise.reading.command,
            "context": goal_noise.reading.context,
        }

    return rollout(pipeline, episodes, job.duration_s, probe)


TRIALS = Trials(
    suite=TASK.name,
    key="paths",
    script=PathShape,
    rows=PathShape.rows,
    draw_episodes=_draw_episodes,
    draw_gentle=_draw_gentle,
    explore=_explore,
    pi=PILoop,
    pi_start=(0.5, 2.0),
    pi_walk_s=(14.0, 4.0),
)
