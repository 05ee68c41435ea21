"""Where the shipped files and the user's own files are."""

import os
from functools import cache
from pathlib import Path

from biped_adapt.core.errors import BipedAdaptError, FileError, unknown


@cache
def share_dir() -> Path:
    """The folder that holds `config/`, `urdf/` and `models/`, in a checkout or an installation."""
    parents = Path(__file__).resolve().parents
    for folder in (parents[2], *(parent / "share" / "biped_adapt" for parent in parents[2:7])):
        if (folder / "config" / "robots").is_dir() and (folder / "package.xml").is_file():
            return folder
    raise BipedAdaptError(f"no share/biped_adapt folder above {parents[1]}; reinstall the package")


def user_dir() -> Path:
    """The folder for what the user trains. The installed package is never written to."""
    if home := os.environ.get("BIPED_ADAPT_HOME"):
        return Path(home).expanduser()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "biped_adapt"


def looks_like_path(name: str) -> bool:
    return os.sep in name or name.lower().endswith((".yaml", ".yml"))


def shipped_configs(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((share_dir() / "config" / f"{kind}s").glob("*.yaml"))}


def find_config(kind: str, name: str | Path) -> Path:
    """Resolve a path, or the name of a shipped file under `config/<kind>s/`."""
    shipped = shipped_configs(kind)
    kind = kind.replace("_", " ")
    if isinstance(name, str) and name in shipped:
        return shipped[name]
    path = Path(name).expanduser()
    if path.is_file():
        return path.absolute()
    if looks_like_path(str(name)):
        raise FileError(path, f"no such {kind} file")
    raise BipedAdaptError(unknown(kind, str(name), shipped))


def resolve(path: str, source: Path) -> Path:
    """Expand `~` and `${VARIABLE}` in a path from the file `source`, relative to that file."""
    expanded = os.path.expandvars(path)
    if "${" in expanded:
        variable = expanded.split("${", 1)[1].split("}", 1)[0]
        raise FileError(source, f"'{path}' needs the environment variable {variable}, which is not set")
    # A relative value of a variable means what it does in the shell.
    base = Path.cwd() if path.startswith("$") else source.resolve().parent
    return (base / Path(expanded).expanduser()).resolve()
