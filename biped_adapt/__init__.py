"""Online sim-to-real adaptation for learned biped walking policies."""

__version__ = "0.1.0"
