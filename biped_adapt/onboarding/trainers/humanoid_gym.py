"""Humanoid-Gym, which exports only the network. The rest is as in its XBot-L task and its sim2sim script."""

from typing import Any

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    stack,
    term,
)
from biped_adapt.onboarding.source import Source
from biped_adapt.robot.userfile import TODO

_FRAMES = 15


def recognizes(source: Source) -> bool:
    return not source.keys and source.inputs == _FRAMES * (11 + 3 * source.actions)


def read(source: Source) -> Draft:
    names = source.given_names(source.actions, or_described=True)
    rows = [{"name": name, "default_rad": 0.0, "kp": TODO, "kd": TODO} for name in names]
    policy: dict[str, Any] = {"period_s": 0.01, "stride_s": 0.64, "action_scale": 0.25, "action_clip": 18}
    policy["observation"] = [
        *(term("phase_sin"), term("phase_cos"), term("command", [2, 2, 1])),
        *(term("joint_position"), term("joint_velocity", 0.05)),
        *map(term, ("last_action", "angular_velocity", "euler")),
    ]
    draft = Draft("Humanoid-Gym", rows, policy | {"observation_clip": 18} | stack(_FRAMES, "zeros"))
    draft.hints["joints.kp"] = draft.hints["joints.kd"] = "the task's control.stiffness and control.damping"
    draft.hints["policy"] = (
        "told from the network's size alone: compare the defaults, period and scales with the task's"
    )
    draft.hints["command"] = "commands.ranges in the task's configuration"
    return draft
