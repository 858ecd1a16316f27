"""Runs clang-tidy on each C++ file of the build, unless the same preprocessed text has passed before."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("TOMOLITH_CACHE", BUILD)) / "tidy"
# The build's flags are g++'s, and its library uses a function that it deprecates itself.
QUIETED = ["unknown-warning-option", "deprecated-declarations"]
TIDY = ["clang-tidy-19", "--quiet", *(f"--extra-arg=-Wno-{warning}" for warning in QUIETED)]


def check(entry: dict[str, str], setup: bytes) -> bool:
    words = shlex.split(entry["command"])
    preprocess = [*words[: words.index("-o")], "-E", "-P", "-C", entry["file"]]
    text = subprocess.check_output(preprocess, cwd=entry["directory"]) + entry["command"].encode()
    stamp = PASSED / hashlib.sha256(setup + text.replace(bytes(ROOT), b"")).hexdigest()
    if stamp.exists():
        return True
    done = subprocess.run([*TIDY, "-p", BUILD, entry["file"]], capture_output=True, text=True)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    setup = (
        subprocess.check_output([*TIDY, "--version"]).split(b"Host")[0] + (ROOT / ".clang-tidy").read_bytes()
    )
    ours = subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True).splitlines()
    entries = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if os.path.relpath(entry["file"], ROOT) in ours
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: check(entry, setup), entries))
    print(f"clang-tidy passes {sum(results)} of {len(results)} files.")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
