"""`biped-adapt bench`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

import typer
from rich.console import Console

from biped_adapt.cli.common import (
    ClusterAddress,
    HeedVerdict,
    ModelsFolder,
    Seed,
    Sensors,
    Workers,
    console,
    parse_overrides,
    progress_bar,
    sensor_set,
    split_names,
    worker_pool,
)
from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.core.resources import looks_like_path

if TYPE_CHECKING:
    from biped_adapt.evaluation.benchmark import Run
    from biped_adapt.evaluation.methods import MethodSettings
    from biped_adapt.evaluation.suite import Suite
    from biped_adapt.robot.profile import Profile
    from biped_adapt.sim.scenario import Scenario

T = TypeVar("T")

# The summary's widths, in characters. It may be wider than the terminal, so that no number is cut off.
_LABEL_WIDTH = 20
_METHOD_WIDTH = 13


class _Plan(NamedTuple):
    """What is to be run on one robot."""

    profile: "Profile"
    suite: "Suite"
    settings: "MethodSettings"


def bench(
    robot: Annotated[
        list[str],
        typer.Option(help="The robot's profile: a .yaml file, or the name of a shipped one. May be repeated."),
    ],
    suite: Annotated[
        str | None,
        typer.Option(
            help="The scenarios and commands to score on: core, unmodeled, contact, terrain, navigation, carrying, "
            "stairs, stairs_untrained, loco_manipulation, or a suite's or scenario's .yaml file. "
            "[default: the task's own, which is core for velocity]"
        ),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="What is tracked, such as velocity or loco_manipulation. [default: the suite's]")
    ] = None,
    onboard: Annotated[
        bool,
        typer.Option("--onboard", help="For loco_manipulation: use the robot's own sensors, and no motion capture."),
    ] = False,
    methods: Annotated[
        str, typer.Option(help="The methods to compare, from the list above, separated by commas.")
    ] = "off,behavior,reference,both",
    out: Annotated[Path, typer.Option(help="The folder for runs.csv and errors.png.")] = Path("out/bench"),
    scenarios: Annotated[
        str | None, typer.Option(help="Run only these scenarios: names in the suite, or files, separated by commas.")
    ] = None,
    scripts: Annotated[
        str | None, typer.Option(help="Run only these of the suite's command scripts, goals or paths, such as a,b.")
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(
            help="A file of values that you know about the robot, for the calibration to start from. "
            "Without --suite or --scenarios, a robot that has these values is simulated."
        ),
    ] = None,
    sensors: Sensors = None,
    seeds: Annotated[int, typer.Option(min=1, help="Repeat each walk with this many seeds, from --seed up.")] = 1,
    seed: Seed = 0,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="GROUP.NAME=VALUE",
            help="Change a parameter of behavior, reference or scenario, as in behavior.max_offset=0 or "
            "scenario.loop_delay_s=0.004. May be repeated.",
        ),
    ] = None,
    osram_samples: Annotated[
        int, typer.Option(min=2, help="How many MPPI samples the osram baseline draws. Its authors use 5000.")
    ] = 500,
    models: ModelsFolder = None,
    heed_verdict: HeedVerdict = True,
    workers: Workers = None,
    cluster: ClusterAddress = None,
) -> None:
    """Compare methods of adaptation in simulation.

    Each method walks through every scenario of a suite. A scenario is a way in which the robot differs from its
    description, such as a weak leg. The methods are:

    \b
      off            the policy alone
      chance         the policy alone, with its commands one step late
      calibration    the calibration alone
      calibrated_pi  the calibration and the stack's PI loop; needs no models
      behavior       the calibration and the adapter of the PD gains
      reference      the calibration and the adapter of the command
      both           the calibration and both adapters
      pi             baseline: a tuned PI loop on the velocity
      pi_lead        baseline: that loop with feed-forward
      behavior_pi    baseline: pi_lead on top of behavior
      osram          baseline: a meta-learned model with MPPI
    """
    from biped_adapt.adaptation.behavior import BehaviorParameters
    from biped_adapt.adaptation.reference.parameters import ReferenceParameters
    from biped_adapt.calibration.known import load_known
    from biped_adapt.core.userfile import parse
    from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
    from biped_adapt.evaluation.osram import OsramSettings
    from biped_adapt.evaluation.suite import load_suite
    from biped_adapt.evaluation.tasks.trials import trials_of
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.sim.rehearsal import rehearsal_scenario
    from biped_adapt.tasks import TASKS, VELOCITY, find_task

    overrides = parse_overrides(assignments, ("behavior", "reference", "scenario"))
    method_names = split_names(methods)
    common_settings = MethodSettings(
        models,
        parse(BehaviorParameters, overrides["behavior"]),
        parse(ReferenceParameters, overrides["reference"]),
        OsramSettings(samples=osram_samples),
        heed_verdict=heed_verdict,
    )
    default_suite = trials_of(find_task(task) if task else VELOCITY).suite

    # Everything is loaded before the first walk, so that a mistake shows at once.
    plans = []
    for profile in map(load_profile, robot):
        whole_suite = load_suite(suite or default_suite, profile, task)
        for name, reason in whole_suite.left_out.items():
            console.print(f"{name} is left out for {profile.name}: {reason}")

        selected = _select_scenarios(whole_suite, scenarios, profile)
        if calibration and not (suite or scenarios):
            selected = {calibration.stem: rehearsal_scenario(calibration, profile)}
            whole_suite = replace(whole_suite, name=calibration.name)
        chosen_suite = replace(
            whole_suite,
            scenarios=_with_overrides(selected, overrides["scenario"]),
            scripts=_select("script", whole_suite.scripts, scripts),
            tracked=not onboard,
            sensors=sensor_set(sensors),
        )

        settings = common_settings
        if calibration:
            settings = replace(settings, known=load_known(calibration, profile))
        for method in method_names:
            build_pipeline(method, profile, settings, task=TASKS[chosen_suite.task])
        plans.append(_Plan(profile, chosen_suite, settings))

    _require_distinct_names(plans)
    _run(plans, method_names, range(seed, seed + seeds), out, workers, cluster)


def _select(kind: str, available: dict[str, T], wanted: str | None) -> dict[str, T]:
    """The entries that a comma-separated list names, or all without a list."""
    names = list(available) if wanted is None else split_names(wanted)
    for name in names:
        if name not in available:
            raise BipedAdaptError(unknown(kind, name, available))
    return {name: available[name] for name in names}


def _select_scenarios(suite: "Suite", wanted: str | None, profile: "Profile") -> dict[str, "Scenario"]:
    from biped_adapt.sim.catalog import load_scenario

    paths = [name for name in split_names(wanted or "") if looks_like_path(name)]
    from_files = {path: load_scenario(path, profile) for path in paths}
    return _select("scenario", suite.scenarios | from_files, wanted)


def _with_overrides(scenarios: dict[str, "Scenario"], overrides: dict[str, str]) -> dict[str, "Scenario"]:
    from biped_adapt.core.userfile import parse
    from biped_adapt.sim.scenario import Scenario

    return {name: parse(Scenario, scenario.model_dump() | overrides) for name, scenario in scenarios.items()}


def _require_distinct_names(plans: list[_Plan]) -> None:
    names = [plan.profile.name for plan in plans]
    for name in names:
        if names.count(name) > 1:
            raise BipedAdaptError(f"two robots are called {name}, and their runs would be mixed; rename one")


def _run(
    plans: list[_Plan], methods: list[str], seeds: range, out: Path, workers: int | None, cluster: str | None
) -> None:
    from biped_adapt.evaluation.benchmark import run_suite
    from biped_adapt.evaluation.report import ERRORS_FILE, draw_errors
    from biped_adapt.evaluation.results import RUNS_FILE, write_runs

    runs_path = out / "runs.csv"
    plot_path = out / "errors.png"
    RUNS_FILE.require_replaceable(runs_path)
    ERRORS_FILE.require_replaceable(plot_path)

    runs: list[Run] = []
    for profile, suite, settings in plans:
        first_of_robot = len(runs)
        settings = settings.located(profile)
        walks = len(methods) * len(seeds) * len(suite.scenarios) * len(suite.scripts)
        with worker_pool(workers, cluster) as pool, progress_bar() as bar:
            bar_id = bar.add_task(profile.name, total=walks)
            for batch in run_suite(profile, suite, methods, seeds, settings, pool):
                runs += batch
                write_runs(runs_path, runs)  # so that an interrupted benchmark keeps what it has
                bar.advance(bar_id, len(batch))
        _print_summary(_Plan(profile, suite, settings), methods, runs[first_of_robot:])

    draw_errors(runs, plot_path)
    console.print(f"wrote {runs_path} and {plot_path}")


def _print_summary(plan: _Plan, methods: list[str], runs: list["Run"]) -> None:
    from biped_adapt.evaluation.methods import disabled_adapters
    from biped_adapt.evaluation.report import script_table, summary_table
    from biped_adapt.robot.verdict import distrust
    from biped_adapt.tasks import TASKS

    profile, suite, settings = plan
    wide_console = Console(highlight=False, width=max(console.width, _LABEL_WIDTH + _METHOD_WIDTH * len(methods)))
    wide_console.print(summary_table(runs, f"{profile.name} on {suite.name}"))
    if suite.goals:
        wide_console.print(script_table(runs, suite.goals))
    for adapter, reason in disabled_adapters(profile, settings, TASKS[suite.task], methods).items():
        console.print(f"{distrust(adapter, reason)}.")
