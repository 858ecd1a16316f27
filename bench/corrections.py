"""Times each correction on the CPU against TomoPy's nearest, where that is installed."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import machine
import numpy as np
from peers import installed

import tomolith as tl

Call = Callable[[], Any]


def best_time(call: Call, threads: int) -> float:
    """Of up to five runs, or as many as start within two seconds."""
    # One thread's time can be told apart from that of other programs.
    clock = time.process_time if threads == 1 else time.perf_counter
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def cases(size: int, threads: int) -> dict[str, tuple[int, Call, str, Callable[[Any], Any]]]:
    """For each correction: its samples, our call, and TomoPy's with its name."""
    random = np.random.default_rng(0)

    def scan(views: int, rows: int) -> Any:
        geometry = tl.Geometry.parallel(
            np.linspace(0, np.pi, views, endpoint=False), detector_shape=(rows, size)
        )
        lines = tl.phantom_projections(geometry, "inserts") + random.normal(0, 0.02, (rows, size))
        return (lines + random.normal(0, 0.01, lines.shape)).astype("f4")

    frames, sinograms = scan(16, size), scan(size, 2 * threads)
    light, stripes = np.exp(-frames), np.exp(-sinograms)
    counts = (100 + 3e4 * light).astype("u2")
    flat, dark = np.full((1, size, size), 30100, "u2"), np.full((1, size, size), 100, "u2")
    middle, lens = size / 2, [1, 0, -1e-8]
    ours: dict[str, Any] = {"device": "cpu", "threads": threads}
    theirs = {"ncore": threads}
    opened = tl.open_scan(counts, flats=flat, darks=dark, arc=np.pi)
    physics: dict[str, Any] = {
        "delta_beta": 500,
        "energy": 20,
        "propagation_distance": 50,
        "pixel_size": 1e-3,
    }
    return {
        "Flat, dark and logarithm": (
            frames.size,
            lambda: tl.correct(opened, center=middle, progress=False, **ours),
            "normalize, minus_log",
            lambda tomopy: tomopy.minus_log(tomopy.normalize(counts, flat, dark, **theirs), **theirs),
        ),
        "Zingers": (
            frames.size,
            lambda: tl.remove_zingers(frames, **ours),
            "remove_outlier",
            lambda tomopy: tomopy.remove_outlier(light, 0.05, 3, **theirs),
        ),
        "Drift": (
            frames.size,
            lambda: tl.correct_drift(frames, drift_region=[(0, 16), (0, 32)], **ours),
            "normalize_roi",
            lambda tomopy: tomopy.normalize_roi(light, [0, 0, 32, 16], **theirs),
        ),
        "Distortion": (
            frames.size,
            lambda: tl.undistort(frames, distortion=[middle, middle, *lens], **ours),
            "distortion_correction_proj",
            lambda tomopy: tomopy.distortion_correction_proj(light, middle, middle, lens, **theirs),
        ),
        "Rings, fast": (
            sinograms.size,
            lambda: tl.remove_rings(sinograms, rings="fast", **ours),
            "remove_stripe_sf",
            lambda tomopy: tomopy.remove_stripe_sf(stripes, 21, **theirs),
        ),
        "Rings, full": (
            sinograms.size,
            lambda: tl.remove_rings(sinograms, rings="full", **ours),
            "remove_all_stripe",
            lambda tomopy: tomopy.remove_all_stripe(stripes, **theirs),
        ),
        "Paganin": (
            frames.size,
            lambda: tl.paganin(frames, **physics, **ours),
            "retrieve_phase",
            lambda tomopy: tomopy.retrieve_phase(light, 1e-4, 5, 20, 1e-3, **theirs),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="the side of a view and of a sinogram")
    parser.add_argument("--threads", type=int, default=machine.CORES)
    arguments = parser.parse_args()
    tomopy = __import__("tomopy") if installed("tomopy") else None
    print("| Correction | ns a sample | TomoPy's | ns a sample | Ratio |\n" + "|---" * 5 + "|")
    for name, (samples, ours, peer, theirs) in cases(arguments.size, arguments.threads).items():
        own = 1e9 * best_time(ours, arguments.threads) / samples
        other = 1e9 * best_time(partial(theirs, tomopy), arguments.threads) / samples if tomopy else np.nan
        print(f"| {name} | {own:.2g} | `{peer}` | {other:.3g} | {other / own:.3g} |", flush=True)


if __name__ == "__main__":
    main()
