"""MRC files and tilt series, against mrcfile as the independent reader and writer."""

import bz2
import gzip
from pathlib import Path

import mrcfile
import numpy as np
import pytest
from mrcfile.dtypes import get_ext_header_dtype
from support.program import recon, refusal, run


def noise(dtype, shape=(5, 7, 9)):
    return (
        np.random.default_rng(1).uniform(0 if np.dtype(dtype).kind == "u" else -120, 120, shape).astype(dtype)
    )


def read(path):
    run("convert", path, output="read.npy", overwrite=True)
    return np.load("read.npy")


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "f4"])
def test_mrcfile_validates_what_is_written(dtype):
    np.save("a.npy", noise(dtype))
    run("convert", "a.npy", output="a.mrc", arc=100, pixel_size="5.4A", axis_angle=85.3)
    assert mrcfile.validate("a.mrc")
    with mrcfile.open("a.mrc") as file:
        np.testing.assert_array_equal(file.data, noise(dtype))
        assert file.is_image_stack()
        assert file.voxel_size.x == pytest.approx(5.4)
        assert file.header.dmin < file.header.dmax
        assert file.header.rms > 0
        assert b"Tilt axis angle = 85.30" in file.header.label[1]
        np.testing.assert_allclose(
            np.frombuffer(file.extended_header.tobytes(), "f4", 5), [0, 20, 40, 60, 80]
        )


@pytest.mark.parametrize("dtype", ["i1", ">i2", "u2", "f2", ">f4"])
def test_reads_what_mrcfile_writes(dtype):
    mrcfile.write("a.mrc", noise(dtype))
    np.testing.assert_array_equal(read("a.mrc"), noise(dtype))


@pytest.mark.parametrize(("module", "name"), [(gzip, "a.mrc.gz"), (bz2, "a.MAP.BZ2")])
def test_packed_copies_are_read_only_when_whole(module, name):
    data = noise("i2", (3, 150, 201))
    mrcfile.write("a.mrc", data)
    plain = Path("a.mrc").read_bytes()
    packed = module.compress(plain[:500]) + module.compress(plain[500:])
    Path(name).write_bytes(packed)
    np.testing.assert_array_equal(read(name), data)
    for damaged in packed[:-3], packed[:9000] + b"wrong" + packed[9005:], module.compress(plain[:-1]):
        Path(name).write_bytes(damaged)
        assert f"{name} is cut off or damaged" in refusal("info", name)


def test_a_file_with_an_extended_header_is_changed_and_gets_a_true_header():
    data = noise("i2", (5, 8, 12))
    with mrcfile.new("a.mrc", data) as file:
        extended = np.zeros(5, get_ext_header_dtype(b"FEI1"))
        extended["Metadata size"], extended["Bitmask 1"] = extended.itemsize, 0xFFFF
        extended["Alpha tilt"], extended["Timestamp"] = [-6, -3, 0, 3, 6], [3, 2, 0, 1, 4]
        extended["Dose"], extended["Pixel size X"] = 3e20, 2e-10
        file.set_extended_header(extended)
        file.header.exttyp = b"FEI1"
    run("convert", "a.mrc", output="b.mrc", views="1:5", exclude_views=3, bin=2)
    assert mrcfile.validate("b.mrc")
    with mrcfile.open("b.mrc") as file:
        np.testing.assert_array_equal(file.data, data[[1, 2, 4]].reshape(3, 4, 2, 6, 2).mean((2, 4)))
        assert file.voxel_size.x == pytest.approx(4)
    info = run("info", "b.mrc")
    assert (info["angles"]["lowest"], info["angles"]["highest"]) == pytest.approx((-3, 6))
    assert info["acquisition_order"] == [2, 0, 4]
    assert info["prior_doses"] == pytest.approx([6, 0, 12])


def test_changes_by_another_program_come_before_the_record():
    mrcfile.write("a.mrc", noise("f4"), voxel_size=(2, 3, 4))
    run("convert", "a.mrc", output="b.mrc")
    assert mrcfile.validate("b.mrc")
    with mrcfile.open("b.mrc", "r+") as file:
        assert file.is_volume()
        assert file.voxel_size.item() == pytest.approx((2, 3, 4))
        file.voxel_size = 7
    assert run("info", "b.mrc")["voxel_size_mm"] == pytest.approx([7e-7] * 3)
    run("convert", "a.mrc", output="c.mrc", arc=90, pixel_size="2A")
    with mrcfile.open("c.mrc", "r+") as file:
        file.set_data(noise("f4", (5, 3, 4)))
        file.voxel_size = 6
    assert run("info", "c.mrc")["pixel_size_mm"] == pytest.approx(6e-7)


def test_a_bare_stack_reconstructs_with_its_cell_as_the_pixel():
    data = noise("f4", (12, 3, 16))
    mrcfile.write("a.mrc", data, voxel_size=5.4)
    np.save("a.npy", data)
    options = {"arc": 180, "values": "linear", "center": 7.5, "device": "cpu"}
    run("recon", "a.mrc", output="a.rec", **options)
    assert mrcfile.validate("a.rec")
    with mrcfile.open("a.rec") as file:
        np.testing.assert_array_equal(file.data, recon("a.npy", pixel_size="5.4A", **options))
        assert file.voxel_size.item() == pytest.approx((5.4, 5.4, 5.4))


def test_convert_keeps_each_view_with_its_time_and_dose():
    mrcfile.write("ts.mrc", noise("i2", (3, 4, 6)))
    sections = (
        f"[ZValue = {z}]\nTiltAngle = {tilt}\nExposureDose = 3\n" for z, tilt in enumerate([0, 3, -3])
    )
    Path("ts.mrc.mdoc").write_text("[T = Tilt axis angle = -94.7]\n" + "".join(sections))
    Path("ts.rawtlt").write_text("-3\n0\n3\n")
    assert run("info", "ts.mrc")["sources"]["axis angle"] == "ts.mrc.mdoc"
    for name in "ts.h5", "ts.tif", "slices":
        run("convert", "ts.mrc.mdoc", output=name, exclude_views=1)
        info = run("info", name)
        assert (info["acquisition_order"], info["prior_doses"], info["values"]) == ([2, 1], [6, 3], "tem")
        assert info["axis_angle"] == pytest.approx(-94.7)


def test_real_samples(scans):
    formats = scans.parent / "formats"
    for path in (formats / "generated").glob("*.mrc"):
        np.testing.assert_array_equal(read(path), mrcfile.read(path))
    permuted = formats / "mrc_ccpem/EMD-3001.map"
    np.testing.assert_array_equal(read(permuted), mrcfile.read(permuted).transpose(2, 0, 1))
