"""Three dimensions of the VAE's latent space, for people to look at."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.storage import read_arrays, write_arrays
from biped_adapt.robot.models import Models

_FILE = "latent_map.npz"
_VERSION = 1


@dataclass(frozen=True)
class LatentMap:
    """A point's direction is that of the latent along `axes`, and its distance from the origin is the deviation."""

    axes: Array  # (Z, 3)
    nominal: Array  # (N, 3) points of nominal walking

    @classmethod
    def load(cls, models: Models) -> "LatentMap":
        arrays = read_arrays(models.file(_FILE), _VERSION)
        return cls(arrays["axes"], arrays["nominal"])

    def save(self, folder: Path) -> None:
        write_arrays(folder / _FILE, _VERSION, {"axes": self.axes, "nominal": self.nominal})

    def place(self, latent: Array, deviation: Array) -> Array:
        """The (B, 3) points of (B, Z) latents with (B,) deviations."""
        direction = latent @ self.axes
        length = np.maximum(np.linalg.norm(direction, axis=1), 1e-9)
        return direction * (deviation / length)[:, None]
