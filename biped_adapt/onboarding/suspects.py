"""The mistakes that people make in a profile, each as the profile with that one thing changed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise, product
from operator import getitem
from typing import Any, NamedTuple

from biped_adapt.robot.policy_section import PolicySection
from biped_adapt.robot.profile import Profile, ProfileFile

Keys = dict[str, Any]
_SIDE = re.compile(r"left|right|Left|Right|LEFT|RIGHT|(?<![A-Za-z])[lrLR](?=_|$)|(?<=^L)[LR](?=_)")
_OTHER = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "l": "r", "L": "R"}
_OTHER |= {right: left for left, right in _OTHER.items()}
_USUAL: dict[str, list[list[float]]] = {
    "linear_velocity": [[1], [2]],
    "angular_velocity": [[1], [0.25], [0.2], [0.5]],
    "gravity": [[1], [-1]],
    "command": [[1], [2, 2, 0.25]],
    "joint_position": [[1]],
    "joint_velocity": [[1], [0.05], [0.1], [0.2]],
    "last_action": [[1]],
}
SCALE = "a wrong scale"
REVERSED = "reversed history"
ACTIONS = "action_scale"
_WHOLESALE = 4  # the first of `_orders`, which move every joint
_FACTORS = (0.5, 2.0, 0.25, 4.0, 0.1, 10.0)


@dataclass(frozen=True)
class Suspect:
    cause: str
    change: str
    profile: Profile
    subtle: bool
    """Whether a robot can walk in spite of this mistake."""
    term: str
    """What has the wrong scale, or empty."""
    common: bool


def twin(name: str) -> str:
    """The joint's name on the other side."""
    return _SIDE.sub(lambda side: _OTHER[side[0]], name, count=1)


def _orders(names: list[str], described: list[str], depth: dict[str, int]) -> Iterator[tuple[str, list[str]]]:
    known = [name for name in described if name in names]
    yield "as in the description", known
    yield "breadth first, as Isaac Lab has them", sorted(known, key=depth.__getitem__)
    yield "breadth first and then by name", sorted(names, key=lambda name: (depth[name], name))
    yield "with left and right exchanged", [twin(name) if twin(name) in names else name for name in names]
    for first, second in dict.fromkeys([*pairwise(names), *pairwise(known)]):
        pairs = {first: second, second: first}
        yield f"with {first} and {second} exchanged", [pairs.get(name, name) for name in names]
        if first < twin(first) and {twin(first), twin(second)} <= set(names) - {first, second}:
            pairs |= {twin(first): twin(second), twin(second): twin(first)}
            yield f"with {first} and {second} exchanged on both sides", [pairs.get(name, name) for name in names]


def _networks(keys: Keys) -> list[Keys]:
    return [keys["policy"], *keys["policy"].get("networks", {}).values()]


def _relist(order: list[str], values_stay: bool, keys: Keys) -> None:
    """Put the policy's joints in `order`. Each keeps its own gains, or takes those of the place that it moves to."""
    policy = keys["policy"]
    rows = {row["name"]: row for row in keys["joints"]}
    moved = dict(zip(policy.get("action_joints") or rows, order, strict=True))
    own = ("name", "torque_limit_nm", "speed_limit_rad_s", "armature_kg_m2")
    keys["joints"] = [
        {key: value for key, value in row.items() if values_stay and key not in own}
        | {key: value for key, value in rows[moved.get(name, name)].items() if not values_stay or key in own}
        for name, row in rows.items()
    ]
    for holder, key in [
        (policy, "action_joints"),
        *((term, "joints") for each in _networks(keys) for term in each["observation"]),
    ]:
        if holder.get(key):
            holder[key] = [moved.get(name, name) for name in holder[key]]


class _Edit(NamedTuple):
    cause: str
    change: str
    apply: Callable[[Keys], None]
    subtle: bool = False
    term: str = ""


def _set(path: tuple[Any, ...], value: Any, keys: Keys) -> None:
    reduce(getitem, path[:-1], keys["policy"])[path[-1]] = value


def _set_history(key: str, value: str, keys: Keys) -> None:
    for network in _networks(keys):
        (network.get("history") or {})[key] = value


