"""8- and 16-bit output."""

import json
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from support.program import recon, refusal, run
from support.scenes import half_turn, inserts, integrals, write_counts


def stored(path):
    """The samples, the range and the side of a voxel in micrometres, by the format's usual reader."""
    if path.endswith(".h5"):
        with h5py.File(path) as file:
            data = file["exchange/data"]
            return data[()], data.attrs["range"], data.attrs["element_size_um"][0]
    if path.endswith(".mrc"):
        with mrcfile.open(path) as file:
            record = json.loads(file.extended_header.tobytes().rpartition(b"\n")[2].rstrip(b"\0"))
            return file.data.copy(), record["range"], file.voxel_size.z / 1e4
    with tifffile.TiffFile(path) as file:
        return (
            file.asarray(),
            json.loads(file.imagej_metadata["tomolith"])["range"],
            file.imagej_metadata["spacing"],
        )


@pytest.mark.parametrize(("output", "dtype"), [("b.tif", "uint8"), ("b.h5", "uint16"), ("b.mrc", "int8")])
def test_slices_with_maxima_of_1_and_100_share_one_range(output, dtype):
    volume = np.linspace(0, 1, 35, dtype="f4").reshape(5, 7) * np.float32([1, 100])[:, None, None]
    mrcfile.write("a.mrc", volume, voxel_size=6900)
    result = run("convert", "a.mrc", output=output, dtype=dtype)
    assert (result["range"], result["clipped"]) == ([0, 100], 0)
    samples, ends, side = stored(output)
    integers = np.iinfo(dtype)
    assert samples.dtype == dtype
    assert_allclose(
        samples, integers.min + volume.astype("f8") / 100 * (integers.max - integers.min), 0, 0.5 + 1e-9
    )
    assert_allclose([*ends, side], [0, 100, 0.69], 1e-6)


def test_what_lies_outside_a_given_range_is_clipped_and_counted():
    np.save("a.npy", np.array([[-np.inf, -1.5, -1, np.nan], [0.4, 3, 3.5, np.inf]]))
    result = run("convert", "a.npy", output="b.npy", dtype="uint8", range="-1:3")
    assert_array_equal(np.load("b.npy"), [[[0, 0, 0, 0], [89, 255, 255, 255]]])
    assert result["clipped"] == 5 / 8
    assert "62.5% of the values were clipped" in result["notes"][0]
    assert run("convert", "a.npy", output="c.npy", dtype="uint8")["range"] == [-1.5, 3.5]
    run("convert", "b.npy", output="binned.npy", bin=2)
    assert_allclose(np.load("binned.npy"), [[[-1 + 4 * (89 + 255) / 4 / 255, 1]]], 1e-6)
    assert "range" not in run("info", "binned.npy")


def test_a_volume_in_integers_is_made_again_by_its_settings_and_by_its_pipeline():
    scan = write_counts("scan.h5", integrals(inserts(14), half_turn(24), 3, 37), half_turn(24))
    volume = recon(scan, device="cpu")
    low, high = run("recon", scan, output="a.mhd", dtype="uint16", device="cpu")["range"]
    assert [low, high] == [volume.min(), volume.max()]
    assert_allclose(
        low + np.fromfile("a.raw", "<u2") / 65535 * (high - low), volume.ravel(), 0, (high - low) / 131000
    )
    run("recon", scan, output="b.mhd", like="a.mhd", device="cpu")
    Path("job.json").write_text(
        json.dumps(run("recon", scan, output="c.mhd", dtype="uint16", print_pipeline=True))
    )
    run("run", "job.json", device="cpu")
    assert Path("a.raw").read_bytes() == Path("b.raw").read_bytes() == Path("c.raw").read_bytes()

    assert "give --dtype" in refusal("recon", scan, output="d.tif", range="0:1")
    assert "flats and darks" in refusal("convert", scan, output="d.h5", dtype="uint8")
    assert "is an input" in refusal("convert", "a.raw", output="a.mhd", overwrite=True)
    run("convert", "a.mhd", output="a.zarr")
    assert "is an input" in refusal("convert", "a.zarr/1", output="a.zarr", overwrite=True)
