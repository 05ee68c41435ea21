"""One walk of the whole graph with the bridge, in lockstep. The tests run in order and end it with a fault."""

import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters
from std_msgs.msg import Bool

from biped_adapt.adaptation.behavior import BehaviorParameters
from biped_adapt.calibration.memory import KEYS
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.replay import ReplaySettings, replay
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.recording.timeline import Timeline
from biped_adapt.ros.bringup.graph import SimOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.markers import read_markers
from biped_adapt.ros.messages.states import read_flag, read_text
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.tasks import VELOCITY
from test.helpers import call_cli
from test.ros.graph.watcher import BRIDGE, POLICY_COMMANDS, Watcher, kp_factors


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("graph")


@pytest.fixture(scope="module")
def graph(folder, _loopback_only):
    params, kept = folder / "params.yaml", {"record": str(folder / "bag"), "state_file": str(folder / "state")}
    params.write_text("/**/joint_controller:\n  ros__parameters:\n    stand_time: 0.5\n")
    simulation = {"scenario": "weak_motors", "lockstep": True, "publish_clock": True}
    options = SimOptions(adapt="off", heed_verdict=False, params_file=str(params), **simulation, **kept)
    with Supervisor(
        options, {"mujoco_bridge": BRIDGE, "recorder": {"fault_folder": str(folder / "faults")}}
    ) as supervisor:
        yield supervisor


@pytest.fixture(scope="module")
def watcher(graph):
    also = (topics.GAIN_ADJUSTMENT, topics.POLICY_COMMAND, topics.JOINT_TARGETS, topics.ODOM, topics.HALTED)
    with Watcher("sim", lambda: None, also=also) as watcher:
        watcher.wait_for_mode("walk")
        yield watcher


@pytest.fixture(scope="module")
def _ended(graph):
    """A simulation in lockstep runs as fast as it can, and would slow down the tests that only read its bags."""
    for process in graph.processes.values():
        process.kill()


def factors(watcher):
    return kp_factors(watcher.latest[topics.GAIN_ADJUSTMENT])


def correction(watcher):
    return watcher.told().command - watcher.told().wanted


def mean_of(watcher, topic, seconds):
    return np.mean([message.data for message in watcher.collect(topic, seconds)])


def test_disabled_adapters_observe_and_change_nothing(watcher):
    watcher.command = [0.4, 0.0, 0.2]
    watcher.let_pass(2)
    assert 0 < mean_of(watcher, topics.FALL_RISK, 1.2) < 0.5
    np.testing.assert_allclose(watcher.mean_velocity(1.2), watcher.command, atol=0.2)
    assert (factors(watcher) == 1).all() and not correction(watcher).any()
    for node in ("calibrator", "behavior_encoder", "reference_optimizer"):
        watcher.wait_for_report(node, "observing")


def test_the_bridge_publishes_its_clock(watcher):
    clocks = []
    subscription = watcher.node.create_subscription(topics.CLOCK.type, "/clock", clocks.append, 1)
    watcher.wait(lambda: clocks, "/clock")
    watcher.node.destroy_subscription(subscription)
    assert clocks[-1].clock.sec == pytest.approx(watcher.now, abs=2)


def test_adapters_that_are_enabled_while_walking_bring_the_calibration_and_close_the_gap(watcher):
    before = mean_of(watcher, topics.DEVIATION, 1.8)
    for node in ("behavior_encoder", "reference_optimizer"):
        assert watcher.set_parameters(node, enabled=True).successful
    watcher.wait_for_report("calibrator", "enabled=True")
    watcher.let_pass(3)
    start = len(watcher.velocities)
    assert mean_of(watcher, topics.DEVIATION, 2.4) < 0.8 * before
    np.testing.assert_allclose(np.mean(watcher.velocities[start:], axis=0), watcher.command, atol=0.05)
    assert (factors(watcher) != 1).any() and correction(watcher).any()


def test_a_calibrator_that_was_switched_off_stays_off_and_warns(watcher):
    assert watcher.set_parameters("calibrator", enabled=False).successful
    for enabled in (False, True):
        assert watcher.set_parameters("behavior_encoder", enabled=enabled).successful
    watcher.wait_for_report("calibrator", "an adapter acts without the calibration")
    assert watcher.set_parameters("calibrator", enabled=True).successful


def test_the_tracker_is_switched_while_walking(watcher):
    assert "optimizer" in watcher.set_parameters("reference_optimizer", tracker="pid").reason
    assert watcher.set_parameters("reference_optimizer", tracker="pi").successful
    watcher.wait_for_texts(lambda texts: "PI loop: adapting" in texts)
    np.testing.assert_allclose(watcher.mean_velocity(1.8), watcher.command, atol=0.08)
    assert watcher.set_parameters("reference_optimizer", tracker="optimizer").successful


