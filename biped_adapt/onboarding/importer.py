"""Tells which trainer some files are from, and joins what they say with the robot's description."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from biped_adapt.drivers.unitree.table import fitting_table
from biped_adapt.onboarding import trainers
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.survey import Survey, survey
from biped_adapt.onboarding.unitree import add_standing_gains, find_states, place_imu, stiffen_held_joints
from biped_adapt.robot.errors import BipedAdaptError, FileError, unknown
from biped_adapt.robot.feet import find_feet
from biped_adapt.robot.onnx_model import open_session
from biped_adapt.robot.userfile import TODO, read_mapping

_KINDS = {".onnx": "policy", ".pt": "policy", ".jit": "policy", ".yaml": "settings", ".yml": "settings"}
AS_DESCRIBED = "description"


@dataclass(frozen=True)
class Export:
    policy: Path
    settings: Path | None
    states: Path | None  # unitree_rl_lab's config.yaml

    @classmethod
    def of(cls, files: Sequence[Path]) -> "Export":
        """A deploy.yaml alone finds its policy where unitree_rl_lab puts it."""
        found: dict[str, Path] = {}
        for path in files:
            if not path.is_file():
                raise FileError(path, "no such file")
            kind = _KINDS.get(path.suffix.lower())
            if kind == "settings" and "FSM" in read_mapping(path, python_tags=True)[0]:
                kind = "states"
            if kind is None or kind in found:
                raise FileError(path, "expected one .onnx or .pt policy, and at most one .yaml file about it")
            found[kind] = path
        if "states" in found and "settings" not in found:
            raise FileError(found["states"], "says nothing of the policy; name its deploy.yaml too")
        if "policy" not in found:
            folder = found["settings"].absolute().parent
            beside = [
                path for path in (folder.parent / "exported/policy.onnx", folder / "policy.onnx") if path.is_file()
            ]
            if not beside:
                raise FileError(found["settings"], "has no policy.onnx beside it; name the policy's file too")
            found["policy"] = beside[0]
        return cls(found["policy"], found.get("settings"), found.get("states"))

    @property
    def is_torchscript(self) -> bool:
        return self.policy.suffix.lower() != ".onnx"


def _given_names(given: str | None, robot: Survey, needed: int) -> list[str]:
    if given is None:
        raise BipedAdaptError(
            f"the export has no joint names. Give them with --joints, with commas between, in the order of the motors; "
            f"or --joints {AS_DESCRIBED} if this is that order: {', '.join(robot.joints)}"
        )
    names = robot.joints if given == AS_DESCRIBED else [name.strip() for name in given.split(",")]
    if len(names) < needed:
        raise BipedAdaptError(f"--joints gives {len(names)} names, but the export is about {needed} motors")
    return names


def _motor_names(given: str | None, robot: Survey, slots: list[int], of_sdk: bool) -> dict[int, str]:
    if given is None and of_sdk and (table := fitting_table(robot.parents)):
        known = {motor.slot: motor.name for motor in table.motors if motor.name in robot.joints}
        if known.keys() >= set(slots):
            return known
    names = _given_names(given, robot, len(slots))
    return dict(enumerate(names) if len(names) > max(slots) else zip(sorted(slots), names, strict=False))


def read_export(export: Export, onnx: Path, robot: Survey, joints: str | None) -> Draft:
    session = open_session(onnx)
    inputs, actions = session.get_inputs()[0].shape[-1], session.get_outputs()[0].shape[-1]
    keys = read_mapping(export.settings, python_tags=True)[0] if export.settings else {}
    metadata = session.get_modelmeta().custom_metadata_map
    try:
        if "articulations" in keys:
            return trainers.isaac_lab(keys)
        if "joint_ids_map" in keys or "kps" in keys:
            trainer = trainers.unitree_rl_lab if "joint_ids_map" in keys else trainers.unitree_rl_gym
            draft = trainer(keys, partial(_motor_names, joints, robot))
            if (
                export.settings
                and "joint_ids_map" in keys
                and (states := export.states or find_states(export.settings))
            ):
                add_standing_gains(draft, read_mapping(states)[0]["FSM"])
            table = fitting_table(robot.parents) if draft.slots else None
            place_imu(draft, robot, table, keys.get("imu_type"))
            stiffen_held_joints(draft, table)
            return draft
        if export.settings:
            raise BipedAdaptError(
                "neither an IO descriptor of Isaac Lab, nor a file of unitree_rl_lab or unitree_rl_gym"
            )
        if "observation_names" in metadata:
            return trainers.mjlab(metadata, actions)
    except KeyError as error:
        raise FileError(export.settings or onnx, f"lacks the key {error}") from None
    except (BipedAdaptError, TypeError, ValueError, IndexError, AttributeError) as error:
        odd = "" if isinstance(error, BipedAdaptError) else "a value is not as its trainer writes it: "
        raise FileError(export.settings or onnx, f"{odd}{error}") from None
    names = [TODO] * len(robot.joints) if joints is None else _given_names(joints, robot, 1)
    draft = trainers.template(inputs, actions, names)
    if joints is None:
        draft.hints["joints.name"] = f"in the policy's order, from {', '.join(robot.joints)}"
    return draft


def _written(path: Path, profile: Path) -> str:
    """Relative while the two are near each other, so that they can move together."""
    relative = os.path.relpath(path.resolve(), profile.resolve().parent)
    return relative if relative.count("../") < 3 else str(path.resolve())


def _add_robot(draft: Draft, robot: Survey) -> None:
    """Joints that the policy does not know are held, with gains that only the user can give."""
    named, fixed = [row["name"] for row in draft.joints], draft.robot.get("fixed_joints", [])
    for name in named:
        if name not in (*robot.joints, TODO):
            raise BipedAdaptError(f"the description does not fit the export: {unknown('joint', name, robot.joints)}")
    if TODO not in named and (rest := [name for name in robot.joints if name not in (*named, *fixed)]):
        draft.policy.setdefault("action_joints", named)
        for term in draft.policy["observation"] if isinstance(draft.policy["observation"], list) else []:
            if term["term"].startswith("joint_"):
                term.setdefault("joints", named)
        draft.joints += [{"name": name, "default_rad": TODO, "kp": TODO, "kd": TODO} for name in rest]
        draft.hints["joints.default_rad"] = "how to hold the joints that the policy lacks; or list them in fixed_joints"
    for row in draft.joints:
        row |= {
            "passive_kd": row.get("passive_kd", TODO),
            "torque_limit_nm": robot.torque_limits.get(row["name"], TODO),
        }
    draft.hints.setdefault("imu_link", f"often {robot.base_link}; it must be where the driver's imu is measured")
    if "joints.torque_limit_nm" in draft.questions():
        draft.hints["joints.torque_limit_nm"] = "the description has none; see the trainer's actuator settings"
    if any(row["kp"] == TODO for row in draft.joints[: len(named)]):
        draft.hints["joints.kp"] = "the export has none, or only placeholders; see the trainer's actuator settings"


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def draft_profile(
    export: Export, onnx: Path, description: Path, out: Path, joints: str | None, answers: Sequence[str]
) -> Draft:
    """`onnx` is the export's policy, or its conversion."""
    robot = survey(description)
    draft = read_export(export, onnx, robot, joints)
    draft.robot = {
        "description": _written(description, out),
        "base_link": robot.base_link,
        "imu_link": TODO,
    } | draft.robot
    draft.policy["file"] = _written(onnx, out)
    for answer in answers:
        if answer.startswith(("fixed_joints=", "imu_link=")):
            draft.answer(answer)
    _add_robot(draft, robot)
    for answer in answers:
        draft.answer(answer)
    for row in draft.joints:
        if row["passive_kd"] == TODO and _number(row["kd"]):
            row["passive_kd"] = row["kd"]
            draft.hints["joints.passive_kd"] = "taken from kd"
    pose = {row["name"]: _number(row["default_rad"]) or 0.0 for row in draft.joints}
    if "feet" not in draft.robot:
        try:
            feet = find_feet(description, pose, draft.robot.get("fixed_joints", []))
        except FileError as error:
            draft.robot["feet"], draft.hints["feet"] = {"left": {"link": TODO}, "right": {"link": TODO}}, error.args[1]
        else:
            sides = zip(("left", "right"), feet, strict=True)
            draft.robot["feet"] = {side: {"link": link, "sole_m": sole} for side, (link, sole) in sides}
    return draft
