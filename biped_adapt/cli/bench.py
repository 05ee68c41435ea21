"""`biped-adapt bench`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from biped_adapt.cli.common import (
    ClusterAddress,
    ModelsFolder,
    Seed,
    Sensors,
    Workers,
    console,
    names_in,
    overrides,
    progress_bar,
    sensor_set,
    workforce,
)
from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.core.resources import looks_like_path

T = TypeVar("T")


def _select(kind: str, available: dict[str, T], wanted: str | None) -> dict[str, T]:
    names = list(available) if wanted is None else names_in(wanted)
    for name in names:
        if name not in available:
            raise BipedAdaptError(unknown(kind, name, available))
    return {name: available[name] for name in names}


def bench(
    robot: Annotated[list[str], typer.Option(help="A shipped profile's name, or a path. Repeat it for more robots.")],
    suite: Annotated[
        str | None,
        typer.Option(
            help="core, unmodeled, contact, terrain, navigation, carrying, stairs, stairs_untrained, "
            "loco_manipulation, or a file. "
            "[default: the task's, or core]"
        ),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="Such as velocity or loco_manipulation. [default: the suite's]")
    ] = None,
    onboard: Annotated[bool, typer.Option("--onboard", help="loco_manipulation: without motion capture.")] = False,
    methods: Annotated[
        str,
        typer.Option(
            help="Of off, chance, pi, pi_lead, behavior_pi, osram, calibration, calibrated_pi, "
            "behavior, reference and both."
        ),
    ] = "off,behavior,reference,both",
    out: Annotated[Path, typer.Option(help="Folder for runs.csv and errors.png.")] = Path("out/bench"),
    scenarios: Annotated[
        str | None, typer.Option(help="Only these scenarios of the suite, or files, with commas between.")
    ] = None,
    scripts: Annotated[str | None, typer.Option(help="Only these scripts, goals or paths of the suite.")] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(help="A file of known values to start from. Without --suite or --scenarios, it is rehearsed."),
    ] = None,
    sensors: Sensors = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds, counting up from --seed.")] = 1,
    seed: Seed = 0,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", help="As behavior.max_offset=0 or scenario.loop_delay_s=0.004.")
    ] = None,
    osram_samples: Annotated[
        int, typer.Option(min=2, help="MPPI samples of the osram baseline. Published: 5000.")
    ] = 500,
    models: ModelsFolder = None,
    heed_verdict: Annotated[
        bool, typer.Option(help="Disable an adapter that has not passed its trial, as a robot does.")
    ] = True,
    workers: Workers = None,
    cluster: ClusterAddress = None,
) -> None:
    """Score methods on a suite of mismatch scenarios, in simulation."""
    from rich.console import Console

    from biped_adapt.adaptation.behavior import BehaviorParameters
    from biped_adapt.adaptation.reference.parameters import ReferenceParameters
    from biped_adapt.calibration.known import load_known
    from biped_adapt.core.userfile import parse
    from biped_adapt.evaluation.benchmark import Run, run_suite
    from biped_adapt.evaluation.methods import MethodSettings, build_pipeline, disabled_adapters
    from biped_adapt.evaluation.osram import OsramSettings
    from biped_adapt.evaluation.report import ERRORS_FILE, draw_errors, script_table, summary_table
    from biped_adapt.evaluation.results import RUNS_FILE, write_runs
    from biped_adapt.evaluation.suite import load_suite
    from biped_adapt.evaluation.tasks.trials import trials_of
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.robot.verdict import distrust
    from biped_adapt.sim.catalog import load_scenario
    from biped_adapt.sim.rehearsal import rehearsal_scenario
    from biped_adapt.sim.scenario import Scenario
    from biped_adapt.tasks import TASKS, VELOCITY, find_task

    given = overrides(assignments, ("behavior", "reference", "scenario"))
    chosen = names_in(methods)
    plans = []
    settings = MethodSettings(
        models,
        parse(BehaviorParameters, given["behavior"]),
        parse(ReferenceParameters, given["reference"]),
        OsramSettings(samples=osram_samples),
        heed_verdict=heed_verdict,
    )
    usual = trials_of(find_task(task) if task else VELOCITY).suite
    for profile in map(load_profile, robot):
        full = load_suite(suite or usual, profile, task)
        for name, why in full.left_out.items():
            console.print(f"{name} is left out for {profile.name}: {why}")
        files = {name: load_scenario(name, profile) for name in names_in(scenarios or "") if looks_like_path(name)}
        selected = _select("scenario", full.scenarios | files, scenarios)
        if calibration and not (suite or scenarios):
            selected = {calibration.stem: rehearsal_scenario(calibration, profile)}
            full = replace(full, name=calibration.name)
        changed = {
            name: parse(Scenario, scenario.model_dump() | given["scenario"]) for name, scenario in selected.items()
        }
        part = replace(full, scenarios=changed, scripts=_select("script", full.scripts, scripts), tracked=not onboard)
        own = replace(settings, known=load_known(calibration, profile)) if calibration else settings
        plans.append((profile, replace(part, sensors=sensor_set(sensors)), own))
        for method in chosen:  # fail now, and not after the methods before it have run
            build_pipeline(method, profile, own, task=TASKS[part.task])
    names = [profile.name for profile, *_ in plans]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BipedAdaptError(f"two robots are called {repeated[0]}, and their runs would be mixed; rename one")
    RUNS_FILE.require_replaceable(out / "runs.csv")
    ERRORS_FILE.require_replaceable(out / "errors.png")

    runs: list[Run] = []
    for profile, part, own in plans:
        first = len(runs)
        located = own.located(profile)
        with workforce(workers, cluster) as pool, progress_bar() as bar:
            count = bar.add_task(profile.name, total=len(chosen) * seeds * len(part.scenarios) * len(part.scripts))
            for batch in run_suite(profile, part, chosen, range(seed, seed + seeds), located, pool):
                runs += batch
                write_runs(out / "runs.csv", runs)
                bar.advance(count, len(batch))
        wide = Console(highlight=False, width=max(console.width, 20 + 13 * len(chosen)))
        wide.print(summary_table(runs[first:], f"{profile.name} on {part.name}"))
        if part.goals:
            wide.print(script_table(runs[first:], part.goals))
        for adapter, why in disabled_adapters(profile, located, TASKS[part.task], chosen).items():
            console.print(f"{distrust(adapter, why)}.")
    draw_errors(runs, out / "errors.png")
    console.print(f"wrote {out / 'runs.csv'} and {out / 'errors.png'}")
