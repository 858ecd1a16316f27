"""Each scanner is modelled in its own right-handed frame: the beam runs along y, and z is up."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.program import recon, refusal, run
from support.scenes import centroid, offsets
from support.vendors import write_fields, write_images, write_zeiss

ROWS, COLUMNS, VIEWS = 27, 35, 48
NEAR, FAR, PIXEL = 30.0, 75.0, 0.5
VOXEL = PIXEL * NEAR / FAR
STEP = 360 / VIEWS
TURNED = STEP * np.arange(VIEWS)
# In voxels. From the first, the others lie along x, y and z.
BEADS = np.array([(-4, -3, -4), (7, -3, -4), (-4, 6, -4), (-4, -3, 4.5)])
# Of each view's content, in columns and stored rows.
SHIFTS = 0.4 * np.stack([np.cos(np.radians(TURNED)), np.ones(VIEWS)], 1)


def counts(level, degrees, column, row, middle=(0, 0), pivot=0.0, axis=None, shifts=0 * SHIFTS):
    """The object turns by `degrees` about z. `column` and `row` are +1 or -1 along x and z."""
    views = []
    for angle, (right, down) in zip(degrees, shifts, strict=True):
        turn = (axis or Rotation.identity()) * Rotation.from_euler("z", angle, degrees=True)
        # Four rays for each pixel.
        u, v = np.meshgrid(offsets(2 * COLUMNS) / 2 - right, offsets(2 * ROWS) / 2 - down)
        rays = np.stack([middle[0] + column * PIXEL * u, FAR + 0 * u, middle[1] + row * PIXEL * v], -1)
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        beads = turn.apply(BEADS) + np.array([pivot, NEAR, 0]) / VOXEL
        depth = sum(
            0.2 * np.sqrt(np.maximum(2.2**2 - (np.cross(bead, rays) ** 2).sum(-1), 0)) for bead in beads
        )
        views.append(level * np.exp(-depth.reshape(ROWS, 2, COLUMNS, 2).mean((1, 3))))
    return np.array(views)


def expect_beads(volume, places):
    """`places` are in voxels from the volume's middle. Their frame must be right-handed."""
    assert np.linalg.det(places[1:] - places[0]) > 0
    z, y, x = np.meshgrid(*map(offsets, volume.shape), indexing="ij", sparse=True)
    for place in places:
        distance = np.sqrt((x - place[0]) ** 2 + (y - place[1]) ** 2 + (z - place[2]) ** 2)
        np.testing.assert_allclose(centroid(volume * (distance < 4)), place, atol=0.12)
        assert volume[distance < 4].sum() == pytest.approx(0.1 / VOXEL * 4 / 3 * np.pi * 2.2**3, rel=0.1)


def nikon(images=None, commas=False, **changes):
    fields = {
        "Name": "part",
        "InputSeparator": "_",
        "InputFolderName": "raw\\",
        "SrcToObject": NEAR,
        "SrcToDetector": FAR,
        "DetectorPixelsX": COLUMNS,
        "DetectorPixelsY": ROWS,
        "DetectorPixelSizeX": PIXEL,
        "DetectorPixelSizeY": PIXEL,
        "WhiteLevel": 60000.0,
        "Projections": VIEWS,
        "InitialAngle": 12.5,
        "AngularStep": STEP,
        "Units": "mm",
        "FilterType": 0,
    }
    write_images("raw/part_%04d.tif", np.ones((VIEWS, ROWS, COLUMNS)) if images is None else images, 1)
    return write_fields("part.xtekct", "XTekCT", fields | changes, commas)


@pytest.mark.parametrize(
    ("fields", "pivot", "roll", "tilt"),
    [
        ({}, 0, 0, 0),
        ({"ObjectOffsetX": 0.25, "ObjectRoll": 2.0, "ObjectTilt": 8.0}, 0.25, 2, 8),
        ({"CentreOfRotationTop": 0.9, "CentreOfRotationBottom": 0.3}, 0.24, -2.545, 0),
    ],
    ids=["searched", "new", "old"],
)
def test_nikon_needs_no_flags(fields, pivot, roll, tilt):
    axis = Rotation.from_euler("yx", [roll, -tilt], degrees=True)
    images = counts(60000, 180 - 12.5 - TURNED, -1, -1, (-0.4, 0.7), -pivot, axis)
    scan = nikon(images, commas=tilt > 0, DetectorOffsetX=0.4, DetectorOffsetY=0.7, **fields)
    # Angles count from where the source is, as seen from the axis.
    source = axis.inv().apply([pivot, -NEAR, 0])
    beads = Rotation.from_euler("z", -np.arctan2(source[0], -source[1])).apply(BEADS)
    volume = recon(scan, **({"method": "cgls", "iterations": 8} if tilt else {}))
    expect_beads(volume, beads - (0, 0, 0.7 / PIXEL / np.cos(np.radians(tilt))))


