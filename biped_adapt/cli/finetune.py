"""`biped-adapt finetune`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import Robot, Seed, Workers, console, require_training_tools
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import require_writable

_REPORT_EVERY_S = 30.0


def finetune(
    robot: Robot,
    twin: Annotated[str, typer.Option(help="A scenario file from identify, or a shipped scenario's name.")],
    out: Annotated[
        Path | None, typer.Option(help="A new folder for policy and profile. [default: out/NAME_tuned]")
    ] = None,
    minutes: Annotated[float, typer.Option(min=0.01, max=1440, help="How long to train, by the clock.")] = 20.0,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Train a new column beside the frozen policy in a twin, and export both as one policy with its profile."""
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.sim.catalog import load_scenario
    from biped_adapt.twin.tuned import compare, write_profile

    started = time.monotonic()
    profile = load_profile(robot)
    scenario = load_scenario(twin, profile)
    out = out or Path("out") / f"{profile.name}_tuned"
    policy = out / "policy.onnx"
    written = out / f"{profile.name}_tuned.yaml"
    if existing := [path for path in (policy, written) if path.exists()]:
        raise FileError(existing[0], "exists already; choose another --out")
    require_writable(out)
    require_training_tools("rsl_rl")
    from biped_adapt.training.finetune import FineTuner

    tuner = FineTuner(profile, scenario, seed, workers or cores())
    reported = -_REPORT_EVERY_S
    tuner.export(policy)
    write_profile(profile, policy, written)
    try:
        while (spent := time.monotonic() - started) < 60 * minutes:
            progress = tuner.update(spent / (60 * minutes))
            if spent - reported >= _REPORT_EVERY_S:
                reported = spent
                tuner.export(policy)
                console.print(
                    f"{spent / 60:4.1f} min  velocity error {progress.velocity_error:.3f} m/s while exploring, "
                    f"{progress.falls_per_min:.2f} falls a minute"
                )
        tuner.export(policy)
    except KeyboardInterrupt:
        console.print(f"stopped; {policy} is from minute {max(reported, 0) / 60:.1f}")
        raise
    (before, fell_before), (after, fell_after) = compare([profile, load_profile(written)], scenario, seed)
    console.print(
        f"In the twin: {before:.3f} m/s and {fell_before} falls before, {after:.3f} m/s and {fell_after} after."
    )
    if not after < before or fell_after > fell_before:
        console.print("warning: the tuned policy is no better; keep the original, or train for longer")
    console.print(f"wrote {policy} and {written}\nnext: biped-adapt prepare --robot {written}")
