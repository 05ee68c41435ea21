"""A robot's profile: the one YAML file that says what the robot is and how its policy is run.

`ProfileFile` and its sections are the keys, which `docs/files.md` explains. `Profile` adds what follows from them.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.resources import find_config, resolve
from biped_adapt.core.userfile import Section, read_yaml, require_known
from biped_adapt.robot.converted_policy import as_onnx
from biped_adapt.robot.policy_section import PolicySection
from biped_adapt.robot.terms import ARM_REFERENCE, FILTERED_TERMS, Term

if TYPE_CHECKING:
    from biped_adapt.robot.hands import Hand

PROFILE_VERSION = 2  # which only adds keys to version 1
FEWEST_ARM_JOINTS = 3  # a neck has fewer

Vector = tuple[float, float, float]


class Joint(Section):
    name: str
    default_rad: float = 0.0
    kp: PositiveFloat
    kd: NonNegativeFloat
    passive_kd: PositiveFloat
    stand_kp: PositiveFloat | None = None
    stand_kd: PositiveFloat | None = None
    driven_kp: PositiveFloat | None = None
    driven_kd: PositiveFloat | None = None
    torque_limit_nm: PositiveFloat
    speed_limit_rad_s: PositiveFloat | None = None
    armature_kg_m2: NonNegativeFloat | None = None

    @field_validator("kp", mode="before")
    @classmethod
    def _no_placeholder(cls, kp: object) -> object:
        is_zero = kp != "" and str(kp).strip("0.") == ""  # a file's numbers are still text here
        if is_zero:
            raise ValueError("0 is a placeholder gain; give the stiffness that the policy was trained with")
        return kp


class Foot(Section):
    link: str
    sole_m: list[Vector] = []


class Feet(Section):
    left: Foot
    right: Foot


class CommandRange(Section):
    """Of (vx, vy, yaw rate), in m/s and rad/s."""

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
    joints: Annotated[list[str], Field(min_length=FEWEST_ARM_JOINTS)]
    hand_link: str
    hand_position_m: Vector = (0.0, 0.0, 0.0)
    workspace_m: Box | None = None
    clearance_m: NonNegativeFloat | None = None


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
    arms: dict[Literal["left", "right"], Arm] = {}
    policy: PolicySection
    command: CommandRange
    models: str | None = None

    @property
    def listed_arms(self) -> dict[str, Arm]:
        """By side. The side of a single `arm` is not given, so its key is empty."""
        return {"": self.arm} if self.arm else dict(self.arms.items())

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if not 1 <= version <= PROFILE_VERSION:
            raise ValueError(f"this release reads versions 1 to {PROFILE_VERSION}, not {version}")
        return version

    @model_validator(mode="after")
    def _joint_names_are_known(self) -> "ProfileFile":
        if self.arm and self.arms:
            raise ValueError("give one arm as arm, or both under arms")

        names = [joint.name for joint in self.joints]
        references = [self.policy.action_joints or []]
        references += [term.joints or [] for term in self.policy.terms]
        references += [term.zeroed_joints for term in self.policy.terms]
        references.append([name for arm in self.listed_arms.values() for name in arm.joints])

        for listed in (names + self.fixed_joints, *references):
            for name, count in Counter(listed).items():
                if count > 1:
                    raise ValueError(f"joint '{name}' is listed twice")
        for listed in references:
            require_known("joint", listed, names)
        return self

    @model_validator(mode="after")
    def _lists_have_their_lengths(self) -> "ProfileFile":
        """A list has one value for all, or one for each."""
        policy = self.policy
        for term in policy.terms:
            width = policy.width(term, len(self.joints))
            for kind, given in (("scales", term.scale), ("offsets", term.offset)):
                if len(given) not in (1, width):
                    raise ValueError(f"term {term.term} has {width} values but {len(given)} {kind}")

        actions = len(policy.action_joints or self.joints)
        for key in ("action_scale", "action_offset_rad", "action_clip", "target_clip_rad"):
            values = getattr(policy, key)
            if isinstance(values, list) and len(values) not in (1, actions):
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
        """Between two steps of the policy, in s."""
        return self.file.policy.period_s

    @property
    def stride(self) -> float:
        """The time of a left and a right step, in s."""
        return self.file.policy.stride_s

    @property
    def stride_steps(self) -> int:
        return round(self.stride / self.period)

    @cached_property
    def waits_for_filter(self) -> bool:
        """Whether the policy observes something that only the estimator's filter gives, such as the base's velocity."""
        return any(term.term in FILTERED_TERMS for term in self.file.policy.terms)

    @cached_property
    def scan_term(self) -> Term | None:
        """The height scan, if the policy sees the ground."""
        return next((term for term in self.file.policy.terms if term.grid), None)

    @property
    def sees(self) -> bool:
        return self.scan_term is not None

    @property
    def stands_still(self) -> bool:
        """Whether the policy may stop stepping at a zero command."""
        policy = self.file.policy
        clock_can_stop = policy.standing_phase_rad is not None or policy.clock_off_below is not None
        observes_moving = any(term.term == "moving" for term in policy.terms)
        return clock_can_stop or bool(policy.switch) or not policy.clocked or observes_moving

    @cached_property
    def feet(self) -> tuple[Foot, Foot]:
        """The left and the right. What the file leaves out is found in the description."""
        given = (self.file.feet.left, self.file.feet.right) if self.file.feet else ()
        if given and all(foot.sole_m for foot in given):
            return given

        from biped_adapt.robot.feet import find_feet  # which loads MuJoCo

        pose = {joint.name: joint.default_rad for joint in self.file.joints}
        links = [foot.link for foot in given]
        found = find_feet(self.description_path, pose, self.file.fixed_joints, links)
        feet = [Foot(link=link, sole_m=sole) for link, sole in found]
        for side, foot in enumerate(given):
            if foot.sole_m:
                feet[side] = foot
        left, right = feet
        return left, right

    @property
    def action_joints(self) -> list[str]:
        """The names of the joints that the policy commands, in the order of its actions."""
        return self.file.policy.action_joints or self.joint_names

    @cached_property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.file.joints]

    @cached_property
    def commanded(self) -> Array:
        """(J,) the joints that the policy commands."""
        return np.isin(self.joint_names, self.action_joints)

    @cached_property
    def hands(self) -> list["Hand"]:
        """All that can hold a load, whoever moves their arms."""
        from biped_adapt.robot.hands import find_hands  # which loads Pinocchio

        return find_hands(self)

    @cached_property
    def arms(self) -> dict[str, Arm]:
        """The free arms, which a user may drive, by side.

        They are those that the file lists. If it lists none, they are those that the policy leaves alone, or whose
        reference it observes.
        """
        listed = self.file.listed_arms
        if listed:
            return {hand.side: hand.arm for hand in self.hands[: len(listed)]}

        free_joints = set(self.joint_names) - set(self.action_joints)
        for term in self.file.policy.terms:
            if term.term == ARM_REFERENCE:
                free_joints.update(term.joints or ())
        if not free_joints:
            return {}  # without loading the description, as `hands` would
        return {hand.side: hand.arm for hand in self.hands if free_joints.issuperset(hand.arm.joints)}

    @property
    def arm(self) -> Arm:
        """The first free one."""
        if not self.arms:
            raise FileError(self.path, self.why_no_arm)
        return next(iter(self.arms.values()))

    @property
    def why_no_arm(self) -> str:
        if self.hands:
            return "has no free arm: its policy moves the arms. To drive them all the same, list them under arms"
        return "has no arm; the shipped strider_arm and falcon_g1 have arms"

    @cached_property
    def in_arm(self) -> Array:
        """(J,) the joints of the free arms."""
        return np.isin(self.joint_names, [name for arm in self.arms.values() for name in arm.joints])

    @cached_property
    def arm_joint_names(self) -> list[str]:
        return [name for name, free in zip(self.joint_names, self.in_arm, strict=True) if free]

    @property
    def observes_arm_reference(self) -> bool:
        return any(term.term == ARM_REFERENCE for term in self.file.policy.terms)

    @property
    def knows_arm_pose(self) -> bool:
        """Whether the policy sees where the free arms are put, and so may have learned to balance with them."""
        if self.observes_arm_reference:
            return True

        observed: set[str] = set()
        for term in self.file.policy.terms:
            if term.term == "joint_position":
                observed |= set(term.joints or self.joint_names) - set(term.zeroed_joints)
        only_observed = observed - set(self.action_joints)
        return not only_observed.isdisjoint(self.arm_joint_names)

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

    @cached_property
    def driven_kp(self) -> Array:
        """For a free arm that is driven without the policy."""
        return np.array([joint.driven_kp or joint.kp for joint in self.file.joints])

    @cached_property
    def driven_kd(self) -> Array:
        return np.array([joint.driven_kd or joint.kd for joint in self.file.joints])

    @property
    def imu_frame(self) -> str:
        """The name of the IMU's frame in ROS: that of its link, unless it is shifted or turned against that."""
        has_own_frame = any(self.file.imu_position_m) or any(self.file.imu_rpy_deg)
        return f"{self.file.imu_link}_imu" if has_own_frame else self.file.imu_link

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
        return as_onnx(self.existing("policy", self.file.policy.file))

    def existing(self, kind: str, written: str) -> Path:
        """Resolves a path as it is `written` in the profile. Raises unless there is such a file."""
        path = resolve(written, self.path)
        if not path.is_file():
            raise FileError(path, f"no such {kind} file (named in {self.path})")
        return path


def load_profile(robot: str | Path) -> Profile:
    """Load a shipped profile by name, or any profile by path."""
    path = find_config("robot", robot)
    return Profile(path, read_yaml(path, ProfileFile))
