"""Cone beam, helices, laminography and free poses through the commands."""

import json
import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.cones import SCANNERS, Scanner, arc
from support.program import recon, refusal, run
from support.scenes import centroid, error, error_in_circle, inserts, voxels, write_scan

every_scanner = pytest.mark.parametrize("name", SCANNERS)
BEAD = (7.3, -4.6, 3.4)


def simulate(scanner, output="scan.h5", **options):
    np.savetxt("angles.txt", scanner.degrees)
    shape = {"rows": scanner.rows, "columns": scanner.columns, "angles": "angles.txt"}
    return run(
        "simulate", output=output, overwrite=True, values="attenuation", **shape | scanner.flags() | options
    )


def least_memory(*words, **options):
    return re.search(r"give --memory (\w+)", refusal(*words, output="none.npy", memory="1KiB", **options))[1]


@every_scanner
def test_simulated_views_are_the_exact_line_integrals(name, device):
    simulate(SCANNERS[name], "scan.npy", phantom="inserts", radius=16, device=device)
    assert error(np.load("scan.npy"), SCANNERS[name].integrals(inserts(16))) < 2e-4


@every_scanner
def test_a_volume_is_projected_in_slabs_as_its_line_integrals(name, device):
    scanner = replace(SCANNERS[name], degrees=SCANNERS[name].degrees[::10])
    np.save(
        "volume.npy", voxels(inserts(16), (1 if name == "fan" else 35, 37, 39)).astype("f4") / scanner.voxel
    )
    np.savetxt("angles.txt", scanner.degrees)
    options = {
        "rows": scanner.rows,
        "columns": scanner.columns,
        "angles": "angles.txt",
        "device": device,
    } | scanner.flags()
    run("project", "volume.npy", output="whole.npy", **options)
    run(
        "project",
        "volume.npy",
        output="parts.npy",
        memory=least_memory("project", "volume.npy", **options),
        **options,
    )
    assert error(np.load("whole.npy"), scanner.integrals(inserts(16))) < 0.035
    assert error(np.load("parts.npy"), np.load("whole.npy")) < 1e-3


@pytest.mark.parametrize(("views", "degrees", "weighting"), [(240, 360, "full"), (160, 200, "short")])
@pytest.mark.heavy
def test_the_cone_problem_with_its_center_unknown(views, degrees, weighting, device):
    scanner = Scanner(arc(views, degrees), 35, 101, 0.5, 120, 300, 52.3)
    scanner.write(inserts(40))
    result = run(
        "recon",
        "scan.h5",
        output="v.npy",
        method="fdk",
        values="attenuation",
        device=device,
        **scanner.flags("center"),
    )
    assert any(weighting in note for note in result["notes"])
    assert error_in_circle(np.load("v.npy")[4:-4], voxels(inserts(40), (27, 101, 101)) / 0.2) < 0.06


@every_scanner
@pytest.mark.heavy
def test_a_bead_is_found_in_its_place(name):
    scanner = SCANNERS[name]
    bead = np.array(BEAD) * (1, 1, name != "fan")
    flags = {"center": 30} | scanner.write([(*bead, 3, 0.1)])
    level = 0 if scanner.center_row is None else scanner.center_row - (scanner.rows - 1) / 2
    for method in [{}, {"method": "cgls", "iterations": 4}]:
        assert centroid(recon("scan.h5", **flags, **method)) == pytest.approx(bead + (0, 0, level), abs=0.1)


