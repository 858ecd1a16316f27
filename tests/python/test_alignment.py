"""How well scans are aligned. These run on the fastest device."""

import pickle

import h5py
import numpy as np
import pytest
from support import moved, scenes

import tomolith as tl

DEGREES = scenes.half_turn(60)
SHAPE = (48, 64)
SPHERES = moved.scattered(45, (25, 25, 18), 26)
SHIFTS = moved.jitter(DEGREES, 2)


def scan_of(data, degrees=DEGREES):
    return tl.open_scan(data, angles=np.radians(degrees), values="linear")


def small(shifts=SHIFTS, **motion):
    return moved.noisy(moved.views(SPHERES, DEGREES, SHAPE, shifts, **motion))


def test_random_shifts_come_back():
    degrees = scenes.half_turn(120)
    shifts = np.random.default_rng(0).normal(0, 3, (120, 2))
    data = moved.views(moved.scattered(160, (54, 54, 40), 54), degrees, (96, 128), shifts)
    found = tl.align(scan_of(moved.noisy(data, 0.05), degrees))
    assert moved.shift_error(found.shifts, shifts, degrees) < 0.05


@pytest.mark.parametrize("thickness", [40, None])
def test_random_shifts_come_back_for_a_slab_wider_than_the_field(thickness):
    degrees = np.linspace(-60, 60, 61)
    shifts = np.random.default_rng(0).normal(0, 3, (61, 2))
    data = moved.views(moved.scattered(350, (130, 12, 45)), degrees, (72, 96), shifts)
    found = tl.align(scan_of(moved.noisy(data, 0.04), degrees), thickness=thickness)
    assert moved.shift_error(found.shifts, shifts, degrees) < 0.1


def test_a_sloping_slab_is_levelled_and_its_axis_refined():
    degrees = np.linspace(-60, 60, 41)
    slab = moved.scattered(300, (110, 1, 60))
    slab[:, 1] += 0.12 * slab[:, 0] - 0.08 * slab[:, 2] + 3
    shifts = moved.jitter(degrees, 5)
    scan = tl.open_scan(
        moved.noisy(moved.views(slab, degrees, (80, 88), shifts, 87)),
        angles=np.radians(degrees),
        values="linear",
        axis_angle=np.radians(85),
    )
    found = tl.align(scan, thickness=30)
    assert np.degrees(found.axis_angle) == pytest.approx(87, abs=0.5)
    assert np.degrees([found.angle_offset, found.x_tilt]) == pytest.approx([6.84, -4.54], abs=0.5)
    energy = np.mean(tl.reconstruct(scan, alignment=found, thickness=30) ** 2, axis=(1, 2))
    assert np.average(scenes.offsets(30), weights=energy - energy.min()) == pytest.approx(0, abs=0.5)


def test_shifts_added_to_a_real_cell_come_back(scans):
    ndimage = pytest.importorskip("scipy.ndimage")
    with h5py.File(scans / "hl60_cell_phase/series.h5") as file:
        cell = np.array([file[f"qpi_{view}/phase/raw"] for view in range(140)], np.float32)
    degrees = np.degrees(np.loadtxt(scans / "hl60_cell_phase/angles.txt"))
    shifts = np.random.default_rng(0).normal(0, 3, (140, 2))
    shifted = np.array(
        [ndimage.shift(view, shift[::-1], mode="nearest") for view, shift in zip(cell, shifts, strict=True)]
    )
    own, found = (tl.align(scan_of(data, degrees), bin=2) for data in (cell, shifted))
    assert moved.shift_error(found.shifts - own.shifts, shifts, degrees) < 0.1
    assert own.center == pytest.approx(69.8, abs=0.5)


def test_warps_leave_far_less_error_than_shifts():
    degrees = scenes.half_turn(80)
    spheres = moved.scattered(110, (40, 40, 26), 42)
    warps = moved.smooth_warps(80, (64, 96))
    scan = scan_of(moved.noisy(moved.views(spheres, degrees, (64, 96), warps=warps), 0.01), degrees)
    truth = scenes.voxels(spheres, (64, 96, 96))
    rigid, warped = (tl.align(scan, align=mode, center=47.5) for mode in ("rigid", "nonrigid"))
    assert warped.warps.shape == (80, 2, 5, 7)
    warped = pickle.loads(pickle.dumps(warped))
    for options in (
        {},
        {"method": "sart", "iterations": 4, "nonneg": True},
        {"method": "tval3", "iterations": 12, "rows": (28, 36)},
    ):
        part = truth[slice(*options.get("rows", (None,)))]
        before, after = (
            scenes.error_in_circle(tl.reconstruct(scan, alignment=each, **options), part)
            for each in (rigid, warped)
        )
        assert after < 0.6 * before, options


