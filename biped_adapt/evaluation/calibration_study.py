"""Is the calibration honest? Counts how often its intervals hold the truth, and how often its findings are right."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.quantities import NINETY_PERCENT
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.harm import draw_walks
from biped_adapt.evaluation.rollout import FALLEN_HEIGHT, rollout
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import MAX_TILT_RAD, tilt
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import NOMINAL, Scenario

WALKS = 36
WALK_S = 12.0
SEED = 0
AMONG_THE_FIRST = 3
_STREAMS = 20, 21, 22  # of random numbers, for the three kinds of robot
_BACKGROUND = 0.2  # the severity of the mismatch that a planted fault stands out from
_SLOWEST = 0.5  # of the fastest forward command. A policy that stands still shows little
_SHORTEST_WALK_S = 4.0  # before a fall, for a robot's intervals to count
_GYRO_BIASES_RAD_S = 0.006, 0.006, 0.02  # the largest on each axis
_AXES = (
    "strength", "friction_nm", "damping_s", "zero_rad", "tilt_rad", "gyro_bias_rad_s",
    "load_kg", "load_moment_kg_m", "delay_s",
)  # fmt: skip
_LOOK_S = 1.0  # between two readings of the findings


@dataclass(frozen=True)
class Planted:
    keys: dict[str, Any]  # of a scenario
    kind: str  # of the finding that names it
    subject: str = ""  # likewise, or empty for any

    def is_among(self, findings: list[Finding]) -> bool:
        return any(each.kind == self.kind and self.subject in ("", each.subject) for each in findings)


@dataclass(frozen=True)
class _Look:
    """At one robot in one step."""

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
    random, faint, healthy = (
        [
            _from_the_start(each, profile, seed * walks)
            for each in draw_walks(profile, walks, seed, size, duration_s, stream)
        ]
        for size, stream in zip((1.0, _BACKGROUND, 0.0), _STREAMS, strict=True)
    )
    faulty = [
        replace(each, scenario=Scenario(**each.scenario.model_dump() | fault.keys))
        for each, fault in zip(faint, planted, strict=True)
    ]
    random = [_with_a_known_gyro(each, rng) for each in random]
    healthy = [replace(each, scenario=NOMINAL) for each in healthy]
    jobs = [(profile, episodes, duration_s) for episodes in (random, faulty, healthy)]
    on_random, on_faulty, on_healthy = run_jobs(_walk, jobs, workers)

    figures: dict[str, float] = {"walks of each kind": walks}
    last = [looks[-1] for looks in on_random if looks and looks[-1].step * profile.period >= _SHORTEST_WALK_S]
    for axis in _AXES:
        held = [np.abs(look.errors[axis]) <= NINETY_PERCENT for look in last]
        figures[f"90% intervals that hold, {axis}"] = float(np.mean(held)) if held else np.nan
    named = [
        bool(looks) and fault.is_among(looks[-1].findings[:AMONG_THE_FIRST])
        for fault, looks in zip(planted, on_faulty, strict=True)
    ]
    figures["planted faults among the first three findings"] = float(np.mean(named))
    found = [any(look.findings for look in looks) for looks in on_healthy]
    figures["healthy robots with any finding"] = float(np.mean(found))
    return figures


def large_faults(rng: np.random.Generator, body: Body) -> Iterator[Planted]:
    """One of each kind, about as large as the largest in training. A joint is one that carries the robot's weight."""
    names = body.profile.joint_names
    sign = rng.choice([-1, 1])
    levers = np.linalg.norm(body.standing.jacobian_b[0, :, :2], axis=1).max(axis=0)
    weak, askew = rng.choice(np.array(names)[body.legs.any(axis=0) & (levers > levers.max() / 3)], 2).tolist()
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


def _walk(job: tuple[Profile, list[Episode], float]) -> list[list[_Look]]:
    """Each robot's looks, once a second and in the step of its fall."""
    profile, episodes, duration_s = job
    calibrator = Calibrator(profile)
    looks = [list[_Look]() for _ in episodes]
    every = round(_LOOK_S / profile.period)
    steps = round(duration_s / profile.period)
    clock = iter(range(1, steps + 1))

    def look(step: Step, _: Truth, plant: Plant) -> dict[str, Array]:
        index = next(clock)
        falling = (plant.height() < FALLEN_HEIGHT * plant.standing_height) | (
            tilt(step.state.orientation) > MAX_TILT_RAD
        )
        if rows := np.flatnonzero(falling | (index % every == 0 or index == steps)).tolist():
            readings = calibrator.readings()
            for row in rows:
                truths = _truths(plant, row, calibrator.estimator.body)
                errors = {
                    axis: (readings[axis].value[row] - true) / readings[axis].spread[row]
                    for axis, true in truths.items()
                }
                looks[row].append(_Look(index, calibrator.findings(row), errors))
        return {}

    steps_up = rollout(Pipeline(profile, calibrator=calibrator), episodes, duration_s, look)["up"].sum(axis=1)
    return [[each for each in own if each.step <= last + 1] for own, last in zip(looks, steps_up, strict=True)]


def _truths(plant: Plant, row: int, body: Body) -> dict[str, Array]:
    """As `Quantities` names them."""
    profile = plant.profile
    scenario = plant.active[row]
    joints = len(body.dofs)
    described, real = (model.body(profile.file.base_link) for model in (plant.nominal, plant.models[row]))
    moment, described_moment = (link.mass * (link.ipos - body.center_b) for link in (real, described))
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
