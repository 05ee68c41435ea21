"""What the driver sends to a simulated robot, and when it sends nothing."""

import re

import numpy as np
import pytest

from biped_adapt.drivers.unitree.factory import FactoryController
from biped_adapt.drivers.unitree.table import load_table
from biped_adapt.motors.modes import Cause, Refused
from test.drivers.bench import Bench, strider_table
from test.helpers import profile_or_skip


@pytest.fixture
def table(tmp_path, strider):
    return load_table(strider, strider_table(tmp_path, strider))


@pytest.mark.parametrize(
    ("robot", "body"),
    [("unitree_g1", "unitree_g1_29"), pytest.param("unitree_h1", "unitree_h1", marks=pytest.mark.slow)],
)
def test_a_policy_for_the_legs_walks_the_whole_robot(robot, body):
    profile = profile_or_skip(robot)
    bench = Bench(profile, load_table(profile), profile_or_skip(body)).walk(3)
    assert bench.driver.truth.base_position_w[0, 0, 0] > 0.3 and not bench.firmware.ignored


def test_nothing_is_sent_before_stand_and_then_a_spare_joint_is_eased_into_its_hold(strider, table):
    bench = Bench(strider, table)
    bench.run(0.1)
    bench.modes.see_estop(True)
    bench.run(0.1)
    bench.unitree.damp(bench.now)
    assert not bench.sent
    bench.modes.see_estop(False)
    bench.modes.stop()
    bench.modes.stand()
    bench.run(0.01)
    assert 0 < bench.last_sent()["q"][3] < 0.02 and 0 < bench.last_sent()["kp"][3] < 10
    bench.run(0.4)
    assert bench.last_sent()[3][["q", "kp", "kd"]].tolist() == pytest.approx((0.3, 20, 0.5))


def test_stand_is_refused_beside_the_factorys_controller_or_another_program(strider, table):
    bench = Bench(strider, table, released=False)
    bench.run(0.1)
    with pytest.raises(Refused, match=r"factory's controller is active \(ai\)"):
        bench.modes.stand()
    bench.unitree.factory.releasing = True
    bench.run(0.5)
    bench.unitree.see_rival(bench.now)
    bench.run(0.1)
    with pytest.raises(Refused, match="another program sends commands"):
        bench.modes.stand()
    bench.modes.objection = None  # as if the word had not arrived yet
    bench.modes.stand()
    bench.run(0.6)
    assert bench.modes.latched.cause is Cause.DRIVER and not bench.sent
    bench.modes.stop()
    bench.walk(0.1).modes.stop()
    bench.unitree.see_rival(bench.now)
    bench.run(0.01)
    assert not bench.unitree.engaged


def test_a_silent_switcher_is_waited_for_and_then_only_warned_of(strider, table):
    bench = Bench(strider, table)
    bench.firmware.answer = lambda _: "<html>"
    bench.run(0.05)
    assert "still asking" in bench.modes.objection.text
    bench.unitree.factory.requests(bench.now + 3)
    assert bench.unitree.objection(bench.now) is None and "does not answer" in bench.unitree.warnings()[0]
    (factory := FactoryController()).hear(1001, 3104, '{"name": ""}')
    assert factory.mode is None


@pytest.mark.parametrize("lost", ["commands", "states"])
def test_the_watchdog_damps_every_motor_after_60_ms(strider, table, lost):
    bench = Bench(strider, table).walk(0.3)
    bench.answering = lost != "commands"
    bench.rehearse(linked=lost != "states")
    assert 0.055 < bench.seconds_to_damping() < 0.067
    motors = bench.last_sent()
    assert not motors["kp"].any() and np.count_nonzero(motors["kd"]) == len(table.motors)


def test_a_leg_that_loses_its_motor_is_a_fault_that_names_it(strider, table):
    bench = Bench(strider, table).walk(0.1)
    bench.rehearse(ailing_joint="left_knee", error_word=0x80000001)
    assert 0.055 < bench.seconds_to_damping() < 0.07
    assert bench.modes.latched.text == "the motor of left_knee reports error 0x80000001 (overcurrent, disconnected)"


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ({"error_word": 0x200}, r"left_knee reports error 0x200 \(winding too hot\)"),
        ({"error_word": 0x100000}, r"left_knee reports error 0x100000 \(not in the manual\)"),
        ({"temperature": 90}, "left_knee is too hot"),
        ({"battery": 19}, "the battery is down to 19%"),
    ],
)
def test_what_a_walk_can_survive_halts_it_and_refuses_a_start(strider, table, trouble, reason):
    bench = Bench(strider, table).walk(0.1)
    assert bench.told.wanted.any()
    bench.rehearse(ailing_joint="left_knee", **trouble)
    bench.run(0.15)
    assert bench.walking and not bench.told.wanted.any() and re.search(reason, bench.modes.halt_reason)
    with pytest.raises(Refused, match=reason):
        bench.motors.walk()
    bench.modes.stop()
    with pytest.raises(Refused, match=reason):
        bench.modes.stand()


