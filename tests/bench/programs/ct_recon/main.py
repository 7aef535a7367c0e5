"""Simulate a noisy CT scan of a phantom and reconstruct it."""

import argparse
import sys

import cupy as cp
import dense
import numpy as np
import sart
from geometry import Detector, Grid, Scan, phantom
from projector import Projector


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"nx": 40, "ny": 40, "slices": 2, "bins": 64, "views": 48, "subsets": 4, "iterations": 3}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--relaxation", type=float, default=0.9)
    args = parser.parse_args()
    if not 1 <= args.subsets <= args.views:
        parser.error("every subset needs at least one view")

    grid = Grid(args.nx, args.ny, args.slices, pixel=1.25)
    detector = Detector(args.bins, pitch=1.1, shift=0.25)
    scan = Scan(grid, detector, np.linspace(0, np.pi, args.views, endpoint=False))
    truth = phantom(grid)
    noise = np.random.default_rng(1979).normal(0, 0.05, scan.sinogram_shape).astype(np.float32)
    measured = Projector(scan).forward(cp.asarray(truth)).get() + noise

    schedule = (args.subsets, args.iterations, args.relaxation)
    volume = sart.reconstruct(scan, cp.asarray(measured), *schedule).get()

    deviation = np.abs(volume - dense.reconstruct(scan, measured, *schedule)).max()
    error = np.linalg.norm(volume - truth) / np.linalg.norm(truth)
    good = deviation < 1e-3 and error < 0.2
    print(f"{'OK' if good else 'FAILED'}: {error:.1%} from the phantom, {deviation:.1e} from the reference")
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
