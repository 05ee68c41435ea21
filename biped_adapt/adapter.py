"""Both adapters for a plain Python control loop. This is the package's public Python interface."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.stage import Adapting
from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.adaptation.task_loop import ReferenceParameters
from biped_adapt.control.policy import Acted, PolicyParameters, Steering
from biped_adapt.control.safety import MAX_TILT_RAD, tilt
from biped_adapt.control.sampling import GAP_S
from biped_adapt.pipeline import Pipeline, has_models, load_models
from biped_adapt.robot.errors import BipedAdaptError, unknown
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.signals import (
    ADAPTERS,
    AXES,
    HALTED,
    NO_VETO,
    Array,
    Memory,
    RobotState,
    Sensors,
)
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Actor

_CHOICES = ("off", "behavior", "reference", "both")


@dataclass(frozen=True)
class Adapted:
    command: Array
    """(vx, vy, yaw rate) to give the policy."""
    kp: Array
    kd: Array
    offset: Array
    """To add to the joint targets, rad."""
    linear_velocity: Array
    """Of the base, in its own frame, for a policy that observes it."""
    deviation: float
    """1.0 is the 99th percentile of nominal walking. NaN without models."""
    guard: dict[str, str]
    """What each adapter is doing, or why it backs off."""
    uncertainty: float = 0.0
    """Of `linear_velocity` on each axis, m/s."""
    problem: str = ""
    """What is wrong with the sensors, or empty."""
    fault: bool = False
    """Whether the policy cannot walk with that problem, so that the loop should damp the joints."""
    fall_risk: float = np.nan
    """The chance of a fall within 3 s. NaN without a risk network."""


def _samples(name: str, values: ArrayLike, width: int, limit: float = 1e5) -> Array:
    try:
        rows = np.array(values, float, ndmin=2)
    except (TypeError, ValueError):
        raise BipedAdaptError(f"{name} is not an array of numbers") from None
    if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
        raise BipedAdaptError(
            f"{name} has shape {np.shape(values)}; expected {width} values, or a row of them a sample"
        )
    if not np.abs(rows).max() < limit:
        raise BipedAdaptError(f"{name} holds a non-finite or absurd value")
    return rows


def _unless_absent(name: str, values: ArrayLike | None, width: int) -> Array:
    if values is None or not np.array(values, object).size:
        return np.zeros((1, width))
    return _samples(name, values, width)


def _unit(orientation: Array) -> Array:
    if not orientation.any():
        return orientation
    norms = np.linalg.norm(orientation, axis=1, keepdims=True)
    if np.abs(norms - 1).max() > 0.05:
        raise BipedAdaptError("orientation is not a unit quaternion")
    return orientation / norms


class _CallersPolicy:
    """A policy as far as its command. The caller runs the policy, so the targets here are only offsets."""

    def __init__(self, profile: Profile) -> None:
        self._steering, self._limits = Steering(profile), PolicyParameters()
        self.phase: Array | None = None

    def reset(self, batch: int) -> None:
        self._steering.reset(batch)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO) -> Acted:
        told = self._steering.step(state, cmd_vel, correction, self._limits, veto)
        return np.zeros_like(state.position), told if self.phase is None else replace(told, phase=self.phase)


class Adapter:
    """Call `step` once per policy period, before the policy. Joints are in the order of `joint_names`.

    It neither runs the policy nor stops the robot: the loop keeps its own limits and its own way to stop.
    """

    def __init__(
        self,
        robot: str | Path,
        adapt: str = "both",
        models: str | Path | None = None,
        resume: str | Path | None = None,
        heed_verdict: bool = True,
    ) -> None:
        """With `heed_verdict`, an adapter that has not passed a trial in `prepare` only observes, with a warning."""
        if adapt not in _CHOICES:
            raise BipedAdaptError(unknown("adapt", adapt, _CHOICES))
        self._profile = profile = load_profile(robot)
        self.joint_names, self.period = list(profile.joint_names), profile.period
        self._models = load_models(profile, models) if adapt != "off" or models or has_models(profile) else None
        self._state_files: dict[Path, StateFile] = {}
        self._resumed = self._state_file(resume).load() if resume else {}
        self._stages: dict[str, Adapting[Any]] = {}
        if self._models is not None:
            acting = {name for name in ADAPTERS.values() if adapt in (name, "both")}
            for name, why in self._models.distrusted.items():
                if heed_verdict and name in acting:
                    acting.remove(name)
                    warnings.warn(f"the {name} adapter is disabled, unless heed_verdict=False: {why}", stacklevel=2)
            gains, commands = "behavior" in acting, "reference" in acting
            behavior = BehaviorAdapter(profile, self._models, BehaviorParameters(enabled=gains))
            reference = VELOCITY.reference(profile, self._models, ReferenceParameters(enabled=commands))
            self._stages["behavior"] = Adapting(behavior, self.period, self._resumed)
            self._stages["reference"] = Adapting(reference, self.period, self._resumed)
        self._policy = _CallersPolicy(profile)
        self._pipeline = Pipeline(
            profile, self._stages.get("behavior"), self._stages.get("reference"), actor=Actor(profile, self._policy)
        )
        self.reset()

    def reset(self) -> None:
        """Call it whenever the policy starts anew."""
        self._pipeline.reset(1)
        self._time: float | None = None
        self._faulted = False

    def step(
        self,
        *,
        position: ArrayLike,
        velocity: ArrayLike,
        effort: ArrayLike | None = None,
        orientation: ArrayLike | None = None,
        gyro: ArrayLike,
        acceleration: ArrayLike,
        command: ArrayLike,
        phase: float | None = None,
        time: float | None = None,
        halt: bool = False,
    ) -> Adapted:
        """Each sensor is one sample, or a row for each sample since the last step. `orientation` is (w, x, y, z).

        `phase` is the policy's gait clock in radians, if it did not start from zero at `reset`.
        `time` is that of the last sample in seconds, on any clock. `halt` brings the command to exactly zero.
        Bad input raises `BipedAdaptError` and changes nothing.
        """
        joints = len(self.joint_names)
        signals = [_samples("position", position, joints), _samples("velocity", velocity, joints)]
        signals += [_unless_absent("effort", effort, joints), _unit(_unless_absent("orientation", orientation, 4))]
        signals += [_samples("gyro", gyro, 3), _samples("acceleration", acceleration, 3)]
        wanted, count = _samples("command", command, len(AXES))[-1:], max(map(len, signals))
        clock = None if phase is None else _samples("phase", phase, 1)[-1]
        if any(len(rows) not in (1, count) for rows in signals):
            raise BipedAdaptError(f"the sensors have different numbers of samples: {[len(rows) for rows in signals]}")
        dt = np.full(count, self._elapse(time) / count)

        sensors = Sensors(dt, *(np.broadcast_to(rows, (1, count, rows.shape[1])) for rows in signals))
        self._policy.phase = clock % (2 * np.pi) if clock is not None and self._profile.file.policy.clocked else None
        step = self._pipeline.step(sensors, wanted, np.array([HALTED if halt else ""]))
        state, motors, deviation, guard = step.state, step.motors, np.nan, dict.fromkeys(ADAPTERS.values(), "no models")
        if self._stages:
            deviation = float(self._stages["behavior"].adapter.encoding.deviation[0])
            guard = {name: stage.guard for name, stage in self._stages.items()}
        outputs = (step.told.command, motors.kp, motors.kd, motors.position, state.linear_velocity_b)
        command, kp, kd, offset, linear_velocity = (rows[0].copy() for rows in outputs)
        uncertainty = float(state.uncertainty[0])
        risk = self._stages["behavior"].adapter.risk if self._stages else None
        chance = float(risk.forecast.chance[0]) if risk else np.nan
        return Adapted(
            command, kp, kd, offset, linear_velocity, deviation, guard, uncertainty, *self._judge(state), chance
        )

    def save(self, path: str | Path) -> None:
        """Write what was learned, for `resume` or for `biped-adapt up --resume --state-file`."""
        memory: Memory = dict(self._resumed)
        for stage in self._stages.values():
            memory |= stage.snapshots.latest
        self._state_file(path).save(memory)

    def _elapse(self, time: float | None) -> float:
        """The seconds since the last step."""
        now = None if time is None else float(_samples("time", time, 1, limit=1e11)[-1, 0])
        span = self.period if now is None or self._time is None else now - self._time
        if span <= 0:
            raise BipedAdaptError(f"time must advance, but it went from {self._time} to {now}; reset() starts anew")
        self._time = now
        return min(span, GAP_S)

    def _judge(self, state: RobotState) -> tuple[str, bool]:
        """Returns the problem, and whether it is a fault."""
        ailment = self._pipeline.estimation.estimator.health.ailment()
        problem, fault = (ailment.text, ailment.fatal) if ailment else ("", False)
        if not fault and tilt(state.orientation[0]) > MAX_TILT_RAD:
            problem, fault = "the robot is down: its base is tilted too far", True
        if fault and not self._faulted:
            for stage in self._stages.values():
                stage.snapshots.distrust_recent()
        self._faulted = fault
        return problem, fault

    def _state_file(self, path: str | Path) -> StateFile:
        """One object for each file, since it knows whether the state there is this adapter's to replace."""
        file = Path(path).expanduser()
        if (key := file.resolve()) not in self._state_files:
            models = self._models or load_models(self._profile)
            self._state_files[key] = VELOCITY.state_file(file, self._profile, models)
        return self._state_files[key]
