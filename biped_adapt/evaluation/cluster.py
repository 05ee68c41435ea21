"""Runs jobs on a Dask cluster. Its workers need this package, and are sent the robot's files and models."""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

from biped_adapt import __version__
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.robot.models import MANIFEST
from biped_adapt.robot.profile import Profile, ProfileFile
from biped_adapt.robot.spec import load_spec, mesh_path
from biped_adapt.robot.urdf import is_urdf, read_urdf

_CONNECT_S = 10
_FIRST_WORKER_S = 60
Files = dict[str, bytes]
"""Contents by path, without the leading slash, so that relative references hold under another root."""


def _place(path: Path) -> str:
    return os.path.abspath(path).lstrip(os.sep)  # noqa: PTH100, since links must stay as they are referred to


def _description_files(profile: Profile) -> Files:
    """What a simulation reads: the description, what it includes, and the meshes that count."""
    path = profile.description_path
    fixed = profile.file.fixed_joints
    spec = load_spec(path, fixed, [foot.link for foot in profile.feet])
    needed = [mesh_path(spec, mesh, path) for mesh in spec.meshes if mesh.file]
    if is_urdf(path):
        robot = read_urdf(path, for_mujoco=True)
        for mesh in robot.iter("mesh"):
            mesh.set("filename", os.path.relpath(mesh.get("filename", ""), path.parent))
        return {_place(mesh): mesh.read_bytes() for mesh in needed} | {_place(path): ElementTree.tostring(robot)}
    sources = [path]
    for source in sources:
        for include in ElementTree.parse(source).iter("include"):
            places = (folder / include.get("file", "") for folder in (path.parent, source.parent))
            sources += [place for place in places if place.is_file() and place not in sources][:1]
    return {_place(each): each.read_bytes() for each in (*needed, *sources)}


def _named(keys: dict[str, Any]) -> list[tuple[dict[str, Any], str, str]]:
    """Where a profile names a file: the mapping, the key, and what follows the path. The description is first."""
    networks = [keys["policy"], *keys["policy"].get("networks", {}).values()]
    code = [term for network in networks for term in network["observation"] if term["term"] == "python"]
    return [
        (keys, "description", ""),
        *((network, "file", "") for network in (*networks, *keys["policy"].get("switch", ()))),
        *((term, "name", ":" + term["name"].rpartition(":")[2]) for term in code),
    ]


class _Packer(pickle.Pickler):
    """Notes the files behind each profile and models folder in a job."""

    def __init__(self, stream: BytesIO, files: Files) -> None:
        super().__init__(stream)
        self._files = files

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Profile):
            keys = value.file.model_dump(mode="json", exclude_unset=True) | {"models": None}
            paths = [value.existing("named", holder[key].removesuffix(rest)) for holder, key, rest in _named(keys)]
            if _place(paths[0]) not in self._files:
                self._files |= _description_files(value)
            for path in paths[1:]:  # with a network's weights, if they are beside it
                beside = [each for each in path.parent.iterdir() if each.name.startswith(path.name) and each.is_file()]
                self._files |= {_place(each): each.read_bytes() for each in beside if _place(each) not in self._files}
            return value.path.name, keys, [_place(path) for path in paths]
        if isinstance(value, Path) and (value / MANIFEST).is_file():
            self._files |= {_place(path): path.read_bytes() for path in value.rglob("*") if path.is_file()}
            return (_place(value),)
        return None


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: BytesIO, root: Path) -> None:
        super().__init__(stream)
        self._root = root

    def persistent_load(self, note: Any) -> Any:
        if len(note) == 1:
            return self._root / note[0]
        name, keys, places = note
        for (holder, key, rest), place in zip(_named(keys), places, strict=True):
            holder[key] = f"{self._root / place}{rest}"
        return Profile(self._root / name, ProfileFile.model_validate(keys))


def _run_packed(version: str, files: Files, job: bytes) -> Any:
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
        shared = self._client.submit(pickle.loads, pickle.dumps(files))  # scattered data could not be made again
        futures = [self._client.submit(_run_packed, __version__, shared, job.getvalue(), pure=False) for job in packed]
        futures.reverse()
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
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BipedAdaptError(f"no Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except Exception:
            raise BipedAdaptError(f"the scheduler at {address} has no worker; start one with `dask worker`") from None
        yield Cluster(client)
