"""A robot's profile: the one YAML file that says what the robot is and how its policy is run."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from biped_adapt.robot.errors import FileError, unknown
from biped_adapt.robot.policy_section import PolicySection
from biped_adapt.robot.resources import find_config, resolve
from biped_adapt.robot.signals import Array
from biped_adapt.robot.terms import FILTERED_TERMS
from biped_adapt.robot.userfile import Section, read_yaml

PROFILE_VERSION = 2  # which only adds keys to version 1

Vector = tuple[float, float, float]


class Joint(Section):
    name: str
    default_rad: float = 0.0
    kp: PositiveFloat
    kd: NonNegativeFloat
    passive_kd: PositiveFloat
    stand_kp: PositiveFloat | None = None
    stand_kd: PositiveFloat | None = None
    torque_limit_nm: PositiveFloat
    speed_limit_rad_s: PositiveFloat | None = None
    armature_kg_m2: NonNegativeFloat | None = None

    @field_validator("kp", mode="before")
    @classmethod
    def _no_placeholder(cls, kp: object) -> object:
        if str(kp).strip("0.") == "" and kp != "":
            raise ValueError("0 is a placeholder gain; give the stiffness that the policy was trained with")
        return kp


class Foot(Section):
    link: str
    sole_m: list[Vector] = []


class Feet(Section):
    left: Foot
    right: Foot


class CommandRange(Section):
    min: Vector
    max: Vector

    @model_validator(mode="after")
    def _holds_zero(self) -> "CommandRange":
        if not all(low <= 0 <= high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError("each axis needs min <= 0 <= max")
        return self


class Box(Section):
    min: Vector
    max: Vector

    @model_validator(mode="after")
    def _has_room(self) -> "Box":
        if not all(low < high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError("each axis needs min < max")
        return self


class Arm(Section):
    joints: Annotated[list[str], Field(min_length=3)]
    hand_link: str
    workspace_m: Box


class ProfileFile(Section):
    """The keys of a profile. `docs/files.md` explains them."""

    version: int = PROFILE_VERSION
    description: str
    base_link: str
    imu_link: str
    imu_position_m: Vector = (0.0, 0.0, 0.0)
    imu_rpy_deg: Vector = (0.0, 0.0, 0.0)
    fixed_joints: list[str] = []
    damping_is_kd: bool = False
    feet: Feet | None = None
    joints: Annotated[list[Joint], Field(min_length=1)]
    arm: Arm | None = None
    policy: PolicySection
    command: CommandRange
    models: str | None = None

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if not 1 <= version <= PROFILE_VERSION:
            raise ValueError(f"this release reads versions 1 to {PROFILE_VERSION}, not {version}")
        return version

    @model_validator(mode="after")
    def _consistent(self) -> "ProfileFile":
        names, policy = [joint.name for joint in self.joints], self.policy
        listed = [term.joints for term in policy.terms] + [term.zeroed_joints for term in policy.terms]
        listed.append(arm := self.arm.joints if self.arm else [])
        for each in (names + self.fixed_joints, policy.action_joints, *listed):
            if repeated := [name for name, count in Counter(each).items() if count > 1]:
                raise ValueError(f"joint '{repeated[0]}' is listed twice")
        if strangers := [name for each in (policy.action_joints, *listed) for name in each or () if name not in names]:
            raise ValueError(unknown("joint", strangers[0], names))
        if shared := [name for name in arm if name in (policy.action_joints or names)]:
            raise ValueError(f"the policy commands '{shared[0]}', so it cannot be the arm's: see policy.action_joints")
        for term in policy.terms:
            for kind, given in (("scales", term.scale), ("offsets", term.offset)):
                if len(given) not in (1, width := policy.width(term, len(names))):
                    raise ValueError(f"term {term.term} has {width} values but {len(given)} {kind}")
        actions = len(policy.action_joints or names)
        for key in ("action_scale", "action_offset_rad", "action_clip", "target_clip_rad"):
            if isinstance(values := getattr(policy, key), list) and len(values) not in (1, actions):
                raise ValueError(f"there are {actions} actions but {len(values)} values of {key}")
        return self


@dataclass(frozen=True)
class Profile:
    """A loaded profile, with its per-joint values as (J,) arrays."""

    path: Path
    file: ProfileFile

    @property
    def name(self) -> str:
        """A label for reports. No algorithm depends on it, and stored files go by `profile_key`."""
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
    def waits_for_filter(self) -> bool:
        """Whether the policy needs more of the estimator than the posture."""
        return any(term.term in FILTERED_TERMS for term in self.file.policy.terms)

    @property
    def stands_still(self) -> bool:
        """Whether the policy may stop stepping at a zero command."""
        policy = self.file.policy
        rests = policy.standing_phase_rad is not None or policy.clock_off_below is not None or bool(policy.switch)
        return rests or not policy.clocked

    @cached_property
    def feet(self) -> tuple[Foot, Foot]:
        """The left and the right. What the file leaves out is found in the description."""
        given = (self.file.feet.left, self.file.feet.right) if self.file.feet else ()
        if given and all(foot.sole_m for foot in given):
            return given
        from biped_adapt.robot.feet import find_feet  # which loads MuJoCo

        pose, links = {joint.name: joint.default_rad for joint in self.file.joints}, [foot.link for foot in given]
        found = [
            Foot(link=n, sole_m=s) for n, s in find_feet(self.description_path, pose, self.file.fixed_joints, links)
        ]
        left, right = (own if own.sole_m else foot for own, foot in zip(given or found, found, strict=True))
        return left, right

    @property
    def action_joints(self) -> list[str]:
        return self.file.policy.action_joints or self.joint_names

    @cached_property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.file.joints]

    @property
    def arm(self) -> Arm:
        if self.file.arm is None:
            raise FileError(self.path, "has no arm; the shipped strider_arm has one")
        return self.file.arm

    @cached_property
    def in_arm(self) -> Array:
        """Which joints are the arm's."""
        return np.isin(self.joint_names, self.file.arm.joints if self.file.arm else [])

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
    def stand_kp(self) -> Array:
        return np.array([joint.stand_kp or joint.kp for joint in self.file.joints])

    @cached_property
    def stand_kd(self) -> Array:
        return np.array([joint.stand_kd or joint.passive_kd for joint in self.file.joints])

    @property
    def imu_frame(self) -> str:
        """Its link's, unless it is mounted away from that."""
        return self.file.imu_link + "_imu" * any((*self.file.imu_position_m, *self.file.imu_rpy_deg))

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
        return self.existing("description", self.file.description)

    @property
    def policy_path(self) -> Path:
        return self.existing("policy", self.file.policy.file)

    def existing(self, kind: str, written: str) -> Path:
        path = resolve(written, self.path)
        if not path.is_file():
            raise FileError(path, f"no such {kind} file (named in {self.path})")
        return path


def load_profile(robot: str | Path) -> Profile:
    """Load a shipped profile by name, or any profile by path."""
    path = find_config("robot", robot)
    return Profile(path, read_yaml(path, ProfileFile))
