"""Reads URDF and xacro as people publish them, into one form that Pinocchio and MuJoCo both take."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from biped_adapt.core.errors import FileError, unknown
from biped_adapt.core.substitute import substituted

_MESH_TYPES = (".stl", ".obj", ".msh")  # that MuJoCo reads
_ANY_ANGLE_RAD = "12.5"  # about two turns: the limit that a continuous joint is given


def is_urdf(path: Path) -> bool:
    return path.suffix.lower() in (".urdf", ".xacro")


def _package_folders(package: str, source: Path) -> Iterator[Path]:
    """Where a ROS package may be, nearest to the file first. No ROS is needed."""
    for parent in source.parents:
        if parent.name == package:
            yield parent
        yield parent / package
        manifest = parent / "package.xml"
        if manifest.is_file() and f"<name>{package}</name>".encode() in manifest.read_bytes():
            yield parent

    for variable, subfolder in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
        for root in os.environ.get(variable, "").split(os.pathsep):
            if root:
                yield Path(root, subfolder, package)


def _expand_xacro(path: Path) -> Element:
    """xacro evaluates Python expressions from the file."""
    import xacro
    from xacro import substitution_args

    def find(package: str) -> str:
        for folder in _package_folders(package, path):
            if folder.is_dir():
                return str(folder)
        raise FileError(path, f"no package '{package}' above this file, in AMENT_PREFIX_PATH or in ROS_PACKAGE_PATH")

    try:
        with substituted(substitution_args, "_eval_find", find):  # which would ask ROS's index alone
            return ElementTree.fromstring(xacro.process_file(str(path)).toxml())
    except Exception as error:  # whatever an expression raises
        raise FileError(path, f"xacro: {error}") from None


def _find_mesh(written: str, source: Path) -> Path | None:
    if written.startswith("package://"):
        package, _, rest = written.removeprefix("package://").partition("/")
        folders = [*_package_folders(package, source), *source.parents[:3]]  # a package's folder is often renamed
    else:
        rest = written.removeprefix("file://")
        folders = [source.parent, source.parent / "meshes"]

    for folder in folders:
        for name in (rest, unquote(rest)):
            if (folder / name).is_file():
                return folder / name
    return None


def _free_the_base(robot: Element) -> None:
    """The stack adds the floating base, so a world link that only carries one is dropped."""
    for joint in robot.findall("joint[@type='floating']"):
        world_links = {parent.get("link") for parent in joint.findall("parent")}
        robot.remove(joint)
        for link in robot.findall("link"):
            if link.get("name") in world_links:
                robot.remove(link)


def _fix_joints(robot: Element, names: Collection[str], source: Path) -> None:
    joints = {joint.get("name", ""): joint for joint in robot.findall("joint")}
    for name in names:
        if name not in joints:
            raise FileError(source, unknown("joint", name, joints))
        joints[name].set("type", "fixed")


def _limit_continuous_joints(robot: Element) -> None:
    """Pinocchio would give a continuous joint two coordinates, and a revolute one has only its angle."""
    for joint in robot.findall("joint[@type='continuous']"):
        joint.set("type", "revolute")
        limit = joint.find("limit")
        if limit is None:
            limit = ElementTree.SubElement(joint, "limit")
        limit.attrib = {"effort": "0", "velocity": "0"} | limit.attrib  # which URDF requires
        limit.set("lower", f"-{_ANY_ANGLE_RAD}")
        limit.set("upper", _ANY_ANGLE_RAD)


def _resolve_meshes(robot: Element, source: Path, for_mujoco: bool) -> None:
    """Makes their paths absolute. A shape whose mesh is missing, or that MuJoCo could not read, is left out."""
    for link in robot.findall("link"):
        for shape in list(link):
            mesh = shape.find("geometry/mesh")
            if mesh is None:
                continue
            found = _find_mesh(mesh.get("filename", ""), source)
            if found is None or (for_mujoco and found.suffix.lower() not in _MESH_TYPES):
                link.remove(shape)
            elif for_mujoco:
                mesh.set("filename", str(found.resolve()))
            else:
                mesh.set("filename", found.resolve().as_uri())

    if for_mujoco:
        for compiler in robot.findall("mujoco/compiler"):
            compiler.attrib.pop("meshdir", None)
            compiler.set("strippath", "false")


def read_urdf(path: Path, fixed_joints: Collection[str] = (), for_mujoco: bool = False) -> Element:
    """The robot's element, with any xacro expanded, no floating or continuous joint, and absolute paths of meshes."""
    try:
        robot = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError) as error:
        raise FileError(path, error) from None
    if path.suffix.lower() == ".xacro" or any("xacro" in element.tag for element in robot.iter()):
        robot = _expand_xacro(path)

    _free_the_base(robot)
    _fix_joints(robot, fixed_joints, path)
    _limit_continuous_joints(robot)
    _resolve_meshes(robot, path, for_mujoco)
    return robot


def urdf_text(path: Path, fixed_joints: Collection[str] = (), for_mujoco: bool = False) -> str:
    return ElementTree.tostring(read_urdf(path, fixed_joints, for_mujoco), encoding="unicode")
