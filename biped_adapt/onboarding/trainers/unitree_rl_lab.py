"""unitree_rl_lab's deploy.yaml. The policy's joint i is the motor `joint_ids_map[i]`, and only gains are by motor."""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import read_mapping
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    add_term,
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
    find_states,
    own_table,
    place_imu,
)


def recognizes(source: Source) -> bool:
    return "joint_ids_map" in source.keys


def _chosen(names: list[str], ids: Any) -> list[str]:
    """Isaac Lab's `joint_ids`: indices, or for all joints nothing or a slice."""
    return [names[int(index)] for index in ids] if isinstance(ids, list) and ids and None not in ids else names


def read(source: Source) -> Draft:
    deploy = source.keys
    motors = [int(index) for index in deploy["joint_ids_map"]]
    by_motor = len(deploy["stiffness"]) > max(motors)  # some robots' files leave out the motors that they lack
    sdk = source.motor_names(motors, True)
    places = motors if by_motor else [sorted(motors).index(motor) for motor in motors]
    names = [sdk[motor] for motor in motors]
    gains = ([deploy[k][p] for p in places] for k in ("stiffness", "damping"))
    rows = joint_rows(names, deploy["default_joint_pos"], *gains)
    draft = Draft(
        "unitree_rl_lab", rows, {"period_s": float(deploy["step_dt"])}, slots=dict(zip(names, motors, strict=True))
    )
    draft.command = named_ranges(deploy["commands"]["base_velocity"]["ranges"])
    if list(deploy["actions"]) != ["JointPositionAction"]:
        raise BipedAdaptError(f"the actions are {', '.join(deploy['actions'])}; only JointPositionAction is supported")
    action = deploy["actions"]["JointPositionAction"]
    terms = dict(deploy["observations"])
    set_actions(draft, _chosen(names, action.get("joint_ids")), action["scale"], action["offset"], action["clip"])
    if len(terms) == 1 and "scale" not in (group := next(iter(terms.values()))):
        terms = dict(group)
    by_time, scale_first = (str(terms.pop(key, "")).lower() == "true" for key in ("use_gym_history", "scale_first"))
    for name, term in terms.items():
        scale = term["scale"]
        clip = term["clip"]
        parameters = term.get("params") or {}
        if name == "gait_phase":
            draft.policy["stride_s"] = float(parameters["period"])
            draft.hints["policy.stride_s"] = "if training zeroed the clock at small commands, add clock_off_below"
            for wave, gain in zip(("phase_sin", "phase_cos"), numbers(scale or 1) * 2, strict=False):
                add_term(draft, wave, gain, clip, term["history_length"])
            continue
        if scale_first and clip and scale:
            factor = one_or_many(scale)
            name = name if isinstance(factor, float) and factor > 0 else f"{name}, clipped after several scales"
            clip = [bound / factor for bound in numbers(clip)] if isinstance(factor, float) else None
        observed = _chosen(names, (parameters.get("asset_cfg") or {}).get("joint_ids"))
        keys: dict[str, Any] = {"joints": observed} if observed != names and "joint" in name else {}
        add_term(
            draft,
            name,
            scale,
            clip,
            term["history_length"],
            **keys,
            **{"absolute": True} if name == "joint_pos" else {},
        )
    settle_history(draft, "by_time" if by_time else "by_term")
    if states := source.export.companion or (source.export.settings and find_states(source.export.settings)):
        add_standing_gains(draft, read_mapping(states)[0]["FSM"])
    place_imu(draft, source.robot, own_table(draft, source.robot), None)
    return draft
