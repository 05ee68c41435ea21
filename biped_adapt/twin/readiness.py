"""Whether a policy's training ranges cover the robot that it is about to run on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, NonNegativeFloat, ValidationInfo, field_validator

from biped_adapt.core.errors import unknown
from biped_adapt.core.resources import resolve
from biped_adapt.core.userfile import Section, read_mapping, read_yaml
from biped_adapt.sim.scenario import Scenario
from biped_adapt.twin.axes import ALIASES, AXES, MAP_AXES, from_scenario, to_scenario

READINESS_VERSION = 1
USUAL_MARGIN = 0.05
_DIGITS = 9  # so that rounding error cannot flip a boundary
_LEGS = ("left_leg_strength", "right_leg_strength")
_STAND_INS = {"motor_strength": _LEGS, **dict.fromkeys(_LEGS, ("motor_strength",))}

Setting = dict[str, float]


def _axis(name: str) -> str:
    if name not in AXES and name not in ALIASES:
        raise ValueError(unknown("axis", name, [*AXES, *ALIASES]))
    return name


def _ordered(edges: tuple[float, float]) -> tuple[float, float]:
    if edges[0] > edges[1]:
        raise ValueError(f"a range is [low, high], and {edges[0]:g} is above {edges[1]:g}")
    return edges


AxisName = Annotated[str, AfterValidator(_axis)]


class ReadinessFile(Section):
    version: Annotated[int, Field(ge=1, le=READINESS_VERSION)] = READINESS_VERSION
    ranges: Annotated[dict[AxisName, Annotated[tuple[float, float], AfterValidator(_ordered)]], Field(min_length=1)]
    margins: dict[AxisName, NonNegativeFloat] = {}
    probes: list[dict[AxisName, float]] = []
    real: dict[AxisName, float] | None = None

    @field_validator("probes", "real", mode="before")
    @classmethod
    def _by_name(cls, given: Any, info: ValidationInfo) -> Any:
        """A setting may be a list, in the order of the ranges. A twin is read later."""
        names = list(info.data.get("ranges", ()))

        def named(setting: Any) -> Any:
            if isinstance(setting, list) and len(setting) != len(names):
                raise ValueError(f"a setting that is a list needs {len(names)} values, one for each range")
            return dict(zip(names, setting, strict=True)) if isinstance(setting, list) else setting

        if info.field_name == "real":
            return (
                None if isinstance(given, str) or (isinstance(given, dict) and "identified" in given) else named(given)
            )
        return [] if given is None else [named(each) for each in given] if isinstance(given, list) else given

    @field_validator("ranges", "margins", "probes", "real")
    @classmethod
    def _once(cls, given: Any) -> Any:
        for setting in given if isinstance(given, list) else [given or {}]:
            if twice := [alias for alias, name in ALIASES.items() if alias in setting and name in setting]:
                raise ValueError(f"{twice[0]} and {ALIASES[twice[0]]} are the same axis")
        return given


class _WithTwin(BaseModel):
    """The same file, when `real` is a whole twin."""

    real: Scenario


def _canonical(by_axis: dict[str, Any]) -> dict[str, Any]:
    return {ALIASES.get(name, name): value for name, value in by_axis.items()}


@dataclass(frozen=True)
class Plan:
    """A readiness file, with each axis under its full name."""

    ranges: dict[str, tuple[float, float]]
    margins: Setting
    probes: list[Setting]
    real: Setting | None
    twin: Scenario | None
    labels: dict[str, str]  # the names that the file gave its ranges

    def real_scenario(self) -> Scenario | None:
        return self.twin or (None if self.real is None else to_scenario(self.real))


def load_plan(path: Path, twin_path: Path | None = None) -> Plan:
    """`twin_path` takes the place of the file's `real`."""
    file = read_yaml(path, ReadinessFile)
    written = read_mapping(path)[0].get("real")
    twin = None
    if twin_path or isinstance(written, str):
        twin = read_yaml(twin_path or resolve(str(written), path), Scenario)
    elif written is not None and file.real is None:
        twin = read_yaml(path, _WithTwin).real
    real = from_scenario(twin) if twin else None if file.real is None else _canonical(file.real)
    labels = {ALIASES.get(name, name): name for name in file.ranges}
    return Plan(
        _canonical(file.ranges), _canonical(file.margins), list(map(_canonical, file.probes)), real, twin, labels
    )


@dataclass(frozen=True)
class Margin:
    axis: str
    value: float
    low: float | None  # to that edge, negative beyond it; None where no robot can be beyond it
    high: float
    required: float

    @property
    def nearest(self) -> float:
        return self.high if self.low is None else min(self.low, self.high)


