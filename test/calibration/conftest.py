"""One batched walk for several modules, since a robot more in a batch costs far less than a walk of its own."""

import pytest

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.pipeline import Pipeline
from biped_adapt.sim.scenario import NOMINAL, Scenario
from test.helpers import walk

# The batch's first rows, by the kind and the subject of the finding that each must give.
FAULTS = {
    ("limp", "left_knee"): Scenario(limp_joints=["left_knee"], onset_s=2.0, reports_torque=True),
    ("limp", "right_hip_pitch"): Scenario(joint_strength={"right_hip_pitch": 0.01}, onset_s=2.0, reports_torque=False),
    ("locked", "left_ankle_pitch"): Scenario(locked_joints=["left_ankle_pitch"]),
    ("reversed", "left_ankle_roll"): Scenario(reversed_joints=["left_ankle_roll"]),
    ("swapped", "right_ankle_pitch, right_ankle_roll"): Scenario(
        swapped_joints=[("right_ankle_pitch", "right_ankle_roll")]
    ),
}
MISMATCHES = {
    "healthy": NOMINAL,
    "loaded": Scenario(imu_tilt_deg=(0, 3), payload_fraction=0.12, payload_offset_m=(-0.1, 0, 0.1), delay_s=0.012),
    "two weak": Scenario(joint_strength={"left_knee": 0.7, "right_hip_yaw": 0.6}),
    "all weak": Scenario(motor_strength=0.7),
}
ROW = {name: row for row, name in enumerate(MISMATCHES, start=len(FAULTS))}


@pytest.fixture(scope="session")
def shared_walk(strider):
    """The calibrator after the walks, and whether each robot stayed up."""
    calibrator = Calibrator(strider)
    trace = walk(Pipeline(strider, calibrator=calibrator), [*FAULTS.values(), *MISMATCHES.values()], 6.0)
    return calibrator, trace["up"][:, -1]
