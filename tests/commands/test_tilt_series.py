from pathlib import Path

import mrcfile
import numpy as np
import pytest
from support import moved, scenes
from support.program import recon, refusal, run

# Dose-symmetric: 0, 3, -3, 6, -6 and so on.
DEGREES = np.array([0] + [sign * 3 * step for step in range(1, 21) for sign in (1, -1)], float)
# A corner, and its neighbours along x, y and z.
BEADS = np.array(
    [(-8, -3, -9, 2.5, 0.04), (9, -3, -9, 2.5, 0.03), (-8, 5, -9, 2.5, 0.02), (-8, -3, 10, 2.5, 0.01)]
)


def write_series(contrast, degrees=DEGREES, axis=85.0, beam=None, name="series.mrc"):
    beam = 2000 * np.exp(-0.5 / np.cos(np.radians(degrees))) if beam is None else beam
    with mrcfile.new(name, (beam[:, None, None] * (1 - contrast)).astype("f4"), overwrite=True) as file:
        file.voxel_size = 8.0
    lines = ["PixelSpacing = 8", f"ImageFile = {name}", f"[T = Tilt axis angle = {axis}, binning = 1]"]
    for z, angle in enumerate(degrees):
        lines += ["", f"[ZValue = {z}]", f"TiltAngle = {angle}", "RotationAngle = 175", "ExposureDose = 3"]
    Path(name + ".mdoc").write_text("\n".join(lines))
    return name


def place_of(volume, near):
    """The centroid (X, Y, Z) of the dark spot within four voxels of `near`."""
    places = np.stack(np.meshgrid(*map(scenes.offsets, volume.shape), indexing="ij")[::-1], -1)
    return scenes.centroid(-volume * (np.linalg.norm(places - near, axis=-1) < 4))


@pytest.mark.parametrize("axis", [0, 85, -95, 185])
def test_a_tomogram_lies_as_trimvol_leaves_it(axis):
    series = write_series(moved.views(BEADS, DEGREES, (40, 46), turns=axis), axis=axis)
    run("recon", series, output="tomogram.mrc", thickness=21)
    with mrcfile.open("tomogram.mrc") as file:
        volume = file.data.copy()
        assert file.voxel_size.z == pytest.approx(8)
    assert volume.shape == ((21, 46, 40) if abs(axis) in (85, 95) else (21, 40, 46))
    for x, y, z, *_ in BEADS:
        assert np.abs(place_of(volume, (x, z, -y)) - (x, z, -y)).max() < 0.3
    along_axis = recon(series, thickness=21, orientation="axis")
    assert np.array_equal(along_axis.transpose(1, 0, 2)[::-1], volume)


@pytest.mark.parametrize("method", ["fbp", "cgls"])
def test_the_offset_and_the_x_tilt_are_imods(method):
    t = np.radians(10)
    tilted = BEADS.copy()
    tilted[:, 1] = BEADS[:, 1] * np.cos(t) + BEADS[:, 2] * np.sin(t)
    tilted[:, 2] = BEADS[:, 2] * np.cos(t) - BEADS[:, 1] * np.sin(t)
    series = write_series(moved.views(tilted, DEGREES + 7, (40, 46)), axis=0)
    options = {"thickness": 21, "angle_offset": 7, "x_tilt": 10, "method": method}
    volume = recon(series, **options)
    for x, y, z, *_ in BEADS:
        assert np.abs(place_of(volume, (x, z, -y)) - (x, z, -y)).max() < 0.3
    if method == "fbp":
        assert (
            scenes.error(recon(series, rows="8:14", memory="2MiB", device="cpu", **options), volume[:, 8:14])
            < 2e-3
        )


