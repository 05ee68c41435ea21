"""What goes wrong while a robot walks, on the real graph. Deadlines count in simulated time."""

import signal

import numpy as np
import pytest
from std_msgs.msg import Bool

from biped_adapt.robot.rotations import multiply
from biped_adapt.ros.messages import topics
from biped_adapt.sim.scenario import NOMINAL
from test.graph.rig import OUTPUTS, STEP_NS, rigged, stamped, turn_imu


@pytest.fixture(scope="module", params=["effort", "impedance"])
def rig(request, strider, _loopback_only):
    with rigged(strider, NOMINAL, request.param) as rig:
        yield rig


def expect_fault(rig, cause):
    rig.watcher.wait_for_report("joint_controller", "fault: ")
    assert cause in rig.watcher.diagnostics["joint_controller"].message
    rig.run(0.1)
    assert rig.watcher.mode == "fault" and rig.damped


@pytest.fixture
def walking(rig):
    rig.walk(0.4)
    rig.watcher.diagnostics.pop("joint_controller", None)
    rig.reports.clear()
    return rig


def setting(field, value):
    def tamper(joints, imu):
        getattr(joints, field)[3] = value
        return [joints, imu]

    return tamper


def lose_a_joint(joints, imu):
    for field in ("name", "position", "velocity", "effort"):
        getattr(joints, field).pop(3)
    return [joints, imu]


def nan_in_the_gyro(joints, imu):
    imu.angular_velocity.x = np.nan
    return [joints, imu]


def tip_over(joints, imu):
    turn_imu(imu, lambda turn: multiply(turn, np.array([0.8, 0.6, 0, 0])))
    return [joints, imu]


BAD_SENSORS = {
    "NaN": (setting("position", np.nan), "non-finite"),
    "a missing joint": (lose_a_joint, "lacks joint 'left_knee'"),
    "an absurd position": (setting("position", 40.0), "position of left_knee is 40 rad"),
    "an absurd speed": (setting("velocity", -500.0), "speed of left_knee is -500 rad/s"),
    "NaN in the imu": (nan_in_the_gyro, "imu is silent, invalid"),
    "a silent imu": (lambda joints, imu: [joints], "imu is silent"),
}


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [*BAD_SENSORS.values(), (tip_over, "tilted"), (lambda joints, imu: [], "no joint_states for")],
    ids=[*BAD_SENSORS, "tilt", "silence"],
)
def test_a_run_of_bad_sensors_is_damped_in_time(walking, tamper, cause):
    assert walking.seconds_to_damping(tamper) <= 0.1
    walking.run(0.2, tamper)
    walking.run(0.01)
    expect_fault(walking, cause)


def test_estop_is_damped_in_time(walking):
    estop = walking.watcher.publisher(topics.ESTOP)
    walking.watcher.wait(lambda: estop.get_subscription_count() == 4, "the listeners")
    estop.publish(Bool(data=True))
    seconds = walking.seconds_to_damping()
    estop.publish(Bool(data=False))
    assert seconds <= 0.1
    expect_fault(walking, "estop")


@pytest.mark.parametrize(("jump_s", "cause"), [(30, "no joint_states for 30"), (-30, "jumped back")])
def test_a_jump_of_the_clock_is_damped_in_time(walking, jump_s, cause):
    walking.stamp += jump_s * 10**9
    assert walking.seconds_to_damping() <= 0.1
    expect_fault(walking, cause)


def test_a_pause_is_harmless_unless_it_outlasts_the_silence_timeout(walking):
    watcher = walking.watcher
    watcher.linger(lambda: False, 0.7)
    walking.run(0.2)
    assert walking.walking
    assert watcher.set_parameters("joint_controller", silence_timeout=0.1).successful
    watcher.wait(lambda: watcher.mode == "fault", "the fault")
    assert watcher.set_parameters("joint_controller", silence_timeout=0).successful
    expect_fault(walking, "went silent")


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


@pytest.mark.parametrize("nodes", [["policy"], ["state_estimator"], list(OUTPUTS)], ids=["policy", "estimator", "all"])
def test_a_stall_is_ridden_through_with_a_warning(walking, nodes):
    """A controller that stalls too sends nothing, so the driver's watchdog takes the legs' stiffness meanwhile."""
    with walking.stalled(*nodes):
        walking.run(0.2)
    walking.run(1.0)
    assert walking.walking
    if "joint_controller" not in nodes:
        walking.watcher.wait(lambda: any("stalled" in text for text in walking.reports), "the warning")


@pytest.mark.parametrize(
    ("node", "cause"),
    [("policy", "joint_targets"), ("state_estimator", "state_estimator is down"), ("joint_controller", "")],
)
def test_a_node_that_freezes_or_dies_is_damped_in_time_and_restarts_at_rest(walking, node, cause):
    how = signal.SIGKILL if walking.impedance else signal.SIGSTOP
    with walking.without(node, how):
        assert walking.seconds_to_damping() <= (0.07 if node == "joint_controller" else 0.25)
        assert walking.driver.timed_out == (node == "joint_controller")
        walking.run(0.3)
    if (node, how) == ("joint_controller", signal.SIGKILL):
        walking.run(0.5)
        assert walking.watcher.mode == "passive" and walking.damped
    else:
        walking.run(0.01)
        expect_fault(walking, cause)
