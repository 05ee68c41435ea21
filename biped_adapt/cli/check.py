"""`biped-adapt check`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from biped_adapt.cli.common import Robot, Sensors, Workers, console, sensor_set
from biped_adapt.core.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.onboarding.trial import Trial
    from biped_adapt.robot.profile import Profile

_PAIR_TOLERANCE = 0.01


def _print(table: Table) -> None:
    Console(highlight=False, markup=False, width=max(console.width, 130)).print(table, "")


def _numbers(values: list[float]) -> str:
    return " ".join(f"{value:g}" for value in values) if len(values) < 4 else f"{min(values):g} to {max(values):g}"


def _show_profile(profile: "Profile") -> None:
    from biped_adapt.policy.observation import layout

    policy = profile.file.policy
    commanded = profile.action_joints
    table = Table("joint", "action", "scale", "default, rad", "kp", "kd", "passive kd", "torque, N m", box=None)
    for joint in profile.file.joints:
        action = ["held", ""]
        if joint.name in commanded:
            index = commanded.index(joint.name)
            action = [str(index), f"{policy.action_scale[index % len(policy.action_scale)]:g}"]
        values = joint.default_rad, joint.kp, joint.kd, joint.passive_kd, joint.torque_limit_nm
        table.add_row(joint.name, *action, *(f"{value:g}" for value in values))
    _print(table)
    for name, inputs in (*policy.networks.items(), ("policy", policy)):
        table = Table(f"{name}'s input", "term", "steps ago", "scale", "clip", box=None)
        start = 0
        for slot in layout(profile, inputs):
            span, term = f"{start}-{(start := start + len(slot.columns)) - 1}", slot.term
            label = " ".join(
                [term.term, *filter(None, [term.name, term.frame and f"of {term.frame}"]), *(term.parts or ())]
            )
            table.add_row(
                span, label, str(slot.age + term.steps_ago - 1), _numbers(term.scale), _numbers(list(term.clip or ()))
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
    """Validate a profile, walk its policy in nominal simulation, and say if it works, tracks poorly or is broken."""
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.onboarding import diagnosis
    from biped_adapt.onboarding.evidence import read_pairs
    from biped_adapt.onboarding.shortfalls import shortfalls
    from biped_adapt.pipeline import Pipeline
    from biped_adapt.policy.policy import Policy
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.sim.scenario import NOMINAL

    profile = load_profile(robot)
    _show_profile(profile)
    Pipeline(profile)
    for name, source in Policy(profile).network.ports.state.items():
        console.print(f"recurrent state: the input {name} is fed from the output {source}")
    if cause := diagnosis.placeholder_gains(profile):
        raise BipedAdaptError(f"{profile.name} is broken, and cannot work. Likely cause: {cause}")
    usual = None
    if pairs is not None:
        difference, usual = read_pairs(profile, pairs)
        console.print(f"recorded actions differ by {difference:.2g}")
        if not difference < _PAIR_TOLERANCE:
            raise BipedAdaptError("this is not the recorded policy. Likely cause: an export without its normalizer")
    for caution in diagnosis.cautions(profile):
        console.print(f"warning: {caution}")

    verdict = diagnosis.judge(profile, workers or cores(), NOMINAL.with_sensors(sensor_set(sensors)), usual)
    trial = verdict.trial
    causes = verdict.causes
    for wanted, achieved in zip(trial.wanted, trial.achieved, strict=False):
        console.print("told {:+.2f} {:+.2f} {:+.2f}, walked {:+.2f} {:+.2f} {:+.2f}".format(*wanted, *achieved))
    console.print(f"The robot {_outcome(trial)}.")
    for shortfall in () if trial.fell else shortfalls(trial):
        console.print(f"  {shortfall}")
    for sign in diagnosis.signs_of_disorder(profile) if verdict.broken else ():
        console.print(f"warning: {sign}")
    for suspect, better in causes[:3]:
        console.print(f"  With {suspect.change}, it {_outcome(better)}.")
    if causes:
        raise BipedAdaptError(
            f"{profile.name} is broken. Likely cause: {causes[0][0].cause}; try {causes[0][0].change}"
        )
    if verdict.broken:
        raise BipedAdaptError(
            f"{profile.name} is broken, and no single change helps. Compare the tables above with the trainer's; "
            "suspect the joint order, an export without its normalizer (see --pairs), the gains, and the description"
        )
    if not profile.file.policy.clocked and abs(trial.stride_s / profile.stride - 1) > 0.1:
        console.print(
            f"warning: the gait's stride is not {profile.stride:g} s; set policy.stride_s: {trial.stride_s:.2f}"
        )
    prepare = f"biped-adapt prepare --robot {robot}"
    if trial.tracks:
        console.print(f"{profile.name} works. Next: {prepare}")
        return
    console.print(f"{profile.name} walks, but tracks poorly: it misses its commands by {trial.error:.0%}.")
    console.print("No mistake was found in the profile. Compare with the same commands in the trainer's simulator.")
    console.print(f"This does not show whether the adapters help. The verdict of `{prepare}` measures that.")
