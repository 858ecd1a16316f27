import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from PIL import Image
from support.program import command, recon, refusal, run
from support.scenes import (
    error,
    error_in_circle,
    half_turn,
    inserts,
    integrals,
    voxels,
    write_counts,
    write_scan,
)


def few_views(rows=5):
    exact = integrals(inserts(55), half_turn(24), rows, 129)
    noisy = -np.log(np.random.default_rng(0).poisson(5000 * np.exp(-exact)) / 5000)
    return write_counts("scan.h5", noisy, half_turn(24))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "tv"},
        {"method": "tv", "statistical_weights": True},
        {"method": "tval3"},
        {"method": "asd-pocs"},
    ],
    ids=str,
)
@pytest.mark.slow_on_pocl
def test_few_views_need_no_settings(device, options):
    truth = voxels(inserts(55), (5, 129, 129))
    plain = error_in_circle(recon(few_views(), center=64), truth)
    assert error_in_circle(recon("scan.h5", center=64, device=device, **options), truth) < 0.4 * plain


@pytest.mark.heavy
def test_a_sixth_of_the_tooth_is_much_closer_with_tv(scans):
    options = {"center": 295.75, "rows": "0"}
    full = recon(scans / "aps_tooth/tooth.h5", **options)
    plain, smooth = (
        recon(scans / "aps_tooth/tooth.h5", views="::6", method=name, **options) for name in ("fbp", "tv")
    )
    assert error(smooth, full) < 0.4 * error(plain, full)


@pytest.mark.parametrize("method", ["cgls", "mlem", "tval3", "tv"])
def test_slabs_are_coupled_across_their_seams(device, method):
    write_counts("scan.h5", integrals(inserts(40), half_turn(30), 37, 97), half_turn(30))
    options = {
        "center": 48,
        "method": method,
        "iterations": 4,
        "precision": "exact",
        "device": device,
        "threads": 2,
        "roi": "3:90,10:",
    }
    whole = recon("scan.h5", **options)
    least = int(
        refusal("recon", "scan.h5", output="v.npy", memory="1KiB", **options)
        .split("--memory ")[1]
        .split("MiB")[0]
    )
    Path("scratch").mkdir()
    result = run("recon", "scan.h5", output="v.npy", memory=f"{least + 1}MiB", scratch="scratch", **options)
    assert method == "mlem" or any("exceed the budget" in note for note in result["notes"])
    assert error(np.load("v.npy"), whole) < 1e-4
    assert list(Path("scratch").iterdir()) == []


@pytest.mark.parametrize("method", ["sart", "cgls", "tval3", "tv"])
def test_a_resumed_run_equals_an_unbroken_one(device, method):
    options = {"center": 64, "method": method, "device": device}
    unbroken = recon(few_views(3), iterations=7, **options)
    recon("scan.h5", iterations=3, checkpoint="state", checkpoint_interval=0, **options)
    result = run("recon", "scan.h5", output="v.npy", iterations=7, checkpoint="state", **options)
    assert "resumed from state" in result["notes"]
    assert np.array_equal(np.load("v.npy"), unbroken)


def test_a_killed_run_resumes_and_a_foreign_checkpoint_is_left_alone():
    options = {
        "output": "v.npy",
        "method": "sirt",
        "checkpoint": "state",
        "checkpoint_interval": 0,
        "device": "cpu",
    }
    process = subprocess.Popen(command("recon", few_views(1), center=64, iterations=10**7, **options))
    while not Path("state").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    saved = Path("state").read_bytes()
    assert "other data or options" in refusal("recon", "scan.h5", center=64.5, **options)
    assert "other data or options" in refusal("recon", "scan.h5", center=64, nonneg=True, **options)
    assert "is no checkpoint" in refusal("recon", "scan.h5", center=64, **options | {"checkpoint": "scan.h5"})
    assert Path("state").read_bytes() == saved
    count = run("recon", "scan.h5", center=64, iterations=1, **options)["iterations"]
    assert np.array_equal(
        np.load("v.npy"), recon("scan.h5", center=64, method="sirt", iterations=count, device="cpu")
    )
    Path("state").write_bytes(saved[:-5])
    assert "state" in refusal("recon", "scan.h5", center=64, overwrite=True, **options)


def test_a_start_a_support_a_truth_and_a_plot():
    truth = voxels(inserts(55), (3, 129, 129))
    np.save("truth.npy", truth)
    tifffile.imwrite("air.tif", (truth[1] == 0).astype("u1"))
    result = run(
        "recon",
        few_views(3),
        output="v.npy",
        center=64,
        method="tval3",
        iterations=20,
        truth="truth.npy",
        plot="plot.png",
        no_mask=True,
    )
    assert result["errors"][-1] == pytest.approx(error(np.load("v.npy"), truth), rel=1e-3)
    assert len(np.unique(np.asarray(Image.open("plot.png")).reshape(-1, 3), axis=0)) > 50
    assert not recon("scan.h5", center=64, method="tv", support="air.tif", invert_mask=True)[
        :, truth[1] == 0
    ].any()
    assert error(recon("scan.h5", center=64, method="sirt", iterations=1, start="truth.npy"), truth) < 0.01
    assert "3 x 129 x 129" in refusal(
        "recon", "scan.h5", output="w.npy", center=64, method="cgls", start="truth.npy", rows="0:2"
    )
    assert "--mu does not apply to --method tv" in refusal(
        "recon", "scan.h5", output="w.npy", method="tv", mu=3
    )


