"""Humanoid-Gym, which exports only the network. The terms' order is in its code, and every number in the task."""

from typing import Any

from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import history, term
from biped_adapt.onboarding.source import Source

_FRAMES = 15  # of its history
_BASE_VALUES = 11  # in a frame: the clock's 2, and 3 each of the command, the angular velocity and the Euler angles
_VALUES_PER_JOINT = 3  # its angle, its speed and its last action
# For each key of the policy, the task's setting that has its value.
_SETTINGS = {
    "period_s": "sim.dt times control.decimation",
    "stride_s": "rewards.cycle_time",
    "action_scale": "control.action_scale",
    "action_clip": "normalization.clip_actions",
    "observation_clip": "normalization.clip_observations",
}


def recognizes(source: Source) -> bool:
    return not source.settings and source.inputs == _FRAMES * (_BASE_VALUES + _VALUES_PER_JOINT * source.actions)


def read(source: Source) -> Draft:
    rows = [{"name": name, "default_rad": TODO, "kp": TODO, "kd": TODO} for name in source.exact_names(source.actions)]
    policy: dict[str, Any] = dict.fromkeys(_SETTINGS, TODO)
    policy["observation"] = [
        term("phase_sin"),
        term("phase_cos"),
        term("command", TODO),
        term("joint_position", TODO),
        term("joint_velocity", TODO),
        term("last_action"),
        term("angular_velocity", TODO),
        term("euler", TODO),
    ]
    draft = Draft("Humanoid-Gym", rows, policy | history(_FRAMES, "zeros"))

    draft.hints |= {f"policy.{key}": f"the task's {setting}" for key, setting in _SETTINGS.items()}
    draft.hints |= {
        "joints.default_rad": "the task's init_state.default_joint_angles",
        "joints.kp": "the task's control.stiffness",
        "joints.kd": "the task's control.damping",
        "policy.observation": "told from the network's size alone: compare the terms with the task's",
        "policy.observation.scale": "from the task's normalization.obs_scales, "
        "as [1, 1, [lin_vel, lin_vel, ang_vel], dof_pos, dof_vel, 1, ang_vel, quat]",
        "command": "commands.ranges in the task's configuration",
    }
    return draft
