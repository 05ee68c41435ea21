"""What the driver sends to a simulated robot, and when it sends nothing."""

import numpy as np
import pytest

from biped_adapt.control.modes import Cause, Refused
from biped_adapt.drivers.unitree.factory import FactoryController
from biped_adapt.drivers.unitree.table import load_table
from test.drivers.bench import Bench, strider_table
from test.helpers import profile_or_skip


@pytest.fixture
def table(tmp_path, strider):
    return load_table(strider, strider_table(tmp_path, strider))


@pytest.mark.parametrize(("robot", "body"), [("unitree_g1", "unitree_g1_29"), ("unitree_h1", "unitree_h1")])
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


def test_an_error_word_is_a_fault_that_names_its_joint(strider, table):
    bench = Bench(strider, table).walk(0.1)
    bench.rehearse(ailing_joint="left_knee", error_word=0x200)
    assert bench.seconds_to_damping() < 0.01
    assert bench.modes.latched.text == "the motor of left_knee reports error 0x200"


def test_a_hot_motor_is_a_warning_and_refuses_a_start_but_ends_no_walk(strider, table):
    bench = Bench(strider, table).walk(0.1)
    bench.rehearse(ailing_joint="left_knee", temperature=90)
    bench.run(0.2)
    assert bench.walking and bench.unitree.warnings() == ["left_knee is hot: 90 C"]
    bench.modes.stop()
    with pytest.raises(Refused, match="left_knee is too hot"):
        bench.modes.stand()


def test_a_g1_with_23_joints_takes_a_policy_for_the_legs_and_not_one_for_29():
    legs, whole = profile_or_skip("unitree_g1"), profile_or_skip("unitree_g1_29")
    bench = Bench(legs, table := load_table(legs), whole, machine=4)
    bench.rehearse(ailing_joint="waist_roll_joint", error_word=1, temperature=127)
    bench.run(0.01)
    assert bench.modes.objection is None and not bench.unitree.warnings()
    (bench := Bench(whole, table, machine=4)).run(0.01)
    assert "has no waist_roll_joint" in bench.modes.objection.text
