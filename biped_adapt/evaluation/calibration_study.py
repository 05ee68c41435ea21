"""Counts how often the calibration's intervals hold the truth, and how often its findings are right.

It walks three kinds of robot. Those with random mismatch test the intervals. Those with one large planted fault test
whether the findings name it. Healthy ones should get no finding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.quantities import NINETY_PERCENT
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.harm import draw_walks
from biped_adapt.evaluation.rollout import has_collapsed, rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import is_too_tilted, tilt
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import NOMINAL, Scenario

WALKS = 36
WALK_S = 12.0
SEED = 0
AMONG_THE_FIRST = 3  # findings, for a planted fault to count as named
_STREAMS = (20, 21, 22)  # of random numbers, for the three kinds of robot
_BACKGROUND = 0.2  # the severity of the mismatch that a planted fault stands out from
_SLOWEST = 0.5  # of the fastest forward command. A policy that stands still shows little
_SHORTEST_WALK_S = 4.0  # before a fall, for a robot's intervals to count
_GYRO_BIASES_RAD_S = 0.006, 0.006, 0.02  # the largest on each axis
_AXES = (
    "strength", "friction_nm", "damping_s", "zero_rad", "tilt_rad", "gyro_bias_rad_s",
    "load_kg", "load_moment_kg_m", "delay_s",
)  # fmt: skip
_READING_PERIOD_S = 1.0


@dataclass(frozen=True)
class Planted:
    """A fault, and the finding that would name it."""

    keys: dict[str, Any]  # of a scenario
    kind: str  # of the finding that names it
    subject: str = ""  # likewise, or empty for any

    def is_among(self, findings: list[Finding]) -> bool:
        return any(each.kind == self.kind and self.subject in ("", each.subject) for each in findings)


@dataclass(frozen=True)
class _Reading:
    """What the calibration says of one robot in one step."""

    step: int
    findings: list[Finding]
    errors: dict[str, Array]  # by axis, in the estimate's own standard deviations


def study_calibration(
    profile: Profile, workers: Workers = 1, walks: int = WALKS, seed: int = SEED, duration_s: float = WALK_S
) -> dict[str, float]:
    """On `walks` robots of each of three kinds, all with realistic sensors. NaN means no data."""
    body = Body(profile)
    rng = np.random.default_rng([seed, *_STREAMS])
    planted = [fault for _ in range(walks) for fault in large_faults(rng, body)][:walks]

    def draw(severity: float, stream: int) -> list[Episode]:
        episodes = draw_walks(profile, walks, seed, severity, duration_s, stream)
        return [_from_the_start(episode, profile, seed * walks) for episode in episodes]

    random_stream, faulty_stream, healthy_stream = _STREAMS
    random = [_with_a_known_gyro(episode, rng) for episode in draw(1.0, random_stream)]
    faulty = [_with_fault(*pair) for pair in zip(draw(_BACKGROUND, faulty_stream), planted, strict=True)]
    healthy = [replace(episode, scenario=NOMINAL) for episode in draw(0.0, healthy_stream)]

    jobs = [(profile, episodes, duration_s) for episodes in (random, faulty, healthy)]
    on_random, on_faulty, on_healthy = run_jobs(_walk, jobs, workers)

    is_named = [
        bool(readings) and fault.is_among(readings[-1].findings[:AMONG_THE_FIRST])
        for fault, readings in zip(planted, on_faulty, strict=True)
    ]
    has_finding = [any(reading.findings for reading in readings) for readings in on_healthy]
    return {
        "walks of each kind": walks,
        **_interval_coverage(on_random, profile),
        "planted faults among the first three findings": float(np.mean(is_named)),
        "healthy robots with any finding": float(np.mean(has_finding)),
    }


def _interval_coverage(walks: list[list[_Reading]], profile: Profile) -> dict[str, float]:
    """By axis, the share of the 90% intervals that hold the truth at the end of a walk."""
    last_readings = [readings[-1] for readings in walks if readings]
    counted = [reading for reading in last_readings if reading.step * profile.period >= _SHORTEST_WALK_S]

    figures = {}
    for axis in _AXES:
        is_inside = [np.abs(reading.errors[axis]) <= NINETY_PERCENT for reading in counted]
        figures[f"90% intervals that hold, {axis}"] = float(np.mean(is_inside)) if is_inside else np.nan
    return figures


def _with_fault(episode: Episode, fault: Planted) -> Episode:
    return replace(episode, scenario=Scenario(**episode.scenario.model_dump() | fault.keys))


def large_faults(rng: np.random.Generator, body: Body) -> Iterator[Planted]:
    """One of each kind, about as large as the largest in training. A joint is one that carries the robot's weight."""
    names = body.profile.joint_names
    levers = np.linalg.norm(body.standing.jacobian_b[0, :, :2], axis=1).max(axis=0)  # how far each joint moves a foot
    carries_weight = body.legs.any(axis=0) & (levers > levers.max() / 3)

    sign = rng.choice([-1, 1])
    weak, askew = rng.choice(np.array(names)[carries_weight], 2).tolist()
    side = rng.choice(["left", "right"])
    bearing = np.exp(2j * np.pi * rng.random())

    yield Planted({"joint_strength": {weak: 0.65}}, "strength", weak)
    yield Planted({"imu_tilt_deg": (3 * bearing.real, 3 * bearing.imag)}, "tilt")
    yield Planted(
        {"payload_fraction": 0.15, "payload_offset_m": (0.06 * bearing.real, 0.06 * bearing.imag, 0.05)}, "load"
    )
    yield Planted({"delay_s": 0.016}, "delay")
    yield Planted({f"{side}_leg_strength": 0.75}, "strength", f"{side} leg")
    yield Planted({"joint_encoder_offset_rad": {askew: 0.08 * sign}}, "zero")
    yield Planted({"joint_friction_fraction": 0.014}, "friction")
    yield Planted({"motor_strength": 0.75}, "strength", "all motors")
    yield Planted({"gyro_bias_rad_s": (0.03 * bearing.real, 0.03 * bearing.imag, 0.03 * sign)}, "gyro_bias")
    yield Planted({"joint_damping_s": 0.012}, "damping")
    yield Planted({"encoder_offset_rad": 0.05}, "zero")
    yield Planted({"limp_joints": (weak,), "onset_s": 3.0}, "limp", weak)


