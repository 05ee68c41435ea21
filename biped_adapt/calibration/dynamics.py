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
from biped_adapt.core.arrays import Array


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


@dataclass(frozen=True)
class _Site:
    """A link that may carry a load."""

    joint: int
    bare: Array  # (10,) its parameters as described
    places: Array  # (K,) of its load in the mismatch
    per_load: Array  # (10, K) what that adds to the parameters


def _sites(body: Body, causes: Causes, joints: list[int], points: Array, names: tuple[str, ...]) -> Iterator[_Site]:
    """`names` are the causes for the mass and for as many of its moments as count."""
    for index, (joint, point) in enumerate(zip(joints, points, strict=True)):
        places = np.concatenate(
            [np.arange(causes.size)[causes[name]].reshape(len(joints), -1)[index] for name in names]
        )
        per_load = body.mass * _load_parameters(point)[:, : len(places)]
        yield _Site(joint, body.model.inertias[joint].toDynamicParameters(), places, per_load)


class Dynamics:
    def __init__(self, body: Body, causes: Causes) -> None:
        self._body = body
        self._model = pin.Model(body.model)
        self._data = self._model.createData()
        self._order = np.concatenate([np.arange(6), body.dofs])
        self._sites = [
            *_sites(body, causes, body.load_joints, body.load_centers, ("load", "load_moment", "load_inertia")),
            *_sites(body, causes, body.grip_joints, body.grip_points, ("grip_load", "grip_moment")),
        ]
        self.load_places = np.concatenate([site.places for site in self._sites])
        """(L,) where the loads stand in the mismatch."""
        self._forces = pin.StdVec_Force()
        self._forces.extend([pin.Force.Zero() for _ in range(self._model.njoints)])

    def rigid(self, moments: Moments, acceleration: Array, mismatch: Array, wanted: Array) -> Rigid:
        """`acceleration` is (B, N, V). Only the (B, N) `wanted` moments are worked out, and the others are zero."""
        model = self._model
        data = self._data
        shape = wanted.shape
        size = self._model.nv
        needed = np.zeros((*shape, size))
        inertia = np.zeros((*shape, size, size))
        poses = np.zeros((*shape, 2, 4, 4))
        jacobians = np.zeros((*shape, 2, 6, size))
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
        """Of the needed force less the ground's: in the angles (B, N, V, J), and in the loads (B, N, V, L).

        `wrenches` (B, N, 2, 6) are the ground's, each in its foot's frame.
        """
        model = self._model
        data = self._data
        body = self._body
        size = self._model.nv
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
            by_load[at] = np.hstack([self._by_load(site) for site in self._sites])
        return by_angle[..., self._order, :][..., body.dofs], by_load[:, :, self._order]

    def _by_load(self, site: _Site) -> Array:
        """In the motion that Pinocchio has last been given."""
        wrench = pin.jointBodyRegressor(self._model, self._data, site.joint) @ site.per_load
        return pin.getJointJacobian(self._model, self._data, site.joint, pin.LOCAL).T @ wrench

    def _each(
        self, moments: Moments, acceleration: Array, mismatch: Array, wanted: Array
    ) -> Iterator[tuple[tuple[int, int], Array, Array, Array]]:
        """Loads the model as each robot is, and yields its moments' places with Pinocchio's q, v and a."""
        q = self._body.coordinates(moments.position)
        v = np.zeros_like(acceleration)
        a = np.empty_like(acceleration)
        v[..., 3:6] = moments.spin
        v[..., self._body.dofs] = moments.velocity
        a[..., self._order] = acceleration
        for row in np.flatnonzero(wanted.any(axis=1)).tolist():
            for site in self._sites:
                loaded = site.bare + site.per_load @ mismatch[row, site.places]
                self._model.inertias[site.joint] = pin.Inertia.FromDynamicParameters(loaded)
            for moment in np.flatnonzero(wanted[row]).tolist():
                at = row, moment
                yield at, q[at], v[at], a[at]
