"""Walks a batch of simulated robots with a pipeline, and keeps what happened."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.planar_pose import planar_pose
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.seeing import Mapper
from biped_adapt.evaluation.tasks.guides import GUIDES
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import JointLimits, would_fault
from biped_adapt.robot.signals import MotorCommand
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant, Truth
from biped_adapt.sim.postures import scripted_postures
from biped_adapt.sim.sensors import SensorModel

FALLEN_HEIGHT = 0.6  # a share of the standing height
BATCH = 64  # robots that share the cost of Python's calls, and still fit the caches

Trace = dict[str, Array]
"""Signals by name, each (B, T, ...) at the policy's rate."""

Probe = Callable[[Step, Truth, Plant], dict[str, Array]]
"""Is called after each step of the pipeline, and returns more (B, ...) signals for the trace."""


def simulated_robots(profile: Profile, episodes: Sequence[Episode]) -> tuple[Plant, SensorModel]:
    """With a whole number of samples in each policy period."""
    seeds = [episode.seed for episode in episodes]
    samples = max(1, round(profile.period / SAMPLE_PERIOD_S))
    plant = Plant(profile, [episode.scenario for episode in episodes], seeds, profile.period / samples)
    return plant, SensorModel(plant, seeds, [episode.sensor_seed for episode in episodes])


def has_collapsed(plant: Plant) -> Array:
    """(B,) whether each robot has sunk to the ground, which it can do upright. NaN counts as collapsed."""
    return ~(plant.height() >= FALLEN_HEIGHT * plant.standing_height)


def rollout(
    pipeline: Pipeline,
    episodes: Sequence[Episode],
    duration_s: float,
    probe: Probe | None = None,
    until_a_fall: bool = False,
) -> Trace:
    """Walks one robot for each episode. A robot has fallen once it has collapsed, or the stack would fault.

    The trace has the signals of the task's guide and of the `probe`, and these:

        up        (B, T)     whether it has not fallen yet. After a fall, its other signals mean nothing
        wanted    (B, T, 3)  the velocity that was asked for
        command   (B, T, 3)  the one that the policy was given
        estimate  (B, T, 3)  the estimator's
        velocity  (B, T, 3)  the true one
        pose      (B, T, 3)  the true x, y and heading
        joints    (B, T, J)  the true angles
        phase     (B, T)     of the gait clock
    """
    profile = pipeline.profile
    limits = JointLimits(profile)
    plant, sensors = simulated_robots(profile, episodes)
    steps = round(duration_s / profile.period)
    samples = round(profile.period / plant.sample_period)

    guide = GUIDES[pipeline.task.name](pipeline, episodes, steps, plant)
    pipeline.reset(len(episodes))
    postures = _PosturePlayer(pipeline, episodes, steps)
    mapper = Mapper(pipeline, plant, [episode.seed_of_sensors for episode in episodes]) if profile.sees else None

    log: dict[str, list[Array]] = defaultdict(list)
    up = np.ones(len(episodes), dtype=bool)
    truth = plant.observe()
    for index in range(steps):
        measured = sensors.measure(truth)
        postures.step(index)
        scan_errors = mapper.errors(truth) if mapper else {}
        step, task_signals = guide(index, measured, truth)
        if mapper is not None:
            mapper.step(truth, step.state)

        is_down = has_collapsed(plant) | would_fault(limits, measured, step.state.orientation, step.targets)
        falls_now = up & is_down
        up = up & ~is_down

        signals = task_signals | scan_errors | _usual_signals(step, truth)
        if probe is not None:
            signals |= probe(step, truth, plant)
        for name, signal in signals.items():
            log[name].append(signal.astype(np.float32))
        log["up"].append(up)

        if until_a_fall and falls_now.any():
            break
        for row in np.flatnonzero(falls_now).tolist():
            plant.park(row)
            sensors.restart(row)
        truth = plant.step(_at_rest_if_fallen(step.motors, up, profile), samples)
    return {name: np.stack(values, axis=1) for name, values in log.items()}


class _PosturePlayer:
    """Asks a pipeline for the arm poses and the extra commands of the episodes' posture scripts."""

    def __init__(self, pipeline: Pipeline, episodes: Sequence[Episode], steps: int) -> None:
        self._actor = pipeline.actor
        self._extras = pipeline.actor.policy.steering.extras
        self._extras.asked = None  # an earlier walk may have left some

        scripts = [episode.posture for episode in episodes]
        has_scripts = any(script is not None for script in scripts)
        self._postures = scripted_postures(pipeline.profile, scripts, steps) if has_scripts else None

    def step(self, index: int) -> None:
        if self._postures is not None:
            arms, extras = self._postures
            self._actor.ask_arms(arms[:, index])
            self._extras.asked = extras[:, index]


def _usual_signals(step: Step, truth: Truth) -> dict[str, Array]:
    state = step.state
    return {
        "command": step.told.command,
        "estimate": planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b),
        "velocity": truth.planar_velocity(),
        "pose": planar_pose(truth.base_position_w[:, -1], truth.orientation[:, -1]),
        "phase": step.told.phase,
        "joints": truth.position[:, -1],
    }


def _at_rest_if_fallen(motors: MotorCommand, up: Array, profile: Profile) -> MotorCommand:
    """A policy that feeds on its last action can diverge for good after a fall, so its targets are not passed on."""
    if up.all():
        return motors
    return replace(motors, position=np.where(up[:, None], motors.position, profile.default_pose))
