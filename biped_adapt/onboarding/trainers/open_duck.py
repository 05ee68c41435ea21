"""Open Duck Playground's joystick task. Its gains and pose are in the MJCF, and its terms' order in its code."""

from typing import Any

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import described_joints, term
from biped_adapt.onboarding.source import Source
from biped_adapt.robot.signals import AXES
from biped_adapt.robot.userfile import TODO

_HEAD = ("neck_pitch", "head_pitch", "head_yaw", "head_roll")
_SETTINGS = {"period_s": "ctrl_dt", "action_scale": "action_scale", "target_rate_rad_s": "max_motor_velocity"}
_ACCELEROMETER_OFFSET_M_S2 = [1.3, 0, 0]  # in the code that runs its policies, whatever the robot


def recognizes(source: Source) -> bool:
    return source.output == "continuous_actions" and source.inputs == 17 + 6 * source.actions


def _head_command(source: Source, name: str) -> dict[str, float]:
    """It is the angle of the joint with its name, so it may go as far as that joint does."""
    low, high = source.robot.ranges.get(name, (0.0, 0.0))
    return {"default": 0, "min": min(low, 0.0), "max": max(high, 0.0)} if low < high else {"default": 0}


def read(source: Source) -> Draft:
    policy: dict[str, Any] = dict.fromkeys((*_SETTINGS, "stride_s"), TODO)
    policy["extra_commands"] = {name: _head_command(source, name) for name in _HEAD}
    draft = Draft("Open Duck Playground", [], policy)
    described_joints(draft, source.robot, source.exact_names(source.actions))
    draft.policy["observation"] = [
        term("angular_velocity", frame="imu"),
        term("accelerometer", offset=_ACCELEROMETER_OFFSET_M_S2),
        term("command", parts=[*AXES, *_HEAD]),
        term("joint_position"),
        term("joint_velocity", TODO),
        *(term("last_action", steps_ago=steps) for steps in (1, 2, 3)),
        *map(term, ("last_target", "foot_contact", "phase_cos", "phase_sin")),
    ]
    draft.hints |= {f"policy.{key}": f"{setting} in the task's default_config" for key, setting in _SETTINGS.items()}
    draft.hints |= {
        "policy.stride_s": "the period of the reference motion",
        "policy.extra_commands": "the ranges are the joints' own; narrow them where training's were narrower",
        "policy.observation.scale": "dof_vel_scale in the task's default_config",
        "command": "lin_vel_x, lin_vel_y and ang_vel_yaw in the task's default_config",
    }
    return draft