def test_nikon_takes_flats_as_its_images_lie():
    beam = np.linspace(0.5, 1, ROWS)[:, None] * np.ones(COLUMNS)
    write_images("flat%d.tif", 50000 * beam[None], 0)
    scan = nikon(beam * counts(50000, 180 - 12.5 - TURNED, -1, -1))
    expect_beads(recon(scan, flats="flat0.tif", center=17), BEADS)


@pytest.mark.parametrize(
    ("name", "title", "line"),
    [
        ("part.ang", "Projection:Angle\r\n", "{}: {:.3f}\r\n"),
        ("_ctdata.txt", "Projections\n48\t1\t500\nAngle(deg)\n", "{}\t{:.3f}\t9.5\n"),
    ],
)
def test_nikon_angle_logs_only_confirm_the_step(name, title, line):
    def write(degrees):
        Path(name).write_text(title + "".join(line.format(*entry) for entry in enumerate(degrees, 1)))

    scan = nikon(np.ones((VIEWS + 1, ROWS, COLUMNS)))
    write((5.3 - TURNED) % 360)
    assert "AngularStep" in str(run("info", scan))
    write(137.5 * np.arange(VIEWS) % 360)
    assert f"{name} has view 1 at 137.5 degrees" in str(run("info", scan))
    assert "--angles" in refusal("recon", scan, output="v.npy", quiet=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"SrcToObject": None}, "has no SrcToObject"),
        ({"SrcToObject": 80}, "SrcToDetector in part.xtekct is '75.0'"),
        ({"DetectorPixelSizeX": "nan"}, "DetectorPixelSizeX in part.xtekct is 'nan'"),
        ({"DetectorPixelsX": 70}, "27 rows of 35 columns"),
        ({"Projections": 50}, "there are 48 images"),
        ({"Units": "inch"}, "only mm"),
        ({"InputFolderName": ""}, "no projections named part_0001.tif"),
        ({"projections": 47}, "both '48' and '47'"),
    ],
)
def test_nikon_refuses_with_the_field(changes, message):
    assert message in refusal("info", nikon(**changes))


def test_a_missing_image_is_not_made_up_by_the_closing_one():
    scan = nikon(np.ones((VIEWS + 1, ROWS, COLUMNS)))
    os.remove("raw/part_0007.tif")
    assert "part_0008.tif does not follow" in refusal("info", scan)


def test_a_real_xtekct(scans):
    (real,) = [
        path
        for path in (scans.parent / "formats/xtekct_axitom").glob("*.xtekct")
        if b"R02_01" in path.read_bytes()
    ]
    # It came without its images.
    text = real.read_bytes().replace(b"Projections=3142", b"Projections=2")
    Path("real.xtekct").write_bytes(text)
    write_images("SNO20160707_R02_01_Cu025_%04d.tif", np.ones((2, 2000, 2000)), 1)
    info = run("info", "real.xtekct")
    assert info["volume"]["voxel_size_mm"] == pytest.approx([0.0136091712918298] * 3)
    assert {"WhiteLevel", "AngularStep"} <= set(info["fields_used"])
    assert {"CoefX1", "XraykV"} <= set(info["fields_ignored"])


def bruker(images, commas=False, changes=None):
    fields = {
        "Filename Prefix": "bone~01",
        "Number Of Files": f"  {VIEWS}",
        "Number Of Rows": ROWS,
        "Number Of Columns": COLUMNS,
        "Camera binning": "1x1",
        "Optical Axis (line)": 12,
        "Camera to Source (mm)": FAR,
        "Object to Source (mm)": NEAR,
        "Image Pixel Size (um)": 1000 * VOXEL,
        "Reference Intensity": 57000,
        "Rotation Step (deg)": STEP,
        "Flat Field Correction": "ON",
        "Rotation Direction": "CC",
        "Scanning Trajectory": "ROUND",
        "Filter": "Al 1mm",
    }
    write_images("bone~01%08d.tif", images, 0)
    write_images("bone~01_arc%d.tif", images[:1, :2], 0)
    return write_fields("bone~01.log", "Acquisition", fields | (changes or {}), commas)


