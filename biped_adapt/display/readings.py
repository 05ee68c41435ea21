"""What the display is told about a robot."""

from dataclasses import dataclass, field

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.payloads import Temperatures


@dataclass
class Readings:
    """The latest of everything, for one robot. What only a walk produces is None outside one."""

    mode: str = "unknown"
    fault_text: str = ""  # shown in red, such as a fault's cause
    warning: str = ""  # the driver's
    temperatures: Temperatures | None = None
    guards: dict[str, str] = field(default_factory=dict)  # the state of each adapter's guard
    tracker: str = ""  # the reference adapter's
    calibration: str = "not running"  # what the calibrator is doing
    findings: list[tuple[str, str]] = field(default_factory=list)  # each one's headline and text, worst first
    base: tuple[Array, Array] | None = None  # position in odom, and orientation
    joints: Array | None = None  # (J,) rad
    velocities: dict[str, Array] = field(default_factory=dict)  # (vx, vy, yaw rate): wanted, adapted and estimated
    latent: Array | None = None  # (3,) a point of the latent map, whose distance from the origin is the deviation
    joint_deviation: Array | None = None  # (J,) rad
    fall_risk: float | None = None
    nominal: Array | None = None  # (N, 3) points of the latent map, from healthy walking
    adjustment: Array | None = None  # (3, J): factors on kp and kd, and offsets
    goal: Array | None = None  # (x, y, heading) in odom, to which the robot walks
    follower: tuple[str, Array, Array] | None = None  # an end effector's name, and its wanted and actual pose in odom
    path: Array | None = None  # (N, 3) the whole of the path that it follows
    scan: tuple[Array, Array] | None = None  # the height scan's raw and corrected points in odom


def deviation_of(latent: Array) -> float:
    return float(np.linalg.norm(latent))