def _change_terms(name: str, key: str, change: Callable[[Keys], Any], keys: Keys) -> None:
    """In every network."""
    for term in (term for network in _networks(keys) for term in network["observation"] if term["term"] == name):
        if name != "command" or not term.get("parts"):
            term[key] = change(term)


def _scale_gains(factor: float, keys: Keys) -> None:
    for row in keys["joints"]:
        row["kp"] *= factor


def _history_edits() -> Iterator[_Edit]:
    for cause, key, choices in (
        (REVERSED, "order", ("oldest_first", "newest_first")),
        ("a wrong history layout", "layout", ("by_term", "by_time")),
    ):
        for choice in choices:
            yield _Edit(cause, f"history {key} {choice}", partial(_set_history, key, choice), subtle=True)


def _order_edits(orders: list[tuple[str, list[str]]]) -> Iterator[_Edit]:
    for text, names in orders:
        for stay, how in ((False, ""), (True, ", their gains and defaults left in place")):
            yield _Edit("a wrong joint order", f"the joints {text}{how}", partial(_relist, names, stay))


def _fixed(value: Any, _: Keys) -> Any:
    return value


def _times(factor: float, term: Keys) -> list[float]:
    return [factor * value for value in term.get("scale", [1.0])]


def _usual_scale_edits(policy: PolicySection) -> Iterator[_Edit]:
    for name, scale in ((name, scale) for name, scales in _USUAL.items() for scale in scales):
        change = f"the scale of {name} at {scale[0] if len(scale) == 1 else scale}"
        edit = partial(_fixed, scale)
        yield _Edit(SCALE, change, partial(_change_terms, name, "scale", edit), True, name)
    for factor in _FACTORS:
        scaled = partial(_set, ("action_scale",), [factor * value for value in policy.action_scale])
        yield _Edit(SCALE, f"action_scale times {factor:g}", scaled, factor in _FACTORS[:2], ACTIONS)


def _odd_scale_edits() -> Iterator[_Edit]:
    for factor, name in product(_FACTORS, _USUAL):
        edit = partial(_change_terms, name, "scale", partial(_times, factor))
        yield _Edit(SCALE, f"the scale of {name} times {factor:g}", edit, False, name)


def _other_edits(policy: PolicySection) -> Iterator[_Edit]:
    for index, (term, following) in enumerate(pairwise(policy.observation)):
        swapped = [each.model_dump(exclude_unset=True) for each in (following, term)]
        edit = partial(_set, ("observation", slice(index, index + 2)), swapped)
        yield _Edit("a wrong order of terms", f"{following.term} before {term.term}", edit)
    for absolute in (False, True):
        edit = partial(_change_terms, "joint_position", "absolute", partial(_fixed, absolute))
        yield _Edit("a wrong zero of the joint angles", f"joint_position's absolute at {str(absolute).lower()}", edit)
    for factor in _FACTORS[:4]:
        yield _Edit("wrong gains", f"every kp times {factor:g}", partial(_scale_gains, factor))
    for period in (0.5 * policy.period_s, 2 * policy.period_s):
        yield _Edit("a wrong period", f"period_s at {period:g}", partial(_set, ("period_s",), period))


def suspects(profile: Profile, described: list[str], depth: dict[str, int]) -> list[Suspect]:
    """The likeliest first. `described` is the joints in the description's order, and `depth` their place in a limb."""
    policy = profile.file.policy
    orders = list(_orders(profile.action_joints, described, depth))
    feet = dict(zip(("left", "right"), (foot.model_dump() for foot in profile.feet), strict=True))
    found = []
    seen = [profile.file.model_dump(include={"joints", "policy"})]
    common = [*_history_edits(), *_order_edits(orders[:_WHOLESALE]), *_usual_scale_edits(policy), *_other_edits(policy)]
    for edit in (*common, *_odd_scale_edits(), *_order_edits(orders[_WHOLESALE:])):
        edit.apply(keys := profile.file.model_dump(exclude_unset=True) | {"feet": feet})
        try:
            file = ProfileFile.model_validate(keys)
        except ValueError:
            continue
        if (essence := file.model_dump(include={"joints", "policy"})) not in seen:
            seen.append(essence)
            found.append(
                Suspect(edit.cause, edit.change, Profile(profile.path, file), edit.subtle, edit.term, edit in common)
            )
    return found
