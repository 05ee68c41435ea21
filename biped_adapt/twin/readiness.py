"""Whether a policy's training ranges cover the robot that it is about to run on.

A readiness file gives the *ranges* over which each axis was randomized in training, *probes* (settings that should lie
inside them), and the *real* robot. A policy is ready if every probe is inside, the real robot keeps a margin from each
edge, and it is nominal on the axes that were never randomized.
"""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, NonNegativeFloat, ValidationInfo, field_validator

from biped_adapt.core.errors import unknown
from biped_adapt.core.resources import resolve
from biped_adapt.core.userfile import Section, read_mapping, read_yaml
from biped_adapt.sim.scenario import Scenario
from biped_adapt.twin.axes import ALIASES, AXES, LEG_STRENGTHS, MAP_AXES, from_scenario, to_scenario

READINESS_VERSION = 1
DEFAULT_MARGIN = 0.05  # in the axis's own unit
_DECIMALS = 9  # to which distances are rounded, so that floating-point error cannot flip a boundary
# The strength of all motors and that of a leg are the same mismatch, so either stands in for the other.
_EQUIVALENT_AXES = {
    "motor_strength": LEG_STRENGTHS,
    "left_leg_strength": ("motor_strength",),
    "right_leg_strength": ("motor_strength",),
}

Setting = dict[str, float]
"""A value for each of some axes."""


def _known_axis(name: str) -> str:
    if name not in AXES and name not in ALIASES:
        raise ValueError(unknown("axis", name, [*AXES, *ALIASES]))
    return name


def _ordered(edges: tuple[float, float]) -> tuple[float, float]:
    if edges[0] > edges[1]:
        raise ValueError(f"a range is [low, high], and {edges[0]:g} is above {edges[1]:g}")
    return edges


AxisName = Annotated[str, AfterValidator(_known_axis)]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]


def _with_axis_names(setting: Any, info: ValidationInfo) -> Any:
    """A file may give a setting as a list, in the order of its ranges."""
    if not isinstance(setting, list):
        return setting
    names = list(info.data.get("ranges", ()))
    if len(setting) != len(names):
        raise ValueError(f"a setting that is a list needs {len(names)} values, one for each range")
    return dict(zip(names, setting, strict=True))


class ReadinessFile(Section):
    version: Annotated[int, Field(ge=1, le=READINESS_VERSION)] = READINESS_VERSION
    ranges: Annotated[dict[AxisName, Range], Field(min_length=1)]
    margins: dict[AxisName, NonNegativeFloat] = {}
    probes: list[dict[AxisName, float]] = []
    real: dict[AxisName, float] | None = None

    @field_validator("probes", mode="before")
    @classmethod
    def _read_probes(cls, given: Any, info: ValidationInfo) -> Any:
        if given is None:
            return []
        if isinstance(given, list):
            return [_with_axis_names(probe, info) for probe in given]
        return given

    @field_validator("real", mode="before")
    @classmethod
    def _read_real(cls, given: Any, info: ValidationInfo) -> Any:
        """A twin, or the path of one, is left for `load_plan` to read."""
        is_path = isinstance(given, str)
        is_twin = isinstance(given, dict) and "identified" in given
        if is_path or is_twin:
            return None
        return _with_axis_names(given, info)

    @field_validator("ranges", "margins", "probes", "real")
    @classmethod
    def _refuse_an_axis_under_two_names(cls, given: Any) -> Any:
        mappings = given if isinstance(given, list) else [given or {}]
        for by_axis in mappings:
            for alias, name in ALIASES.items():
                if alias in by_axis and name in by_axis:
                    raise ValueError(f"{alias} and {name} are the same axis")
        return given


class _WithTwin(BaseModel):
    """The same file, when `real` is a whole twin."""

    real: Scenario


def _without_aliases(by_axis: dict[str, Any]) -> dict[str, Any]:
    return {ALIASES.get(name, name): value for name, value in by_axis.items()}


