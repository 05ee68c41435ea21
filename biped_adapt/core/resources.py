"""Where the shipped files and the user's own files are."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown

_PACKAGE = "biped_adapt"


@cache
def share_dir() -> Path:
    """The folder that holds `config/`, `urdf/` and `models/`, in a checkout or an installation."""
    import_root = Path(__file__).resolve().parents[2]
    for folder in _possible_share_dirs(import_root):
        if (folder / "config" / "robots").is_dir() and (folder / "package.xml").is_file():
            return folder.resolve()
    raise BipedAdaptError(
        f"cannot find share/{_PACKAGE} for the package in {import_root}; "
        "source the colcon workspace's setup file, or reinstall the package"
    )


def _possible_share_dirs(import_root: Path) -> Iterator[Path]:
    """For the package that was imported from `import_root`. No one library knows every kind of installation."""
    yield import_root  # a checkout, an editable install, or `colcon build --symlink-install`
    yield import_root / "share" / _PACKAGE  # `pip install --target`, which records the wrong place

    # A wheel: pip has recorded where it put each file.
    for distribution in metadata.distributions(name=_PACKAGE, path=[str(import_root)]):
        for file in distribution.files or ():
            if file.parts[-3:] == ("share", _PACKAGE, "package.xml"):
                yield Path(str(file.locate())).parent

    # A colcon workspace: the package is in ROS's index.
    try:
        from ament_index_python import PackageNotFoundError, get_package_share_directory
    except ImportError:
        return
    with suppress(PackageNotFoundError, OSError):  # the latter if no workspace is sourced
        yield Path(get_package_share_directory(_PACKAGE))


def user_dir() -> Path:
    """The folder for what the user trains. The installed package is never written to."""
    home = os.environ.get("BIPED_ADAPT_HOME")
    if home:
        return Path(home).expanduser()
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(data_home) / _PACKAGE


def looks_like_path(name: str) -> bool:
    return os.sep in name or name.lower().endswith((".yaml", ".yml"))


def shipped_configs(kind: str) -> dict[str, Path]:
    """The files under `config/<kind>s/`, by their names without the suffix."""
    return {path.stem: path for path in sorted((share_dir() / "config" / f"{kind}s").glob("*.yaml"))}


def find_config(kind: str, name: str | Path) -> Path:
    """Resolve a path, or the name of a shipped file under `config/<kind>s/`."""
    shipped = shipped_configs(kind)
    if isinstance(name, str) and name in shipped:
        return shipped[name]

    path = Path(name).expanduser()
    if path.is_file():
        return path.absolute()

    kind_in_words = kind.replace("_", " ")
    if looks_like_path(str(name)):
        raise FileError(path, f"no such {kind_in_words} file")
    raise BipedAdaptError(unknown(kind_in_words, str(name), shipped))


def resolve(path: str, source: Path) -> Path:
    """Expand `~` and `${VARIABLE}` in a path from the file `source`, relative to that file."""
    expanded = os.path.expandvars(path)
    if "${" in expanded:
        variable = expanded.split("${", 1)[1].split("}", 1)[0]
        raise FileError(source, f"'{path}' needs the environment variable {variable}, which is not set")
    # A relative value of a variable means what it does in the shell.
    base = Path.cwd() if path.startswith("$") else source.resolve().parent
    return (base / Path(expanded).expanduser()).resolve()
