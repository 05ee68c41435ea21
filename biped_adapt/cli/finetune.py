"""`biped-adapt finetune`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from biped_adapt.cli.common import Robot, Seed, Workers, console, require_training_tools
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import require_writable

if TYPE_CHECKING:
    from biped_adapt.training.finetune import FineTuner

_SAVE_PERIOD_S = 30.0  # the policy is exported this often, so that Ctrl-C loses little


def finetune(
    robot: Robot,
    twin: Annotated[
        str, typer.Option(help="The twin to train in: a file that `identify` wrote, or a shipped scenario's name.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the tuned policy and its profile. [default: out/ROBOT_tuned]")
    ] = None,
    minutes: Annotated[
        float, typer.Option(min=0.01, max=1440, help="How long to train, in minutes of wall-clock time.")
    ] = 20.0,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Tune a policy in the digital twin of a real robot.

    The policy's own weights stay frozen, and a second network is trained beside it. Both are exported as one new
    policy, with a profile for it. The original files stay as they are.
    """
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.sim.catalog import load_scenario
    from biped_adapt.twin.tuned import compare, write_profile

    started_s = time.monotonic()
    profile = load_profile(robot)
    scenario = load_scenario(twin, profile)
    out = out or Path("out") / f"{profile.name}_tuned"
    policy_path = out / "policy.onnx"
    profile_path = out / f"{profile.name}_tuned.yaml"
    for path in (policy_path, profile_path):
        if path.exists():
            raise FileError(path, "exists already; choose another --out")
    require_writable(out)

    require_training_tools("rsl_rl")
    from biped_adapt.training.finetune import FineTuner

    tuner = FineTuner(profile, scenario, seed, workers or cores())
    tuner.export(policy_path)
    write_profile(profile, policy_path, profile_path)
    _train(tuner, policy_path, started_s, 60 * minutes)

    before, after = compare([profile, load_profile(profile_path)], scenario, seed)
    error_before, falls_before = before
    error_after, falls_after = after
    console.print(
        f"In the twin: a velocity error of {error_before:.3f} m/s and {falls_before} falls before, "
        f"{error_after:.3f} m/s and {falls_after} after."
    )
    is_better = error_after < error_before and falls_after <= falls_before
    if not is_better:
        console.print("warning: the tuned policy is no better; keep the original, or train for longer")
    console.print(f"wrote {policy_path} and {profile_path}\nnext: biped-adapt prepare --robot {profile_path}")


def _train(tuner: "FineTuner", policy_path: Path, started_s: float, duration_s: float) -> None:
    saved_at_s = -_SAVE_PERIOD_S
    try:
        while (elapsed_s := time.monotonic() - started_s) < duration_s:
            progress = tuner.update(elapsed_s / duration_s)
            if elapsed_s - saved_at_s >= _SAVE_PERIOD_S:
                saved_at_s = elapsed_s
                tuner.export(policy_path)
                console.print(
                    f"{elapsed_s / 60:4.1f} min  velocity error {progress.velocity_error:.3f} m/s while exploring, "
                    f"{progress.falls_per_min:.2f} falls a minute"
                )
        tuner.export(policy_path)
    except KeyboardInterrupt:
        console.print(f"stopped; {policy_path} is from minute {max(saved_at_s, 0) / 60:.1f}")
        raise
