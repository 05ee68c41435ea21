"""LimX's TRON 1: params.yaml, an encoder of the last observations, and a policy that reads its output."""

from pathlib import Path
from typing import Any

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import history, joint_rows, term
from biped_adapt.onboarding.source import Source

_POINT_FOOT_GAIT = {"frequencies": 2.0, "swing_height": 0.1}  # Hz and m, fixed in LimX's controller for point feet
_BASE_VALUES = 12  # in a frame: the angular velocity, gravity, the clock's 2 and the gait's 4
_VALUES_PER_JOINT = 3  # its angle, its speed and its last action
_COMMAND_VALUES = 3


def recognizes(source: Source) -> bool:
    return "PointfootCfg" in source.settings


def _is_from_isaac_lab(network: Path) -> bool:
    """Nothing but its folder tells, and the joints' order and the command's scale depend on it."""
    folder = network.absolute().parent.name.lower()
    if ("isaaclab" in folder) == ("isaacgym" in folder):
        raise BipedAdaptError(
            f"does not say what trained {network.name}, which decides the joints' order. "
            "Keep both networks in a folder called isaacgym or isaaclab, as LimX does"
        )
    return "isaaclab" in folder


def _alternating_legs(names: list[str]) -> list[str]:
    """From one leg after the other to Isaac Lab's order, which takes a joint of each in turn."""
    half = len(names) // 2
    alternating: list[str] = []
    for pair in zip(names[:half], names[half:], strict=True):
        alternating += pair
    return alternating


def _joint_rows(config: dict[str, Any], names: list[str]) -> list[dict[str, Any]]:
    control = config["control"]
    pose = [config["init_state"]["default_joint_angle"][name] for name in names]
    kp = [control["stiffness"]] * len(names)
    kd = [control["ankle_joint_damping" if "ankle" in name else "damping"] for name in names]
    rows = joint_rows(names, pose, kp, kd)
    for row in rows:
        setting = "ankle_joint_torque_limit" if "ankle" in row["name"] else "user_torque_limit"
        row["torque_limit_nm"] = float(control[setting])
    return rows


def _frame_terms(scales: dict[str, Any]) -> list[dict[str, Any]]:
    """What both networks observe: the encoder a history of it, and the policy the newest frame."""
    return [
        term("angular_velocity", scales["ang_vel"]),
        term("gravity"),
        term("joint_position", scales["dof_pos"]),
        term("joint_velocity", scales["dof_vel"]),
        term("last_action"),
        term("phase_sin"),
        term("phase_cos"),
        term("command", parts=["cadence"]),
        term("constant", values=[0.5, 0.5]),
        term("command", parts=["swing_height"]),
    ]


def read(source: Source) -> Draft:
    config = source.settings["PointfootCfg"]
    control = config["control"]
    scales = config["normalization"]["obs_scales"]
    encoder, actor = source.two_networks("encoder")

    names = config["joint_names"]
    # These are the scales of training. The file's user_cmd_scales are a joystick's.
    command_scale = [scales["lin_vel"], scales["lin_vel"], scales["ang_vel"]]
    if _is_from_isaac_lab(actor):
        names = _alternating_legs(names)
        command_scale = [1]
    rows = _joint_rows(config, names)

    has_ankles = any("ankle" in name for name in names)
    gait = config["gait"] if has_ankles else config.get("gait", _POINT_FOOT_GAIT)
    cadence_hz = float(gait["frequencies"])

    frame = _frame_terms(scales)
    frame_size = _BASE_VALUES + _VALUES_PER_JOINT * len(names)
    encoder_inputs, latent_size = source.sizes(encoder)
    actor_inputs, _ = source.sizes(actor)
    observation = [term("network", name="encoder", size=latent_size), *frame, term("command", command_scale)]
    spare_inputs = actor_inputs - latent_size - frame_size - _COMMAND_VALUES
    if spare_inputs:
        observation.append(term("constant", values=[0] * spare_inputs))

    policy = {
        "file": actor,
        "period_s": float(control["decimation"]) / float(config["loop_frequency"]),
        "stride_s": 1 / cadence_hz,
        "action_scale": float(control["action_scale_pos"]),
        "action_clip": float(config["normalization"]["clip_scales"]["clip_actions"]),
        "extra_commands": {
            "cadence": {"default": cadence_hz, "min": 0.5, "max": 3},
            "swing_height": {"default": float(gait["swing_height"]), "min": 0},
        },
        "networks": {
            "encoder": {"file": encoder, "observation": frame, **history(encoder_inputs // frame_size, "first")},
        },
        "observation": observation,
    }
    draft = Draft("LimX's deployment files", rows, policy)
    draft.hints["command"] = "the ranges that the policy was trained for"
    return draft
