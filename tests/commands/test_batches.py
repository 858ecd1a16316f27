"""Batches, the settings that an output records, and the report."""

import base64
import io
import json
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from support.program import command, recon, refusal, run
from support.scenes import error_in_circle, half_turn, inserts, integrals, voxels, write_counts

CENTERS = {"a": 30.0, "b": 33.5, "c": 31.0}


@pytest.fixture
def scans():
    Path("raw").mkdir()
    for name, center in CENTERS.items():
        write_counts(f"raw/{name}.h5", integrals(inserts(22), half_turn(90), 3, 65, center), half_turn(90))
    return [f"raw/{name}.h5" for name in CENTERS]


def batch(scans, **options):
    done = subprocess.run(command("recon", *scans, json=True, **options), capture_output=True, text=True)
    items = json.loads(done.stdout)["scans"]
    assert done.returncode == any(item["status"] == "failed" for item in items), done.stderr
    return items, [item["status"] for item in items]


def test_a_failure_spares_the_others_and_a_rerun_does_what_is_missing(scans):
    whole = Path(scans[1]).read_bytes()
    Path(scans[1]).write_bytes(whole[:1000])
    items, statuses = batch(scans, output="out/{name}.npy")
    assert statuses == ["made", "failed", "made"]
    assert "b.h5" in items[1]["error"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.npy", "c.npy"]

    Path(scans[1]).write_bytes(whole)
    before = Path("out/a.npy").stat().st_mtime_ns
    items, statuses = batch(scans, output="out/{name}.npy")
    assert statuses == ["kept", "made", "kept"]
    assert Path("out/a.npy").stat().st_mtime_ns == before
    assert [item["center"] for item in items] == pytest.approx(list(CENTERS.values()), abs=0.1)
    for name in CENTERS:
        assert error_in_circle(np.load(f"out/{name}.npy"), voxels(inserts(22), (3, 65, 65))) < 0.1

    items, statuses = batch(scans[:2], output="out/{name}.npy", filter="hann")
    assert statuses == ["failed"] * 2
    assert "made with another --filter" in items[0]["error"]
    assert Path("out/a.npy").stat().st_mtime_ns == before


def test_a_folder_that_lacks_slices_is_made_again_with_the_shared_center(scans):
    items, _ = batch(scans, output="out", share_center=True)
    assert [item["center"] for item in items] == [items[0]["center"]] * 3
    assert items[0]["center"] == pytest.approx(30, abs=0.1)
    lost = Path("out/b/slice_00002.tif")
    values = tifffile.imread(lost)
    lost.unlink()
    assert batch(scans[::-1], output="out", share_center=True)[1] == ["kept", "made", "kept"]
    assert np.array_equal(tifffile.imread(lost), values)


def test_each_scan_takes_its_own_side_files():
    for folder, arc in (("one {name}", 180), ("two", 360)):
        Path(folder).mkdir()
        angles = np.arange(90) * arc / 90
        np.save(f"{folder}/scan.npy", integrals(inserts(22), angles, 3, 65))
        np.savetxt(f"{folder}/angles.txt", angles)
    scans = ["one {name}/scan.npy", "two/scan.npy"]
    options = {"angles": "{folder}/angles.txt", "values": "attenuation", "center": 32}
    assert "{parent}" in refusal("recon", *scans, output="out/{name}.npy", **options)
    assert "is a scan" in refusal("recon", *scans, output="{folder}/{name}.npy", overwrite=True, **options)
    assert batch(scans, output="{parent}.npy", **options)[1] == ["made"] * 2
    for name in ("one {name}.npy", "two.npy"):
        assert error_in_circle(np.load(name), voxels(inserts(22), (3, 65, 65))) < 0.12


def test_images_that_the_shell_has_listed_are_no_batch():
    assert "needs quotes" in refusal("recon", "p_1.tif", "p_2.tif", output="slices", arc=180)


CONE = {"sod": "60mm", "sdd": "150mm", "pixel_size": "0.5mm", "arc": 360}


@pytest.mark.parametrize(
    ("made", "options", "output"),
    [
        (
            {},
            {"filter": "hann", "bin": 2, "rows": "2:10", "reverse": True, "exclude_views": "3,7:9"},
            "v.tif",
        ),
        ({}, {"method": "sart", "iterations": 2, "nonneg": True, "roi": "5:30,3:35,4:6"}, "v.mrc"),
        (CONE, {"rows": "3:9", "voxel_size": "0.3mm", "sod": "61mm"}, "v.h5"),
        (CONE, {"geometry": "poses.json"}, "v.npy"),
        pytest.param({"shifts": 1}, {"align": "rigid", "rows": "5:7"}, "slices", marks=pytest.mark.heavy),
    ],
)
def test_the_settings_in_an_output_make_it_again(made, options, output):
    run("simulate", output="scan.h5", columns=41, rows=14, views=48, center=21.3, device="cpu", **made)
    with h5py.File("scan.h5", "r+") as file:
        np.save("flats.npy", 1.1 * file["exchange/data_white"][:])
    if "geometry" in options:
        run("info", "scan.h5", save_geometry=options["geometry"])
    run("recon", "scan.h5", output=output, flats="flats.npy", device="cpu", **options)
    run("convert", output, output="first.npy")
    assert np.array_equal(recon("scan.h5", like=output, device="cpu"), np.load("first.npy"))


def test_recorded_settings_yield_to_flags_and_name_no_file_to_write(scans):
    run("recon", scans[0], output="v.npy", method="sirt", iterations=2, plot="plot.png")
    Path("plot.png").write_text("precious")
    result = run("recon", scans[0], output="w.npy", like="v.npy", iterations=3, overwrite=True)
    assert (result["iterations"], Path("plot.png").read_text()) == (3, "precious")
    assert "no settings" in refusal("recon", scans[0], output="x.npy", like=scans[1])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.text = set(), {}, ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            head, data = dict(attrs)["src"].split(",")
            assert head == "data:image/png;base64"
            self.images[dict(attrs)["alt"]] = Image.open(io.BytesIO(base64.b64decode(data, validate=True)))

    def handle_data(self, data):
        self.text += data


def test_the_report_shows_the_volume_and_keeps_names_as_text():
    name = '<script>alert(1)<b> & "it\'s".h5'
    write_counts(name, integrals(inserts(22), half_turn(90), 20, 64, 30), half_turn(90))
    with h5py.File(name, "r+") as file:
        file["process/tomo_rec/setup/rotation_center"] = 33.0
    result = run("recon", name, output="<i>.npy", report="page.html")
    page = Page("page.html")
    assert not page.tags & {"script", "b", "i", "link"}
    for text in (name, "<i>.npy", "shepp-logan", "reconstruct", *result["warnings"], *result["notes"]):
        assert text in page.text
    assert "the data suggests" in page.text
    assert len(page.images) == 7
    volume = np.load("<i>.npy")
    for caption, plane in {"z = 10": volume[10], "y = 32": volume[:, 32], "x = 32": volume[..., 32]}.items():
        shown = np.asarray(page.images[caption].convert("L"))[::8, ::8]
        assert np.corrcoef(shown.ravel(), plane.ravel())[0, 1] > 0.999
    assert "exists already" in refusal("recon", name, output="other.npy", report="page.html")
    assert ".html" in refusal("recon", name, output="other.npy", report="page.png")


def test_preview_draws_three_orthogonal_slices_of_a_scan_as_of_its_volume():
    run("simulate", output="scan.h5", columns=65, rows=21, views=60, center=30)
    volume = recon("scan.h5", roi="4:61,8:55,:")
    for source, options in (("scan.h5", {"roi": "4:61,8:55,:"}), ("volume.npy", {})):
        run("preview", source, output="p.png", range="0:0.03", overwrite=True, **options)
        picture = np.asarray(Image.open("p.png").convert("L")).astype(float)
        cell, top = (picture.shape[1] + 4) // 3, picture.shape[0] - 5 * 47
        for k, plane in enumerate((volume[10], volume[:, 23], volume[..., 28])):
            shown = picture[top::5, k * cell :: 5][: plane.shape[0], : plane.shape[1]]
            assert np.abs(shown - 255 * np.clip(plane / 0.03, 0, 1)).max() <= 1
            assert shown.std() > 10


def test_a_shared_range_is_that_of_the_first_scan(scans):
    items, _ = batch(scans[:2], output="{name}.zarr", dtype="uint8", share_range=True)
    assert items[1]["range"] == items[0]["range"] == run("info", "b.zarr")["range"]
    items, statuses = batch(scans, output="{name}.zarr", dtype="uint8", share_range=True)
    assert statuses == ["kept", "kept", "made"]
    assert items[2]["range"] == run("info", "a.zarr")["range"]
