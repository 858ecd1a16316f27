"""Times the reading of a compressed HDF5 scan against h5py.

    python bench/hdf5.py [--threads 1,4,16] [--filters gzip,lzf,lz4,bitshuffle,blosc,zstd] [--views 128]

Tomolith's time is the reading that `tomolith convert` reports, and h5py's that of one call. Both fill arrays that are
ready, with the file's own type. `convert` writes meanwhile, which takes cores from it unless there are twice as many as
threads. Filters other than gzip and LZF need hdf5plugin, to write the file.
"""

import argparse
import importlib
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from run import tomolith

SIDE = 1024
BUILT_IN = {"gzip": {"compression": "gzip", "shuffle": True}, "lzf": {"compression": "lzf", "shuffle": True}}
PLUG_INS = {"lz4": "LZ4", "bitshuffle": "Bitshuffle", "blosc": "Blosc", "zstd": "Zstd", "bzip2": "BZip2"}


def write_scan(path: Path, name: str, views: int) -> None:
    """Counts with their noise, one chunk for each view."""
    settings: Any = BUILT_IN.get(name) or getattr(importlib.import_module("hdf5plugin"), PLUG_INS[name])()
    across = np.linspace(-1, 1, SIDE)
    counts = np.random.default_rng(0).poisson(400 * np.exp(np.minimum(across**2 + across[:, None] ** 2, 1)))
    with h5py.File(path, "w") as file:
        data = file.create_dataset("data", (views, SIDE, SIDE), "u2", chunks=(1, SIDE, SIDE), **settings)
        data[0] = counts
        file.flush()
        skipped, chunk = data.id.read_direct_chunk((0, 0, 0))
        for view in range(1, views):
            data.id.write_direct_chunk((view, 0, 0), chunk, skipped)


def h5py_seconds(path: Path) -> float:
    with h5py.File(path) as file:
        out = np.ones(file["data"].shape, "u2")
        start = time.perf_counter()
        file["data"].read_direct(out)
        return time.perf_counter() - start


def our_seconds(path: Path, threads: int) -> float:
    result = tomolith("convert", path, "-o", path.with_suffix(".npy"), f"--threads={threads}", "--overwrite")
    return float(result["timings"]["read"])


def compare(path: Path, views: int, threads: list[int]) -> str:
    """The best of three runs each."""
    megabytes = 2e-6 * views * SIDE**2
    theirs = min(h5py_seconds(path) for _ in range(3))
    line = f"h5py {megabytes / theirs:6.0f} MB/s"
    for count in threads:
        ours = min(our_seconds(path, count) for _ in range(3))
        line += f"   {count} threads {megabytes / ours:6.0f} MB/s ({theirs / ours:.1f}x)"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", default=f"1,{len(os.sched_getaffinity(0))}")
    parser.add_argument("--filters", default="gzip,lzf,lz4,bitshuffle,blosc,zstd")
    parser.add_argument("--views", type=int, default=128)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path = Path(folder) / "scan.h5"
        for name in arguments.filters.split(","):
            write_scan(path, name, arguments.views)
            print(
                f"{name:<11}{compare(path, arguments.views, [int(count) for count in arguments.threads.split(',')])}",
                flush=True,
            )


if __name__ == "__main__":
    main()
