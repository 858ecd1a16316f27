import h5py
import numpy as np
import pytest
import tifffile
from support.program import recon, refusal, run
from support.scenes import (
    centroid,
    error,
    error_in_circle,
    half_turn,
    inserts,
    integrals,
    voxels,
    write_counts,
    write_scan,
)

METHODS = [
    {"method": "fbp"},
    {"method": "fourier"},
    {"method": "sart", "iterations": 4},
    {"method": "sirt", "iterations": 80},
]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda options: options["method"])


@pytest.fixture
def scan():
    """37 rows of 65 columns, with the axis 7.25 off the middle."""
    return write_counts("scan.h5", integrals(inserts(22), half_turn(90), 37, 65, 39.25), half_turn(90))


@pytest.mark.parametrize(
    ("options", "bound"), [({}, 0.075), ({"method": "sart", "iterations": 10, "nonneg": True}, 0.06)]
)
@pytest.mark.slow_on_pocl
def test_the_uneven_problem_with_its_center_unknown(device, options, bound):
    degrees = np.random.default_rng(1).permutation(180 * (np.arange(211) / 211) ** 1.3)
    write_counts("scan.h5", integrals(inserts(50), degrees, 19, 131, 71.25), degrees)
    result = run("recon", "scan.h5", output="v.npy", device=device, **options)
    assert result["center"] == pytest.approx(71.25, abs=0.1)
    assert error_in_circle(np.load("v.npy"), voxels(inserts(50), (19, 131, 131))) < bound


@every_method
@pytest.mark.parametrize("columns", [64, 65])
@pytest.mark.slow_on_pocl
def test_a_bead_keeps_its_place_when_binned(device, method, columns):
    place = np.array([9.3, -6.1, 1.2])
    write_counts("scan.h5", integrals([(*place, 7, 0.05)], half_turn(64), 22, columns), half_turn(64))
    options = {"center": (columns - 1) / 2, "device": device, **method}
    assert centroid(recon("scan.h5", **options)) == pytest.approx(place, abs=0.05)
    assert centroid(recon("scan.h5", bin=2, **options)) == pytest.approx(place / 2, abs=0.05)


def test_a_bead_keeps_its_place_through_crops_bins_and_views():
    place = np.array([9.0, -6.0, 3.0])
    write_counts("scan.h5", integrals([(*place, 8, 0.05)], half_turn(30), 33, 99, 51.3), half_turn(30))
    volume = recon("scan.h5", columns="9:99", rows="3:33", bin=3, views="10:20", method="sirt", nonneg=True)
    assert volume.shape == (10, 30, 30)
    assert centroid(volume) == pytest.approx((place - [0, 0, 1.5]) / 3, abs=0.1)


def test_mirrors_mirror(scan):
    volume = recon(scan, center=39.25)
    assert error(recon(scan, center=39.25, reverse=True), volume[:, ::-1]) < 1e-3
    assert error(recon(scan, center=39.25, flip_columns=True), volume[:, ::-1, ::-1]) < 1e-3
    assert error(recon(scan, center=39.25, invert=True), -volume) < 1e-3


@every_method
def test_the_center_and_the_mask_reach_every_method(scan, device, method):
    options = {"rows": "15:22", "size": 91, "device": device, **method}
    volume = recon(scan, center=39.25, **options)
    truth = voxels(inserts(22), (7, 91, 91))
    assert error(volume, truth) < 0.2 < error(recon(scan, center=32, **options), truth) / 2
    outside = np.hypot(*np.ogrid[-45:46, -45:46]) > 39.75
    assert not volume[:, outside].any()
    assert recon(scan, center=39.25, no_mask=True, **options)[:, outside].all()


def test_an_option_that_the_method_would_ignore_is_refused(scan):
    assert "--iterations does not apply to --method fbp" in refusal(
        "recon", scan, output="v.npy", iterations=3
    )
    assert "--filter does not apply" in refusal("recon", scan, output="v.npy", method="sart", filter="hann")
    assert "apply to --method fourier" in refusal(
        "recon", scan, output="v.npy", method="gridrec", iterations=3
    )
    cone = {"sod": "1m", "sdd": "2m", "pixel_size": "1mm", "center": 39.25}
    assert "fourier needs a level parallel beam" in refusal(
        "recon", scan, output="v.npy", method="fourier", **cone
    )
    assert "--subsets" in refusal("recon", scan, output="v.npy", method="sirt", subsets=4)


