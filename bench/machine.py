"""Measures what the hardware allows, with libraries that come close to it."""

import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

CORES = len(os.sched_getaffinity(0))


def seconds_for(work: Callable[[], object], runs: int = 3, wait: Callable[[], object] = tuple) -> float:
    """The median, after a run to warm up."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def cpu_multiply_adds() -> float:
    """Per second and core in float32, from a matrix product on all cores."""
    matrix = np.random.default_rng(0).random((3072, 3072), np.float32)
    return 3072**3 / seconds_for(lambda: matrix @ matrix) / CORES


def gpu_multiply_adds(half: bool) -> float | None:
    """Per second, on tensor cores or in plain float32. It takes PyTorch with CUDA."""
    try:
        import torch
    except ImportError:
        return None
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.float16 if half else torch.float32)
    return 8192**3 / seconds_for(lambda: matrix @ matrix, runs=9, wait=torch.cuda.synchronize)


def seconds_to_write(folder: Path, files: int, size: int) -> float:
    """From memory, on all cores."""
    content = os.urandom(size)
    paths = [folder / f"floor_{number}" for number in range(files)]
    start = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda path: path.write_bytes(content), paths))
    seconds = time.perf_counter() - start
    for path in paths:
        path.unlink()
    return seconds
