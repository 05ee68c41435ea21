"""The part of a profile that says what a policy observes and commands. `docs/files.md` explains the keys."""

import math
from collections.abc import Mapping
from typing import Annotated

from pydantic import Discriminator, Field, PositiveFloat, StringConstraints, Tag, model_validator

from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.core.userfile import Section, require_known
from biped_adapt.robot.signals import AXES
from biped_adapt.robot.terms import CLOCK_TERMS, JOINT_TERMS, PARTS, Inputs, Names, Numbers, Term

USUAL_STRIDE_S = 0.8  # assumed for a policy without a gait clock, if the profile gives none
CADENCE = "cadence"  # the extra command that drives the gait clock, in strides a second
SPEED = "command"  # in a switch: the norm of the velocity command
_UNBOUNDED = 1e3  # stands for an extra command's missing bound, since a file's numbers must be finite
_CADENCE_TOLERANCE = 0.01  # relative

ActionClip = Annotated[
    Annotated[PositiveFloat, Tag("number")] | Annotated[list[tuple[float, float]], Field(min_length=1), Tag("pairs")],
    Discriminator(lambda value: "pairs" if isinstance(value, list) else "number"),
]
"""One bound for both directions, or `[lowest, highest]` for each action."""


class ExtraCommand(Section):
    """A command that the policy takes besides the velocity, such as the base's height."""

    default: float
    min: float = -_UNBOUNDED
    max: float = _UNBOUNDED

    @property
    def has_range(self) -> bool:
        return -_UNBOUNDED < self.min < self.max < _UNBOUNDED

    @model_validator(mode="after")
    def _holds_its_default(self) -> "ExtraCommand":
        if not self.min <= self.default <= self.max:
            raise ValueError("needs min <= default <= max")
        return self


class Switch(Section):
    """Another network, which acts in place of the main one while the command `when` is `below` a value."""

    file: str
    state: dict[str, str] = {}
    when: str = SPEED
    below: float


class PolicySection(Inputs):
    new_column: Annotated[float, Field(ge=0, le=1)] | None = None
    period_s: Annotated[float, Field(ge=0.002, le=0.1)]
    stride_s: Annotated[float, Field(ge=0.2, le=3.0)] = USUAL_STRIDE_S
    action_joints: Names | None = None
    action_scale: Numbers
    action_offset_rad: Numbers | None = None
    action_clip: ActionClip | None = None
    target_clip_rad: list[tuple[float, float]] | None = None
    target_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    target_rate_rad_s: PositiveFloat | None = None
    standing_phase_rad: float | None = None
    clock_off_below: PositiveFloat | None = None
    extra_commands: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")], ExtraCommand] = {}
    networks: dict[str, Inputs] = {}
    switch: list[Switch] = []

    @property
    def terms(self) -> list[Term]:
        """Of every network."""
        return [term for inputs in (*self.networks.values(), self) for term in inputs.observation]

    @property
    def action_bounds(self) -> list[tuple[float, float]] | None:
        """`action_clip` as (lowest, highest): one pair for all actions, or one for each."""
        if isinstance(self.action_clip, list) or self.action_clip is None:
            return self.action_clip
        return [(-self.action_clip, self.action_clip)]

    @property
    def default_extras(self) -> dict[str, float]:
        return {name: extra.default for name, extra in self.extra_commands.items()}

    def require_extras(self, values: Mapping[str, float]) -> None:
        """Raises unless each is one of the policy's extra commands, and within its range."""
        for name, value in values.items():
            if name not in self.extra_commands:
                raise BipedAdaptError(unknown("extra command", name, self.extra_commands))
            extra = self.extra_commands[name]
            if not extra.min <= value <= extra.max:
                raise BipedAdaptError(f"{name} is {value:g}, beyond {extra.min:g} to {extra.max:g}")

    @property
    def varied_commands(self) -> list[str]:
        """The extra commands that `prepare` trains over: those with a range, but for the one that sets the stride."""
        return [name for name, extra in self.extra_commands.items() if extra.has_range and name != CADENCE]

    @property
    def clocked(self) -> bool:
        """Whether the policy observes a gait clock."""
        return any(term.term in CLOCK_TERMS for term in self.terms)

    @model_validator(mode="after")
    def _consistent(self) -> "PolicySection":
        if self.clocked and "stride_s" not in self.model_fields_set:
            raise ValueError("a policy with a gait clock needs stride_s, the clock's period")
        if self.stride_s < 4 * self.period_s:
            raise ValueError("stride_s must be at least four times period_s")

        for key in ("action_clip", "target_clip_rad"):
            bounds = getattr(self, key)
            if isinstance(bounds, list) and any(low >= high for low, high in bounds):
                raise ValueError(f"each entry of {key} is [lowest, highest]")

        scans = {(term.frame, term.grid) for term in self.terms if term.grid}
        if len(scans) > 1:
            raise ValueError("all height_scan terms must have the same frame and grid")

        cadence = self.extra_commands.get(CADENCE)
        if cadence is not None and abs(cadence.default * self.stride_s - 1) > _CADENCE_TOLERANCE:
            raise ValueError(f"{CADENCE} drives the gait clock, so its default must be 1 / stride_s")
        return self

    @model_validator(mode="after")
    def _names_are_known(self) -> "PolicySection":
        extras = list(self.extra_commands)
        reserved = {*AXES, SPEED} & {*extras}
        if reserved:
            raise ValueError(f"an extra command cannot be called {min(reserved)}")

        for term in self.terms:
            if term.term == "command":
                require_known("command", term.parts or (), [*AXES, *extras])
        require_known("command", [switch.when for switch in self.switch], [SPEED, *extras])

        # The networks run in order, the main one last. Each may read those before it.
        for index, inputs in enumerate((*self.networks.values(), self)):
            read = [term.name for term in inputs.observation if term.term == "network"]
            require_known("earlier network", read, list(self.networks)[:index])
        return self

    def width(self, term: Term, joints: int) -> int:
        """How many numbers one frame of a term has, on a robot with that many joints."""
        if term.term in JOINT_TERMS:
            return len(term.joints) if term.joints else joints
        if term.term in ("last_action", "last_target"):
            return len(self.action_joints) if self.action_joints else joints
        if term.grid is not None:
            return math.prod(term.grid.counts)
        if term.term in PARTS:
            return len(term.parts or PARTS[term.term])
        if term.term in CLOCK_TERMS:
            return len(term.offsets_rad)
        return term.size or len(term.values)
