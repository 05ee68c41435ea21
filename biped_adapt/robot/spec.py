"""A description as a MuJoCo spec, without the meshes that walking does not need."""

from collections.abc import Collection
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

import mujoco

from biped_adapt.core.errors import FileError, unknown
from biped_adapt.robot.urdf import is_urdf, urdf_text

_HULL_POINTS = 48  # at most, in a mesh's convex hull, which keeps collisions quick
# By XML element, the attributes that earlier versions of MuJoCo had, and that it now refuses.
_RETIRED = {"flag": ("sensornoise",), "option": ("collision", "mpr_iterations", "mpr_tolerance", "apirate")}


def collides(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> bool:
    paired = any(geom.name in (pair.geomname1, pair.geomname2) for pair in spec.pairs)
    return bool(geom.contype or geom.conaffinity or paired)


def mesh_path(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh, source: Path) -> Path:
    return source.parent / spec.meshdir / (Path(mesh.file).name if spec.strippath else mesh.file)


def _drop_unneeded_meshes(spec: mujoco.MjSpec, source: Path, solid: Collection[str] | None, painted: bool) -> None:
    """Meshes from files make a model slow to load, copy and collide. Keeps those that give a mass or a contact."""
    meshes = {mesh.name or Path(mesh.file).stem: mesh for mesh in spec.meshes if mesh.file}
    kept = set()
    for geom in [geom for geom in spec.geoms if geom.meshname in meshes]:
        link = geom.parent.name
        path = mesh_path(spec, meshes[geom.meshname], source)
        gives_mass = _gives_mass(spec, geom)
        gives_contact = collides(spec, geom) and (solid is None or link in solid)

        if not path.is_file():
            if gives_mass:
                raise FileError(path, f"no such mesh, and '{link}' needs it for its mass")
            if gives_contact and solid is not None:
                raise FileError(path, f"no such mesh, and '{link}' needs it for its contact")

        if not gives_contact:
            _disable_contact(spec, geom)
        if path.is_file() and (gives_mass or gives_contact or painted):
            meshes[geom.meshname].maxhullvert = _HULL_POINTS
            kept.add(geom.meshname)
        else:
            spec.delete(geom)

    for name in meshes.keys() - kept:
        spec.delete(meshes[name])


def _gives_mass(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> bool:
    """Whether MuJoCo works out the mass of its link from this shape."""
    link = geom.parent
    is_massless = geom.mass == 0 or geom.density == 0
    return not (link.explicitinertial or is_massless or link == spec.worldbody)


def _disable_contact(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> None:
    geom.contype = 0
    geom.conaffinity = 0
    for pair in list(spec.pairs):
        if geom.name in (pair.geomname1, pair.geomname2):
            spec.delete(pair)


def _drop_texture_files(spec: mujoco.MjSpec) -> None:
    from_files = [texture for texture in spec.textures if texture.file]
    if not from_files:
        return
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for texture in from_files:
        spec.delete(texture)


def _parse_mjcf(path: Path) -> mujoco.MjSpec:
    """Also one that was written for an older MuJoCo, with attributes that are gone."""
    try:
        return mujoco.MjSpec.from_file(str(path))
    except ValueError as error:
        retired = chain.from_iterable(_RETIRED.values())
        if not any(f"'{name}'" in str(error) for name in retired):
            raise

    root = ElementTree.parse(path).getroot()
    for element in root.iter():
        for name in _RETIRED.get(element.tag, ()):
            element.attrib.pop(name, None)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    spec.modelfiledir = f"{path.absolute().parent}/"
    return spec


def _use_free_joints(spec: mujoco.MjSpec) -> None:
    """A base that floats on several joints, such as three slides and a ball, gets one free joint instead."""
    for base in spec.worldbody.bodies:
        degrees_of_freedom = sum(3 if joint.type == mujoco.mjtJoint.mjJNT_BALL else 1 for joint in base.joints)
        if degrees_of_freedom == 6:
            for joint in list(base.joints):
                spec.delete(joint)
            base.add_freejoint()


def _read_mjcf(path: Path, fixed_joints: Collection[str]) -> mujoco.MjSpec:
    spec = _parse_mjcf(path)
    _use_free_joints(spec)

    joints = {joint.name: joint for joint in spec.joints}
    for name in fixed_joints:
        if name not in joints:
            raise FileError(path, unknown("joint", name, joints))
        spec.delete(joints[name])
    return spec


def _read_urdf(path: Path, fixed_joints: Collection[str]) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_string(urdf_text(path, fixed_joints, for_mujoco=True))
    spec.compiler.fusestatic = False  # a profile may name a link on a fixed joint
    spec.strippath = False  # the meshes' paths are absolute
    return spec


def load_spec(
    path: Path,
    fixed_joints: Collection[str] = (),
    solid: Collection[str] | None = (),
    painted: bool = False,
    whole: bool = False,
) -> mujoco.MjSpec:
    """Only the links in `solid`, or all for None, keep collision meshes.

    `painted` keeps what a viewer shows, and `whole` the keyframes and sensors, for reading and not for compiling.
    """
    try:
        spec = _read_urdf(path, fixed_joints) if is_urdf(path) else _read_mjcf(path, fixed_joints)
        if not whole:
            for element in (*spec.keys, *spec.sensors):
                spec.delete(element)
        for actuator in list(spec.actuators):
            if actuator.target in fixed_joints:
                spec.delete(actuator)
        _drop_unneeded_meshes(spec, path, solid, painted)
        _drop_texture_files(spec)
    except ValueError as error:
        raise FileError(path, error) from None
    return spec


def compiled(spec: mujoco.MjSpec, path: Path) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise FileError(path, error) from None
