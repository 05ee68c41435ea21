"""The part of a profile that says what a policy observes and commands. `docs/files.md` explains the keys."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from biped_adapt.robot.userfile import Section

TermName = Literal[
    "linear_velocity", "angular_velocity", "gravity", "roll_pitch", "command",
    "joint_position", "joint_velocity", "last_action", "phase_sin", "phase_cos", "constant",
]  # fmt: skip
JOINT_TERMS, CLOCK_TERMS = ("joint_position", "joint_velocity"), ("phase_sin", "phase_cos")
_ONLY_FOR = {
    "joints": JOINT_TERMS,
    "zeroed_joints": JOINT_TERMS,
    "absolute": ("joint_position",),
    "offsets_rad": CLOCK_TERMS,
    "values": ("constant",),
}
USUAL_STRIDE_S = 0.8

Numbers = Annotated[
    list[float], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), Field(min_length=1)
]
Names = Annotated[list[str], Field(min_length=1)]
Frames = Annotated[int, Field(ge=1, le=500)]


class Term(Section):
    term: TermName
    scale: Numbers = [1.0]
    clip: tuple[float, float] | None = None
    history_length: Frames | None = None
    joints: Names | None = None
    zeroed_joints: list[str] = []
    absolute: bool = False
    offsets_rad: Numbers = [0.0]
    values: Numbers = [0.0]

    @model_validator(mode="after")
    def _keys_fit_the_term(self) -> "Term":
        for key, terms in _ONLY_FOR.items():
            if key in self.model_fields_set and self.term not in terms:
                raise ValueError(f"{key} is only for {' and '.join(terms)}")
        if self.clip is not None and self.clip[0] >= self.clip[1]:
            raise ValueError("clip is [lowest, highest]")
        return self


class History(Section):
    """Nothing has a default: a history of the right width and the wrong order fails silently."""

    length: Frames
    layout: Literal["by_term", "by_time"]
    order: Literal["oldest_first", "newest_first"]
    fill: Literal["first", "zeros"]


class PolicySection(Section):
    file: str
    new_column: Annotated[float, Field(ge=0, le=1)] | None = None
    period_s: Annotated[float, Field(ge=0.002, le=0.1)]
    stride_s: Annotated[float, Field(ge=0.2, le=3.0)] = USUAL_STRIDE_S
    action_joints: Names | None = None
    action_scale: Numbers
    action_offset_rad: Numbers | None = None
    action_clip: PositiveFloat | None = None
    target_clip_rad: list[tuple[float, float]] | None = None
    observation: Annotated[list[Term], Field(min_length=1)]
    observation_clip: PositiveFloat | None = None
    history: History | None = None
    standing_phase_rad: float | None = None
    clock_off_below: PositiveFloat | None = None

    @property
    def clocked(self) -> bool:
        return any(term.term in CLOCK_TERMS for term in self.observation)

    @model_validator(mode="after")
    def _consistent(self) -> "PolicySection":
        if self.clocked and "stride_s" not in self.model_fields_set:
            raise ValueError("a policy with a gait clock needs stride_s, the clock's period")
        if self.stride_s < 4 * self.period_s:
            raise ValueError("stride_s must be at least four times period_s")
        if any(term.history_length for term in self.observation) and getattr(self.history, "layout", "") != "by_term":
            raise ValueError("a term's history_length needs a history with the layout by_term")
        if any(low >= high for low, high in self.target_clip_rad or []):
            raise ValueError("each entry of target_clip_rad is [lowest, highest]")
        return self

    def width(self, term: Term, joints: int) -> int:
        """Of one frame of a term, on a robot with that many joints."""
        if term.term in JOINT_TERMS:
            return len(term.joints or range(joints))
        if term.term in CLOCK_TERMS:
            return len(term.offsets_rad)
        sizes = {"last_action": len(self.action_joints or range(joints)), "constant": len(term.values), "roll_pitch": 2}
        return sizes.get(term.term, 3)

    def frames(self, term: Term) -> int:
        return term.history_length or (self.history.length if self.history else 1)
