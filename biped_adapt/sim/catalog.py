"""Scenarios by name or from a file, checked against a robot."""

from itertools import chain
from pathlib import Path

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown
from biped_adapt.core.resources import looks_like_path, shipped_configs
from biped_adapt.core.userfile import parse, read_mapping, read_yaml
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.mismatch import arm_joints, hand_loads, listed, per_joint
from biped_adapt.sim.scenario import Scenario


def check_joints(scenario: Scenario, profile: Profile, path: Path) -> Scenario:
    """Returns the scenario, or raises if it names a joint, a hand or an arm that the robot lacks."""
    try:
        for values in (scenario.joint_strength, scenario.joint_friction_nm, scenario.joint_encoder_offset_rad):
            per_joint(profile, values, 0.0)
        faulty = [*scenario.limp_joints, *scenario.locked_joints, *scenario.reversed_joints]
        listed(profile, chain(faulty, *scenario.swapped_joints))
        hand_loads(profile, scenario)
        if scenario.arm_strength != 1:
            arm_joints(profile)
    except BipedAdaptError as error:
        raise FileError(path, error) from None
    return scenario


def load_scenario(name: str, profile: Profile) -> Scenario:
    """A scenario of a shipped suite by its name, or a file of scenario keys."""
    shipped = {}
    for suite_path in shipped_configs("suite").values():
        suite, _ = read_mapping(suite_path)
        shipped.update(suite.get("scenarios", {}))

    if name in shipped:
        return check_joints(parse(Scenario, shipped[name]), profile, Path(name))

    path = Path(name).expanduser()
    if not (path.is_file() or looks_like_path(name)):
        raise BipedAdaptError(unknown("scenario", name, shipped))
    return check_joints(read_yaml(path, Scenario), profile, path)