def test_the_monitor_draws_the_walk(watcher):
    wanted = {"mode: walk", "behavior: adapting", "reference: adapting", "wanted +0.40 +0.00 +0.20"}
    assert len(read_markers(watcher.wait_for_texts(wanted.issubset))["latent/2"].points) > 100


def test_a_new_bound_is_ramped_in(watcher):
    shifts = []
    listener = watcher.node.create_subscription(
        topics.POLICY_COMMAND.type, topics.POLICY_COMMAND.name, shifts.append, 100
    )
    watcher.wait(lambda: shifts, "the policy")
    assert watcher.set_parameters("policy", command_slew=0.05).successful
    watcher.command = [-0.4, 0.0, 0.2]
    watcher.let_pass(1.5)
    watcher.node.destroy_subscription(listener)
    rates = -np.diff([POLICY_COMMANDS.unpack(message).wanted[0, 0] for message in shifts]) / 0.02
    assert rates[-1] == pytest.approx(0.05) and ((rates > 0.06) & (rates < 0.99)).sum() > 5
    watcher.command = [0.4, 0.0, 0.2]
    assert watcher.set_parameters("policy", command_slew=1).successful


def test_parameters_are_described_validated_and_live(watcher):
    request = DescribeParameters.Request(names=["max_kp_factor", "robot"])
    factor, robot = watcher.call("behavior_encoder/describe_parameters", DescribeParameters, request).descriptors
    assert (
        factor.floating_point_range[0].to_value == 1.6
        and factor.description
        and "structural" in robot.additional_constraints
    )
    for bad in (
        {"max_kp_factor": 9.0},
        {"max_kp_factor": 9},
        {"max_kp_factor": "big"},
        {"time_constant": float("nan")},
        {"robot": "x"},
        {"models": "x"},
    ):
        result = watcher.set_parameters("behavior_encoder", enabled=False, **bad)
        assert not result.successful and next(iter(bad)) in result.reason
    request = GetParameters.Request(names=["enabled"])
    assert watcher.call("behavior_encoder/get_parameters", GetParameters, request).values[0].bool_value

    pinned = {"max_kp_factor": 1, "min_gain_factor": 1, "time_constant": 0.2}
    assert watcher.set_parameters("behavior_encoder", robot="strider", **pinned).successful
    request = GetParameters.Request(names=["max_kp_factor"])
    assert watcher.call("behavior_encoder/get_parameters", GetParameters, request).values[0].double_value == 1
    watcher.wait(lambda: np.abs(factors(watcher) - 1).max() < 1e-3, "the gains to obey their new bounds")
    usual = BehaviorParameters().model_dump(include=set(pinned))
    assert watcher.set_parameters("behavior_encoder", **usual).successful


def test_halt_holds_the_command_at_zero_until_walk(watcher):
    asked_at = watcher.now
    assert watcher.trigger("halt").success
    np.testing.assert_allclose(watcher.let_pass(2.5), 0, atol=0.1)
    halted = watcher.latest[topics.HALTED]
    assert read_flag(halted) and asked_at - 0.1 < stamp_of(halted) * 1e-9 < watcher.now
    assert not watcher.told().command.any() and watcher.told().veto == "halted"
    watcher.wait_for_report("reference_optimizer", "guard=halted")
    assert watcher.mode == "walk" and watcher.trigger("walk").success
    assert watcher.let_pass(2.5)[0] == pytest.approx(0.4, abs=0.1)
    refusal = watcher.trigger("stand")
    assert not refusal.success and "in mode walk" in refusal.message


def test_the_wanted_velocity_falls_to_zero_without_a_usable_cmd_vel(watcher):
    watcher.command = [0.2, 0.0, 0.0]
    watcher.let_pass(0.5)
    assert watcher.told().wanted[0, 0] > 0.1
    watcher.command = [float("nan"), 0.3, 0.0]
    watcher.let_pass(1.0)
    assert not watcher.told().wanted.any()


def test_the_adapted_state_is_saved_and_reset_by_service(watcher, folder, strider, models):
    state = VELOCITY.state_file(folder / "state", strider, models)
    assert watcher.trigger("save_adaptation").success
    assert state.load().keys() >= {"adjustment", "correction", *KEYS} and state.load()["adjustment"].any()
    guards = []
    watcher.listen(topics.GUARDS["behavior"], lambda message: guards.append(read_text(message)))
    watcher.wait(lambda: guards, "the guard")
    assert watcher.trigger("reset_adaptation").success
    watcher.wait(lambda: "starting" in guards, "a cold start")
    assert state.load() == {}


