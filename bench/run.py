"""Prints each benchmark case with its accuracy, its hardware floor and the peers that are installed."""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import machine
import numpy as np
import tifffile
from peers import installed, rtk_fdk, time_peers

PROGRAM = Path(os.environ.get("TOMOLITH_PROGRAM", Path(__file__).parents[1] / "build/bin/tomolith"))
SIZES = ("slices", "size", "views", "threads")


@dataclass(frozen=True)
class Case:
    name: str
    job: str
    on_cpu: bool
    slices: int
    size: int
    views: int
    threads: int = machine.CORES
    poses: str = "upright"


CASES = [
    Case("G1", "back", False, 128, 2048, 2048),
    Case("G2", "forward", False, 128, 2048, 2048),
    Case("G3", "fbp", False, 128, 2048, 2048),
    Case("G4", "fbp", False, 128, 4096, 4096),
    Case("G4", "fourier", False, 128, 4096, 4096),
    Case("G5", "files", False, 512, 2048, 2048),
    Case("G6", "rings", False, 512, 2048, 2048),
    Case("G7", "sart", False, 128, 1024, 1024),
    Case("G8", "fdk", False, 1024, 1024, 1024),
    Case("G9", "pair", False, 1024, 1024, 1024),
    Case("C1", "back", True, 64, 1024, 1024, threads=1),
    Case("C1", "forward", True, 64, 1024, 1024, threads=1),
    Case("C2", "fourier", True, 32, 2048, 2048),
    Case("CF", "fbp", True, 64, 1024, 1024),
    Case("C8", "fdk", True, 256, 256, 256),
    Case("C9", "pair", True, 256, 256, 256),
    Case("CM", "memory", True, 660, 640, 640),
]


@dataclass
class Row:
    case: Case
    device: str
    seconds: float
    error: float
    floor_seconds: float | None = None
    remark: str = ""
    peer_seconds: dict[str, float] = field(default_factory=dict)


def tomolith(*words: object) -> Any:
    return json.loads(subprocess.check_output([PROGRAM, *map(str, words), "--json", "--quiet"]))


def floor_of(case: Case, device: str, precision: str) -> float | None:
    """The time of the multiply-adds alone: 2 for each update, or on tensor cores 16 back and 32 forward."""
    if case.job == "fourier":
        return None
    updates = case.slices * case.size**2 * case.views
    tensor = device.startswith("cuda") and precision == "fast"
    back, forward = (16, 32) if tensor else (2, 2)
    count = {"back": back, "forward": forward, "fbp": back * math.pi / 4, "sart": 20 * back + 21 * forward}
    rate = machine.cpu_multiply_adds() * case.threads if case.on_cpu else machine.gpu_multiply_adds(tensor)
    return updates * count[case.job] / rate if rate else None


def measure(program: str, case: Case, **settings: object) -> Any:
    settings |= {"case": case.job} | {name: getattr(case, name) for name in SIZES}
    words = [f"{name}={value}" for name, value in settings.items()]
    return json.loads(subprocess.check_output([PROGRAM.with_name(f"tomolith_bench_{program}"), *words]))


def time_cone(case: Case, device: str, precision: str) -> Row:
    result = measure("cone", case, device=device, precision=precision, poses=case.poses)
    row = Row(case, device, result["seconds"], result["error"], remark=case.poses)
    if case.job == "pair":
        row.remark += f", {result['forward']:.3g} forward and {result['adjoint']:.3g} back"
    elif case.on_cpu and case.poses == "upright" and installed("itk"):
        row.peer_seconds = {"RTK": rtk_fdk(case.slices, case.size, case.views, case.threads)}
    return row


def time_library(case: Case, device: str, precision: str) -> Row:
    result = measure("projectors", case, device=device, precision=precision)
    row = Row(case, device, result["seconds"], result["error"], floor_of(case, device, precision))
    if case.job in ("back", "forward"):
        row.remark = f"{result['updates_per_second'] / 1e9:,.1f} GU/s"
    elif case.job in ("fbp", "fourier"):
        row.remark = f"{1e3 * row.seconds / case.slices:.3g} ms a slice"
    row.peer_seconds = time_peers(case.job, case.on_cpu, case.slices, case.size, case.views, case.threads)
    return row


