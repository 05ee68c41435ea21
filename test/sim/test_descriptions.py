"""What must not depend on how a description is written."""

import re

import numpy as np
import pytest

from biped_adapt.motors.modes import Refused
from biped_adapt.motors.motor_control import MotorControl
from biped_adapt.onboarding.trial import short_walk_error
from biped_adapt.robot.description import own_kd
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import undamped
from biped_adapt.sim.driver import SimulatedDriver
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL
from test.helpers import profile_or_skip


def rewritten(folder, profile, text):
    (folder / "robot.xml").write_text(text)
    return Profile(profile.path, profile.file.model_copy(update={"description": str(folder / "robot.xml")}))


def test_an_old_mjcf_with_its_bases_origin_on_the_ground_is_the_same_robot(tmp_path):
    profile = profile_or_skip("unitree_g1")
    text = re.sub(r'<(freejoint|joint[^>]*type="free")[^>]*>', "", profile.description_path.read_text())
    slides = "".join(f'<joint type="slide" axis="{axis}"/>' for axis in ("1 0 0", "0 1 0", "0 0 1"))
    base = f'<body name="pelvis">{slides}<joint type="ball"/><body name="hips" pos="0 0 0.793">'
    text = text.replace('<body name="pelvis" pos="0 0 0.793">', base)
    text = "</body></body>".join(text.rsplit("</body>", 1))
    old = rewritten(
        tmp_path, profile, text.replace("<worldbody>", '<option><flag sensornoise="enable"/></option><worldbody>', 1)
    )
    ours, theirs = (Plant(each, [NOMINAL], [0]) for each in (old, profile))
    assert abs(ours.base_height) < 0.05 and ours.standing_height == pytest.approx(theirs.standing_height)
    assert short_walk_error(old) < 0.4


def test_damping_that_is_the_controllers_counts_once_and_reaches_a_robot_without_any(tmp_path):
    profile = profile_or_skip("playground_g1")
    assert not Plant(profile, [NOMINAL], [0]).nominal.dof_damping.any() and not own_kd(profile).any()
    bare = rewritten(tmp_path, profile, re.sub(r'damping="[^"]*"', "", profile.description_path.read_text()))
    assert short_walk_error(bare) == short_walk_error(profile) < np.inf and not undamped(profile)
    joints = [joint.model_copy(update={"kd": 0.0}) for joint in profile.file.joints]
    trap = Profile(bare.path, bare.file.model_copy(update={"joints": joints, "damping_is_kd": False}))
    assert short_walk_error(trap) == np.inf and "and 28 more would walk with no damping" in undamped(trap)


def test_a_profile_without_kd_does_not_walk_on_real_motors_and_is_told_what_to_write():
    profile = profile_or_skip("playground_g1")
    joints = [joint.model_copy(update={"kd": 0.0}) for joint in profile.file.joints]
    trap = Profile(profile.path, profile.file.model_copy(update={"joints": joints, "damping_is_kd": False}))
    with pytest.raises(Refused, match="write `damping_is_kd: true`") as refusal:
        MotorControl(trap, True, print).walk()
    advice = re.findall(r"`kd: ([\d.]+)` for ([^;]+)", str(refusal.value))
    advised = {name: float(kd) for kd, names in advice for name in names.split(", ")}
    assert advised == {joint.name: joint.kd for joint in profile.file.joints}
    assert not MotorControl(trap, True, print, real_motors=False).unfit


def test_the_gantry_holds_a_robot_whose_origin_is_far_from_its_bases_mass(tmp_path):
    profile = profile_or_skip("unitree_g1")
    head, body = profile.description_path.read_text().split('<body name="pelvis" pos="0 0 0.793">')
    own = r'(<inertial|<body name="\w+_hip_pitch_link") pos="(\S+ \S+) (\S+)"'
    lifted = re.sub(own, lambda found: f'{found[1]} pos="{found[2]} {float(found[3]) + 2}"', body, count=1)
    hips = re.sub(
        own.replace("<inertial|", ""), lambda found: f'{found[1]} pos="{found[2]} {float(found[3]) + 2}"', lifted
    )
    driver = SimulatedDriver(rewritten(tmp_path, profile, f'{head}<body name="pelvis">{hips}'), NOMINAL, 0, 0.005)
    for _ in range(60):
        driver.step()
    assert np.abs(driver.truth.angular_velocity_b).max() < 0.5
