"""Distorts each view of a phantom, and prints and draws what rigid and non-rigid alignment leave of that."""

import sys
import time

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import tomolith as tl

SHAPE = (96, 128)
RANDOM = np.random.default_rng(0)


def distorted(view: NDArray[np.float32]) -> NDArray[np.float32]:
    """By a smooth field of 1.5 pixels RMS along each axis, with noise."""
    field = ndimage.gaussian_filter(RANDOM.normal(size=(2, *SHAPE)), (0, 20, 20), mode="wrap")
    places = np.indices(SHAPE) - 1.5 * field / np.sqrt(np.mean(field**2))
    return np.asarray(
        ndimage.map_coordinates(view, places, mode="nearest") + RANDOM.normal(0, 0.01, SHAPE), np.float32
    )


def main(picture: str) -> None:
    angles = np.arange(120) * np.pi / 120
    geometry = tl.Geometry.parallel(angles, SHAPE)
    truth = tl.phantom(geometry, "spheres", radius=54)
    views = np.array([distorted(view) for view in tl.phantom_projections(geometry, "spheres", radius=54)])
    scan = tl.open_scan(views, angles=angles, values="attenuation")
    figure, axes = plt.subplots(1, 3, figsize=(7.5, 2.8), layout="constrained")
    for axis, mode in zip(axes, (None, "rigid", "nonrigid"), strict=True):
        start = time.perf_counter()
        alignment = tl.align(scan, align=mode, center=63.5, progress=False) if mode else None
        print(f"{mode or 'none'}: {time.perf_counter() - start:.1f} s", end="")
        for method in ("tval3", "sart", "fbp"):
            volume = tl.reconstruct(
                scan, alignment=alignment, center=63.5, method=method, nonneg=method != "fbp", progress=False
            )
            print(f", {method} {np.linalg.norm(volume - truth) / np.linalg.norm(truth):.2f}", end="")
        print()
        axis.imshow(volume[48], "gray", vmin=-0.005, vmax=0.04)
        axis.set_title(f"--align {mode}" if mode else "As measured")
        axis.set_axis_off()
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
