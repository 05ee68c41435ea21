"""How a tunable value is declared. The ROS descriptor, validation and the reference follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import Field

from biped_adapt.robot.userfile import Section

T = TypeVar("T")


class Parameters(Section):
    """A frozen set of values. To tune an algorithm, give it another set."""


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

    @property
    def range(self) -> str:
        return "" if self.low is None else f"{self.low:g} to {self.high:g}"


def declarations(schema: type[Parameters]) -> Iterator[Declaration]:
    for name, field in schema.model_fields.items():
        bounds = {key: getattr(rule, key) for rule in field.metadata for key in ("ge", "le") if hasattr(rule, key)}
        extra: Any = field.json_schema_extra
        yield Declaration(
            name, field.default, field.description or "", extra["unit"], bounds.get("ge"), bounds.get("le")
        )