@pytest.mark.parametrize("method", [{}, {"method": "cgls", "iterations": 4}], ids=["fdk", "cgls"])
@pytest.mark.parametrize(
    ("options", "scale", "middle"),
    [
        ({"columns": "3:61", "size": 61}, 1, (0, 0, 0)),
        ({"bin": 3}, 3, (0, 0, -1)),
        ({"rows": "12:31"}, 1, (0, 0, 4)),
        ({"rows": "11:31", "bin": 2, "columns": "0:58"}, 2, (0, 0, 3.5)),
        ({"views": "1:72:2"}, 1, (0, 0, 0)),
        ({"roi": "27:50,15:36,13:28"}, 1, (8, -5, 3)),
        ({"voxel_size": "0.15mm,0.15mm,0.3mm", "size": 41}, (0.75, 0.75, 1.5), (0, 0, 0)),
    ],
)
@pytest.mark.heavy
def test_a_bead_keeps_its_place(options, scale, middle, method):
    flags = Scanner(arc(72), center=32.3, roll=1).write([(*BEAD, 4.5, 0.1)])
    assert centroid(recon("scan.h5", **flags, **options, **method)) * scale + middle == pytest.approx(
        BEAD, abs=0.15
    )


def test_a_converted_part_keeps_its_geometry():
    simulate(Scanner(center=32.3, roll=1), phantom="inserts", radius=16)
    run("convert", "scan.h5", output="part.h5", columns="3:61", rows="2:30", bin=2)
    whole = recon("scan.h5", columns="3:61", rows="2:30", bin=2)
    assert error(recon("part.h5")[3:-3], whole[3:-3]) < 1e-3


@pytest.mark.parametrize("name", ["scan.h5", "scan.tif", "scan.npy", "scan.mrc", "scan/"])
@pytest.mark.parametrize("free", [False, True])
def test_every_format_keeps_the_geometry_and_its_handedness(name, free):
    beads = [(0, 0, 0, 2.5, 0.1), (10, 0, 0, 2.5, 0.2), (0, 10, 0, 2.5, 0.3), (0, 0, 10, 2.5, 0.4)]
    flags = replace(SCANNERS["turned"], degrees=arc(60)).write(beads, "raw.h5")
    with h5py.File("raw.h5", "a") as file:
        file["process/tomo_rec/setup/rotation_center"] = flags.pop("center")
    if free:
        run("info", "raw.h5", save_geometry="poses.json", **flags)
        flags = {"geometry": "poses.json", "values": "attenuation"}
    run("convert", "raw.h5", output=name, **flags)
    assert run("info", name)["geometry"] == ("free cone" if free else "cone")
    volume = recon(name) * 0.2
    assert [volume[17 + z, 30 + y, 30 + x] for x, y, z, _, _ in beads] == pytest.approx(
        [0.1, 0.2, 0.3, 0.4], rel=0.1
    )


def flatness(volume, voxel, radius):
    """The largest error of a cylinder of 0.02/mm, away from its edge."""
    y, x = (np.arange(count) - (count - 1) / 2 for count in volume.shape[1:])
    return np.abs(volume[:, np.hypot(y[:, None], x) * voxel < 0.75 * radius] / 0.02 - 1).max()


@pytest.mark.parametrize("magnification", [1, 2.5, 10])
@pytest.mark.parametrize(("sides", "voxel"), [("0.5mm", 0.5), ("2mm", 2), ("0.15mm,0.15mm,0.2mm", 0.15)])
@pytest.mark.heavy
def test_a_cylinder_has_its_value(magnification, sides, voxel):
    scanner = Scanner(arc(180), 13, 129, 0.5 * magnification, 200, 200 * magnification)
    simulate(scanner, phantom="cylinder", radius=50)
    assert flatness(recon("scan.h5", voxel_size=sides, rows="4:9", center=64), voxel, 25) < 0.01


@pytest.mark.parametrize(
    ("changes", "weighting"),
    [
        ({"degrees": arc(200, 200), "center": 50.3}, "short"),
        ({"degrees": arc(240) + np.random.default_rng(0).uniform(-0.6, 0.6, 240)}, "full"),
        ({"center": 10}, "offset"),
        ({"center": 90}, "offset"),
    ],
)
@pytest.mark.heavy
def test_a_cylinder_is_flat_and_the_weighting_is_reported(changes, weighting):
    scanner = replace(Scanner(arc(240), 9, 101, 1.25, 200, 500, 50), **changes)
    radius = 75 if weighting == "offset" else 42
    simulate(scanner, phantom="cylinder", radius=radius)
    result = run("recon", "scan.h5", output="v.npy", rows="3:6", center=scanner.center)
    assert any(weighting in note for note in result["notes"])
    assert flatness(np.load("v.npy") * radius / 50, 0.5, radius / 2) < 0.015


