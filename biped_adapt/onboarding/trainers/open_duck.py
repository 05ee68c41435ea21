"""Open Duck Playground's joystick task. Its gains and pose are in the MJCF, and its terms' order in its code."""

from typing import Any

from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import described_joints, term
from biped_adapt.onboarding.source import Source
from biped_adapt.robot.signals import AXES

_HEAD = ("neck_pitch", "head_pitch", "head_yaw", "head_roll")
_BASE_VALUES = 17  # of the observation: the gyro's 3, the accelerometer's 3, 7 commands, 2 contacts and the clock's 2
_VALUES_PER_JOINT = 6  # its angle, its speed, its last three actions and its last target
# For each key of the policy, the task's setting that has its value.
_SETTINGS = {"period_s": "ctrl_dt", "action_scale": "action_scale", "target_rate_rad_s": "max_motor_velocity"}
_ACCELEROMETER_OFFSET_M_S2 = [1.3, 0, 0]  # in the code that runs its policies, whatever the robot


def recognizes(source: Source) -> bool:
    expected_inputs = _BASE_VALUES + _VALUES_PER_JOINT * source.actions
    return source.output_name == "continuous_actions" and source.inputs == expected_inputs


def read(source: Source) -> Draft:
    policy: dict[str, Any] = dict.fromkeys((*_SETTINGS, "stride_s", "extra_commands"), TODO)
    draft = Draft("Open Duck Playground", [], policy)
    described_joints(draft, source.robot, source.exact_names(source.actions))
    draft.policy["observation"] = [
        term("angular_velocity", frame="imu"),
        term("accelerometer", offset=_ACCELEROMETER_OFFSET_M_S2),
        term("command", parts=[*AXES, *_HEAD]),
        term("joint_position"),
        term("joint_velocity", TODO),
        term("last_action", steps_ago=1),
        term("last_action", steps_ago=2),
        term("last_action", steps_ago=3),
        term("last_target"),
        term("foot_contact"),
        term("phase_cos"),
        term("phase_sin"),
    ]

    draft.hints |= {f"policy.{key}": f"{setting} in the task's default_config" for key, setting in _SETTINGS.items()}
    draft.hints |= {
        "policy.stride_s": "the period of the reference motion",
        "policy.extra_commands": f"for each of {', '.join(_HEAD)}, its range in the task's default_config, "
        "as {neck_pitch: {default: 0, min: LOWEST, max: HIGHEST}, ...}",
        "policy.observation.scale": "dof_vel_scale in the task's default_config",
        "command": "lin_vel_x, lin_vel_y and ang_vel_yaw in the task's default_config",
    }
    return draft
