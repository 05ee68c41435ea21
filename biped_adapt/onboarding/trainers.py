"""What each trainer's export says about its policy. Scalars arrive as text."""

from collections.abc import Callable, Mapping
from typing import Any

from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import add_term, joint_rows, numbers, one_or_many, set_actions, settle_history
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.userfile import TODO

Keys = Mapping[str, Any]
MotorNames = Callable[[list[int], bool], dict[int, str]]
"""The names of the motors in these slots, and of others that are known. The flag says that the slots are the SDK's."""


def mjlab(metadata: Keys, actions: int) -> Draft:
    """From the ONNX file's own metadata, in which lists are joined by commas and inner lists by semicolons."""
    lists = {key: text.split(",") for key, text in metadata.items()}
    names, terms = lists["joint_names"], lists["observation_names"]
    gains = [lists[key] if len(lists[key]) == len(names) else [0] * len(names) for key in _MJLAB_GAINS]
    draft = Draft("mjlab", joint_rows(names, lists["default_joint_pos"], *gains), {"period_s": TODO})
    draft.hints["policy.period_s"] = "the task's timestep times its decimation"
    draft.hints["command"] = "the ranges of the task's velocity command"
    commanded = lists.get("action_target_names", names)
    set_actions(draft, commanded, lists["action_scale"], lists.get("action_offset"))
    if actions != len(commanded):
        draft.policy["action_joints"] = TODO
    for index, name in enumerate(terms):
        scale, clip, frames = (
            lists[key][index].split(";") if (key := f"observation_terms_{part}") in lists else None
            for part in ("scale", "clip", "history_length")
        )
        add_term(draft, name, scale or TODO, clip, frames and frames[0])
    if "observation_terms_scale" not in lists:
        draft.hints["policy.observation.scale"] = "this mjlab did not export scales; a term that sets none has 1"
    settle_history(draft)
    return draft


_MJLAB_GAINS = ("joint_stiffness", "joint_damping")


def isaac_lab(descriptor: Keys) -> Draft:
    robot = descriptor["articulations"].get("robot") or next(iter(descriptor["articulations"].values()))
    names = robot["joint_names"]
    rows = joint_rows(names, *(robot[f"default_joint_{key}"] for key in ("pos", "stiffness", "damping")))
    for row, armature in zip(rows, numbers(robot.get("default_joint_armature") or []), strict=False):
        row |= {"armature_kg_m2": armature} if armature else {}
    draft = Draft("Isaac Lab", rows, {"period_s": float(descriptor["scene"]["dt"])})
    draft.hints["command"] = "the ranges of the task's base_velocity command"
    commanded, scales, offsets, clips = (list[Any]() for _ in range(4))
    for action in descriptor["actions"]:
        if not action["full_path"].endswith(".JointPositionAction"):
            raise BipedAdaptError(f"the action {action['name']} is not a JointPositionAction, the only kind supported")
        count = len(action["joint_names"])
        commanded += action["joint_names"]
        scales += (numbers(action["scale"]) * count)[:count]
        offsets += (numbers(action["offset"]) * count)[:count]
        clips += action["clip"] or [["-inf", "inf"]] * count
    clipped = any(action["clip"] for action in descriptor["actions"])
    set_actions(draft, commanded, scales, offsets, clips if clipped else None)
    for term in descriptor["observations"]["policy"]:
        options, keys = term["overloads"], {}
        if term.get("joint_names", names) != names:
            keys["joints"] = term["joint_names"]
        if term["name"] == "joint_pos":  # here it names the function, which subtracts no default
            keys["absolute"] = True
        name = f"{term['name']} with modifiers" if term.get("extras", {}).get("modifiers") else term["name"]
        add_term(draft, name, options["scale"], options["clip"], options["history_length"], **keys)
    settle_history(draft)
    return draft


def _chosen(names: list[str], ids: Any) -> list[str]:
    """Isaac Lab's `joint_ids`: indices, or for all joints nothing or a slice."""
    return [names[int(index)] for index in ids] if isinstance(ids, list) and ids and None not in ids else names


