"""Versioned files of plain arrays, replaced atomically. Nothing is ever unpickled."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError

_VERSION_KEY = "format_version"


class Arrays(dict[str, Array]):
    """The contents of one file. Asking for what it lacks is an error that names the file."""

    def __init__(self, path: Path, arrays: Mapping[str, Array]) -> None:
        super().__init__(arrays)
        self.path = path

    def __missing__(self, key: str) -> Array:
        raise FileError(self.path, f"has no array '{key}'")

    def shaped(self, key: str, shape: tuple[int, ...]) -> Array:
        """The array `key`, which must hold numbers and have this shape."""
        if self[key].shape != shape:
            raise FileError(self.path, f"'{key}' has shape {self[key].shape}, but this robot needs {shape}")
        if self[key].dtype.kind not in "fiu":
            raise FileError(self.path, f"'{key}' holds no numbers")
        return self[key]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is completely written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())  # or a power cut could leave the new name with no contents
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_arrays(path: Path, version: int, arrays: Mapping[str, Array]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as stream:  # given a name, NumPy would add a suffix
        # The version goes last, so that a damaged index which hides the last entries hides it too.
        np.savez_compressed(stream, **{**arrays, _VERSION_KEY: np.array(version)})  # type: ignore[arg-type]


def read_arrays(path: Path, version: int, oldest: int | None = None) -> Arrays:
    """Raises unless the file is intact, finite and of this `version`, or of one from `oldest` to that."""
    arrays = _load(path)

    found = arrays[_VERSION_KEY].tolist()
    if found not in range(oldest or version, version + 1):
        known = f"versions {oldest} to {version}" if oldest else f"version {version}"
        raise FileError(path, f"has format version {found}; this release reads {known}")

    for key, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise FileError(path, f"'{key}' holds non-finite values")
    return arrays


def _load(path: Path) -> Arrays:
    try:
        with path.open("rb") as stream:
            if not zipfile.is_zipfile(stream):
                raise FileError(path, "damaged, or not an .npz file")
            stream.seek(0)
            return Arrays(path, dict(np.load(stream, allow_pickle=False)))
    except OSError as error:
        raise FileError(path, error.strerror or error) from None
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(path, f"damaged: {error}") from None
