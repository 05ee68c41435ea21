"""A node's ROS parameters: declared from their schemas, checked as a whole, ramped in and logged."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from pydantic import ValidationError
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.parameters import RAMP_S, Declaration, Parameters, declarations, part_way
from biped_adapt.core.userfile import describe
from biped_adapt.ros.runtime.log import BackgroundLog

P = TypeVar("P", bound=Parameters)


class Tunable(Protocol):
    params: Any


def _descriptor(entry: Declaration, constraint: str) -> ParameterDescriptor:
    # Dynamic typing lets `2` through for a real. With `read_only`, loading a dump would fail on unchanged values.
    descriptor = ParameterDescriptor(
        type=Parameter.Type.from_parameter_value(entry.default).value,
        description=f"{entry.description} [{entry.unit}]" if entry.unit else entry.description,
        additional_constraints="; ".join(filter(None, [entry.range if entry.low is None else "", constraint])),
        dynamic_typing=True,
    )
    if entry.low is not None and entry.high is not None and isinstance(entry.default, float):
        ends = {"from_value": float(entry.low), "to_value": float(entry.high)}  # Humble refuses an integer here
        descriptor.floating_point_range = [FloatingPointRange(**ends)]
    elif entry.low is not None:
        descriptor.integer_range = [IntegerRange(from_value=entry.low, to_value=entry.high, step=1)]
    return descriptor


def declare(node: Node, schema: type[P], constraint: str = "") -> P:
    """Returns the values that the node was started with."""
    try:
        values = {
            entry.name: node.declare_parameter(entry.name, entry.default, _descriptor(entry, constraint)).value
            for entry in declarations(schema)
        }
        return schema.model_validate(values, strict=True)
    except ParameterException as error:
        raise BipedAdaptError(f"{node.get_name()}: {error.args[-1]}") from None
    except ValidationError as error:
        raise BipedAdaptError(f"{node.get_name()}: {describe(error)}") from None


class Tuning:
    """`restructure` is given the changed structural parameters, and raises if it cannot take them."""

    def __init__(
        self,
        node: Node,
        log: BackgroundLog,
        structure: Parameters,
        tunables: Sequence[Tunable],
        restructure: Callable[[dict[str, Any]], None],
    ) -> None:
        self._log = log
        self._tunables = tunables
        self._restructure = restructure
        for tunable in tunables:
            tunable.params = declare(node, type(tunable.params))
        self._goals = [structure, *(tunable.params for tunable in tunables)]
        self._ramp_from: list[Parameters] | None = None
        self._ramp_since: int | None = None
        self._walking = False
        if hasattr(node, "add_pre_set_parameters_callback"):  # since Iron
            node.add_pre_set_parameters_callback(self._as_reals)
        node.add_on_set_parameters_callback(self._on_parameters)

    def see_mode(self, walking: bool) -> None:
        self._walking = walking
        if not walking:
            self._apply(1.0)

    def advance(self, stamp: int) -> None:
        """Move a ramp on to the stamp of the node's step."""
        if self._ramp_from is not None:
            self._ramp_since = stamp if self._ramp_since is None else self._ramp_since
            self._apply(min(abs(stamp - self._ramp_since) * 1e-9 / RAMP_S, 1.0))

    def _apply(self, share: float) -> None:
        if self._ramp_from is not None:
            for tunable, start, goal in zip(self._tunables, self._ramp_from, self._goals[1:], strict=True):
                tunable.params = part_way(start, goal, share)
            self._ramp_from = self._ramp_from if share < 1 else None

    def _current(self) -> dict[str, Any]:
        return {name: value for goal in self._goals for name, value in goal}

    def _as_reals(self, changes: list[Parameter]) -> list[Parameter]:
        reals = {name for name, value in self._current().items() if isinstance(value, float)}
        return [
            Parameter(each.name, value=float(each.value)) if each.name in reals and type(each.value) is int else each
            for each in changes
        ]

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        """Apply all of the changes or none."""
        before = self._current()
        asked = {change.name: change.value for change in changes}
        try:
            goals = [
                goal.model_validate({name: asked.get(name, value) for name, value in goal}, strict=True)
                for goal in self._goals
            ]
            if structural := {name: value for name, value in goals[0] if value != before[name]}:
                if self._walking:
                    raise BipedAdaptError(f"{next(iter(structural))} is structural, and cannot change while walking")
                self._restructure(structural)
        except (ValidationError, BipedAdaptError) as error:
            reason = describe(error) if isinstance(error, ValidationError) else str(error)
            self._log.warning(f"refused: {reason}")
            return SetParametersResult(successful=False, reason=reason)
        self._goals = goals
        if news := [f"{n} from {before[n]} to {value}" for n, value in self._current().items() if value != before[n]]:
            self._log.info(f"set {', '.join(news)}")
            self._ramp_from = [tunable.params for tunable in self._tunables]
            self._ramp_since = None
            self._apply(0.0 if self._walking else 1.0)
        return SetParametersResult(successful=True)
