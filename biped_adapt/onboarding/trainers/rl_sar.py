"""rl_sar, from a policy's config.yaml and the robot's base.yaml in a folder above it."""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO, read_mapping
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    add_term,
    clip_actions,
    history,
    joint_rows,
    numbers,
    set_actions,
    settle_history,
)
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import (
    matching_table,
    place_imu,
)

_SEARCHED_FOLDERS = 3  # above the policy's config.yaml, in which to look for base.yaml
# By rl_sar's name for a term: Isaac Lab's name, and the setting that has its scale.
_TERMS = {
    "lin_vel": ("base_lin_vel", "lin_vel_scale"),
    "ang_vel": ("base_ang_vel", "ang_vel_scale"),
    "gravity_vec": ("projected_gravity", ""),
    "commands": ("command", "commands_scale"),
    "dof_pos": ("joint_pos", "dof_pos_scale"),
    "dof_vel": ("joint_vel", "dof_vel_scale"),
}


def recognizes(source: Source) -> bool:
    return any(isinstance(section, dict) and "rl_kp" in section for section in source.settings.values())


def _base_settings(source: Source, robot: str) -> dict[str, Any]:
    """The section for this robot of the nearest base.yaml that has one."""
    if source.export.settings is None:
        return {}
    for folder in source.export.settings.absolute().parents[:_SEARCHED_FOLDERS]:
        path = folder / "base.yaml"
        sections = read_mapping(path)[0] if path.is_file() else {}
        if robot in sections:
            return sections[robot]
    return {}


def _joint_rows(
    config: dict[str, Any], base: dict[str, Any], names: list[str], motors: list[int]
) -> list[dict[str, Any]]:
    """The policy's values are in the order of its joints, and those of base.yaml in the order of the motors."""
    rows = joint_rows(names, config["default_dof_pos"], config["rl_kp"], config["rl_kd"])
    for row, motor, limit in zip(rows, motors, numbers(config["torque_limits"]), strict=True):
        row["torque_limit_nm"] = limit
        if base:
            row["stand_kp"] = float(base["fixed_kp"][motor])
            row["stand_kd"] = float(base["fixed_kd"][motor])
    return rows


def _add_terms(draft: Draft, config: dict[str, Any]) -> None:
    for name in config["observations"]:
        isaac_lab_name, scale_setting = _TERMS.get(name, (name, ""))
        scale = config.get(scale_setting, TODO) if scale_setting else None
        add_term(draft, isaac_lab_name, scale)
    settle_history(draft)
    draft.policy["observation_clip"] = float(config["clip_obs"])


def _add_history(draft: Draft, config: dict[str, Any]) -> None:
    """`observations_history` lists how many steps old each frame is."""
    ages = [int(age) for age in config.get("observations_history") or ()]
    if len(ages) <= 1:
        return

    ascending = list(range(len(ages)))
    if ages == ascending:
        order = "newest_first"
    elif ages == ascending[::-1]:
        order = "oldest_first"
    else:
        raise BipedAdaptError("observations_history skips or shuffles steps, which is not supported")
    layout = "by_term" if config.get("observations_history_priority") == "term" else "by_time"
    draft.policy |= history(len(ages), "zeros", layout, order)


def read(source: Source) -> Draft:
    ((section, policy_settings),) = source.settings.items()  # the only section, called ROBOT/POLICY
    base = _base_settings(source, section.partition("/")[0])
    config = base | policy_settings  # as rl_sar reads them

    motors = [int(index) for index in config["joint_mapping"]]
    if base and not source.joints:
        name_of_motor = dict(enumerate(base["joint_names"]))
    else:
        name_of_motor = source.motor_names(motors, of_sdk=True)
    names = [name_of_motor[motor] for motor in motors]

    rows = _joint_rows(config, base, names, motors)
    draft = Draft("rl_sar", rows, {"period_s": TODO}, slots=dict(zip(names, motors, strict=True)))
    if "dt" in config:
        draft.policy["period_s"] = float(config["dt"]) * float(config["decimation"])
    else:
        draft.hints["policy.period_s"] = "dt times decimation in the robot's base.yaml, which was not found"

    set_actions(draft, names, config["action_scale"])
    if config.get("clip_actions_lower") and config.get("clip_actions_upper"):  # rl_sar clips only with both
        clip_actions(draft, config["clip_actions_lower"], config["clip_actions_upper"])
    _add_terms(draft, config)
    _add_history(draft, config)
    draft.hints["command"] = "the ranges that the policy was trained for"
    place_imu(draft, source.robot, matching_table(draft, source.robot))
    return draft
