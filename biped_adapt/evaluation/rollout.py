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
from biped_adapt.robot.safety import MAX_TILT_RAD, JointLimits, tilt
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant, Truth
from biped_adapt.sim.postures import scripted_postures
from biped_adapt.sim.sensors import SensorModel

FALLEN_HEIGHT = 0.6  # of the standing height
BATCH = 64  # robots that share the cost of Python's calls, and still fit the caches

Trace = dict[str, Array]
"""Signals by name, each (B, T, ...) at the policy's rate."""

Probe = Callable[[Step, Truth, Plant], dict[str, Array]]


def simulated_robots(profile: Profile, episodes: Sequence[Episode]) -> tuple[Plant, SensorModel]:
    seeds = [episode.seed for episode in episodes]
    samples = max(1, round(profile.period / SAMPLE_PERIOD_S))
    plant = Plant(profile, [episode.scenario for episode in episodes], seeds, profile.period / samples)
    return plant, SensorModel(plant, seeds, [episode.sensor_seed for episode in episodes])


def rollout(
    pipeline: Pipeline,
    episodes: Sequence[Episode],
    duration_s: float,
    probe: Probe | None = None,
    until_a_fall: bool = False,
) -> Trace:
    """Returns `wanted`, `command`, `phase`, `estimate`, true `velocity`, `pose` and `joints`, `up`, and `probe`'s."""
    profile = pipeline.profile
    limits = JointLimits(pipeline.profile)
    plant, sensors = simulated_robots(profile, episodes)
    steps = round(duration_s / profile.period)
    samples = round(profile.period / plant.sample_period)
    guide = GUIDES[pipeline.task.name](pipeline, episodes, steps, plant)
    pipeline.reset(len(episodes))
    scripts = [episode.posture for episode in episodes]
    postures = scripted_postures(profile, scripts, steps) if any(each is not None for each in scripts) else None
    extras = pipeline.actor.policy.steering.extras
    extras.asked = None
    makes = [episode.seed if episode.sensor_seed is None else episode.sensor_seed for episode in episodes]
    mapper = Mapper(pipeline, plant, makes) if profile.sees else None
    log: dict[str, list[Array]] = defaultdict(list)
    up = np.ones(len(episodes), dtype=bool)
    truth = plant.observe()
    for index in range(steps):
        measured = sensors.measure(truth)
        if postures is not None:
            pipeline.actor.ask_arms(postures[0][:, index])
            extras.asked = postures[1][:, index]
        scan_errors = mapper.errors(truth) if mapper else {}
        step, signals = guide(index, measured, truth)
        state = step.state
        signals = signals | scan_errors
        if mapper is not None:
            mapper.step(truth, state)
        down = ~(plant.height() >= FALLEN_HEIGHT * plant.standing_height) | ~(tilt(state.orientation) < MAX_TILT_RAD)
        down |= ~(np.abs(step.targets) < 1e3).all(axis=1)
        down |= limits.exceeded(measured.position, measured.velocity).all(axis=1)  # the stack would fault
        down, up = down & up, up & ~down
        signals |= {
            "command": step.told.command,
            "estimate": planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b),
            "velocity": truth.planar_velocity(),
            "pose": planar_pose(truth.base_position_w[:, -1], truth.orientation[:, -1]),
            "phase": step.told.phase,
            "joints": truth.position[:, -1],
        }
        for name, signal in (signals | (probe(step, truth, plant) if probe else {})).items():
            log[name].append(signal.astype(np.float32))
        log["up"].append(up)
        if until_a_fall and down.any():
            break
        for row in np.flatnonzero(down).tolist():
            plant.park(row)
            sensors.restart(row)
        motors = step.motors
        if not up.all():  # a policy that feeds on its last action can run away for good after a fall
            motors = replace(motors, position=np.where(up[:, None], motors.position, profile.default_pose))
        truth = plant.step(motors, samples)
    return {name: np.stack(values, axis=1) for name, values in log.items()}
