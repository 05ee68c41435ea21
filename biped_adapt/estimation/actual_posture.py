"""The robot's posture as it is, from the one that the calibration shows the policy."""

from dataclasses import replace

from biped_adapt.core import rotations
from biped_adapt.robot.signals import Compensation, RobotState


def actual(state: RobotState, compensation: Compensation) -> RobotState:
    """For odometry, TF and displays. The sensors' errors stay corrected, but the stance and the lead are taken back."""
    lead = compensation.lead[:, None]
    back = rotations.small_turn(-lead * state.angular_velocity_b)
    return replace(
        state,
        position=state.position + compensation.stance - lead * state.velocity,
        orientation=rotations.multiply(state.orientation, back),
    )