@pytest.mark.parametrize("name", ["cone", "turned", "helix", "cone-laminography"])
@pytest.mark.heavy
@pytest.mark.slow_on_pocl
def test_slabs_devices_and_partial_runs_give_the_same_volume(name, device):
    simulate(SCANNERS[name], phantom="inserts", radius=20)
    options = {"center": SCANNERS[name].center or 30, "device": device, "precision": "exact"}
    whole = recon("scan.h5", **options)
    assert (
        error(recon("scan.h5", memory=least_memory("recon", "scan.h5", **options), **options), whole) < 1e-5
    )
    assert error(recon("scan.h5", **options | {"device": f"{device},{device}"}), whole) < 1e-5
    assert error(recon("scan.h5", roi="0:61,0:61,24:29", **options), whole[24:29]) < 1e-5


def test_a_slab_reads_only_the_rows_that_it_reaches():
    scanner = Scanner(center=30)
    data = scanner.integrals(inserts(20))
    data[:, 20:] = np.nan
    write_scan("scan.h5", data, scanner.degrees)
    result = run("recon", "scan.h5", output="slices/", rows="6:9", values="attenuation", **scanner.flags())
    assert result["repaired"] == 0
    assert sorted(path.name for path in Path("slices").iterdir()) == [
        f"slice_0000{row}.tif" for row in (6, 7, 8)
    ]


@pytest.mark.heavy
def test_a_solver_explains_a_sample_that_is_longer_than_the_volume():
    simulate(Scanner(arc(40), 15, 41, sod=15, sdd=37.5), phantom="cylinder", radius=15)
    volume = recon("scan.h5", method="cgls", iterations=15, center=20) * 15 * 0.2 / 0.5
    assert np.abs(volume[1:-1, 14:27, 14:27].mean((1, 2)) - 1).max() < 0.05


def test_shifts_in_the_file_go_into_the_geometry():
    shifts = np.random.default_rng(0).normal(0, 0.4, (120, 2)) + (0, 0.7)
    scanner = Scanner(center=31.2)
    flags = scanner.write(inserts(14), "still.h5")
    simulate(scanner)
    with h5py.File("scan.h5", "a") as file:
        file["exchange/data"][:] = replace(scanner, shifts=shifts).integrals(inserts(14))
        file["exchange/column_shifts"], file["exchange/row_shifts"] = shifts.T
    assert run("info", "scan.h5")["shifts"]["x"] == pytest.approx(shifts[:, 0])
    truth = voxels(inserts(14), (35, 61, 61)) / 0.2
    assert error(recon("scan.h5"), truth) < 1.1 * error(recon("still.h5", **flags), truth)


@pytest.mark.heavy
def test_a_geometry_file_gives_poses_and_a_volume():
    random = np.random.default_rng(0)
    views = []
    for direction in random.normal(size=(80, 3)):
        ray, column, row = np.linalg.qr(np.stack([direction, *random.normal(size=(2, 3))], 1))[0].T
        vectors = {
            "source": -50 * ray,
            "first_pixel": 50 * ray - 15 * column - 14 * row,
            "column_step": column,
            "row_step": row,
        }
        views.append({name: list(vector / 10) for name, vector in vectors.items()})
    volume = {"shape_zyx": [19, 21, 23], "voxel_size_zyx": [0.05] * 3}
    Path("poses.json").write_text(
        "\ufeff"
        + json.dumps(
            {"version": 1, "unit": "cm", "rows": 29, "columns": 31, "volume": volume, "views": views}
        )
    )
    run("simulate", output="scan.h5", geometry="poses.json", phantom="inserts", radius=8, truth="truth.npy")
    assert error(np.load("truth.npy"), voxels(inserts(8), (19, 21, 23)) / 0.5) < 1e-4
    run("project", "truth.npy", output="projected.h5", geometry="poses.json")
    with h5py.File("scan.h5") as exact, h5py.File("projected.h5") as projected:
        assert error(projected["exchange/data"][:], -np.log((exact["exchange/data"][:] - 100) / 5e4)) < 0.07
    assert error(recon("projected.h5", method="cgls", iterations=30), np.load("truth.npy")) < 0.02
    assert "sirt" in refusal("recon", "scan.h5", output="v.npy")


