"""Each table of the docs, with the commands that measure it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from biped_adapt.evaluation.benchmark import Run
from biped_adapt.evaluation.results import Estimate, error_ratio, harmed, mean_error, median_error, worst_excess
from biped_adapt.pipeline import load_models
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.verdict import CALIBRATED_PI, CHANCE
from figures.measure import bench, labelled, plain_models, study
from figures.odometry import odometry
from figures.own_loop import own_loop
from figures.pages import table

ROBOTS = "strider", "unitree_g1", "unitree_h1", "berkeley_humanoid", "playground_g1", "booster_t1", "unitree_g1_29"
THREE = "strider", "unitree_h1", "berkeley_humanoid"
TWO = "strider", "unitree_g1"
ERROR = "velocity_error"
Runs = Sequence[Run]
HALF = "--scripts a,b"  # of a suite's four scripts, which halves the longest measurements
_HARM_LABELS = {"both": "`both`", "off, a step late": "chance"}
_METHODS = {"core": ("off,pi,pi_lead", f"{CALIBRATED_PI},both")}


def _mean(runs: Runs, metric: str = ERROR) -> float:
    return estimate.value if (estimate := mean_error(runs, metric)) else np.nan


def _median(runs: Runs, metric: str, digits: int) -> str:
    return "-" if (value := median_error(runs, metric)) is None else f"{value:.{digits}f}"


def _shown(estimate: Estimate | None) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f}-{estimate.high:.2f})" if estimate else "-"


def _ratio(runs: Runs, others: Runs, metric: str = ERROR) -> str:
    return _shown(error_ratio(runs, others, metric))


def _falls(runs: Runs) -> int:
    return sum(not each.errors for each in runs)


@cache
def _disabled(robot: str) -> str:
    return ", ".join(load_models(load_profile(robot)).distrusted).replace("reference", "optimizer") or "none"


def _naming_disabled(columns: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """With a row that says where `both` ran without an adapter, as it does on that robot."""
    disabled = {robot: _disabled(robot) for robot in columns if robot in ROBOTS}
    if set(disabled.values()) <= {"none"}:
        return columns
    return {robot: own | {"disabled in `both`": disabled.get(robot, "-")} for robot, own in columns.items()}


def _by_robot(columns: dict[str, dict[str, Any]], corner: str = "") -> str:
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    cells = ([label, *(column.get(label, "-") for column in columns.values())] for label in labels)
    rows = ([f"{cell:.3g}" if isinstance(cell, float) else cell for cell in row] for row in cells)
    return table([corner, *(f"`{robot}`" for robot in columns)], rows)


def _suite(name: str, robot: str) -> dict[str, list[Run]]:
    """The baselines have a command of their own, since no change to the stack moves them."""
    baselines, own = _METHODS.get(name, ("off,chance", "both"))
    return bench(f"{name}-baselines", robot, name, baselines, HALF) | bench(name, robot, name, own, HALF)


def suite(name: str) -> str:
    columns = {}
    ratios = dict[str, list[float]]()
    for robot in ROBOTS:
        runs = _suite(name, robot)
        both = runs["both"]
        off = runs["off"]
        column = {
            f"error with `{method}`, m/s": f"{_mean(own):.3f}" for method, own in runs.items() if method != CHANCE
        }
        column |= {f"falls with `{method}`": str(_falls(own)) for method, own in runs.items() if method != CHANCE}
        column |= {f"harmed by `{m}`": str(len(harmed(runs[m], off))) for m in ("both", "pi_lead", CHANCE) if m in runs}
        against = {"`off`": error_ratio(both, off, ERROR)}
        if loops := [each for m in ("pi", "pi_lead") if (each := error_ratio(both, runs.get(m, []), ERROR))]:
            against["the better PI loop"] = max(loops, key=lambda estimate: estimate.value)
        if CALIBRATED_PI in runs:
            against[f"`{CALIBRATED_PI}`"] = error_ratio(both, runs[CALIBRATED_PI], ERROR)
        against["`off`, yaw rate"] = error_ratio(both, off, "yaw_rate_error")
        for label, estimate in against.items():
            column[f"`both` / {label}"] = _shown(estimate)
            ratios.setdefault(label, []).append(estimate.value if estimate else np.nan)
        columns[robot] = column
    means = "; ".join(f"{np.nanmean(values):.2f} of {label}" for label, values in ratios.items())
    errors = _by_robot(_naming_disabled(columns), f"Of {len(both)} runs a robot")
    return f"{errors}\n\nIn the mean over the robots, `both` leaves {means}."


def navigation() -> str:
    columns = {}
    for robot in ROBOTS:
        runs = bench("navigation", robot, "navigation", "both")["both"]
        creep, turn, straight = (
            [one for one in runs if one.case.script == name] for name in ("creep", "turn", "straight")
        )
        goals = [one for one in runs if one.case.script.startswith("goal")]
        columns[robot] = {
            "creeping: velocity error, m/s": _median(creep, ERROR, 3),
            "turning on the spot: yaw rate error, rad/s": _median(turn, "yaw_rate_error", 3),
            "20 m straight: distance aside, m": _median(straight, "position_drift_m", 2),
            "20 m straight: heading error, degrees": _median(straight, "heading_drift_deg", 1),
            "goal: miss, m": _median(goals, "goal_miss_m", 2),
            "goal: miss, degrees": _median(goals, "goal_miss_deg", 1),
            f"falls of {len(runs)}": _falls(runs),
        }
    return _by_robot(columns, "Medians with `both`")


def corridor() -> str:
    columns = {}
    for robot in ROBOTS:
        runs = bench("corridor", robot, "figures/suites/corridor.yaml", "both")["both"]
        columns[robot] = {
            "distance aside, m": _median(runs, "position_drift_m", 2),
            "heading error, degrees": _median(runs, "heading_drift_deg", 1),
            f"falls of {len(runs)}": _falls(runs),
        }
    return _by_robot(columns, "Medians with `both`")


def losses() -> str:
    rows = []
    for robot in ROBOTS:
        runs = _suite("core", robot)
        lost = []
        for name in dict.fromkeys(each.case.scenario for each in runs["both"]):
            own = {m: [each for each in runs[m] if each.case.scenario == name] for m in ("pi", "pi_lead", "both")}
            ratios = [each.value for m in ("pi", "pi_lead") if (each := error_ratio(own["both"], own[m], ERROR))]
            lost += [f"`{name}` {max(ratios):.2f}"] if max(ratios, default=0) > 1.05 else []
        rows.append([f"`{robot}`", ", ".join(lost) or "none"])
    return table(["", "Scenarios of `core` where `both` has over 1.05 of a PI loop's error"], rows)


def sensors() -> str:
    def estimator(name: str, robot: str, change: str) -> float:
        return _mean(
            bench(name, robot, "core", "both", f"--scripts a --set scenario.{change}")["both"], "estimator_error"
        )

    return _by_robot(
        {
            robot: {
                "velocity error, `--sensors clean`": _mean(
                    bench("clean", robot, "core", "both", f"--sensors clean {HALF}")["both"]
                ),
                "estimator error": _mean(_suite("core", robot)["both"], "estimator_error"),
                "the same with `orientation_gain_per_s: 1`": estimator("filter", robot, "orientation_gain_per_s=1"),
                "the same with `reports_torque: false`": estimator("torqueless", robot, "reports_torque=false"),
            }
            for robot in THREE
        },
        "m/s",
    )


def contact() -> str:
    columns = {}
    for robot in ROBOTS:
        off, both = bench("contact", robot, "contact", "off,both").values()
        excess = {
            "overspeed, m/s": worst_excess(both, off, "overspeed"),
            "overshoot, m": worst_excess(both, off, "overshoot"),
        }
        columns[robot] = {label: "-" if value is None else f"{value:.2f}" for label, value in excess.items()}
        columns[robot] |= {
            f"falls of {len(off)} with `off`": str(_falls(off)),
            "falls with `both`": str(_falls(both)),
            "harmed": str(len(harmed(both, off))),
        }
    return _by_robot(_naming_disabled(columns))


def harm() -> str:
    counts = {robot: study("harm", robot, "--methods both --draws 64") for robot in ROBOTS}
    counts["all"] = {label: sum(each[label] for each in counts.values()) for label in counts[ROBOTS[-1]]}
    columns = {}
    for robot, own in counts.items():
        column = columns[robot] = {"falls with `off`": f"{own['off, falls']:.0f}"}
        for name, label in _HARM_LABELS.items():
            column[f"share saved by {label}"] = f"{own[f'{name}, saved'] / max(own['off, falls'], 1):.0%}"
        for name, label in _HARM_LABELS.items():
            column[f"harmed by {label}"] = f"{own[f'{name}, harmed']:.0f}"
    return _by_robot(_naming_disabled(columns), "Of 64 walks a robot").replace("`all`", "all")


def fragile_harm() -> str:
    """Few of this policy's robots stay up alone, so the 64 walks of `harm` say little about it."""
    counts = study("harm", "playground_g1", "--methods both --draws 192 --seed 1", "-more")
    falls = counts["off, falls"]
    stay_up = counts["walks"] - falls
    head = ["", f"Harmed, of {stay_up:.0f} that stay up alone", f"Saved, of {falls:.0f} that fall alone"]
    rows = (
        [label, f"{counts[f'{name}, harmed']:.0f}", f"{counts[f'{name}, saved']:.0f}"]
        for name, label in _HARM_LABELS.items()
    )
    return table(head, rows)


