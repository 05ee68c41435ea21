"""The mode machine, with time in the test's hands."""

import numpy as np
import pytest

from biped_adapt.estimation.health import Ailment
from biped_adapt.motors.modes import Cause, Modes, Refused
from biped_adapt.robot.mode import Mode
from test.helpers import stiff


class Rig:
    def __init__(self, profile):
        self.profile = profile
        self.modes = Modes(profile)
        self.now = 0.0

    def run(self, seconds, joints=True, state=True, targets=0.1, tilt=0.0):
        for _ in range(round(seconds / 0.002)):
            self.now += 0.002
            if state:
                self.modes.see_state(self.now, tilt)
            if targets is not None:
                self.modes.see_targets(self.now, stiff(self.profile, shift=targets))
            motors = self.modes.step(self.now, np.zeros(12) if joints else None, "" if joints else "holds NaN")
        return motors


@pytest.fixture
def walking(strider):
    rig = Rig(strider)
    rig.run(0.01)
    rig.modes.stand()
    rig.run(2.01)
    rig.modes.walk()
    np.testing.assert_allclose(rig.run(0.25).position[0], strider.default_pose + 0.1)
    return rig


def test_missing_sensors_are_no_fault_in_passive_but_refuse_stand(strider):
    rig = Rig(strider)
    with pytest.raises(Refused, match="no joint_states"):
        rig.modes.stand()
    motors = rig.run(1.0, state=False)
    with pytest.raises(Refused, match="odom"):
        rig.modes.stand()
    assert rig.modes.mode is Mode.PASSIVE
    np.testing.assert_array_equal([motors.kp[0], motors.kd[0]], [np.zeros(12), strider.passive_kd])


def test_stand_ramps_from_the_measured_pose_before_walk_is_allowed(strider):
    rig = Rig(strider)
    rig.run(0.01)
    with pytest.raises(Refused, match="in mode passive"):
        rig.modes.walk()
    rig.modes.stand()
    assert np.abs(rig.run(0.002).torque(np.zeros(12), np.zeros(12))).max() < 0.01
    np.testing.assert_allclose(rig.run(0.998).position[0], strider.default_pose / 2, atol=1e-6)
    with pytest.raises(Refused, match="ramp"):
        rig.modes.walk()
    np.testing.assert_allclose(rig.run(1.01).position[0], strider.default_pose)


@pytest.mark.parametrize(
    ("trouble", "deadline", "cause"),
    [
        ({"joints": False}, 0.1, "holds NaN"),
        ({"state": False}, 0.25, "odom"),
        ({"targets": None}, 0.25, "joint_targets"),
        ({"targets": np.nan}, 0.25, "joint_targets"),
        ({"tilt": 1.2}, 0.002, "tilted by 69 degrees"),
    ],
)
def test_a_fault_damps_in_time_and_latches_its_first_cause(walking, trouble, deadline, cause):
    assert not walking.run(deadline, **trouble).kp.any()
    walking.modes.see_estop(True)
    walking.modes.see_estop(False)
    assert not walking.run(0.5).kp.any()
    with pytest.raises(Refused, match=cause):
        walking.modes.walk()
    walking.modes.stop()
    assert walking.modes.mode is Mode.PASSIVE


def test_a_short_dropout_is_no_fault(walking):
    walking.run(0.04, joints=False, state=False, targets=None)
    assert walking.run(0.1).kp.all()


@pytest.mark.parametrize("stalled", [{"targets": None}, {"state": False, "targets": None}])
def test_a_single_stall_is_ridden_through_again_and_again(walking, stalled):
    for _ in range(3):
        assert walking.run(0.22, **stalled).kp.all()
        assert walking.modes.stall
        assert walking.run(3.0).kp.all()
        assert not walking.modes.stall


def test_a_stall_of_the_whole_stack_is_ridden_through(walking):
    walking.now += 0.2
    walking.run(0.01, state=False, targets=None)
    assert walking.run(0.1).kp.all()


def test_an_input_that_catches_up_in_two_goes_has_stalled_once(walking):
    walking.run(0.21, state=False)
    walking.modes.see_state(walking.now - 0.085, 0.0)
    walking.run(0.02, state=False)
    assert walking.run(0.1).kp.all()


def test_stalling_that_does_not_end_is_a_fault(walking):
    for _ in range(3):
        walking.run(0.11, targets=None)
        walking.run(0.002)
    assert walking.modes.latched.text == "joint_targets keeps stalling"


@pytest.mark.parametrize(("fatal", "mode"), [(False, Mode.WALK), (True, Mode.FAULT)])
def test_a_bad_sensor_refuses_a_start_and_ends_a_walk_only_if_the_policy_needs_it(walking, fatal, mode):
    walking.modes.ailment = Ailment("gyro", "the gyro is unwell", fatal)
    walking.run(0.002)
    assert walking.modes.mode is mode
    walking.modes.stop()
    with pytest.raises(Refused, match="cannot stand: the gyro is unwell"):
        walking.modes.stand()


@pytest.mark.parametrize(("jump", "cause"), [(5.0, "no joint_states for 5"), (-1.0, "jumped back")])
def test_a_jump_of_the_clock_is_a_fault(walking, jump, cause):
    walking.now += jump
    assert not walking.run(0.004 if jump > 0 else 0.04).kp.any()
    assert cause in walking.modes.latched.text


def test_estop_cannot_be_cleared_while_it_is_true(walking):
    walking.modes.see_estop(True)
    with pytest.raises(Refused, match="estop"):
        walking.modes.stop()
    assert walking.modes.mode is Mode.FAULT


def test_halt_keeps_the_policy_balancing_until_walk(walking):
    walking.modes.halt()
    assert walking.run(0.1).kp.all()
    assert walking.modes.halted
    walking.modes.walk()
    assert not walking.modes.halted


@pytest.mark.parametrize("age", [0.0, 0.01, 5.0, -0.1, -5.0])
def test_one_late_early_or_repeated_sample_is_no_fault(walking, age):
    assert walking.modes.step(walking.now - age, np.zeros(12)).kp.all()
    assert walking.run(0.1).kp.all()


def test_stamps_that_stand_still_are_a_fault(walking):
    assert not [walking.modes.step(walking.now, np.zeros(12)) for _ in range(20)][-1].kp.any()
    assert "stopped advancing" in walking.modes.latched.text


@pytest.mark.parametrize(("good_s", "faults"), [(0.002, True), (0.038, False)])
def test_unusable_samples_add_up_unless_they_are_rare(walking, good_s, faults):
    for _ in range(200):
        walking.run(0.002, joints=False)
        walking.run(good_s)
    assert walking.modes.latched == ((Cause.SENSOR, "holds NaN") if faults else None)


def test_the_policy_is_blended_in_with_less_torque(walking, strider):
    walking.modes.stop()
    walking.modes.stand()
    walking.run(2.01)
    walking.modes.walk()
    for seconds, blend in ((0.002, 0.01), (0.098, 0.5), (0.2, 1.0)):
        np.testing.assert_allclose(walking.run(seconds, targets=1.0).position[0], strider.default_pose + blend)
        assert walking.modes.torque_share == pytest.approx(0.5 + blend / 2)


def test_a_drivers_objection_at_the_end_of_a_run_costs_no_motor_command(walking):
    walking.modes.wind_down()
    walking.modes.objection = Ailment("driver", "the battery is low", False)
    assert walking.run(0.1).kp.all()