def time_process(case: Case, device: str, precision: str, output: Path) -> Row:
    """From uint16 HDF5 to TIFF slices, with the search for the axis. The error is against the phantom."""
    folder = output.parent
    scene = ["--phantom", "inserts", "--columns", case.size, "--device", device]
    stripes, rings = (["--stripes", 0.02], ["--rings", "full"]) if case.job == "rings" else ([], [])
    tomolith(
        "simulate", "-o", folder / "scan.h5", "--rows", case.slices, "--views", case.views, *scene, *stripes
    )
    tomolith(
        "simulate",
        "-o",
        folder / "row.h5",
        "--rows",
        2 - case.slices % 2,
        "--truth",
        folder / "truth.npy",
        *scene,
    )
    words = ["recon", folder / "scan.h5", "-o", output, "--device", device, "--precision", precision, *rings]
    times, peak = [], 0
    for _ in range(3):
        shutil.rmtree(output, ignore_errors=True)
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        budget = ["--memory", "128MiB"] if case.job == "memory" else []
        # A child inherits its parent's peak of memory, so a small program stands between.
        report = subprocess.check_output(
            ["time", "-f%M", "-o/dev/stdout", PROGRAM, *map(str, words), *budget, "--quiet"]
        )
        times.append(time.perf_counter() - start)
        peak = max(peak, int(report))
    truth = np.load(folder / "truth.npy")[-1]
    middle = case.slices // 2
    file, page = (output, middle) if output.suffix else (output / f"slice_{middle:05}.tif", 0)
    miss = tifffile.imread(file, key=page) - truth
    floor = floor_of(replace(case, job="fbp"), device, precision) or 0
    floor = max(floor, machine.seconds_to_write(folder, case.slices, 4 * case.size**2))
    error = float(np.linalg.norm(miss) / np.linalg.norm(truth))
    return Row(case, device, statistics.median(times), error, floor, f"peak {peak / 1024:.0f} MiB")


def line(row: Row) -> str:
    case = row.case
    floor = f"{row.floor_seconds:.3g}" if row.floor_seconds else "-"
    peers = ", ".join(
        f"{name} {time:.3g} s ({time / row.seconds:.3g} x)" for name, time in row.peer_seconds.items()
    )
    cells = [case.name, case.job, f"{case.slices} x {case.size}^2, {case.views}", row.device]
    return (
        "| " + " | ".join([*cells, f"{row.seconds:.3g}", floor, f"{row.error:.2g}", row.remark, peers]) + " |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="such as G1 C1 (default: all that this machine can run)")
    parser.add_argument("--device", help="for the G cases (default: the GPU that auto picks)")
    parser.add_argument("--precision", default="fast")
    parser.add_argument("--poses", default="upright", help="of a cone: tilted, laminography, helix or free")
    for name in SIZES:
        parser.add_argument(f"--{name}", type=int, help="in place of each case's own")
    parser.add_argument("--output", default="slices", help="the name that recon writes: a folder, or a .tif")
    parser.add_argument("--folder", default="/dev/shm", help="where files are written")
    parser.add_argument(
        "--json", type=Path, default=Path("build/bench.json"), help="where the rows are saved"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {case.name for case in CASES}:
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    gpu = arguments.device or tomolith("devices")["auto"]
    sizes = {name: value for name in SIZES if (value := getattr(arguments, name))}

    print("| Case | Job | Slices, views | Device | Seconds | Floor | Error | | Peers |\n" + "|---" * 9 + "|")
    rows = []
    for usual in CASES:
        if arguments.cases and usual.name not in arguments.cases:
            continue
        if not usual.on_cpu and gpu == "cpu" and not arguments.device:
            print(f"{usual.name} needs a GPU, or --device.", file=sys.stderr)
            continue
        device = "cpu" if usual.on_cpu else gpu
        case = replace(usual, on_cpu=device == "cpu", poses=arguments.poses, **sizes)
        if case.job in ("files", "rings", "memory"):
            with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
                rows.append(time_process(case, device, arguments.precision, Path(folder) / arguments.output))
        elif case.job in ("fdk", "pair"):
            rows.append(time_cone(case, device, arguments.precision))
        else:
            rows.append(time_library(case, device, arguments.precision))
        print(line(rows[-1]), flush=True)
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(json.dumps([asdict(row) for row in rows], indent=1))


if __name__ == "__main__":
    main()
