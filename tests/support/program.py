"""Calls the command line as a user's script would."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

PROGRAM = os.environ.get("TOMOLITH_PROGRAM", str(Path(__file__).parents[2] / "build/bin/tomolith"))


def command(*words, **options):
    """Keywords become flags: no_mask=True is --no-mask."""
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
    return [PROGRAM, *map(str, words), *flags]


def run(*words, **options):
    done = subprocess.run(command(*words, **options, json=True), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*words, before=None, **options):
    """The one line that a failing command prints. It must leave no file behind."""
    files = set(Path().rglob("*"))
    done = subprocess.run(command(*words, **options), capture_output=True, text=True, preexec_fn=before)
    assert done.returncode in (1, 2), done.stderr
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1, done.stderr
    assert set(Path().rglob("*")) == files
    return done.stderr


def recon(scan, **options):
    run("recon", scan, output="volume.npy", overwrite=True, **options)
    return np.load("volume.npy")
