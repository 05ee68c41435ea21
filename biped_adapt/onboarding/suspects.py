"""The mistakes that people make in a profile, each as the profile with that one thing changed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from biped_adapt.robot.policy_section import PolicySection
from biped_adapt.robot.profile import Profile, ProfileFile

ProfileData = dict[str, Any]  # a profile, or a part of one, as the plain data of its YAML file
JointOrder = tuple[str, list[str]]  # in words, and as the joints' names

WRONG_SCALE = "a wrong scale"
REVERSED_HISTORY = "reversed history"
ACTION_SCALE = "action_scale"

# The side in a joint's name, as in left_knee, L_hip, hip_l, or LL_HR for the left leg.
_SIDE = re.compile(r"left|right|Left|Right|LEFT|RIGHT|(?<![A-Za-z])[lrLR](?=_|$)|(?<=^L)[LR](?=_)")
_RIGHT_OF = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "l": "r", "L": "R"}
_OTHER_SIDE = _RIGHT_OF | {right: left for left, right in _RIGHT_OF.items()}

_CUSTOMARY_SCALES: dict[str, list[list[float]]] = {
    "linear_velocity": [[1], [2]],
    "angular_velocity": [[1], [0.25], [0.2], [0.5]],
    "gravity": [[1], [-1]],
    "command": [[1], [2, 2, 0.25]],
    "joint_position": [[1]],
    "joint_velocity": [[1], [0.05], [0.1], [0.2]],
    "last_action": [[1]],
}
_SUBTLE_FACTORS = (0.5, 2.0)  # a robot may still walk with its actions scaled by these
_GAIN_FACTORS = (*_SUBTLE_FACTORS, 0.25, 4.0)
_SCALE_FACTORS = (*_GAIN_FACTORS, 0.1, 10.0)
_HARDWARE_KEYS = ("name", "torque_limit_nm", "speed_limit_rad_s", "armature_kg_m2")  # these never leave their joint


@dataclass(frozen=True)
class Suspect:
    cause: str
    """The kind of mistake, such as "a wrong scale"."""
    change: str
    """What would mend it, such as "action_scale times 0.25"."""
    profile: Profile
    """With that change."""
    subtle: bool
    """Whether a robot can walk in spite of this mistake."""
    term: str
    """What has the wrong scale, or empty."""
    common: bool
    """Common mistakes are looked for first."""


class _Edit(NamedTuple):
    """The fields are those of a `Suspect`, and `apply` makes the change in place."""

    cause: str
    change: str
    apply: Callable[[ProfileData], None]
    subtle: bool = False
    term: str = ""


def mirrored_name(name: str) -> str:
    """The name of the same joint on the other side. A joint in the middle keeps its own."""
    return _SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name, count=1)


def suspects(profile: Profile, described: list[str], depth: dict[str, int]) -> list[Suspect]:
    """The likeliest first. A change is left out if it gives an invalid profile, or one that is there already.

    `described` is the joints in the description's order, and `depth` is how far down the kinematic tree each is.
    """
    policy = profile.file.policy
    names = profile.action_joints
    as_described = [name for name in described if name in names]
    common_edits = [
        *_history_edits(),
        *_order_edits(_whole_orders(names, as_described, depth)),
        *_customary_scale_edits(),
        *_action_scale_edits(policy),
        *_term_order_edits(policy),
        *_joint_zero_edits(),
        *_gain_edits(),
        *_period_edits(policy),
    ]
    rare_edits = [*_unusual_scale_edits(), *_order_edits(_neighbor_swaps(names, as_described))]

    found = []
    seen = [_editable_part(profile.file)]
    for edits, is_common in ((common_edits, True), (rare_edits, False)):
        for edit in edits:
            file = _edited(profile, edit)
            if file is None:
                continue
            contents = _editable_part(file)
            if contents not in seen:
                seen.append(contents)
                changed = Profile(profile.path, file)
                found.append(Suspect(edit.cause, edit.change, changed, edit.subtle, edit.term, is_common))
    return found


def _editable_part(file: ProfileFile) -> ProfileData:
    return file.model_dump(include={"joints", "policy"})


def _edited(profile: Profile, edit: _Edit) -> ProfileFile | None:
    """None if the result is no valid profile."""
    left_foot, right_foot = profile.feet
    data = profile.file.model_dump(exclude_unset=True)
    data["feet"] = {"left": left_foot.model_dump(), "right": right_foot.model_dump()}
    edit.apply(data)
    try:
        return ProfileFile.model_validate(data)
    except ValueError:
        return None


def _networks(data: ProfileData) -> list[ProfileData]:
    """The policy, and the networks that run before it."""
    return [data["policy"], *data["policy"].get("networks", {}).values()]


def _terms(data: ProfileData) -> Iterator[ProfileData]:
    """The observation terms of every network."""
    for network in _networks(data):
        yield from network["observation"]


def _terms_named(name: str, data: ProfileData) -> Iterator[ProfileData]:
    """A command that lists its `parts` is left alone, since the scales here are for (vx, vy, yaw rate)."""
    for term in _terms(data):
        has_own_parts = name == "command" and term.get("parts")
        if term["term"] == name and not has_own_parts:
            yield term


# The joints' order


def _whole_orders(names: list[str], as_described: list[str], depth: dict[str, int]) -> Iterator[JointOrder]:
    yield "as in the description", as_described
    yield "breadth first, as Isaac Lab has them", sorted(as_described, key=lambda name: depth[name])
    yield "breadth first and then by name", sorted(names, key=lambda name: (depth[name], name))
    mirrored = [mirrored_name(name) if mirrored_name(name) in names else name for name in names]
    yield "with left and right exchanged", mirrored


def _neighbor_swaps(names: list[str], as_described: list[str]) -> Iterator[JointOrder]:
    """Two joints that follow each other, in the policy or in the description, change places."""
    for first, second in dict.fromkeys([*pairwise(names), *pairwise(as_described)]):
        swaps = {first: second, second: first}
        yield f"with {first} and {second} exchanged", [swaps.get(name, name) for name in names]

        mirrored_first = mirrored_name(first)
        mirrored_second = mirrored_name(second)
        has_mirrored_pair = {mirrored_first, mirrored_second} <= set(names) - {first, second}
        if has_mirrored_pair and first < mirrored_first:  # once for both sides
            swaps |= {mirrored_first: mirrored_second, mirrored_second: mirrored_first}
            yield f"with {first} and {second} exchanged on both sides", [swaps.get(name, name) for name in names]


def _order_edits(orders: Iterator[JointOrder]) -> Iterator[_Edit]:
    cause = "a wrong joint order"
    for words, order in orders:
        yield _Edit(cause, f"the joints {words}", partial(_reorder, order, False))
        yield _Edit(
            cause, f"the joints {words}, their gains and defaults left in place", partial(_reorder, order, True)
        )


def _reorder(order: list[str], gains_stay_in_place: bool, data: ProfileData) -> None:
    """Puts the policy's joints in `order`. Each keeps its own gains and default, or takes those of its new place."""
    policy = data["policy"]
    rows = {row["name"]: row for row in data["joints"]}
    replacements = dict(zip(policy.get("action_joints") or rows, order, strict=True))

    data["joints"] = []
    for name, old_row in rows.items():
        new_row = rows[replacements.get(name, name)]
        if gains_stay_in_place:
            of_place = {key: value for key, value in old_row.items() if key not in _HARDWARE_KEYS}
            of_joint = {key: value for key, value in new_row.items() if key in _HARDWARE_KEYS}
            new_row = of_place | of_joint
        data["joints"].append(new_row)

    if policy.get("action_joints"):
        policy["action_joints"] = [replacements.get(name, name) for name in policy["action_joints"]]
    for term in _terms(data):
        if term.get("joints"):
            term["joints"] = [replacements.get(name, name) for name in term["joints"]]