def check() -> str:
    columns = {}
    for robot in ("unitree_g1", "berkeley_humanoid", "booster_t1", "unitree_g1_29"):
        figures = labelled(f"check-{robot}", f"study check --robot {robot}")
        # The lines on single mistakes, and the correct profile's error, are not shown.
        columns[robot] = {label: value for label, value in figures.items() if not label.startswith(("with", "error"))}
    return _by_robot(columns)


def faulty() -> str:
    columns = {}
    for robot in ("unitree_g1", "unitree_g1_29"):
        runs = bench("faulty", robot, "figures/suites/faulty.yaml", "off,calibration,both", "--seeds 2")
        columns[robot] = {f"falls of {len(own)} with `{method}`": _falls(own) for method, own in runs.items()}
    return _by_robot(_naming_disabled(columns))


def healthy() -> str:
    columns = {}
    for robot in ROBOTS:
        off, calibrated = bench("healthy", robot, "core", "off,calibration", "--scenarios nominal --seeds 2").values()
        columns[robot] = {
            "velocity error, `calibration` / `off`": _ratio(calibrated, off),
            f"falls of {len(off)} with `off`": _falls(off),
            "falls with `calibration`": _falls(calibrated),
        }
    return _by_robot(columns)


def calibration() -> str:
    figures = {robot: study("calibration", robot, "--draws 24") for robot in ROBOTS}
    shares = {robot: {k: f"{v:.0%}" for k, v in own.items() if "walks" not in k} for robot, own in figures.items()}
    return _by_robot(shares)


