"""Judges what a driver has published against the contract of `docs/hardware.md`, for `preflight`. It needs no ROS.

Each check takes the `Stream` of the joints, of the IMU or both, and gives one or more `Finding`s.
"""

from biped_adapt.estimation.driver_checks.finding import Finding
from biped_adapt.estimation.driver_checks.imu import check_imu, check_mounting
from biped_adapt.estimation.driver_checks.joints import check_joint_units
from biped_adapt.estimation.driver_checks.replay import check_health
from biped_adapt.estimation.driver_checks.stream import Stream
from biped_adapt.estimation.driver_checks.timing import check_clocks, check_timing

__all__ = [
    "Finding",
    "Stream",
    "check_clocks",
    "check_health",
    "check_imu",
    "check_joint_units",
    "check_mounting",
    "check_timing",
]
