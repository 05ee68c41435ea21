"""A robot's profile: the one YAML file that says what the robot is and how its policy is run."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from biped_adapt.robot.errors import FileError, unknown
from biped_adapt.robot.resources import find_config, resolve
from biped_adapt.robot.signals import Array
from biped_adapt.robot.userfile import Section, read_yaml

PROFILE_VERSION = 1

Vector = tuple[float, float, float]
TermName = Literal[
    "linear_velocity", "angular_velocity", "gravity", "command",
    "joint_position", "joint_velocity", "last_action", "phase_sin", "phase_cos",
]  # fmt: skip


class Joint(Section):
    name: str
    default_rad: float = 0.0
    kp: PositiveFloat
    kd: NonNegativeFloat
    passive_kd: PositiveFloat
    torque_limit_nm: PositiveFloat
    speed_limit_rad_s: PositiveFloat | None = None
    armature_kg_m2: NonNegativeFloat | None = None


class Foot(Section):
    link: str
    sole_m: Annotated[list[Vector], Field(min_length=1)]


class Feet(Section):
    left: Foot
    right: Foot


class Term(Section):
    term: TermName
    scale: list[float] = [1.0]
    offsets_rad: Annotated[list[float], Field(min_length=1)] = [0.0]
    zeroed_joints: list[str] = []

    @field_validator("scale", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]

    @model_validator(mode="after")
    def _keys_fit_the_term(self) -> "Term":
        if "offsets_rad" in self.model_fields_set and not self.term.startswith("phase_"):
            raise ValueError("offsets_rad is only for phase_sin and phase_cos")
        if self.zeroed_joints and self.term not in ("joint_position", "joint_velocity"):
            raise ValueError("zeroed_joints is only for joint_position and joint_velocity")
        return self

    def width(self, joints: int) -> int:
        if self.term.startswith("phase_"):
            return len(self.offsets_rad)
        return joints if self.term in ("joint_position", "joint_velocity", "last_action") else 3


class PolicySection(Section):
    file: str
    period_s: Annotated[float, Field(ge=0.002, le=0.1)]
    stride_s: Annotated[float, Field(ge=0.2, le=3.0)]
    action_scale: PositiveFloat
    observation: Annotated[list[Term], Field(min_length=1)]
    standing_phase_rad: float | None = None


class CommandRange(Section):
    min: Vector
    max: Vector

    @model_validator(mode="after")
    def _holds_zero(self) -> "CommandRange":
        if not all(low <= 0 <= high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError("each axis needs min <= 0 <= max")
        return self


class ProfileFile(Section):
    """The keys of a profile. `docs/files.md` explains them."""

    version: int = PROFILE_VERSION
    description: str
    base_link: str
    imu_link: str
    imu_position_m: Vector = (0.0, 0.0, 0.0)
    imu_rpy_deg: Vector = (0.0, 0.0, 0.0)
    feet: Feet
    joints: Annotated[list[Joint], Field(min_length=1)]
    policy: PolicySection
    command: CommandRange
    models: str | None = None

    @field_validator("version")
    @classmethod
    def _supported(cls, version: int) -> int:
        if version != PROFILE_VERSION:
            raise ValueError(f"this release reads version {PROFILE_VERSION}, not {version}")
        return version

    @model_validator(mode="after")
    def _consistent(self) -> "ProfileFile":
        names = Counter(joint.name for joint in self.joints)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"joint '{repeated[0]}' is listed twice")
        for term in self.policy.observation:
            if len(term.scale) not in (1, width := term.width(len(names))):
                raise ValueError(f"term {term.term} has {width} values but {len(term.scale)} scales")
            if strangers := [name for name in term.zeroed_joints if name not in names]:
                raise ValueError(unknown("joint", strangers[0], names))
        return self


@dataclass(frozen=True)
class Profile:
    """A loaded profile, with its per-joint values as (J,) arrays."""

    path: Path
    file: ProfileFile

    @property
    def name(self) -> str:
        """A label for reports and folders. No algorithm depends on it."""
        return self.path.stem

    @property
    def period(self) -> float:
        return self.file.policy.period_s

    @property
    def stride(self) -> float:
        return self.file.policy.stride_s

    @property
    def stride_steps(self) -> int:
        return round(self.stride / self.period)

    @cached_property
    def observes_velocity(self) -> bool:
        """Whether the policy needs the estimator's linear velocity."""
        return any(term.term == "linear_velocity" for term in self.file.policy.observation)

    @property
    def feet(self) -> tuple[Foot, Foot]:
        return self.file.feet.left, self.file.feet.right

    @cached_property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.file.joints]

    @cached_property
    def default_pose(self) -> Array:
        return np.array([joint.default_rad for joint in self.file.joints])

    @cached_property
    def kp(self) -> Array:
        return np.array([joint.kp for joint in self.file.joints])

    @cached_property
    def kd(self) -> Array:
        return np.array([joint.kd for joint in self.file.joints])

    @cached_property
    def passive_kd(self) -> Array:
        return np.array([joint.passive_kd for joint in self.file.joints])

    @cached_property
    def torque_limit(self) -> Array:
        return np.array([joint.torque_limit_nm for joint in self.file.joints])

    @cached_property
    def command_min(self) -> Array:
        return np.array(self.file.command.min)

    @cached_property
    def command_max(self) -> Array:
        return np.array(self.file.command.max)

    @property
    def description_path(self) -> Path:
        return self._existing("description", self.file.description)

    @property
    def policy_path(self) -> Path:
        return self._existing("policy", self.file.policy.file)

    def _existing(self, kind: str, written: str) -> Path:
        path = resolve(written, self.path)
        if not path.is_file():
            raise FileError(path, f"no such {kind} file (named in {self.path})")
        return path


def load_profile(robot: str | Path) -> Profile:
    """Load a shipped profile by name, or any profile by path."""
    path = find_config("robot", robot)
    return Profile(path, read_yaml(path, ProfileFile))
