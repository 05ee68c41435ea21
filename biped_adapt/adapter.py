"""Both adapters for a plain Python control loop. This is the package's public Python interface."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.memory import Snapshots, StateFile
from biped_adapt.adaptation.reference import ReferenceAdapter
from biped_adapt.adaptation.task import ReferenceParameters
from biped_adapt.control.estimator import StateEstimator
from biped_adapt.control.joint_pd import JointPD
from biped_adapt.control.policy import PolicyParameters, Steering
from biped_adapt.pipeline import load_models
from biped_adapt.robot.errors import BipedAdaptError, unknown
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import Array, GainAdjustment, Memory, Sensors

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
    """1.0 is the 99th percentile of nominal walking."""
    guard: dict[str, str]
    """What each adapter is doing, or why it backs off."""


def _samples(name: str, values: ArrayLike, width: int) -> Array:
    try:
        rows = np.array(values, float, ndmin=2)
    except (TypeError, ValueError):
        raise BipedAdaptError(f"{name} is not an array of numbers") from None
    if rows.ndim != 2 or rows.shape[1] != width or not len(rows):
        raise BipedAdaptError(
            f"{name} has shape {np.shape(values)}; expected {width} values, or a row of them a sample"
        )
    if not np.abs(rows).max() < 1e5:
        raise BipedAdaptError(f"{name} holds a non-finite or absurd value")
    return rows


class Adapter:
    """Call `step` once per policy period, before the policy. Joints are in the order of `joint_names`.

    It neither runs the policy nor watches for faults: the loop keeps its own limits and its own way to stop.
    """

    def __init__(
        self, robot: str | Path, adapt: str = "both", models: str | Path | None = None, resume: str | Path | None = None
    ) -> None:
        if adapt not in _CHOICES:
            raise BipedAdaptError(unknown("adapt", adapt, _CHOICES))
        self._profile = profile = load_profile(robot)
        self.joint_names, self.period = list(profile.joint_names), profile.period
        self._models, self._limits = load_models(profile, models), PolicyParameters()
        self._estimator, self._steering, self._joint_pd = StateEstimator(profile), Steering(profile), JointPD(profile)
        gains, commands = (adapt in (name, "both") for name in ("behavior", "reference"))
        self._behavior = BehaviorAdapter(profile, self._models, BehaviorParameters(enabled=gains))
        self._reference = ReferenceAdapter(profile, self._models, ReferenceParameters(enabled=commands))
        self._adapters: dict[str, BehaviorAdapter | ReferenceAdapter] = {
            "behavior": self._behavior,
            "reference": self._reference,
        }
        self._resumed = self._state_file(resume).load() if resume else {}
        self._snapshots = {name: Snapshots(profile.period) for name in self._adapters}
        self.reset()

    def reset(self) -> None:
        """Call it whenever the policy starts anew."""
        for part in (self._estimator, self._steering, self._joint_pd, self._behavior, self._reference):
            part.reset(1)
        for adapter in self._adapters.values():
            adapter.recall(self._resumed)
        self._correction: Array | None = None
        self._request = GainAdjustment.none(1, len(self.joint_names))

    def step(
        self,
        *,
        position: ArrayLike,
        velocity: ArrayLike,
        effort: ArrayLike,
        orientation: ArrayLike,
        gyro: ArrayLike,
        acceleration: ArrayLike,
        command: ArrayLike,
        phase: float | None = None,
    ) -> Adapted:
        """Each sensor is one sample, or a row for each sample since the last step. `orientation` is (w, x, y, z).

        `phase` is the policy's gait clock in radians, if it did not start from zero at `reset`.
        Bad input raises `BipedAdaptError` and changes nothing.
        """
        joints = {"position": position, "velocity": velocity, "effort": effort}
        signals = [_samples(name, values, len(self.joint_names)) for name, values in joints.items()]
        turn, wanted = _samples("orientation", orientation, 4), _samples("command", command, 3)[-1:]
        norms = np.linalg.norm(turn, axis=1, keepdims=True)
        if np.abs(norms - 1).max() > 0.05:
            raise BipedAdaptError("orientation is not a unit quaternion")
        signals += [turn / norms, _samples("gyro", gyro, 3), _samples("acceleration", acceleration, 3)]
        count, clock = max(map(len, signals)), None if phase is None else _samples("phase", phase, 1)[-1]
        if any(len(rows) not in (1, count) for rows in signals):
            raise BipedAdaptError(f"the sensors have different numbers of samples: {[len(rows) for rows in signals]}")
        sensors = (np.broadcast_to(rows, (1, count, rows.shape[1])) for rows in signals)
        state = self._estimator.step(Sensors(np.full(count, self.period / count), *sensors))
        drive = self._steering.step(state, wanted, self._correction, self._limits)
        if clock is not None and self._profile.file.policy.clocked:
            drive = replace(drive, phase=clock % (2 * np.pi))
        motors = self._joint_pd.step(np.zeros_like(state.position), self._request)
        self._correction = self._reference.step(state, drive, self._request)
        self._request = self._behavior.step(state, drive)
        for name, adapter in self._adapters.items():
            self._snapshots[name].see(adapter)
        guard = {n: a.authority.reason() if a.params.enabled else "observing" for n, a in self._adapters.items()}
        outputs = (drive.command, motors.kp, motors.kd, motors.position, state.linear_velocity_b)
        command, kp, kd, offset, linear_velocity = (rows[0].copy() for rows in outputs)
        return Adapted(command, kp, kd, offset, linear_velocity, float(self._behavior.encoding.deviation[0]), guard)

    def save(self, path: str | Path) -> None:
        """Write what was learned, for `resume` or for `biped-adapt up --resume --state-file`."""
        memory: Memory = self._resumed | self._snapshots["behavior"].latest | self._snapshots["reference"].latest
        self._state_file(path).save(memory)

    def _state_file(self, path: str | Path) -> StateFile:
        return StateFile(Path(path).expanduser(), self._profile, self._models)
