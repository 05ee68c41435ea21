"""Trouble that must not stop a walk, and mistakes that the stack must name, on the real graph."""

import os
import signal

import numpy as np
import pytest
from std_msgs.msg import Bool

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.rotations import multiply
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import AXES
from biped_adapt.ros.bringup import rivals
from biped_adapt.ros.bringup.claims import sole_stack
from biped_adapt.ros.bringup.graph import RobotOptions
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec, write_twist
from biped_adapt.ros.messages.states import write_ailment
from biped_adapt.ros.tools.operator import Operator
from biped_adapt.sim.scenario import Scenario
from test.rig import turn_imu, untouched
from test.ros.graph.rig import rigged
from test.ros.graph.watcher import ODOMETRY

CPU = min(os.sched_getaffinity(0))


@pytest.fixture(scope="module")
def rig(strider, _loopback_only):
    extra = {"policy": {"fade_time": 0.5, "cpu_affinity": 1000}, "state_estimator": {"cpu_affinity": CPU}}
    with rigged(strider, Scenario(motor_strength=0.75, pull_fraction=0.03), "impedance", extra, 4_000_000) as rig:
        assert rig.watcher.set_parameters("joint_controller", fade_time=0.5).successful
        yield rig


@pytest.fixture
def _uncalibrated(rig):
    """A calibration that is still learning moves the gains at every step."""
    assert rig.watcher.set_parameters("calibrator", enabled=False).successful
    yield
    assert rig.watcher.set_parameters("calibrator", enabled=True).successful


def calibrated_factors(rig):
    codec = PayloadCodec(topics.COMPENSATION, payloads.compensation(rig.profile.joint_names))
    return np.exp(codec.unpack(rig.latest[topics.COMPENSATION]).log_gain[0])


def effects(rig):
    """Of the two adapters: on the gains that the motors get, beyond the calibration's, and on the command."""
    told = rig.watcher.told()
    return np.abs(rig.gains[0] / rig.profile.kp / calibrated_factors(rig) - 1).max(), np.abs(
        told.command - told.wanted
    ).max()


def run_until_report(rig, node, text, tamper=untouched):
    rig.watcher.diagnostics.pop(node, None)
    rig.watcher.wait(lambda: rig.run(0.1, tamper) or text in rig.watcher.report(node), f"{node} to report {text}")


