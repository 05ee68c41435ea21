"""`biped-adapt check`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from biped_adapt.cli.common import Robot, Sensors, Workers, console, sensor_set
from biped_adapt.robot.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.onboarding.trial import Trial
    from biped_adapt.robot.profile import Profile

_PAIR_TOLERANCE = 0.01


def _print(table: Table) -> None:
    Console(highlight=False, markup=False, width=max(console.width, 130)).print(table, "")


def _numbers(values: list[float]) -> str:
    return " ".join(f"{value:g}" for value in values) if len(values) < 4 else f"{min(values):g} to {max(values):g}"


def _show_profile(profile: "Profile") -> None:
    from biped_adapt.control.observation import layout

    policy, commanded = profile.file.policy, profile.action_joints
    table = Table("joint", "action", "scale", "default, rad", "kp", "kd", "passive kd", "torque, N m", box=None)
    for joint in profile.file.joints:
        action = ["held", ""]
        if joint.name in commanded:
            index = commanded.index(joint.name)
            action = [str(index), f"{policy.action_scale[index % len(policy.action_scale)]:g}"]
        values = joint.default_rad, joint.kp, joint.kd, joint.passive_kd, joint.torque_limit_nm
        table.add_row(joint.name, *action, *(f"{value:g}" for value in values))
    _print(table)
    table, start = Table("input", "term", "steps ago", "scale", "clip", box=None), 0
    for slot in layout(profile):
        span = f"{start}-{(start := start + len(slot.columns)) - 1}"
        table.add_row(
            span, slot.term.term, str(slot.age), _numbers(slot.term.scale), _numbers(list(slot.term.clip or ()))
        )
    _print(table)
    console.print(f"feet: {profile.feet[0].link} and {profile.feet[1].link}; IMU on {profile.file.imu_link}")


def _outcome(trial: "Trial") -> str:
    if trial.fell:
        return f"falls after {trial.upright_s:.1f} s"
    return f"stays up, misses its commands by {trial.error:.0%}, and its targets jitter by {trial.jitter:.3f} rad"


def check(
    robot: Robot,
    pairs: Annotated[
        Path | None, typer.Option(help="An .npz file of obs and actions from the trainer, from the start of a walk.")
    ] = None,
    sensors: Sensors = None,
    workers: Workers = None,
) -> None:
    """Validate a profile, walk its policy in nominal simulation, and name the likely cause if that fails."""
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.onboarding import diagnosis
    from biped_adapt.onboarding.trial import try_walking
    from biped_adapt.pipeline import Pipeline
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.sim.scenario import NOMINAL

    profile = load_profile(robot)
    _show_profile(profile)
    Pipeline(profile)
    if cause := diagnosis.placeholder_gains(profile):
        raise BipedAdaptError(f"{profile.name} cannot work. Likely cause: {cause}")
    if pairs is not None:
        console.print(f"recorded actions differ by {(difference := diagnosis.pair_difference(profile, pairs)):.2g}")
        if not difference < _PAIR_TOLERANCE:
            raise BipedAdaptError("this is not the recorded policy. Likely cause: an export without its normalizer")
    for oddity in diagnosis.oddities(profile):
        console.print(f"warning: {oddity}")

    trial = try_walking(profile, nominal := NOMINAL.with_sensors(sensor_set(sensors)))
    for wanted, achieved in zip(trial.wanted, trial.achieved, strict=False):
        console.print("told {:+.2f} {:+.2f} {:+.2f}, walked {:+.2f} {:+.2f} {:+.2f}".format(*wanted, *achieved))
    console.print(f"The robot {_outcome(trial)}.")
    causes = diagnosis.likely_causes(profile, trial, workers or cores(), nominal)
    for suspect, better in causes[:3]:
        console.print(f"  With {suspect.change}, it {_outcome(better)}.")
    if causes:
        verdict = "walks badly" if trial.walks else "does not work"
        raise BipedAdaptError(
            f"{profile.name} {verdict}. Likely cause: {causes[0][0].cause}; try {causes[0][0].change}"
        )
    if not trial.walks:
        raise BipedAdaptError(
            f"{profile.name} does not work, and no single change helps. Compare the tables above with the trainer's; "
            "suspect the joint order, an export without its normalizer (see --pairs), the gains, and the description"
        )
    if not profile.file.policy.clocked and abs(trial.stride_s / profile.stride - 1) > 0.1:
        console.print(
            f"warning: the gait's stride is not {profile.stride:g} s; set policy.stride_s: {trial.stride_s:.2f}"
        )
    console.print(f"{profile.name} works. Next: biped-adapt prepare --robot {robot}")
