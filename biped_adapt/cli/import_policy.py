"""`biped-adapt import-policy`"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from biped_adapt.cli.common import console, require_training_tools
from biped_adapt.core.errors import BipedAdaptError


def import_policy(
    files: Annotated[list[Path], typer.Argument(help="The policy's networks (.onnx or .pt), and the trainer's .yaml.")],
    description: Annotated[Path, typer.Option(help="The robot's URDF, xacro or MJCF.")],
    out: Annotated[Path, typer.Option(help="The profile to write. Its name becomes the robot's.")],
    joints: Annotated[
        str | None,
        typer.Option(help="For an export without names: the motors in order, with commas between, or 'description'."),
    ] = None,
    answers: Annotated[
        list[str] | None, typer.Option("--set", help="Answers a question, as imu_link=pelvis. Repeat it.")
    ] = None,
    trainer: Annotated[str | None, typer.Option(help="Whose export it is, or bare. [default: recognized]")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier import, and keep a copy of it.")] = False,
) -> None:
    """Write a profile from a trainer's export, or from a bare network.

    TorchScript (.pt) and xacro are code: load them only from a source that you trust.
    """
    from biped_adapt.core.storage import replacing
    from biped_adapt.onboarding.destination import keep_copy, require_replaceable
    from biped_adapt.onboarding.importer import draft_profile
    from biped_adapt.onboarding.source import Export
    from biped_adapt.onboarding.trial import try_walking
    from biped_adapt.policy.policy import Policy
    from biped_adapt.robot.profile import load_profile

    export = Export.of(files)
    scripts = [path for path in export.networks if path.suffix.lower() != ".onnx"]
    several = len(export.networks) > 1
    converted = {path: out.with_suffix(f".{path.stem}" * several + ".onnx") for path in scripts}
    require_replaceable(out, converted.values(), files, force)
    with ExitStack() as unfinished:  # which a refusal discards
        scratch = {path: unfinished.enter_context(replacing(onnx)) for path, onnx in converted.items()}
        for path in scripts:
            require_training_tools()
            from biped_adapt.training.torchscript import convert

            console.print(f"Loading {path}. TorchScript is code: load it only from a source that you trust.")
            console.print(f"As ONNX, its outputs differ by {convert(path, scratch[path]):.1e} at most")
        export = replace(export, networks=[scratch.get(path, path) for path in export.networks])
        moved = {scratch[path]: converted[path] for path in scripts}
        draft = draft_profile(export, description, out, joints, answers or [], trainer, moved)
        written = unfinished.enter_context(replacing(out))
        written.write_text(draft.text(), encoding="utf-8")
        for new, path in (*moved.items(), (written, out)):
            if copy := keep_copy(path, new):
                console.print(f"kept the earlier {path.name} as {copy}")
    console.print(f"wrote {out}, from {draft.origin}")
    if questions := draft.questions():
        for key in questions:
            hint = draft.hints.get(key) or draft.hints.get(key.split(".")[0] if key.split(".")[0] != "joints" else "")
            console.print(f"  {key}: {hint}" if hint else f"  {key}")
        raise BipedAdaptError(f"the files do not say {', '.join(questions)}: answer each TODO in {out}, or use --set")
    profile = load_profile(out)
    Policy(profile)
    if "stride_s" not in draft.policy and (trial := try_walking(profile)).walks:
        draft.policy["stride_s"] = round(trial.stride_s, 2)
        draft.hints["policy.stride_s"] = "measured in simulation"
        with replacing(out) as written:
            written.write_text(draft.text(), encoding="utf-8")
    console.print(f"next: biped-adapt check --robot {out}")
