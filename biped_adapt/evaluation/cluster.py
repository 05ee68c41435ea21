"""Runs jobs on a Dask cluster. Its workers need this package, and are sent the robot's files and models.

A job is pickled with a note in place of each profile and each folder of models, and the files behind those are
collected. A worker writes the files under a temporary root, and unpickles the job with its paths pointing there.
"""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.etree import ElementTree

from biped_adapt import __version__
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.robot.models import MANIFEST
from biped_adapt.robot.profile import Profile, ProfileFile
from biped_adapt.robot.spec import load_spec, mesh_path
from biped_adapt.robot.urdf import is_urdf, read_urdf

_CONNECT_TIMEOUT_S = 10
_FIRST_WORKER_TIMEOUT_S = 60

Files = dict[str, bytes]
"""Contents by path, without the leading slash, so that relative references hold under another root."""


def _key(path: Path) -> str:
    """Of that file in `Files`."""
    return os.path.abspath(path).lstrip(os.sep)  # noqa: PTH100, since links must stay as they are referred to


def _description_files(profile: Profile) -> Files:
    """What a simulation reads: the description, what it includes, and the meshes that count."""
    path = profile.description_path
    spec = load_spec(path, profile.file.fixed_joints, [foot.link for foot in profile.feet])
    meshes = [mesh_path(spec, mesh, path) for mesh in spec.meshes if mesh.file]
    files = {_key(mesh): mesh.read_bytes() for mesh in meshes}

    if is_urdf(path):
        files[_key(path)] = _self_contained_urdf(path)
    else:
        files |= {_key(source): source.read_bytes() for source in _mjcf_with_includes(path)}
    return files


def _self_contained_urdf(path: Path) -> bytes:
    """With any xacro expanded, and relative paths of meshes, so that a worker needs no ROS package."""
    robot = read_urdf(path, for_mujoco=True)
    for mesh in robot.iter("mesh"):
        mesh.set("filename", os.path.relpath(mesh.get("filename", ""), path.parent))
    return ElementTree.tostring(robot)


def _mjcf_with_includes(path: Path) -> list[Path]:
    sources = [path]
    for source in sources:  # which grows meanwhile
        for include in ElementTree.parse(source).iter("include"):
            for folder in (path.parent, source.parent):
                included = folder / include.get("file", "")
                if included.is_file() and included not in sources:
                    sources.append(included)
                    break
    return sources


class _FileReference(NamedTuple):
    """Where a profile names a file."""

    section: dict[str, Any]
    key: str
    suffix: str = ""  # what follows the path: a Python term's ":FUNCTION"


def _file_references(keys: dict[str, Any]) -> list[_FileReference]:
    """In the keys of a profile. The description is first."""
    policy = keys["policy"]
    networks = [policy, *policy.get("networks", {}).values()]

    references = [_FileReference(keys, "description")]
    references += [_FileReference(network, "file") for network in (*networks, *policy.get("switch", ()))]
    for network in networks:
        for term in network["observation"]:
            if term["term"] == "python":
                function = term["name"].rpartition(":")[2]
                references.append(_FileReference(term, "name", f":{function}"))
    return references


class _ProfileNote(NamedTuple):
    file_name: str
    keys: dict[str, Any]
    file_keys: list[str]  # in `Files`, one for each of its `_file_references`


class _Packer(pickle.Pickler):
    """Adds the files behind each profile and each folder of models in a job to `files`."""

    def __init__(self, stream: BytesIO, files: Files) -> None:
        super().__init__(stream)
        self._files = files

    def persistent_id(self, value: Any) -> _ProfileNote | str | None:
        """The note for a profile, the key of a folder of models, or None for what is pickled as usual."""
        if isinstance(value, Profile):
            return self._pack_profile(value)
        if isinstance(value, Path) and (value / MANIFEST).is_file():
            self._files |= {_key(path): path.read_bytes() for path in value.rglob("*") if path.is_file()}
            return _key(value)
        return None

    def _pack_profile(self, profile: Profile) -> _ProfileNote:
        keys = profile.file.model_dump(mode="json", exclude_unset=True) | {"models": None}
        paths = [
            profile.existing("named", section[key].removesuffix(suffix))
            for section, key, suffix in _file_references(keys)
        ]

        description, *others = paths
        if _key(description) not in self._files:
            self._files |= _description_files(profile)
        for path in others:
            for sibling in path.parent.iterdir():  # a network's weights may be in a file whose name extends its own
                if sibling.name.startswith(path.name) and sibling.is_file() and _key(sibling) not in self._files:
                    self._files[_key(sibling)] = sibling.read_bytes()
        return _ProfileNote(profile.path.name, keys, [_key(path) for path in paths])


class _Unpacker(pickle.Unpickler):
    """For files that have been written under `root`."""

    def __init__(self, stream: BytesIO, root: Path) -> None:
        super().__init__(stream)
        self._root = root

    def persistent_load(self, note: _ProfileNote | str) -> Profile | Path:
        if isinstance(note, str):
            return self._root / note

        for (section, key, suffix), file_key in zip(_file_references(note.keys), note.file_keys, strict=True):
            section[key] = f"{self._root / file_key}{suffix}"
        return Profile(self._root / note.file_name, ProfileFile.model_validate(note.keys))


def _run_packed(version: str, files: Files, job: bytes) -> Any:
    """Runs on a worker."""
    if version != __version__:
        raise BipedAdaptError(f"a worker has biped_adapt {__version__}, and this computer {version}")
    with TemporaryDirectory(prefix="biped_adapt-") as root:
        for place, content in files.items():
            Path(root, place).parent.mkdir(parents=True, exist_ok=True)
            Path(root, place).write_bytes(content)
        function, argument = _Unpacker(BytesIO(job), Path(root)).load()
        return function(argument)


class Cluster:
    """The scheduler reruns the jobs of a worker that is lost."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def run(self, function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
        files: Files = {}
        packed = [BytesIO() for _ in jobs]
        for stream, job in zip(packed, jobs, strict=True):
            _Packer(stream, files).dump((function, job))

        # The files are the result of a task, which unlike scattered data can be made again after a worker is lost.
        shared = self._client.submit(pickle.loads, pickle.dumps(files))
        futures = [self._client.submit(_run_packed, __version__, shared, job.getvalue(), pure=False) for job in packed]

        futures.reverse()  # each is dropped as it is read, which frees its result on the cluster
        while futures:
            try:
                result = futures.pop().result()
            except BipedAdaptError:
                raise
            except Exception as error:  # a worker's own, or Dask's for a lost scheduler or too many lost workers
                raise BipedAdaptError(f"the cluster failed: {type(error).__name__}: {error}") from None
            yield result


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise BipedAdaptError("--cluster needs Dask: install this package's [cluster] extra") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BipedAdaptError(f"no Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_TIMEOUT_S)
        except Exception:
            raise BipedAdaptError(f"the scheduler at {address} has no worker; start one with `dask worker`") from None
        yield Cluster(client)
