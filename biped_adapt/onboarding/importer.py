"""Tells which trainer some files are from, and joins what they say with the robot's description."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding import trainers
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.source import Export, Source
from biped_adapt.onboarding.survey import Survey, survey
from biped_adapt.robot.feet import find_feet


def read_export(source: Source, trainer: str | None) -> Draft:
    if trainer not in (None, *trainers.NAMES):
        raise BipedAdaptError(unknown("trainer", str(trainer), trainers.NAMES))
    modules = [import_module(f"{trainers.__name__}.{name}") for name in ([trainer] if trainer else trainers.NAMES)]
    blamed = source.export.settings or source.export.networks[0]
    try:
        if (module := next((each for each in modules if trainer or each.recognizes(source)), None)) is None:
            raise BipedAdaptError(f"is no file of {', '.join(trainers.NAMES[:-1])}; leave it out, and answer by hand")
        draft: Draft = module.read(source)
    except KeyError as error:
        raise FileError(blamed, f"lacks the key {error}") from None
    except (BipedAdaptError, TypeError, ValueError, IndexError, AttributeError, ZeroDivisionError) as error:
        odd = "" if isinstance(error, BipedAdaptError) else "a value is not as its trainer writes it: "
        raise FileError(blamed, f"{odd}{error}") from None
    if "file" not in draft.policy and len(source.export.networks) > 1:
        raise FileError(source.export.networks[1], f"{draft.origin} has one network; see networks in docs/files.md")
    draft.policy.setdefault("file", source.export.networks[0])
    return draft


def _written(path: Path, profile: Path) -> str:
    """Relative while the two are near each other, so that they can move together."""
    relative = os.path.relpath(path.resolve(), profile.resolve().parent)
    return relative if relative.count("../") < 3 else str(path.resolve())


def _require_described(named: list[str], robot: Survey) -> None:
    missing = [name for name in named if name not in (*robot.joints, TODO)]
    if missing and len(named) > len(robot.joints):
        raise BipedAdaptError(
            f"the policy is for {len(named)} joints, but the description has only {len(robot.joints)}: "
            f"it lacks {', '.join(missing)}. Give the description of the robot that the policy was trained for"
        )
    if missing:
        raise BipedAdaptError(f"the description does not fit the export: {unknown('joint', missing[0], robot.joints)}")


def _given_state(answers: Sequence[str]) -> dict[str, str]:
    """The answer to `policy.state`, which is needed before the network can be read."""
    scratch = Draft("", [], {"state": {}})
    for answer in answers:
        if answer.startswith("policy.state="):
            scratch.answer(answer)
    state = scratch.policy["state"]
    if not isinstance(state, dict) or not all(isinstance(output, str) for output in state.values()):
        raise BipedAdaptError("--set policy.state: expected {INPUT: OUTPUT, ...}, with a space after each colon")
    return state


def _add_robot(draft: Draft, robot: Survey) -> None:
    """Joints that the policy does not know are held, with gains that only the user can give."""
    named = [row["name"] for row in draft.joints]
    fixed = draft.robot.get("fixed_joints", [])
    _require_described(named, robot)
    if TODO not in named and (rest := [name for name in robot.joints if name not in (*named, *fixed)]):
        draft.policy.setdefault("action_joints", named)
        for term in draft.policy["observation"] if isinstance(draft.policy["observation"], list) else []:
            if term["term"].startswith("joint_"):
                term.setdefault("joints", named)
        draft.joints += [{"name": name, "default_rad": TODO, "kp": TODO, "kd": TODO} for name in rest]
        draft.hints["joints.default_rad"] = "how to hold the joints that the policy lacks; or list them in fixed_joints"
    for row in draft.joints:
        row.setdefault("passive_kd", TODO)
        row["torque_limit_nm"] = row.pop("torque_limit_nm", robot.torque_limits.get(row["name"], TODO))
    draft.hints.setdefault("imu_link", f"often {robot.base_link}; it must be where the driver's imu is measured")
    if "joints.torque_limit_nm" in draft.questions():
        draft.hints["joints.torque_limit_nm"] = "the description has none; see the trainer's actuator settings"
    if any(row["kp"] == TODO for row in draft.joints[: len(named)]):
        hint = "the export has none, or only placeholders; see the trainer's actuator settings"
        draft.hints.setdefault("joints.kp", hint)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def draft_profile(
    export: Export, description: Path, out: Path, joints: str | None, answers: Sequence[str], trainer: str | None,
    moved: Mapping[Path, Path],
) -> Draft:  # fmt: skip
    """The export's networks are ONNX. `moved` says where those will be that are still being written."""
    robot = survey(description)
    source = Source(export, robot, joints, _given_state(answers))
    draft = read_export(source, trainer)
    imu = {} if "imu_link" in draft.robot else robot.imu or {"imu_link": TODO}
    draft.robot = {"description": _written(description, out), "base_link": robot.base_link} | imu | draft.robot
    for network in (draft.policy, *draft.policy.get("networks", {}).values(), *draft.policy.get("switch", ())):
        if (ports := source.ports(network["file"])).undecided:
            network["state"] = TODO
            draft.hints["policy.state"] = ports.question
        elif not ports.state.keys().isdisjoint(_given_state(answers)):
            network["state"] = ports.state
        network["file"] = _written(moved.get(network["file"], network["file"]), out)
    for answer in answers:
        if answer.startswith(("fixed_joints=", "imu_link=")):
            draft.answer(answer)
    _add_robot(draft, robot)
    for answer in answers:
        draft.answer(answer)
    if (
        not draft.robot.get("damping_is_kd")
        and {_number(row["kd"]) for row in draft.joints} == {0}
        and all(robot.damping.values())
    ):
        draft.robot["damping_is_kd"] = True
        for row in draft.joints:
            row["kd"] = robot.damping.get(row["name"], 0)
    for row in draft.joints:
        if row["passive_kd"] == TODO and _number(row["kd"]):
            row["passive_kd"] = row["kd"]
            draft.hints["joints.passive_kd"] = "taken from kd"
    pose = {row["name"]: _number(row["default_rad"]) or 0.0 for row in draft.joints}
    if "feet" not in draft.robot:
        try:
            feet = find_feet(description, pose, draft.robot.get("fixed_joints", []))
        except FileError as error:
            draft.robot["feet"] = {"left": {"link": TODO}, "right": {"link": TODO}}
            draft.hints["feet"] = error.args[1]
        else:
            sides = zip(("left", "right"), feet, strict=True)
            draft.robot["feet"] = {side: {"link": link, "sole_m": sole} for side, (link, sole) in sides}
    return draft