@pytest.mark.usefixtures("_uncalibrated")
def test_an_adapter_that_sends_nonsense_or_freezes_fades_out(rig):
    def nonsense(joints, imu):
        value = [np.nan, 40.0, -3.0][rig.stamp // 20_000_000 % 3]
        rig.watcher.publisher(topics.GAIN_ADJUSTMENT).publish(gains.write(rig.stamp, np.full(36, value)))
        answered = rig.answered[topics.JOINT_TARGETS]
        rig.watcher.publisher(topics.CORRECTION).publish(corrections.write(answered, np.full(3, value)))
        return [joints, imu]

    gains = PayloadCodec(topics.GAIN_ADJUSTMENT, payloads.adjustment(rig.profile.joint_names))
    corrections = PayloadCodec(topics.CORRECTION, payloads.correction(AXES))
    rig.walk(2.5)
    assert min(effects(rig)) > 1e-4
    rig.watcher.wait(lambda: rig.run(0.1, nonsense) or effects(rig) == (0, 0), "the effects to fade")
    assert rig.walking
    rig.run(1.5)
    assert min(effects(rig)) > 1e-4
    with rig.without("behavior_encoder", signal.SIGSTOP), rig.without("reference_optimizer", signal.SIGSTOP):
        rig.run(0.8)
        assert effects(rig) == (0, 0) and rig.walking


@pytest.mark.slow
def test_drift_at_zero_command_is_reported_and_reduced(rig):
    def drift(enabled):
        assert rig.watcher.set_parameters("reference_optimizer", enabled=enabled).successful
        rig.run(3.0)
        run_until_report(rig, "reference_optimizer", "drift_m_s")
        start = rig.driver.truth.base_position_w[0, -1, :2].copy()
        rig.run(3.0)
        return np.linalg.norm(rig.driver.truth.base_position_w[0, -1, :2] - start)

    rig.cmd_vel = [0.0, 0.0, 0.0]
    rig.walk(0.02)
    without = drift(False)
    assert drift(True) < 0.7 * without


def test_external_odometry_moves_odom_into_its_frame(rig):
    def with_tracker(joints, imu):
        truth, turn = rig.driver.truth, np.array([0.0, 0, 0, 1])
        position = truth.base_position_w[0, -1] * [-1, -1, 1] + [5, 5, 0]
        seen.append(ODOMETRY.write(rig.stamp, position, multiply(turn, truth.orientation[0, -1]), *np.zeros((2, 3))))
        if len(seen) > 12 and len(seen) % 3 == 0:
            rig.watcher.publisher(topics.EXTERNAL_ODOM).publish(seen[-12])
        return [joints, imu]

    seen = []
    rig.cmd_vel = [0.3, 0.0, 0.2]
    rig.walk(0.02)
    run_until_report(rig, "state_estimator", "fused", with_tracker)
    rig.run(0.5, with_tracker)
    np.testing.assert_allclose(ODOMETRY.read(rig.latest[topics.ODOM])[0], ODOMETRY.read(seen[-1])[0], atol=0.02)
    run_until_report(rig, "state_estimator", "external_odom: dropped out")
    assert rig.walking


def test_a_driver_may_send_no_torques_and_no_orientation(rig):
    def bare(joints, imu):
        joints.effort, imu.orientation_covariance[0] = [], -1.0
        turn_imu(imu, np.zeros_like)
        return [joints, imu]

    rig.cmd_vel = [0.3, 0.0, 0.0]
    rig.walk(0.02)
    rig.run(1.5, bare)
    assert rig.walking and 0 < rig.latest[topics.ODOM].twist.covariance[0] < 0.2**2
    assert rig.answered[topics.JOINT_TARGETS] > rig.stamp - 40_000_000


def test_a_dead_accelerometer_is_named_and_refuses_the_next_start(rig):
    def dead(joints, imu):
        imu.linear_acceleration.x = imu.linear_acceleration.y = imu.linear_acceleration.z = 0.0
        return [joints, imu]

    rig.walk(1.5)
    rig.run(1.0, dead)
    assert rig.walking and effects(rig) == pytest.approx((0, 0), abs=1e-6)
    assert calibrated_factors(rig).mean() > 1.1  # the motors are as weak as before
    run_until_report(rig, "reference_optimizer", "backing off: sensor: accelerometer", dead)
    assert rig.watcher.trigger("stop").success
    rig.run(0.6, dead)
    assert "does not average 1 g" in rig.watcher.trigger("stand").message


def test_of_two_rival_commands_the_slower_is_followed(rig):
    rig.walk(0.5)
    with Operator("impedance") as rival:
        publisher = rival.publisher(topics.CMD_VEL)

        def interfering(joints, imu):
            if rig.stamp % 100_000_000 == 12_000_000:
                publisher.publish(write_twist(np.zeros(3)))
            return [joints, imu]

        run_until_report(rig, "reference_optimizer", "backing off: cmd_vel", interfering)
        rig.run(0.5, interfering)
        assert not rig.watcher.told().command.any()


def test_the_wrong_type_of_cmd_vel_and_a_denied_cpu_are_named(rig):
    with Operator("impedance") as joystick:
        joystick.publisher(topics.CMD_VEL_STAMPED)
        rig.watcher.wait_for_report("policy", "sends cmd_vel as TwistStamped")
    assert "cpu_affinity 1000 was denied" in rig.watcher.report("policy")
    assert os.sched_getaffinity(rig.graph.processes["state_estimator"].pid) == {CPU}


def test_two_clocks_and_a_misread_quaternion_refuse_stand_by_name(rig):
    def other_clock(joints, imu):
        imu.header.stamp.sec -= 500
        return [joints, imu]

    def shuffled(joints, imu):
        turn_imu(imu, lambda turn: np.roll(turn, 1))
        return [joints, imu]

    assert rig.watcher.trigger("stop").success
    run_until_report(rig, "state_estimator", "imu's are -500.0", other_clock)
    assert "on another clock" in rig.watcher.trigger("stand").message
    run_until_report(rig, "state_estimator", "order of the quaternion", shuffled)
    assert "order of the quaternion" in rig.watcher.trigger("stand").message


@pytest.mark.parametrize("qos", [topics.LATCHED, topics.RELIABLE], ids=["latched", "plain"])
def test_an_estop_that_was_sent_once_outlasts_a_restart_of_the_controller(rig, qos):
    estop = rig.watcher.node.create_publisher(Bool, "estop", qos)
    rig.watcher.wait(lambda: estop.publish(Bool(data=True)) or rig.watcher.mode == "fault", "the fault")
    with rig.without("joint_controller", signal.SIGKILL):
        pass
    rig.watcher.wait_for_report("joint_controller", "fault: estop")
    rig.watcher.wait(
        lambda: estop.publish(Bool(data=False)) or rig.watcher.mode != "fault" or rig.watcher.trigger("stop").success,
        "stop",
    )
    rig.watcher.node.destroy_publisher(estop)


def test_a_stack_does_not_start_beside_a_controller_that_it_can_only_hear(rig, monkeypatch):
    monkeypatch.setattr(rivals, "_DISCOVERY_S", 60.0)  # however busy the machine is; it ends at the first sighting
    options = RobotOptions(namespace="other", remap="joint_command:=/impedance/joint_command")
    with (
        pytest.raises(BipedAdaptError, match="/impedance/joint_command already has a publisher"),
        sole_stack(options, int(os.environ["ROS_DOMAIN_ID"]), ""),
    ):
        pass


def test_a_driver_that_has_not_spoken_yet_refuses_stand(rig):
    objections = rig.watcher.publisher(topics.OBJECTION)
    rig.watcher.wait(
        lambda: rig.watcher.trigger("stop").success and "not yet said" in rig.watcher.trigger("stand").message,
        "a refusal",
    )
    objections.publish(write_ailment(0, None))
    rig.watcher.wait(lambda: "not yet said" not in rig.watcher.trigger("stand").message, "the driver's word")
    assert rig.watcher.trigger("stop").success


def test_a_second_controller_keeps_the_stack_passive(rig):
    rig.watcher.publisher(topics.JOINT_COMMAND)
    run_until_report(rig, "joint_controller", "another publisher")
    assert "joint_command has more than one publisher" in rig.watcher.trigger("stand").message