def test_mlem_refuses_negative_line_integrals_but_takes_noisy_counts():
    assert recon(few_views(1), center=64, method="mlem", nonneg=True).min() == 0
    write_scan("signed.h5", -np.ones((9, 1, 9), "f4"), half_turn(9))
    assert "negative" in refusal(
        "recon", "signed.h5", output="v.npy", values="attenuation", center=4, method="mlem"
    )


def blocks():
    image = np.zeros((12, 16))
    image[2:7, 3:9], image[8:11, 10:15] = 1, 2
    return image


@pytest.mark.parametrize("form", ["mtx", "npz", "mat", "npy"])
def test_solve_recovers_an_image_from_half_as_many_measurements(device, form):
    matrix = np.random.default_rng(0).uniform(-0.5, 0.5, (96, 192))
    data = matrix @ blocks().ravel(order="F" if form == "mat" else "C")
    np.savetxt("data.txt", data)
    options = (
        {"order": "matlab", "dataset": "A", "data_dataset": "b", "dtype": "float64"} if form == "mat" else {}
    )
    {
        "mtx": lambda: scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array(matrix)),
        "npz": lambda: scipy.sparse.save_npz("a.npz", scipy.sparse.csc_array(matrix)),
        "mat": lambda: scipy.io.savemat("a.mat", {"A": scipy.sparse.csc_array(matrix), "b": data}),
        "npy": lambda: np.save("a.npy", matrix),
    }[form]()
    result = run(
        "solve",
        f"a.{form}",
        "a.mat" if form == "mat" else "data.txt",
        shape="12,16",
        output="x.tif",
        device=device,
        **options,
    )
    image = tifffile.imread("x.tif")
    assert image.dtype == options.get("dtype", "float32")
    assert error(image.reshape(12, 16), blocks()) < 0.01
    assert result["residual"] == pytest.approx(
        error(matrix @ image.reshape(12, 16).ravel(order="F" if form == "mat" else "C"), data), abs=1e-5
    )


def test_solve_takes_complex_problems_and_names_what_does_not_fit():
    random = np.random.default_rng(1)
    matrix = random.normal(size=(40, 12)) + 1j * random.normal(size=(40, 12))
    data = random.normal(size=40)
    np.save("a.npy", matrix)
    np.save("b.npy", data)
    np.save("short.npy", data[1:])
    run("solve", "a.npy", "b.npy", shape="3,4", output="x.npy", method="cgls", dtype="float64")
    assert (
        error(np.load("x.npy").ravel(), np.linalg.lstsq(matrix, data.astype(complex), rcond=None)[0]) < 1e-9
    )
    assert ".npy" in refusal("solve", "a.npy", "b.npy", shape="3,4", output="x.tif")
    assert "40 x 12, but the data has 39" in refusal(
        "solve", "a.npy", "short.npy", shape="3,4", output="y.npy"
    )
    assert "3 x 5" in refusal("solve", "a.npy", "b.npy", shape="3,5", output="y.npy")
    assert "give --memory" in refusal("solve", "a.npy", "b.npy", shape="3,4", output="y.npy", memory="1KiB")
    assert "--shape" in refusal("solve", "a.npy", "b.npy", output="y.npy")
    assert "needs two inputs" in refusal("solve", "a.npy", shape="3,4", output="y.npy")


def write_ring(measure):
    """Paths in metres across a ring of 0.1 m, with a disc of 20 mm at (30, -10) mm."""
    turns = np.exp(2j * np.pi * np.arange(64) / 64)
    emitters, receivers = (0.1 * turns[index] for index in np.triu_indices(64, 1))
    lengths = abs(receivers - emitters)
    miss = ((0.03 - 0.01j - emitters) * np.conj(receivers - emitters)).imag / lengths
    chords = 2 * np.sqrt(np.maximum(0.02**2 - miss**2, 0))
    np.savetxt(
        "paths.csv",
        np.c_[emitters.real, emitters.imag, receivers.real, receivers.imag, measure(lengths, chords)],
        delimiter=",",
        header="ex,ey,rx,ry,t",
        comments="",
    )


def test_ultrasound_finds_speeds_and_attenuations(device):
    options = {"shape": "40,40", "output": "v.npy", "overwrite": True, "device": device}
    write_ring(lambda lengths, chords: 1e6 * (chords / 1550 + (lengths - chords) / 1490))
    assert "--length-unit" in refusal("ultrasound", "paths.csv", **options)
    assert "--time-unit" in refusal("ultrasound", "paths.csv", length_unit="1m", **options)
    run("ultrasound", "paths.csv", length_unit="1m", time_unit=1e-6, **options)
    assert np.load("v.npy")[0, [17, 25], [25, 10]] == pytest.approx([1550, 1490], abs=2)
    assert run("info", "v.npy")["voxel_size_mm"] == pytest.approx([5, 5, 5])
    write_ring(lambda lengths, chords: 1e3 * (0.002 * lengths + 0.05 * chords))
    run("ultrasound", "paths.csv", length_unit="1m", measured="attenuation", background=0.002, **options)
    assert np.load("v.npy")[0, [17, 25], [25, 10]] == pytest.approx([0.052, 0.002], abs=0.002)


def test_the_examples_in_their_helps_run():
    scipy.io.mmwrite("matrix.mtx", scipy.sparse.eye_array(64))
    np.savetxt("data.txt", np.arange(64))
    write_ring(lambda lengths, _: lengths / 1.5e6)
    for name in ("solve", "ultrasound"):
        words = subprocess.check_output(command(name, "--help"), text=True).split("Example:")[1].split()
        assert run(*words[1:])["iterations"] > 0
