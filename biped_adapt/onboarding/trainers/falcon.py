"""FALCON, from its sim2real file. Its terms are in the order of their names, and not in that of the file.

The file's `dof_names` has a G1's hips in another order than the network and every list of numbers have. Those follow
the motors, so a Unitree robot's names come from its motor table.
"""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import history, joint_rows, numbers, set_actions, symmetric_range, term
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import matching_table, place_imu

# What its code sets, and its file does not.
_RATE_HZ = 50
_ACTION_SCALE = 0.25
_ACTION_CLIP = 100.0
_COMMAND_LIMITS = [1.0, 1.0, 1.0]  # vx and vy in m/s, and the yaw rate in rad/s
_LOWEST_HEIGHT_SHARE = 2 / 3  # of the default height
_WAIST_YAW_RAD = 1.0  # the waist's roll and pitch are always zero in its training


def recognizes(source: Source) -> bool:
    return "obs_dict" in source.settings


def _terms(arms: list[str]) -> dict[str, tuple[str, dict[str, Any]]]:
    """By FALCON's name for a term: the profile's name, and its further keys."""
    return {
        "actions": ("last_action", {}),
        "base_ang_vel": ("angular_velocity", {}),
        "base_lin_vel": ("linear_velocity", {}),
        "command_ang_vel": ("command", {"parts": ["yaw_rate"]}),
        "command_base_height": ("command", {"parts": ["height"]}),
        "command_lin_vel": ("command", {"parts": ["vx", "vy"]}),
        "command_stand": ("moving", {}),
        "command_waist_dofs": ("command", {"parts": ["waist_yaw"]}),
        "cos_phase": ("phase_cos", {}),
        "dof_pos": ("joint_position", {}),
        "dof_vel": ("joint_velocity", {}),
        "projected_gravity": ("gravity", {}),
        "ref_upper_dof_pos": ("arm_reference", {"joints": arms, "absolute": True}),
        "sin_phase": ("phase_sin", {}),
    }


def _joint_names(source: Source, is_unitree: bool) -> list[str]:
    listed = source.settings["dof_names"]
    if not is_unitree and source.joints is None:
        return list(listed)
    by_slot = source.motor_names(list(range(len(listed))), of_sdk=is_unitree)
    return [by_slot[slot] for slot in range(len(listed))]


def _extra_commands(config: dict[str, Any], observed: list[str]) -> dict[str, dict[str, float]]:
    extras = {}
    if "command_base_height" in observed:
        height = float(config["DESIRED_BASE_HEIGHT"])
        extras["height"] = {"default": height, "min": _LOWEST_HEIGHT_SHARE * height, "max": height}
    if "command_waist_dofs" in observed:
        extras["waist_yaw"] = {"default": 0.0, "min": -_WAIST_YAW_RAD, "max": _WAIST_YAW_RAD}
    return extras


def _observation(config: dict[str, Any], observed: list[str], arms: list[str]) -> list[dict[str, Any]]:
    known = _terms(arms)
    rows = []
    for name in observed:
        if name not in known:
            raise BipedAdaptError(f"obs_dict has an {unknown('term', name, known)}")
        own_name, keys = known[name]
        rows.append(term(own_name, config["obs_scales"][name], **keys))
        if name == "command_waist_dofs":
            rows.append(term("constant", values=[0.0, 0.0]))  # the waist's roll and pitch
    return rows


def _policy(config: dict[str, Any], arms: list[str]) -> dict[str, Any]:
    observed = sorted(config["obs_dict"]["actor_obs"])
    policy = {
        "period_s": 1 / float(config.get("rl_rate", _RATE_HZ)),
        "action_clip": _ACTION_CLIP,
        "observation": _observation(config, observed, arms),
        **history(int(config["history_length_dict"]["actor_obs"]), "zeros"),
    }
    if extras := _extra_commands(config, observed):
        policy["extra_commands"] = extras
    if "sin_phase" in observed:
        policy |= {"stride_s": float(config["GAIT_PERIOD"]), "standing_phase_rad": 0.0}
    return policy


def read(source: Source) -> Draft:
    config = source.settings
    is_unitree = config.get("SDK_TYPE") == "unitree"
    names = _joint_names(source, is_unitree)
    arms = [name for name in names if name in config["dof_names_upper_body"]]
    rows = joint_rows(names, config["DEFAULT_DOF_ANGLES"], config["MOTOR_KP"], config["MOTOR_KD"])
    for row, limit in zip(rows, numbers(config.get("motor_effort_limit_list", [])), strict=False):
        row["torque_limit_nm"] = limit
    draft = Draft("FALCON", rows, _policy(config, arms), symmetric_range(_COMMAND_LIMITS))

    commands_arms = int(config["obs_dims"]["actions"]) == len(names)
    commanded = names if commands_arms else [name for name in names if name not in arms]
    ranges = zip(config["motor_pos_lower_limit_list"], config["motor_pos_upper_limit_list"], strict=True)
    range_of = dict(zip(names, ranges, strict=True))
    set_actions(draft, commanded, _ACTION_SCALE, clip=[range_of[name] for name in commanded])

    draft.hints["joints.driven_kp"] = "with driven_kd, optional: stiffer gains for an arm whose hand follows a path"
    draft.hints["command"] = "as FALCON's published tasks are trained"
    if is_unitree:
        draft.slots = {name: slot for slot, name in enumerate(names)}
        place_imu(draft, source.robot, matching_table(draft, source.robot))
    return draft