def test_estop_latches_and_the_robot_walks_again_only_when_told(watcher, models):
    estop, watcher.command = watcher.publisher(topics.ESTOP), None
    watcher.wait(estop.get_subscription_count, "a listener")
    estop.publish(Bool(data=True))
    watcher.wait_for_report("joint_controller", "fault: estop")
    assert "estop" in watcher.trigger("stop").message
    estop.publish(Bool(data=False))
    watcher.insist("stop")
    watcher.let_pass(1.0)
    assert watcher.mode == "passive"
    assert watcher.set_parameters("behavior_encoder", models=str(models.folder)).successful
    assert "no such file" in watcher.set_parameters("behavior_encoder", models="nowhere").reason
    assert "restart" in watcher.set_parameters("policy", robot="other").reason
    watcher.insist("stand")
    watcher.insist("walk")
    watcher.command = [0.3, 0.0, 0.0]
    assert watcher.let_pass(4)[0] == pytest.approx(0.3, abs=0.1)


def test_the_fault_was_saved_with_ten_seconds_before_it(watcher, folder):
    watcher.wait_for_report("recorder", "last_fault=/")
    (saved,) = (folder / "faults").iterdir()
    timeline = Timeline(Bag(saved))
    ((at, cause),) = timeline.faults
    assert cause == "estop" and at >= 10
    modes = [mode for _, mode in timeline.states["mode"]]  # on a fast computer, from before the walk
    assert modes[modes.index("fault") - 1] == "walk"


def test_the_robot_walks_on_without_its_adapters_and_listeners(graph, watcher, folder, strider, models):
    assert watcher.set_parameters("mujoco_bridge", patience=2).successful
    watcher.let_pass(1.5)  # for a calm moment to save
    graph.processes["reference_optimizer"].terminate()
    for node in ("behavior_encoder", "monitor", "recorder"):
        graph.processes[node].kill()
    assert watcher.let_pass(4)[0] == pytest.approx(0.3, abs=0.15)
    assert watcher.mode == "walk" and not correction(watcher).any()
    assert graph.processes["reference_optimizer"].wait(60) == 0 and len(graph.poll()) == 4 and not graph.missing
    assert "correction" in VELOCITY.state_file(folder / "state", strider, models).load()


def test_a_dead_policy_is_damped_within_250_ms(graph, watcher):
    commands = []
    watcher.listen(topics.JOINT_COMMAND, commands.append)
    watcher.wait(lambda: commands, "joint_command")
    graph.processes["policy"].kill()
    watcher.wait_for_report("joint_controller", "fault: no usable joint_targets")
    watcher.let_pass(0.1)
    default = commands[-1].position
    damped = next(stamp_of(command) for command in commands if command.position == default)
    assert 0 < damped - stamp_of(watcher.latest[topics.JOINT_TARGETS]) <= 250_000_000


@pytest.mark.usefixtures("_ended")
def test_the_killed_recorders_bag_replays_what_the_nodes_computed(folder, strider, models):
    steps = []
    for step in recorded_steps(Bag(folder / "bag"), strider):  # the walk starts later on a slower machine
        steps.append(step)
        if len(steps) > 200 and steps[-200].told is not None:
            break
    rows = list(replay(steps, strider, models, ReplaySettings()))[-100:]
    assert np.mean([row.get("estimate_change", 0) for row in rows]) < 0.01  # the bag may lack the first samples
    ours, theirs = (np.median([row[key] for row in rows if key in row]) for key in ("deviation", "recorded_deviation"))
    assert ours == pytest.approx(theirs, rel=0.05)
    other = ReplaySettings(estimator=ReplaySettings().estimator.model_copy(update={"stance_slip": 1.0}))
    assert list(replay(steps, strider, models, other))[-1]["vx"] != rows[-1]["vx"]


@pytest.mark.slow
@pytest.mark.usefixtures("_ended")
def test_the_faults_bag_goes_through_report_and_replay(folder, capsys):
    saved = next((folder / "faults").iterdir())
    assert call_cli("report", saved, "--out", folder / "page.html") == 0
    assert " s: estop" in (folder / "page.html").read_text()
    assert call_cli("replay", saved, "--out", folder / "steps.csv", "--set", "reference.learning=false") == 0
    assert "prediction error" in capsys.readouterr().out and (folder / "steps.csv").read_text().count("\n") > 500
