"""unitree_rl_gym, from a file of deploy_mujoco or deploy_real. The terms' order and the clock are in its scripts."""

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, joint_rows, set_actions, settle_history, symmetric_range
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import own_table, place_imu, stiffen_held_joints


def recognizes(source: Source) -> bool:
    return "kps" in source.keys and "walk_policy_path" not in source.keys


def read(source: Source) -> Draft:
    config = source.keys
    legs = [int(index) for index in config.get("leg_joint2motor_idx") or range(len(config["kps"]))]
    others = [int(index) for index in config.get("arm_waist_joint2motor_idx") or []]
    sdk = source.motor_names(legs, "leg_joint2motor_idx" in config)
    names = [sdk[motor] for motor in legs]
    rows = joint_rows(names, config["default_angles"], config["kps"], config["kds"])
    for index, motor in enumerate(others):
        if motor in sdk:
            held = (config[f"arm_waist_{key}"][index] for key in ("target", "kps", "kds"))
            rows += joint_rows([sdk[motor]], *held)
    period = config.get("control_dt") or float(config["simulation_dt"]) * float(config["control_decimation"])
    draft = Draft("unitree_rl_gym", rows, {"period_s": float(period), "stride_s": 0.8})
    draft.slots = dict(zip(names, legs, strict=True)) if "leg_joint2motor_idx" in config else {}
    draft.hints["policy.stride_s"] = "fixed in unitree_rl_gym's scripts, as is the order of the terms"
    draft.hints["command"] = "commands.ranges in the task's configuration"
    if "max_cmd" in config:
        draft.command = symmetric_range(config["max_cmd"])
        draft.hints["command"] = "from max_cmd, the joystick's range; narrow it where training's was narrower"
    set_actions(draft, names, config["action_scale"])
    keys = {"joints": names} if len(rows) > len(names) else {}
    add_term(draft, "base_ang_vel", config["ang_vel_scale"])
    add_term(draft, "projected_gravity")
    add_term(draft, "command", config["cmd_scale"])
    add_term(draft, "joint_pos", config["dof_pos_scale"], **keys)
    add_term(draft, "joint_vel", config["dof_vel_scale"], **keys)
    for name in ("last_action", "phase_sin", "phase_cos"):
        add_term(draft, name)
    settle_history(draft)
    table = own_table(draft, source.robot)
    place_imu(draft, source.robot, table, config.get("imu_type"))
    stiffen_held_joints(draft, table)
    return draft
