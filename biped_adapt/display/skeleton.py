"""The robot's links and joints in space, and its description for rviz2. Neither needs a mesh."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pinocchio as pin

from biped_adapt.core.arrays import Array
from biped_adapt.robot.description import joint_of, load_model
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.urdf import is_urdf, urdf_text

_THINNEST_M = 0.02


@dataclass(frozen=True)
class Pose:
    """Rows of (x, y, z, qw, qx, qy, qz) in the base's frame."""

    joints: Array  # (J, 7) in the profile's order
    boxes: Array  # (J + 1, 7) the base first
    links: Array  # one per name in `Skeleton.links`


def _row(placement: pin.SE3) -> Array:
    return pin.SE3ToXYZQUAT(placement)[[0, 1, 2, 6, 3, 4, 5]]


def _box(inertia: pin.Inertia) -> tuple[pin.SE3, Array]:
    """The pose and edges of the uniform box that has this inertia."""
    moments, axes = np.linalg.eigh(inertia.inertia)
    edges = np.sqrt(np.maximum(6 * (moments.sum() - 2 * moments) / max(inertia.mass, 1e-9), _THINNEST_M**2))
    return pin.SE3(axes * np.sign(np.linalg.det(axes)), np.array(inertia.lever)), edges


def _words(values: Array) -> str:
    return " ".join(f"{value:.9g}" for value in values)


def _origin(parent: Element, placement: pin.SE3) -> None:
    SubElement(parent, "origin", xyz=_words(placement.translation), rpy=_words(pin.rpy.matrixToRpy(placement.rotation)))


class Skeleton:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._model = load_model(profile)
        model = self._model
        self._data = self._model.createData()
        self._joints = [model.getJointId(name) for name in profile.joint_names]
        self._q = [model.joints[joint].idx_q for joint in self._joints]
        self._boxes = {joint: _box(model.inertias[joint]) for joint in (1, *self._joints)}
        self.box_sizes = np.array([edges for _, edges in self._boxes.values()])
        self.parents = np.array([list(self._boxes).index(model.parents[joint]) for joint in self._joints])
        """Of each joint, counting the base as 0 and the joints from 1."""
        bodies = [frame for frame in model.frames if frame.type == pin.FrameType.BODY]
        self._from_urdf = is_urdf(profile.description_path)
        self._names = {joint: f"{model.names[joint]}_link" for joint in self._joints} | {1: profile.file.base_link}
        if self._from_urdf:
            mounts = {frame.name: (joint_of(frame), frame.placement) for frame in bodies}
        else:
            mounts = {name: (joint, pin.SE3.Identity()) for joint, name in self._names.items()}
        self._mounts = {name: mount for name, mount in mounts.items() if name != profile.file.base_link}
        self.links = list(self._mounts)
        """The links of `urdf()` besides the base."""
        self.height = float(-self.pose(profile.default_pose).joints[:, 2].min())
        """Of the base above the lowest joint."""

    def pose(self, position: Array) -> Pose:
        q = pin.neutral(self._model)
        q[self._q] = position
        pin.forwardKinematics(self._model, self._data, q)
        placed = self._data.oMi
        return Pose(
            np.array([_row(placed[joint]) for joint in self._joints]),
            np.array([_row(placed[joint] * box) for joint, (box, _) in self._boxes.items()]),
            np.array([_row(placed[joint] * offset) for joint, offset in self._mounts.values()]),
        )

    def urdf(self) -> str:
        """The user's own file, or for MJCF one with a box for each moving part."""
        if self._from_urdf:
            return urdf_text(self._profile.description_path, self._profile.file.fixed_joints)
        model = self._model
        robot = Element("robot", name=self._profile.name)
        axes = pin.computeJointJacobians(model, self._data, pin.neutral(model))[3:]
        for joint, (box, edges) in self._boxes.items():
            visual = SubElement(SubElement(robot, "link", name=self._names[joint]), "visual")
            _origin(visual, box)
            SubElement(SubElement(visual, "geometry"), "box", size=_words(edges))
            if joint > 1:
                hinge = SubElement(robot, "joint", name=model.names[joint], type="continuous")
                SubElement(hinge, "parent", link=self._names[model.parents[joint]])
                SubElement(hinge, "child", link=self._names[joint])
                _origin(hinge, model.jointPlacements[joint])
                axis = self._data.oMi[joint].rotation.T @ axes[:, model.joints[joint].idx_v]
                SubElement(hinge, "axis", xyz=_words(axis))
        return tostring(robot, encoding="unicode")
