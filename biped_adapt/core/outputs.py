"""A command may rewrite its own earlier output, and nothing else.

An output is known by its first bytes, and not by its name or by a list of what was written. So it is still known
after a move or a copy, and when an earlier release wrote it.
"""

import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from biped_adapt.core.errors import FileError

PLOT_DPI = 110  # not Matplotlib's default, so that it marks a plot as one of ours
_HEAD_BYTES = 1 << 16  # how much of a file is matched against a signature
_INCH_M = 0.0254


def require_writable(folder: Path) -> Path:
    """Raise unless files can be made in this folder, which need not exist. Returns its nearest part that does."""
    absolute = folder.absolute()
    nearest = next(path for path in (absolute, *absolute.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise FileError(folder, f"cannot be written to: {nearest} is not a writable folder")
    return nearest


@dataclass(frozen=True)
class Output:
    """One kind of file that a command writes."""

    name: str
    """As it reads after "is no", such as `report`."""
    signature: bytes
    """A regular expression that matches the start of every such file. Its dot matches any byte."""

    def recognizes(self, path: Path) -> bool:
        """An empty file counts, since it holds nothing to lose."""
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
        return not head or re.match(self.signature, head, re.DOTALL) is not None

    def require_replaceable(self, path: Path, option: str = "--out") -> None:
        """Raise unless writing there can work and loses only a file of this kind. Call it before the slow work."""
        if path.is_dir():
            raise FileError(path, f"is a folder, where the {self.name} would go; choose another {option}")
        if os.path.lexists(path) and not self.recognizes(path):
            raise FileError(path, f"exists and is no {self.name}; move it, or choose another {option}")
        require_writable(path.parent)


def table(name: str, *first_columns: str) -> Output:
    """A CSV file whose header starts with these columns."""
    return Output(name, re.escape(",".join(first_columns).encode()) + rb"[,\r\n]")


def plot(name: str, *widths_px: int) -> Output:
    """A PNG that Matplotlib saved at `PLOT_DPI`, which is not its default, and with one of these widths if any."""
    any_width = b"|".join(re.escape(struct.pack(">I", pixels)) for pixels in widths_px)
    pixels_per_m = re.escape(struct.pack(">I", round(PLOT_DPI / _INCH_M)))

    # The first three chunks of the PNG, with whatever lies between them.
    size_chunk = rb"\x89PNG.{8}IHDR(?:" + any_width + rb")"
    software_chunk = rb".{,40}tEXtSoftware\x00Matplotlib"
    resolution_chunk = rb".{,200}pHYs" + pixels_per_m
    return Output(name, size_chunk + software_chunk + resolution_chunk)
