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
_ANY_ANGLE = "12.5"


def is_urdf(path: Path) -> bool:
    return path.suffix.lower() in (".urdf", ".xacro")


def _package_folders(package: str, source: Path) -> Iterator[Path]:
    """Where a ROS package may be, nearest to the file first. No ROS is needed."""
    for parent in source.parents:
        yield from (parent, parent / package) if parent.name == package else (parent / package,)
        if (
            manifest := parent / "package.xml"
        ).is_file() and f"<name>{package}</name>".encode() in manifest.read_bytes():
            yield parent
    for variable, below in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
        yield from (Path(root, below, package) for root in os.environ.get(variable, "").split(os.pathsep) if root)


def _expand(path: Path) -> Element:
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
    candidates = (folder / name for folder in folders for name in (rest, unquote(rest)))
    return next((path for path in candidates if path.is_file()), None)


def _free_the_base(robot: Element) -> None:
    """The stack adds the floating base, so a world link that only carries one is dropped."""
    for joint in robot.findall("joint[@type='floating']"):
        world = {parent.get("link") for parent in joint.findall("parent")}
        for element in (joint, *(link for link in robot.findall("link") if link.get("name") in world)):
            robot.remove(element)


def read_urdf(path: Path, fixed_joints: Collection[str] = (), for_mujoco: bool = False) -> Element:
    """With absolute paths of meshes. A shape whose mesh is missing, or that MuJoCo could not read, is left out."""
    try:
        robot = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError) as error:
        raise FileError(path, error) from None
    if path.suffix.lower() == ".xacro" or any("xacro" in element.tag for element in robot.iter()):
        robot = _expand(path)
    _free_the_base(robot)
    joints = {joint.get("name", ""): joint for joint in robot.findall("joint")}
    for name in fixed_joints:
        if name not in joints:
            raise FileError(path, unknown("joint", name, joints))
        joints[name].set("type", "fixed")
    for joint in robot.findall("joint[@type='continuous']"):
        limit = joint.find("limit") if joint.find("limit") is not None else ElementTree.SubElement(joint, "limit")
        assert limit is not None
        limit.attrib = {"effort": "0", "velocity": "0", **limit.attrib, "lower": f"-{_ANY_ANGLE}", "upper": _ANY_ANGLE}
        joint.set("type", "revolute")
    for link in robot.findall("link"):
        for shape in list(link):
            if (mesh := shape.find("geometry/mesh")) is not None:
                found = _find_mesh(mesh.get("filename", ""), path)
                if found is None or (for_mujoco and found.suffix.lower() not in _MESH_TYPES):
                    link.remove(shape)
                else:
                    mesh.set("filename", str(found.resolve()) if for_mujoco else found.resolve().as_uri())
    if for_mujoco:
        for compiler in robot.findall("mujoco/compiler"):
            compiler.attrib.pop("meshdir", None)
            compiler.set("strippath", "false")
    return robot


def urdf_text(path: Path, fixed_joints: Collection[str] = (), for_mujoco: bool = False) -> str:
    return ElementTree.tostring(read_urdf(path, fixed_joints, for_mujoco), encoding="unicode")
