"""Isaac Lab, from its IO descriptor."""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    add_term,
    joint_rows,
    numbers,
    set_actions,
    settle_history,
)
from biped_adapt.onboarding.source import Source


def recognizes(source: Source) -> bool:
    return "articulations" in source.keys


def read(source: Source) -> Draft:
    descriptor = source.keys
    robot = descriptor["articulations"].get("robot") or next(iter(descriptor["articulations"].values()))
    names = robot["joint_names"]
    rows = joint_rows(names, *(robot[f"default_joint_{key}"] for key in ("pos", "stiffness", "damping")))
    for row, armature in zip(rows, numbers(robot.get("default_joint_armature") or []), strict=False):
        row |= {"armature_kg_m2": armature} if armature else {}
    draft = Draft("Isaac Lab", rows, {"period_s": float(descriptor["scene"]["dt"])})
    draft.hints["command"] = "the ranges of the task's base_velocity command"
    commanded, scales, offsets, clips = (list[Any]() for _ in range(4))
    for action in descriptor["actions"]:
        if not action["full_path"].endswith(".JointPositionAction"):
            raise BipedAdaptError(f"the action {action['name']} is not a JointPositionAction, the only kind supported")
        count = len(action["joint_names"])
        commanded += action["joint_names"]
        scales += (numbers(action["scale"]) * count)[:count]
        offsets += (numbers(action["offset"]) * count)[:count]
        clips += action["clip"] or [["-inf", "inf"]] * count
    clipped = any(action["clip"] for action in descriptor["actions"])
    set_actions(draft, commanded, scales, offsets, clips if clipped else None)
    for term in descriptor["observations"]["policy"]:
        options = term["overloads"]
        keys = {}
        if term.get("joint_names", names) != names:
            keys["joints"] = term["joint_names"]
        if term["name"] == "joint_pos":  # here it names the function, which subtracts no default
            keys["absolute"] = True
        name = f"{term['name']} with modifiers" if term.get("extras", {}).get("modifiers") else term["name"]
        add_term(draft, name, options["scale"], options["clip"], options["history_length"], **keys)
    settle_history(draft)
    return draft
