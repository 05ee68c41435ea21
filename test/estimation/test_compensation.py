"""No calibrator, however wrong or dead, can jerk the robot."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from biped_adapt.core.rotations import gravity_b
from biped_adapt.estimation.stage import Estimation
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.compensation import LONGEST_LEAD_S, CompensationFollower, CompensationLimits
from biped_adapt.robot.signals import Compensation
from biped_adapt.sim.scenario import Scenario
from test.helpers import recorded_blocks


def filled(profile, value):
    return Compensation.from_vector(Compensation.none(1, len(profile.kp)).vector() + value)


@given(st.lists(st.floats(), min_size=1, max_size=20))
def test_any_requests_are_followed_within_the_bounds_and_rates(strider, values):
    follower = CompensationFollower(strider)
    limits = CompensationLimits(strider)
    for value in values:
        before = follower.value.vector()
        after = follower.step(filled(strider, value)).vector()
        assert (limits.low <= after).all() and (after <= limits.high).all()
        assert (np.abs(after - before) <= limits.step + 1e-12).all()


def test_without_a_calibrator_the_correction_holds_and_only_the_feed_forward_fades(strider):
    follower = CompensationFollower(strider)
    known = replace(filled(strider, 0.02), lead=np.array([LONGEST_LEAD_S]))
    follower.reset(1, known)
    for _ in range(50):
        kept = follower.step(None)
    np.testing.assert_array_equal(kept.vector(), replace(known, effort=0 * known.effort).vector())


def test_the_policy_goes_back_to_the_raw_tilt_smoothly_when_a_sensor_fails(strider):
    blocks = recorded_blocks(Pipeline(strider), Scenario(orientation_gain_per_s=3.0), (0.5, 0, 0), 3.5)
    estimation = Estimation(strider)
    apart = []
    estimation.follower.reset(1, replace(filled(strider, 0.0), filtered=np.ones(1)))
    for index, sensors in enumerate(blocks):
        if index >= 100:
            sensors = replace(sensors, specific_force=0 * sensors.specific_force + blocks[99].specific_force[:, -1:])
        early = estimation.posture(sensors)
        state = estimation.step(index * strider.period, sensors)
        np.testing.assert_allclose(early.orientation, state.orientation)  # so the policy need not wait for the filter
        apart.append(np.linalg.norm(gravity_b(state.orientation) - gravity_b(sensors.orientation[:, -1])))
    assert state.suspect[0] == "accelerometer"
    assert max(apart[50:100]) > 0.01 and apart[-1] < 1e-9 and np.abs(np.diff(apart[110:])).max() < 0.01
