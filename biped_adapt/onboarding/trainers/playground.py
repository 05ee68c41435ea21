"""MuJoCo Playground's joystick tasks. Their gains and pose are in the MJCF, and the terms in their code."""

import math

from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import described_joints, term
from biped_adapt.onboarding.source import Source

_STRIDE_S = 1 / 1.5  # every joystick task draws its gait's frequency from a range that holds 1.5 Hz
_BASE_VALUES = 16  # of the observation: 3 each of both velocities, gravity and the command, and the clock's 4
_VALUES_PER_JOINT = 3  # its angle, its speed and its last action


def recognizes(source: Source) -> bool:
    expected_inputs = _BASE_VALUES + _VALUES_PER_JOINT * source.actions
    return source.output_name == "continuous_actions" and source.inputs == expected_inputs


def read(source: Source) -> Draft:
    policy = {"period_s": TODO, "stride_s": _STRIDE_S, "action_scale": TODO}
    draft = Draft("MuJoCo Playground", [], policy)
    described_joints(draft, source.robot, source.exact_names(source.actions), keyframe="knees_bent")
    draft.policy["observation"] = [
        term("linear_velocity", frame="imu"),
        term("angular_velocity", frame="imu"),
        term("gravity"),
        term("command"),
        term("joint_position"),
        term("joint_velocity"),
        term("last_action"),
        term("phase_cos", offsets_rad=[0, math.pi]),
        term("phase_sin", offsets_rad=[0, math.pi]),
    ]

    draft.hints["policy.period_s"] = "ctrl_dt in the task's default_config"
    draft.hints["policy.action_scale"] = "action_scale in the task's default_config"
    draft.hints["policy.observation"] = "as in the joystick tasks; some also zero a joint, or hold the clock at rest"
    draft.hints["command"] = "lin_vel_x, lin_vel_y and ang_vel_yaw in the task's default_config"
    return draft
