"""The rigid-body terms of the laws of motion, from Pinocchio, for a robot with the load that it is believed to carry.

Generalized forces have V = 6 + J rows: the base's force and moment, and then the joints in the profile's order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.moments import Moments
from biped_adapt.robot.signals import Array

LOAD_CAUSES = "load", "load_moment", "load_inertia"


@dataclass(frozen=True)
class Rigid:
    """For (B, N) moments, in the base's frame."""

    needed: Array  # (B, N, V) the generalized force that the motion takes
    inertia: Array  # (B, N, V, V)
    foot_position: Array  # (B, N, 2, 3)
    foot_rotation: Array  # (B, N, 2, 3, 3)
    foot_jacobian: Array  # (B, N, 2, 6, V) linear rows, then angular


def _load_parameters(center: Array) -> Array:
    """(10, 10): Pinocchio's parameters of a body, from a mass and its first and second moments about `center`."""
    columns = [pin.Inertia(1.0, center, np.zeros((3, 3))).toDynamicParameters()]
    for axis in np.eye(3):
        ahead, behind = (pin.Inertia(0.5, center + side * axis, np.zeros((3, 3))) for side in (1, -1))
        columns.append(ahead.toDynamicParameters() - behind.toDynamicParameters())
    return np.column_stack([*columns, *np.eye(10)[4:]])


class Dynamics:
    def __init__(self, body: Body, causes: Causes) -> None:
        self._body, self._model = body, pin.Model(body.model)
        self._data = self._model.createData()
        self._order = np.concatenate([np.arange(6), body.dofs])
        self._bare = [self._model.inertias[joint].toDynamicParameters() for joint in body.load_joints]
        self._per_load = [body.mass * _load_parameters(center) for center in body.load_centers]
        places = [np.arange(causes.size)[causes[name]].reshape(len(body.load_joints), -1) for name in LOAD_CAUSES]
        self.load_places = np.hstack(places)
        """(sites, 10) where each site's load stands in the mismatch."""
        self._forces = pin.StdVec_Force()
        self._forces.extend([pin.Force.Zero() for _ in range(self._model.njoints)])

    def rigid(self, moments: Moments, acceleration: Array, mismatch: Array, wanted: Array) -> Rigid:
        """`acceleration` is (B, N, V). Only the (B, N) `wanted` moments are worked out, and the others are zero."""
        model, data, shape, size = self._model, self._data, wanted.shape, self._model.nv
        needed, inertia = np.zeros((*shape, size)), np.zeros((*shape, size, size))
        poses, jacobians = np.zeros((*shape, 2, 4, 4)), np.zeros((*shape, 2, 6, size))
        for at, q, v, a in self._each(moments, acceleration, mismatch, wanted):
            needed[at] = pin.rnea(model, data, q, v, a)
            inertia[at] = pin.crba(model, data, q)
            pin.computeJointJacobians(model, data, q)
            for side, frame in enumerate(self._body.foot_frames):
                poses[at][side] = pin.updateFramePlacement(model, data, frame).homogeneous
                jacobians[at][side] = pin.getFrameJacobian(model, data, frame, pin.LOCAL_WORLD_ALIGNED)
        inertia = np.triu(inertia) + np.triu(inertia, 1).swapaxes(-1, -2)
        order = self._order
        inertia = inertia[..., order, :][..., order]
        return Rigid(needed[..., order], inertia, poses[..., :3, 3], poses[..., :3, :3], jacobians[..., order])

    def slopes(
        self, moments: Moments, acceleration: Array, wrenches: Array, mismatch: Array, wanted: Array
    ) -> tuple[Array, Array]:
        """Of the needed force less the ground's: in the angles (B, N, V, J), and in the loads (B, N, V, sites, 10).

        `wrenches` (B, N, 2, 6) are the ground's, each in its foot's frame.
        """
        model, data, body, size = self._model, self._data, self._body, self._model.nv
        by_angle = np.zeros((*wanted.shape, size, size))
        by_load = np.zeros((*wanted.shape, size, *self.load_places.shape))
        feet = [
            (joint, model.frames[frame].placement)
            for joint, frame in zip(body.foot_joints, body.foot_frames, strict=True)
        ]
        for at, q, v, a in self._each(moments, acceleration, mismatch, wanted):
            for (joint, placement), wrench in zip(feet, wrenches[at], strict=True):
                self._forces[joint] = placement.act(pin.Force(wrench))
            by_angle[at] = pin.computeRNEADerivatives(model, data, q, v, a, self._forces)[0]
            pin.rnea(model, data, q, v, a)
            for site, joint in enumerate(body.load_joints):
                wrench = pin.jointBodyRegressor(model, data, joint) @ self._per_load[site]
                by_load[at][:, site] = pin.getJointJacobian(model, data, joint, pin.LOCAL).T @ wrench
        return by_angle[..., self._order, :][..., body.dofs], by_load[:, :, self._order]

    def _each(
        self, moments: Moments, acceleration: Array, mismatch: Array, wanted: Array
    ) -> Iterator[tuple[tuple[int, int], Array, Array, Array]]:
        """Loads the model as each robot is, and yields its moments' places with Pinocchio's q, v and a."""
        q, v, a = self._body.coordinates(moments.position), np.zeros_like(acceleration), np.empty_like(acceleration)
        v[..., 3:6], v[..., self._body.dofs] = moments.spin, moments.velocity
        a[..., self._order] = acceleration
        for row in np.flatnonzero(wanted.any(axis=1)).tolist():
            for site, joint in enumerate(self._body.load_joints):
                loaded = self._bare[site] + self._per_load[site] @ mismatch[row, self.load_places[site]]
                self._model.inertias[joint] = pin.Inertia.FromDynamicParameters(loaded)
            for moment in np.flatnonzero(wanted[row]).tolist():
                at = row, moment
                yield at, q[at], v[at], a[at]
