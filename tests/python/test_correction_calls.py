"""The corrections as Python calls and tasks, against NumPy and SciPy."""

import json

import numpy as np
import pytest
from scipy import ndimage
from support.scenes import error, half_turn, inserts, integrals, offsets, write_scan

import tomolith as tl

QUIET = {"progress": False}


def volume_of(lines):
    angles = np.radians(half_turn(len(lines)))
    return tl.fbp(lines, tl.Geometry.parallel(angles, detector_shape=lines.shape[1:]), device="cpu")


def noisy(lines, photons, seed=0):
    return -np.log(np.random.default_rng(seed).poisson(photons * np.exp(-lines)) / photons)


def test_simulated_stripes_go_and_a_clean_scan_stays(device):
    scene = {"phantom": "inserts", "columns": 256, "rows": 3, "views": 180, "device": "cpu", **QUIET}
    tl.simulate("clean.h5", **scene)
    tl.simulate("striped.h5", stripes=0.03, **scene)
    usual = {"center": 127.5, "device": device, **QUIET}
    clean = tl.reconstruct("clean.h5", **usual)
    added = error(tl.reconstruct("striped.h5", **usual), clean)
    for rings in ("fast", "full"):
        assert error(tl.reconstruct("striped.h5", rings=rings, **usual), clean) < 0.3 * added
    assert error(tl.reconstruct("clean.h5", rings="full", **usual), clean) < 0.01


@pytest.mark.parametrize("kind", ["small", "wide", "soft", "non-linear", "dead", "flickering"])
def test_each_kind_of_stripe_goes(kind, device):
    random = np.random.default_rng(3)
    clean = noisy(integrals(inserts(170), half_turn(150), 2, 400), 1e5)
    striped = clean.copy()
    if kind == "small":
        striped += random.normal(0, 0.02, (2, 400))
    elif kind == "wide":
        striped[..., 110:128] += 0.1
    elif kind == "soft":
        striped -= 0.15 * np.exp(-0.5 * (offsets(400, 250) / 2.5) ** 2)
    elif kind == "non-linear":
        striped[..., 70:330:17] += random.choice([-0.3, 0.3], 16) * (clean[..., 70:330:17] - 0.7)
    elif kind == "dead":
        striped[..., [90, 230, 231, 232, 300]] = [0, 2, 2, 2, 0.5]
    else:
        striped[..., [150, 280]] += random.normal(0, 0.2, (150, 2, 2))
    truth = volume_of(clean)
    left = error(volume_of(tl.remove_rings(striped, device=device)), truth)
    assert left < 0.3 * error(volume_of(striped), truth)


@pytest.mark.parametrize(("radius", "wall"), [(50, 1), (50, 2.5), (40, 6), (30, 15), (6, 6)])
def test_a_tube_round_the_axis_stays(radius, wall, device):
    """Fault 25."""
    lines = integrals([(0, 0, 0, radius, 1), (0, 0, 0, radius - wall, -1)], half_turn(120), 1, 128)
    for scan in (lines / lines.max(), noisy(lines / lines.max(), 1e4)):
        for rings in ("fast", "full"):
            result = tl.remove_rings(scan, rings=rings, device=device)
            assert error(volume_of(result), volume_of(scan)) < 0.02


