"""How a tunable value is declared. The ROS descriptor, validation and the reference follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, get_args

from pydantic import Field

from biped_adapt.core.userfile import Section

T = TypeVar("T")


class Parameters(Section):
    """A frozen set of values. To tune an algorithm, give it another set."""

    ramped: ClassVar[bool] = False
    """Whether a change to a real value is spread over `RAMP_S` while the robot walks."""


P = TypeVar("P", bound=Parameters)
RAMP_S = 1.0


def part_way(start: P, goal: P, share: float) -> P:
    """What is not ramped has its new value at once."""
    if share >= 1 or not goal.ramped:
        return goal
    reals = {name: old + share * (getattr(goal, name) - old) for name, old in start if isinstance(old, float)}
    return goal.model_copy(update=reals)


def parameter(default: T, description: str, unit: str = "", low: float | None = None, high: float | None = None) -> T:
    field: Any = Field(default, description=description, ge=low, le=high, json_schema_extra={"unit": unit})
    return field


@dataclass(frozen=True)
class Declaration:
    name: str
    default: Any
    description: str
    unit: str
    low: float | None
    high: float | None
    choices: tuple[str, ...]

    @property
    def range(self) -> str:
        if self.low is not None:
            return f"{self.low:.10g} to {self.high:.10g}"
        return " or ".join(self.choices) or ("true or false" if isinstance(self.default, bool) else "any text")


def declarations(schema: type[Parameters]) -> Iterator[Declaration]:
    for name, field in schema.model_fields.items():
        bounds = {key: getattr(rule, key) for rule in field.metadata for key in ("ge", "le") if hasattr(rule, key)}
        extra: Any = field.json_schema_extra
        unit = extra["unit"] or ("no unit" if bounds else "")
        low = bounds.get("ge")
        high = bounds.get("le")
        yield Declaration(name, field.default, field.description or "", unit, low, high, get_args(field.annotation))
