"""Guards the files that an import writes: a profile holds answers and edits that exist nowhere else."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import Output

IMPORTED_PROFILE = Output("imported profile", rb"(?:\xef\xbb\xbf)?# Imported from ")


def require_replaceable(profile: Path, converted: Collection[Path], inputs: Collection[Path], force: bool) -> None:
    """Raises unless the profile and the `converted` networks can be written without a loss.

    `force` allows replacing an earlier import, with the networks that it converted, and nothing else.
    """
    if profile.suffix.lower() not in (".yaml", ".yml"):
        raise FileError(profile, "--out must be a .yaml file")
    resolved_inputs = [path.resolve() for path in inputs]
    for path in (profile, *converted):
        if path.resolve() in resolved_inputs:
            raise FileError(path, "is one of the inputs; choose another --out")

    IMPORTED_PROFILE.require_replaceable(profile)
    if profile.exists() and not force:
        raise FileError(profile, "exists already; edit it, or import again with --force, which keeps a copy")

    earlier_profile = profile.read_text(encoding="utf-8", errors="replace") if profile.exists() else ""
    for path in converted:
        is_from_earlier_import = path.is_file() and path.name in earlier_profile
        if os.path.lexists(path) and not is_from_earlier_import:
            raise FileError(path, "exists where the converted policy would go; move it, or choose another --out")


def keep_copy(path: Path, replacement: Path) -> Path | None:
    """Copy `path` to the first free `NAME.1.bak`, `NAME.2.bak` and so on, if replacing it would lose anything."""
    if not path.exists() or filecmp.cmp(path, replacement, shallow=False):
        return None
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    shutil.copy2(path, copy)
    return copy