@pytest.mark.parametrize(
    "extra",
    [
        {},
        pytest.param({"method": "sart", "iterations": 2}, marks=pytest.mark.heavy),
        {"voxel_size": "1mm,1mm,0.7mm"},
        {"bin": 2},
        pytest.param({"method": "gridrec"}, marks=pytest.mark.heavy),
    ],
    ids=str,
)
@pytest.mark.slow_on_pocl
def test_the_budget_does_not_change_the_volume(device, extra):
    write_counts("scan.h5", integrals(inserts(70), half_turn(120), 37, 161), half_turn(120))
    options = {"center": 80, "pixel_size": "1mm", "device": device, **extra}
    whole = recon("scan.h5", **options)
    least = int(
        refusal("recon", "scan.h5", output="v.npy", memory="1KiB", **options)
        .split("--memory ")[1]
        .split("MiB")[0]
    )
    for mebibytes in (least, least + 3, least + 10):
        assert error(recon("scan.h5", memory=f"{mebibytes}MiB", **options), whole) < 5e-4


@every_method
@pytest.mark.heavy
def test_a_part_is_that_part_of_the_whole(scan, method):
    whole = recon(scan, center=39.25, **method)
    assert (
        error(recon(scan, center=39.25, roi="3:30,20:61,10:15", **method), whole[10:15, 20:61, 3:30]) < 1e-3
    )
    assert error(recon(scan, center=39.25, size=31, **method), whole[:, 17:48, 17:48]) < 1e-3


def test_partial_runs_fit_together_in_a_folder(scan):
    run("recon", scan, output="slices", rows="0:10")
    run("recon", scan, output="slices", rows="10:37")
    stack = np.stack([tifffile.imread(f"slices/slice_{row:05}.tif") for row in range(37)])
    assert error(stack, recon(scan)) < 5e-4


def test_counts_transmission_and_attenuation_give_one_volume(scan, device):
    data = integrals(inserts(22), half_turn(90), 37, 65, 39.25)
    volume = recon(scan, center=39.25, device=device)
    for values, samples in [
        ("transmission", np.exp(-data)),
        ("attenuation", data),
        ("linear", data),
        ("counts", 800 * np.exp(-data)),
    ]:
        write_scan("other.h5", samples, half_turn(90))
        assert error(recon("other.h5", values=values, center=39.25, device=device), volume) < 5e-4


def test_bad_pixels_are_counted_and_do_only_local_damage(scan, device):
    clean = recon(scan, center=39.25, device=device)
    with h5py.File(scan, "r+") as file:
        file["exchange/data_white"][0, 18, 30] = file["exchange/data_dark"][0, 18, 30]
        file["exchange/data"][5, 18, 40:44] = [0, 50, np.nan, np.inf]
    assert run("recon", scan, output="v.npy", center=39.25, device=device)["repaired"] == 94
    volume = np.load("v.npy")
    assert np.array_equal(np.delete(volume, 18, 0), np.delete(clean, 18, 0))
    assert error(volume[18], clean[18]) < 0.05


