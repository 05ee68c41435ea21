"""unitree_rl_lab's deploy.yaml. The policy's joint i is the motor `joint_ids_map[i]`, and only gains are by motor."""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import read_mapping
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    add_term,
    is_true,
    joint_rows,
    named_ranges,
    numbers,
    one_or_many,
    set_actions,
    settle_history,
)
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import (
    add_standing_gains,
    find_state_machine_file,
    matching_table,
    place_imu,
)


def recognizes(source: Source) -> bool:
    return "joint_ids_map" in source.settings


def _selected_joints(names: list[str], ids: Any) -> list[str]:
    """Isaac Lab's `joint_ids` is a list of indices. For all joints it is nothing, or a slice, which has a None."""
    if isinstance(ids, list) and ids and None not in ids:
        return [names[int(index)] for index in ids]
    return names


def _joint_rows(deploy: dict[str, Any], names: list[str], motors: list[int]) -> list[dict[str, Any]]:
    # Some robots' lists of gains leave out the motors that they lack.
    has_every_motor = len(deploy["stiffness"]) > max(motors)
    gain_indices = motors if has_every_motor else [sorted(motors).index(motor) for motor in motors]
    kp = [deploy["stiffness"][index] for index in gain_indices]
    kd = [deploy["damping"][index] for index in gain_indices]
    return joint_rows(names, deploy["default_joint_pos"], kp, kd)


def _add_actions(draft: Draft, actions: dict[str, Any], names: list[str]) -> None:
    if list(actions) != ["JointPositionAction"]:
        raise BipedAdaptError(f"the actions are {', '.join(actions)}; only JointPositionAction is supported")
    action = actions["JointPositionAction"]
    commanded = _selected_joints(names, action.get("joint_ids"))
    set_actions(draft, commanded, action["scale"], action["offset"], action["clip"])


def _add_gait_clock(draft: Draft, term: dict[str, Any]) -> None:
    params = term.get("params") or {}
    draft.policy["stride_s"] = float(params["period"])
    draft.hints["policy.stride_s"] = "if training zeroed the clock at small commands, add clock_off_below"

    scales = numbers(term["scale"] or 1)
    if len(scales) == 1:
        scales = [scales[0], scales[0]]
    add_term(draft, "phase_sin", scales[0], term["clip"], term["history_length"])
    add_term(draft, "phase_cos", scales[1], term["clip"], term["history_length"])


def _add_term(draft: Draft, name: str, term: dict[str, Any], joint_names: list[str], scale_first: bool) -> None:
    """A profile clips and then scales. With `scale_first` the trainer does the reverse, so the bounds are converted."""
    scale = term["scale"]
    clip = term["clip"]
    if scale_first and clip and scale:
        factor = one_or_many(scale)
        clip = [bound / factor for bound in numbers(clip)] if isinstance(factor, float) else None
        if isinstance(factor, list) or factor <= 0:
            name += ", clipped after several scales"  # which is unknown, and so becomes a question

    keys: dict[str, Any] = {}
    params = term.get("params") or {}
    asset = params.get("asset_cfg") or {}
    observed = _selected_joints(joint_names, asset.get("joint_ids"))
    if "joint" in name and observed != joint_names:
        keys["joints"] = observed
    if name == "joint_pos":  # unlike joint_pos_rel, it subtracts no default
        keys["absolute"] = True
    add_term(draft, name, scale, clip, term["history_length"], **keys)


def _add_terms(draft: Draft, observations: dict[str, Any], joint_names: list[str]) -> None:
    terms = dict(observations)
    if len(terms) == 1:
        (only_entry,) = terms.values()
        if "scale" not in only_entry:  # it is a group of terms, and not a term
            terms = dict(only_entry)

    # Two flags stand among the terms.
    by_time = is_true(terms.pop("use_gym_history", False))
    scale_first = is_true(terms.pop("scale_first", False))
    for name, term in terms.items():
        if name == "gait_phase":
            _add_gait_clock(draft, term)
        else:
            _add_term(draft, name, term, joint_names, scale_first)
    settle_history(draft, "by_time" if by_time else "by_term")


def read(source: Source) -> Draft:
    deploy = source.settings
    motors = [int(index) for index in deploy["joint_ids_map"]]
    name_of_motor = source.motor_names(motors, of_sdk=True)
    names = [name_of_motor[motor] for motor in motors]

    draft = Draft("unitree_rl_lab", _joint_rows(deploy, names, motors), {"period_s": float(deploy["step_dt"])})
    draft.slots = dict(zip(names, motors, strict=True))
    draft.command = named_ranges(deploy["commands"]["base_velocity"]["ranges"])
    _add_actions(draft, deploy["actions"], names)
    _add_terms(draft, deploy["observations"], names)

    state_machine_file = source.export.companion
    if state_machine_file is None and source.export.settings:
        state_machine_file = find_state_machine_file(source.export.settings)
    if state_machine_file:
        add_standing_gains(draft, read_mapping(state_machine_file)[0]["FSM"])
    place_imu(draft, source.robot, matching_table(draft, source.robot))
    return draft
