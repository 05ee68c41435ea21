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

_INERTIAL_PARAMETERS = 10  # of a link in Pinocchio: its mass, three first moments and six second moments


@dataclass(frozen=True)
class RigidBodyTerms:
    """For (B, N) moments, in the base's frame."""

    required_force: Array  # (B, N, V) M(q) a + c(q, v): the generalized force that the motion takes
    mass_matrix: Array  # (B, N, V, V)
    foot_position: Array  # (B, N, 2, 3)
    foot_rotation: Array  # (B, N, 2, 3, 3)
    foot_jacobian: Array  # (B, N, 2, 6, V) linear rows, then angular


@dataclass(frozen=True)
class _LoadSite:
    """A link that may carry a load."""

    joint: int
    unloaded_parameters: Array  # (10,) its inertial parameters as described
    indices: Array  # (K,) of its load's causes in the mismatch
    parameters_by_load: Array  # (10, K) what those add to the parameters


def _parameters_by_load(center: Array) -> Array:
    """(10, 10): Pinocchio's parameters of a body, from a mass and its first and second moments about `center`."""
    point_mass = np.zeros((3, 3))  # its rotational inertia
    by_mass = pin.Inertia(1.0, center, point_mass).toDynamicParameters()

    # Half a unit of mass that is moved by two meters has a first moment of one, and adds no mass.
    by_first_moments = []
    for axis in np.eye(3):
        ahead = pin.Inertia(0.5, center + axis, point_mass)
        behind = pin.Inertia(0.5, center - axis, point_mass)
        by_first_moments.append(ahead.toDynamicParameters() - behind.toDynamicParameters())

    by_second_moments = np.eye(_INERTIAL_PARAMETERS)[4:]
    return np.column_stack([by_mass, *by_first_moments, *by_second_moments])


def _load_sites(
    body: Body, causes: Causes, joints: list[int], points: Array, names: tuple[str, ...]
) -> Iterator[_LoadSite]:
    """One at each joint's point. `names` are the causes for the mass and for as many of its moments as count."""
    all_indices = np.arange(causes.size)
    for site, (joint, point) in enumerate(zip(joints, points, strict=True)):
        indices_by_site = [all_indices[causes[name]].reshape(len(joints), -1) for name in names]
        indices = np.hstack(indices_by_site)[site]
        parameters_by_load = body.mass * _parameters_by_load(point)[:, : len(indices)]
        yield _LoadSite(joint, body.model.inertias[joint].toDynamicParameters(), indices, parameters_by_load)


