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
    return "articulations" in source.settings


def _joint_rows(robot: dict[str, Any]) -> list[dict[str, Any]]:
    rows = joint_rows(
        robot["joint_names"],
        robot["default_joint_pos"],
        robot["default_joint_stiffness"],
        robot["default_joint_damping"],
    )
    for row, armature in zip(rows, numbers(robot.get("default_joint_armature") or []), strict=False):
        if armature:
            row["armature_kg_m2"] = armature
    return rows


def _per_joint(values: Any, count: int) -> list[float]:
    """A setting is one number for all joints, or one for each."""
    return (numbers(values) * count)[:count]


def _add_actions(draft: Draft, actions: list[dict[str, Any]]) -> None:
    commanded: list[str] = []
    scales: list[float] = []
    offsets: list[float] = []
    clips: list[Any] = []
    for action in actions:
        if not action["full_path"].endswith(".JointPositionAction"):
            raise BipedAdaptError(f"the action {action['name']} is not a JointPositionAction, the only kind supported")
        count = len(action["joint_names"])
        commanded += action["joint_names"]
        scales += _per_joint(action["scale"], count)
        offsets += _per_joint(action["offset"], count)
        clips += action["clip"] or [["-inf", "inf"]] * count

    is_clipped = any(action["clip"] for action in actions)
    set_actions(draft, commanded, scales, offsets, clips if is_clipped else None)


def _add_terms(draft: Draft, terms: list[dict[str, Any]], joint_names: list[str]) -> None:
    for term in terms:
        keys = {}
        if term.get("joint_names", joint_names) != joint_names:
            keys["joints"] = term["joint_names"]
        if term["name"] == "joint_pos":  # here it names the function, which subtracts no default
            keys["absolute"] = True

        name = term["name"]
        if term.get("extras", {}).get("modifiers"):
            name += " with modifiers"  # which is unknown, and so becomes a question
        options = term["overloads"]
        add_term(draft, name, options["scale"], options["clip"], options["history_length"], **keys)
    settle_history(draft)


def read(source: Source) -> Draft:
    descriptor = source.settings
    articulations = descriptor["articulations"]
    robot = articulations.get("robot") or next(iter(articulations.values()))

    draft = Draft("Isaac Lab", _joint_rows(robot), {"period_s": float(descriptor["scene"]["dt"])})
    draft.hints["command"] = "the ranges of the task's base_velocity command"
    _add_actions(draft, descriptor["actions"])
    _add_terms(draft, descriptor["observations"]["policy"], robot["joint_names"])
    return draft
