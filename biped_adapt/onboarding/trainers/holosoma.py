"""holosoma, from the ONNX file's metadata in JSON. Its terms are in the order of their names."""

import json
import math
from typing import Any

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    joint_rows,
    named_ranges,
    term,
)
from biped_adapt.onboarding.source import Source
from biped_adapt.robot.userfile import TODO


def recognizes(source: Source) -> bool:
    return "dof_names" in source.metadata


def read(source: Source) -> Draft:
    names, kp, kd, ranges = (json.loads(source.metadata[key]) for key in ("dof_names", "kp", "kd", "command_ranges"))
    rows = [row | {"default_rad": TODO} for row in joint_rows(names, [0] * len(names), kp, kd)]
    policy: dict[str, Any] = {"period_s": 0.02, "stride_s": 1.0, "action_scale": 0.25, "standing_phase_rad": math.pi}
    cos, sin = (term(wave, offsets_rad=[0, math.pi]) for wave in ("phase_cos", "phase_sin"))
    policy["observation"] = [
        *(term("last_action"), term("angular_velocity", 0.25), term("command", parts=["yaw_rate", "vx", "vy"]), cos),
        *(term("joint_position"), term("joint_velocity", 0.05), term("gravity"), sin),
    ]
    draft = Draft("holosoma", rows, policy, named_ranges(ranges))
    draft.hints["joints.default_rad"] = "default_dof_angles in the robot's configuration"
    draft.hints["policy"] = "the period, stride and scales are those of its locomotion task"
    return draft
