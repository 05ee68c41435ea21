"""The name under which a profile's models and saved state are kept in the user's folder."""

import hashlib
import os
import re
from pathlib import Path

from biped_adapt.core.older_formats import first_release_keys
from biped_adapt.core.resources import shipped_configs, user_dir
from biped_adapt.robot.profile import Profile

_LONGEST_LABEL = 40  # characters, so that a key fits a file name in any script
_DIGEST_DIGITS = 10  # hexadecimal


def profile_key(profile: Profile) -> str:
    """One safe file name for each profile file. Editing the file does not change it.

    A shipped profile goes by its name, wherever the package is installed. Any other also has a digest of its real
    path, because two robots' profiles often have the same file name.
    """
    path = profile.path.resolve()
    shipped = shipped_configs("robot").get(path.stem)
    if shipped is not None and shipped.resolve() == path:
        return path.stem
    return _key_of(path)


def _key_of(path: Path) -> str:
    label = re.sub(r"\W", "_", path.stem)[:_LONGEST_LABEL]
    return f"{label}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:_DIGEST_DIGITS]}"


def _links_dir() -> Path:
    return user_dir() / "profiles"


def register(profile: Profile) -> None:
    """Link the key to its file, before storing anything under it. A broken link later shows that the file has moved."""
    path = profile.path.resolve()
    link = _links_dir() / profile_key(profile)
    if link.name == _key_of(path) and not link.is_symlink():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)


def former_keys(profile: Profile) -> list[str]:
    """Keys that may have been this profile's, the likeliest first. Check that what is stored there fits the robot.

    They are those of profiles with this file name that are no longer where they were, and then the first release's.
    """
    name = profile.path.resolve().name
    links = [link for link in _links_dir().glob("*") if link.is_symlink()]
    moved = [link for link in links if not link.exists() and link.readlink().name == name]
    moved.sort(key=lambda link: link.lstat().st_mtime, reverse=True)
    return [link.name for link in moved] + first_release_keys(profile.name, profile_key(profile))
