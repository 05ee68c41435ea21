"""What the calibration does about a mismatch."""

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator, CalibratorParameters
from biped_adapt.calibration.remedies import Remedies
from biped_adapt.core.rotations import gravity_b
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.harm import draw_walks, first_walks
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.sim.scenario import Scenario
from test.calibration.conftest import ROW
from test.helpers import SCRIPT, profile_or_skip, walk

WEAK = Scenario(motor_strength=0.7)


def remedy_of(profile, **values):
    estimator = Calibrator(profile).estimator
    mismatch = np.zeros((1, estimator.causes.size))
    for name, value in values.items():
        mismatch[0, estimator.causes[name].start] = value
    return estimator.body, Remedies(estimator.body, estimator.causes).of(mismatch).steady


def test_the_stance_puts_the_feet_under_a_moved_center_of_mass(strider):
    body, steady = remedy_of(strider, load_moment=-0.03)
    pose = strider.default_pose + steady.stance
    moved = body.kinematics.legs(pose, 0 * pose, np.zeros((1, 3))).position_b - body.standing.position_b
    np.testing.assert_allclose(moved[0], [[-0.03, 0, 0]] * 2, atol=0.004)


def test_gains_make_up_for_a_weak_motor_and_a_load_but_not_for_a_dead_motor_or_a_harness(strider):
    def gain(**values):
        return np.exp(remedy_of(strider, **values)[1].log_gain[0, 0])

    assert gain(joint_strength=-0.25, load=0.2) == pytest.approx(1.2 / 0.75)
    assert gain(joint_strength=-0.95) == gain(lift=0.3) == gain(load=0.2, lift=0.3) == 1


def test_a_hot_motor_loses_its_raised_gain_and_a_disabled_calibrator_fades_to_nothing(strider):
    calibrator, inputs = Calibrator(strider), []
    step = calibrator.step
    calibrator.step = lambda *given: (inputs.append(given), step(*given))[1]
    walk(Pipeline(strider, calibrator=calibrator), [WEAK], 3.0)
    heat = np.eye(len(strider.kp))[:1]
    for motion, command, walking, _ in inputs[-40:]:
        gains = np.exp(step(motion, command, walking, heat).log_gain[0])
    assert gains[0] == 1 and gains[1:].min() > 1.2
    calibrator.params = CalibratorParameters(enabled=False)
    sizes = [np.abs(step(*given).log_gain).max() for given in inputs[-60:]]
    assert sizes[0] > 0.2 and not calibrator.compensation.vector().any()


def test_the_policy_gets_a_truer_tilt_than_the_imu_reports(strider):
    def tilt_error(step, truth, plant):
        return {"error": gravity_b(step.state.orientation) - gravity_b(truth.orientation[:, -1])}

    poor_imu = Scenario(orientation_gain_per_s=3.0, imu_tilt_deg=(0, 2))
    raw, corrected = (
        np.abs(walk(Pipeline(strider, calibrator=calibrator), [poor_imu], 4.0, tilt_error)["error"][0, 100:]).mean()
        for calibrator in (None, Calibrator(strider))
    )
    assert corrected < 0.5 * raw


def test_what_a_walk_has_found_is_undone_from_the_next_ones_first_step(strider, shared_walk):
    calibrator, _ = shared_walk
    resumed = Calibrator(strider, start=[calibrator.memory(ROW["all weak"])])
    assert np.exp(resumed.compensation.log_gain) == pytest.approx(1 / 0.7, rel=0.1)


@pytest.mark.slow
def test_a_second_walk_starts_with_what_the_first_has_found(strider):
    start = first_walks(strider, [Episode(WEAK, SCRIPT, 0)])
    gains = np.exp(Calibrator(strider, start=start).compensation.log_gain)
    assert gains == pytest.approx(1 / 0.7, rel=0.1)


@pytest.mark.slow
def test_a_g1_with_a_backpack_a_weak_knee_a_delay_and_bad_sensors_stays_up_only_when_calibrated():
    profile = profile_or_skip("unitree_g1")
    faulty = Scenario(
        imu_tilt_deg=(0, 2),
        encoder_offset_rad=0.03,
        payload_fraction=0.085,
        payload_offset_m=(-0.12, 0, 0.25),
        delay_s=0.015,
        joint_strength={"left_knee_joint": 0.75},
    )
    episodes = [Episode(faulty, each.script, each.seed) for each in draw_walks(profile, 6, 7, 1.0, 15.0, stream=12)]
    assert not rollout(Pipeline(profile), episodes, 11.0, until_a_fall=True)["up"].all()
    assert rollout(Pipeline(profile, calibrator=Calibrator(profile)), episodes, 11.0)["up"].all()
