"""The estimator, the policy's wrapper and the PD law."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biped_adapt.control.joint_pd import JointPD
from biped_adapt.control.observation import Observation
from biped_adapt.control.policy import Policy
from biped_adapt.control.sampling import SensorBlocks
from biped_adapt.evaluation.metrics import score
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import GainAdjustment
from biped_adapt.sim.scenario import NOMINAL, Scenario
from test.helpers import edited_strider, profile_or_skip, resting_state, walk

MS = 1_000_000


def test_the_estimator_follows_the_true_velocity(strider):
    biased = Scenario(accelerometer_bias_m_s2=(0.15, -0.1, 0.1), imu_tilt_deg=(2, 2))
    trace = walk(Pipeline(strider), [NOMINAL, Scenario(left_leg_strength=0.7, ground_friction=0.4), biased], 9)
    assert score(trace, trace, strider, 3)["estimator_error"].max() < 0.02


@pytest.mark.parametrize("link", ["imu", "left_thigh"])
def test_an_imu_may_be_turned_and_on_another_link(tmp_path, strider, link):
    mount = '<link name="imu"/><joint name="m" type="fixed"><parent link="base_link"/><child link="imu"/>'
    mount += '<origin xyz="0.05 0.1 0.25" rpy="3.14 0.3 1.57"/></joint></robot>'
    (tmp_path / "imu.urdf").write_text(strider.description_path.read_text().replace("</robot>", mount))
    keys = f"imu_link: {link}\nimu_rpy_deg: [20, 0, 90]\nimu_position_m: [0.03, 0, -0.05]"
    path = edited_strider(tmp_path, "imu_link: base_link", keys)
    path.write_text(path.read_text().replace(str(strider.description_path), "imu.urdf"))
    trace = walk(Pipeline(load_profile(path)), [Scenario(sensors="clean")], 5)
    assert trace["up"].all()
    assert np.abs(trace["estimate"] - trace["velocity"])[0, 50:, :2].mean() < 0.015


def test_the_observation_is_laid_out_as_the_profile_says():
    profile = load_profile("booster_t1")
    state, action = resting_state(profile), np.full((1, 23), 7.0)
    state.position[:] += 0.5
    observe = Observation(profile).build
    moving = observe(state, np.array([[0.1, 0.2, 0.3]]), action, np.array([np.pi / 2]))[0]
    expected = [0] * 6 + [0, 0, -1, 0.1, 0.2, 0.3, 0, 0] + [0.5] * 21 + [0] * 23 + [7] * 23 + [0, 0, 1, -1]
    np.testing.assert_allclose(moving, expected, atol=1e-6)
    np.testing.assert_allclose(observe(state, np.zeros((1, 3)), action, np.ones(1))[0, -4:], [-1, -1, 0, 0], atol=1e-6)


def test_a_recurrent_policy_keeps_its_state_until_reset():
    network = Policy(profile_or_skip("unitree_g1")).network
    observation = np.full((1, 47), 0.1, np.float32)
    first, second = network.step(observation), network.step(observation)
    network.reset(1)
    assert np.abs(first - second).max() > 1e-3
    np.testing.assert_array_equal(network.step(observation), first)


def test_the_command_is_limited_in_range_and_rate(strider):
    policy, state = Policy(strider), resting_state(strider)
    wanted = np.array([policy.step(state, np.array([[9.0, -9.0, 0.1]]), None)[1].command[0] for _ in range(80)])
    np.testing.assert_allclose(wanted[4], [0.1, -0.1, 0.1])
    np.testing.assert_allclose(wanted[-1], [1.1, -0.6, 0.1])


@pytest.mark.parametrize("afterwards", [None, np.array([[np.nan, 0, 0]])])
def test_a_correction_is_bounded_and_fades(strider, afterwards):
    policy, state, zero = Policy(strider), resting_state(strider), np.zeros((1, 3))
    rising = [policy.step(state, zero, np.array([[1e9, 0, 0]]))[1].command[0, 0] for _ in range(20)]
    fading = [policy.step(state, zero, afterwards)[1].command[0, 0] for _ in range(101)]
    assert (rising[0], rising[-1]) == pytest.approx((0.2, 1.0))
    assert (fading[0], fading[-1]) == pytest.approx((0.99, 0.0))


@given(st.lists(st.none() | st.floats(), min_size=1, max_size=40))
def test_no_adjustment_takes_the_gains_beyond_their_bounds_or_rates(strider, requests):
    pd, targets, last = JointPD(strider), strider.default_pose[None], strider.kp
    for value in requests * 3:
        motors = pd.step(targets, None if value is None else GainAdjustment.from_vector(np.full((1, 36), value)))
        assert np.abs(np.log(motors.kp / strider.kp)).max() <= np.log(1.7) + 1e-9
        assert np.abs(np.log(motors.kp / last)).max() <= 0.02 + 1e-9
        assert np.abs(motors.position - targets).max() <= 0.2 + 1e-9
        last = motors.kp


def test_a_stale_adjustment_fades_to_nominal(strider):
    pd, targets = JointPD(strider), strider.default_pose[None]
    for _ in range(50):
        raised = pd.step(targets, GainAdjustment.from_vector(np.full((1, 36), 0.1)))
    np.testing.assert_allclose([raised.kp[0], raised.position[0]], [strider.kp * np.exp(0.1), targets[0] + 0.1])
    for _ in range(150):
        motors = pd.step(targets, None)
    np.testing.assert_array_equal(
        [motors.kp[0], motors.kd[0], motors.position[0]], [strider.kp, strider.kd, targets[0]]
    )


def feed(events):
    blocks, taken = SensorBlocks(0.02), []
    for kind, stamp in events:
        if kind == "joints":
            blocks.add_joints(stamp, [stamp / MS] * 3)
        else:
            blocks.add_imu(stamp, [1.0] + [0.0] * 9)
        taken.append(blocks.take())
    return [block for block in taken if block]


@pytest.mark.parametrize("order", [("joints", "imu"), ("imu", "joints")])
def test_blocks_do_not_depend_on_which_stream_arrives_first(order):
    blocks = feed([(kind, ms * MS) for ms in range(0, 42, 2) for kind in order])
    assert [(stamp // MS, len(sensors.dt), gap) for stamp, sensors, gap in blocks] == [
        (0, 1, True),
        (20, 10, False),
        (40, 10, False),
    ]
    assert blocks[1][1].position[0, :, 0].tolist() == list(range(2, 22, 2))


def test_blocks_survive_loss_duplicates_and_unequal_rates():
    events = [("joints", ms * MS) for ms in [*range(0, 101, 2), 30] if ms != 40]
    events += [("imu", ms * MS + 300_000) for ms in range(-5, 101, 5)]
    blocks = feed(sorted(events, key=lambda event: event[1]))
    assert [stamp // MS for stamp, _, _ in blocks] == [0, 20, 42, 60, 80, 100]
    assert sum(sensors.dt.sum() for _, sensors, _ in blocks) == pytest.approx(0.1)


def test_a_jump_of_the_clock_starts_afresh():
    stamps = [*range(5000, 5022, 2), *range(0, 22, 2)]
    blocks = feed([(kind, ms * MS) for ms in stamps for kind in ("imu", "joints")])
    assert [(stamp // MS, gap) for stamp, _, gap in blocks] == [(5000, True), (5020, False), (8, True), (20, False)]


def test_one_very_late_sample_changes_nothing():
    events = [(kind, ms * MS) for ms in (*range(5000, 5012, 2), 0, *range(5012, 5022, 2)) for kind in ("imu", "joints")]
    assert [(stamp // MS, gap) for stamp, _, gap in feed(events)] == [(5000, True), (5020, False)]


@pytest.mark.parametrize("ahead_ns", [100_000_000, 60 * 10**9])
def test_one_imu_sample_from_the_future_costs_only_itself(ahead_ns):
    blocks, taken = SensorBlocks(0.02), []
    for index in range(1, 101):
        blocks.add_imu(2_000_000 * index + ahead_ns * (index == 35), [1.0, *[0.0] * 9])
        blocks.add_joints(2_000_000 * index, [0.0] * 3)
        assert not blocks.imu_lost
        taken += filter(None, [blocks.take()])
    assert [len(sensors.dt) for _, sensors, _ in taken[2:]] == [10, 10, 9, *[10] * 6]
    assert not any(after_gap for *_, after_gap in taken[1:])


def test_steps_that_queued_up_in_a_stall_are_all_taken():
    blocks, stamps = SensorBlocks(0.02), [2_000_000 * index for index in range(1, 31)]
    for stamp in stamps:
        blocks.add_joints(stamp, [0.0] * 3)
    taken = [blocks.add_imu(stamp, [1.0, *[0.0] * 9]) or blocks.take() for stamp in stamps]
    assert [block[0] for block in taken if block] == [2_000_000, 20_000_000, 40_000_000, 60_000_000]