def test_views_keep_their_identity_through_binning_export_and_import():
    slab = moved.scattered(150, (80, 7, 45)) * [1, 1, 1, 1, 0.5]
    shifts = moved.jitter(DEGREES, 3)
    beam = 2000 * np.exp(-0.5 / np.cos(np.radians(DEGREES)))
    dark = [11, 37, 40]
    beam[dark] *= 0.02
    series = write_series(moved.noisy(moved.views(slab, DEGREES, (72, 80), shifts, 85), 0.005), beam=beam)
    found = run("align", series, output="a.json", bin=2, thickness=24, xf="a.xf", tlt="a.tlt")
    used = np.array([view["used"] for view in found["views"]])
    assert list(np.flatnonzero(~used)) == dark
    assert "views 11, 37, 40" in found["warnings"][0]
    got = np.array([(view["shift_x"], view["shift_y"]) for view in found["views"]])
    assert moved.shift_error(got[used], shifts[used], DEGREES[used], 85) < 0.2
    assert np.allclose(np.loadtxt("a.tlt"), DEGREES + found["angle_offset"], atol=0.01)

    # IMOD's formula takes the raw place of a point on the axis to the aligned view's middle column.
    xf = np.loadtxt("a.xf")
    assert np.abs(np.einsum("vij,vj->vi", xf[:, :4].reshape(-1, 2, 2), got) + xf[:, 4:]).max() < 2e-3
    assert np.degrees(np.arctan2(xf[:, 1], xf[:, 0])) == pytest.approx(found["axis_angle"], abs=1e-3)
    volume = recon(series, thickness=24, alignment="a.json")
    imported = recon(series, thickness=24, alignment="a.xf", angles="a.tlt", x_tilt=found["x_tilt"])
    assert scenes.error(imported, volume) < 5e-3


def test_an_xf_may_stretch():
    # Raw views at 1.1 times the size, turned by 20 degrees and shifted.
    raw = moved.views(BEADS * [1.1, 1.1, 1.1, 1.1, 1], DEGREES, (44, 46), (2, -3), 20)
    turn = np.array([[np.cos(0.349066), np.sin(0.349066)], [-np.sin(0.349066), np.cos(0.349066)]]) / 1.1
    np.savetxt("a.xf", [[*turn.ravel(), *(-turn @ (2, -3))]] * len(DEGREES))
    volume = recon(write_series(raw), thickness=21, alignment="a.xf")
    for x, y, z, *_ in BEADS:
        assert np.abs(place_of(volume, (x, z, -y)) - (x, z, -y)).max() < 0.3


def test_dose_weighting_follows_the_critical_exposure(device):
    # Waves along the axis pass the ramp filter only with one across it.
    y, x = np.meshgrid(np.arange(40), np.arange(46), indexing="ij")
    contrast = np.zeros((len(DEGREES), 40, 46))
    contrast[8] = 0.1 * np.cos(2 * np.pi * (0.2 * y + 0.15 * x))
    options = {"thickness": 3, "device": device}
    plain = recon(write_series(contrast, axis=0), **options)[:, 10:-10, 10:-10]
    gain = np.exp(-0.5 * 9 * 3 / (0.245 * (0.25 / 8) ** -1.665 + 2.81))
    for dose in (3, "file"):
        weighted = recon("series.mrc", dose_per_view=dose, **options)[:, 10:-10, 10:-10]
        assert scenes.error(weighted, gain * plain) < 0.01


def test_views_are_normalised_without_a_logarithm():
    contrast = moved.views(BEADS, DEGREES, (40, 46))
    np.savetxt("angles.txt", DEGREES)
    np.save("contrast.npy", (1 - contrast) / (1 - contrast).mean((1, 2), keepdims=True) - 1)
    expected = recon("contrast.npy", values="linear", angles="angles.txt", thickness=21, pixel_size="8A")
    assert scenes.error(recon(write_series(contrast, axis=0), thickness=21), expected) < 2e-3
    assert scenes.error(recon("series.mrc", thickness=21, invert=True), -expected) < 2e-3


def test_what_a_tilt_series_lacks_is_named():
    series = write_series(np.zeros((len(DEGREES), 20, 20)))
    assert "--thickness" in refusal("recon", series, output="v.mrc")
    assert "density is dark" in refusal(
        "recon", series, output="v.mrc", thickness=9, method="sart", nonneg=True
    )
    assert "beyond 45 degrees" in refusal("recon", series, output="v.mrc", thickness=9, x_tilt=60)
    Path("angles.txt").write_text("(60.0)\n(30.0)\n0\n")
    assert "may mean -60.0" in refusal("info", series, angles="angles.txt")
    np.save("sorted.npy", np.ones((5, 20, 20), "f4"))
    options = {"output": "v.mrc", "values": "tem", "arc": 60, "thickness": 9, "dose_per_view": 3}
    assert "--pixel-size" in refusal("recon", "sorted.npy", **options)
    assert "order" in refusal("recon", "sorted.npy", pixel_size="2A", **options)
    assert run("align", series, output="a.json")["quality"] == 0
