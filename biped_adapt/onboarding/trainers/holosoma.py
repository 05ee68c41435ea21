"""holosoma, from the ONNX file's metadata in JSON. Its terms are in the order of their names.

Scales, pose and timing are set for each robot. Newer exports carry them in `experiment_config`; older ones do not.
"""

import json
import math
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import history, joint_rows, named_ranges, numbers, one_or_many, term
from biped_adapt.onboarding.source import Source

_LOCOMOTION_TERMS: dict[str, dict[str, Any]] = {
    "actions": term("last_action"),
    "base_ang_vel": term("angular_velocity"),
    "command_ang_vel": term("command", parts=["yaw_rate"]),
    "command_lin_vel": term("command", parts=["vx", "vy"]),
    "cos_phase": term("phase_cos", offsets_rad=[0, math.pi]),
    "dof_pos": term("joint_position"),
    "dof_vel": term("joint_velocity"),
    "projected_gravity": term("gravity"),
    "sin_phase": term("phase_sin", offsets_rad=[0, math.pi]),
}
_TERMS = _LOCOMOTION_TERMS | {"base_lin_vel": term("linear_velocity")}
_GAIT_PERIOD_S = 1.0  # what holosoma's code takes if the task sets none


def recognizes(source: Source) -> bool:
    return "dof_names" in source.metadata


def _ask_for_settings(draft: Draft) -> None:
    """For an older export, which lacks them."""
    for row in draft.joints:
        row["default_rad"] = TODO
    draft.policy |= dict.fromkeys(("period_s", "stride_s", "action_scale"), TODO)
    draft.policy["observation"] = [row | {"scale": TODO} for row in _LOCOMOTION_TERMS.values()]
    draft.hints |= {
        "joints.default_rad": "init_state.default_joint_angles in config_values/robot.py",
        "policy.period_s": "control_decimation / fps in config_values/simulator.py",
        "policy.stride_s": f"gait_period in config_values/loco/ROBOT/command.py; {_GAIT_PERIOD_S:g} if it sets none",
        "policy.action_scale": "control.action_scale in config_values/robot.py",
        "policy.observation.scale": "from actor_obs in config_values/loco/ROBOT/observation.py, which differs between "
        f"robots. One each for {', '.join(_LOCOMOTION_TERMS)}",
    }


def _observation_term(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """holosoma scales and then clips, and a profile clips first."""
    function = settings["func"].rpartition(":")[2]
    scale = one_or_many(settings["scale"])
    if function not in _TERMS:
        raise BipedAdaptError(f"the term {name} is none of holosoma's locomotion terms: {', '.join(_TERMS)}")

    row = dict(_TERMS[function])
    if scale != 1:
        row["scale"] = scale
    if settings.get("clip") is not None:
        if isinstance(scale, list) or scale <= 0:
            raise BipedAdaptError(f"the term {name} is clipped, so it needs one positive scale")
        row["clip"] = [bound / scale for bound in numbers(settings["clip"])]
    return row


def _read_experiment(draft: Draft, config: dict[str, Any]) -> None:
    robot = config["robot"]
    simulation = config["simulator"]["config"]["sim"]
    control = robot["control"]
    observed = config["observation"]["groups"]["actor_obs"]
    for row in draft.joints:
        row["default_rad"] = float(robot["init_state"]["default_joint_angles"][row["name"]])

    scales = [float(control["action_scale"])] * len(draft.joints)
    if control.get("action_scales_by_effort_limit_over_p_gain"):
        limits = zip(scales, robot["dof_effort_limit_list"], draft.joints, strict=True)
        scales = [scale * effort / row["kp"] for scale, effort, row in limits]

    draft.policy["observation"] = [
        _observation_term(name, observed["terms"][name]) for name in sorted(observed["terms"])
    ]
    gait = config["command"]["setup_terms"].get("locomotion_gait") or {}
    draft.policy |= {
        "period_s": simulation["control_decimation"] / simulation["fps"],
        "stride_s": float((gait.get("params") or {}).get("gait_period", _GAIT_PERIOD_S)),
        "action_scale": one_or_many(scales),
        "observation_clip": float(config["observation"]["clip_observations"]),
    }
    draft.policy |= history(int(observed["history_length"]), "zeros", "by_term")
    if control["clip_actions"]:
        draft.policy["action_clip"] = float(control["action_clip_value"])


def read(source: Source) -> Draft:
    names = json.loads(source.metadata["dof_names"])
    kp = json.loads(source.metadata["kp"])
    kd = json.loads(source.metadata["kd"])
    ranges = json.loads(source.metadata["command_ranges"])

    rows = joint_rows(names, [0] * len(names), kp, kd)  # the default angles are filled in below
    draft = Draft("holosoma", rows, {"standing_phase_rad": math.pi}, named_ranges(ranges))
    if "experiment_config" in source.metadata:
        _read_experiment(draft, json.loads(source.metadata["experiment_config"]))
    else:
        _ask_for_settings(draft)
    return draft
