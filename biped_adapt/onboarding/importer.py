"""Tells which trainer some files are from, and joins what they say with the robot's description."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding import trainers
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.source import Export, Source
from biped_adapt.onboarding.survey import Survey, survey
from biped_adapt.robot.feet import find_feet

_MOST_PARENT_STEPS = 2  # of "../" in a relative path. A file that is farther from the profile gets an absolute one


def draft_profile(
    export: Export,
    description: Path,
    out: Path,
    joints: str | None,
    answers: Sequence[str],
    trainer: str | None,
    final_paths: Mapping[Path, Path],
) -> Draft:
    """The profile that is to be written to `out`, with `TODO` for what neither the files nor the `answers` say.

    `joints`, `answers` and `trainer` are the command's `--joints`, `--set` and `--trainer`. The export's networks are
    ONNX. For those that are still scratch files, `final_paths` says where they will be.
    """
    robot = survey(description)
    state_pairs = _answered_state_pairs(answers)
    source = Source(export, robot, joints, state_pairs)
    draft = read_export(source, trainer)
    _add_description(draft, robot, _path_in_profile(description, out))

    for network in _networks(draft):
        _add_recurrent_state(draft, network, source, state_pairs)
        network["file"] = _path_in_profile(final_paths.get(network["file"], network["file"]), out)

    # These two answers decide which joints are added and what is asked. The others may be about the added joints.
    for answer in answers:
        if answer.startswith(("fixed_joints=", "imu_link=")):
            draft.answer(answer)
    export_lacks_gains = any(row["kp"] == TODO for row in draft.joints)
    _add_joints_outside_policy(draft, robot)
    _complete_joints(draft, robot, export_lacks_gains)
    for answer in answers:
        draft.answer(answer)

    _take_kd_from_description(draft, robot)
    _take_passive_kd_from_kd(draft)
    if "feet" not in draft.robot:
        _add_feet(draft, description)
    return draft


def read_export(source: Source, trainer: str | None) -> Draft:
    """What the export alone says. Without a `trainer`, that is recognized from the files."""
    if trainer not in (None, *trainers.NAMES):
        raise BipedAdaptError(unknown("trainer", str(trainer), trainers.NAMES))

    # The trainers' modules index the files without checks, and whatever that raises becomes an error about the file.
    networks = source.export.networks
    main_file = source.export.settings or networks[0]
    try:
        module = _trainer_module(trainer) if trainer else _recognize_trainer(source)
        draft: Draft = module.read(source)
    except KeyError as error:
        raise FileError(main_file, f"lacks the key {error}") from None
    except BipedAdaptError as error:
        raise FileError(main_file, str(error)) from None
    except (TypeError, ValueError, IndexError, AttributeError, ZeroDivisionError) as error:
        raise FileError(main_file, f"a value is not as its trainer writes it: {error}") from None

    if "file" not in draft.policy and len(networks) > 1:
        raise FileError(networks[1], f"{draft.origin} has one network; see networks in docs/files.md")
    draft.policy.setdefault("file", networks[0])
    return draft


def _trainer_module(name: str) -> ModuleType:
    return import_module(f"{trainers.__name__}.{name}")


def _recognize_trainer(source: Source) -> ModuleType:
    for name in trainers.NAMES:
        module = _trainer_module(name)
        if module.recognizes(source):
            return module
    known = ", ".join(name for name in trainers.NAMES if name != "bare")
    raise BipedAdaptError(
        f"is from none of the known trainers ({known}); leave it out, and fill the profile in by hand"
    )


def _path_in_profile(path: Path, profile: Path) -> str:
    """Relative while the two are near each other, so that they can move together."""
    relative = os.path.relpath(path.resolve(), profile.resolve().parent)
    return relative if relative.count("../") <= _MOST_PARENT_STEPS else str(path.resolve())


def _add_description(draft: Draft, robot: Survey, path: str) -> None:
    """What the export says, as of the IMU's place, outranks the description."""
    keys: dict[str, Any] = {"description": path, "base_link": robot.base_link}
    if "imu_link" not in draft.robot:
        keys |= robot.imu or {"imu_link": TODO}
    draft.robot = keys | draft.robot


def _networks(draft: Draft) -> list[dict[str, Any]]:
    """The policy's own network, those that run before it, and those that it switches to."""
    policy = draft.policy
    return [policy, *policy.get("networks", {}).values(), *policy.get("switch", ())]


