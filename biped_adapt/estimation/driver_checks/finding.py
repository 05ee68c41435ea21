"""The result of one check of a driver."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    """A word or two for what was checked."""
    verdict: Literal["ok", "note", "FAIL"]
    """A note is a doubt, or something that could not be seen."""
    detail: str
    """What was seen."""
    remedy: str = ""
    """What to do about it."""
