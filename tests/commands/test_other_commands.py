import json
import shlex
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from support.program import PROGRAM, command, recon, refusal, run
from support.scenes import error, error_in_circle, half_turn, inserts, integrals, voxels, write_counts

COMMANDS = ["recon", "info", "center", "preview", "simulate", "project", "convert", "devices"]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_in_each_help_runs(name):
    run("simulate", output="made.h5", columns=320, rows=110, views=40, center=165)
    run("convert", "made.h5", output="images")
    run("convert", "made.h5", output="flat.tif", dataset="/exchange/data_white")
    words = shlex.split(subprocess.check_output([PROGRAM, name, "--help"], text=True).split("Example:")[1])
    if name == "project":
        tifffile.imwrite("volume.tif", np.ones((5, 9, 9), "f4"))
    elif name not in ("simulate", "convert"):
        Path("made.h5").rename("scan.h5")
    assert words[:2] == ["tomolith", name]
    assert run(*words[1:])["seconds"] > 0


def test_simulate_gives_exact_integrals_and_their_truth(device):
    options = {
        "phantom": "inserts",
        "radius": 25,
        "columns": 65,
        "rows": 9,
        "views": 70,
        "center": 34.5,
        "device": device,
    }
    run("simulate", output="scan.npy", truth="truth.npy", **options)
    assert error(np.load("scan.npy"), integrals(inserts(25), half_turn(70), 9, 65, 34.5)) < 1e-4
    assert error(np.load("truth.npy"), voxels(inserts(25), (9, 65, 65))) < 1e-4
    run("simulate", output="scan.h5", pixel_size="2um", **options)
    assert error_in_circle(recon("scan.h5") * 0.002, np.load("truth.npy")) < 0.12


@pytest.mark.parametrize("photons", [4, 5000])
def test_simulated_noise_is_poisson_and_repeats(device, photons):
    options = {
        "radius": 0.01,
        "columns": 64,
        "rows": 32,
        "views": 100,
        "photons": photons,
        "values": "counts",
        "device": device,
    }
    run("simulate", output="a.npy", **options)
    run("simulate", output="b.npy", memory="100KiB", **options)
    run("simulate", output="c.npy", seed=1, **options)
    counts = np.load("a.npy")
    assert counts.mean() == pytest.approx(photons, abs=4 * np.sqrt(photons / counts.size))
    assert counts.var() == pytest.approx(photons, rel=0.02)
    assert np.array_equal(counts, np.load("b.npy"))
    assert abs(np.corrcoef(counts.ravel(), np.load("c.npy").ravel())[0, 1]) < 0.01


def test_simulated_stripes_and_shifts_are_as_reported():
    options = {"phantom": "inserts", "radius": 12, "columns": 49, "rows": 45, "views": 60}
    clean = integrals(inserts(12), half_turn(60), 45, 49)
    run("simulate", output="striped.npy", stripes=0.02, **options)
    stripes = np.load("striped.npy") - clean
    assert stripes.std() == pytest.approx(0.02, rel=0.1)
    assert stripes.std(axis=0).max() < 1e-3
    shifts = np.array(run("simulate", output="shifted.npy", shifts=2, **options)["shifts"])
    assert shifts.std() == pytest.approx(2, rel=0.2)
    moved = [
        integrals(inserts(12) + np.array([0, 0, y, 0, 0]), [angle], 45, 49, 24 + x)[0]
        for angle, (x, y) in zip(half_turn(60), shifts, strict=True)
    ]
    assert error(np.load("shifted.npy"), np.array(moved)) < 1e-4


def test_project_matches_analytic_integrals_within_any_budget(device):
    np.save("volume.npy", voxels(inserts(40), (37, 91, 95)))
    truth = integrals(inserts(40), 2 * half_turn(150), 37, 101, 52.25)
    options = {"views": 150, "arc": 360, "columns": 101, "center": 52.25, "device": device}
    run("project", "volume.npy", output="a.npy", **options)
    run("project", "volume.npy", output="b.npy", memory="1500KiB", **options)
    assert error(np.load("a.npy"), truth) < 0.015
    assert error(np.load("b.npy"), np.load("a.npy")) < 5e-4
    run("project", "volume.npy", output="c.npy", views=5, voxel_size="0.5mm", pixel_size="1mm", device=device)
    assert error(np.load("c.npy")[:, 1:-1], integrals(inserts(20), half_turn(5), 17, 48) * 0.5) < 0.03


def test_project_refuses_a_volume_with_nan():
    np.save("volume.npy", np.full((2, 3, 4), np.nan))
    assert "24 values of the volume" in refusal("project", "volume.npy", output="scan.h5")


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4", "f8"])
def test_convert_keeps_every_value_through_every_format(dtype):
    values = np.random.default_rng(3).integers(0, 2**62, (5, 7, 9)).astype(dtype)
    np.save("start.npy", values)
    names = ["start.npy", "a.tif", "b.h5", "folder", "end.npy"]
    for source, target in zip(names, names[1:], strict=False):
        run("convert", source, output=target)
    assert np.load("end.npy").dtype == values.dtype
    assert np.array_equal(np.load("end.npy"), values)
    assert np.array_equal(tifffile.imread("a.tif"), values)


