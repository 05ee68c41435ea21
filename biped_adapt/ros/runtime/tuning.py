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
    """Any object whose `params` can be replaced between two steps."""

    params: Any


def _descriptor(entry: Declaration, constraint: str) -> ParameterDescriptor:
    range_in_words = entry.range if entry.low is None else ""
    # Dynamic typing lets `2` through for a real. With `read_only`, loading a dump would fail on unchanged values.
    descriptor = ParameterDescriptor(
        type=Parameter.Type.from_parameter_value(entry.default).value,
        description=f"{entry.description} [{entry.unit}]" if entry.unit else entry.description,
        additional_constraints="; ".join(text for text in (range_in_words, constraint) if text),
        dynamic_typing=True,
    )
    if entry.low is not None and entry.high is not None and isinstance(entry.default, float):
        # Humble refuses an integer here.
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(entry.low), to_value=float(entry.high))]
    elif entry.low is not None:
        descriptor.integer_range = [IntegerRange(from_value=entry.low, to_value=entry.high, step=1)]
    return descriptor


def declare(node: Node, schema: type[P], constraint: str = "") -> P:
    """Declare the schema's fields as ROS parameters. Returns the values that the node was started with."""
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


def _with_changes(params: Parameters, changes: dict[str, Any]) -> Parameters:
    """A validated copy, with those of the changes that are among its fields."""
    return params.model_validate({name: changes.get(name, value) for name, value in params}, strict=True)


class Tuning:
    """Passes changed parameters on to the `tunables`: at once, or in a walk along a ramp of `RAMP_S`.

    `restructure` is given the changed ones of the `structural` parameters, and raises if it cannot take them.
    """

    def __init__(
        self,
        node: Node,
        log: BackgroundLog,
        structural: Parameters,
        tunables: Sequence[Tunable],
        restructure: Callable[[dict[str, Any]], None],
    ) -> None:
        self._log = log
        self._tunables = tunables
        self._restructure = restructure
        for tunable in tunables:
            tunable.params = declare(node, type(tunable.params))
        self._structural = structural
        self._targets: list[Parameters] = [tunable.params for tunable in tunables]
        self._ramp_starts: list[Parameters] | None = None  # None unless a ramp is under way
        self._ramp_start_stamp: int | None = None
        self._walking = False

        if hasattr(node, "add_pre_set_parameters_callback"):  # since Iron
            node.add_pre_set_parameters_callback(self._integers_as_reals)
        node.add_on_set_parameters_callback(self._on_parameters)

    def see_mode(self, walking: bool) -> None:
        self._walking = walking
        if not walking:
            self._move_ramp_to(1.0)

    def advance(self, stamp: int) -> None:
        """Move a ramp on to the stamp of the node's step."""
        if self._ramp_starts is None:
            return
        if self._ramp_start_stamp is None:
            self._ramp_start_stamp = stamp
        elapsed_s = abs(stamp - self._ramp_start_stamp) * 1e-9
        self._move_ramp_to(min(elapsed_s / RAMP_S, 1.0))

    def _move_ramp_to(self, share: float) -> None:
        if self._ramp_starts is None:
            return
        for tunable, start, target in zip(self._tunables, self._ramp_starts, self._targets, strict=True):
            tunable.params = part_way(start, target, share)
        if share >= 1:
            self._ramp_starts = None

    def _values(self) -> dict[str, Any]:
        """Every parameter as it was last set, wherever its ramp is."""
        return {name: value for params in (self._structural, *self._targets) for name, value in params}

    def _integers_as_reals(self, changes: list[Parameter]) -> list[Parameter]:
        values = self._values()

        def converted(change: Parameter) -> Parameter:
            if isinstance(values.get(change.name), float) and type(change.value) is int:
                return Parameter(change.name, value=float(change.value))
            return change

        return [converted(change) for change in changes]

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        """Apply all of the changes or none."""
        before = self._values()
        try:
            self._accept({change.name: change.value for change in changes})
        except (ValidationError, BipedAdaptError) as error:
            reason = describe(error) if isinstance(error, ValidationError) else str(error)
            self._log.warning(f"refused: {reason}")
            return SetParametersResult(successful=False, reason=reason)

        after = self._values()
        changed = [f"{name} from {before[name]} to {after[name]}" for name in after if after[name] != before[name]]
        if changed:
            self._log.info(f"set {', '.join(changed)}")
            self._ramp_starts = [tunable.params for tunable in self._tunables]
            self._ramp_start_stamp = None
            self._move_ramp_to(0.0 if self._walking else 1.0)
        return SetParametersResult(successful=True)

    def _accept(self, changes: dict[str, Any]) -> None:
        """Make them the new targets, or raise and change nothing."""
        structural = _with_changes(self._structural, changes)
        targets = [_with_changes(target, changes) for target in self._targets]

        restructured = {name: value for name, value in structural if value != getattr(self._structural, name)}
        if restructured:
            if self._walking:
                raise BipedAdaptError(f"{next(iter(restructured))} is structural, and cannot change while walking")
            self._restructure(restructured)
        self._structural = structural
        self._targets = targets
