"""The one array type of the signatures. A docstring or a comment gives each array's shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def norm(vectors: Array) -> Array:
    """The length along the last axis."""
    return np.sqrt(np.square(vectors).sum(axis=-1))
