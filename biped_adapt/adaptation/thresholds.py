"""Every threshold of the assessment and the guard, in one table.

Robots of different size walk alike at equal Froude number, v^2 / (g L), where L is the length of a leg. So a speed
scales with sqrt(L), a turning rate with 1 / sqrt(L), and what is counted in strides with the policy's stride. Angles
and shares do not scale, and neither does the time for which a person pushes.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile

_REFERENCE_LEG_M = 0.75  # from the base to the soles, of the robot for which the speeds below are written


@dataclass(frozen=True)
class Band:
    """The range of a signal over which a concern grows from 0 to 1. `full` is below `start` if less is worse."""

    start: float
    full: float

    def share(self, signal: Array) -> Array:
        """0 up to `start`, 1 from `full` on, and linear between them."""
        return clamp((signal - self.start) / (self.full - self.start), 0.0, 1.0)


# Concerns that need no scaling.
UNCERTAINTY_M_S = Band(0.2, 0.35)  # of the estimated velocity, on each axis
SUPPORT = Band(0.65, 0.45)  # body weights on both feet. With less, a gantry or a person holds the robot
STEPPING = Band(0.35, 0.2)  # body weights: standard deviation of left minus right foot load, near 1 in a walk
SUDDEN_TILT_RAD = Band(0.15, 0.3)  # how far the base has tilted from its recent mean
TORQUE = Band(0.9, 1.3)  # the largest RMS torque, over `sustained_torque`
HEAT = Band(0.0, 0.5)  # of a motor, from warm (0) to its limit (1): the share of its raised gains that it loses
NOVELTY = Band(1.5, 3.0)  # the VAE's reconstruction error, over its 99th percentile in training
DEVIATION = Band(1.5, 3.0)  # the latent deviation, over its 99th percentile in nominal walking
SURPRISE = Band(5.0, 10.0)  # the closed-loop model's error, over its median in training
FALL_CHANCE = Band(0.05, 0.25)  # within 3 s: from where the adapters speed up, to the alarm
ADDED_FALL_CHANCE = Band(0.02, 0.1)  # by a change of the gains
UNEVENNESS = Band(0.01, 0.02)  # m/s and rad/s, RMS: how a healthy robot's velocity varies from stride to stride
OUT_OF_REACH_M = Band(0.02, 0.06)  # by which an arm falls short of its goal

# Contact with people and walls.
STALLED_SHARE = 0.3  # of the wanted speed. A robot that makes less is stalled
BLOCKED_AFTER_S = 1.5  # of being stalled, an axis is blocked. A healthy policy has started by then
LONGEST_PULL_S = 1.0  # after which an error that only slows a walk counts as a mismatch
LONGEST_PUSH_S = 12.0  # likewise for one that moves the robot where it was not told to go
AFTER_CONTACT_S = 1.5  # for which a contact still counts after it ends, since the closed-loop model remembers it


@dataclass(frozen=True)
class Scaled:
    """The thresholds that depend on the robot. A speed is (3,): m/s, m/s and rad/s."""

    starting_s: float  # from the start of a walk, until a whole stride can be judged
    settling_s: float  # for which an axis must track, before it counts as settled
    tracking_error: Array  # within which an axis tracks
    contact_error: Array  # from which a settled axis has been disturbed
    command_change: Array  # of the wanted velocity, that makes it a new command
    least_judged_speed: Array  # the least wanted speed at which an axis can be judged to stall
    driven_back_speed: Array  # the speed against the command, from which the robot is pushed and not just stalled
    correction_margin: Array  # by which the correction may differ from what tracking has needed so far
    contact_correction_margin: Array  # likewise during contact

    @classmethod
    def to(cls, profile: Profile) -> "Scaled":
        """The thresholds, scaled to that robot."""
        pose = profile.default_pose[None]
        feet_b = Kinematics(profile).legs(pose, 0 * pose, np.zeros((1, 3))).position_b[0]
        leg_m = np.linalg.norm(feet_b.mean(axis=0))
        speed_scale = np.sqrt(leg_m / _REFERENCE_LEG_M)
        scale = np.array([speed_scale, speed_scale, 1 / speed_scale])
        return cls(
            starting_s=1.5 * profile.stride,
            settling_s=0.9 * profile.stride,
            tracking_error=0.06 * scale,
            contact_error=0.11 * scale,
            command_change=0.05 * scale,
            least_judged_speed=0.08 * scale,
            driven_back_speed=0.12 * scale,
            correction_margin=0.25 * scale,
            contact_correction_margin=0.04 * scale,
        )
