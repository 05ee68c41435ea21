"""The signals that pass between the nodes, as named numbers. Writing and reading follow from one declaration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import (
    AXES,
    Compensation,
    GainAdjustment,
    Motion,
    MotorCommand,
    PolicyCommand,
    RobotState,
)

T = TypeVar("T")
XYZ = "xyz"
WXYZ = "wxyz"


class Former(NamedTuple):
    """How a recording of version 1 holds a payload: in the position, velocity and effort of a JointState."""

    topic: str
    names: Sequence[str]
    flatten: Callable[[Array], Array]  # from those (3, N) rows


class Payload(Generic[T]):
    """Each part is a field of `kind`, with the labels along each of its axes. A number is named as `wanted/vx`.

    One more field, `worded`, may be text.
    """

    def __init__(
        self,
        kind: Callable[..., T],
        former: Former | None = None,
        worded: str = "",
        /,
        **parts: Sequence[Sequence[str]],
    ) -> None:
        self._kind = kind
        self.former = former
        self.worded = worded
        self.names: list[str] = []
        self._places: dict[str, tuple[slice, tuple[int, ...]]] = {}
        for part, axes in parts.items():
            start = len(self.names)
            self.names += ["/".join((part, *labels)) for labels in product(*axes)]
            self._places[part] = slice(start, len(self.names)), (1, *map(len, axes))
        self.usual_ending = np.empty(0)

    def ending_in(self, usual: Array) -> "Payload[T]":
        """Says what stands for its last numbers in a recording from before they were added."""
        self.usual_ending = usual
        return self

    def pack(self, value: T) -> Array:
        """Of a batch of one."""
        return np.concatenate([getattr(value, part) for part in self._places], axis=None)

    def text(self, value: T) -> str:
        return str(getattr(value, self.worded)[0]) if self.worded else ""

    def unpack(self, numbers: Array, text: str = "") -> T:
        parts = {part: numbers[place].reshape(shape) for part, (place, shape) in self._places.items()}
        if self.worded:
            parts[self.worded] = np.array([text])
        return self._kind(**parts)


@dataclass(frozen=True)
class Posture:
    """What is known before the filter has run, and the pose in odom that it gave one step before."""

    position: Array  # (B, J)
    velocity: Array  # (B, J)
    orientation: Array  # (B, 4)
    angular_velocity_b: Array  # (B, 3)
    last_position_w: Array  # (B, 3)
    last_orientation: Array  # (B, 4)

    @classmethod
    def of(cls, now: RobotState, last: RobotState) -> "Posture":
        sensed = now.position, now.velocity, now.orientation, now.angular_velocity_b
        return cls(*sensed, last.base_position_w, last.orientation)

    def states(self) -> tuple[RobotState, RobotState]:
        """For the policy, and the same at the last pose."""
        now = RobotState.of_posture(self.position, self.velocity, self.orientation, self.angular_velocity_b)
        return now, replace(now, base_position_w=self.last_position_w, orientation=self.last_orientation)


@dataclass(frozen=True)
class Gait:
    joint_deviation: Array  # (B, J) RMS difference from the simulated gait, rad
    point: Array  # (B, 3) in the latent map


@dataclass(frozen=True)
class Correction:
    correction: Array  # (B, C) to add to a task's command


@dataclass(frozen=True)
class Temperatures:
    degrees: Array  # (B, J)
    heat: Array  # (B, J) as in `RobotState`


@dataclass(frozen=True)
class Drive:
    """The mean of what the motors were told in one policy period: the (B, J) parts of a `MotorCommand`, and flags."""

    position: Array
    velocity: Array
    effort: Array
    kp: Array
    kd: Array
    powered: Array  # (B,) 1 if the robot stood or walked throughout
    walking: Array  # (B,) 1 if it walked throughout
    sound: Array  # (B,) 0 if the motors may have done something else, so that the period is no evidence

    @property
    def command(self) -> MotorCommand:
        return MotorCommand(self.position, self.velocity, self.effort, self.kp, self.kd)


_FORMER_COMMAND = Former("policy/drive", AXES, lambda rows: rows.ravel()[:7])
COMMAND = Payload(PolicyCommand, _FORMER_COMMAND, "veto", wanted=[AXES], command=[AXES], phase=[])


def command(extras: Mapping[str, float]) -> Payload[PolicyCommand]:
    """`COMMAND` and then the extra commands, which are given with their defaults."""
    payload = Payload(
        PolicyCommand, _FORMER_COMMAND, "veto", wanted=[AXES], command=[AXES], phase=[], extras=[list(extras)]
    )
    return payload.ending_in(np.array([*extras.values()]))


def posture(joints: Sequence[str]) -> Payload[Posture]:
    measured = {"position": [joints], "velocity": [joints]}
    base = {"orientation": [WXYZ], "angular_velocity_b": [XYZ], "last_position_w": [XYZ], "last_orientation": [WXYZ]}
    return Payload(Posture, None, **measured, **base)


def state(joints: Sequence[str]) -> Payload[RobotState]:
    measured = dict.fromkeys(("position", "velocity", "effort"), (joints,))
    base = dict.fromkeys(("angular_velocity_b", "linear_velocity_b", "base_position_w", "specific_force"), (XYZ,))
    return Payload(
        RobotState, None, **measured, **base, orientation=[WXYZ], foot_load=[("left", "right")], uncertainty=[]
    )


def adjustment(joints: Sequence[str]) -> Payload[GainAdjustment]:
    former = Former("", joints, lambda rows: np.append(np.log(rows[:2]), rows[2]))
    return Payload(GainAdjustment, former, log_kp=[joints], log_kd=[joints], offset=[joints])


def motion(joints: Sequence[str]) -> Payload[Motion]:
    measured = dict.fromkeys(("position", "velocity", "effort"), (joints,))
    imu = dict.fromkeys(("gyro", "specific_force", "gyro_bias"), (XYZ,))
    feet = [("left", "right")]
    return Payload(Motion, None, **measured, **imu, orientation=[WXYZ], imu_delay=[], foot_load=feet, samples=[])


def drive(joints: Sequence[str]) -> Payload[Drive]:
    command = dict.fromkeys(("position", "velocity", "effort", "kp", "kd"), (joints,))
    return Payload(Drive, None, **command, powered=[], walking=[], sound=[])


def compensation(joints: Sequence[str]) -> Payload[Compensation]:
    by_joint = dict.fromkeys(("zero", "stance", "log_gain", "damping", "effort"), (joints,))
    return Payload(Compensation, None, filtered=[], imu_tilt=["xy"], gyro_bias=[XYZ], lead=[], **by_joint)


def gait(joints: Sequence[str]) -> Payload[Gait]:
    return Payload(Gait, joint_deviation=[joints], point=[XYZ])


def temperatures(joints: Sequence[str]) -> Payload[Temperatures]:
    return Payload(Temperatures, degrees=[joints], heat=[joints])


def correction(axes: Sequence[str]) -> Payload[Correction]:
    return Payload(Correction, correction=[axes])