@dataclass(frozen=True)
class Plan:
    """A readiness file, with each axis under its full name."""

    ranges: dict[str, tuple[float, float]]
    margins: Setting
    probes: list[Setting]
    real: Setting | None
    twin: Scenario | None
    labels: dict[str, str]  # from the full name of each range to the name that the file gave it

    def real_scenario(self) -> Scenario | None:
        if self.twin is not None:
            return self.twin
        if self.real is not None:
            return to_scenario(self.real)
        return None


def load_plan(path: Path, twin_path: Path | None = None) -> Plan:
    """`twin_path` takes the place of the file's `real`."""
    file = read_yaml(path, ReadinessFile)
    twin = _read_twin(path, file) if twin_path is None else read_yaml(twin_path, Scenario)

    real = None
    if twin is not None:
        real = from_scenario(twin)
    elif file.real is not None:
        real = _without_aliases(file.real)

    return Plan(
        ranges=_without_aliases(file.ranges),
        margins=_without_aliases(file.margins),
        probes=[_without_aliases(probe) for probe in file.probes],
        real=real,
        twin=twin,
        labels={ALIASES.get(name, name): name for name in file.ranges},
    )


def _read_twin(path: Path, file: ReadinessFile) -> Scenario | None:
    """The twin that the file's `real` names or contains, if any."""
    written = read_mapping(path)[0].get("real")
    if isinstance(written, str):
        return read_yaml(resolve(written, path), Scenario)
    if written is not None and file.real is None:
        return read_yaml(path, _WithTwin).real
    return None


@dataclass(frozen=True)
class Margin:
    """The real robot's distances from the edges of one range, in the axis's unit. Negative beyond an edge."""

    axis: str
    value: float
    low: float | None  # None where no robot can be beyond that edge
    high: float
    required: float

    @property
    def nearest(self) -> float:
        return self.high if self.low is None else min(self.low, self.high)


@dataclass
class Verdict:
    """The policy is ready if there are no `problems`."""

    outside: list[list[str]]  # for each probe, the axes on which it is outside the ranges
    margins: list[Margin]
    unmeasured: list[str]  # the axes that have a range, and no value of the real robot
    never_randomized: list[str]
    widen: dict[str, tuple[float, float]]  # the ranges that would contain the probes
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def judge(plan: Plan) -> Verdict:
    outside = [_axes_outside(plan, probe) for probe in plan.probes]
    failing_axes = list(dict.fromkeys(chain.from_iterable(outside)))
    margins = _margins(plan)
    measured = plan.real or {}
    return Verdict(
        outside,
        margins,
        unmeasured=[axis for axis in plan.ranges if not _is_among(axis, measured)],
        never_randomized=_never_randomized(plan),
        widen=_wider_ranges(plan, failing_axes),
        problems=_problems(plan, outside, margins),
        warnings=_implausible_probes(plan, failing_axes),
    )


def _is_among(axis: str, axes: Container[str]) -> bool:
    """Whether the axis, or one that is equivalent to it, is among them."""
    return any(name in axes for name in (axis, *_EQUIVALENT_AXES.get(axis, ())))


def _distances(value: float, edges: tuple[float, float]) -> tuple[float, float]:
    """To the low and to the high edge, positive inside. Adding 0.0 turns -0.0 into 0.0."""
    to_low = round(value - edges[0], _DECIMALS) + 0.0
    to_high = round(edges[1] - value, _DECIMALS) + 0.0
    return to_low, to_high


def _covering_axis(plan: Plan, axis: str) -> str | None:
    """The axis whose range counts for this one. That of all motors counts for a leg without its own."""
    if axis in plan.ranges:
        return axis
    if axis in LEG_STRENGTHS and "motor_strength" in plan.ranges:
        return "motor_strength"
    return None


def _trained_range(plan: Plan, axis: str) -> tuple[float, float] | None:
    """An axis without a range was trained at its nominal value. None if that is not known."""
    covering = _covering_axis(plan, axis)
    if covering is not None:
        return plan.ranges[covering]
    nominal = AXES[axis].nominal
    return None if nominal is None else (nominal, nominal)


def _is_inside(plan: Plan, axis: str, value: float) -> bool:
    edges = _trained_range(plan, axis)
    return edges is not None and min(_distances(value, edges)) >= 0


