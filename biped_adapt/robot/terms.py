"""The terms that a network's input is made of. `docs/files.md` explains them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from biped_adapt.core.userfile import Section, require_known
from biped_adapt.robot.signals import AXES

TermName = Literal[
    "linear_velocity", "angular_velocity", "gravity", "roll_pitch", "euler", "accelerometer", "foot_contact",
    "command", "joint_position", "joint_velocity", "last_action", "last_target", "phase_sin", "phase_cos",
    "arm_reference", "moving", "height_scan", "constant", "network", "python",
]  # fmt: skip
ARM_REFERENCE = "arm_reference"
HEIGHT_SCAN = "height_scan"
MOST_SCAN_POINTS = 2500
_FEWEST_SCAN_POINTS = 3  # along each axis

JOINT_TERMS = ("joint_position", "joint_velocity", ARM_REFERENCE)
CLOCK_TERMS = ("phase_sin", "phase_cos")
FRAMED_TERMS = ("linear_velocity", "angular_velocity", "gravity", "roll_pitch", "euler")
"""Those that may be taken in another frame than the base's."""
FILTERED_TERMS = ("linear_velocity", "accelerometer", "foot_contact", "python")
"""Those that are known only once the estimator has run."""
PARTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("linear_velocity", "angular_velocity", "gravity", "accelerometer"), ("x", "y", "z")),
    "roll_pitch": ("roll", "pitch"),
    "euler": ("roll", "pitch", "yaw"),
    "foot_contact": ("left", "right"),
    "command": AXES,
}
"""The names of each term's components, from which its `parts` may choose."""

# By optional key, the terms that may have it.
_ONLY_FOR = {
    "frame": (*FRAMED_TERMS, HEIGHT_SCAN),
    "grid": (HEIGHT_SCAN,),
    "parts": tuple(PARTS),
    "joints": JOINT_TERMS,
    "zeroed_joints": JOINT_TERMS,
    "absolute": ("joint_position", ARM_REFERENCE),
    "steps_ago": ("last_action",),
    "offsets_rad": CLOCK_TERMS,
    "values": ("constant",),
    "name": ("network", "python"),
    "size": ("network", "python"),
}

Numbers = Annotated[
    list[float], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), Field(min_length=1)
]
Names = Annotated[list[str], Field(min_length=1)]
Length = Annotated[float, Field(gt=0, le=10)]
Frames = Annotated[int, Field(ge=1, le=500)]


class Grid(Section):
    """The points of a height scan, in the frame of its link turned level. They run from back right to front left."""

    size_m: tuple[Length, Length]
    resolution_m: Annotated[float, Field(ge=0.01, le=1)]
    center_m: tuple[float, float] = (0.0, 0.0)
    order: Literal["x_fastest", "y_fastest"] = "x_fastest"

    @property
    def counts(self) -> tuple[int, int]:
        """Along x and y. As in Isaac Lab, they start at the back right corner and may end short of the other."""
        along_x, along_y = (int(size / self.resolution_m + 1e-6) + 1 for size in self.size_m)
        return along_x, along_y

    @model_validator(mode="after")
    def _is_a_grid(self) -> "Grid":
        along_x, along_y = self.counts
        if min(along_x, along_y) < _FEWEST_SCAN_POINTS or along_x * along_y > MOST_SCAN_POINTS:
            fewest = f"{_FEWEST_SCAN_POINTS} by {_FEWEST_SCAN_POINTS}"
            raise ValueError(f"has {along_x} by {along_y} points; it needs {fewest} to {MOST_SCAN_POINTS} in all")
        return self


class Term(Section):
    """One quantity in a network's input, and how it is picked, offset, scaled and clipped."""

    term: TermName
    frame: str | None = None
    grid: Grid | None = None
    parts: Names | None = None
    offset: Numbers = [0.0]
    scale: Numbers = [1.0]
    clip: tuple[float, float] | None = None
    history_length: Frames | None = None
    joints: Names | None = None
    zeroed_joints: list[str] = []
    absolute: bool = False
    steps_ago: Frames = 1
    offsets_rad: Numbers = [0.0]
    values: Numbers = [0.0]
    name: str = ""
    size: Annotated[int, Field(ge=0, le=4096)] = 0

    @model_validator(mode="after")
    def _keys_fit_the_term(self) -> "Term":
        for key, terms in _ONLY_FOR.items():
            if key in self.model_fields_set and self.term not in terms:
                raise ValueError(f"{key} is only for {' and '.join(terms)}")
        if self.clip is not None and self.clip[0] >= self.clip[1]:
            raise ValueError("clip is [lowest, highest]")
        if self.term in _ONLY_FOR["name"] and not (self.name and self.size):
            raise ValueError(f"a {self.term} term needs a name and a size")
        if self.term == HEIGHT_SCAN and self.grid is None:
            raise ValueError("a height_scan term needs its grid")
        if self.term == ARM_REFERENCE and not self.joints:
            raise ValueError("an arm_reference term needs its joints")
        if self.term == "python" and not self.name.rpartition(":")[0].endswith(".py"):
            raise ValueError("a python term's name is FILE.py:FUNCTION")
        if self.parts and self.term != "command":  # whose parts may be extra commands, which `PolicySection` knows
            require_known("part", self.parts, PARTS[self.term])
        return self


class History(Section):
    """Nothing has a default: a history of the right width and the wrong order fails silently."""

    length: Frames
    layout: Literal["by_term", "by_time"]
    order: Literal["oldest_first", "newest_first"]
    fill: Literal["first", "zeros"]


class Inputs(Section):
    """A network, and what it is given."""

    file: str
    state: dict[str, str] = {}
    observation: Annotated[list[Term], Field(min_length=1)]
    observation_clip: Annotated[float, Field(gt=0)] | None = None
    history: History | None = None

    @model_validator(mode="after")
    def _lengths_have_a_history(self) -> "Inputs":
        is_by_term = self.history is not None and self.history.layout == "by_term"
        if any(term.history_length for term in self.observation) and not is_by_term:
            raise ValueError("a term's history_length needs a history with the layout by_term")
        return self

    def frames(self, term: Term) -> int:
        """How many steps of that term the network is given."""
        if term.history_length:
            return term.history_length
        return self.history.length if self.history else 1
