"""Each way in which a fault gets through the real graph. `test/motors/test_faults.py` has every case of them."""

import signal

import pytest
from std_msgs.msg import Bool

from biped_adapt.ros.messages import topics
from biped_adapt.sim.scenario import NOMINAL
from test.rig import BAD_SENSORS, tip_over
from test.ros.graph.rig import OUTPUTS, rigged

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rig(strider, _loopback_only):
    with rigged(strider, NOMINAL, "effort") as rig:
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
    return rig


@pytest.mark.parametrize(
    ("tamper", "cause"), [BAD_SENSORS["a missing joint"], BAD_SENSORS["NaN in the imu"], (tip_over, "tilted")]
)
def test_a_run_of_bad_sensors_is_damped_in_time(walking, tamper, cause):
    assert walking.seconds_to_damping(tamper) <= 0.1
    walking.run(0.2, tamper)
    walking.run(0.01)
    expect_fault(walking, cause)


def test_estop_is_damped_in_time(walking):
    estop = walking.watcher.publisher(topics.ESTOP)
    walking.watcher.wait(lambda: estop.get_subscription_count() == 5, "the listeners")
    estop.publish(Bool(data=True))
    seconds = walking.seconds_to_damping()
    estop.publish(Bool(data=False))
    assert seconds <= 0.1
    expect_fault(walking, "estop")


def test_a_pause_is_harmless_unless_it_outlasts_the_silence_timeout(walking):
    watcher = walking.watcher
    watcher.linger(lambda: False, 0.7)
    walking.run(0.2)
    assert walking.walking
    assert watcher.set_parameters("joint_controller", silence_timeout=0.1).successful
    watcher.wait(lambda: watcher.mode == "fault", "the fault")
    assert watcher.set_parameters("joint_controller", silence_timeout=0).successful
    expect_fault(walking, "went silent")


def test_a_stall_of_the_whole_stack_is_ridden_through(walking):
    """A controller that stalls too sends nothing, so the driver's watchdog takes the legs' stiffness meanwhile."""
    with walking.stalled(*OUTPUTS):
        walking.run(0.2)
    walking.run(1.0)
    assert walking.walking


@pytest.mark.parametrize(
    ("node", "how", "cause"),
    [
        ("policy", signal.SIGKILL, "joint_targets"),
        ("state_estimator", signal.SIGKILL, "state_estimator is down"),
        ("joint_controller", signal.SIGSTOP, ""),
        ("joint_controller", signal.SIGKILL, ""),
    ],
)
def test_a_node_that_freezes_or_dies_is_damped_in_time_and_restarts_at_rest(walking, node, how, cause):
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