def _axes_outside(plan: Plan, probe: Setting) -> list[str]:
    return [axis for axis, value in probe.items() if not _is_inside(plan, axis, value)]


def _margins(plan: Plan) -> list[Margin]:
    """For each of the real robot's axes that a range covers."""
    margins = []
    for axis, value in (plan.real or {}).items():
        covering = _covering_axis(plan, axis)
        if covering is None:
            continue
        edges = plan.ranges[covering]
        to_low, to_high = _distances(value, edges)
        required = plan.margins.get(axis, plan.margins.get(covering, DEFAULT_MARGIN))
        # No margin is asked below a zero that no robot can pass, unless the value is clearly negative all the same.
        low_edge_is_safe = AXES[axis].is_non_negative and edges[0] <= 0 and value > -DEFAULT_MARGIN
        margins.append(Margin(axis, value, None if low_edge_is_safe else to_low, to_high, required))
    return margins


def _never_randomized(plan: Plan) -> list[str]:
    """The map's axes count only if the file mentions one, which shows that the policy reads a height scan."""
    varied = {axis for axis, (low, high) in plan.ranges.items() if low < high}
    mentioned = set(plan.ranges).union(plan.real or {}, *plan.probes)
    uses_map = not mentioned.isdisjoint(MAP_AXES)
    relevant = [axis for axis in AXES if uses_map or axis not in MAP_AXES]
    return [axis for axis in relevant if not _is_among(axis, varied)]


def _probed_values(plan: Plan, axis: str) -> list[float]:
    return [probe[axis] for probe in plan.probes if axis in probe]


def _wider_ranges(plan: Plan, failing_axes: list[str]) -> dict[str, tuple[float, float]]:
    """Ranges that contain the probes, as far as hardware plausibly goes."""
    ranges = {}
    for axis in failing_axes:
        least, most = AXES[axis].plausible
        trained = _trained_range(plan, axis)
        values = list(trained or ())
        values += [min(max(value, least), most) for value in _probed_values(plan, axis)]
        wider = (min(values), max(values))
        if wider != trained:
            ranges[axis] = wider
    return ranges


def _is_clearly_off_nominal(plan: Plan, axis: str, value: float) -> bool:
    """A twin's estimate is never exactly nominal. It counts once it is off by the whole width of its interval."""
    if _is_inside(plan, axis, value):
        return False
    nominal = AXES[axis].nominal
    if plan.twin is None or plan.twin.identified is None or nominal is None:
        return True

    prefix = "joint_encoder_offset_rad/" if axis == "encoder_offset_rad" else axis
    estimates = [each for name, each in plan.twin.identified.estimates.items() if name.startswith(prefix)]
    if not estimates:
        return True
    return any(abs(each.value - nominal) > each.interval[1] - each.interval[0] for each in estimates)


def _problems(plan: Plan, outside: list[list[str]], margins: list[Margin]) -> list[str]:
    problems = []
    failed_probes = [axes for axes in outside if axes]
    if failed_probes:
        problems.append(f"{len(failed_probes)} of {len(outside)} probes lie outside the ranges")

    for margin in margins:
        if margin.nearest < round(margin.required, _DECIMALS):
            label = plan.labels.get(margin.axis, margin.axis)
            problems.append(f"{label} has a margin of {margin.nearest:.3g}, and needs {margin.required:g}")

    for axis, value in (plan.real or {}).items():
        if _covering_axis(plan, axis) is None and _is_clearly_off_nominal(plan, axis, value):
            problems.append(f"{axis} was never randomized, and the real robot has {value:.3g}")

    if not plan.probes and not margins:
        problems.append("there is nothing to compare with the ranges: give probes, or real")
    return problems


def _implausible_probes(plan: Plan, failing_axes: list[str]) -> list[str]:
    warnings = []
    for axis in failing_axes:
        least, most = AXES[axis].plausible
        if not all(least <= value <= most for value in _probed_values(plan, axis)):
            warnings.append(f"a probe's {axis} is beyond plausible hardware, {least:g} to {most:g}")
    return warnings
