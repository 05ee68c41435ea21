"""GR00T-WholeBodyControl: one network to stand and one to walk, with commands for the posture.

Its sim2mujoco file has the legs and the waist. The arms, which the policy only observes, are in its file for hardware.
"""

from pathlib import Path
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO, read_mapping
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import history, joint_rows, numbers, set_actions, term
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import matching_table, place_imu
from biped_adapt.robot.signals import AXES

_HARDWARE_FILES = "control/main/teleop/configs/*.yaml"
_SEARCHED_FOLDERS = 5  # above the policy's file, in which to look for those
_BASE_VALUES = 13  # in a frame: 7 commands, the angular velocity and gravity
_POSTURE_COMMANDS = ("height", "torso_roll", "torso_pitch", "torso_yaw")
_STANDING_BELOW = 0.05  # the size of the velocity command under which the standing network runs


def recognizes(source: Source) -> bool:
    return "walk_policy_path" in source.settings


def _hardware_file(settings: Path) -> Path | None:
    """In a checkout, the one that names these settings as its own."""
    for folder in settings.absolute().parents[:_SEARCHED_FOLDERS]:
        for path in sorted(folder.glob(_HARDWARE_FILES)):
            named = read_mapping(path)[0].get("GEAR_WBC_CONFIG")
            if named and settings.absolute().match(named):
                return path
    return None


def _arm_rows(names: list[str], commanded: int, hardware: Path | None) -> list[dict[str, Any]]:
    """The joints after the first `commanded`, which the policy only observes."""
    if hardware is None:
        return [{"name": name, "default_rad": TODO, "kp": TODO, "kd": TODO} for name in names[commanded:]]
    config = read_mapping(hardware)[0]
    try:
        return joint_rows(names, config["DEFAULT_MOTOR_ANGLES"], config["MOTOR_KP"], config["MOTOR_KD"])[commanded:]
    except KeyError as error:
        raise BipedAdaptError(f"{hardware} lacks the key {error}") from None


def _observed_joint_count(source: Source) -> int:
    """A frame has the base's values, each observed joint's angle and speed, and the last action."""
    frame_size = source.inputs // int(source.settings["obs_history_len"])
    if not frame_size:  # the network leaves its size open
        return len(source.robot.joints)
    return (frame_size - _BASE_VALUES - source.actions) // 2


def _policy(config: dict[str, Any], walking: Path, standing: Path) -> dict[str, Any]:
    posture = zip(_POSTURE_COMMANDS, numbers([config["height_cmd"], *config["rpy_cmd"]]), strict=True)
    command_scale = numbers(config["cmd_scale"]) + [1.0] * len(_POSTURE_COMMANDS)
    return {
        "file": walking,
        "period_s": float(config["simulation_dt"]) * float(config["control_decimation"]),
        "extra_commands": {name: {"default": default} for name, default in posture},
        "switch": [{"file": standing, "below": _STANDING_BELOW}],
        "observation": [
            term("command", command_scale, parts=[*AXES, *_POSTURE_COMMANDS]),
            term("angular_velocity", config["ang_vel_scale"]),
            term("gravity"),
            term("joint_position", config["dof_pos_scale"]),
            term("joint_velocity", config["dof_vel_scale"]),
            term("last_action"),
        ],
        **history(int(config["obs_history_len"]), "zeros"),
    }


def _add_hints(draft: Draft, hardware: Path | None) -> None:
    draft.hints["command"] = "the ranges that the policy was trained for"
    for key, setting in (("default_rad", "DEFAULT_MOTOR_ANGLES"), ("kp", "MOTOR_KP"), ("kd", "MOTOR_KD")):
        if hardware:
            hint = f"the arms' are from {hardware.name}, as {setting}"
        else:
            hint = f"the arms' are in its file for hardware, under {_HARDWARE_FILES}, as {setting}. Give that file too"
        draft.hints[f"joints.{key}"] = hint


def read(source: Source) -> Draft:
    config = source.settings
    walking, standing = source.two_networks("walk")
    hardware = source.export.companion
    if hardware is None and source.export.settings:
        hardware = _hardware_file(source.export.settings)

    names = source.exact_names(_observed_joint_count(source))
    commanded = names[: source.actions]
    rows = joint_rows(commanded, config["default_angles"], config["kps"], config["kds"])
    rows += _arm_rows(names, source.actions, hardware)

    draft = Draft("GR00T-WholeBodyControl", rows, _policy(config, walking, standing))
    set_actions(draft, commanded, config["action_scale"])
    _add_hints(draft, hardware)
    draft.slots = {name: slot for slot, name in enumerate(names)}
    place_imu(draft, source.robot, matching_table(draft, source.robot))
    return draft
