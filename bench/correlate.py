"""Times correlation and shift search against PyTorch on a GPU, or NumPy and scikit-image on the CPU, in one run.

Usage: python bench/correlate.py build/bin/tomolith_bench_correlate cpu|cuda|opencl [SIZE]
"""

import importlib
import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from machine import CORES, seconds_for

SIZE = int(sys.argv[3]) if len(sys.argv) > 3 else 128
# The job, the count of images on the CPU and on a GPU, and that of the references.
CASES = [
    ("score", 8192, 65536, 1),
    ("score", 1024, 8192, 1024),
    ("search", 512, 8192, 1),
    ("shift", 512, 8192, 1),
    ("rotation", 256, 8192, 1),
    ("both", 256, 8192, 1),
]
Peers = dict[str, Callable[[], Any]]


def score_peers(library: Any, references: Any, images: Any) -> Peers:
    """Centred first, as a large mean demands. One pass of a matrix-vector product shows the bandwidth."""

    def standard(frames: Any) -> Any:
        centered = frames - frames.mean(1)[:, None]
        return centered, library.einsum("ij,ij->i", centered, centered) ** 0.5

    known, norms = standard(references)
    known = (known / norms[:, None]).T

    def scores() -> Any:
        centered, lengths = standard(images)
        return centered @ known / lengths[:, None]

    name = "read only" if len(references) == 1 else "product only"
    return {library.__name__: scores, name: lambda: images @ (known[:, 0] if len(references) == 1 else known)}


def cpu_peers(job: str, count: int, references: int) -> Peers:
    registration = importlib.import_module("skimage.registration")

    frames = np.random.default_rng(0).random((count + references, SIZE, SIZE), np.float32)
    if job == "score":
        rows = frames.reshape(len(frames), -1)
        return score_peers(np, rows[:references], rows[references:])

    def search(image: Any) -> Any:
        return registration.phase_cross_correlation(frames[0], image, upsample_factor=20, normalization=None)

    def on_all_cores() -> Any:
        with ThreadPoolExecutor(CORES) as pool:
            return list(pool.map(search, frames[1:]))

    peers = {"scikit-image": lambda: list(map(search, frames[1:])), "scikit-image, threaded": on_all_cores}
    return peers if job in ("search", "shift") else {}


def gpu_peers(job: str, count: int, references: int) -> Peers:
    import torch

    if job != "score":
        return {}
    return score_peers(torch, *(torch.rand(rows, SIZE**2, device="cuda") for rows in (references, count)))


def main() -> None:
    program, device = sys.argv[1:3]
    wait: Callable[[], object] = tuple
    if device != "cpu":
        import torch

        wait = torch.cuda.synchronize
    for job, cpu_count, gpu_count, references in (
        CASES if SIZE == 128 else [case for case in CASES if case[3] == 1]
    ):
        count = (cpu_count if device == "cpu" else gpu_count) * 128**2 // SIZE**2
        settings = {"device": device, "job": job, "count": count, "size": SIZE, "references": references}
        words = [f"{name}={value}" for name, value in settings.items()]
        ours = json.loads(subprocess.check_output([program, *words, "runs=5"]))
        peers = (cpu_peers if device == "cpu" else gpu_peers)(job, count, references)
        times = {name: float(f"{seconds_for(work, wait=wait):.3g}") for name, work in peers.items()}
        print(json.dumps({"job": job, **ours, "peers": times}), flush=True)


if __name__ == "__main__":
    main()
