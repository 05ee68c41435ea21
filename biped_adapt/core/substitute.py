"""Replaces a name inside another library for a while. `setup.py` pins each such library, and a test covers the use."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def substituted(module: ModuleType, name: str, stand_in: object) -> Iterator[None]:
    """Raises if the module no longer has that name."""
    original = getattr(module, name)
    setattr(module, name, stand_in)
    try:
        yield
    finally:
        setattr(module, name, original)
