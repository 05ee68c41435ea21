"""What may reach the motors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from biped_adapt.motors.joint_pd import damping
from biped_adapt.motors.torque_limiter import TorqueLimiter
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.safety import JointLimits
from test.helpers import edited_strider, profile_or_skip, stiff


def at_rest(profile):
    return np.array([profile.default_pose, np.zeros(len(profile.joint_names))])


@pytest.fixture(scope="module")
def guards(strider):
    return TorqueLimiter(strider, impedance=False), TorqueLimiter(strider, impedance=True)


@pytest.mark.parametrize(
    ("demand", "share", "efforts"),
    [(0.5, 1, [0.5, 0]), (1.5, 1, [1, -0.5]), (-50, 1, [-1, 49]), (0.8, 0.5, [0.5, -0.3])],
)
def test_torque_is_limited_in_both_control_forms(strider, guards, demand, share, efforts):
    motors = stiff(strider, shift=demand * strider.torque_limit / strider.kp)
    for guard, effort in zip(guards, efforts, strict=True):
        assert not guard.see(at_rest(strider))
        np.testing.assert_allclose(guard.effort(motors, False, share), effort * strider.torque_limit, atol=1e-9)


@given(arrays(float, (2, 12), elements=st.floats()), st.booleans())
def test_no_measurement_gives_a_non_finite_or_excessive_effort(strider, guards, sample, damped):
    direct, impedance = guards
    for guard in guards:
        guard.see(sample)
    motors = damping(strider) if damped else stiff(strider)
    assert (np.abs(direct.effort(motors, damped)) <= strider.torque_limit).all()
    assert np.isfinite(impedance.effort(motors, damped)).all()


def test_a_glitch_does_not_reach_the_torque_and_damping_uses_what_is_left(strider):
    guard = TorqueLimiter(strider, impedance=False)
    sample = at_rest(strider)
    sample[1] = 1.0
    guard.see(sample.copy())
    sample[1, :3] = np.nan, 9000, 35
    assert "speed of left_hip_yaw" in guard.see(sample)
    np.testing.assert_allclose(guard.effort(stiff(strider), False), -strider.kd)
    np.testing.assert_allclose(guard.effort(damping(strider), True)[:4], [0, 0, -60, -3])


def test_limits_come_from_the_description_unless_the_profile_gives_them(tmp_path):
    path = edited_strider(tmp_path, "name: left_knee,", "name: left_knee, speed_limit_rad_s: 12,")
    limits = JointLimits(load_profile(path))
    np.testing.assert_allclose([limits.low[:, 3], limits.high[:, 3]], [[-0.25, -12], [2.45, 12]])
    assert limits.high[1, 9] == 30


def test_an_mjcf_description_gives_its_ranges():
    limits = JointLimits(profile_or_skip("unitree_g1"))
    np.testing.assert_allclose(limits.high[:, 3], [2.8798 + 0.25, 50], atol=1e-3)
