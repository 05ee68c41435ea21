"""`biped-adapt check`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from biped_adapt.cli.common import Robot, Sensors, Workers, console, print_warnings, sensor_set
from biped_adapt.core.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.onboarding.diagnosis import Verdict
    from biped_adapt.onboarding.evidence import InputStatistics
    from biped_adapt.onboarding.trial import Trial
    from biped_adapt.policy.observation import Slot
    from biped_adapt.robot.profile import Profile

_ACTION_TOLERANCE = 0.01  # between the trainer's actions and the exported network's, in the action's own unit
_STRIDE_TOLERANCE = 0.1  # between the measured stride and the profile's, as a share of the latter
_CAUSES_SHOWN = 3
_TABLE_WIDTH = 130  # characters, so that a narrow terminal cuts off no joint's name


def check(
    robot: Robot,
    pairs: Annotated[
        Path | None,
        typer.Option(
            help="An .npz file with the arrays obs and actions, saved in the trainer from the start of a walk. "
            "It shows whether the exported network is the trained one."
        ),
    ] = None,
    sensors: Sensors = None,
    workers: Workers = None,
) -> None:
    """Test whether a profile's policy walks in simulation.

    It prints the joints and the policy's inputs, for you to compare with your trainer's, and walks a healthy
    simulated robot on three commands. If the profile is broken, it names the likely mistake and exits with status 1.
    """
    from biped_adapt.evaluation.workers import cores
    from biped_adapt.onboarding import diagnosis
    from biped_adapt.pipeline import Pipeline
    from biped_adapt.policy.policy import Policy
    from biped_adapt.robot.profile import load_profile
    from biped_adapt.sim.scenario import NOMINAL

    profile = load_profile(robot)
    _print_profile(profile)
    Pipeline(profile)  # raises if the network or the description does not fit the profile
    for name, source in Policy(profile).network.ports.state.items():
        console.print(f"recurrent state: the input {name} is fed from the output {source}")

    if cause := diagnosis.placeholder_gains(profile):
        raise BipedAdaptError(f"{profile.name} is broken, and cannot work. Likely cause: {cause}")
    statistics = None if pairs is None else _compare_with_trainer(profile, pairs)
    print_warnings(diagnosis.cautions(profile))

    scenario = NOMINAL.with_sensors(sensor_set(sensors))
    verdict = diagnosis.judge(profile, workers or cores(), scenario, statistics)
    _print_trial(verdict.trial)
    if verdict.broken:
        print_warnings(diagnosis.signs_of_wrong_joint_order(profile))
        for suspect, trial in verdict.causes[:_CAUSES_SHOWN]:
            console.print(f"  With {suspect.change}, it {_outcome(trial)}.")
        raise BipedAdaptError(_why_broken(profile, verdict))
    _print_response(profile)
    _print_conclusion(profile, verdict.trial, f"biped-adapt prepare --robot {robot}")


def _print_profile(profile: "Profile") -> None:
    from biped_adapt.policy.observation import layout

    policy = profile.file.policy
    _print_table(_joint_table(profile))
    for name, network in (*policy.networks.items(), ("policy", policy)):
        _print_table(_input_table(name, layout(profile, network)))
    console.print(f"feet: {profile.feet[0].link} and {profile.feet[1].link}; IMU on {profile.file.imu_link}")


def _print_table(table: Table) -> None:
    Console(highlight=False, markup=False, width=max(console.width, _TABLE_WIDTH)).print(table, "")


def _joint_table(profile: "Profile") -> Table:
    scales = profile.file.policy.action_scale  # one for all actions, or one for each
    table = Table("joint", "action", "scale", "default, rad", "kp", "kd", "passive kd", "torque, N m", box=None)
    for joint in profile.file.joints:
        if joint.name in profile.action_joints:
            index = profile.action_joints.index(joint.name)
            action_cells = [str(index), f"{scales[index % len(scales)]:g}"]
        else:
            action_cells = ["none", ""]
        values = joint.default_rad, joint.kp, joint.kd, joint.passive_kd, joint.torque_limit_nm
        table.add_row(joint.name, *action_cells, *(f"{value:g}" for value in values))
    return table


def _input_table(network_name: str, slots: list["Slot"]) -> Table:
    table = Table(f"{network_name}'s input", "term", "steps ago", "scale", "clip", box=None)
    start = 0
    for slot in slots:
        term = slot.term
        words: list[str] = [term.term]
        if term.name:
            words.append(term.name)
        if term.frame:
            words.append(f"of {term.frame}")
        words += term.parts or ()

        end = start + len(slot.columns)
        steps_ago = slot.age + term.steps_ago - 1
        clip = list(term.clip or ())
        table.add_row(f"{start}-{end - 1}", " ".join(words), str(steps_ago), _briefly(term.scale), _briefly(clip))
        start = end
    return table


def _briefly(values: list[float]) -> str:
    """Up to three numbers, or the range of more."""
    if len(values) <= 3:
        return " ".join(f"{value:g}" for value in values)
    return f"{min(values):g} to {max(values):g}"


def _compare_with_trainer(profile: "Profile", pairs: Path) -> "InputStatistics | None":
    """Raises unless the network repeats the saved actions. Returns the statistics of the saved observations."""
    from biped_adapt.onboarding.evidence import read_pairs

    difference, statistics = read_pairs(profile, pairs)
    console.print(f"the network's actions differ from those in {pairs} by up to {difference:.2g}")
    if not difference < _ACTION_TOLERANCE:  # also true of NaN
        raise BipedAdaptError(
            f"this is not the policy that gave the actions in {pairs}. Likely cause: an export without its normalizer"
        )
    return statistics


def _outcome(trial: "Trial") -> str:
    if trial.fell:
        return f"falls after {trial.upright_s:.1f} s"
    return f"stays up, misses its commands by {trial.error:.0%}, and its targets jitter by {trial.jitter:.3f} rad"


def _print_trial(trial: "Trial") -> None:
    from biped_adapt.onboarding.shortfalls import shortfalls

    for wanted, achieved in zip(trial.wanted, trial.achieved, strict=False):  # after a fall, nothing was achieved
        console.print("told {:+.2f} {:+.2f} {:+.2f}, walked {:+.2f} {:+.2f} {:+.2f}".format(*wanted, *achieved))
    console.print(f"The robot {_outcome(trial)}.")
    if not trial.fell:
        for shortfall in shortfalls(trial):
            console.print(f"  {shortfall}")


def _why_broken(profile: "Profile", verdict: "Verdict") -> str:
    if verdict.causes:
        likeliest, _ = verdict.causes[0]
        return f"{profile.name} is broken. Likely cause: {likeliest.cause}; try {likeliest.change}"
    return (
        f"{profile.name} is broken, and no single change helps. Compare the tables above with the trainer's; "
        "suspect the joint order, an export without its normalizer (see --pairs), the gains, and the description"
    )


def _print_response(profile: "Profile") -> None:
    """What step tests show of the policy, such as a dead band."""
    from biped_adapt.step_tests import measure_response

    for remark in measure_response(profile).remarks():
        console.print(f"note: {remark}")


def _print_conclusion(profile: "Profile", trial: "Trial", next_command: str) -> None:
    """For a profile that is not broken."""
    stride_differs = abs(trial.stride_s / profile.stride - 1) > _STRIDE_TOLERANCE
    if stride_differs and not profile.file.policy.clocked:
        console.print(
            f"warning: the gait's stride is not {profile.stride:g} s; set policy.stride_s: {trial.stride_s:.2f}"
        )
    if trial.tracks:
        console.print(f"{profile.name} works. Next: {next_command}")
        return
    console.print(f"{profile.name} walks, but tracks poorly: it misses its commands by {trial.error:.0%}.")
    console.print("No mistake was found in the profile. Compare with the same commands in the trainer's simulator.")
    console.print(f"This does not show whether the adapters help. The verdict of `{next_command}` measures that.")