@pytest.mark.parametrize("voxel", [(0.5, 0.5, 0.5), (2, 2, 2), (0.15, 0.15, 0.2)])
def test_values_are_per_millimetre_on_any_voxel(voxel):
    row = integrals([(0, 0, 0, 80, 0.02 * 0.25)], half_turn(240), 1, 191)
    write_counts("scan.h5", np.repeat(row, 8, axis=1), half_turn(240))
    run(
        "recon",
        "scan.h5",
        output="v.h5",
        pixel_size="250um",
        voxel_size=",".join(f"{side}mm" for side in voxel),
    )
    with h5py.File("v.h5") as file:
        volume = file["exchange/data"][:]
        assert file["exchange/data"].attrs["voxel_size_mm"] == pytest.approx(voxel[::-1])
    assert volume.shape == (round(2 / voxel[2]), round(47.75 / voxel[1]), round(47.75 / voxel[0]))
    quarter = volume.shape[1] // 4
    assert volume[:, quarter:-quarter, quarter:-quarter] == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 3, 2), (2, 2, 3), (3, 17, 64), (17, 545, 3), (545, 1, 65)], ids=str
)
@pytest.mark.parametrize("method", ["fbp", "sart"])
def test_any_size_works(shape, method):
    write_scan("scan.h5", np.ones(shape, "f4"), half_turn(shape[0]))
    volume = recon("scan.h5", values="attenuation", center=(shape[2] - 1) / 2, method=method)
    assert volume.shape == (shape[1], shape[2], shape[2])
    assert (volume[:, shape[2] // 2, shape[2] // 2] > 0).all()


def test_all_zero_data_gives_zeros_and_a_reason():
    write_scan("scan.h5", np.zeros((20, 3, 21), "f4"), half_turn(20))
    result = run("recon", "scan.h5", output="v.npy", values="attenuation", center=10, method="sart")
    assert (result["stop_reason"], result["residual"]) == ("converged", 0)
    assert not np.load("v.npy").any()


def test_the_reported_residual_is_that_of_the_volume(scan):
    result = run(
        "recon",
        scan,
        output="v.npy",
        center=39.25,
        method="sart",
        iterations=3,
        no_mask=True,
        memory="4MiB",
        device="cpu",
        threads=1,
    )
    run("project", "v.npy", output="again.npy", views=90, center=39.25)
    data = integrals(inserts(22), half_turn(90), 37, 65, 39.25)
    assert result["iterations"] == 3
    assert result["residual"] == pytest.approx(error(np.load("again.npy"), data), rel=0.01)


def test_the_bytes_do_not_depend_on_the_run_or_the_threads(scan):
    for method in METHODS[:2]:
        volumes = {recon(scan, threads=threads, device="cpu", **method).tobytes() for threads in (1, 8) * 3}
        assert len(volumes) == 1


def test_a_stored_center_is_used_and_checked(scan):
    with h5py.File(scan, "r+") as file:
        file["process/tomo_rec/setup/rotation_center"] = 36.0
    result = run("recon", scan, output="a.npy")
    assert result["center"] == 36
    assert "the data suggests 39.2" in result["warnings"][0]
    assert run("recon", scan, output="b.npy", center="auto")["center"] == pytest.approx(39.25, abs=0.1)
    with h5py.File(scan, "r+") as file:
        file["process/tomo_rec/setup/rotation_center"][()] = 32.0
    assert run("recon", scan, output="c.npy")["center"] == pytest.approx(39.25, abs=0.1)


def test_the_center_is_found_past_blank_middle_rows():
    data = integrals(inserts(40), half_turn(120), 60, 129, 83.4)
    data[:, 22:38] = 0
    write_counts("scan.h5", data, half_turn(120))
    assert run("center", "scan.h5")["center"] == pytest.approx(83.4, abs=0.25)
    assert run("center", "scan.h5", columns="30:129", bin=2)["center"] == pytest.approx(83.4, abs=0.25)


def test_a_failed_search_is_admitted():
    write_counts("scan.h5", np.random.default_rng(2).normal(0, 0.1, (90, 4, 65)), half_turn(90))
    assert run("center", "scan.h5")["confidence"] < 0.5
    message = refusal("recon", "scan.h5", output="v.npy")
    assert "preview" in message
    assert "--center" in message


def test_a_short_arc_takes_the_middle_and_says_so():
    write_counts("scan.h5", integrals(inserts(22), np.arange(135.0), 3, 65), np.arange(135.0))
    result = run("recon", "scan.h5", output="v.npy")
    assert result["center"] == 32
    assert any("under 170 degrees" in note for note in result["notes"])


def test_several_turns_need_a_choice():
    degrees = np.arange(0, 720, 4.0)
    write_counts("scan.h5", integrals(inserts(22), degrees, 3, 65), degrees)
    assert "--average-turns" in refusal("recon", "scan.h5", output="v.npy")
    assert (
        error(recon("scan.h5", average_turns=True, center=32), recon("scan.h5", views="0:90", center=32))
        < 5e-4
    )