# The observation


def _history_edits() -> Iterator[_Edit]:
    for order in ("oldest_first", "newest_first"):
        yield _Edit(REVERSED_HISTORY, f"history order {order}", partial(_set_history, "order", order), subtle=True)
    for layout in ("by_term", "by_time"):
        apply = partial(_set_history, "layout", layout)
        yield _Edit("a wrong history layout", f"history layout {layout}", apply, subtle=True)


def _set_history(key: str, value: str, data: ProfileData) -> None:
    for network in _networks(data):
        if network.get("history"):
            network["history"][key] = value


def _customary_scale_edits() -> Iterator[_Edit]:
    for name, scales in _CUSTOMARY_SCALES.items():
        for scale in scales:
            shown = scale[0] if len(scale) == 1 else scale
            apply = partial(_set_in_terms, name, "scale", scale)
            yield _Edit(WRONG_SCALE, f"the scale of {name} at {shown}", apply, subtle=True, term=name)


def _unusual_scale_edits() -> Iterator[_Edit]:
    for factor in _SCALE_FACTORS:
        for name in _CUSTOMARY_SCALES:
            apply = partial(_multiply_scale, name, factor)
            yield _Edit(WRONG_SCALE, f"the scale of {name} times {factor:g}", apply, term=name)


def _multiply_scale(name: str, factor: float, data: ProfileData) -> None:
    for term in _terms_named(name, data):
        term["scale"] = [factor * value for value in term.get("scale", [1.0])]


def _joint_zero_edits() -> Iterator[_Edit]:
    for absolute in (False, True):
        apply = partial(_set_in_terms, "joint_position", "absolute", absolute)
        yield _Edit("a wrong zero of the joint angles", f"joint_position's absolute at {str(absolute).lower()}", apply)


def _set_in_terms(name: str, key: str, value: Any, data: ProfileData) -> None:
    for term in _terms_named(name, data):
        term[key] = value


def _term_order_edits(policy: PolicySection) -> Iterator[_Edit]:
    for index, (term, following) in enumerate(pairwise(policy.observation)):
        yield _Edit("a wrong order of terms", f"{following.term} before {term.term}", partial(_swap_terms, index))


def _swap_terms(index: int, data: ProfileData) -> None:
    terms = data["policy"]["observation"]
    terms[index], terms[index + 1] = terms[index + 1], terms[index]


# The actions and the motors


def _action_scale_edits(policy: PolicySection) -> Iterator[_Edit]:
    for factor in _SCALE_FACTORS:
        apply = partial(_set_in_policy, "action_scale", [factor * value for value in policy.action_scale])
        is_subtle = factor in _SUBTLE_FACTORS
        yield _Edit(WRONG_SCALE, f"action_scale times {factor:g}", apply, subtle=is_subtle, term=ACTION_SCALE)


def _period_edits(policy: PolicySection) -> Iterator[_Edit]:
    for period_s in (0.5 * policy.period_s, 2 * policy.period_s):
        yield _Edit("a wrong period", f"period_s at {period_s:g}", partial(_set_in_policy, "period_s", period_s))


def _set_in_policy(key: str, value: Any, data: ProfileData) -> None:
    data["policy"][key] = value


def _gain_edits() -> Iterator[_Edit]:
    for factor in _GAIN_FACTORS:
        yield _Edit("wrong gains", f"every kp times {factor:g}", partial(_multiply_kp, factor))


def _multiply_kp(factor: float, data: ProfileData) -> None:
    for row in data["joints"]:
        row["kp"] *= factor