def test_rotations_the_axis_and_its_tilt_are_found():
    turns = np.random.default_rng(0).normal(0, 1, 60)
    turns += 2 - turns.mean()
    found = tl.align(
        scan_of(moved.noisy(moved.views(SPHERES, DEGREES, (48, 90), SHIFTS, turns, 15))), view_rotation=True
    )
    assert np.degrees(found.axis_angle) == pytest.approx(2, abs=0.15)
    assert np.std(np.degrees(found.rotations) - turns) < 0.15
    assert found.center == pytest.approx(59.5, abs=0.1)
    assert np.abs(found.shifts - SHIFTS).max() < 0.15


def test_an_aligned_scan_stays_where_it_is():
    data = small(0)
    untouched = tl.align(scan_of(data), align="nonrigid")
    assert not untouched.shifts.any()
    assert (untouched.axis_angle, untouched.warps) == (0, None)

    tl.align(scan_of(small()), aligned_stack="0.h5")
    for count in range(10):
        tl.align(f"{count}.h5", aligned_stack=f"{count + 1}.h5")
    first, last = (scenes.centroid(tl.reconstruct(name)) for name in ("0.h5", "10.h5"))
    assert np.abs(last - first).max() < 0.1


def test_hopeless_views_are_left_out_and_a_stray_is_found():
    shifts = SHIFTS.copy()
    shifts[50, 0] += 11
    data = small(shifts)
    data[5], data[20], data[21], data[40] = (
        0,
        moved.noisy(0 * data[0], 0.1),
        data[21] + 9,
        data[40, ::-1, ::-1],
    )
    with pytest.warns(UserWarning, match="views 5, 20, 21, 40"):
        found = tl.align(scan_of(data))
    assert moved.shift_error(found.shifts[found.used], shifts[found.used], DEGREES[found.used]) < 0.1


def test_featureless_views_get_no_shifts():
    with pytest.warns(UserWarning, match="too few features to align"):
        found = tl.align(scan_of(moved.noisy(np.zeros((60, *SHAPE), np.float32))))
    assert found.quality == 0
    assert not found.shifts.any()

    across = scenes.offsets(64) - SHIFTS[:, :1, None] + np.zeros((1, 48, 1))
    with pytest.warns(UserWarning, match="along the axis"):
        rod = tl.align(scan_of(moved.noisy(np.sqrt(np.maximum(400 - across**2, 0)) / 40)))
    assert np.abs(rod.shifts - SHIFTS * [1, 0]).max() < 0.15


@pytest.mark.parametrize(("rows", "scale", "offset"), [(1, 1, 0), (2, 1e-20, 0), (11, 1e20, 0), (48, 1, 500)])
def test_any_height_units_and_background(rows, scale, offset):
    shifts = SHIFTS * ([1, 0] if rows < 8 else [1, 0.3])
    data = moved.noisy(moved.views(SPHERES, DEGREES, (rows, 64), shifts), 0.005) * scale + offset
    assert moved.shift_error(tl.align(scan_of(data)).shifts, shifts, DEGREES) < 0.1


def test_an_alignment_is_saved_and_loaded():
    found = tl.align(scan_of(small()), "a.json", bin=2)
    found.save("a.xf")
    assert np.array_equal(tl.Alignment.load("a.json").shifts, found.shifts)
    assert (
        np.abs(tl.Alignment.load("a.xf", (60, *SHAPE)).shifts - found.shifts - (found.center - 31.5, 0)).max()
        < 1e-3
    )
    assert "60 of 60 views" in repr(found)
    with pytest.raises(OSError, match="exists"):
        found.save("a.json")
    with pytest.raises(ValueError, match="one of them"):
        tl.reconstruct(scan_of(small()), alignment=found, align="rigid")
