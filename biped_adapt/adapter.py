"""The calibration and both adapters for a plain Python control loop. This is the package's public Python interface."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from biped_adapt import adapter_arguments as arguments
from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.stage import Adapting, CalibrationSnapshots
from biped_adapt.adaptation.state_file import StateFile
from biped_adapt.adapter_stages import choose_adapters, choose_models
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
from biped_adapt.perception.callers_scan import CallersScan
from biped_adapt.perception.scanner import Scanner
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.policy.policy import Acted, PolicyParameters, Steering
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.safety import is_too_tilted, tilt
from biped_adapt.robot.signals import ADAPTERS, AXES, HALTED, NO_VETO, Memory, RobotState, Sensors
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
        self._models = choose_models(adapt, profile, models)
        self._feed_forward = feed_forward
        self._imu = Kinematics(profile).imu
        self._uncorrected = SensorCorrection(profile)

        self._state_files: dict[Path, StateFile] = {}
        self._resumed: Memory = {}
        if resume:
            saved = self._state_file(resume)
            self._resumed = saved.load()
            if saved.left_out:
                warnings.warn(saved.left_out, stacklevel=2)

        # One calibrator is told the joint targets. The other infers them, for a loop that does not pass them.
        known = load_known(calibration, profile) if calibration else {}
        start = [combined(self._resumed, known)]
        params = CalibratorParameters(enabled=adapt != "off")
        self._informed = Calibrator(profile, params, start)
        self._inferring = InferringCalibrator(profile, params, start)
        self._calibrations = CalibrationSnapshots()

        self._stages: dict[str, Adapting[Any]] = {}
        for name, adapter in choose_adapters(adapt, profile, self._models, heed_verdict).items():
            self._stages[name] = Adapting[Any](adapter, self.period, self._resumed)
        self._policy = _CallersPolicy(profile)
        self._assessor = Assessor(profile, self._models)
        self._pipeline = Pipeline(
            profile,
            self._stages.get("behavior"),
            self._stages.get("reference"),
            actor=Actor(profile, self._policy),
            assessor=self._assessor if self._stages else None,
            scanner=Scanner(profile, self._models, corrects=adapt != "off") if profile.sees else None,
        )
        self.reset()

    @property
    def findings(self) -> list[str]:
        """What is wrong with the robot, in sentences, worst first. A healthy robot has none."""
        calibrator = self._inferring if self._infers else self._informed
        scanner = self._pipeline.scanner
        of_the_map = scanner.findings() if scanner else []
        return [finding.text for finding in worst_first(calibrator.findings(), of_the_map)]

    def reset(self) -> None:
        """Call it whenever the policy starts anew."""
        self._informed.reset(1)
        self._pipeline.calibrator = self._inferring
        self._pipeline.reset(1)
        self._policy.steering.extras.asked = None
        self._scan = CallersScan(self._pipeline.scanner)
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
        profile = self._profile
        steering = self._policy.steering
        joints = len(self.joint_names)
        signals = arguments.sensor_signals(joints, position, velocity, effort, orientation, gyro, acceleration)
        wanted = arguments.samples("command", command, len(AXES))[-1:]
        clock = None if phase is None else arguments.samples("phase", phase, 1)[-1]
        sent = None if targets is None else arguments.samples("targets", targets, joints).mean(axis=0, keepdims=True)
        arms = arguments.arm_angles(profile, arm_command)
        extras = arguments.changed_extras(profile, steering.extras.values(1), extra_commands)
        raw_scan = arguments.raw_scan(profile, height_scan)
        span = self._elapse(arguments.seconds(time))  # the last check, since it moves the clock on

        count = signals[0].shape[1]
        sensors = Sensors(np.full(count, span / count), *signals)
        steering.extras.asked = extras
        if arms is not None:
            self._pipeline.actor.ask_arms(arms)
        self._policy.phase = clock % (2 * np.pi) if clock is not None and profile.file.policy.clocked else None
        veto = HALTED if halt or self._scan.problem else ""
        step = self._step(sensors, wanted, np.array([veto]), sent)

        self._scan.step(raw_scan, step.state, command_is_zero=not wanted.any())
        shown, arm_reference = steering.arms.shown_to_policy(step.state)
        if self._infers:
            scans = self._scan.corrected, self._scan.raw
            self._inferring.expect(shown, self._raw_state(sensors, step.state), step.told, scans)
        problem, fault = self._judge(step.state)
        if not fault:
            self._keep_calibration()
        return self._adapted(step, shown, arm_reference, problem or self._scan.problem, fault)

    def save(self, path: str | Path) -> None:
        """Write what was learned, for `resume` or for `biped-adapt up --resume --state-file`."""
        memory: Memory = self._resumed | self._calibrations.latest
        for stage in self._stages.values():
            memory |= stage.snapshots.latest
        self._state_file(path).save(memory)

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
        lacks_targets = targets is None and not self._infers
        if lacks_targets:  # cut this period off from those before and after it
            self._informed.estimator.interrupt()
        step = pipeline.step(sensors, wanted, veto)
        if lacks_targets:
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

    def _adapted(self, step: Step, shown: RobotState, arm_reference: Array, problem: str, fault: bool) -> Adapted:
        """`shown` is the step's state as the policy is to see it."""
        state = step.state
        motors = step.motors
        assessor = self._assessor
        guard = dict.fromkeys(ADAPTERS.values(), "no models") | {name: own.guard for name, own in self._stages.items()}
        imu = self._imu(state.position, state.velocity)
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
        if self._scan.corrected is not None:
            arrays["height_scan"] = self._scan.corrected
        return Adapted(
            **{name: rows[0].copy() for name, rows in arrays.items()},
            deviation=float(assessor.deviation[0]) if assessor.encoder else np.nan,
            guard=guard,
            uncertainty=float(state.uncertainty[0]),
            problem=problem,
            fault=fault,
            fall_risk=float(assessor.forecast.chance[0]) if assessor.risk else np.nan,
        )

    def _elapse(self, now: float | None) -> float:
        """The seconds since the last step."""
        span = self.period if now is None or self._time is None else now - self._time
        if span <= 0:
            raise BipedAdaptError(f"time must advance, but it went from {self._time} to {now}; reset() starts anew")
        self._time = now
        return min(span, GAP_S)

    def _judge(self, state: RobotState) -> tuple[str, bool]:
        """Returns the problem, and whether it is a fault."""
        ailment = self._pipeline.estimation.estimator.health.ailment()
        problem, fault = (ailment.text, ailment.fatal) if ailment else ("", False)
        if not fault and is_too_tilted(tilt(state.orientation[0])):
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
