"""FALCON, from its sim2real file. Its terms are in the order of their names, and not in that of the file.

The file's `dof_names` has a G1's hips in another order than the network and every list of numbers have. Those follow
the motors, so a Unitree robot's names come from its motor table.
"""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError, unknown
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import joint_rows, numbers, set_actions, stack, symmetric_range, term
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import own_table, place_imu

# What its code sets, and its file does not.
_RATE_HZ, _ACTION_SCALE, _ACTION_CLIP = 50, 0.25, 100.0
_COMMAND_LIMITS = [1.0, 1.0, 1.0]
_LOWEST_HEIGHT_SHARE = 2 / 3
_WAIST_YAW_RAD = 1.0  # the waist's roll and pitch are always zero in its training


def recognizes(source: Source) -> bool:
    return "obs_dict" in source.keys


def _terms(arms: list[str]) -> dict[str, tuple[str, dict[str, Any]]]:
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
    listed = source.keys["dof_names"]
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


def read(source: Source) -> Draft:
    config = source.keys
    is_unitree = config.get("SDK_TYPE") == "unitree"
    names = _joint_names(source, is_unitree)
    rows = joint_rows(names, config["DEFAULT_DOF_ANGLES"], config["MOTOR_KP"], config["MOTOR_KD"])
    for row, limit in zip(rows, numbers(config.get("motor_effort_limit_list", [])), strict=False):
        row["torque_limit_nm"] = limit

    arms = [name for name in names if name in config["dof_names_upper_body"]]
    known = _terms(arms)
    observed = sorted(config["obs_dict"]["actor_obs"])
    if strangers := [name for name in observed if name not in known]:
        raise BipedAdaptError(f"obs_dict has an {unknown('term', strangers[0], known)}")
    terms = [term(known[name][0], config["obs_scales"][name], **known[name][1]) for name in observed]
    if "command_waist_dofs" in observed:
        terms.insert(observed.index("command_waist_dofs") + 1, term("constant", values=[0.0, 0.0]))
    policy = {
        "period_s": 1 / float(config.get("rl_rate", _RATE_HZ)),
        "action_clip": _ACTION_CLIP,
        "observation": terms,
        **stack(int(config["history_length_dict"]["actor_obs"]), "zeros"),
    }
    if extras := _extra_commands(config, observed):
        policy["extra_commands"] = extras
    if "sin_phase" in observed:
        policy |= {"stride_s": float(config["GAIT_PERIOD"]), "standing_phase_rad": 0.0}

    draft = Draft("FALCON", rows, policy, symmetric_range(_COMMAND_LIMITS))
    commanded = names if int(config["obs_dims"]["actions"]) == len(names) else [n for n in names if n not in arms]
    limits = zip(config["motor_pos_lower_limit_list"], config["motor_pos_upper_limit_list"], strict=True)
    by_name = dict(zip(names, limits, strict=True))
    set_actions(draft, commanded, _ACTION_SCALE, clip=[by_name[name] for name in commanded])
    draft.hints["joints.driven_kp"] = "with driven_kd, optional: stiffer gains for an arm whose hand follows a path"
    draft.hints["command"] = "as FALCON's published tasks are trained"
    if is_unitree:
        draft.slots = {name: slot for slot, name in enumerate(names)}
        place_imu(draft, source.robot, own_table(draft, source.robot), None)
    return draft