def test_convert_keeps_a_single_image_whole():
    tifffile.imwrite("image.tif", np.arange(12, dtype="u2").reshape(3, 4))
    assert run("convert", "image.tif", output="image.png")["shape"] == [1, 3, 4]
    assert np.array_equal(Image.open("image.png"), np.arange(12).reshape(3, 4))


def test_a_converted_part_reconstructs_like_that_part():
    run("simulate", output="scan.h5", columns=96, rows=12, center=50.2, pixel_size="1um")
    part = {"columns": "6:96", "rows": "2:10", "views": "0:96:2", "exclude_views": "4,10:14"}
    run("convert", "scan.h5", output="part.h5", **part)
    assert np.array_equal(recon("part.h5"), recon("scan.h5", **part))
    run("convert", "scan.h5", output="binned.h5", bin=2)
    facts = run("info", "binned.h5")
    assert (facts["center"], facts["pixel_size_mm"]) == pytest.approx((24.85, 0.002))
    assert "flats" in run("convert", "scan.h5", output="bare.tif")["warnings"][0]


def test_info_names_each_source():
    write_counts("scan.h5", np.zeros((6, 2, 9)), half_turn(6))
    facts = run("info", "scan.h5")
    assert facts["shape"] == [6, 2, 9]
    assert facts["angles"]["highest"] == pytest.approx(150)
    assert "/exchange/data_white" in facts["sources"]["flats"]
    assert "unknown; values will be per pixel" in subprocess.check_output(
        command("info", "scan.h5"), text=True
    )


def test_preview_draws_the_slices_that_recon_makes():
    run("simulate", output="scan.h5", columns=300, rows=3)
    run("recon", "scan.h5", output="volume.h5")
    assert run("preview", "scan.h5", output="a.png", slices=1, range="0:0.01")["shape"] == [1, 300, 300]
    run("preview", "volume.h5", output="b.png", slices=1, range="0:0.01")
    with h5py.File("volume.h5") as file:
        grey = np.clip(file["exchange/data"][1] / 0.01, 0, 1) * 255
    for name in ("a.png", "b.png"):
        picture = np.asarray(Image.open(name).convert("L")).astype(float)
        windows = np.lib.stride_tricks.sliding_window_view(picture, grey.shape)
        assert min(np.abs(window - grey).max() for row in windows for window in row) <= 1.5


def test_preview_sweeps_any_option():
    write_counts("noise.h5", np.random.default_rng(2).normal(0, 0.1, (30, 4, 65)), half_turn(30))
    assert run("preview", "noise.h5", output="a.png", sweep="center=30:33:0.5")["shape"] == [6, 65, 65]
    assert run("preview", "noise.h5", output="b.png", center=32, sweep="filter=ramp,hann")["shape"] == [
        2,
        65,
        65,
    ]
    assert "did you mean --center" in refusal("preview", "noise.h5", output="c.png", sweep="centre=1,2")
    assert "100 values" in refusal("preview", "noise.h5", output="c.png", sweep="center=0:60:1e-9")


def test_flags_override_a_config():
    run("simulate", output="scan.h5", columns=33, rows=4)
    Path("config.json").write_bytes(
        b"\xef\xbb\xbf" + json.dumps({"center": 15, "rows": "1:3", "no_mask": True}).encode()
    )
    result = run("recon", "scan.h5", output="v.npy", center=17, config="config.json")
    assert (result["center"], result["shape"]) == (17, [2, 33, 33])
    assert np.load("v.npy").all()
    Path("config.json").write_text('{"fliter": "hann"}')
    assert "did you mean --filter" in refusal("recon", "scan.h5", output="w.npy", config="config.json")


def test_the_closing_line_says_what_was_assumed_and_where_the_time_went():
    run("simulate", output="scan.h5", columns=65, rows=2)
    done = subprocess.run(
        command("recon", "scan.h5", output="v.tif"), capture_output=True, text=True, check=True
    )
    assert done.stdout == ""
    for phrase in (
        "Wrote v.tif, 2 x 65 x 65",
        "reconstruct",
        "write",
        "Assumed:",
        "found with confidence",
        "per pixel",
    ):
        assert phrase in done.stderr
    assert (
        subprocess.check_output(
            command("recon", "scan.h5", output="w.tif", quiet=True), stderr=subprocess.STDOUT
        )
        == b""
    )


def test_without_any_gpu_it_starts_and_explains(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    result = run("devices")
    assert result["auto"] == "cpu"
    assert [device["name"] for device in result["devices"] if device["problem"]] == ["cuda", "opencl"]
    assert "cuda cannot be used" in refusal("simulate", output="scan.h5", device="cuda")
    assert run("simulate", output="scan.h5", columns=9)["device"] == "cpu"
