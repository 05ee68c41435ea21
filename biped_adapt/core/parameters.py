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
RAMP_S = 1.0  # over which a change to `ramped` parameters is spread


def part_way(start: P, goal: P, share: float) -> P:
    """The parameters at a `share`, from 0 to 1, of the ramp from `start` to `goal`.

    Only the floats of a `ramped` set are interpolated. Everything else has its new value at once.
    """
    if share >= 1 or not goal.ramped:
        return goal

    interpolated = {}
    for name, old in start:
        if isinstance(old, float):
            interpolated[name] = old + share * (getattr(goal, name) - old)
    return goal.model_copy(update=interpolated)


def parameter(default: T, description: str, unit: str = "", low: float | None = None, high: float | None = None) -> T:
    """Declares a field of a `Parameters` class. `low` and `high` are inclusive."""
    field: Any = Field(default, description=description, ge=low, le=high, json_schema_extra={"unit": unit})
    return field


@dataclass(frozen=True)
class Declaration:
    """All that is declared about one parameter, for ROS's descriptor and for the reference page."""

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
        if self.choices:
            return " or ".join(self.choices)
        return "true or false" if isinstance(self.default, bool) else "any text"


def declarations(schema: type[Parameters]) -> Iterator[Declaration]:
    for name, field in schema.model_fields.items():
        low = None
        high = None
        for constraint in field.metadata:
            low = getattr(constraint, "ge", low)
            high = getattr(constraint, "le", high)

        extra: Any = field.json_schema_extra
        unit = extra["unit"]
        is_number = low is not None or high is not None
        if is_number and not unit:
            unit = "no unit"

        choices = get_args(field.annotation)
        yield Declaration(name, field.default, field.description or "", unit, low, high, choices)
