"""The robot's posture as it is, from the one that the calibration shows the policy."""

from dataclasses import replace

from biped_adapt.core import rotations
from biped_adapt.robot.signals import Compensation, RobotState


def actual(state: RobotState, compensation: Compensation) -> RobotState:
    """For odometry, TF and displays.

    `SensorCorrection.posture` removes the sensors' errors, and also makes two changes that are meant for the policy
    alone: it hides the `stance` offset of the joints, and extrapolates the posture by the time `lead`. This takes
    those two back.
    """
    lead_s = compensation.lead[:, None]
    turn_back = rotations.small_turn(-lead_s * state.angular_velocity_b)
    return replace(
        state,
        position=state.position + compensation.stance - lead_s * state.velocity,
        orientation=rotations.multiply(state.orientation, turn_back),
    )
