"""MuJoCo Playground's joystick tasks. Their gains and pose are in the MJCF, and the terms in their code."""

import math

from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import described_joints, term
from biped_adapt.onboarding.source import Source

_STRIDE_S = 1 / 1.5  # every joystick task draws its gait's frequency from a range that holds 1.5 Hz


def recognizes(source: Source) -> bool:
    return source.output == "continuous_actions" and source.inputs == 16 + 3 * source.actions


def read(source: Source) -> Draft:
    policy = {"period_s": TODO, "stride_s": _STRIDE_S, "action_scale": TODO}
    draft = Draft("MuJoCo Playground", [], policy)
    described_joints(draft, source.robot, source.exact_names(source.actions), "knees_bent")
    draft.policy["observation"] = [
        *(term(name, frame="imu") for name in ("linear_velocity", "angular_velocity")),
        *map(term, ("gravity", "command", "joint_position", "joint_velocity", "last_action")),
        *(term(wave, offsets_rad=[0, math.pi]) for wave in ("phase_cos", "phase_sin")),
    ]
    draft.hints["policy.period_s"] = "ctrl_dt in the task's default_config"
    draft.hints["policy.action_scale"] = "action_scale in the task's default_config"
    draft.hints["policy.observation"] = "as in the joystick tasks; some also zero a joint, or hold the clock at rest"
    draft.hints["command"] = "lin_vel_x, lin_vel_y and ang_vel_yaw in the task's default_config"
    return draft
