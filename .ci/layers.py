"""Checks that each layer includes only what it may."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src/tomolith"
ALGORITHMS = ["linalg", "solve", "tomo", "correct", "align"]
LAYERS = ["core", "compute", *ALGORITHMS, "io", "pipeline", "tasks", "remote", "mpi"]
BACK_END_FOLDERS = {"cpu", "cuda", "opencl", "tuned"}
BACK_END_HEADER = re.compile(
    r"cuda|cufft|cusparse|cub/|CL/|vkFFT|hwy/|oneapi/|fftw|tomolith/compute/(cuda|opencl)/"
)


def problem(path: Path, header: str) -> str | None:
    layer = path.parts[0]
    if BACK_END_HEADER.match(header) and not BACK_END_FOLDERS & set(path.parts):
        return "only back-end folders and tuned/ may"
    if not header.startswith("tomolith/"):
        return None
    used = header.split("/")[1]
    if LAYERS.index(used) > LAYERS.index(layer):
        return f"{used} comes after {layer}"
    if layer in ("io", "pipeline") and used in ALGORITHMS:
        return f"{layer} uses no algorithm"
    return None


def main() -> int:
    problems = [
        f"{path} includes {header}, but {reason}"
        for path in sorted(SOURCE.rglob("*.*"))
        for header in re.findall(r'^#include [<"](.*?)[>"]', path.read_text(), re.MULTILINE)
        if (reason := problem(path.relative_to(SOURCE), header))
    ]
    print("\n".join(problems) or "The layers hold.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
