"""rl_sar, from a policy's config.yaml and the robot's base.yaml in a folder above it."""

from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO, read_mapping
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import (
    add_term,
    clip_actions,
    joint_rows,
    numbers,
    set_actions,
    settle_history,
    stack,
)
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import (
    own_table,
    place_imu,
)

_TERMS = {
    "lin_vel": ("base_lin_vel", "lin_vel_scale"),
    "ang_vel": ("base_ang_vel", "ang_vel_scale"),
    "gravity_vec": ("projected_gravity", ""),
    "commands": ("command", "commands_scale"),
    "dof_pos": ("joint_pos", "dof_pos_scale"),
    "dof_vel": ("joint_vel", "dof_vel_scale"),
}


def recognizes(source: Source) -> bool:
    return any(isinstance(section, dict) and "rl_kp" in section for section in source.keys.values())


def _base_settings(source: Source, robot: str) -> dict[str, Any]:
    """The section for this robot of the nearest base.yaml that has one."""
    folders = source.export.settings.absolute().parents[:3] if source.export.settings else ()
    files = (read_mapping(folder / "base.yaml")[0] for folder in folders if (folder / "base.yaml").is_file())
    return next((sections[robot] for sections in files if robot in sections), {})


def read(source: Source) -> Draft:
    ((section, own),) = source.keys.items()
    base = _base_settings(source, section.partition("/")[0])
    config = base | own  # as rl_sar reads them
    motors = [int(index) for index in config["joint_mapping"]]
    sdk = dict(enumerate(base["joint_names"])) if base and not source.joints else source.motor_names(motors, True)
    names = [sdk[motor] for motor in motors]
    rows = joint_rows(names, config["default_dof_pos"], config["rl_kp"], config["rl_kd"])
    for row, motor, limit in zip(rows, motors, numbers(config["torque_limits"]), strict=True):
        row["torque_limit_nm"] = limit
        row |= {f"stand_{gain}": float(base[f"fixed_{gain}"][motor]) for gain in ("kp", "kd") if base}
    period = float(config["dt"]) * float(config["decimation"]) if "dt" in config else TODO
    draft = Draft("rl_sar", rows, {"period_s": period}, slots=dict(zip(names, motors, strict=True)))
    if period == TODO:
        draft.hints["policy.period_s"] = "dt times decimation in the robot's base.yaml, which was not found"
    set_actions(draft, names, config["action_scale"])
    for name in config["observations"]:
        known, scale = _TERMS.get(name, (name, ""))
        add_term(draft, known, config.get(scale, TODO) if scale else None)
    settle_history(draft)
    draft.policy["observation_clip"] = float(config["clip_obs"])
    if config.get("clip_actions_lower") and config.get("clip_actions_upper"):  # rl_sar clips only with both
        clip_actions(draft, config["clip_actions_lower"], config["clip_actions_upper"])
    if len(ages := [int(age) for age in config.get("observations_history") or ()]) > 1:
        if sorted(ages) != list(range(len(ages))) or ages not in (sorted(ages), sorted(ages)[::-1]):
            raise BipedAdaptError("observations_history skips or shuffles steps, which is not supported")
        layout = "by_term" if config.get("observations_history_priority") == "term" else "by_time"
        draft.policy |= stack(len(ages), "zeros", layout, "oldest_first" if ages[0] else "newest_first")
    draft.hints["command"] = "the ranges that the policy was trained for"
    place_imu(draft, source.robot, own_table(draft, source.robot), None)
    return draft
