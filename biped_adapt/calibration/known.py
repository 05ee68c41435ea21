"""What an owner knows of a robot and writes by hand, as evidence that the calibration starts from.

Each value counts as one good measurement. So it is undone from the first step, and a walk can still overrule it.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import NonNegativeFloat, field_validator, model_validator

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.evidence import Evidence
from biped_adapt.calibration.memory import INFORMATION, LABELS, SCORE, WRITTEN
from biped_adapt.calibration.moments import LONGEST_DELAY_S
from biped_adapt.calibration.remedies import Remedies
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.userfile import Section, Version, read_yaml
from biped_adapt.robot.compensation import CompensationLimits
from biped_adapt.robot.profile import Profile, Vector
from biped_adapt.robot.signals import Compensation, Memory

# The standard deviation that a written value counts with, in the unit of its cause.
_TILT_RAD, _ZERO_RAD, _GYRO_BIAS_RAD_S, _DELAY_S = 0.003, 0.002, 0.001, 0.001
_STRENGTH = 0.015
_FRICTION = 0.0005
_LOAD = 0.005
_LOAD_MOMENT_M = 0.001
_ANGLE_SHARE = 0.3  # of a tilt or a zero, besides. Other angles can stand in for it, and would hide a wrong sign
_CENTERING_STEPS = 8
_CENTERING_GAIN = 0.7
_OTHER_JOINTS = 4.0  # times that, for the guess that one joint's value is not shared by the others
_SHORTEST_DELAY_MS = 0.1  # a shorter one was meant in seconds
_REACH = 2.0  # of a payload from the base, in heights of the center of mass


class Known(Section):
    """How a robot differs from its description. What is left out is unknown; `docs/files.md` explains each key."""

    version: Version = 1
    imu_tilt_deg: tuple[float, float] | None = None
    gyro_bias_deg_s: Vector | None = None
    joint_zero_deg: dict[str, float] = {}
    joint_strength: dict[str, float] = {}
    joint_friction_nm: dict[str, float] = {}
    payload_kg: float | None = None
    payload_position_m: Vector | None = None
    delay_ms: NonNegativeFloat | None = None

    @field_validator("joint_zero_deg", "joint_strength", "joint_friction_nm", mode="before")
    @classmethod
    def _may_be_empty(cls, by_joint: object) -> object:
        return {} if by_joint is None else by_joint

    @field_validator("delay_ms")
    @classmethod
    def _in_milliseconds(cls, delay: float | None) -> float | None:
        if delay and delay < _SHORTEST_DELAY_MS:
            raise ValueError(f"{delay:g} looks like seconds; write {1000 * delay:g}")
        if delay and delay > 1000 * LONGEST_DELAY_S:
            raise ValueError(f"{delay:g} is beyond what can be undone or measured: {1000 * LONGEST_DELAY_S:g} at most")
        return delay

    @model_validator(mode="after")
    def _place_has_a_mass(self) -> "Known":
        if self.payload_position_m is not None and self.payload_kg is None:
            raise ValueError("payload_position_m needs payload_kg")
        return self


def read_known(path: Path | str, profile: Profile) -> Known:
    """Raises a `FileError` for a joint that the robot lacks, or a value that the calibration cannot undo."""
    return _read(path, profile)[0]


def load_known(path: Path | str, profile: Profile) -> Memory:
    """A file's values as a `Calibrator`'s start. `memory.combined` joins them with a saved state."""
    return _read(path, profile)[1].memory(MismatchEstimator(profile))


def _read(path: Path | str, profile: Profile) -> tuple[Known, "_Measurements"]:
    file = Path(path).expanduser()
    body = Body(profile)
    known = read_yaml(file, Known)
    try:
        _check_ranges(known, body)
        measurements = _Measurements(known, body)
        _check_together(measurements, body)
    except BipedAdaptError as error:
        raise FileError(file, error) from None
    return known, measurements


class _Measurements:
    """Linear equations in the mismatch, each divided by its standard deviation."""

    def __init__(self, known: Known, body: Body) -> None:
        self.causes = causes = Causes(body)
        self._each = np.eye(causes.size)
        profile = body.profile
        self._slopes = np.zeros((0, causes.size))
        self._values = np.zeros(0)
        self._written = np.zeros(causes.size, bool)
        place = profile.joint_names.index

        if known.imu_tilt_deg is not None:
            self._add_angles(self._each[causes["tilt"]], known.imu_tilt_deg, _TILT_RAD)
        if known.gyro_bias_deg_s is not None:
            self._add(self._each[causes["gyro_bias"]], np.radians(known.gyro_bias_deg_s), _GYRO_BIAS_RAD_S)
        if known.delay_ms is not None:
            self._add(self._each[causes["delay"]], known.delay_ms / 1000, _DELAY_S)
        for name, degrees in known.joint_zero_deg.items():
            self._add_angles(self._each[causes["zero"]][[place(name)]], [degrees], _ZERO_RAD)
        strengths = {place(name): strength - 1 for name, strength in known.joint_strength.items()}
        self._add_by_joint(causes.strength, causes["joint_strength"], strengths, _STRENGTH)
        frictions = {
            place(name): nm / profile.torque_limit[place(name)] for name, nm in known.joint_friction_nm.items()
        }
        self._add_by_joint(causes.friction, causes["joint_friction"], frictions, _FRICTION)
        if known.payload_kg is not None:
            self._add_payload(known, body)

    def mismatch(self) -> Array:
        """The smallest one that has all the values, with each cause in units of its usual size."""
        usual = np.sqrt(self.causes.variances[:, 1])
        return usual * np.linalg.lstsq(self._slopes * usual, self._values, rcond=None)[0]

    def memory(self, estimator: MismatchEstimator) -> Memory:
        """The priors draw each estimate toward zero. So its measurement is moved until it is the written value."""
        information = self._slopes.T @ self._slopes
        values = self._values.copy()
        for _ in range(_CENTERING_STEPS):
            estimator.reset(1, Evidence(information[None], (values @ self._slopes)[None]))
            missed = self._values - self._slopes @ estimator.belief.mean[0]
            values += _CENTERING_GAIN * np.where(self._values != 0, missed, 0.0)
        score = values @ self._slopes
        return {LABELS: self.causes.labels, INFORMATION: information, SCORE: score, WRITTEN: self._written}

    def _add(self, slopes: Array, values: Array | float, spread: float, written: Array | None = None) -> None:
        """The equations stand in for what was measured of the `written` causes: by default, of all that are in them."""
        self._slopes = np.vstack([self._slopes, slopes / spread])
        self._values = np.append(self._values, np.broadcast_to(values, len(slopes)) / spread)
        self._written |= slopes.any(axis=0) if written is None else written

    def _add_angles(self, slopes: Array, degrees: Sequence[float], spread_rad: float) -> None:
        for slope, angle in zip(slopes, np.radians(degrees), strict=True):
            self._add(slope[None], angle, np.hypot(spread_rad, _ANGLE_SHARE * angle))

    def _add_by_joint(self, by_joint: Array, own: slice, values: dict[int, float], spread: float) -> None:
        """A joint's value is a sum of its own cause and shared ones. Alone, it would be blamed on all of them."""
        joints = list(values)
        slopes = by_joint[joints]
        owned = np.asarray(self._each[own][joints].any(axis=0))
        self._add(slopes, np.array(list(values.values())), spread, owned)
        self._add(self._each[slopes.any(axis=0) & ~owned], 0.0, _OTHER_JOINTS * spread, owned)

    def _add_payload(self, known: Known, body: Body) -> None:
        """Its mass and its first moment. Whether the base or a trunk beyond a waist carries it is left to the walk."""
        causes = self.causes
        share = (known.payload_kg or 0.0) / body.mass
        self._add(self._each[causes["load"]].sum(axis=0, keepdims=True), share, _LOAD)
        if known.payload_position_m is not None or not share:
            lever_b = np.array(known.payload_position_m or body.center_b) - body.center_b
            self._add(causes.center_moment, share * lever_b, _LOAD_MOMENT_M)
        self._written[causes["load_moment"]] = self._written[causes["load_inertia"]] = True


