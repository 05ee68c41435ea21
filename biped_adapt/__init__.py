"""Online sim-to-real adaptation for learned biped walking policies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from biped_adapt.adapter import Adapted, Adapter
    from biped_adapt.core.errors import BipedAdaptError

__version__ = "0.1.0"
__all__ = ["Adapted", "Adapter", "BipedAdaptError"]


def __getattr__(name: str) -> Any:
    """Imported on first use: a node must set NumPy's threads before anything loads it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("biped_adapt.adapter"), name)
