"""Walks a profile's policy on the nominal robot, and says how that went."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.metrics import stride_average
from biped_adapt.evaluation.rollout import FALLEN_HEIGHT, Trace, rollout
from biped_adapt.motors.joint_pd import JointPD
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.policy.gait_clock import lift_weights
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import tilt
from biped_adapt.robot.terms import FILTERED_TERMS
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant, Truth
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks.interface import Actor

WALK_S = 6.0
_FROM_S = 2.5
_COMMANDS = np.array([[0.5, 0.0, 0.0], [0.35, 0.25, 0.4], [-0.3, -0.2, -0.4]])
_GOOD_ERROR, _WORST_ERROR = 0.4, 0.9  # a robot that only stands has an error of 1
_GLANCE_S = 3.5
_LOST_RAD = 0.7


@dataclass(frozen=True)
class Trial:
    upright_s: float
    """The mean over the walks. The rest is NaN after any fall."""
    wanted: list[list[float]]
    achieved: list[list[float]]
    error: float
    """Of the mean velocities, as a share of the commands."""
    jitter: float
    """RMS second difference of the joint targets, rad."""
    stride_s: float
    inputs: Array
    """(T, N) of the policy's network."""
    foot_lift_m: list[list[float]]
    """How high the left and the right foot rise in each walk."""

    @property
    def fell(self) -> bool:
        return self.upright_s < WALK_S - 0.1

    @property
    def walks(self) -> bool:
        return not self.fell and self.error < _WORST_ERROR

    @property
    def tracks(self) -> bool:
        return self.error < _GOOD_ERROR


def _stride(lift: np.ndarray, period: float) -> float:
    """The period at which the feet take turns."""
    size = 1 << 14
    power = np.abs(np.fft.rfft((lift - lift.mean()) * np.hanning(len(lift)), size))
    frequencies = np.fft.rfftfreq(size, period)
    return float(1 / frequencies[np.where((frequencies > 0.4) & (frequencies < 5), power, 0).argmax() or 1])


def _foot_lift(profile: Profile, trace: Trace, start: int) -> Array:
    """(B, 2) the greatest height of each sole's lowest point above the flat ground, from step `start` on."""
    kinematics = Kinematics(profile)
    lifts = []
    for joints, orientation, height in zip(
        *(trace[key][:, start:] for key in ("joints", "orientation", "height")), strict=True
    ):
        legs = kinematics.legs(joints, np.zeros_like(joints), np.zeros((len(joints), 3)))
        up_b = rotations.matrix(orientation)[:, 2]
        lowest = []
        for side, foot in enumerate(profile.feet):
            sole_b = legs.position_b[:, side, None] + np.array(foot.sole_m) @ legs.rotation_b[:, side].swapaxes(1, 2)
            lowest.append(height + np.einsum("tpi,ti->tp", sole_b, up_b).min(axis=1))
        ground = np.median(np.min(lowest, axis=0))  # where the lower foot usually is
        lifts.append(np.max(lowest, axis=1) - ground)
    return np.array(lifts)


def _episodes(profile: Profile, scenario: Scenario) -> list[Episode]:
    commands = np.clip(_COMMANDS, 0.9 * profile.command_min, 0.9 * profile.command_max)
    return [Episode(scenario, np.array([[0.5, *command]]), seed) for seed, command in enumerate(commands)]


def glance(profile: Profile) -> float:
    """The error of one short walk, or infinity for a fall. With no sensors and no estimator, it costs little."""
    if {term.term for term in profile.file.policy.terms} & {*FILTERED_TERMS[1:]}:
        return np.nan_to_num(try_walking(profile).error, nan=np.inf)
    samples = max(1, round(profile.period / SAMPLE_PERIOD_S))
    command = _episodes(profile, NOMINAL)[1].script[:, 1:]
    plant = Plant(profile, [NOMINAL], [0], profile.period / samples)
    policy = Policy(profile)
    joint_pd = JointPD(profile)
    truth = plant.observe()
    velocities = []
    for _ in range(round(_GLANCE_S / profile.period)):
        targets = policy.step(state := truth.state(), command, None)[0]
        if (
            not (np.abs(targets).max() < 1e3 and tilt(state.orientation)[0] < _LOST_RAD)
            or plant.height()[0] < FALLEN_HEIGHT * plant.standing_height
        ):
            return np.inf
        truth = plant.step(joint_pd.step(targets, None), samples)
        velocities.append(truth.planar_velocity())
    return float(
        np.linalg.norm(np.mean(velocities[-2 * profile.stride_steps :], axis=0) - command)
        / np.maximum(np.linalg.norm(command), 0.1)
    )


def try_walking(profile: Profile, scenario: Scenario = NOMINAL) -> Trial:
    policy = Policy(profile)
    episodes = _episodes(profile, scenario)
    commands = np.array([each.script[0, 1:] for each in episodes])
    pipeline = Pipeline(profile, actor=Actor(profile, policy))

    def probe(step: Step, truth: Truth, _: Plant) -> dict[str, Array]:
        base = {"orientation": truth.orientation[:, -1], "height": truth.base_position_w[:, -1, 2]}
        return {"targets": step.targets, "inputs": policy.observation} | base

    trace = rollout(pipeline, episodes, WALK_S, probe, until_a_fall=True)
    inputs = trace["inputs"].reshape(-1, policy.network.inputs)
    upright_s = float(trace["up"].shape[1] * profile.period)
    start = round(_FROM_S / profile.period)
    if not trace["up"].all():
        return Trial(min(upright_s, WALK_S - 0.2), commands.tolist(), [], np.nan, np.nan, np.nan, inputs, [])
    achieved = stride_average(trace["velocity"], profile)[:, start : -profile.stride_steps // 2].mean(axis=1)
    error = np.linalg.norm(achieved - commands) / np.maximum(np.linalg.norm(commands), 0.1)
    jitter = np.sqrt(np.square(np.diff(trace["targets"][:, start:], 2, axis=1)).mean())
    stride = _stride(trace["joints"][0, start:] @ lift_weights(profile), profile.period)
    lift_m = _foot_lift(profile, trace, start).tolist()
    return Trial(upright_s, commands.tolist(), achieved.tolist(), float(error), float(jitter), stride, inputs, lift_m)
