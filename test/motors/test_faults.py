"""What goes wrong while a robot walks, on the nodes' stages and in both control forms."""

import numpy as np
import pytest

from biped_adapt.motors.modes import Cause
from biped_adapt.sim.scenario import NOMINAL
from test.rig import BAD_SENSORS, STEP_NS, Stages, stamped, tip_over


@pytest.fixture(params=["effort", pytest.param("impedance", marks=pytest.mark.slow)])
def walking(request, strider):
    return Stages(strider, NOMINAL, request.param == "impedance").walk(0.25)


def expect_fault(rig, text):
    rig.run(0.1)
    assert rig.mode == "fault"
    assert rig.damped
    assert text in rig.modes.latched.text


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [*BAD_SENSORS.values(), (tip_over, "tilted"), (lambda joints, imu: [], "no joint_states for")],
    ids=[*BAD_SENSORS, "tilt", "silence"],
)
def test_a_run_of_bad_sensors_is_damped_in_time(walking, tamper, cause):
    assert walking.seconds_to_damping(tamper) <= 0.1
    walking.run(0.2, tamper)
    expect_fault(walking, cause)


@pytest.mark.parametrize(("jump_s", "cause"), [(30, "no joint_states for 30"), (-30, "jumped back")])
@pytest.mark.parametrize("walking", ["effort", "impedance"], indirect=True)
def test_a_jump_of_the_clock_is_damped_in_time(walking, jump_s, cause):
    walking.stamp += jump_s * 10**9
    assert walking.seconds_to_damping() <= 0.1
    expect_fault(walking, cause)


def test_single_bad_messages_and_random_loss_are_no_fault(walking):
    def late(age_ns):
        return lambda *messages: [stamped(message, walking.stamp - age_ns) for message in messages]

    def imu_from_the_future(joints, imu):
        return [joints, stamped(imu, walking.stamp + 10**10)]

    singles = [
        late(3 * STEP_NS),
        late(10**9),
        late(-(10**8)),
        imu_from_the_future,
        lambda *messages: [*messages, *messages],
        lambda *_: [],
    ]
    for tamper in (*singles, *(tamper for tamper, _ in BAD_SENSORS.values())):
        walking.step(tamper)
        walking.run(0.058)
    rng = np.random.default_rng(0)
    walking.run(2.5, lambda *messages: [message for message in messages if rng.random() > 0.05])
    walking.run(0.01)
    assert walking.walking


def test_a_frozen_imu_is_damped_in_time(walking):
    def freeze(joints, imu):
        first.append(imu)
        return [joints, stamped(first[0], walking.stamp)]

    first = []
    assert walking.seconds_to_damping(freeze) <= 0.3
    expect_fault(walking, "imu is frozen")


@pytest.mark.parametrize("node", ["policy", "state_estimator"])
def test_a_stall_is_ridden_through_with_a_warning(walking, node):
    walking.down.add(node)
    walking.run(0.2)
    walking.down.clear()
    walking.run(1.0)
    assert walking.walking
    assert any("stalled" in text for text in walking.warnings)


@pytest.mark.parametrize(
    ("node", "text"), [("policy", "joint_targets"), ("state_estimator", "state_estimator is down")]
)
def test_a_node_that_stays_silent_is_damped_in_time(walking, node, text):
    walking.down.add(node)
    assert walking.seconds_to_damping() <= 0.25
    assert not walking.driver.timed_out
    walking.down.clear()
    expect_fault(walking, text)
    assert walking.modes.latched.cause is Cause.INPUT


def test_a_relayed_estop_counts_only_until_the_switch_speaks(walking):
    walking.motors.see_estop(True, relayed=True)
    assert walking.seconds_to_damping() <= 0.1
    assert walking.modes.latched.cause is Cause.ESTOP
    walking.motors.see_estop(False)
    walking.motors.see_estop(True, relayed=True)
    walking.modes.stop()
    assert walking.mode == "passive"


@pytest.mark.parametrize(
    ("end", "cause"),
    [(lambda motors: motors.see_silence(0.6), Cause.SENSOR), (lambda motors: motors.shut_down(), Cause.SHUTDOWN)],
    ids=["silence", "shutdown"],
)
@pytest.mark.parametrize("walking", ["effort", "impedance"], indirect=True)
def test_the_final_command_is_sent_once_and_drives_no_joint(walking, end, cause):
    assert walking.motors.see_silence(0.4) is None
    assert walking.mode == "walk"
    last = end(walking.motors)
    assert not last.kp.any()
    assert not last.effort.any()
    assert walking.modes.latched.cause is cause
    assert end(walking.motors) is None


def test_a_command_out_of_range_is_clamped_with_a_warning(walking):
    walking.cmd_vel = [0.0, 0.0, 30.0]
    walking.run(1.2)
    assert walking.told.wanted[0, 2] == 1.0
    assert "clamped" in walking.warnings[-1]


def test_a_robot_that_falls_is_told_that_it_is_down_and_not_that_its_units_are_wrong(strider):
    robot = Stages(strider, NOMINAL, impedance=True).walk(1.1)
    robot.driver.plant.kick(0, np.array([2.0, 0.0]))
    ailments = [robot.run(0.02) or robot.modes.ailment for _ in range(65)]
    assert {ailment.sensor for ailment in ailments if ailment} == {"down"}