class Dynamics:
    """An `acceleration` is (B, N, V). Only the (B, N) `usable` moments are worked out, and the others are zero."""

    def __init__(self, body: Body, causes: Causes) -> None:
        self._body = body
        self._model = pin.Model(body.model)  # a copy, since the loads are written into it
        self._data = self._model.createData()
        self._pinocchio_rows = np.concatenate([np.arange(6), body.dofs])
        self._sites = [
            *_load_sites(body, causes, body.load_joints, body.load_centers, ("load", "load_moment", "load_inertia")),
            *_load_sites(body, causes, body.grip_joints, body.grip_points, ("grip_load", "grip_moment")),
        ]
        self.load_indices = np.concatenate([site.indices for site in self._sites])
        """(L,) where the loads stand in the mismatch."""
        self._external_forces = pin.StdVec_Force()
        self._external_forces.extend([pin.Force.Zero() for _ in range(self._model.njoints)])

    def rigid_body_terms(self, moments: Moments, acceleration: Array, mismatch: Array, usable: Array) -> RigidBodyTerms:
        model = self._model
        data = self._data
        size = model.nv
        required_force = np.zeros((*usable.shape, size))
        mass_matrix = np.zeros((*usable.shape, size, size))
        foot_poses = np.zeros((*usable.shape, 2, 4, 4))
        foot_jacobians = np.zeros((*usable.shape, 2, 6, size))

        for at, q, v, a in self._states(moments, acceleration, mismatch, usable):
            required_force[at] = pin.rnea(model, data, q, v, a)
            mass_matrix[at] = pin.crba(model, data, q)
            pin.computeJointJacobians(model, data, q)
            for side, frame in enumerate(self._body.foot_frames):
                foot_poses[at][side] = pin.updateFramePlacement(model, data, frame).homogeneous
                foot_jacobians[at][side] = pin.getFrameJacobian(model, data, frame, pin.LOCAL_WORLD_ALIGNED)

        mass_matrix = np.triu(mass_matrix) + np.triu(mass_matrix, 1).swapaxes(-1, -2)  # mirrors the upper triangle
        rows = self._pinocchio_rows
        return RigidBodyTerms(
            required_force=required_force[..., rows],
            mass_matrix=mass_matrix[..., rows, :][..., rows],
            foot_position=foot_poses[..., :3, 3],
            foot_rotation=foot_poses[..., :3, :3],
            foot_jacobian=foot_jacobians[..., rows],
        )

    def slopes(
        self, moments: Moments, acceleration: Array, wrenches: Array, mismatch: Array, usable: Array
    ) -> tuple[Array, Array]:
        """Of the required force less the ground's: in the angles (B, N, V, J), and in the loads (B, N, V, L).

        `wrenches` (B, N, 2, 6) are the ground's, each in its foot's frame.
        """
        model = self._model
        data = self._data
        body = self._body
        by_angle = np.zeros((*usable.shape, model.nv, model.nv))
        by_load = np.zeros((*usable.shape, model.nv, len(self.load_indices)))
        foot_placements = [model.frames[frame].placement for frame in body.foot_frames]

        for at, q, v, a in self._states(moments, acceleration, mismatch, usable):
            for joint, placement, wrench in zip(body.foot_joints, foot_placements, wrenches[at], strict=True):
                self._external_forces[joint] = placement.act(pin.Force(wrench))
            by_angle[at] = pin.computeRNEADerivatives(model, data, q, v, a, self._external_forces)[0]
            pin.rnea(model, data, q, v, a)  # the regressors read its results
            by_load[at] = np.hstack([self._by_load(site) for site in self._sites])

        rows = self._pinocchio_rows
        return by_angle[..., rows, :][..., body.dofs], by_load[:, :, rows]

    def _by_load(self, site: _LoadSite) -> Array:
        """(V, K) the force's derivative in that site's load, in the motion that Pinocchio has last been given."""
        wrench = pin.jointBodyRegressor(self._model, self._data, site.joint) @ site.parameters_by_load
        return pin.getJointJacobian(self._model, self._data, site.joint, pin.LOCAL).T @ wrench

    def _states(
        self, moments: Moments, acceleration: Array, mismatch: Array, usable: Array
    ) -> Iterator[tuple[tuple[int, int], Array, Array, Array]]:
        """Yields each usable moment's index with Pinocchio's q, v and a. Meanwhile the model has that robot's loads."""
        q = self._body.coordinates(moments.position)
        v = np.zeros_like(acceleration)
        v[..., 3:6] = moments.angular_velocity
        v[..., self._body.dofs] = moments.velocity
        a = np.empty_like(acceleration)
        a[..., self._pinocchio_rows] = acceleration

        for row in np.flatnonzero(usable.any(axis=1)).tolist():
            self._put_on_loads(mismatch[row])
            for moment in np.flatnonzero(usable[row]).tolist():
                at = row, moment
                yield at, q[at], v[at], a[at]

    def _put_on_loads(self, mismatch: Array) -> None:
        """Gives the model the loads of one robot's (P,) mismatch."""
        for site in self._sites:
            parameters = site.unloaded_parameters + site.parameters_by_load @ mismatch[site.indices]
            self._model.inertias[site.joint] = pin.Inertia.FromDynamicParameters(parameters)