@pytest.mark.parametrize(("direction", "sign", "commas"), [("CC", -1, False), ("CW", 1, True)])
def test_bruker_needs_no_flags(direction, sign, commas):
    # Line 12 of 27 from the bottom lies 1.5 pixels under the middle.
    images = counts(57000, sign * TURNED, 1, -1, (0, 1.5 * PIXEL), shifts=SHIFTS)
    scan = bruker(images, commas, {"Rotation Direction": direction})
    rows = "".join(f"Line {k}, {-x:.3f}, {-y:.3f}\r\n" for k, (x, y) in enumerate(SHIFTS))
    rows = rows.replace(",", ";").replace(".", ",") if commas else rows
    Path("bone~01_TS.csv").write_text("Thermal shifts\r\n, Y1, Y2\r\n" + rows)
    expect_beads(recon(scan, center=17), (BEADS - (0, 0, 1.5)) * (1, -1, -1))
    info = run("info", scan)
    assert "Optical Axis (line)" in info["fields_used"]
    assert info["fields_ignored"] == ["Current (?A)", "Filter"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Scanning Trajectory": "SPIRAL"}, "is 'SPIRAL'"),
        ({"Number Of Files": 50}, "there are 48 images"),
        ({"Image Pixel Size (um)": None}, "has no Image Pixel Size (um)"),
        ({"Rotation Direction": "up"}, "CC or CW"),
    ],
)
def test_bruker_refuses_with_the_field(changes, message):
    assert message in refusal("info", bruker(np.ones((VIEWS, ROWS, COLUMNS)), changes=changes))


def test_another_log_is_refused():
    Path("run.log").write_text("started=yes\n")
    assert "no log of a Bruker SkyScan" in refusal("info", "run.log")


@pytest.mark.parametrize(
    "references", [["ReferenceData/Image"], ["MultiReferenceData/Image1", "MultiReferenceData/Image2"]]
)
def test_zeiss_needs_no_flags(references):
    beam = np.random.default_rng(0).uniform(3000, 5000, (ROWS, COLUMNS)).astype("f4")
    folder = references[0].split("/")[0]
    values = {
        "ImageInfo/XrayGeometry": 1,
        "ImageInfo/Angles": TURNED - 180,
        "ImageInfo/PixelSize": 1000 * VOXEL,
        "ImageInfo/StoRADistance": np.full(VIEWS, -NEAR),
        "ImageInfo/DtoRADistance": np.full(VIEWS, FAR - NEAR),
        "ImageInfo/ExpTimes": np.full(VIEWS, 2.0),
        "ReconSettings/CenterShift": 0.0,
        "alignment/x-shifts": -SHIFTS[:, 0],
        "alignment/y-shifts": -SHIFTS[:, 1],
        f"{folder}/DataType": 10,
        f"{folder}/ExpTime": 1.0,
        **dict.fromkeys(references, beam),
    }
    images = counts(2 * beam, TURNED - 180, 1, 1, shifts=SHIFTS).round().astype("u2")
    scan = write_zeiss("scan.txrm", images, values)
    expect_beads(recon(scan, center=17), BEADS * (1, -1, -1))
    assert run("info", scan)["fields_ignored"] == ["ReconSettings/CenterShift"]


@pytest.mark.parametrize("layout", [{"size": 512, "gap": 2**23}, {"size": 4096, "gap": 2**32}], ids=str)
def test_zeiss_images_are_read_exactly_from_any_sectors(layout):
    images = np.random.default_rng(0).random((103, 41, 97), "f4")
    scan = write_zeiss(
        "scan.txrm", images, {"ImageInfo/NoOfImages": 200, "ImageInfo/ImagesTaken": 103}, **layout
    )
    run("convert", scan, output="all.npy")
    assert np.array_equal(np.load("all.npy"), images[:, ::-1])
    run("convert", scan, output="part.npy", rows="3:30", columns="5:50")
    assert np.array_equal(np.load("part.npy"), images[:, ::-1][:, 3:30, 5:50])


def test_a_damaged_zeiss_file_is_refused():
    images = np.ones((3, 50, 50), "u2")
    assert "Image2 is no image of 50 x 50" in refusal(
        "info", write_zeiss("a.txrm", images, {"ImageData1/Image2": None})
    )
    assert "too few for 3" in refusal("info", write_zeiss("a.txrm", images, {"ImageInfo/Angles": [0.0, 1.0]}))
    os.truncate(write_zeiss("a.txrm", images, {}), 20000)
    assert "cut off or damaged" in refusal("info", "a.txrm")
