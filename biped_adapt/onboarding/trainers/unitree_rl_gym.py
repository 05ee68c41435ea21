"""unitree_rl_gym, from a file of deploy_mujoco or deploy_real. The terms' order and the clock are in its scripts."""

from typing import Any

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, joint_rows, set_actions, settle_history, symmetric_range
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import matching_table, place_imu, stiffen_joints_outside_policy

_STRIDE_S = 0.8  # of the gait clock, which its scripts fix


def recognizes(source: Source) -> bool:
    return "kps" in source.settings and "walk_policy_path" not in source.settings  # which is GR00T's


def _arm_and_waist_rows(config: dict[str, Any], name_of_motor: dict[int, str]) -> list[dict[str, Any]]:
    """The joints that deploy_real keeps at a fixed pose, as far as their names are known."""
    rows = []
    motors = [int(index) for index in config.get("arm_waist_joint2motor_idx") or []]
    for index, motor in enumerate(motors):
        if motor in name_of_motor:
            target = config["arm_waist_target"][index]
            kp = config["arm_waist_kps"][index]
            kd = config["arm_waist_kds"][index]
            rows += joint_rows([name_of_motor[motor]], target, kp, kd)
    return rows


def _add_terms(draft: Draft, config: dict[str, Any], leg_names: list[str]) -> None:
    only_legs = {"joints": leg_names} if len(draft.joints) > len(leg_names) else {}
    add_term(draft, "base_ang_vel", config["ang_vel_scale"])
    add_term(draft, "projected_gravity")
    add_term(draft, "command", config["cmd_scale"])
    add_term(draft, "joint_pos", config["dof_pos_scale"], **only_legs)
    add_term(draft, "joint_vel", config["dof_vel_scale"], **only_legs)
    add_term(draft, "last_action")
    add_term(draft, "phase_sin")
    add_term(draft, "phase_cos")
    settle_history(draft)


def read(source: Source) -> Draft:
    config = source.settings
    is_for_hardware = "leg_joint2motor_idx" in config  # of deploy_real, and not of deploy_mujoco
    leg_motors = [int(index) for index in config.get("leg_joint2motor_idx") or range(len(config["kps"]))]
    name_of_motor = source.motor_names(leg_motors, of_sdk=is_for_hardware)
    leg_names = [name_of_motor[motor] for motor in leg_motors]
    rows = joint_rows(leg_names, config["default_angles"], config["kps"], config["kds"])
    rows += _arm_and_waist_rows(config, name_of_motor)

    period_s = config.get("control_dt") or float(config["simulation_dt"]) * float(config["control_decimation"])
    draft = Draft("unitree_rl_gym", rows, {"period_s": float(period_s), "stride_s": _STRIDE_S})
    draft.hints["policy.stride_s"] = "fixed in unitree_rl_gym's scripts, as is the order of the terms"
    if is_for_hardware:
        draft.slots = dict(zip(leg_names, leg_motors, strict=True))
    if "max_cmd" in config:
        draft.command = symmetric_range(config["max_cmd"])
        draft.hints["command"] = "from max_cmd, the joystick's range; narrow it where training's was narrower"
    else:
        draft.hints["command"] = "commands.ranges in the task's configuration"

    set_actions(draft, leg_names, config["action_scale"])
    _add_terms(draft, config, leg_names)
    table = matching_table(draft, source.robot)
    place_imu(draft, source.robot, table, config.get("imu_type"))
    stiffen_joints_outside_policy(draft, table)
    return draft