def unitree_rl_lab(deploy: Keys, motor_names: MotorNames) -> Draft:
    """The policy's joint i is the motor `joint_ids_map[i]`. Gains are by motor, and the rest by the policy's joint."""
    motors = [int(index) for index in deploy["joint_ids_map"]]
    by_motor = len(deploy["stiffness"]) > max(motors)  # some robots' files leave out the motors that they lack
    sdk = motor_names(motors, True)
    places = motors if by_motor else [sorted(motors).index(motor) for motor in motors]
    names, gains = [sdk[motor] for motor in motors], ([deploy[k][p] for p in places] for k in ("stiffness", "damping"))
    rows = joint_rows(names, deploy["default_joint_pos"], *gains)
    draft = Draft(
        "unitree_rl_lab", rows, {"period_s": float(deploy["step_dt"])}, slots=dict(zip(names, motors, strict=True))
    )
    ranges = [deploy["commands"]["base_velocity"]["ranges"][key] for key in ("lin_vel_x", "lin_vel_y", "ang_vel_z")]
    draft.command = {key: [float(pair[side]) for pair in ranges] for side, key in enumerate(("min", "max"))}
    if list(deploy["actions"]) != ["JointPositionAction"]:
        raise BipedAdaptError(f"the actions are {', '.join(deploy['actions'])}; only JointPositionAction is supported")
    action, terms = deploy["actions"]["JointPositionAction"], dict(deploy["observations"])
    set_actions(draft, _chosen(names, action.get("joint_ids")), action["scale"], action["offset"], action["clip"])
    if len(terms) == 1 and "scale" not in (group := next(iter(terms.values()))):
        terms = dict(group)
    by_time, scale_first = (str(terms.pop(key, "")).lower() == "true" for key in ("use_gym_history", "scale_first"))
    for name, term in terms.items():
        scale, clip, parameters = term["scale"], term["clip"], term.get("params") or {}
        if name == "gait_phase":
            draft.policy["stride_s"] = float(parameters["period"])
            draft.hints["policy.stride_s"] = "if training zeroed the clock at small commands, add clock_off_below"
            for wave, gain in zip(("phase_sin", "phase_cos"), numbers(scale or 1) * 2, strict=False):
                add_term(draft, wave, gain, clip, term["history_length"])
            continue
        if scale_first and clip and scale:
            factor = one_or_many(scale)
            name = name if isinstance(factor, float) and factor > 0 else f"{name}, clipped after several scales"
            clip = [bound / factor for bound in numbers(clip)] if isinstance(factor, float) else None
        observed = _chosen(names, (parameters.get("asset_cfg") or {}).get("joint_ids"))
        keys: dict[str, Any] = {"joints": observed} if observed != names and "joint" in name else {}
        add_term(
            draft,
            name,
            scale,
            clip,
            term["history_length"],
            **keys,
            **{"absolute": True} if name == "joint_pos" else {},
        )
    settle_history(draft, "by_time" if by_time else "by_term")
    return draft


def unitree_rl_gym(config: Keys, motor_names: MotorNames) -> Draft:
    """From a file of deploy_mujoco or of deploy_real. The order of the terms and the clock are in their scripts."""
    legs = [int(index) for index in config.get("leg_joint2motor_idx") or range(len(config["kps"]))]
    others = [int(index) for index in config.get("arm_waist_joint2motor_idx") or []]
    sdk = motor_names(legs, "leg_joint2motor_idx" in config)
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
        draft.command = {"min": [-limit for limit in numbers(config["max_cmd"])], "max": numbers(config["max_cmd"])}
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
    return draft


def template(inputs: object, actions: int, names: list[str]) -> Draft:
    """For an ONNX file that says nothing of itself."""
    rows = [{"name": name, "default_rad": TODO, "kp": TODO, "kd": TODO} for name in names]
    policy = {"period_s": TODO, "action_scale": TODO, "observation": TODO}
    draft = Draft("a bare ONNX file", rows, policy | ({"action_joints": TODO} if actions != len(names) else {}))
    draft.hints["policy.observation"] = (
        f"{inputs} values, as [{{term: angular_velocity, scale: 0.25}}, {{term: gravity}}, ...]. "
        "Add stride_s for a gait clock, and history for stacked frames"
    )
    draft.hints["policy.action_joints"] = f"{actions} of them"
    return draft
