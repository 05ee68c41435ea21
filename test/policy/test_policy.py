"""The policy's wrapper and the PD law."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biped_adapt.motors.joint_pd import JointPD
from biped_adapt.policy.observation import Observation
from biped_adapt.policy.policy import Policy
from biped_adapt.policy.term_values import Moment
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import GainAdjustment
from test.helpers import profile_or_skip, resting_state


def test_the_observation_is_laid_out_as_the_profile_says():
    profile = load_profile("booster_t1")
    state = resting_state(profile)
    action = np.full((1, 23), 7.0)
    state.position[:] += 0.5

    def observe(state, command, action, phase):
        return Observation(profile).build(Moment(state, command, action[:, None], phase))

    moving = observe(state, np.array([[0.1, 0.2, 0.3]]), action, np.array([np.pi / 2]))[0]
    expected = [0] * 6 + [0, 0, -1, 0.1, 0.2, 0.3, 0, 0] + [0.5] * 21 + [0] * 23 + [7] * 23 + [0, 0, 1, -1]
    np.testing.assert_allclose(moving, expected, atol=1e-6)
    np.testing.assert_allclose(observe(state, np.zeros((1, 3)), action, np.ones(1))[0, -4:], [-1, -1, 0, 0], atol=1e-6)


def test_a_recurrent_policy_keeps_its_state_until_reset():
    network = Policy(profile_or_skip("unitree_g1")).network
    observation = np.full((1, 47), 0.1, np.float32)
    first = network.step(observation)
    second = network.step(observation)
    network.reset(1)
    assert np.abs(first - second).max() > 1e-3
    np.testing.assert_array_equal(network.step(observation), first)


def test_the_command_is_limited_in_range_and_rate(strider):
    policy = Policy(strider)
    state = resting_state(strider)
    wanted = np.array([policy.step(state, np.array([[9.0, -9.0, 0.1]]), None)[1].command[0] for _ in range(80)])
    np.testing.assert_allclose(wanted[4], [0.1, -0.1, 0.1])
    np.testing.assert_allclose(wanted[-1], [1.1, -0.6, 0.1])


@pytest.mark.parametrize("afterwards", [None, np.array([[np.nan, 0, 0]])])
def test_a_correction_is_bounded_and_fades(strider, afterwards):
    policy = Policy(strider)
    state = resting_state(strider)
    zero = np.zeros((1, 3))
    rising = [policy.step(state, zero, np.array([[1e9, 0, 0]]))[1].command[0, 0] for _ in range(20)]
    fading = [policy.step(state, zero, afterwards)[1].command[0, 0] for _ in range(101)]
    assert (rising[0], rising[-1]) == pytest.approx((0.2, 1.0))
    assert (fading[0], fading[-1]) == pytest.approx((0.99, 0.0))


@given(st.lists(st.none() | st.floats(), min_size=1, max_size=40))
def test_no_adjustment_takes_the_gains_beyond_their_bounds_or_rates(strider, requests):
    pd = JointPD(strider)
    targets = strider.default_pose[None]
    last = strider.kp
    for value in requests * 3:
        motors = pd.step(targets, None if value is None else GainAdjustment.from_vector(np.full((1, 36), value)))
        assert np.abs(np.log(motors.kp / strider.kp)).max() <= np.log(1.7) + 1e-9
        assert np.abs(np.log(motors.kp / last)).max() <= 0.02 + 1e-9
        assert np.abs(motors.position - targets).max() <= 0.2 + 1e-9
        last = motors.kp


def test_a_stale_adjustment_fades_to_nominal(strider):
    pd = JointPD(strider)
    targets = strider.default_pose[None]
    for _ in range(50):
        raised = pd.step(targets, GainAdjustment.from_vector(np.full((1, 36), 0.1)))
    np.testing.assert_allclose([raised.kp[0], raised.position[0]], [strider.kp * np.exp(0.1), targets[0] + 0.1])
    for _ in range(150):
        motors = pd.step(targets, None)
    np.testing.assert_array_equal(
        [motors.kp[0], motors.kd[0], motors.position[0]], [strider.kp, strider.kd, targets[0]]
    )
