"""Standing gains, the gamepad's damping, and the end of a run."""

import numpy as np
import pytest

from biped_adapt.core.rotations import matrix
from biped_adapt.motors.modes import Refused
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.safety import tilt
from biped_adapt.sim.scenario import NOMINAL
from test.helpers import edited_strider
from test.rig import Stages, tip_over


def test_standing_gains_hold_the_pose_and_give_way_to_the_policys(tmp_path):
    profile = load_profile(edited_strider(tmp_path, "passive_kd:", "stand_kp: 333, stand_kd: 7, passive_kd:"))
    rig = Stages(profile, NOMINAL, impedance=True).walk(0.002)
    assert rig.gains[:, 0].tolist() == [333, 7]
    rig.run(0.1)
    assert profile.kp[0] < rig.gains[0, 0] < 333
    rig.run(0.2)
    np.testing.assert_array_equal(rig.gains, [profile.kp, profile.kd])


def test_letting_go_of_the_damping_buttons_clears_a_fault_and_ends_no_walk(strider):
    rig = Stages(strider, NOMINAL, impedance=True).walk(0.1)
    rig.motors.see_damp(False)
    assert rig.mode == "walk"
    rig.motors.see_damp(True)
    assert rig.seconds_to_damping() == 0.002
    assert rig.modes.latched.text == "damped from the gamepad"
    rig.motors.see_damp(False)
    assert rig.mode == "passive"


def test_the_robot_halts_holds_and_goes_soft_with_no_fault(strider):
    rig = Stages(strider, NOMINAL, impedance=True)
    rig.cmd_vel = [1.0, 0, 0]
    rig.walk(1.2).modes.wind_down()
    rig.run(1.7)
    assert rig.walking
    assert abs(rig.driver.truth.planar_velocity()[0, 0]) < 0.15
    with pytest.raises(Refused, match="shutting down"):
        rig.motors.walk()
    rig.driver.follow("passive")  # someone takes hold of it
    rig.driver.follow = lambda _: None
    stiffness = [rig.run(0.25) or rig.gains[0, 0] / strider.kp[0] for _ in range(9)]
    np.testing.assert_allclose(stiffness, np.clip(np.arange(8.4, 0, -1) / 6 - 1 / 6, 0, 1), atol=0.01)
    assert rig.mode == "passive"
    assert rig.modes.latched is None


def test_a_fall_is_a_fault_only_until_the_pose_is_held_and_a_second_interrupt_never(strider):
    for seconds, event, mode in ((0, "tilt", "fault"), (1.9, "tilt", "passive"), (0, "exit", "passive")):
        rig = Stages(strider, NOMINAL, impedance=True).walk(0.1)
        rig.modes.wind_down()
        rig.run(seconds)
        assert rig.seconds_to_damping(tip_over) < 0.3 if event == "tilt" else not rig.motors.shut_down().kp.any()
        assert rig.mode == mode


def test_a_robot_that_is_put_back_on_its_feet_has_its_tilt_again_before_it_can_walk(strider):
    """The simulator stands it up by a jump, which no gyro sees."""
    rig = Stages(strider, NOMINAL, impedance=True).walk(1.2)
    rig.motors.see_damp(True)
    while tilt(rig.driver.truth.orientation[0, -1]) < 0.3:
        rig.run(0.01)
    rig.motors.see_damp(False)
    rig.run(0.1)
    rig.modes.stand()
    rig.run(0.3)
    estimated_up = matrix(rig.estimation.estimator.filter.orientation)[0, 2]
    true_up = matrix(rig.driver.truth.orientation[0, -1])[2]
    assert np.linalg.norm(estimated_up - true_up) < 0.04
