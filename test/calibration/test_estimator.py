"""What the calibration measures with realistic sensors, and what it must not take for a mismatch."""

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.signals import GRAVITY
from biped_adapt.sim.scenario import NOMINAL, Scenario
from test.helpers import walk

BACKPACK = {"payload_fraction": 0.15, "payload_offset_m": (-0.1, 0.0, 0.05)}
FAULTY = {"joint_strength": {"left_knee": 0.7}, "imu_tilt_deg": (3, 0), "delay_s": 0.012, **BACKPACK}
CASES = {
    "healthy": NOMINAL,
    "faulty": Scenario(**FAULTY),
    "no torques": Scenario(**FAULTY, reports_torque=False),
    "one zero": Scenario(joint_encoder_offset_rad={"right_knee": 0.06}),
    "friction": Scenario(joint_friction_fraction=0.015),
    "put down": Scenario(**BACKPACK),
    "pulled": Scenario(pull_fraction=0.04),
    "shoved": Scenario(push_speed_m_s=0.25, push_period_s=1.5),
    "harness": NOMINAL,
}
ROW = {name: row for row, name in enumerate(CASES)}
PUT_DOWN_S, WALK_S = 3.0, 6.0
FORWARD = np.array([[0.3, 0.4, 0.0, 0.0], [3.5, 0.3, 0.1, 0.2]])


@pytest.fixture(scope="module")
def calibrator(strider):
    def meddle(step, truth, plant):
        if not plant.time.any():
            lift_w, free_step = np.zeros((len(CASES), 6)), plant.step
            lift_w[ROW["harness"], 2] = 0.3 * plant.mass * GRAVITY
            plant.step = lambda motors, samples: free_step(motors, samples, lift_w)
        if plant.time[0] == pytest.approx(PUT_DOWN_S):
            plant._activate(ROW["put down"], NOMINAL)
        return {}

    calibrator = Calibrator(strider)
    assert walk(Pipeline(strider, calibrator=calibrator), CASES.values(), WALK_S, meddle, FORWARD)["up"].all()
    return calibrator


def reading(calibrator, case, name):
    return calibrator.readings()[name].value[ROW[case]]


@pytest.mark.parametrize("case", ["faulty", "no torques"])
def test_it_has_the_large_effects_within_seconds(calibrator, strider, case):
    strength, knee = reading(calibrator, case, "strength"), strider.joint_names.index("left_knee")
    assert strength[knee] == pytest.approx(0.7, abs=0.07) and np.delete(strength, knee).min() > 0.88
    assert np.degrees(reading(calibrator, case, "tilt_rad")) == pytest.approx([3, 0], abs=1.3)
    assert reading(calibrator, case, "delay_s") == pytest.approx([0.012], abs=0.003)
    load_kg = 0.15 * calibrator.estimator.body.mass
    assert reading(calibrator, case, "load_kg") == pytest.approx([load_kg], rel=0.4)
    assert reading(calibrator, case, "load_moment_kg_m")[0] == pytest.approx(-0.1 * load_kg, rel=0.3)


def test_it_finds_a_joints_zero_and_friction(calibrator, strider):
    assert reading(calibrator, "one zero", "zero_rad")[strider.joint_names.index("right_knee")] == pytest.approx(
        0.06, abs=0.02
    )
    assert reading(calibrator, "friction", "friction_nm") / strider.torque_limit == pytest.approx(0.015, abs=0.005)


@pytest.mark.parametrize("case", ["healthy", "put down", "pulled", "shoved", "harness"])
def test_next_to_nothing_is_done_to_a_sound_robot_whatever_happens_to_it(calibrator, case):
    done = {name: np.abs(part[ROW[case]]).max() for name, part in vars(calibrator.compensation).items()}
    assert done["log_gain"] < 0.08 and done["zero"] < 0.015 and done["stance"] < 0.02 and done["lead"] < 0.003


def test_a_pull_is_seen_as_a_pull(calibrator):
    pull_n = 0.04 * calibrator.estimator.body.weight
    assert reading(calibrator, "pulled", "pull_n") == pytest.approx([-pull_n, 0], abs=0.4 * pull_n)


def test_a_slope_is_seen_as_a_slope(strider):
    calibrator = Calibrator(strider)
    walk(Pipeline(strider, calibrator=calibrator), [Scenario(slope_deg=5)], 4.0, script=FORWARD)
    assert np.degrees(calibrator.readings()["slope_rad"].value[0]) == pytest.approx([5, 0], abs=1.5)
    assert np.abs(calibrator.compensation.zero).max() < 0.02