def fragile() -> str:
    runs = bench("fragile", "playground_g1", "figures/suites/fragile.yaml", "off,chance,both", "--seeds 4")
    rows = (
        [f"`{m}`", _falls(own), len(harmed(own, runs["off"])), len(harmed(runs["off"], own))] for m, own in runs.items()
    )
    return table(["", f"Falls of {len(runs['off'])}", "Harmed", "Saved"], rows)


def risk() -> str:
    columns = {}
    for robot in ROBOTS:
        figures = study("risk", robot)
        columns[robot] = {_risk_label(label): _risk_cell(label, value) for label, value in figures.items()}
    return _by_robot(columns)


def _risk_label(label: str) -> str:
    return label.replace(", fell", ", share that fell")


def _risk_cell(label: str, value: float) -> str:
    if np.isnan(value):
        return "-"
    if label == "falls":
        return f"{value:.0f}"
    is_share = label.startswith(("forecast", "share"))
    return f"{value:.1%}" if is_share else f"{value:.2f}"


def verdicts() -> str:
    columns = {}
    for robot in ROBOTS:
        models = load_models(load_profile(robot))
        assert models.verdict is not None
        findings = models.verdict.findings
        columns[robot] = column = {"mismatch covered": f"{models.severity:.0%}", "disabled": _disabled(robot)}
        for method in ("pi_lead", "calibration", "behavior", CALIBRATED_PI, "reference", "both"):
            error = findings[method].error
            column[f"error with `{method}` / `off`"] = _shown(Estimate(*error) if error else None)
        error = models.verdict.against_pi["reference"].error
        column[f"error with `reference` / `{CALIBRATED_PI}`"] = _shown(Estimate(*error) if error else None)
    return _by_robot(columns)


def techniques() -> str:
    columns: dict[str, dict[str, Any]] = {}
    for robot in TWO:
        columns[robot] = column = {}
        variants = {"": "--no-heed-verdict", "-plain": plain_models(robot)}
        variants["-frozen"] = "--no-heed-verdict --set reference.learning=false"
        for name, file, label in (
            ("start", "figures/suites/start.yaml", "in the first 10 s"),
            ("untrained", "unmodeled", "on `unmodeled`"),
        ):
            shipped, plain, frozen = (
                bench(name + variant, robot, file, "reference", f"{more} {HALF}")["reference"]
                for variant, more in variants.items()
            )
            column[f"meta-training, {label}"] = _ratio(shipped, plain)
            column[f"online tuning, {label}"] = _ratio(shipped, frozen)
    return _by_robot(columns, "Error with / without")


def guard() -> str:
    columns: dict[str, dict[str, Any]] = {}
    unheeded = "--set reference.risk_cost=0 --set reference.hurry=1 --set behavior.hurry=1"
    for robot in ("unitree_g1", "unitree_h1"):
        runs = _suite("core", robot)
        variants = {
            "as shipped": runs["both"],
            "risk not heeded": bench("unheeded", robot, "core", "both", f"{unheeded} {HALF}")["both"],
            "no guard": bench(
                "unguarded", robot, "core", "both", f"--set reference.guarded=false --set behavior.guarded=false {HALF}"
            )["both"],
        }
        columns[robot] = column = {}
        for label, own in variants.items():
            column[f"{label}: error, m/s"] = f"{_mean(own):.3f}"
            column[f"{label}: falls"] = str(_falls(own))
            column[f"{label}: harmed"] = str(len(harmed(own, runs["off"])))
    return _by_robot(columns)


