"""Times rigid alignment of a simulated scan, and TomoPy's align_joint where that is installed."""

import argparse
import importlib.util
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from run import tomolith

Floats = NDArray[np.float64]


def shift_error(found: Floats, truth: Floats, angles: Floats) -> float:
    """RMS in pixels, after removing the best-fitting move of the whole object and its axis."""
    miss = found - truth
    moves = np.stack([np.ones_like(angles), np.sin(angles), np.cos(angles)], 1)
    across = miss[:, 0] - moves @ np.linalg.lstsq(moves, miss[:, 0], rcond=None)[0]
    return float(np.sqrt((across.var() + miss[:, 1].var()) / 2))


def time_tomopy(scan: Path, truth: Floats, angles: Floats, iterations: int) -> None:
    import tomopy

    views = np.load(scan)
    start = time.perf_counter()
    _, down, across, _ = tomopy.align_joint(
        views, angles, iters=iterations, blur=False, upsample_factor=100, debug=False
    )
    seconds = time.perf_counter() - start
    error = shift_error(np.stack([across, down], 1), truth, angles)
    print(f"TomoPy, {iterations} iterations: {seconds:.3g} s, error {error:.2g} pixels", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in (("views", 1000), ("rows", 1024), ("columns", 1024)):
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--align", default="rigid")
    parser.add_argument("--folder", default="/dev/shm", help="where files are written")
    parser.add_argument(
        "--tomopy", type=int, nargs="*", default=[], metavar="N", help="its counts of iterations"
    )
    arguments = parser.parse_args()
    if arguments.tomopy and not importlib.util.find_spec("tomopy"):
        parser.error("TomoPy is not installed")

    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        scan, output = (
            Path(name) / ("scan.npy" if arguments.tomopy else "scan.h5"),
            Path(name) / "alignment.json",
        )
        sizes = [f"--{size}={getattr(arguments, size)}" for size in ("views", "rows", "columns", "device")]
        made = tomolith("simulate", "-o", scan, "--phantom=spheres", "--shifts=3", "--photons=5000", *sizes)
        truth, angles = np.array(made["shifts"]), np.arange(arguments.views) * np.pi / arguments.views
        given = ["--arc=180", "--values=attenuation"] if arguments.tomopy else []
        times = []
        for _ in range(3):
            start = time.perf_counter()
            found = tomolith(
                "align", scan, "-o", output, "--overwrite", sizes[-1], "--align", arguments.align, *given
            )
            times.append(time.perf_counter() - start)
        error = shift_error(
            np.array([(view["shift_x"], view["shift_y"]) for view in found["views"]]), truth, angles
        )
        print(
            f"Tomolith on {found['device']}: {np.median(times):.3g} s, error {error:.2g} pixels",
            *found["notes"],
            sep="; ",
            flush=True,
        )
        for iterations in arguments.tomopy:
            time_tomopy(scan, truth, angles, iterations)


if __name__ == "__main__":
    main()
