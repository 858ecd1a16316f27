"""Times a reconstruction that is split, among ranks or to fit a budget, against the same one whole."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from run import PROGRAM, tomolith


def on_ranks(count: int, folder: Path, words: list[str]) -> Any:
    """The report, with the largest of the ranks' peaks of memory."""
    peaks = folder / f"peaks{count}"
    launcher = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--oversubscribe", "-n", str(count)]
    timer = ["time", "--append", f"--output={peaks}", "--format=%M"]
    report = json.loads(
        subprocess.check_output([*launcher, *timer, str(PROGRAM), *words, "--json", "--quiet"])
    )
    return report | {"peak": np.loadtxt(peaks).max() / 1024}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, epilog="Other options go to recon."
    )
    parser.add_argument("--columns", type=int, default=512)
    parser.add_argument("--scan-rows", type=int, help="default: as many as columns")
    parser.add_argument("--scan-views", type=int, default=512)
    parser.add_argument("--cone", action="store_true", help="source at twice the width, magnification 2")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1])
    parser.add_argument("--budgets", nargs="+", default=["auto"], metavar="SIZE")
    parser.add_argument("--output", default="slices", help="a folder, or a file's name")
    parser.add_argument("--folder", default="/dev/shm", help="where files are written")
    arguments, options = parser.parse_known_args()
    size = arguments.columns

    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        folder = Path(name)
        scan, output = folder / "scan.h5", folder / arguments.output
        cone = ["--arc=360", "--pixel-size=2mm", f"--sod={2 * size}mm", f"--sdd={4 * size}mm"]
        shape = [
            f"--columns={size}",
            f"--rows={arguments.scan_rows or size}",
            f"--views={arguments.scan_views}",
        ]
        tomolith("simulate", "-o", scan, "--photons=20000", *shape, *(cone if arguments.cone else []))
        words = ["recon", str(scan), "-o", str(output), f"--center={(size - 1) / 2}", *options]
        print(
            "| Ranks | Budget | Seconds | Reconstructing | Efficiency | Peak, MiB | Residual |\n"
            + "|---" * 7
            + "|"
        )
        first = None
        for count in arguments.ranks:
            for budget in arguments.budgets:
                report = on_ranks(count, folder, [*words, f"--memory={budget}"])
                shutil.rmtree(output) if output.is_dir() else output.unlink()
                first = first or count * report["seconds"]
                cells = [
                    report["seconds"],
                    report["timings"]["reconstruct"],
                    first / (count * report["seconds"]),
                ]
                figures = " | ".join(f"{cell:.3g}" for cell in cells)
                print(
                    f"| {count} | {budget} | {figures} | {report['peak']:.0f} | {report.get('residual', '')} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
