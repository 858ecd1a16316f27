"""Runs the built program. TOMOLITH_PROGRAM names it, and TOMOLITH_DEVICES may list the devices to use."""

import functools
import os
from pathlib import Path

import pytest
from support.program import run


@functools.cache
def device_names():
    if listed := os.environ.get("TOMOLITH_DEVICES"):
        return listed.split(",")
    return [device["name"] for device in run("devices")["devices"] if device["usable"]]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        slow = [pytest.mark.slow] if metafunc.definition.get_closest_marker("slow_on_pocl") else []
        devices = [
            pytest.param(name, marks=slow if name.startswith("opencl") else []) for name in device_names()
        ]
        metafunc.parametrize("device", devices)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scans():
    if not os.environ.get("TOMOLITH_DATA"):
        pytest.skip("TOMOLITH_DATA is not set")
    return Path(os.environ["TOMOLITH_DATA"]) / "scans"
