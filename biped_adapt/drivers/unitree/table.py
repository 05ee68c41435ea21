"""Which motor is in which slot of a message, and what else is particular to a kind of robot."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.resources import find_config, shipped_configs
from biped_adapt.core.userfile import Section, Version, read_yaml
from biped_adapt.drivers.unitree.messages import FAMILIES, Family
from biped_adapt.robot.description import joint_of, link_frame, load_model
from biped_adapt.robot.profile import Profile, Vector

_BASE_JOINT = 1  # in Pinocchio's model, where 0 is the world


class Motor(Section):
    name: str
    slot: NonNegativeInt
    mode: Annotated[int, Field(ge=0, le=255)] = 1
    hold_rad: float = 0.0
    kp: PositiveFloat
    kd: PositiveFloat
    absent_in: list[int] = []


class Imu(Section):
    link: str
    position_m: Vector = (0.0, 0.0, 0.0)
    behind: str | None = None


def _require_unique(kind: str, values: Sequence[object]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"{kind} {value} is listed twice")


class MotorTable(Section):
    """`docs/unitree.md` explains the keys."""

    version: Version = 1
    messages: Literal["unitree_hg", "unitree_go"]
    imu: Imu
    warm_c: list[float]
    hot_c: list[float]
    motors: Annotated[list[Motor], Field(min_length=1)]

    @property
    def family(self) -> Family:
        return FAMILIES[self.messages]

    @property
    def names(self) -> list[str]:
        return [motor.name for motor in self.motors]

    def slots(self, names: list[str]) -> list[int]:
        return [self.motors[self.names.index(name)].slot for name in names]

    @model_validator(mode="after")
    def _consistent(self) -> "MotorTable":
        motor_states = self.family.state["motor_state"]
        slots = self.slots(self.names)
        _require_unique("motor", self.names)
        _require_unique("slot", slots)
        slot_count = motor_states.shape[0]
        if max(slots) >= slot_count:
            raise ValueError(f"{self.messages} has the slots 0 to {slot_count - 1}")

        thermometers = math.prod(motor_states.base["temperature"].shape)
        has_every_limit = len(self.warm_c) == len(self.hot_c) == thermometers
        if not has_every_limit or any(warm >= hot for warm, hot in zip(self.warm_c, self.hot_c, strict=True)):
            raise ValueError(f"warm_c and hot_c need {thermometers} values each, and warm_c the lower ones")
        if self.imu.behind not in (None, *self.names):
            raise ValueError(unknown("motor", self.imu.behind or "", self.names))
        return self

    def fits(self, parents: Mapping[str, str | None]) -> bool:
        """Whether it has some of these joints, each after its parent. Robots with the same names differ in that.

        `parents` has each joint's parent joint, or None for one on the base.
        """
        order = {name: index for index, name in enumerate([None, *self.names])}
        known = parents.keys() & order.keys()
        return bool(known) and all(order.get(parents[joint], 0) < order[joint] for joint in known)


def fitting_table(parents: Mapping[str, str | None]) -> MotorTable | None:
    """The shipped table for joints with these parent joints, if there is just one."""
    tables = [read_yaml(path, MotorTable) for path in shipped_configs("motor_table").values()]
    fitting = [table for table in tables if table.fits(parents)]
    return fitting[0] if len(fitting) == 1 else None


def imu_on_base(profile: Profile) -> bool:
    model = load_model(profile)
    return joint_of(model.frames[link_frame(model, profile, profile.file.imu_link)]) == _BASE_JOINT


def leg_joints(profile: Profile) -> list[str]:
    """The joints between the base and a foot."""
    model = load_model(profile)
    ankles = [joint_of(model.frames[link_frame(model, profile, foot.link)]) for foot in profile.feet]
    carrying = {model.names[joint] for ankle in ankles for joint in model.supports[ankle]}
    return [name for name in profile.joint_names if name in carrying]


def _parent_joints(profile: Profile) -> dict[str, str | None]:
    model = load_model(profile)
    parents = {}
    for joint in profile.joint_names:
        parent = model.parents[model.getJointId(joint)]
        parents[joint] = model.names[parent] if parent > _BASE_JOINT else None
    return parents


def _named_table(profile: Profile, name: str | Path) -> MotorTable:
    path = find_config("motor_table", name)
    table = read_yaml(path, MotorTable)
    for joint in profile.joint_names:
        if joint not in table.names:
            raise FileError(path, f"has no motor '{joint}', which {profile.name} needs")
    if not table.fits(_parent_joints(profile)):
        raise FileError(path, f"is for another robot: its motors are not in the order of {profile.name}'s limbs")
    return table


def _shipped_table(profile: Profile) -> MotorTable:
    table = fitting_table(_parent_joints(profile))
    if table is None or not set(profile.joint_names) <= set(table.names):
        shipped = ", ".join(shipped_configs("motor_table"))
        raise BipedAdaptError(f"{profile.name} has the joints of none of {shipped}; give a motor table of your own")
    return table


def load_table(profile: Profile, name: str | Path = "") -> MotorTable:
    """A table by name or path, or with neither the one that fits."""
    table = _named_table(profile, name) if name else _shipped_table(profile)
    if not imu_on_base(profile) and table.imu.behind not in profile.joint_names:
        raise FileError(
            profile.path, f"has the IMU on {profile.file.imu_link}, but this robot's is on {table.imu.link}"
        )
    return table
