"""The projection operator, its transpose and filtered back projection."""

import cuda_sources
import cupy as cp
import numpy as np

TILE = (16, 8, 1)
FILTER_THREADS = 64


def tiles_covering(shape):
    """Return the launch grid with a thread for each element of a three-dimensional array."""
    depth, height, width = shape
    return ((width + TILE[0] - 1) // TILE[0], (height + TILE[1] - 1) // TILE[1], depth)


def int32s(*values):
    # A plain Python int would reach the kernel as a 64-bit value.
    return tuple(np.int32(value) for value in values)


def ramp_taps(scan):
    """Return the ramp filter, scaled so that back projection yields attenuation.

    It is sampled in space: sampling it in frequency would shift the mean of the image.
    """
    radius = scan.detector.bins - 1
    lags = np.arange(-radius, radius + 1)
    odd = lags % 2 == 1
    taps = np.zeros(lags.size)
    taps[odd] = -1 / (np.pi * lags[odd]) ** 2
    taps[radius] = 0.25
    return taps * np.pi / (scan.views * scan.grid.pixel**2)


class Projector:
    def __init__(self, scan):
        self.scan = scan
        grid, detector = scan.grid, scan.detector
        directions = np.column_stack([np.cos(scan.angles), np.sin(scan.angles)])
        self._directions = cp.asarray(directions.astype(np.float32))
        sizes = int32s(grid.nx, grid.ny, scan.views, detector.bins)
        self._layout = (*sizes, *np.float32([grid.pixel, detector.pitch, detector.centre]))

    def forward(self, volume):
        sinogram = cp.empty((volume.shape[0], self.scan.views, self.scan.detector.bins), dtype=np.float32)
        args = (volume, self._directions, sinogram, *self._layout)
        cuda_sources.forward_project(tiles_covering(sinogram.shape), TILE, args)
        return sinogram

    def back(self, sinogram):
        volume = cp.empty((sinogram.shape[0], self.scan.grid.ny, self.scan.grid.nx), dtype=np.float32)
        args = (sinogram, self._directions, volume, *self._layout)
        cuda_sources.back_project(tiles_covering(volume.shape), TILE, args)
        return volume

    def filtered_back(self, sinogram):
        slices, views, bins = sinogram.shape
        taps = cp.asarray(ramp_taps(self.scan).astype(np.float32))
        radius = taps.size // 2
        filtered = cp.empty(sinogram.shape, dtype=np.float32)
        padded_bytes = (bins + 2 * radius) * sinogram.itemsize
        args = (sinogram, taps, filtered, *int32s(bins, radius))
        cuda_sources.filter_rows((slices * views,), (FILTER_THREADS,), args, shared_mem=padded_bytes)
        return self.back(filtered)
