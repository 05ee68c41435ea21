"""A replay runs the calibration as the recorded walk did."""

from dataclasses import replace

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core import rotations
from biped_adapt.recording.calibration import RecordedCalibration
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.replay import ReplaySettings, replay
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.sim.scenario import Scenario
from test.twin.bags import walk_messages, write_bag


def test_the_corrections_come_out_as_recorded_and_a_bag_without_them_stays_raw(tmp_path, strider):
    askew = Scenario(imu_tilt_deg=(0, 3), left_leg_strength=0.8)
    messages = walk_messages(strider, askew, 2.5, calibrator=Calibrator(strider))

    def replayed(name, without):
        steps = recorded_steps(Bag(write_bag(tmp_path / name, strider, messages, without)), strider)
        return list(replay(steps, strider, None, ReplaySettings()))

    calibrated, raw = replayed("calibrated", []), replayed("raw", ["/calibration/compensation"])
    assert np.max([row["calibration_change"] for row in calibrated[5:-1]]) < 0.01
    assert "misfit" in raw[-2] and "calibration_change" not in raw[-2] and raw[-2]["vx"] != calibrated[-2]["vx"]


def test_the_filter_starts_afresh_when_a_robot_that_has_walked_stands_again(tmp_path, strider):
    bag = Bag(write_bag(tmp_path / "bag", strider, walk_messages(strider, Scenario(), 1.0), []))
    *walking, lying, standing = recorded_steps(bag, strider)

    def tilt_error_rad(last_modes):
        calibration = RecordedCalibration(strider)
        for step in walking:
            calibration.step(step)
        calibration.estimation.estimator.filter.tilt_by(np.array([[0.2, 0.0]]))
        for step, mode in zip((lying, standing), last_modes, strict=True):
            calibration.step(replace(step, mode=mode))
        estimated = rotations.matrix(calibration.estimation.estimator.filter.orientation)[0, 2]
        reported = rotations.matrix(standing.sensors.orientation[:, -1])[0, 2]
        return np.linalg.norm(estimated - reported)

    assert tilt_error_rad(("passive", "stand")) < 0.05 < tilt_error_rad(("walk", "walk"))