def test_a_g1_halts_and_balances_with_a_dead_wrist():
    profile = profile_or_skip("unitree_g1")
    bench = Bench(profile, load_table(profile), profile_or_skip("unitree_g1_29")).walk(0.1)
    bench.rehearse(ailing_joint="left_wrist_yaw_joint", error_word=0x80000000)
    bench.run(1.2)
    assert bench.walking and bench.modes.halted and "left_wrist_yaw_joint" in bench.modes.halt_reason


def test_an_h1_has_its_own_error_bits_and_its_battery_in_the_state():
    profile = profile_or_skip("unitree_h1")
    bench = Bench(profile, load_table(profile)).walk(0.05)
    bench.rehearse(battery=7)
    bench.run(0.01)
    assert bench.walking and "battery is down to 7%" in bench.modes.halt_reason
    bench.rehearse(ailing_joint="left_knee_joint", error_word=0x20)
    assert bench.seconds_to_damping() < 0.07 and "encoder failed" in bench.modes.latched.text


def test_a_battery_that_is_not_reported_is_not_taken_for_empty(strider, table):
    bench = Bench(strider, table)
    bench.rehearse(battery=0)
    bench.run(0.01)
    bench.now += 6
    bench.run(0.01)
    assert bench.modes.objection is None and "does not report its battery" in bench.unitree.warnings()[0]


def test_a_motor_that_hears_no_commands_before_any_are_sent_refuses_no_start(strider, table):
    bench = Bench(strider, table)
    bench.rehearse(ailing_joint="left_knee", error_word=0x40000000)
    bench.run(0.1)
    bench.modes.stand()
    bench.run(0.1)
    assert "hears no commands" in bench.modes.latched.text


def test_a_lost_remote_does_not_hand_the_robot_back_to_the_cmd_vel_that_it_overrode(strider, table):
    bench = Bench(strider, table)
    bench.cmd_vel = [0.6, 0.0, 0.0]
    bench.rehearse(stick_forward=-0.46)
    bench.walk(0.1).rehearse(remote_on=False)
    speeds = [bench.run(0.02) or bench.told.wanted[0, 0] for _ in range(45)]
    assert speeds[0] < 0 and max(speeds) == 0 == speeds[-1] and "remote is off" in bench.unitree.warnings()[0]
    bench.rehearse(remote_on=True, stick_forward=0.0)
    bench.run(0.1)
    assert bench.told.wanted[0, 0] > 0 and not bench.unitree.warnings()


@pytest.mark.parametrize("rate", [500, 1000, 1040, 2000])
def test_the_stack_gets_500_samples_a_second_however_fast_the_states_come(strider, table, rate):
    bench = Bench(strider, table, step_ns=10**9 // rate)
    bench.run(0.2)
    assert set(np.diff(bench.stamps[1:])) == {2_000_000} and len(bench.stamps) == pytest.approx(100, abs=1)


def test_an_error_and_a_press_in_one_state_between_samples_count_and_only_halt(strider, table):
    bench = Bench(strider, table, step_ns=1_000_000).walk(0.05)
    while not bench.firmware.opens_slot:
        bench.step()
    samples = len(bench.stamps)
    bench.rehearse(ailing_joint="left_knee", error_word=0x400, buttons="A")
    bench.step()
    assert len(bench.stamps) == samples and any(bench.buttons[-1])
    bench.rehearse(error_word=0, buttons="")
    bench.run(1.02)
    assert bench.walking and bench.modes.halted and "rotor encoder 1" in bench.modes.halt_reason
    bench.motors.walk()
    assert not bench.modes.halted


def test_a_g1_with_23_joints_takes_a_policy_for_the_legs_and_not_one_for_29():
    legs, whole = profile_or_skip("unitree_g1"), profile_or_skip("unitree_g1_29")
    bench = Bench(legs, table := load_table(legs), whole, machine=4)
    bench.rehearse(ailing_joint="waist_roll_joint", error_word=1, temperature=127)
    bench.run(0.01)
    assert bench.modes.objection is None and not bench.unitree.warnings()
    (bench := Bench(whole, table, machine=4)).run(0.01)
    assert "has no waist_roll_joint" in bench.modes.objection.text