def test_info_preview_and_pipelines_know_the_geometry():
    simulate(SCANNERS["turned"], phantom="inserts")
    info = run("info", "scan.h5", plot="scanner.png", sdd="160mm")
    assert (
        info["source_axis_distance_mm"],
        info["source_detector_distance_mm"],
        info["detector_yaw"],
    ) == pytest.approx((60, 160, 5))
    assert info["sources"]["source-detector-distance"] == "--source-detector-distance"
    assert Path("scanner.png").read_bytes().startswith(b"\x89PNG")
    assert run("preview", "scan.h5", output="sweep.png", sweep="detector-roll=1:4")["shape"] == [3, 61, 61]
    assert run("preview", "scan.h5", output="slices.png", slices=2, rows="3:30", bin=2)["shape"] == [
        2,
        30,
        30,
    ]
    run("run", "recon path=scan.h5 sod=61mm ! write filename=piped.npy")
    assert error(np.load("piped.npy"), recon("scan.h5", sod="61mm")) < 1e-3


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"sod": "150mm", "sdd": "60mm"},
            ["source-detector-distance of 60 mm", "source-axis-distance of 150 mm", "swapped"],
        ),
        ({"sdd": None}, ["source-detector-distance is missing"]),
        ({"sod": None}, ["source-axis-distance is missing"]),
        ({"pixel_size": None}, ["60 mm", "--pixel-size"]),
        ({"sod": "60"}, ["source-axis-distance", "'60'", "unit"]),
        ({"sod": "5mm", "sdd": "10mm"}, ["lies inside", "source-axis-distance is 5"]),
        ({"size": 700}, ["lies inside", "source-axis-distance is 60"]),
        ({"lamino_angle": 90}, ["lamino-angle is 90"]),
        ({"center": 70}, ["center 70"]),
    ],
)
def test_impossible_scanners_are_refused_by_name(changes, words):
    flags = Scanner(arc(12), center=30).write(inserts(10)) | changes
    message = refusal(
        "recon", "scan.h5", output="v.npy", **{name: value for name, value in flags.items() if value}
    )
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda file: file.update(version=2), "version 2"),
        (lambda file: file.pop("unit"), "lacks 'unit'"),
        (lambda file: file.update(rows=34), "12 x 34 x 61, but these are 12 x 35 x 61"),
        (lambda file: file["views"][3].update(row_step=[0, 0]), "'row_step' of view 3 is [0,0]"),
        (lambda file: file["views"][3].update(row_step=[0, 0, 0]), "view 3 is degenerate"),
        (lambda file: file["views"][4].update(sorce=[0, 0, 0]), "view 4 has the unknown field 'sorce'"),
        (lambda file: file["views"][5].pop("source"), "view 5 has a source"),
        (lambda file: file["volume"].update(origin_zyx=[90, 0, 0]), "no ray reaches the detector"),
        (lambda file: file["views"][0].update(source=[0, -30, 0]), "no ray reaches the detector of view 0"),
    ],
)
def test_bad_geometry_files_are_refused_by_name(change, words):
    flags = Scanner(arc(12)).write(inserts(10))
    run("info", "scan.h5", save_geometry="poses.json", **flags)
    file = json.loads(Path("poses.json").read_text())
    change(file)
    Path("poses.json").write_text(json.dumps(file))
    assert words in refusal(
        "recon", "scan.h5", output="v.npy", values="attenuation", geometry="poses.json", method="sirt"
    )
