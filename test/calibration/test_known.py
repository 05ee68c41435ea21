"""Values that are written by hand: undone at once, rehearsed with the same signs, and overruled by a walk."""

import numpy as np
import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.known import load_known
from biped_adapt.calibration.memory import combined
from biped_adapt.core.errors import FileError
from biped_adapt.pipeline import Pipeline
from biped_adapt.sim.rehearsal import rehearsal_scenario
from test.helpers import call_cli, variant, walk

KNOWN = """
imu_tilt_deg: [-3, 0]
gyro_bias_deg_s: [2, 0, 2]
joint_zero_deg: {right_knee: 4}
joint_strength: {left_knee: 0.7}
joint_friction_nm: {right_hip_pitch: 2}
payload_kg: 2
payload_position_m: [-0.15, 0, 0.2]
delay_ms: 12
"""
# For each quantity: where the file's value stands in it, that value, and how well a short walk measures it.
EXPECTED = {
    "tilt_rad": (0, np.radians(-3), 0.02),
    "gyro_bias_rad_s": (0, np.radians(2), 0.02),  # about a level axis: a walk says little of the vertical one
    "zero_rad": (9, np.radians(4), 0.03),
    "strength": (3, 0.7, 0.1),
    "friction_nm": (8, 2.0, 0.8),
    "load_kg": (0, 2.0, 1.3),
    "load_moment_kg_m": (0, -0.33, 0.12),  # about the center of mass, 15 mm ahead of the base's origin
    "delay_s": (0, 0.012, 0.004),
}


@pytest.fixture
def write(tmp_path):
    def written(text):
        (path := tmp_path / "known.yaml").write_text(text)
        return path

    return written


def assert_reads_the_file(calibrator, row=0, share=1.0):
    readings = calibrator.readings()
    for name, (place, value, error) in EXPECTED.items():
        assert readings[name].value[row, place] == pytest.approx(value, abs=share * error), name


def test_written_values_are_undone_from_the_first_step_and_leave_the_rest_alone(strider, write):
    calibrator = Calibrator(strider, start=[load_known(write(KNOWN), strider)])
    assert_reads_the_file(calibrator, share=0.2)
    np.testing.assert_allclose(calibrator.compensation.gyro_bias[0], np.radians([2, 0, 2]), atol=0.004)
    np.testing.assert_allclose(np.delete(calibrator.readings()["strength"].value, 3), 1.0, atol=0.02)
    assert calibrator.compensation.zero[0, 9] == pytest.approx(np.radians(4), rel=0.02)


def test_a_walk_measures_what_the_file_rehearses_and_overrules_a_wrong_file(tmp_path, write):
    profile = variant(tmp_path, imu_rpy_deg=[180, 0, 90])
    scenario = rehearsal_scenario(write(KNOWN), profile)
    wrong = load_known(write("imu_tilt_deg: [3, 0]\njoint_strength: {left_knee: 1.1}\ndelay_ms: 0"), profile)
    calibrator = Calibrator(profile, start=[{}, wrong])
    assert walk(Pipeline(profile, calibrator=calibrator), [scenario] * 2, 7)["up"].all()
    assert_reads_the_file(calibrator, row=0)
    assert calibrator.readings()["gyro_bias_rad_s"].value[0, 2] > 0.001  # the sign, at least
    overruled = {name: reading.value[1] for name, reading in calibrator.readings().items()}
    assert overruled["tilt_rad"][0] < 0.01 and overruled["strength"][3] < 0.8 and overruled["delay_s"] > 0.008


def test_a_written_value_takes_the_place_of_the_saved_one_and_no_other(strider, write):
    saved = Calibrator(strider, start=[load_known(write(KNOWN), strider)]).memory()
    known = load_known(write("payload_kg: 0\ndelay_ms: 5"), strider)
    for start in (combined(saved, known), combined(known, {}, saved)):
        values = {name: reading.value[0] for name, reading in Calibrator(strider, start=[start]).readings().items()}
        assert values["delay_s"] == pytest.approx(0.005, abs=0.0005) and abs(values["load_moment_kg_m"][0]) < 0.01
        assert values["strength"][3] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("joint_zero_deg: {left_kne: 1}", "joint_zero_deg: unknown joint 'left_kne'; did you mean 'left_knee'"),
        ("joint_strength: {left_knee: 75}", "left_knee: 75 is beyond what can be undone, which is 0.5 to 1.54"),
        ("imu_tilt_deg: [0, 20]", "imu_tilt_deg: 20 is beyond"),
        ("payload_kg: 3000", "payload_kg: 3000 is beyond"),
        ("payload_kg: 3\npayload_position_m: [-12, 0, 25]", "off the robot"),
        ("payload_kg: 10\npayload_position_m: [-0.8, 0, 0]", "further than the feet can follow"),
        ("payload_kg: 10\njoint_strength: {left_knee: 0.55}", "together need over 2 times the gains of left_knee"),
        ("payload_position_m: [0, 0, 0.1]", "needs payload_kg"),
        ("delay_ms: 0.015", "line 1: delay_ms: 0.015 looks like seconds; write 15"),
        ("delay_ms: 90", "delay_ms.* beyond what can be undone"),
        ("delay_s: 0.015", "did you mean 'delay_ms'"),
        ("version: 2", "reads version 1, not 2"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(strider, write, text, reason):
    with pytest.raises(FileError, match=reason):
        load_known(write(text), strider)


@pytest.mark.slow
def test_bench_rehearses_a_file(tmp_path, write):
    options = "--robot", "strider", "--methods", "off,calibration", "--scripts", "a", "--workers", 1
    assert not call_cli("bench", *options, "--calibration", write(KNOWN), "--out", tmp_path)
    off, calibrated = np.genfromtxt(tmp_path / "runs.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")
    assert off["scenario"] == "known" and calibrated["velocity_error"] < 0.85 * off["velocity_error"]
