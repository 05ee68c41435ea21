"""The errors that a user can cause, and fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_LEAST_SIMILARITY = 0.75  # from 0 to 1, at which a valid name is suggested for a misspelled one


class BipedAdaptError(Exception):
    """Base of every expected failure. Its message is one line that names the cause."""

    def __str__(self) -> str:
        return " ".join(super().__str__().split())


class FileError(BipedAdaptError):
    """A file is missing or broken."""

    def __init__(self, path: Path | str, cause: object) -> None:
        super().__init__(path, str(cause))

    def __str__(self) -> str:
        path, cause = self.args
        return f"{path}: {' '.join(cause.split())}"


class BadMessage(BipedAdaptError):
    """A message that must not be used."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """The text of an error for an unknown name. It gives the nearest valid name, or else all of them."""
    names = list(valid)
    nearest = get_close_matches(name, names, n=1, cutoff=_LEAST_SIMILARITY)
    if nearest:
        hint = f"did you mean '{nearest[0]}'?"
    elif names:
        hint = f"valid: {', '.join(names)}"
    else:
        hint = "there are none"
    return f"unknown {kind} '{name}'; {hint}"
