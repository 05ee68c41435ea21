"""Berkeley Humanoid Lite, from the YAML file that it writes beside a policy."""

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import clip_actions, joint_rows, numbers, set_actions, stack, term
from biped_adapt.onboarding.source import Source


def recognizes(source: Source) -> bool:
    return "joint_kp" in source.keys


def read(source: Source) -> Draft:
    config = source.keys
    names = source.keys["joints"]
    rows = joint_rows(names, config["default_joint_positions"], config["joint_kp"], config["joint_kd"])
    for row, limit in zip(rows, numbers(config["effort_limits"]), strict=True):
        row["torque_limit_nm"] = limit
    draft = Draft("Berkeley Humanoid Lite", rows, {"period_s": float(config["policy_dt"])})
    commanded = [names[int(index)] for index in config["action_indices"]]
    set_actions(draft, commanded, config["action_scale"])
    keys = {"joints": commanded} if commanded != names else {}
    draft.policy["observation"] = [
        *map(term, ("command", "angular_velocity", "gravity")),
        *(term("joint_position", **keys), term("joint_velocity", **keys), term("last_action")),
    ]
    draft.policy |= stack(int(config["history_length"]) + 1, "zeros")
    clip_actions(draft, config["action_limit_lower"], config["action_limit_upper"])
    draft.hints["command"] = "the ranges of the task's base_velocity command"
    return draft
