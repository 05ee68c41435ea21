"""mjlab, from the ONNX file's own metadata, in which lists are joined by commas and inner lists by semicolons."""

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, joint_rows, set_actions, settle_history
from biped_adapt.onboarding.source import Source
from biped_adapt.robot.userfile import TODO

_GAINS = ("joint_stiffness", "joint_damping")


def recognizes(source: Source) -> bool:
    return "observation_names" in source.metadata


def read(source: Source) -> Draft:
    metadata, actions = source.metadata, source.actions
    lists = {key: text.split(",") for key, text in metadata.items()}
    names, terms = lists["joint_names"], lists["observation_names"]
    gains = [lists[key] if len(lists[key]) == len(names) else [0] * len(names) for key in _GAINS]
    draft = Draft("mjlab", joint_rows(names, lists["default_joint_pos"], *gains), {"period_s": TODO})
    draft.hints["policy.period_s"] = "the task's timestep times its decimation"
    draft.hints["command"] = "the ranges of the task's velocity command"
    commanded = lists.get("action_target_names", names)
    set_actions(draft, commanded, lists["action_scale"], lists.get("action_offset"))
    if actions != len(commanded):
        draft.policy["action_joints"] = TODO
    for index, name in enumerate(terms):
        scale, clip, frames = (
            lists[key][index].split(";") if (key := f"observation_terms_{part}") in lists else None
            for part in ("scale", "clip", "history_length")
        )
        add_term(draft, name, scale or TODO, clip, frames and frames[0])
    if "observation_terms_scale" not in lists:
        draft.hints["policy.observation.scale"] = "this mjlab did not export scales; a term that sets none has 1"
    for row in draft.policy["observation"]:
        row |= {"frame": "imu"} if row["term"] in ("linear_velocity", "angular_velocity") else {}
    settle_history(draft)
    return draft
