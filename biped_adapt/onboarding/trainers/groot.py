"""GR00T-WholeBodyControl's sim2mujoco: one network to stand and one to walk, with commands for the posture."""

from biped_adapt.drivers.unitree.table import fitting_table
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import joint_rows, numbers, set_actions, stack, term
from biped_adapt.onboarding.source import Source
from biped_adapt.onboarding.trainers.unitree_tables import place_imu
from biped_adapt.robot.signals import AXES


def recognizes(source: Source) -> bool:
    return "walk_policy_path" in source.keys


def read(source: Source) -> Draft:
    config, names = source.keys, source.given_names(source.actions, or_described=True)
    walking, standing = source.pair("walk")
    rows = joint_rows(names[: source.actions], config["default_angles"], config["kps"], config["kds"])
    rows += [{"name": name, "default_rad": 0.0, "kp": 100.0, "kd": 0.5} for name in names[source.actions :]]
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
    place_imu(draft, source.robot, fitting_table(source.robot.parents), None)
    return draft
