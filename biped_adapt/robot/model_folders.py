"""Where a profile's models are, and the copies that are kept of those that get replaced."""

import shutil
import time
from pathlib import Path

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.resources import resolve, user_dir
from biped_adapt.robot.models import MANIFEST, misfit, read_manifest
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.profile_keys import former_keys, profile_key


def prepared_dir(profile: Profile) -> Path:
    """Where `prepare` writes by default."""
    return user_dir() / "models" / profile_key(profile)


def locate_models(profile: Profile, fingerprint: Array, part: str = "") -> Path:
    """The user's own models for this robot if there are any, or else the profile's. `part` is a subfolder.

    Those under a former key may be another robot's, so they count only if they fit this one.
    """
    own = prepared_dir(profile) / part
    if (own / MANIFEST).exists():
        return own
    for key in former_keys(profile):
        former = user_dir() / "models" / key / part
        if _fits(former, profile, fingerprint):
            return former

    if profile.file.models is None:
        return own
    return resolve(profile.file.models, profile.path) / part


def _fits(folder: Path, profile: Profile, fingerprint: Array) -> bool:
    try:
        manifest = read_manifest(folder / MANIFEST)
    except FileError:
        return False
    return not misfit(manifest, profile, fingerprint)


def model_files(folder: Path) -> list[Path]:
    """What the manifests in a folder and its subfolders list, relative to it. Each manifest comes after its files."""
    names: list[Path] = []
    for manifest in [*sorted(folder.glob(f"[!.]*/{MANIFEST}")), *folder.glob(MANIFEST)]:
        try:
            listed = list(read_manifest(manifest).sha256)
        except FileError:
            listed = []
        present = [path for path in sorted(manifest.parent.iterdir()) if path.name in listed]
        names += [path.relative_to(folder) for path in (*present, manifest)]
    return names


def copy_files(names: list[Path], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def new_kept_dir(profile: Profile, label: str) -> Path:
    """A new folder for models that are not in use. Nothing ever writes over or deletes one."""
    parent = user_dir() / "kept_models" / profile_key(profile)
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    folder = parent / name
    number = 0
    while folder.exists():
        number += 1
        folder = parent / f"{name}-{number}"
    folder.mkdir(parents=True)
    return folder