def _answered_state_pairs(answers: Sequence[str]) -> dict[str, str]:
    """The answer to `policy.state`: which output feeds each recurrent input. A network cannot be read without it."""
    scratch = Draft("", [], {"state": {}})
    for answer in answers:
        if answer.startswith("policy.state="):
            scratch.answer(answer)
    pairs = scratch.policy["state"]
    if not isinstance(pairs, dict) or not all(isinstance(output, str) for output in pairs.values()):
        raise BipedAdaptError("--set policy.state: expected {INPUT: OUTPUT, ...}, with a space after each colon")
    return pairs


def _add_recurrent_state(draft: Draft, network: dict[str, Any], source: Source, answered: Mapping[str, str]) -> None:
    """The profile has `state` only where the ports cannot be paired without the user."""
    ports = source.ports(network["file"])
    if ports.undecided:
        network["state"] = TODO
        draft.hints["policy.state"] = ports.question
    elif any(name in answered for name in ports.state):
        network["state"] = ports.state


def _require_described(names: list[str], robot: Survey) -> None:
    missing = [name for name in names if name not in (*robot.joints, TODO)]
    if missing and len(names) > len(robot.joints):
        raise BipedAdaptError(
            f"the policy is for {len(names)} joints, but the description has only {len(robot.joints)}: "
            f"it lacks {', '.join(missing)}. Give the description of the robot that the policy was trained for"
        )
    if missing:
        raise BipedAdaptError(f"the description does not fit the export: {unknown('joint', missing[0], robot.joints)}")


def _add_joints_outside_policy(draft: Draft, robot: Survey) -> None:
    """The description's other joints keep a fixed pose, with angles and gains that only the user can give."""
    exported = [row["name"] for row in draft.joints]
    _require_described(exported, robot)
    welded = draft.robot.get("fixed_joints", [])
    others = [name for name in robot.joints if name not in (*exported, *welded)]
    if TODO in exported or not others:
        return

    # The actions and the joints' terms would otherwise cover the added joints too.
    draft.policy.setdefault("action_joints", exported)
    if isinstance(draft.policy["observation"], list):
        for term in draft.policy["observation"]:
            if term["term"].startswith("joint_"):
                term.setdefault("joints", exported)
    draft.joints += [{"name": name, "default_rad": TODO, "kp": TODO, "kd": TODO} for name in others]
    draft.hints["joints.default_rad"] = "how to hold the joints that the policy lacks; or list them in fixed_joints"


def _complete_joints(draft: Draft, robot: Survey, export_lacks_gains: bool) -> None:
    """Adds the keys that every joint needs, and says where to find what is still open."""
    for row in draft.joints:
        row.setdefault("passive_kd", TODO)
        described_limit = robot.torque_limits.get(row["name"], TODO)
        row["torque_limit_nm"] = row.pop("torque_limit_nm", described_limit)  # popped, so that it is written last

    draft.hints.setdefault("imu_link", f"often {robot.base_link}; it must be where the driver's imu is measured")
    if "joints.torque_limit_nm" in draft.questions():
        draft.hints["joints.torque_limit_nm"] = "the description has none; see the trainer's actuator settings"
    if export_lacks_gains:
        hint = "the export has none, or only placeholders; see the trainer's actuator settings"
        draft.hints.setdefault("joints.kp", hint)


def _as_number(value: Any) -> float | None:
    """None for `TODO`. An answer is still text."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _take_kd_from_description(draft: Draft, robot: Survey) -> None:
    """If every kd is zero and every joint of the description is damped, that damping was the trainer's kd."""
    all_kd_are_zero = {_as_number(row["kd"]) for row in draft.joints} == {0}
    if all_kd_are_zero and all(robot.damping.values()) and not draft.robot.get("damping_is_kd"):
        draft.robot["damping_is_kd"] = True
        for row in draft.joints:
            row["kd"] = robot.damping.get(row["name"], 0)


def _take_passive_kd_from_kd(draft: Draft) -> None:
    for row in draft.joints:
        if row["passive_kd"] == TODO and _as_number(row["kd"]):
            row["passive_kd"] = row["kd"]
            draft.hints["joints.passive_kd"] = "taken from kd"


def _add_feet(draft: Draft, description: Path) -> None:
    pose = {row["name"]: _as_number(row["default_rad"]) or 0.0 for row in draft.joints}
    try:
        feet = find_feet(description, pose, draft.robot.get("fixed_joints", []))
    except FileError as error:
        draft.robot["feet"] = {"left": {"link": TODO}, "right": {"link": TODO}}
        draft.hints["feet"] = error.args[1]  # the cause, without the file's name
        return
    sides = zip(("left", "right"), feet, strict=True)
    draft.robot["feet"] = {side: {"link": link, "sole_m": sole} for side, (link, sole) in sides}
