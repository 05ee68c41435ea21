"""Berkeley Humanoid Lite, from the YAML file that it writes beside a policy."""

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import clip_actions, history, joint_rows, numbers, set_actions, term
from biped_adapt.onboarding.source import Source


def recognizes(source: Source) -> bool:
    return "joint_kp" in source.settings


def read(source: Source) -> Draft:
    config = source.settings
    names = config["joints"]
    rows = joint_rows(names, config["default_joint_positions"], config["joint_kp"], config["joint_kd"])
    for row, limit in zip(rows, numbers(config["effort_limits"]), strict=True):
        row["torque_limit_nm"] = limit
    draft = Draft("Berkeley Humanoid Lite", rows, {"period_s": float(config["policy_dt"])})

    commanded = [names[int(index)] for index in config["action_indices"]]
    set_actions(draft, commanded, config["action_scale"])
    clip_actions(draft, config["action_limit_lower"], config["action_limit_upper"])

    observed_joints = {"joints": commanded} if commanded != names else {}
    draft.policy["observation"] = [
        term("command"),
        term("angular_velocity"),
        term("gravity"),
        term("joint_position", **observed_joints),
        term("joint_velocity", **observed_joints),
        term("last_action"),
    ]
    draft.policy |= history(int(config["history_length"]) + 1, "zeros")  # it counts only the past frames
    draft.hints["command"] = "the ranges of the task's base_velocity command"
    return draft
