"""Ordered-subset SART."""

import cuda_sources
import cupy as cp
import numpy as np
from projector import TILE, Projector, int32s, tiles_covering

UPDATE_THREADS = 128
# Rays that only graze the volume would otherwise get enormous weights.
MIN_PATH = 0.1


def inverse_sums(operator, shape):
    """Return the reciprocal row sums of an operator. All slices share them, so one is enough."""
    ones = cp.asarray(np.ones((1, *shape[1:]), dtype=np.float32))
    return cp.asarray(1 / np.maximum(operator(ones).get(), np.float32(MIN_PATH)))


class Subset:
    def __init__(self, scan, index, count):
        part = scan.subset(index, count)
        self.projector = Projector(part)
        self.ray_weights = inverse_sums(self.projector.forward, part.grid.shape)
        self.pixel_weights = inverse_sums(self.projector.back, part.sinogram_shape)
        self._selection = int32s(scan.detector.bins, part.views, scan.views, index, count)

    def update(self, volume, measured, relaxation):
        residual = self.projector.forward(volume)
        args = (residual, measured, self.ray_weights, *self._selection)
        cuda_sources.subset_residual(tiles_covering(residual.shape), TILE, args)

        correction = self.projector.back(residual)
        blocks = (volume.size + UPDATE_THREADS - 1) // UPDATE_THREADS
        sizes = int32s(volume.size, self.pixel_weights.size)
        args = (volume, correction, self.pixel_weights, *sizes, np.float32(relaxation))
        cuda_sources.apply_update((blocks,), (UPDATE_THREADS,), args)


def reconstruct(scan, measured, subset_count, iterations, relaxation):
    # Starting from the analytic solution saves most of the iterations.
    volume = Projector(scan).filtered_back(measured)
    subsets = [Subset(scan, index, subset_count) for index in range(subset_count)]
    for _ in range(iterations):
        for subset in subsets:
            subset.update(volume, measured, relaxation)
    return volume
