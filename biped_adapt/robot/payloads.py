"""The signals that pass between the nodes, as named numbers. Writing and reading follow from one declaration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Generic, TypeVar

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.older_formats import Former, former_adjustment, former_command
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
_FEET = ("left", "right")


class Payload(Generic[T]):
    """How one signal, for one robot, is laid out as a flat list of named numbers.

    `kind` is the signal's dataclass. Each keyword names one of its fields, and gives the labels along each axis of that
    field. A field with no axes is one number. For example:

        Payload(PolicyCommand, wanted=[AXES], phase=[]).names == ["wanted/vx", "wanted/vy", "wanted/yaw_rate", "phase"]

    `worded` names one more field, which is text. `former` is its layout in old recordings.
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
        self.usual_ending = np.empty(0)

        self._places: dict[str, tuple[slice, tuple[int, ...]]] = {}  # by field: its span of the numbers, and its shape
        for part, axes in parts.items():
            start = len(self.names)
            self.names += ["/".join((part, *labels)) for labels in product(*axes)]
            shape = (1, *map(len, axes))
            self._places[part] = slice(start, len(self.names)), shape

    def ending_in(self, usual: Array) -> "Payload[T]":
        """Sets what stands for the last numbers in a recording from before they were added. Returns this payload."""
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
        return cls(
            now.position, now.velocity, now.orientation, now.angular_velocity_b, last.base_position_w, last.orientation
        )

    def states(self) -> tuple[RobotState, RobotState]:
        """The state for the policy, and the same joints at the last pose in odom."""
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


_FORMER_COMMAND = former_command(AXES)
COMMAND = Payload(PolicyCommand, _FORMER_COMMAND, "veto", wanted=[AXES], command=[AXES], phase=[])


def command(extras: Mapping[str, float]) -> Payload[PolicyCommand]:
    """`COMMAND` and then the extra commands, which are given with their defaults."""
    payload = Payload(
        PolicyCommand, _FORMER_COMMAND, "veto", wanted=[AXES], command=[AXES], phase=[], extras=[list(extras)]
    )
    return payload.ending_in(np.array([*extras.values()]))


def posture(joints: Sequence[str]) -> Payload[Posture]:
    return Payload(
        Posture,
        position=[joints],
        velocity=[joints],
        orientation=[WXYZ],
        angular_velocity_b=[XYZ],
        last_position_w=[XYZ],
        last_orientation=[WXYZ],
    )


def state(joints: Sequence[str]) -> Payload[RobotState]:
    return Payload(
        RobotState,
        position=[joints],
        velocity=[joints],
        effort=[joints],
        angular_velocity_b=[XYZ],
        linear_velocity_b=[XYZ],
        base_position_w=[XYZ],
        specific_force=[XYZ],
        orientation=[WXYZ],
        foot_load=[_FEET],
        uncertainty=[],
    )


def adjustment(joints: Sequence[str]) -> Payload[GainAdjustment]:
    return Payload(GainAdjustment, former_adjustment(joints), log_kp=[joints], log_kd=[joints], offset=[joints])


def motion(joints: Sequence[str]) -> Payload[Motion]:
    return Payload(
        Motion,
        position=[joints],
        velocity=[joints],
        effort=[joints],
        gyro=[XYZ],
        specific_force=[XYZ],
        gyro_bias=[XYZ],
        orientation=[WXYZ],
        imu_delay=[],
        foot_load=[_FEET],
        samples=[],
    )


def drive(joints: Sequence[str]) -> Payload[Drive]:
    return Payload(
        Drive,
        position=[joints],
        velocity=[joints],
        effort=[joints],
        kp=[joints],
        kd=[joints],
        powered=[],
        walking=[],
        sound=[],
    )


def compensation(joints: Sequence[str]) -> Payload[Compensation]:
    return Payload(
        Compensation,
        filtered=[],
        imu_tilt=["xy"],
        gyro_bias=[XYZ],
        lead=[],
        zero=[joints],
        stance=[joints],
        log_gain=[joints],
        damping=[joints],
        effort=[joints],
    )


def gait(joints: Sequence[str]) -> Payload[Gait]:
    return Payload(Gait, joint_deviation=[joints], point=[XYZ])


def temperatures(joints: Sequence[str]) -> Payload[Temperatures]:
    return Payload(Temperatures, degrees=[joints], heat=[joints])


def correction(axes: Sequence[str]) -> Payload[Correction]:
    return Payload(Correction, correction=[axes])
