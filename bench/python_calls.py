"""What calling from Python costs beyond C++."""

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import machine
import numpy as np
from run import PROGRAM

import tomolith as tl


def import_seconds() -> float:
    script = "import time, numpy; t = time.perf_counter(); import tomolith; print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))


def in_cpp(device: str, slices: int, size: int, runs: int) -> float:
    words = [
        "case=back",
        f"device={device}",
        f"slices={slices}",
        f"size={size}",
        f"views={size}",
        f"runs={runs}",
    ]
    return float(
        json.loads(subprocess.check_output([PROGRAM.with_name("tomolith_bench_projectors"), *words]))[
            "seconds"
        ]
    )


def back_projector(device: str, slices: int, size: int, views: int) -> tl.LinearMap:
    return tl.Projector(
        tl.Geometry.parallel(np.arange(views) * np.pi / views, (slices, size)), device=device
    ).T


def compare(
    name: str, device: str, make: Callable[[Any], Any], wait: Callable[[], object], large: int
) -> None:
    for slices, size, runs in ((1, 16, 3000), (128, large, 5)):
        a = back_projector(device, slices, size, size)
        data = make(np.random.default_rng(0).random(a.domain, np.float32) - 0.5)
        out = a(data)
        ours = machine.seconds_for(lambda: a(data, out=out), runs, wait)  # noqa: B023
        cpp = in_cpp(device, slices, size, runs)
        print(
            f"{name}, {slices} x {size}^2: {1e6 * ours:,.1f} us, {1e6 * (ours - cpp):+,.1f} us or {ours / cpp - 1:+.1%} on C++"
        )


def transfers(torch: Any) -> None:
    """With few views, the work is all transfer. With many, it shows the overlap."""
    pinned = torch.empty(2**30, dtype=torch.uint8, pin_memory=True)
    pinned_rate = 2**30 / machine.seconds_for(lambda: pinned.cuda(), wait=torch.cuda.synchronize)
    source, target = np.ones((2, 64, 2**24), np.uint8)
    with ThreadPoolExecutor(machine.CORES) as pool:
        copy_rate = 2**30 / machine.seconds_for(lambda: list(pool.map(np.copyto, target, source)))
    print(
        f"Pinned memory moves {pinned_rate / 1e9:.1f} GB/s, and the host copies {copy_rate / 1e9:.1f} GB/s."
    )
    for views, forward in ((32, False), (32, True), (2048, False)):
        a = back_projector("cuda", 512, 2048, views)
        a = a.T if forward else a
        x, out = np.ones(a.domain, np.float32), np.ones(a.range, np.float32)
        seconds = machine.seconds_for(lambda: a(x, out=out))  # noqa: B023
        fresh = machine.seconds_for(lambda: a(x))  # noqa: B023
        rate = (x.nbytes + out.nbytes) / seconds / 1e9
        print(
            f"NumPy {a.domain} to {a.range}: {seconds:.3f} s, {rate:.1f} GB/s; into a new array {fresh:.3f} s"
        )


def main() -> None:
    print(f"Importing takes {import_seconds():.3f} s beyond NumPy.")
    compare("NumPy on the CPU", "cpu", np.asarray, tuple, large=384)
    if any(device.name.startswith("cuda") and not device.problem for device in tl.devices()):
        import cupy
        import torch

        compare(
            "PyTorch",
            "cuda",
            lambda array: torch.tensor(array).cuda(),
            cupy.cuda.Stream.null.synchronize,
            2048,
        )
        compare("CuPy", "cuda", cupy.array, cupy.cuda.Stream.null.synchronize, 2048)
        transfers(torch)


if __name__ == "__main__":
    main()
