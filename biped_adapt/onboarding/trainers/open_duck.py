"""Open Duck Playground's joystick task. Its gains and pose are in the MJCF, and the rest in its code."""

from typing import Any

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    described_joints,
    symmetric_range,
    term,
)
from biped_adapt.onboarding.source import Source
from biped_adapt.robot.signals import AXES
from biped_adapt.robot.userfile import TODO


def recognizes(source: Source) -> bool:
    return source.output == "continuous_actions" and source.inputs == 17 + 6 * source.actions


def read(source: Source) -> Draft:
    head = {"neck_pitch": (-0.34, 1.1), "head_pitch": (-0.78, 0.78), "head_yaw": (-1.5, 1.5), "head_roll": (-0.5, 0.5)}
    policy: dict[str, Any] = {"period_s": 0.02, "stride_s": TODO, "action_scale": 0.25, "target_rate_rad_s": 5.24}
    policy["extra_commands"] = {name: {"default": 0, "min": low, "max": high} for name, (low, high) in head.items()}
    draft = Draft("Open Duck Playground", [], policy, symmetric_range([0.15, 0.2, 1.0]))
    described_joints(draft, source.robot, source.given_names(source.actions, or_described=True))
    draft.policy["observation"] = [
        term("angular_velocity", frame="imu"),
        term("accelerometer", offset=[1.3, 0, 0]),
        term("command", parts=[*AXES, *head]),
        term("joint_position"),
        term("joint_velocity", 0.05),
        *(term("last_action", steps_ago=steps) for steps in (1, 2, 3)),
        *map(term, ("last_target", "foot_contact", "phase_cos", "phase_sin")),
    ]
    draft.hints["policy.stride_s"] = "the period of the reference motion"
    return draft
