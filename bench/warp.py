"""Times `arap_warp` on the CPU against SciPy and libigl, each until it is within 0.1% of its own minimum.

Usage: python bench/warp.py cat512_mask.png cat512.constraints, where 0 marks the object in the mask.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.linalg import splu

import tomolith as tl

Array = Any
FIT, RIGIDITY = 100, 0.01


class Mesh:
    """The energy in float64, with points as complex numbers."""

    def __init__(self, mask: Array, pins: Array) -> None:
        self.index = np.where(mask, np.cumsum(mask).reshape(mask.shape) - 1, -1)
        self.rest = np.argwhere(mask) @ [1j, 1]
        firsts = np.r_[self.index[:, :-1].ravel(), self.index[:-1].ravel()]
        seconds = np.r_[self.index[:, 1:].ravel(), self.index[1:].ravel()]
        self.ends = np.array([firsts, seconds])[:, (firsts >= 0) & (seconds >= 0)]
        rows = np.tile(np.arange(self.ends.shape[1]), 2)
        self.differences = sparse.csr_array((np.repeat([1.0, -1], len(rows) // 2), (rows, self.ends.ravel())))
        self.sums = abs(self.differences).T
        self.edges = self.differences @ self.rest
        self.pinned = self.index[pins[:, 1].astype(int), pins[:, 0].astype(int)]
        self.targets = pins[:, 2] + 1j * pins[:, 3]

    def evaluate(self, points: Array) -> tuple[float, Array]:
        """With the best angles, and its gradient."""
        moved = self.differences @ points
        turns = self.sums @ (moved * self.edges.conj())
        strains = moved - (turns / abs(turns))[self.ends] * self.edges
        misses = points[self.pinned] - self.targets
        gradient = RIGIDITY * (self.differences.T @ strains.sum(0))
        gradient[self.pinned] += FIT * misses
        return (RIGIDITY * dot(strains, strains) + FIT * dot(misses, misses)) / 2, gradient


def dot(a: Array, b: Array) -> float:
    return float(np.vdot(a, b).real)


def scipy_iterates(mesh: Mesh) -> Iterator[Array]:
    """The same L-BFGS, with the Laplacian factorised by SuperLU."""
    weights = FIT * np.bincount(mesh.pinned, minlength=len(mesh.rest))
    matrix = 2 * RIGIDITY * mesh.differences.T @ mesh.differences + sparse.diags_array(weights, dtype=float)
    factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

    def precondition(vector: Array) -> Array:
        return factors.solve(np.c_[vector.real, vector.imag]) @ [1, 1j]

    points, history, scale = mesh.rest, list[tuple[Array, Array, Array, float]](), 1.0
    energy, gradient = mesh.evaluate(points)
    smooth = precondition(gradient)
    for _ in range(50):
        left, step, shares = -gradient, -smooth, []
        for s, y, smooth_y, curvature in reversed(history):
            shares.append(dot(s, left) / curvature)
            left -= shares[-1] * y
            step -= shares[-1] * smooth_y
        step *= scale
        for (s, y, _, curvature), share in zip(history, reversed(shares), strict=True):
            step += (share - dot(y, step) / curvature) * s
        while (reached := mesh.evaluate(points + step))[0] > energy:
            step *= 0.3
        y, smooth_y = reached[1] - gradient, precondition(reached[1]) - smooth
        history = [*history[-3:], (step, y, smooth_y, dot(step, y))]
        scale = dot(step, y) / dot(y, smooth_y)
        points, (energy, gradient), smooth = points + step, reached, smooth + smooth_y
        yield points


def libigl_iterates(mesh: Mesh) -> Iterator[Array]:
    """Its spokes on right triangles are the same edges, but those on the border weigh half, and its pins are hard."""
    igl = importlib.import_module("igl")
    a, b, c, d = mesh.index[:-1, :-1], mesh.index[:-1, 1:], mesh.index[1:, :-1], mesh.index[1:, 1:]
    triangles = np.concatenate([np.stack(corners, -1).reshape(-1, 3) for corners in ((a, b, c), (d, c, b))])
    used, triangles = np.unique(triangles[triangles.min(1) >= 0], return_inverse=True)
    points = mesh.rest.copy()
    flat = np.c_[points.real, points.imag][used]
    data = igl.ARAPData()
    data.energy, data.max_iter = igl.ARAP_ENERGY_TYPE_SPOKES, 5
    pinned = np.searchsorted(used, mesh.pinned).astype(np.int32)
    igl.arap_precomputation(flat, triangles.reshape(-1, 3), 2, pinned, data)
    # A pixel in no triangle follows the nearest that is in one.
    nearest = np.arange(len(points))
    nearest[used] = np.arange(len(used))
    for lone in np.setdiff1d(np.arange(len(points)), used):
        nearest[lone] = abs(mesh.rest[used] - mesh.rest[lone]).argmin()
    for _ in range(60):
        flat = igl.arap_solve(np.c_[mesh.targets.real, mesh.targets.imag], data, flat)
        yield mesh.rest + (flat @ [1, 1j] - mesh.rest[used])[nearest]


def time_peer(iterates: Callable[[Mesh], Iterator[Array]], mesh: Mesh) -> tuple[float, float]:
    """The CPU time, without that of measuring, and the last energy."""
    seconds, course = 0.0, []
    start = time.process_time()
    for points in iterates(mesh):
        seconds += time.process_time() - start
        course.append((seconds, mesh.evaluate(points)[0]))
        start = time.process_time()
    last = course[-1][1]
    return next(seconds for seconds, energy in course if energy <= 1.001 * last), last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mask")
    parser.add_argument("pins")
    arguments = parser.parse_args()
    mask = np.array(Image.open(arguments.mask).convert("L")) == 0
    pins = np.loadtxt(arguments.pins, skiprows=1)
    mesh = Mesh(mask, pins)

    start = time.process_time()
    result = tl.arap_warp(mask, pins, mask, device="cpu", threads=1)
    ours = time.process_time() - start
    energy = mesh.evaluate(result.positions[mask] @ [1, 1j])[0]
    print(f"Tomolith, to the end and drawn: {ours:.2f} s, energy {energy:.5f}")
    peers = {"SciPy": scipy_iterates} | (
        {"libigl": libigl_iterates} if importlib.util.find_spec("igl") else {}
    )
    for name, iterates in peers.items():
        seconds, energy = time_peer(iterates, mesh)
        print(f"{name}: {seconds:.2f} s ({seconds / ours:.1f} x), energy {energy:.5f}")


if __name__ == "__main__":
    main()
