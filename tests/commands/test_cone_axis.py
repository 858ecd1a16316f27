"""The center, the roll, the direction of rotation and each view's shift, from a cone-beam scan itself."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from support.cones import SCANNERS, Scanner, arc, scattered
from support.program import recon, refusal, run
from support.scenes import error, inserts, voxels, write_scan

WIDE = Scanner(arc(180), rows=65, columns=101, sod=40, sdd=100)
BEADS = scattered(38, 24)
UNKNOWN = ("center", "detector_roll")


def found(scanner, spheres=BEADS, noise=0):
    data = scanner.integrals(spheres) + np.random.default_rng(0).normal(
        0, noise, (len(scanner.degrees), scanner.rows, scanner.columns)
    )
    write_scan("scan.h5", data.astype("f4"), scanner.degrees)
    return run("center", "scan.h5", values="attenuation", **scanner.flags(*UNKNOWN))


@pytest.mark.parametrize(
    "changes",
    [
        {"center": 53.3},
        {"center": 46.8, "rows": 1},
        {"center": 12.4, "degrees": arc(181)},
        {"center": 88.7, "center_row": 20},
        {"center": 51.6, "degrees": 30 + arc(130, 210)},
        {"center": 48.2, "degrees": arc(180, 180), "sod": 200, "sdd": 500},
        {"center": 52.4, "degrees": arc(450, 900), "rows": 21, "helix": 3},
        {"center": 55.1, "lamino": 30},
        {"center": 44.6, "lamino": -25, "sod": None, "sdd": None},
    ],
    ids=["cone", "fan", "offset", "low", "short", "half", "helix", "cone-laminography", "laminography"],
)
def test_the_center_is_found(changes):
    result = found(replace(WIDE, **changes), np.vstack([BEADS, inserts(36)]), noise=0.01)
    assert result["center"] == pytest.approx(changes["center"], abs=0.15)
    assert result["confidence"] > 0.5
    assert "detector_roll" not in result
    assert not result["warnings"]


@pytest.mark.parametrize(
    "changes",
    [
        {"roll": 1},
        {"roll": -3, "center": 80.2},
        {"roll": 0.4, "lamino": 30},
        {"roll": 1, "yaw": 4, "pitch": 3},
    ],
)
def test_the_roll_is_found(changes):
    scanner = replace(WIDE, **{"center": 52.7} | changes)
    result = found(scanner, noise=0.005)
    assert result["detector_roll"] == pytest.approx(scanner.roll, abs=0.05)
    assert result["center"] == pytest.approx(scanner.center, abs=0.1)


def test_noise_alone_gives_no_center_and_recon_asks_for_one():
    assert found(WIDE, 0 * BEADS, noise=0.1)["confidence"] < 0.5
    assert "--center" in refusal("recon", "scan.h5", output="v.npy", values="attenuation", **WIDE.flags())


@pytest.mark.heavy
def test_recon_uses_the_center_and_roll_that_it_finds():
    scanner = replace(WIDE, center=52.7, roll=1.5)
    flags = scanner.write(BEADS)
    assert (
        error(recon("scan.h5", values="attenuation", **scanner.flags(*UNKNOWN)), recon("scan.h5", **flags))
        < 0.02
    )


@pytest.mark.parametrize("degrees", [arc(180), arc(130, 230)], ids=["full", "short"])
def test_the_wrong_direction_of_rotation_is_noticed(degrees):
    scanner = replace(WIDE, degrees=degrees, rows=5, center=52.7)
    write_scan("scan.h5", scanner.integrals(scattered(38, 3)), -degrees)
    flags = scanner.flags("center") | {"values": "attenuation"}
    result = run("center", "scan.h5", **flags)
    assert result["reverse"]
    assert result["center"] == pytest.approx(52.7, abs=0.15)
    for more, warns in [
        ({}, True),
        ({"center": 52.7}, True),
        ({"reverse": True}, False),
        ({"flip_columns": True, "center": 52.7}, False),
    ]:
        warnings = run("recon", "scan.h5", output="v.npy", overwrite=True, **flags, **more)["warnings"]
        assert any("other direction" in warning for warning in warnings) == warns


def test_a_round_sample_fits_both_directions_without_a_warning():
    flags = replace(WIDE, rows=5, center=52.7).write([(0, 0, 0, 30, 0.02)])
    assert not run("recon", "scan.h5", output="v.npy", **flags)["warnings"]


def without_object_move(shifts, degrees):
    waves = np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.ones(len(degrees))], 1)
    return shifts - waves @ np.linalg.lstsq(waves, shifts, rcond=None)[0]


@pytest.mark.parametrize("name", ["cone", "cone-laminography"])
@pytest.mark.heavy
@pytest.mark.slow_on_pocl
def test_shifts_are_found_and_undone(name, device):
    shifts = without_object_move(np.random.default_rng(1).normal(0, 1.5, (60, 2)), arc(60))
    still = replace(SCANNERS[name], degrees=arc(60), rows=41, columns=49, center=25.3, center_row=None)
    spheres = scattered(19, 10, count=20)
    flags = still.write(spheres, "still.h5")
    replace(still, shifts=shifts).write(spheres)
    unknown = still.flags("center") | {"values": "attenuation", "device": device}
    result = run("align", "scan.h5", output="alignment.json", **unknown)
    estimated = np.array([(view["shift_x"], view["shift_y"]) for view in result["views"]])
    assert np.sqrt(np.mean((estimated - shifts) ** 2)) < 0.1
    assert result["center"] == pytest.approx(25.3, abs=0.15)
    truth = voxels(spheres, (41, 49, 49)) / 0.2
    aligned = recon("scan.h5", alignment="alignment.json", **unknown)
    assert error(aligned, truth) < 1.1 * error(recon("still.h5", **flags), truth)


@pytest.mark.heavy
def test_warps_are_undone_better_than_by_shifts():
    scanner = Scanner(arc(60), rows=64, columns=64, center=31.5)
    spheres = scattered(27, 22, count=70)
    views = scanner.integrals(spheres)
    random = np.random.default_rng(2)
    y, x = np.mgrid[:64, :64]
    for view in views:
        a, b, c, d = random.uniform(0, 2 * np.pi, 4)
        moves = [1.3 * np.sin(x / 16 + a) * np.cos(y / 20 + b), 1.3 * np.sin(y / 16 + c) * np.cos(x / 20 + d)]
        view[:] = map_coordinates(view, [y + moves[0], x + moves[1]], mode="nearest")
    write_scan("scan.h5", views, scanner.degrees)
    flags = scanner.write(spheres, "still.h5")
    still = recon("still.h5", **flags)
    rigid, warped = (error(recon("scan.h5", align=mode, **flags), still) for mode in ("rigid", "nonrigid"))
    assert warped < 0.7 * rigid