def _check_ranges(known: Known, body: Body) -> None:
    """Each value by itself."""
    profile = body.profile
    limits = CompensationLimits(body.profile)
    low, high = (Compensation.from_vector(vector[None]) for vector in (limits.low, limits.high))
    tilt, bias, zero = (np.degrees(part.max()) for part in (high.imu_tilt, high.gyro_bias, high.zero))
    least_gain = np.exp(low.log_gain.min())
    most_gain = np.exp(high.log_gain.max())
    ones = np.ones(len(profile.joint_names))
    for key, lowest, highest in (
        ("joint_zero_deg", -zero, zero * ones),
        ("joint_strength", 1 / most_gain, ones / least_gain),
        ("joint_friction_nm", 0.0, high.effort[0] * profile.torque_limit),
    ):
        for name, value in getattr(known, key).items():
            if name not in profile.joint_names:
                raise BipedAdaptError(f"{key}: {unknown('joint', name, profile.joint_names)}")
            _require_within(f"{key}.{name}", value, lowest, highest[profile.joint_names.index(name)])
    for key, largest in (("imu_tilt_deg", tilt), ("gyro_bias_deg_s", bias)):
        for value in getattr(known, key) or ():
            _require_within(key, value, -largest, largest)
    lightest = -min((1 - least_gain) * body.mass, body.model.inertias[body.load_joints[0]].mass / 2)
    _require_within("payload_kg", known.payload_kg or 0.0, lightest, (most_gain - 1) * body.mass)
    if (distance := np.hypot.reduce(known.payload_position_m or [0.0])) > _REACH * body.height:
        raise BipedAdaptError(f"payload_position_m is {distance:.3g} m from the base, which is off the robot")


def _require_within(key: str, value: float, lowest: float, highest: float) -> None:
    if not lowest - 1e-9 <= value <= highest + 1e-9:
        raise BipedAdaptError(f"{key}: {value:g} is beyond what can be undone, which is {lowest:.3g} to {highest:.3g}")


def _check_together(measurements: _Measurements, body: Body) -> None:
    """What the values ask of the remedies that several of them share."""
    remedy = Remedies(body, measurements.causes).of(measurements.mismatch()[None]).steady
    allowed = Compensation.from_vector(CompensationLimits(body.profile).within(remedy.vector()))
    if not np.allclose(remedy.stance, allowed.stance):
        raise BipedAdaptError(
            "payload_kg at payload_position_m moves the center of mass further than the feet can follow"
        )
    if (short := remedy.log_gain[0] - allowed.log_gain[0]).max() > _STRENGTH:
        name = body.profile.joint_names[short.argmax()]
        factor = np.exp(allowed.log_gain[0, short.argmax()])
        raise BipedAdaptError(
            f"joint_strength and payload_kg together need over {factor:.3g} times the gains of {name}"
        )
