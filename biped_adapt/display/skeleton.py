"""The robot's links and joints in space, and its description for rviz2. Neither needs a mesh."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.robot.description import joint_of, load_model
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.urdf import is_urdf, urdf_text

_THINNEST_BOX_M = 0.02
_BASE = 1  # Pinocchio's index of the floating base's joint


@dataclass(frozen=True)
class Pose:
    """Rows of (x, y, z, qw, qx, qy, qz) in the base's frame."""

    joints: Array  # (J, 7) in the profile's order
    boxes: Array  # (J + 1, 7) the base first
    links: Array  # one per name in `Skeleton.links`


def _as_row(placement: pin.SE3) -> Array:
    return pin.SE3ToXYZQUAT(placement)[[0, 1, 2, 6, 3, 4, 5]]  # Pinocchio has the quaternion's w last


def _inertia_box(inertia: pin.Inertia) -> tuple[pin.SE3, Array]:
    """The pose and the edges of the uniform box that has this inertia.

    With the principal moments I and the mass m, the edge along axis i has the square 6 (I1 + I2 + I3 - 2 Ii) / m.
    """
    moments, axes = np.linalg.eigh(inertia.inertia)
    squared_edges = 6 * (moments.sum() - 2 * moments) / max(inertia.mass, 1e-9)
    edges = np.sqrt(np.maximum(squared_edges, _THINNEST_BOX_M**2))
    right_handed_axes = axes * np.sign(np.linalg.det(axes))
    return pin.SE3(right_handed_axes, np.array(inertia.lever)), edges


def _urdf_vector(values: Array) -> str:
    return " ".join(f"{value:.9g}" for value in values)


def _add_origin(parent: Element, placement: pin.SE3) -> None:
    rpy = pin.rpy.matrixToRpy(placement.rotation)
    SubElement(parent, "origin", xyz=_urdf_vector(placement.translation), rpy=_urdf_vector(rpy))


class Skeleton:
    """Each moving part is drawn as a box that has its inertia."""

    def __init__(self, profile: Profile) -> None:
        model = load_model(profile)
        self._profile = profile
        self._model = model
        self._data = model.createData()
        self._is_from_urdf = is_urdf(profile.description_path)
        self._joint_ids = [model.getJointId(name) for name in profile.joint_names]
        self._position_indices = [model.joints[joint].idx_q for joint in self._joint_ids]

        parts = [_BASE, *self._joint_ids]
        self._boxes = {joint: _inertia_box(model.inertias[joint]) for joint in parts}
        self.box_sizes = np.array([edges for _, edges in self._boxes.values()])
        """(J + 1, 3) in meters, the base first."""
        self.parents = np.array([parts.index(model.parents[joint]) for joint in self._joint_ids])
        """(J,) of each joint, counting the base as 0 and the joints from 1."""

        # For an MJCF, `urdf()` makes up one link for each joint.
        self._made_up_links = {joint: f"{model.names[joint]}_link" for joint in self._joint_ids}
        self._made_up_links[_BASE] = profile.file.base_link
        self._mounts = self._link_mounts()
        self.links = list(self._mounts)
        """The links of `urdf()` besides the base."""
        self.height = float(-self.pose(profile.default_pose).joints[:, 2].min())
        """Of the base above the lowest joint, in meters."""

    def _link_mounts(self) -> dict[str, tuple[int, pin.SE3]]:
        """For each link but the base: the joint that moves it, and its placement in that joint's frame."""
        if self._is_from_urdf:
            bodies = [frame for frame in self._model.frames if frame.type == pin.FrameType.BODY]
            mounts = {frame.name: (joint_of(frame), frame.placement) for frame in bodies}
        else:
            mounts = {name: (joint, pin.SE3.Identity()) for joint, name in self._made_up_links.items()}
        mounts.pop(self._profile.file.base_link, None)
        return mounts

    def pose(self, position: Array) -> Pose:
        """At these (J,) joint angles."""
        q = pin.neutral(self._model)
        q[self._position_indices] = position
        pin.forwardKinematics(self._model, self._data, q)
        placements = self._data.oMi
        return Pose(
            joints=np.array([_as_row(placements[joint]) for joint in self._joint_ids]),
            boxes=np.array([_as_row(placements[joint] * box) for joint, (box, _) in self._boxes.items()]),
            links=np.array([_as_row(placements[joint] * offset) for joint, offset in self._mounts.values()]),
        )

    def urdf(self) -> str:
        """The user's own file, or for MJCF one with a box for each moving part."""
        if self._is_from_urdf:
            return urdf_text(self._profile.description_path, self._profile.file.fixed_joints)

        robot = Element("robot", name=self._profile.name)
        angular_jacobian = pin.computeJointJacobians(self._model, self._data, pin.neutral(self._model))[3:]
        for joint, (box, edges) in self._boxes.items():
            link = SubElement(robot, "link", name=self._made_up_links[joint])
            visual = SubElement(link, "visual")
            _add_origin(visual, box)
            SubElement(SubElement(visual, "geometry"), "box", size=_urdf_vector(edges))
            if joint != _BASE:
                self._add_hinge(robot, joint, angular_jacobian)
        return tostring(robot, encoding="unicode")

    def _add_hinge(self, robot: Element, joint: int, angular_jacobian: Array) -> None:
        """A joint's column of the (3, nv) Jacobian is its axis, in the base's frame."""
        model = self._model
        hinge = SubElement(robot, "joint", name=model.names[joint], type="continuous")
        SubElement(hinge, "parent", link=self._made_up_links[model.parents[joint]])
        SubElement(hinge, "child", link=self._made_up_links[joint])
        _add_origin(hinge, model.jointPlacements[joint])
        axis = self._data.oMi[joint].rotation.T @ angular_jacobian[:, model.joints[joint].idx_v]
        SubElement(hinge, "axis", xyz=_urdf_vector(axis))