def hand() -> str:
    rows: list[list[object]] = []
    for robot in ("falcon_g1", "strider_arm"):
        tracked = bench("hand", robot, "loco_manipulation", "off,pi,both")
        onboard = bench("onboard", robot, "loco_manipulation", "off,both", "--onboard")
        for label, runs, metric in (
            ("with motion capture, mm", tracked, "ee_error"),
            ("with motion capture, mrad", tracked, "ee_angle_error"),
            ("onboard, against `odom`, mm", onboard, "ee_odom_error"),
            ("onboard, in the world, mm", onboard, "ee_error"),
        ):
            if any(each.errors and metric in each.errors for each in runs["both"]):
                errors = (f"{1e3 * _mean(runs[m], metric):.1f}" if m in runs else "-" for m in ("off", "pi", "both"))
                ratios = (_ratio(runs["both"], runs.get(method, []), metric) for method in ("off", "pi"))
                rows.append([f"`{robot}`", label, *errors, *ratios])
        falls = (_falls(tracked[m]) + _falls(onboard.get(m, [])) for m in ("off", "pi", "both"))
        rows.append([f"`{robot}`", "falls in all of those", *falls, "-", "-"])
    return table(["", "Error", "`off`", "`pi`", "`both`", "`both` / `off`", "`both` / `pi`"], rows)


def carrying() -> str:
    runs = bench("carrying", "falcon_g1", "carrying", "off,chance,pi,pi_lead,both")
    rows = (
        [f"`{m}`", f"{_mean(own):.3f}", _ratio(runs["both"], own), _falls(own), len(harmed(own, runs["off"]))]
        for m, own in runs.items()
    )
    return table(["", "Velocity error, m/s", "`both` / this", f"Falls of {len(runs['off'])}", "Harmed"], rows)


def stairs() -> str:
    columns = {}
    for label, name, suite_name, more in (
        ("`stairs`", "stairs", "stairs", "--seeds 3"),
        ("with a perfect map", "perfect-map", "stairs", "--set scenario.perfect_map=true"),
        ("`stairs_untrained`", "stairs-untrained", "stairs_untrained", "--seeds 2"),
    ):
        runs = bench(name, "navila_h1", suite_name, "off,both", more)
        raw_m, corrected_m = (_mean(runs["both"], metric) for metric in ("raw_scan_error", "scan_error"))
        columns[label] = {
            "walks": len(runs["off"]),
            **{f"arrived with `{m}`": sum(bool(each.arrived) for each in own) for m, own in runs.items()},
            **{f"falls with `{m}`": _falls(own) for m, own in runs.items()},
            "velocity error, `both` / `off`": _ratio(runs["both"], runs["off"]),
            "the raw scan's error, mm": f"{1e3 * raw_m:.0f}",
            "the corrected scan's error, mm": f"{1e3 * corrected_m:.0f}",
        }
    labels = next(iter(columns.values()))
    return table(["", *columns], ([label, *(column[label] for column in columns.values())] for label in labels))


def studied(name: str, robots: Sequence[str], keep: str = "", corner: str = "") -> str:
    """A study's own figures, or those whose label has `keep` in it."""
    columns = {}
    for robot in robots:
        columns[robot] = {label: value for label, value in study(name, robot).items() if keep in label}
    return _by_robot(columns, corner)


def realtime() -> str:
    walks = {
        "strider": "",
        "booster_t1": "--control impedance",
        "navila_h1": "--control impedance",
    }
    columns = {}
    for robot, more in walks.items():
        columns[robot] = labelled(f"realtime-{robot}", f"realtime --duration 10 --robot {robot} {more} --out {{out}}")
    return _by_robot(columns)


TABLES: dict[str, Callable[[], str]] = {
    "core": partial(suite, "core"),
    "terrain": partial(suite, "terrain"),
    "unmodeled": partial(suite, "unmodeled"),
    **{each.__name__: each for each in (calibration, faulty, healthy, navigation, corridor, carrying, stairs)},
    **{
        each.__name__: each
        for each in (losses, harm, fragile, risk, verdicts, contact, sensors, hand, techniques, guard)
    },
    "deviation": partial(studied, "deviation", ("strider",), keep="1.0"),
    "recovery": partial(studied, "recovery", TWO, keep="share"),
    "resume": partial(studied, "resume", TWO, corner="Velocity error, m/s"),
    "endurance": partial(studied, "endurance", ("unitree_g1",), corner="m/s"),
    "speed": partial(studied, "speed", ("unitree_g1",)),
    "hold": partial(studied, "hold", ROBOTS),
    **{each.__name__: each for each in (fragile_harm, check, odometry, own_loop, realtime)},
}
