"""The one way in which the stack reaches into another library. `setup.py` pins each, and a test holds it to its use."""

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
