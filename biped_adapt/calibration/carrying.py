"""What the arms and the loads in their hands do to a robot, in the pose that they have just now."""

import numpy as np
import pinocchio as pin

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import cross

_UP = np.array([0.0, 0.0, 1.0])

# Estimated loads, as shares of the robot's mass.
_IGNORED_LOAD = 0.002  # an empty hand's estimate stays below this, and nothing is done about it
_BELIEVED_LOAD = 0.004  # from which a load counts in full


class Carrying:
    """Angles are (B, J) of the links. The trunk is taken to be upright and at rest, so no part of the gait shows."""

    def __init__(self, body: Body, causes: Causes) -> None:
        self._body = body
        self._causes = causes
        self._data = body.model.createData()
        profile = body.profile
        arm_joints = [name for hand in profile.hands for name in hand.arm.joints]
        self._moves_a_hand = np.isin(profile.joint_names, arm_joints)
        self._unknown_to_policy = np.zeros_like(profile.in_arm) if profile.knows_arm_pose else profile.in_arm
        self._inertia_by_load = self._added_inertia_shares()

    def inertia_factor(self, mismatch: Array) -> Array:
        """(B, J) by which the loads multiply the inertia that each arm joint moves, in the default pose.

        A load that is only fed forward floats on the arm's soft PD springs. It then swings at about the gait's own
        frequency, and shakes the robot. Gains that grow by this factor give the arm back its natural frequency.
        """
        masses, _ = self._loads(mismatch)
        return 1 + masses @ self._inertia_by_load

    def torque(self, mismatch: Array, position: Array) -> Array:
        """(B, J) what holds up the loads. For a mass m with the first moment c about the last joint,

        torque = g J^T (m up, c x up)
        """
        body = self._body
        data = self._data
        torque = np.zeros_like(position)
        masses, first_moments = self._loads(mismatch)

        for row in np.flatnonzero(masses.any(axis=1)):
            pin.computeJointJacobians(body.model, data, self._coordinates(position[row], self._moves_a_hand))
            for joint, mass, first_moment in zip(body.grip_joints, masses[row], first_moments[row], strict=True):
                wrench = np.concatenate([mass * _UP, cross(data.oMi[joint].rotation @ first_moment, _UP)])
                jacobian = pin.getJointJacobian(body.model, data, joint, pin.LOCAL_WORLD_ALIGNED)
                torque[row] += body.weight * (wrench @ jacobian)[body.dofs]
        return torque

    def center_moment(self, mismatch: Array, position: Array) -> Array:
        """(B, 3) what the arms' pose adds to `Causes.center_moment`, which holds for the default pose.

        The arms' own mass counts only under a policy that knows nothing of them. Any other leans against it itself.
        """
        body = self._body
        data = self._data
        moment_b = np.zeros((len(position), 3))
        masses, first_moments = self._loads(mismatch)

        for row in np.flatnonzero(masses.any(axis=1)).tolist():
            pin.forwardKinematics(body.model, data, self._coordinates(position[row], self._moves_a_hand))
            for joint, mass, first_moment in zip(body.grip_joints, masses[row], first_moments[row], strict=True):
                moment_b[row] += mass * data.oMi[joint].translation + data.oMi[joint].rotation @ first_moment
            moment_b[row] -= masses[row] @ body.grip_points_b

        if self._unknown_to_policy.any():
            for row, angles in enumerate(position):
                center_b = pin.centerOfMass(body.model, data, self._coordinates(angles, self._unknown_to_policy))
                moment_b[row] += center_b - body.center_b
        return moment_b

    def _added_inertia_shares(self) -> Array:
        """(hands, J) for a load as heavy as the robot: m r^2 / M, with r its lever and M the joint's own inertia."""
        body = self._body
        mass_matrix = pin.crba(body.model, self._data, body.coordinates(body.profile.default_pose))
        own_inertia = np.diag(mass_matrix)[body.dofs] + body.armature
        shares = np.zeros((len(body.hands), len(body.dofs)))
        for share, joint, point in zip(shares, body.grip_joints, body.grip_points, strict=True):
            squared_lever = np.square(body.jacobian_b(joint, point)[:3]).sum(axis=0)
            share[self._moves_a_hand] = (body.mass * squared_lever / own_inertia)[self._moves_a_hand]
        return shares

    def _loads(self, mismatch: Array) -> tuple[Array, Array]:
        """(B, hands) masses and (B, hands, 3) first moments in the last joint's frame, over the robot's mass."""
        masses = mismatch[:, self._causes["grip_load"]]
        about_grip = mismatch[:, self._causes["grip_moment"]].reshape(*masses.shape, 3)
        believed_share = np.interp(masses, (_IGNORED_LOAD, _BELIEVED_LOAD), (0.0, 1.0))
        about_joint = masses[..., None] * self._body.grip_points + about_grip
        return believed_share * masses, believed_share[..., None] * about_joint

    def _coordinates(self, angles: Array, joints: Array) -> Array:
        """Pinocchio's q with those `joints`, a (J,) mask, at their `angles`, and the others in the default pose."""
        return self._body.coordinates(np.where(joints, angles, self._body.profile.default_pose))
