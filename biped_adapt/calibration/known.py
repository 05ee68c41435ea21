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
_TILT_SPREAD_RAD = 0.003
_ZERO_SPREAD_RAD = 0.002
_GYRO_BIAS_SPREAD_RAD_S = 0.001
_DELAY_SPREAD_S = 0.001
_STRENGTH_SPREAD = 0.015
_FRICTION_SPREAD = 0.0005  # of the torque limit
_LOAD_SPREAD = 0.005  # of the robot's mass
_LOAD_MOMENT_SPREAD_M = 0.001
_ANGLE_SHARE = 0.3  # of a tilt or a zero, besides. Other angles can stand in for it, and would hide a wrong sign
_SHARED_CAUSE_FACTOR = 4.0  # on the spread, for the guess that one joint's value is not shared by the others

# The iteration that makes up for the priors' pull toward zero.
_CENTERING_STEPS = 8
_CENTERING_GAIN = 0.7  # the share of what is missing that each step adds

_SHORTEST_DELAY_MS = 0.1  # a shorter one was meant in seconds
_FARTHEST_PAYLOAD = 2.0  # from the base, in heights of the center of mass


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
    known, _ = _read(path, profile)
    return known


def load_known(path: Path | str, profile: Profile) -> Memory:
    """A file's values as a `Calibrator`'s start. `memory.combined` joins them with a saved state."""
    _, measurements = _read(path, profile)
    return measurements.memory(MismatchEstimator(profile))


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
        causes = Causes(body)
        self.causes = causes
        self._unit_rows = np.eye(causes.size)  # each picks one entry of the mismatch
        self._slopes = np.zeros((0, causes.size))
        self._values = np.zeros(0)
        self._written = np.zeros(causes.size, bool)

        if known.imu_tilt_deg is not None:
            self._add_angles(self._unit_rows[causes["tilt"]], known.imu_tilt_deg, _TILT_SPREAD_RAD)
        if known.gyro_bias_deg_s is not None:
            self._add(self._unit_rows[causes["gyro_bias"]], np.radians(known.gyro_bias_deg_s), _GYRO_BIAS_SPREAD_RAD_S)
        if known.delay_ms is not None:
            self._add(self._unit_rows[causes["delay"]], known.delay_ms / 1000, _DELAY_SPREAD_S)
        self._add_joints(known, body.profile)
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

    def _add_joints(self, known: Known, profile: Profile) -> None:
        """Their zeros, strengths and friction."""
        causes = self.causes
        index_of = profile.joint_names.index
        for name, degrees in known.joint_zero_deg.items():
            self._add_angles(self._unit_rows[causes["zero"]][[index_of(name)]], [degrees], _ZERO_SPREAD_RAD)

        strengths = {index_of(name): strength - 1 for name, strength in known.joint_strength.items()}
        self._add_by_joint(causes.strength, causes["joint_strength"], strengths, _STRENGTH_SPREAD)

        frictions_nm = {index_of(name): nm for name, nm in known.joint_friction_nm.items()}
        frictions = {joint: nm / profile.torque_limit[joint] for joint, nm in frictions_nm.items()}
        self._add_by_joint(causes.friction, causes["joint_friction"], frictions, _FRICTION_SPREAD)

    def _add_by_joint(self, by_joint: Array, own: slice, values: dict[int, float], spread: float) -> None:
        """A joint's value is a sum of its own cause and shared ones. Alone, it would be spread over all of them."""
        joints = list(values)
        slopes = by_joint[joints]
        own_causes = np.asarray(self._unit_rows[own][joints].any(axis=0))
        self._add(slopes, np.array(list(values.values())), spread, own_causes)

        shared_causes = slopes.any(axis=0) & ~own_causes
        self._add(self._unit_rows[shared_causes], 0.0, _SHARED_CAUSE_FACTOR * spread, own_causes)

    def _add_payload(self, known: Known, body: Body) -> None:
        """Its mass and its first moment. Whether the base or a trunk beyond a waist carries it is left to the walk."""
        causes = self.causes
        share = (known.payload_kg or 0.0) / body.mass
        self._add(self._unit_rows[causes["load"]].sum(axis=0, keepdims=True), share, _LOAD_SPREAD)
        if known.payload_position_m is not None or share == 0:
            lever_b = np.array(known.payload_position_m or body.center_b) - body.center_b
            self._add(causes.center_moment, share * lever_b, _LOAD_MOMENT_SPREAD_M)
        self._written[causes["load_moment"]] = True
        self._written[causes["load_inertia"]] = True


def _check_ranges(known: Known, body: Body) -> None:
    """Each value by itself must lie within what the compensation can undo."""
    limits = CompensationLimits(body.profile)
    low = Compensation.from_vector(limits.low[None])
    high = Compensation.from_vector(limits.high[None])
    least_gain = np.exp(low.log_gain.min())
    most_gain = np.exp(high.log_gain.max())

    profile = body.profile
    zero_deg = np.degrees(high.zero.max())
    _check_by_joint("joint_zero_deg", known.joint_zero_deg, -zero_deg, zero_deg, profile)
    _check_by_joint("joint_strength", known.joint_strength, 1 / most_gain, 1 / least_gain, profile)
    _check_by_joint("joint_friction_nm", known.joint_friction_nm, 0.0, high.effort[0] * profile.torque_limit, profile)
    _check_by_axis("imu_tilt_deg", known.imu_tilt_deg, np.degrees(high.imu_tilt.max()))
    _check_by_axis("gyro_bias_deg_s", known.gyro_bias_deg_s, np.degrees(high.gyro_bias.max()))
    _check_payload(known, body, least_gain, most_gain)


def _check_by_joint(
    key: str, values: dict[str, float], lowest: float, highest: Array | float, profile: Profile
) -> None:
    """`highest` is one for all joints, or (J,)."""
    names = profile.joint_names
    highest_by_joint = np.broadcast_to(highest, len(names))
    for name, value in values.items():
        if name not in names:
            raise BipedAdaptError(f"{key}: {unknown('joint', name, names)}")
        _require_within(f"{key}.{name}", value, lowest, highest_by_joint[names.index(name)])


def _check_by_axis(key: str, values: Sequence[float] | None, largest: float) -> None:
    for value in values or ():
        _require_within(key, value, -largest, largest)


def _check_payload(known: Known, body: Body, least_gain: float, most_gain: float) -> None:
    """A negative payload may take away half of the base's mass at most."""
    base_kg = body.model.inertias[body.load_joints[0]].mass
    lightest_kg = -min((1 - least_gain) * body.mass, base_kg / 2)
    heaviest_kg = (most_gain - 1) * body.mass
    _require_within("payload_kg", known.payload_kg or 0.0, lightest_kg, heaviest_kg)

    distance_m = np.hypot.reduce(known.payload_position_m or [0.0])
    if distance_m > _FARTHEST_PAYLOAD * body.height:
        raise BipedAdaptError(f"payload_position_m is {distance_m:.3g} m from the base, which is off the robot")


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

    missing_log_gain = remedy.log_gain[0] - allowed.log_gain[0]
    if missing_log_gain.max() > _STRENGTH_SPREAD:
        worst = missing_log_gain.argmax()
        name = body.profile.joint_names[worst]
        factor = np.exp(allowed.log_gain[0, worst])
        raise BipedAdaptError(
            f"joint_strength and payload_kg together need over {factor:.3g} times the gains of {name}"
        )
