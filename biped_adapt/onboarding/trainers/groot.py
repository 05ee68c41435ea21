"""GR00T-WholeBodyControl: one network to stand and one to walk, with commands for the posture.

Its sim2mujoco file has the legs and the waist. The arms, which the policy only observes, are in its file for hardware.
"""

from pathlib import Path
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO, read_mapping
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import joint_rows, numbers, set_actions, stack, term
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import own_table, place_imu
from biped_adapt.robot.signals import AXES

_HARDWARE_FILES = "control/main/teleop/configs/*.yaml"
_LEVELS = 5  # from the folder above those down to the policy's file
_BASE_VALUES = 13  # in a frame: 7 commands, the angular velocity and gravity


def recognizes(source: Source) -> bool:
    return "walk_policy_path" in source.keys


def _hardware_file(settings: Path) -> Path | None:
    """In a checkout, the one that names these settings as its own."""
    for folder in settings.absolute().parents[:_LEVELS]:
        for path in sorted(folder.glob(_HARDWARE_FILES)):
            named = read_mapping(path)[0].get("GEAR_WBC_CONFIG")
            if named and settings.absolute().match(named):
                return path
    return None


def _held_rows(names: list[str], commanded: int, hardware: Path | None) -> list[dict[str, Any]]:
    if hardware is None:
        return [{"name": name, "default_rad": TODO, "kp": TODO, "kd": TODO} for name in names[commanded:]]
    config = read_mapping(hardware)[0]
    try:
        return joint_rows(names, config["DEFAULT_MOTOR_ANGLES"], config["MOTOR_KP"], config["MOTOR_KD"])[commanded:]
    except KeyError as error:
        raise BipedAdaptError(f"{hardware} lacks the key {error}") from None


def read(source: Source) -> Draft:
    config = source.keys
    settings = source.export.settings
    walking, standing = source.pair("walk")
    frame = source.inputs // int(config["obs_history_len"])
    observed = (frame - _BASE_VALUES - source.actions) // 2 if frame else len(source.robot.joints)
    names = source.exact_names(observed)
    hardware = source.export.companion or (_hardware_file(settings) if settings else None)
    rows = joint_rows(names[: source.actions], config["default_angles"], config["kps"], config["kds"])
    rows += _held_rows(names, source.actions, hardware)
    extras = dict(
        zip(
            ("height", "torso_roll", "torso_pitch", "torso_yaw"),
            numbers([config["height_cmd"], *config["rpy_cmd"]]),
            strict=True,
        )
    )
    policy = {
        "file": walking,
        "period_s": float(config["simulation_dt"]) * float(config["control_decimation"]),
        "extra_commands": {name: {"default": default} for name, default in extras.items()},
        "switch": [{"file": standing, "below": 0.05}],
        "observation": [
            term("command", [*numbers(config["cmd_scale"]), 1, 1, 1, 1], parts=[*AXES, *extras]),
            *(term("angular_velocity", config["ang_vel_scale"]), term("gravity")),
            *(term("joint_position", config["dof_pos_scale"]), term("joint_velocity", config["dof_vel_scale"])),
            term("last_action"),
        ],
    }
    draft = Draft("GR00T-WholeBodyControl", rows, policy | stack(int(config["obs_history_len"]), "zeros"))
    set_actions(draft, names[: source.actions], config["action_scale"])
    draft.hints["command"] = "the ranges that the policy was trained for"
    held = f"are from {hardware.name}" if hardware else f"are in its file for hardware, under {_HARDWARE_FILES}"
    for key, column in (("default_rad", "DEFAULT_MOTOR_ANGLES"), ("kp", "MOTOR_KP"), ("kd", "MOTOR_KD")):
        draft.hints[f"joints.{key}"] = f"the arms' {held}, as {column}" + ("" if hardware else ". Give that file too")
    draft.slots = {name: slot for slot, name in enumerate(names)}
    place_imu(draft, source.robot, own_table(draft, source.robot), None)
    return draft
