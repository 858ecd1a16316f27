"""Half acquisitions, and objects wider than the field."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from support import scenes

import tomolith as tl


def scan_of(spheres, degrees, center=None):
    data = scenes.integrals(spheres, degrees, 1, 128, center).astype("f4")
    return tl.open_scan(data, angles=np.radians(degrees), values="attenuation")


@pytest.mark.parametrize(
    ("method", "views", "center"),
    [
        ("fbp", 360, 12.3),
        ("fbp", 361, 114.7),
        ("fourier", 360, 12.3),
        ("fourier", 361, 114.7),
        ("sirt", 360, 12.3),
        ("sart", 361, 114.7),
    ],
)
def test_a_half_acquisition_needs_no_option_and_has_no_seam(method, views, center):
    scan = scan_of(scenes.inserts(100), np.arange(views), center)
    options = {"iterations": 60} if method == "sirt" else {}
    volume = tl.reconstruct(scan, method=method, device="cpu", **options)
    truth = scenes.voxels(scenes.inserts(100), (1, 231, 231))
    assert scenes.error(volume, truth) < 0.08
    # The blur takes out the streaks of the sharp edges, and leaves a ring or a spot.
    miss = gaussian_filter(volume[0] / 0.005 - 1, 1)
    assert np.abs(miss[np.hypot(*np.ogrid[-115:116, -115:116]) < 18]).max() < 0.012


def test_every_device_and_budget_shares_the_rays_alike(device):
    data = scenes.integrals(scenes.inserts(24), np.arange(60) * 6, 2, 32, 5.3).astype("f4")
    scan = tl.open_scan(data, angles=np.radians(np.arange(60) * 6), values="attenuation")
    options = {"method": "sart", "subsets": 2, "iterations": 2, "center": 5.3}
    as_one_problem = tl.reconstruct(scan, device=device, checkpoint="state", **options)
    assert scenes.error(as_one_problem, tl.reconstruct(scan, device="cpu", **options)) < 1e-3


@pytest.mark.parametrize("columns", [slice(200, 503), slice(0, 290)], ids=["left", "right"])
def test_the_cropped_half_of_a_real_turn_matches_the_whole(scans, columns):
    file = scans / "sarepy_neutron_360/sinogram_360_neutron_image.tif"
    known = {"values": "counts", "arc": 2 * np.pi, "endpoint": True}
    options = {"size": 491, "device": "cpu"}
    whole = tl.reconstruct(tl.open_scan(file, **known), **options)
    half = tl.open_scan(tl.read(file)[..., columns].squeeze(), **known)
    assert tl.find_center(half).center + columns.start == pytest.approx(244.9, abs=0.3)
    # The two halves have their own noise and rings.
    for method in ("fbp", "fourier"):
        volume = tl.reconstruct(half, method=method, **options)
        assert scenes.error(gaussian_filter(volume, 2), gaussian_filter(whole, 2)) < 0.05


def test_padding_spares_a_solver_its_bright_rim():
    scan = scan_of(scenes.inserts(96), scenes.half_turn(90))
    truth = scenes.voxels(scenes.inserts(96), (1, 128, 128))
    options = {"method": "sart", "center": 63.5, "device": "cpu"}
    assert scenes.error_in_circle(tl.reconstruct(scan, padding=0, **options), truth) > 0.5
    assert scenes.error_in_circle(tl.reconstruct(scan, **options), truth) < 0.15
    inside = scan_of(scenes.inserts(62), scenes.half_turn(90))
    assert np.array_equal(tl.reconstruct(inside, **options), tl.reconstruct(inside, padding=0, **options))


def test_padded_views_are_what_the_filter_sees(device):
    angles = np.radians(scenes.half_turn(30))
    data = scenes.integrals(scenes.inserts(30), np.degrees(angles), 2, 40).astype("f4")
    padded = tl.pad_views(data, padding=0.25)
    assert np.array_equal(padded[..., 10:50], data)
    assert padded[..., [0, 5, 54, 59]] == pytest.approx(data[..., [0, 0, 39, 39]] * [0, 0.5, 0.5, 0])
    assert tl.run("a ! pad-views padding=0.25", {"a": data}, device=device) == pytest.approx(padded, abs=1e-6)

    narrow, wide = (tl.Geometry.parallel(angles, detector_shape=(2, width)) for width in (40, 60))
    by_hand = tl.fourier(padded, wide, padding=0, device="cpu")[:, 10:50, 10:50]
    assert scenes.error_in_circle(by_hand, tl.fourier(data, narrow, padding=0.25, device="cpu")) < 0.02
    with pytest.raises(ValueError, match="padding"):
        tl.pad_views(data, padding=-1)
    with pytest.raises(ValueError, match="no adjoint"):
        _ = tl.Fourier(narrow).T
