"""Runs clang-tidy on the named C++ files of the build, or on all, unless they have passed as they are."""

import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("TOMOLITH_CACHE", BUILD)) / "tidy"
# From version 22 on, the checks skip system headers, which makes them four times as fast.
TIDY, COMPILER = "clang-tidy-22", "clang++-22"
# The build's flags are g++'s, and its library uses a function that it deprecates itself.
FLAGS = ["-std=c++20", "-O0", "-fPIC", "-fno-math-errno", "-fopenmp-simd"]
FLAGS += ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
PRECOMPILED = (
    "algorithm chrono cmath complex filesystem functional map memory mutex random ranges fmt/format.h"
)


@functools.cache
def digest(path: str) -> bytes:
    file = BUILD / path
    return hashlib.sha256(file.read_bytes()).digest() if file.exists() else b""


def inputs_of_objects() -> dict[str, list[str]]:
    """What each object of the last build was compiled from, as ninja has logged it."""
    log = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    records = (record.splitlines() for record in log.split("\n\n") if record)
    return {head.split(":")[0]: [path.strip() for path in paths] for head, *paths in records}


def precompile(folder: str) -> Path:
    header = Path(folder, "common.pch")
    text = "".join(f"#include <{name}>\n" for name in PRECOMPILED.split())
    flags = [*FLAGS, "-DNDEBUG", "-DFMT_SHARED", "-fpch-instantiate-templates"]
    subprocess.run([COMPILER, *flags, "-xc++-header", "-", "-o", header], input=text.encode(), check=True)
    return header


def check(file: str, stamp: Path, header: Path) -> bool:
    flags = [f"--extra-arg={flag}" for flag in (*FLAGS, "-include-pch", header)]
    done = subprocess.run([TIDY, "--quiet", *flags, "-p", BUILD, file], capture_output=True, text=True)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    setup = subprocess.check_output([TIDY, "--version"]).split(b"Host")[0]
    setup += (ROOT / ".clang-tidy").read_bytes() + " ".join(FLAGS).encode()
    ours = sys.argv[1:] or subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True).split()
    inputs = inputs_of_objects()
    stamps = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if (file := os.path.relpath(entry["file"], ROOT)) in ours:
            command = entry["command"].replace(str(ROOT), "")
            read = inputs.get(command.split(" -o ")[1].split()[0]) or sys.exit(f"Build {file} first.")
            key = hashlib.sha256(setup + command.encode() + b"".join(sorted(set(map(digest, read)))))
            stamps[entry["file"]] = PASSED / key.hexdigest()

    changed = [file for file, stamp in stamps.items() if not stamp.exists()]
    failures = 0
    if changed:
        with (
            tempfile.TemporaryDirectory() as folder,
            ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
        ):
            header = precompile(folder)
            failures = list(pool.map(lambda file: check(file, stamps[file], header), changed)).count(False)
    print(f"clang-tidy passes {len(stamps) - failures} of {len(stamps)} files, and read {len(changed)}.")
    return 1 if failures or not stamps else 0


if __name__ == "__main__":
    sys.exit(main())
