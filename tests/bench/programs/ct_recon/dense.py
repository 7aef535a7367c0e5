"""The same reconstruction with an explicit matrix, practical only for small scans."""

import numpy as np
from projector import ramp_taps
from sart import MIN_PATH


def system_matrix(scan):
    """Return the weight of every pixel in every ray, of shape (views, bins, pixels)."""
    x, y = (axis.ravel() for axis in scan.grid.centres())
    offsets = (np.arange(scan.detector.bins) - scan.detector.centre) * scan.detector.pitch
    matrix = np.empty((scan.views, offsets.size, x.size))
    for view, angle in enumerate(scan.angles):
        c, s = np.cos(angle), np.sin(angle)
        major = max(abs(c), abs(s))
        distance = np.abs(offsets[:, None] - (x * c + y * s))
        matrix[view] = np.maximum(scan.grid.pixel - distance / major, 0) / major
    return matrix


def reconstruct(scan, measured, subset_count, iterations, relaxation):
    matrix = system_matrix(scan)
    slices, _, bins = measured.shape
    taps = ramp_taps(scan)
    filtered = np.array([np.convolve(row, taps, mode="valid") for row in measured.reshape(-1, bins)])
    volume = filtered.reshape(slices, -1) @ np.concatenate(matrix)
    for _ in range(iterations):
        for index in range(subset_count):
            rays = np.concatenate(matrix[index::subset_count])
            residual = measured[:, index::subset_count].reshape(slices, -1) - volume @ rays.T
            correction = (residual / np.maximum(rays.sum(axis=1), MIN_PATH)) @ rays
            volume = np.maximum(volume + relaxation * correction / np.maximum(rays.sum(axis=0), MIN_PATH), 0)
    return volume.reshape(scan.grid.shape)
