"""A description as a MuJoCo spec, without the meshes that walking does not need."""

from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

import mujoco

from biped_adapt.core.errors import FileError, unknown
from biped_adapt.robot.urdf import is_urdf, urdf_text

_HULL_POINTS = 48
_RETIRED = {"flag": ("sensornoise",), "option": ("collision", "mpr_iterations", "mpr_tolerance", "apirate")}


def collides(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> bool:
    paired = any(geom.name in (pair.geomname1, pair.geomname2) for pair in spec.pairs)
    return bool(geom.contype or geom.conaffinity or paired)


def mesh_path(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh, source: Path) -> Path:
    return source.parent / spec.meshdir / (Path(mesh.file).name if spec.strippath else mesh.file)


def _thin_out(spec: mujoco.MjSpec, source: Path, solid: Collection[str] | None, painted: bool) -> None:
    """Meshes from files make a model slow to load, copy and collide."""
    files = {mesh.name or Path(mesh.file).stem: mesh for mesh in spec.meshes if mesh.file}
    used = set()
    for geom in [geom for geom in spec.geoms if geom.meshname in files]:
        body = geom.parent
        path = mesh_path(spec, files[geom.meshname], source)
        touches = collides(spec, geom)
        weighs = not (body.explicitinertial or geom.mass == 0 or geom.density == 0 or body == spec.worldbody)
        needed = touches and (solid is None or body.name in solid)
        if not path.is_file() and (weighs or (needed and solid is not None)):
            raise FileError(path, f"no such mesh, and '{body.name}' needs it for its {'mass' if weighs else 'contact'}")
        if not needed:
            geom.contype = geom.conaffinity = 0
            for pair in [pair for pair in spec.pairs if geom.name in (pair.geomname1, pair.geomname2)]:
                spec.delete(pair)
        if path.is_file() and (weighs or needed or painted):
            files[geom.meshname].maxhullvert = _HULL_POINTS
            used.add(geom.meshname)
        else:
            spec.delete(geom)
    for name in files.keys() - used:
        spec.delete(files[name])
    if pictures := [texture for texture in spec.textures if texture.file]:
        for material in spec.materials:
            material.textures = [""] * len(material.textures)
        for texture in pictures:
            spec.delete(texture)


def _read_mjcf(path: Path) -> mujoco.MjSpec:
    """Also one for an older MuJoCo, with settings that are gone or a base that floats on several joints."""
    try:
        spec = mujoco.MjSpec.from_file(str(path))
    except ValueError as error:
        if not any(f"'{name}'" in str(error) for names in _RETIRED.values() for name in names):
            raise
        root = ElementTree.parse(path).getroot()
        for element in root.iter():
            element.attrib = {key: text for key, text in element.items() if key not in _RETIRED.get(element.tag, ())}
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
        spec.modelfiledir = f"{path.absolute().parent}/"
    for base in spec.worldbody.bodies:
        if sum(3 if joint.type == mujoco.mjtJoint.mjJNT_BALL else 1 for joint in base.joints) == 6:
            for joint in list(base.joints):
                spec.delete(joint)
            base.add_freejoint()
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
        if is_urdf(path):
            spec = mujoco.MjSpec.from_string(urdf_text(path, fixed_joints, for_mujoco=True))
            spec.compiler.fusestatic = spec.strippath = False
        else:
            spec = _read_mjcf(path)
            joints = {joint.name: joint for joint in spec.joints}
            for name in fixed_joints:
                if name not in joints:
                    raise FileError(path, unknown("joint", name, joints))
                spec.delete(joints[name])
        for leftover in () if whole else (*spec.keys, *spec.sensors):
            spec.delete(leftover)
        for actuator in [actuator for actuator in spec.actuators if actuator.target in fixed_joints]:
            spec.delete(actuator)
        _thin_out(spec, path, solid, painted)
    except ValueError as error:
        raise FileError(path, error) from None
    return spec


def compiled(spec: mujoco.MjSpec, path: Path) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise FileError(path, error) from None