def fresnel_image(thickness, delta, beta, pixel, distance, magnification):
    """The intensity behind an object at 20 keV, by propagating the wave on a grid four times as fine."""
    wavelength = 1.23984e-6 / 20
    wave = np.exp(-2 * np.pi / wavelength * (beta + 1j * delta) * thickness)
    fy, fx = (np.fft.fftfreq(size, pixel / magnification / 4) for size in wave.shape)
    chirp = np.exp(-1j * np.pi * wavelength * distance / magnification * (fy[:, None] ** 2 + fx**2))
    fine = abs(np.fft.ifft2(np.fft.fft2(wave) * chirp)) ** 2
    return fine.reshape(len(fy) // 4, 4, -1, 4).mean((1, 3)), 4 * np.pi * beta / wavelength


@pytest.mark.parametrize("magnification", [1, 3])
def test_paganin_gives_the_thickness(magnification, device):
    """Fault 26."""
    pixel, distance = 0.002 * magnification, 40.0 * magnification
    fine = 0.0005 * integrals([(20, 0, -12, 110, 1)], [0], 4 * 96, 4 * 112)[0]
    image, attenuation = fresnel_image(fine, 6e-7, 1.2e-9, pixel, distance, magnification)
    truth = fine.reshape(96, 4, 112, 4).mean((1, 3))
    assert error(-np.log(image) / attenuation, truth) > 1

    physics = {"delta_beta": 500, "energy": 20, "pixel_size": pixel, "device": device}
    source = distance / max(magnification - 1, 1)
    cone = {"source_axis_distance": source, "source_detector_distance": source + distance}
    beam = cone if magnification > 1 else {"propagation_distance": distance}
    scan = {"values": "transmission", "arc": 2 * np.pi, "center": 55.5, "phase": "paganin"}
    lines, _ = tl.correct(np.stack([image] * 3), **scan, **physics, **beam, **QUIET)
    assert error(lines / attenuation, np.stack([truth] * 3)) < 0.03
    alone = tl.paganin(-np.log(image), propagation_distance=distance, magnification=magnification, **physics)
    assert error(alone, lines[2]) < 1e-4


@pytest.mark.parametrize(("rows", "size"), [(23, 1), (23, 2), (1, 1)])
def test_zingers_go_and_edges_stay(rows, size, device):
    clean = noisy(integrals(inserts(28), half_turn(20), rows, 71), 1e5)
    hit = clean.copy()
    for view in range(20):
        row, column = 7 * view % rows, 13 * view % 71
        hit[view, row : row + size, column : column + size] += 2 if view % 2 else -2
    result = tl.remove_zingers(hit, zinger_size=size, device=device)
    assert np.array_equal(result[hit == clean], clean[hit == clean].astype("f4"))
    assert abs(result - clean).max() < 0.15


def test_flats_follow_the_beam(device):
    random = np.random.default_rng(4)
    lines = integrals(inserts(14), half_turn(30), 3, 37)
    before, after = random.uniform(2e4, 3e4, (2, 1, 3, 37))
    beam = before + (after - before) * (np.arange(30)[:, None, None] + 0.5) / 30
    flats = np.concatenate([before, before, after, after]) + 100
    write_scan(
        "scan.h5",
        100 + beam * np.exp(-lines),
        half_turn(30),
        data_white=flats,
        data_dark=np.full((1, 3, 37), 100),
    )
    usual = {"center": 18, "device": device, **QUIET}
    assert error(tl.correct("scan.h5", **usual)[0], lines) > 0.05
    assert (
        error(tl.correct("scan.h5", flat_mode="interpolate", views=(3, 28), **usual)[0], lines[3:28]) < 1e-5
    )


def test_drift_is_taken_from_an_open_region(device):
    lines = integrals(inserts(14), half_turn(30), 5, 37)
    drifted = lines + np.random.default_rng(5).normal(0, 0.1, (30, 1, 1))
    assert error(tl.correct_drift(drifted, drift_region=(0, 4), device=device), lines) < 1e-5
    scan = {"values": "attenuation", "arc": np.pi, "center": 18, "device": device, **QUIET}
    part, _ = tl.correct(drifted, drift_region=[(33, 37), (0, 2)], rows=(3, 5), columns=(5, 30), **scan)
    assert error(part, lines[:, 3:, 5:30]) < 1e-5


def test_distortion_follows_discorpys_model(tmp_path, device):
    frames = np.random.default_rng(6).random((3, 41, 53))
    y, x = offsets(41, 17.5)[:, None], offsets(53, 30.25)
    factors = [0.99, 1e-3, 4e-5]
    stretch = np.polyval(factors[::-1], np.hypot(y, x))
    places = [17.5 + stretch * y, 30.25 + stretch * x]
    expected = np.array([ndimage.map_coordinates(frame, places, order=1, mode="nearest") for frame in frames])
    assert error(tl.undistort(frames, distortion=[30.25, 17.5, *factors], device=device), expected) < 1e-6
    path = tmp_path / "lens.json"
    path.write_text(json.dumps({"xcenter": 30.25, "ycenter": 17.5, "list_fact": factors}))
    scan = {"values": "linear", "arc": np.pi, "center": 26, "device": device, **QUIET}
    part, _ = tl.correct(frames, distortion=path, rows=(30, 33), columns=(4, 45), **scan)
    assert error(part, expected[:, 30:33, 4:45]) < 1e-6


def test_a_polynomial_undoes_the_hardening_of_two_energies(device):
    lines = 2 * integrals(inserts(14), half_turn(9), 3, 37)
    hardened = -np.log(0.5 * np.exp(-1.5 * lines) + 0.5 * np.exp(-0.5 * lines))
    terms = np.linalg.lstsq(hardened.reshape(-1, 1) ** np.arange(1, 5), lines.ravel())[0]
    assert error(hardened, lines) > 0.1
    assert error(tl.correct_hardening(hardened, beam_hardening=terms, device=device), lines) < 1e-3
    scan = {"values": "transmission", "arc": np.pi, "center": 18, "device": device, **QUIET}
    assert error(tl.correct(np.exp(-hardened), beam_hardening=terms, **scan)[0], lines) < 1e-3


def test_rounding_does_not_move_the_rings(device):
    random = np.random.default_rng(7)
    lines = integrals(inserts(14), half_turn(21), 9, 37) + random.normal(0, 0.03, (9, 37))
    one, other = (
        tl.remove_rings(lines + random.normal(0, 6e-8, (21, 1, 1)), device=device) for _ in range(2)
    )
    assert error(one, other) < 1e-5


def test_tasks_agree_with_recon(device):
    random = np.random.default_rng(7)
    lines = integrals(inserts(14), half_turn(21), 9, 37) + random.normal(0, 0.03, (9, 37))
    lines[4, 5, 6], lines[7, 2, 9] = 3, np.nan
    np.save("lines.npy", lines)
    physics = "delta-beta=100 energy=20 propagation-distance=10mm pixel-size=2um"
    each = f"""read path=lines.npy ! remove-zingers ! correct-drift drift-region=0:3 ! undistort distortion=18,4,1,1e-3
        ! transpose-projections ! remove-rings ! transpose-projections ! paganin {physics} ! correct-hardening beam-hardening=1,0.2"""
    one = f"""correct path=lines.npy values=attenuation arc=180 zingers=true drift-region=0:3 distortion=18,4,1,1e-3
        rings=full phase=paganin {physics} beam-hardening=1,0.2"""
    options = {"values": "attenuation", "arc": np.pi, "center": 18, "zingers": True, "drift_region": "0:3"}
    options |= {"distortion": "18,4,1,1e-3", "rings": "full", "phase": "paganin", "beam_hardening": [1, 0.2]}
    options |= dict(word.replace("-", "_").split("=") for word in physics.split())
    expected, _ = tl.correct(lines, device=device, **options, **QUIET)
    for line in (each, one):
        assert error(tl.run(line, device=device, **QUIET), expected) < 1e-4


@pytest.mark.parametrize(("size", "sign"), [(3, 1), (5, -1)])
def test_ufos_outliers(size, sign, device):
    frames = np.random.default_rng(8).integers(0, 9, (2, 11, 13)).astype("f4")
    median = ndimage.median_filter(frames, (1, size, size))
    inside = np.pad(np.ones((12 - size, 14 - size), bool), size // 2)
    line = f"frames ! remove-outliers size={size} threshold=2 sign={sign}"
    expected = np.where(inside & (sign * (frames - median) > 2), median, frames)
    assert np.array_equal(tl.run(line, {"frames": frames}, device=device, **QUIET), expected)


def test_ufos_filters_of_spectra(device):
    frames = np.random.default_rng(9).random((2, 12, 16))

    def filtered(task):
        line = f"frames ! fft dimensions=2 ! {task} ! ifft dimensions=2"
        return tl.run(line, {"frames": frames}, device=device, **QUIET)

    level = frames - frames.mean(1, keepdims=True) + frames.mean((1, 2), keepdims=True)
    assert error(filtered("filter-stripes"), level) < 1e-5
    fy, fx = np.fft.fftfreq(12)[:, None], np.fft.fftfreq(16)
    gain = 1 - np.exp(-((12 * fy) ** 2) / 8) * (1 - np.exp(-((16 * fx) ** 2) / 2))
    result = filtered("filter-stripes horizontal-sigma=1 vertical-sigma=2")
    assert error(result, np.fft.ifft2(np.fft.fft2(frames) * gain).real) < 1e-5
    gain = 0.5 / (np.pi * 1.23984e-9 / 20 * 0.01 * (fy**2 + fx**2) / 1e-12 + 0.01)
    result = filtered("retrieve-phase energy=20 distance=0.01 pixel-size=1e-6 regularization-rate=2")
    assert error(result, np.fft.ifft2(np.fft.fft2(frames) * gain).real) < 1e-5


def test_bad_arrays_and_missing_options_are_refused():
    with pytest.raises(ValueError, match="two views or more"):
        tl.remove_rings(np.ones((1, 4, 16)))
    with pytest.raises(ValueError, match="needs --energy and --propagation-distance"):
        tl.paganin(np.ones((4, 16)), delta_beta=10, pixel_size=0.001)
    with pytest.raises(ValueError, match="ring-size"):
        tl.remove_rings(np.ones((4, 16)), ring_size=2)
