"""Each allocation, read, write and new thread of a small job fails in turn, or the job is killed there."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.program import PROGRAM, command, run

pytestmark = pytest.mark.heavy

JOBS = {
    "hdf5": ("scan.h5", "out/v.h5", {}),
    "tiff": ("scan.tif", "out/slices", {"values": "counts", "center": 16}),
    "zarr": (
        "scan.h5",
        "out/v.zarr",
        {"values": "counts", "center": 16, "rings": "full", "dtype": "uint8"},
    ),
    "solver": ("scan.npy", "out/v.tif", {"values": "counts", "center": 16, "method": "tv", "iterations": 2}),
}
KINDS = ["object", "array", "thread", "read", "write", "kill"]


def samples_of(output):
    run("convert", output, output="samples.npy", overwrite=True)
    return np.load("samples.npy")


def complaints(job, kind, most):
    """What went wrong when up to `most` of the calls failed, each in a run of its own."""
    scan, output, options = JOBS[job]
    run("simulate", output="made.h5", columns=33, rows=3, views=32, device="cpu")
    run("convert", "made.h5", output=scan)

    def attempt(turn, **more):
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        failing = {"FAILING_KIND": kind, "FAILING_AT": str(turn), **more}
        environment = (
            os.environ | failing | {"LD_PRELOAD": str(Path(PROGRAM).parents[1] / "lib/libfailing.so")}
        )
        words = command("recon", scan, output=output, device="cpu", quiet=True, **options)
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=60)

    assert attempt(0, FAILING_COUNT="count").returncode == 0
    count, expected = int(Path("count").read_text()), samples_of(output)
    print(f"{job}: {count} calls of the kind {kind}")
    wrong, failures = {}, 0
    for turn in 1 + np.random.default_rng(0).permutation(count)[:most]:
        done = attempt(turn)
        left = [name for name in os.listdir("out") if kind != "kill" or not name.startswith(".")]
        is_killed = kind == "kill" and done.returncode == -signal.SIGKILL
        failures += done.returncode != 0
        is_explained = done.returncode in (1, 2) and done.stderr.count("\n") == 1
        is_whole = left == [Path(output).name] and np.array_equal(samples_of(output), expected)
        if not (is_whole if done.returncode == 0 else (is_killed or is_explained) and (is_whole or not left)):
            wrong[int(turn)] = (done.returncode, left, done.stderr[:200])
    assert failures > 0
    return wrong


@pytest.mark.parametrize("kind", KINDS)
def test_some_failures_leave_a_message_and_no_output(kind):
    assert complaints("hdf5", kind, 10) == {}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("job", JOBS)
def test_every_failure_leaves_a_message_and_no_output(job, kind):
    assert complaints(job, kind, None) == {}
