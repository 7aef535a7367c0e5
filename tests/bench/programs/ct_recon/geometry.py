"""Parallel-beam scan geometry. Lengths are in millimetres, angles in radians."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Grid:
    """A stack of slices with square pixels, centred on the rotation axis."""

    nx: int
    ny: int
    nz: int
    pixel: float

    @property
    def shape(self):
        return (self.nz, self.ny, self.nx)

    def centres(self):
        """Return the x and y of every pixel centre, each of shape (ny, nx)."""
        x = (np.arange(self.nx) - (self.nx - 1) / 2) * self.pixel
        y = (np.arange(self.ny) - (self.ny - 1) / 2) * self.pixel
        return np.meshgrid(x, y)


@dataclass(frozen=True)
class Detector:
    bins: int
    pitch: float
    shift: float = 0.0  # in bins; the axis rarely projects onto the exact middle

    @property
    def centre(self):
        return (self.bins - 1) / 2 + self.shift


@dataclass(frozen=True)
class Scan:
    grid: Grid
    detector: Detector
    angles: np.ndarray

    @property
    def views(self):
        return len(self.angles)

    @property
    def sinogram_shape(self):
        return (self.grid.nz, self.views, self.detector.bins)

    def subset(self, index, count):
        """Keep every count-th view, so that each subset still spans the half turn."""
        return replace(self, angles=self.angles[index::count])


def phantom(grid):
    """Return a body with two inserts that drift from slice to slice."""
    x, y = grid.centres()
    u, v = 2 * x / (grid.nx * grid.pixel), 2 * y / (grid.ny * grid.pixel)
    volume = np.zeros(grid.shape, dtype=np.float32)
    for z, image in enumerate(volume):
        drift = 0.2 * z / grid.nz
        image[np.hypot(u, v) < 0.9] = 1.0
        image[np.hypot(u - 0.35, v + drift) < 0.25] = 1.8
        image[np.hypot(u + 0.3 + drift, v - 0.2) < 0.2] = 0.3
    return volume
