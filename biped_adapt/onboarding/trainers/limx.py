"""LimX's TRON 1: params.yaml, an encoder of the last observations, and a policy that reads its output."""

from pathlib import Path

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import joint_rows, stack, term
from biped_adapt.onboarding.source import Source

_POINT_FOOT_GAIT = {"frequencies": 2.0, "swing_height": 0.1}  # Hz and m, fixed in LimX's controller for point feet


def recognizes(source: Source) -> bool:
    return "PointfootCfg" in source.keys


def _is_from_isaac_lab(network: Path) -> bool:
    """Nothing but its folder tells, and the joints' order and the command's scale depend on it."""
    folder = network.absolute().parent.name.lower()
    if ("isaaclab" in folder) == ("isaacgym" in folder):
        raise BipedAdaptError(
            f"does not say what trained {network.name}, which decides the joints' order. "
            "Keep both networks in a folder called isaacgym or isaaclab, as LimX does"
        )
    return "isaaclab" in folder


def read(source: Source) -> Draft:
    config = source.keys["PointfootCfg"]
    control = config["control"]
    scales = config["normalization"]["obs_scales"]
    names = config["joint_names"]
    encoder, own = source.pair("encoder")
    scaled = [
        scales["lin_vel"],
        scales["lin_vel"],
        scales["ang_vel"],
    ]  # as in training; user_cmd_scales is a joystick's
    if _is_from_isaac_lab(own):  # which goes through both legs, joint by joint
        scaled = [1]
        names = [name for pair in zip(names[: len(names) // 2], names[len(names) // 2 :], strict=True) for name in pair]
    ankles = ["ankle" in name for name in names]
    kd = [control["ankle_joint_damping" if ankle else "damping"] for ankle in ankles]
    pose = [config["init_state"]["default_joint_angle"][name] for name in names]
    rows = joint_rows(names, pose, [control["stiffness"]] * len(names), kd)
    for row, ankle in zip(rows, ankles, strict=True):
        row["torque_limit_nm"] = float(control["ankle_joint_torque_limit" if ankle else "user_torque_limit"])
    gait = config["gait"] if any(ankles) else config.get("gait", _POINT_FOOT_GAIT)
    cadence = float(gait["frequencies"])
    swing = float(gait["swing_height"])
    sensed = [
        *(term("angular_velocity", scales["ang_vel"]), term("gravity"), term("joint_position", scales["dof_pos"])),
        *(term("joint_velocity", scales["dof_vel"]), *map(term, ("last_action", "phase_sin", "phase_cos"))),
        *(
            term("command", parts=["cadence"]),
            term("constant", values=[0.5, 0.5]),
            term("command", parts=["swing_height"]),
        ),
    ]
    (history, latent) = source.sizes(encoder)
    (inputs, _) = source.sizes(own)
    width = 12 + 3 * len(names)
    spare = [term("constant", values=[0] * count)] if (count := inputs - latent - width - 3) else []
    policy = {
        "file": own,
        "period_s": float(control["decimation"]) / float(config["loop_frequency"]),
        "stride_s": 1 / cadence,
        "action_scale": float(control["action_scale_pos"]),
        "action_clip": float(config["normalization"]["clip_scales"]["clip_actions"]),
        "extra_commands": {
            "cadence": {"default": cadence, "min": 0.5, "max": 3},
            "swing_height": {"default": swing, "min": 0},
        },
        "networks": {"encoder": {"file": encoder, "observation": sensed} | stack(history // width, "first")},
        "observation": [term("network", name="encoder", size=latent), *sensed, term("command", scaled), *spare],
    }
    draft = Draft("LimX's deployment files", rows, policy)
    draft.hints["command"] = "the ranges that the policy was trained for"
    return draft