@dataclass
class Verdict:
    outside: list[list[str]]  # for each probe, the axes on which it fails
    margins: list[Margin]
    unmeasured: list[str]
    never_randomized: list[str]
    widen: dict[str, tuple[float, float]]
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _gaps(value: float, edges: tuple[float, float]) -> tuple[float, float]:
    return round(value - edges[0], _DIGITS) + 0.0, round(edges[1] - value, _DIGITS) + 0.0


def _covering(plan: Plan, axis: str) -> str | None:
    """The range that counts for an axis. That of all motors counts for a leg without its own."""
    return next((name for name in (axis, "motor_strength" if axis in _LEGS else axis) if name in plan.ranges), None)


def _trained(plan: Plan, axis: str) -> tuple[float, float] | None:
    """An axis without a range was trained at its nominal value."""
    if (covering := _covering(plan, axis)) is not None:
        return plan.ranges[covering]
    return None if (nominal := AXES[axis].nominal) is None else (nominal, nominal)


def _inside(plan: Plan, axis: str, value: float) -> bool:
    return (edges := _trained(plan, axis)) is not None and min(_gaps(value, edges)) >= 0


def _clearly_off(plan: Plan, axis: str, value: float) -> bool:
    """A twin's estimate is never exactly nominal. It counts once it is off by the whole width of its interval."""
    if _inside(plan, axis, value):
        return False
    if plan.twin is None or plan.twin.identified is None or (nominal := AXES[axis].nominal) is None:
        return True
    prefix = "joint_encoder_offset_rad/" if axis == "encoder_offset_rad" else axis
    found = [each for name, each in plan.twin.identified.estimates.items() if name.startswith(prefix)]
    return not found or any(abs(each.value - nominal) > each.interval[1] - each.interval[0] for each in found)


def _widened(plan: Plan, axis: str) -> tuple[float, float]:
    values = [probe[axis] for probe in plan.probes if axis in probe]
    (least, most) = AXES[axis].plausible
    edges = [*(_trained(plan, axis) or ()), *(min(max(value, least), most) for value in values)]
    return min(edges), max(edges)


def judge(plan: Plan) -> Verdict:
    outside = [[axis for axis, value in probe.items() if not _inside(plan, axis, value)] for probe in plan.probes]
    real = plan.real or {}
    margins = []
    strays = []
    for axis, value in real.items():
        if (covering := _covering(plan, axis)) is not None:
            low, high = _gaps(value, edges := plan.ranges[covering])
            required = plan.margins.get(axis, plan.margins.get(covering, USUAL_MARGIN))
            margins.append(
                Margin(
                    axis,
                    value,
                    None if AXES[axis].floored and edges[0] <= 0 and value > -USUAL_MARGIN else low,
                    high,
                    required,
                )
            )
        elif _clearly_off(plan, axis, value):
            strays.append(f"{axis} was never randomized, and the real robot has {value:.3g}")
    varied = {axis for axis, (low, high) in plan.ranges.items() if low < high}
    sees = bool(MAP_AXES.keys() & {*plan.ranges, *real, *(axis for probe in plan.probes for axis in probe)})
    relevant = [axis for axis in AXES if sees or axis not in MAP_AXES]
    failing = list(dict.fromkeys(axis for axes in outside for axis in axes))
    verdict = Verdict(
        outside,
        margins,
        unmeasured=[axis for axis in plan.ranges if not real.keys() & {axis, *_STAND_INS.get(axis, ())}],
        never_randomized=[axis for axis in relevant if not varied & {axis, *_STAND_INS.get(axis, ())}],
        widen={axis: wider for axis in failing if (wider := _widened(plan, axis)) != _trained(plan, axis)},
    )
    if failed := sum(map(bool, outside)):
        verdict.problems.append(f"{failed} of {len(outside)} probes lie outside the ranges")
    for margin in (margin for margin in margins if margin.nearest < round(margin.required, _DIGITS)):
        label = plan.labels.get(margin.axis, margin.axis)
        verdict.problems.append(f"{label} has a margin of {margin.nearest:.3g}, and needs {margin.required:g}")
    verdict.problems += strays
    if not plan.probes and not margins:
        verdict.problems.append("there is nothing to hold against the ranges: give probes, or real")
    for axis in failing:
        least, most = AXES[axis].plausible
        if any(not least <= probe.get(axis, least) <= most for probe in plan.probes):
            verdict.warnings.append(f"a probe's {axis} is beyond plausible hardware, {least:g} to {most:g}")
    return verdict
