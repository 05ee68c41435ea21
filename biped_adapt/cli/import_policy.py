"""`biped-adapt import-policy`"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from biped_adapt.cli.common import console, require_training_tools
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.onboarding.trainers import NAMES as TRAINER_NAMES

if TYPE_CHECKING:
    from biped_adapt.onboarding.draft import Draft


def import_policy(
    files: Annotated[
        list[Path],
        typer.Argument(help="The policy's network (.onnx or .pt), and the trainer's .yaml settings if it has any."),
    ],
    description: Annotated[Path, typer.Option(help="The robot's URDF, xacro or MJCF file.")],
    out: Annotated[
        Path, typer.Option(help="The profile to write, a .yaml file. The robot is named after it, as in my_g1.yaml.")
    ],
    joints: Annotated[
        str | None,
        typer.Option(
            help="For an export without joint names: the names in the order of the motors, separated by commas. "
            "Give the word 'description' if the robot's description has them in that order."
        ),
    ] = None,
    answers: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Fill in a key of the profile, as in imu_link=pelvis. May be repeated."
        ),
    ] = None,
    trainer: Annotated[
        str | None,
        typer.Option(
            help=f"What wrote the files: {', '.join(TRAINER_NAMES)}. bare is for any other network. "
            "[default: recognized from the files]"
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier import, and keep a copy of it.")] = False,
) -> None:
    """Write a robot's profile from a trainer's files.

    The profile is the YAML file that the other commands take as --robot. What the files do not say is left in it as
    TODO, and the command then lists those keys and exits with status 1. Edit the profile, or import again with
    --force and --set.

    TorchScript (.pt) and xacro files are code: load them only from a source that you trust.
    """
    from biped_adapt.core.storage import replacing
    from biped_adapt.onboarding.destination import keep_copy, require_replaceable
    from biped_adapt.onboarding.importer import draft_profile
    from biped_adapt.onboarding.source import Export

    export = Export.of(files)
    onnx_paths = _onnx_paths(export.networks, out)
    require_replaceable(out, onnx_paths.values(), files, force)

    # Each file is written as a scratch file, and takes its place only if this block ends without an error.
    with ExitStack() as pending:
        scratch_paths = {script: pending.enter_context(replacing(onnx)) for script, onnx in onnx_paths.items()}
        for script, scratch in scratch_paths.items():
            _convert_to_onnx(script, scratch)
        export = replace(export, networks=[scratch_paths.get(path, path) for path in export.networks])
        final_paths = {scratch_paths[script]: onnx for script, onnx in onnx_paths.items()}

        draft = draft_profile(export, description, out, joints, answers or [], trainer, final_paths)
        scratch_profile = pending.enter_context(replacing(out))
        scratch_profile.write_text(draft.text(), encoding="utf-8")

        for scratch, path in (*final_paths.items(), (scratch_profile, out)):
            if copy := keep_copy(path, scratch):
                console.print(f"kept the earlier {path.name} as {copy}")
    console.print(f"wrote {out}, from {draft.origin}")

    _require_answers(draft, out)
    _validate_and_measure_stride(draft, out)
    console.print(f"next: biped-adapt check --robot {out}")


def _onnx_paths(networks: list[Path], out: Path) -> dict[Path, Path]:
    """Where each TorchScript network goes once it is converted: beside the profile, and named after it."""
    paths = {}
    for network in networks:
        if network.suffix.lower() != ".onnx":
            suffix = f".{network.stem}.onnx" if len(networks) > 1 else ".onnx"
            paths[network] = out.with_suffix(suffix)
    return paths


def _convert_to_onnx(script: Path, onnx: Path) -> None:
    require_training_tools()
    from biped_adapt.training.torchscript import convert

    console.print(f"Loading {script}. TorchScript is code: load it only from a source that you trust.")
    difference = convert(script, onnx)
    console.print(f"Converted it to ONNX. The outputs differ by {difference:.1e} at most.")


def _require_answers(draft: "Draft", out: Path) -> None:
    """Lists the keys that are still TODO, each with where to find its value, and raises if there are any."""
    questions = draft.questions()
    for key in questions:
        hint = draft.hint_for(key)
        console.print(f"  {key}: {hint}" if hint else f"  {key}")
    if questions:
        raise BipedAdaptError(
            f"the files do not say {', '.join(questions)}: answer each TODO in {out}, "
            "or import again with --force and --set KEY=VALUE"
        )


def _validate_and_measure_stride(draft: "Draft", out: Path) -> None:
    """A policy without a gait clock does not state its stride, so that is measured and added to the profile."""
    from biped_adapt.core.storage import replacing
    from biped_adapt.onboarding.trial import try_walking
    from biped_adapt.policy.policy import Policy
    from biped_adapt.robot.profile import load_profile

    profile = load_profile(out)
    Policy(profile)  # raises if the network does not fit the profile
    if "stride_s" in draft.policy:
        return

    trial = try_walking(profile)
    if trial.walks:
        draft.policy["stride_s"] = round(trial.stride_s, 2)
        draft.hints["policy.stride_s"] = "measured in simulation"
        with replacing(out) as scratch:
            scratch.write_text(draft.text(), encoding="utf-8")
