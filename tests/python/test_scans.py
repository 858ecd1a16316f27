import inspect
import logging
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from support.program import recon
from support.scenes import error, half_turn, inserts, integrals, voxels, write_counts

import tomolith as tl

DATA = integrals(inserts(22), half_turn(90), 9, 65, 37.25)


@pytest.fixture
def path():
    return write_counts("scan.h5", DATA, half_turn(90))


def test_the_tooth_is_the_same_as_from_the_command(scans, device):
    scan = tl.open_scan(scans / "aps_tooth/tooth.h5")
    assert repr(scan) == "<Scan: 181 x 2 x 640 float32, 10 flats, 10 darks, 0 to 179.006 degrees>"
    assert scan.geometry.center == pytest.approx(295.7, abs=0.6)
    assert np.array_equal(
        tl.reconstruct(scan, device=device), recon(scans / "aps_tooth/tooth.h5", device=device)
    )


def test_keywords_take_pythons_own_forms(path):
    ours = tl.reconstruct(
        path,
        arc=np.pi,
        pixel_size=0.002,
        voxel_size=(0.002, 0.003, 0.004),
        rows=slice(2, 8),
        views=range(0, 90, 2),
        exclude_views=[4, slice(10, 14)],
        roi=[(2, 50), slice(4, None)],
        memory=2**28,
        no_mask=True,
        center=np.float32(37.25),
        bin=None,
    )
    theirs = recon(
        path,
        arc=180,
        pixel_size="2um",
        voxel_size="4um,3um,2um",
        rows="2:8",
        views="0:90:2",
        exclude_views="4,10:14",
        roi="2:50,4:",
        no_mask=True,
        center=37.25,
    )
    assert error(ours, theirs) < 1e-6


def test_signatures_and_docstrings_come_from_the_declarations():
    parameters = inspect.signature(tl.reconstruct).parameters
    assert [parameters[name].default for name in ("filter", "cutoff", "bin", "center", "nonneg")] == [
        "shepp-logan",
        1,
        1,
        None,
        False,
    ]
    assert "cutoff : float\n    Where the filter ends" in tl.fbp.__doc__


def test_the_steps_add_up_to_the_whole(path, device, caplog):
    with caplog.at_level(logging.INFO, "tomolith"):
        whole = tl.reconstruct(path, bin=2, device=device)
    assert "center 37.2" in caplog.text
    assert error(tl.fbp(*tl.correct(path, bin=2, device=device)), whole) < 5e-4
    assert error(tl.correct(path, device=device, memory="200KiB")[0], DATA) < 1e-5
    assert error(tl.reconstruct(path, "volume.tif", bin=2, device=device)[:], whole) < 1e-6


def test_a_scan_may_be_arrays(path):
    with h5py.File(path) as file:
        data, flats, darks = (file["exchange"][name][:] for name in ("data", "data_white", "data_dark"))
    angles = np.radians(half_turn(90))
    scan = tl.open_scan(data, flats=flats, darks=darks[0], angles=angles)
    del data
    assert error(tl.reconstruct(scan), tl.reconstruct(path)) < 1e-5
    center, confidence = tl.find_center(DATA[:, 4], angles=angles, values="attenuation")
    assert center == pytest.approx(37.25, abs=0.1)
    assert confidence > 0.5
    with pytest.raises(ValueError, match="89 angles, but there are 90 views"):
        tl.open_scan(path, angles=angles[1:])
    with pytest.raises(ValueError, match="looks like degrees"):
        tl.reconstruct(path, angles=half_turn(90), center=37)


def test_warnings_are_pythons(path):
    with pytest.warns(UserWarning, match="flats and darks are not used"):
        tl.reconstruct(path, values="linear", center=32)


indices = st.integers(-4, 3) | st.slices(5)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    index=st.tuples(indices | st.lists(st.integers(-4, 3), min_size=1, max_size=3))
    | st.tuples(indices, indices, indices)
    | st.tuples(st.just(...), indices)
)
def test_a_stack_is_indexed_like_an_array(index):
    values = np.arange(4 * 5 * 6, dtype="i2").reshape(4, 5, 6)
    part = tl.open_scan(values).projections[index]
    assert np.array_equal(part, values[index])
    assert part.dtype == values.dtype


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.npy", "folder"])
def test_what_is_written_reads_back(name):
    values = np.random.default_rng(0).normal(size=(5, 4, 3)).T
    tl.write(name, values, voxel_size=(0.3, 0.2, 0.1))
    assert np.array_equal(tl.read(name), values)
    assert tl.open_stack(name).metadata["voxel_size"] == [0.3, 0.2, 0.1]
    with pytest.raises(OSError, match="overwrite"):
        tl.write(name, values)
    tl.write(name, values.astype("u2"), angles=[0, 0.1, 0.2], center=2.5, values="counts", overwrite=True)
    assert tl.open_scan(name).angles == pytest.approx([0, 0.1, 0.2])


def test_phantoms_match_their_definition():
    geometry = tl.Geometry.parallel(np.radians(half_turn(90)), (9, 65), center=37.25)
    assert error(tl.phantom(geometry, "inserts", radius=22), voxels(inserts(22), (9, 65, 65))) < 1e-4
    assert error(tl.phantom_projections(geometry, "inserts", radius=22), DATA) < 1e-4
    part = geometry.take_views(slice(5, 20)).crop(slice(2, 8), slice(10, -5))
    assert error(tl.phantom_projections(part, "inserts", radius=22), DATA[5:20, 2:8, 10:-5]) < 1e-4
    assert part.bin(2).center == pytest.approx((37.25 - 10.5) / 2)


def test_every_command_is_a_function():
    assert tl.simulate("scan.h5", columns=33, rows=3, arc=2 * np.pi, truth="truth.tif")["shape"] == (
        66,
        3,
        33,
    )
    assert tl.convert("scan.h5", "part.h5", rows=1)["shape"] == (66, 1, 33)
    assert tl.preview("scan.h5", "a.png", center=16, slices=2)["shape"] == (2, 33, 33)
    tl.project_file("truth.tif", "again.tif", views=7)
    expected = tl.Projector(tl.Geometry.parallel(np.radians(half_turn(7)), (3, 33)))(
        tifffile.imread("truth.tif")
    )
    assert error(tifffile.imread("again.tif"), expected) < 5e-4


def test_a_batch_warns_of_failures_and_its_volumes_can_be_made_again(path):
    with pytest.warns(UserWarning, match="missing.h5"):
        items = tl.reconstruct_batch(["missing.h5", path], "{name}.npy", filter="hann", report="{name}.html")
    assert [item.status for item in items] == ["failed", "made"]
    assert items[1].center == pytest.approx(37.25, abs=0.1)
    again = tl.reconstruct(path, "again.npy", report="again.html", **tl.options_that_made("scan.npy"))
    assert np.array_equal(again[:], np.load("scan.npy"))
    assert all("hann" in Path(name).read_text() for name in ("scan.html", "again.html"))
