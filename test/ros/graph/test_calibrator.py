"""A robot with no models and a weak knee, on the real graph in lockstep. The tests run in order."""

import numpy as np
import pytest

from biped_adapt.calibration.memory import KEYS
from biped_adapt.robot import payloads
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.bringup.graph import LISTENERS, SimOptions, check
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.tasks import VELOCITY
from test.helpers import edited_strider
from test.ros.graph.watcher import BRIDGE, Watcher

KNEE = 3


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrator")
    (folder / "knee.yaml").write_text("joint_strength: {left_knee: 0.7}")
    robot = edited_strider(folder, "\nmodels:", "\n# models:")
    files = {"robot": str(robot), "scenario": str(folder / "knee.yaml"), "state_file": str(folder / "state")}
    return SimOptions(control="impedance", lockstep=True, **files)


@pytest.fixture(scope="module")
def graph(options, _loopback_only):
    extra = {"mujoco_bridge": BRIDGE, "joint_controller": {"stand_time": 0.5}}
    with Supervisor(options, extra, without=["recorder"]) as supervisor:
        yield supervisor


@pytest.fixture(scope="module")
def watcher(graph):
    also = topics.FINDINGS, topics.JOINT_GAINS, topics.COMPENSATION_APPLIED
    with Watcher("sim", lambda: None, also=also) as watcher:
        watcher.command = [0.3, 0.0, 0.0]
        watcher.wait_for_mode("walk")
        yield watcher


def knee_factor(watcher, strider):
    return watcher.latest[topics.JOINT_GAINS].position[KNEE] / strider.kp[KNEE]


def test_the_weak_knee_is_made_up_for_and_named(graph, watcher, strider):
    assert "behavior_encoder" not in graph.processes
    watcher.let_pass(5)
    assert knee_factor(watcher, strider) == pytest.approx(1 / 0.7, abs=0.15)
    watcher.wait_for_report("calibrator", "finding_1=")
    worst = watcher.latest[topics.FINDINGS].status[0]
    assert worst.name == "strength/left_knee" and "knee" in watcher.report("calibrator")
    frames = []
    listener = watcher.node.create_subscription(topics.MARKERS.type, "markers", frames.append, 1)
    watcher.wait(lambda: frames and any(m.ns == "findings" and "knee" in m.text for m in frames[-1].markers), "it")
    watcher.node.destroy_subscription(listener)


def test_it_is_switched_off_and_on_while_walking(watcher, strider):
    assert watcher.set_parameters("calibrator", enabled=False).successful
    watcher.let_pass(1.0)
    assert knee_factor(watcher, strider) == 1 and watcher.latest[topics.FINDINGS].status
    assert watcher.set_parameters("calibrator", enabled=True).successful
    watcher.let_pass(1.0)
    assert knee_factor(watcher, strider) > 1.25


def test_the_calibration_is_saved_without_models(watcher, options):
    assert watcher.trigger("save_adaptation").success
    state = VELOCITY.state_file(options.state_path(), load_profile(options.robot), None)
    assert state.load().keys() == set(KEYS)
    check(options.model_copy(update={"resume": True}))


def test_both_sides_hold_a_dead_calibrators_compensation_into_the_next_walk(graph, watcher, strider):
    assert watcher.set_parameters("mujoco_bridge", patience=1).successful
    graph.processes["calibrator"].kill()
    watcher.let_pass(1.0)
    held = knee_factor(watcher, strider)
    assert watcher.mode == "walk" and held > 1.25
    assert "goes on without it" in graph.poll()[0]
    for service in ("stop", "stand", "walk"):
        watcher.insist(service)
    watcher.let_pass(0.5)
    codec = PayloadCodec(topics.COMPENSATION_APPLIED, payloads.compensation(strider.joint_names))
    sensed = codec.unpack(watcher.latest[topics.COMPENSATION_APPLIED])
    assert knee_factor(watcher, strider) == pytest.approx(np.exp(sensed.log_gain[0, KNEE]))
    assert knee_factor(watcher, strider) == pytest.approx(held, rel=0.03)


def test_a_restarted_calibrator_is_followed_at_a_bounded_rate(graph, watcher, strider):
    gains = []
    watcher.listen(topics.JOINT_GAINS, lambda message: gains.append(message.position[KNEE] / strider.kp[KNEE]))
    graph.start("calibrator")
    watcher.wait(lambda: gains and min(gains) < gains[0] - 0.1, "a cold start")
    assert np.abs(np.diff(np.log(gains))).max() < 0.021 and watcher.mode == "walk"
    assert "now and on resume" in watcher.trigger("reset_adaptation").message


@pytest.mark.slow
def test_a_limp_joint_refuses_the_walk_until_the_calibration_is_disabled(graph, options, tmp_path):
    for process in graph.processes.values():
        process.terminate()
    (tmp_path / "limp.yaml").write_text("limp_joints: [left_knee]")
    limp = options.model_copy(update={"scenario": str(tmp_path / "limp.yaml"), "namespace": "limp"})
    with (
        Supervisor(limp, {"mujoco_bridge": BRIDGE | {"autostart": False}}, without=LISTENERS) as other,
        Watcher("limp", other.require_all) as watcher,
    ):
        watcher.wait_for_report("calibrator", "waiting")
        watcher.insist("stand")
        watcher.let_pass(2.1)
        refusal = watcher.trigger("walk")
        assert not refusal.success and "left knee" in refusal.message and "enabled to false" in refusal.message
        watcher.wait_for_report("calibrator", "walk will be refused")
        assert watcher.set_parameters("calibrator", enabled=False).successful
        watcher.let_pass(0.3)
        assert "left knee" not in watcher.trigger("walk").message
