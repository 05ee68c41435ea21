"""The calibration and both adapters for a plain Python control loop. This is the package's public Python interface."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.reference.adapter import ReferenceAdapter
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.stage import Adapting, CalibrationSnapshots
from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.calibration.calibrator import Calibrator, CalibratorParameters
from biped_adapt.calibration.finding import worst_first
from biped_adapt.calibration.inferring import InferringCalibrator
from biped_adapt.calibration.known import load_known
from biped_adapt.calibration.memory import combined
from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.estimation.sampling import GAP_S
from biped_adapt.estimation.sensor_correction import SensorCorrection
from biped_adapt.operator.arm_input import arm_goal
from biped_adapt.perception.callers_scan import CallersScanner
from biped_adapt.pipeline import Pipeline, Step, has_models, load_models
from biped_adapt.policy.policy import Acted, PolicyParameters, Steering
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.safety import MAX_TILT_RAD, tilt
from biped_adapt.robot.signals import ADAPTERS, AXES, HALTED, NO_VETO, Memory, RobotState, Sensors
from biped_adapt.robot.verdict import WITHOUT_TRUST, distrust
from biped_adapt.step_tests import policy_response
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.interface import Actor

_CHOICES = ("off", "calibration", "pi", "behavior", "reference", "both")


def _nothing() -> Array:
    return np.zeros(0)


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
    position: Array = field(default_factory=_nothing)
    """With the next three: the last sample of the argument of that name, corrected, to give the policy."""
    velocity: Array = field(default_factory=_nothing)
    orientation: Array = field(default_factory=_nothing)
    """(w, x, y, z) of the IMU, as the profile mounts it."""
    gyro: Array = field(default_factory=_nothing)
    effort: Array = field(default_factory=_nothing)
    """The feed-forward torque to send with the targets, N m."""
    arm_reference: Array = field(default_factory=_nothing)
    """Where the joints in `arm_joint_names` are told to be, for a policy that observes that. `offset` has it too."""
    height_scan: Array = field(default_factory=_nothing)
    """The argument of that name, corrected and without holes, for a policy that sees."""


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


def _by_name(name: str, values: Mapping[str, float] | None) -> dict[str, float]:
    try:
        return {} if values is None else {str(key): float(value) for key, value in values.items()}
    except (AttributeError, TypeError, ValueError):
        raise BipedAdaptError(f"{name} is not a mapping of names to numbers") from None


def _arm_goal(profile: Profile, angles: Mapping[str, float] | None) -> Array | None:
    if not (named := _by_name("arm_command", angles)):
        return None
    try:
        return arm_goal(profile, list(named), list(named.values()))
    except BipedAdaptError as refusal:
        raise BipedAdaptError(f"arm_command {refusal}") from None


def _models_for(adapt: str, profile: Profile, folder: str | Path | None) -> Models | None:
    """Where no network is to act, models only give the deviation and the risk of a fall."""
    if folder:
        return load_models(profile, folder)
    if adapt != "behavior" and not has_models(profile):
        if adapt in ("reference", "both"):
            warnings.warn("there are no models, so a PI loop tracks; `biped-adapt prepare` trains them", stacklevel=3)
        return None
    try:
        return load_models(profile)
    except BipedAdaptError as error:
        if adapt not in ("calibration", "pi"):
            error.args = (*error.args[:-1], f'{error.args[-1]}; adapt="pi" needs no models')
            raise
        warnings.warn(f"running without the models: {error}", stacklevel=3)
        return None


def _adapters(
    adapt: str, profile: Profile, models: Models | None, heed_verdict: bool
) -> dict[str, BehaviorAdapter | ReferenceAdapter]:
    """By name. One that `adapt` leaves out only observes, if there are models to do that with."""
    changes: dict[str, dict[str, object]] = {name: {"enabled": adapt in (name, "both")} for name in ADAPTERS.values()}
    for name, why in models.distrusted.items() if models and heed_verdict else ():
        if changes[name]["enabled"]:
            changes[name] |= WITHOUT_TRUST[name]
            warnings.warn(f"{distrust(name, why)}. heed_verdict=False overrules that", stacklevel=3)
    if adapt == "pi":
        changes["reference"] = {"tracker": "pi"}
    adapters: dict[str, BehaviorAdapter | ReferenceAdapter] = {}
    if models:
        adapters["behavior"] = BehaviorAdapter(
            profile, models, BehaviorParameters().model_copy(update=changes["behavior"])
        )
    params = ReferenceParameters().model_copy(update=changes["reference"])
    if models or params.enabled:
        response = policy_response(profile, models) if params.enabled else None
        adapters["reference"] = VELOCITY.reference(profile, models, params, response)
    return adapters


class _CallersPolicy:
    """A policy as far as its command. The caller runs the policy, so the targets here are only offsets."""

    def __init__(self, profile: Profile) -> None:
        self.steering = Steering(profile)
        self._limits = PolicyParameters()
        self.phase: Array | None = None
        self.scan: Array | None = None

    def reset(self, batch: int) -> None:
        self.steering.reset(batch)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array = NO_VETO) -> Acted:
        told = self.steering.step(state, cmd_vel, correction, self._limits, veto)
        return self.steering.arms.offsets, told if self.phase is None else replace(told, phase=self.phase)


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
        calibration: str | Path | None = None,
        feed_forward: bool = True,
    ) -> None:
        """With `heed_verdict`, models that have not passed a trial in `prepare` do not act, and a warning says so.

        `calibration` is a file of known values. Without `feed_forward`, for motors that take none, `effort` is zero.
        """
        if adapt not in _CHOICES:
            raise BipedAdaptError(unknown("adapt", adapt, _CHOICES))
        self._profile = profile = load_profile(robot)
        self.joint_names = list(profile.joint_names)
        self.period = profile.period
        self.arm_joint_names = list(profile.arm_joint_names)
        self._models = _models_for(adapt, profile, models)
        self._state_files: dict[Path, StateFile] = {}
        self._resumed = self._state_file(resume).load() if resume else {}
        if resume and (left_out := self._state_file(resume).left_out):
            warnings.warn(left_out, stacklevel=2)
        start = [combined(self._resumed, load_known(calibration, profile) if calibration else {})]
        params = CalibratorParameters(enabled=adapt != "off")
        self._informed = Calibrator(profile, params, start)
        self._inferring = InferringCalibrator(profile, params, start)
        self._calibrations = CalibrationSnapshots()
        self._feed_forward = feed_forward
        self._imu = Kinematics(profile).imu
        self._uncorrected = SensorCorrection(profile)
        self._stages: dict[str, Adapting[Any]] = {
            name: Adapting[Any](adapter, self.period, self._resumed)
            for name, adapter in _adapters(adapt, profile, self._models, heed_verdict).items()
        }
        self._policy = _CallersPolicy(profile)
        self._assessor = Assessor(profile, self._models)
        self._scanner = CallersScanner(profile, self._models, corrects=adapt != "off") if profile.sees else None
        self._pipeline = Pipeline(
            profile,
            self._stages.get("behavior"),
            self._stages.get("reference"),
            actor=Actor(profile, self._policy),
            assessor=self._assessor if self._stages else None,
        )
        self.reset()

    @property
    def findings(self) -> list[str]:
        """What is wrong with the robot, in sentences, worst first. A healthy robot has none."""
        calibrator = self._inferring if self._infers else self._informed
        of_the_map = self._scanner.findings() if self._scanner else []
        return [finding.text for finding in worst_first(calibrator.findings(), of_the_map)]

    def reset(self) -> None:
        """Call it whenever the policy starts anew."""
        self._informed.reset(1)
        self._pipeline.calibrator = self._inferring
        self._pipeline.reset(1)
        self._policy.steering.extras.asked = None
        if self._scanner is not None:
            self._scanner.reset(1)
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
        targets: ArrayLike | None = None,
        arm_command: Mapping[str, float] | None = None,
        extra_commands: Mapping[str, float] | None = None,
        height_scan: ArrayLike | None = None,
    ) -> Adapted:
        """Each sensor is one sample, or a row for each sample since the last step. `orientation` is (w, x, y, z).

        `phase` is the policy's gait clock in radians, if it did not start from zero at `reset`.
        `time` is that of the last sample in seconds, on any clock. `halt` brings the command to exactly zero.
        `targets` are the joint targets that were sent since the last step, with their offset, or None at the first.
        `arm_command` has angles for any of the `arm_joint_names`, and `extra_commands` says what else the policy is
        told. Each value holds until the next for that name.
        `height_scan` is the scan's link's height over the ground at each point, in m, with NaN in the map's holes.
        Bad input raises `BipedAdaptError` and changes nothing.
        """
        joints = len(self.joint_names)
        signals = [_samples("position", position, joints), _samples("velocity", velocity, joints)]
        signals += [_unless_absent("effort", effort, joints), _unit(_unless_absent("orientation", orientation, 4))]
        signals += [_samples("gyro", gyro, 3), _samples("acceleration", acceleration, 3)]
        wanted = _samples("command", command, len(AXES))[-1:]
        count = max(map(len, signals))
        clock = None if phase is None else _samples("phase", phase, 1)[-1]
        sent = None if targets is None else _samples("targets", targets, joints).mean(axis=0, keepdims=True)
        if any(len(rows) not in (1, count) for rows in signals):
            raise BipedAdaptError(f"the sensors have different numbers of samples: {[len(rows) for rows in signals]}")
        arms = _arm_goal(self._profile, arm_command)
        extras = self._extras_with(extra_commands)
        if height_scan is not None and self._scanner is None:
            raise BipedAdaptError(f"height_scan is given, but {self._profile.name}'s policy has no such term")
        raw_scan = self._scanner.checked(height_scan) if self._scanner else None
        dt = np.full(count, self._elapse(time) / count)

        self._policy.steering.extras.asked = extras
        if arms is not None:
            self._pipeline.actor.ask_arms(arms)
        sensors = Sensors(dt, *(np.broadcast_to(rows, (1, count, rows.shape[1])) for rows in signals))
        self._policy.phase = clock % (2 * np.pi) if clock is not None and self._profile.file.policy.clocked else None
        halt = halt or (self._scanner is not None and bool(self._scanner.halted_for))
        step = self._step(sensors, wanted, np.array([HALTED if halt else ""]), sent)
        if self._scanner is not None:
            self._scanner.show(raw_scan, step.state, resume=not wanted.any())
        if self._infers:
            corrected, _ = self._policy.steering.arms.as_the_policy_knows_it(step.state)
            scans = self._scanner.shown_and_raw if self._scanner else (None, None)
            self._inferring.expect(corrected, self._raw_state(sensors, step.state), step.told, scans)
        problem, fault = self._judge(step.state)
        if not fault:
            self._keep_calibration()
        if self._scanner is None:
            return self._adapted(step, problem, fault)
        adapted = self._adapted(step, problem or self._scanner.halted_for, fault)
        return replace(adapted, height_scan=self._scanner.shown_and_raw[0][0].copy())

    def save(self, path: str | Path) -> None:
        """Write what was learned, for `resume` or for `biped-adapt up --resume --state-file`."""
        memory: Memory = self._resumed | self._calibrations.latest
        for stage in self._stages.values():
            memory |= stage.snapshots.latest
        self._state_file(path).save(memory)

    def _extras_with(self, changes: Mapping[str, float] | None) -> Array:
        """(1, E) the extra commands as they are, with those changes."""
        known = self._profile.file.policy.extra_commands
        values = self._policy.steering.extras.values(1).copy()
        for name, value in _by_name("extra_commands", changes).items():
            if name not in known:
                raise BipedAdaptError(unknown("extra command", name, known))
            if not known[name].min <= value <= known[name].max:
                raise BipedAdaptError(f"{name} is {value:g}, beyond {known[name].min:g} to {known[name].max:g}")
            values[0, list(known).index(name)] = value
        return values

    @property
    def _infers(self) -> bool:
        """Whether the loop has given no targets in this walk."""
        return self._pipeline.calibrator is self._inferring

    def _step(self, sensors: Sensors, wanted: Array, veto: Array, targets: Array | None) -> Step:
        """The pipeline's step, with the calibration told what the motors were sent, as far as that is known."""
        pipeline = self._pipeline
        if targets is not None and self._infers:
            self._informed.compensation = self._inferring.compensation
            pipeline.calibrator = self._informed
        if targets is not None and pipeline.sent is not None:
            pipeline.sent = replace(pipeline.sent, position=targets)
        if skipped := targets is None and not self._infers:  # cut this period off from those before and after it
            self._informed.estimator.interrupt()
        step = pipeline.step(sensors, wanted, veto)
        if skipped:
            self._informed.estimator.interrupt()
        if not self._feed_forward:
            pipeline.sent = replace(step.motors, effort=np.zeros_like(step.motors.effort))
            step = replace(step, motors=pipeline.sent)
        return step

    def _raw_state(self, sensors: Sensors, state: RobotState) -> RobotState:
        """As a policy sees it that is given the sensors themselves."""
        filtered = self._pipeline.estimation.estimator.filter.orientation
        orientation = sensors.orientation[:, -1] if sensors.oriented[0] else filtered
        raw = self._uncorrected.posture(sensors, self._imu(sensors.position[:, -1], state.velocity), orientation)
        return replace(
            state, position=raw.position, orientation=raw.orientation, angular_velocity_b=raw.angular_velocity_b
        )

    def _keep_calibration(self) -> None:
        """One that rests on the reported torque is not kept: it takes that torque's error for the motors' strength."""
        if not self._infers:
            self._calibrations.see(self._informed)
        elif self._inferring.proven[0]:
            self._calibrations.see(self._inferring, int(self._inferring.rows[0]))

    def _adapted(self, step: Step, problem: str, fault: bool) -> Adapted:
        state = step.state
        motors = step.motors
        assessor = self._assessor
        guard = dict.fromkeys(ADAPTERS.values(), "no models") | {name: own.guard for name, own in self._stages.items()}
        imu = self._imu(state.position, state.velocity)
        shown, arm_reference = self._policy.steering.arms.as_the_policy_knows_it(state)
        arrays = {
            "command": step.told.command,
            "kp": motors.kp,
            "kd": motors.kd,
            "offset": motors.position,
            "effort": motors.effort,
            "linear_velocity": state.linear_velocity_b,
            "position": shown.position,
            "velocity": shown.velocity,
            "arm_reference": arm_reference,
            "orientation": rotations.multiply(state.orientation, imu.quaternion),
            "gyro": rotations.unrotate(imu.rotation_b, state.angular_velocity_b + imu.angular_velocity_b),
        }
        return Adapted(
            **{name: rows[0].copy() for name, rows in arrays.items()},
            deviation=float(assessor.deviation[0]) if assessor.encoder else np.nan,
            guard=guard,
            uncertainty=float(state.uncertainty[0]),
            problem=problem,
            fault=fault,
            fall_risk=float(assessor.forecast.chance[0]) if assessor.risk else np.nan,
        )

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
            problem = "the robot is down: its base is tilted too far"
            fault = True
        if fault and not self._faulted:
            self._calibrations.distrust_recent()
            for stage in self._stages.values():
                stage.snapshots.distrust_recent()
        self._faulted = fault
        return problem, fault

    def _state_file(self, path: str | Path) -> StateFile:
        """One object for each file, since it knows whether the state there is this adapter's to replace."""
        file = Path(path).expanduser()
        if (key := file.resolve()) not in self._state_files:
            self._state_files[key] = VELOCITY.state_file(file, self._profile, self._models)
        return self._state_files[key]
