"""A replay runs the calibration as the recorded walk did."""

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator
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
