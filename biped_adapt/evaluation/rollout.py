"""Walks a batch of simulated robots with a pipeline, and keeps what happened."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from biped_adapt.control.bounded import slew
from biped_adapt.control.hand_path import along
from biped_adapt.control.safety import MAX_TILT_RAD, JointLimits, tilt
from biped_adapt.pipeline import HandPipeline, Pipeline, Step
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import AHEAD_S, HALTED, Array, Sensors
from biped_adapt.sim.motion_capture import MotionCapture
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant, Truth
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.sensors import SensorModel

COMMAND_SLEW = 1.0  # per second, on each axis
FALLEN_HEIGHT = 0.6  # of the starting height

Trace = dict[str, Array]
"""Signals by name, each (B, T, ...) at the policy's rate."""

Probe = Callable[[Step, Truth, Plant], dict[str, Array]]


@dataclass(frozen=True)
class Episode:
    scenario: Scenario
    script: Array  # rows of (start, vx, vy, yaw rate), or of the hand's (time, x, y, z) from where it rests
    seed: int
    tracked: bool = True  # whether motion capture sees a robot with a hand's path
    sensor_seed: int | None = None  # chooses the robot's sensors, in place of `seed`
    halt_s: float = math.inf  # when the operator calls halt


def scripted_commands(scripts: Sequence[Array], period: float, steps: int) -> Array:
    """The slew-limited command at each step, (B, T, 3)."""
    times = np.arange(steps) * period + 1e-9
    commands = np.array([np.vstack([np.zeros(3), s[:, 1:]])[np.searchsorted(s[:, 0], times)] for s in scripts])
    previous = np.zeros_like(commands[:, 0])
    for step in range(steps):
        previous = commands[:, step] = slew(previous, commands[:, step], COMMAND_SLEW * period)
    return commands


class _Walker:
    """Gives a pipeline its velocity commands."""

    def __init__(self, pipeline: Pipeline, episodes: Sequence[Episode], steps: int) -> None:
        self._pipeline = pipeline
        self._halts_s = np.array([episode.halt_s for episode in episodes])
        scripts = [np.vstack([e.script[e.script[:, 0] < e.halt_s], [e.halt_s, 0, 0, 0]]) for e in episodes]
        self._commands = scripted_commands(scripts, pipeline.profile.period, steps)

    def step(self, index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        veto = np.where(index * self._pipeline.profile.period >= self._halts_s, HALTED, "")
        return self._pipeline.step(measured, self._commands[:, index], veto), {"wanted": self._commands[:, index]}


class _Reacher:
    """Gives a pipeline the hand's path, and what motion capture sees."""

    def __init__(self, pipeline: HandPipeline, episodes: Sequence[Episode], steps: int, plant: Plant) -> None:
        self._pipeline, self._arm, self._plant = pipeline, pipeline.controller.kinematics, plant
        times = np.arange(steps)[:, None] * pipeline.profile.period + AHEAD_S
        rest_w = self._arm.home_b + np.array([0, 0, plant.standing_height])
        self._goals_w = np.array([rest_w + along(episode.script, times) for episode in episodes])
        self._tracker = MotionCapture(plant.profile, [e.seed for e in episodes]) if episodes[0].tracked else None

    def step(self, index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        time = index * self._plant.profile.period
        if self._tracker is not None:
            for capture in self._tracker.step(time - np.arange(len(measured.dt))[::-1] * measured.dt, truth):
                self._pipeline.measure(capture)
        step = self._pipeline.follow(time, measured, self._goals_w[:, index])
        return step, {"wanted": step.told.wanted, "goal": self._goals_w[:, index, 0], "hand": truth.hand_w(self._arm)}


def rollout(
    pipeline: Pipeline,
    episodes: Sequence[Episode],
    duration_s: float,
    probe: Probe | None = None,
    until_a_fall: bool = False,
) -> Trace:
    """Returns `wanted`, `command`, `phase`, `estimate`, true `velocity` and `joints`, `up`, and what `probe` adds.

    A `HandPipeline` adds the `goal` and the true `hand`.
    """
    profile, seeds = pipeline.profile, [episode.seed for episode in episodes]
    samples = max(1, round(profile.period / SAMPLE_PERIOD_S))
    plant = Plant(profile, [episode.scenario for episode in episodes], seeds, profile.period / samples)
    sensors, limits = SensorModel(plant, seeds, [episode.sensor_seed for episode in episodes]), JointLimits(profile)
    steps = round(duration_s / profile.period)
    pilot = (
        _Reacher(pipeline, episodes, steps, plant)
        if isinstance(pipeline, HandPipeline)
        else _Walker(pipeline, episodes, steps)
    )
    pipeline.reset(len(episodes))
    log: dict[str, list[Array]] = defaultdict(list)
    up, truth = np.ones(len(episodes), dtype=bool), plant.observe()
    for index in range(steps):
        measured = sensors.measure(truth)
        step, signals = pilot.step(index, measured, truth)
        state = step.state
        down = ~(plant.height() >= FALLEN_HEIGHT * plant.standing_height) | ~(tilt(state.orientation) < MAX_TILT_RAD)
        down |= ~(np.abs(step.targets) < 1e3).all(axis=1)
        down |= limits.exceeded(measured.position, measured.velocity).all(axis=1)  # the stack would fault
        up = up & ~down
        signals |= {
            "command": step.told.command,
            "estimate": planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b),
            "velocity": truth.planar_velocity(),
            "phase": step.told.phase,
            "joints": truth.position[:, -1],
        }
        for name, signal in (signals | (probe(step, truth, plant) if probe else {})).items():
            log[name].append(signal.astype(np.float32))
        log["up"].append(up)
        if until_a_fall and down.any():
            break
        for row in np.flatnonzero(down).tolist():  # a robot that thrashes on the ground would slow the batch
            plant.reset(row)
            sensors.restart(row)
        truth = plant.step(step.motors, samples)
    return {name: np.stack(values, axis=1) for name, values in log.items()}