def _from_the_start(episode: Episode, profile: Profile, first_seed: int) -> Episode:
    """With its mismatch there from the first step, and a first command that makes any policy walk."""
    script = np.vstack([[0.0, _SLOWEST * profile.command_max[0], 0.0, 0.0], episode.script[1:]])
    return Episode(episode.scenario.model_copy(update={"onset_s": 0.0}), script, first_seed + episode.seed)


def _with_a_known_gyro(episode: Episode, rng: np.random.Generator) -> Episode:
    """A realistic gyro's offset is drawn out of sight. This draws a known one, and for some robots a larger one."""
    bias = rng.uniform(-1, 1, 3) * rng.choice(_GYRO_BIASES_RAD_S)
    keys = {"gyro_offset_rad_s": 0.0, "gyro_bias_rad_s": tuple(bias.tolist())}
    return replace(episode, scenario=episode.scenario.model_copy(update=keys))


def _walk(job: tuple[Profile, list[Episode], float]) -> list[list[_Reading]]:
    """Each robot's readings: once a second, and in its last step."""
    profile, episodes, duration_s = job
    calibrator = Calibrator(profile)
    readings: list[list[_Reading]] = [[] for _ in episodes]
    steps_between = round(_READING_PERIOD_S / profile.period)
    last_step = round(duration_s / profile.period)
    step_numbers = count(1)

    def take_readings(step: Step, _: Truth, plant: Plant) -> dict[str, Array]:
        number = next(step_numbers)
        is_due = number % steps_between == 0 or number == last_step
        is_falling = has_collapsed(plant) | is_too_tilted(tilt(step.state.orientation))
        rows = np.flatnonzero(is_falling | is_due).tolist()
        if not rows:
            return {}

        estimates = calibrator.readings()
        for row in rows:
            errors = {}
            for axis, true in _truths(plant, row, calibrator.estimator.body).items():
                errors[axis] = (estimates[axis].value[row] - true) / estimates[axis].spread[row]
            readings[row].append(_Reading(number, calibrator.findings(row), errors))
        return {}

    trace = rollout(Pipeline(profile, calibrator=calibrator), episodes, duration_s, take_readings)
    fall_steps = trace["up"].sum(axis=1) + 1
    return [
        [reading for reading in own if reading.step <= fall_step]
        for own, fall_step in zip(readings, fall_steps, strict=True)
    ]


def _truths(plant: Plant, row: int, body: Body) -> dict[str, Array]:
    """One robot's true mismatch, under the names and in the units of the calibration's `Quantities`."""
    profile = plant.profile
    scenario = plant.active[row]
    joints = len(body.dofs)

    described = plant.nominal.body(profile.file.base_link)
    real = plant.models[row].body(profile.file.base_link)
    described_moment = described.mass * (described.ipos - body.center_b)
    moment = real.mass * (real.ipos - body.center_b)
    return {
        "strength": np.exp(plant.mismatch_vectors[row, :joints]),
        "friction_nm": scenario.joint_friction_fraction * profile.torque_limit,
        "damping_s": np.array(scenario.joint_damping_s),
        "zero_rad": plant.mismatch_vectors[row, joints : 2 * joints],
        "tilt_rad": np.radians(scenario.imu_tilt_deg),
        "gyro_bias_rad_s": np.array(scenario.gyro_bias_rad_s),
        "load_kg": real.mass - described.mass,
        "load_moment_kg_m": moment - described_moment,
        "delay_s": np.array(scenario.delay_s),
    }
