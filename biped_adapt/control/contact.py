"""Infers how hard each foot presses on the ground from joint torques and kinematics."""

import numpy as np

from biped_adapt.robot.kinematics import Legs
from biped_adapt.robot.signals import Array

# Prior spread of a foot's wrench per unit of body weight: force (x, y, z), then moment in meters.
_WRENCH_SPREAD = np.array([0.25, 0.25, 1.0, 0.04, 0.08, 0.02] * 2)
_NOISE = 0.01**2 * np.eye(12)  # unmodeled joint torque per unit of body weight, in meters


def foot_load(legs: Legs, effort: Array, up_b: Array, weight: float) -> Array:
    """Each foot's vertical force as a share of the robot's nominal weight, (B, 2).

    The prior keeps this defined for a straight knee, and for a leg of five joints.
    """
    batch, joints = effort.shape
    jacobian = legs.jacobian_b.reshape(batch, 12, joints) * _WRENCH_SPREAD[:, None]
    normal = jacobian @ jacobian.swapaxes(1, 2) + _NOISE
    from_ground = (legs.unloaded_effort - effort)[..., None] / weight
    wrench = np.linalg.solve(normal, jacobian @ from_ground)[..., 0] * _WRENCH_SPREAD
    return (wrench.reshape(batch, 2, 6)[..., :3] @ up_b[..., None])[..., 0]
