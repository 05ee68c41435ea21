"""The errors that a user can cause, and fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class BipedAdaptError(Exception):
    """Base of every expected failure. Its message is one line that names the cause."""

    def __str__(self) -> str:
        return " ".join(super().__str__().split())


class FileError(BipedAdaptError):
    """A file is missing or broken."""

    def __init__(self, path: Path | str, cause: object) -> None:
        super().__init__(path, str(cause))

    def __str__(self) -> str:
        return f"{self.args[0]}: {' '.join(self.args[1].split())}"


class BadMessage(BipedAdaptError):
    """A message that must not be used."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is unknown, with the nearest valid name or else all of them."""
    names = list(valid)
    nearest = get_close_matches(name, names, n=1, cutoff=0.75)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"valid: {', '.join(names)}"
    return f"unknown {kind} '{name}'; {hint if names else 'there are none'}"
