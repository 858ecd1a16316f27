import json
import threading
import time

import numpy as np
import pytest
from support import scenes

import tomolith as tl

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 7, 6, 9)).astype("f4")
A[0, 0, 0] = 0


def ramp(length):
    distance = np.abs(np.fft.fftfreq(length, 1 / length))
    return np.fft.fft(
        np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.25 * (distance == 0))
    ).real


def stitched(left, right, shift):
    overlap = left.shape[2] - shift
    right = (
        right * left[..., shift:].sum((1, 2), keepdims=True) / right[..., :overlap].sum((1, 2), keepdims=True)
    )
    share = np.linspace(0, 1, overlap)
    return np.dstack(
        [
            left[..., :shift],
            (1 - share) * left[..., shift:] + share * right[..., :overlap],
            right[..., overlap:],
        ]
    )


EXPECTED = {
    "a ! pass ! set value=2.5": np.full_like(A, 2.5),
    "a ! reciprocal": np.divide(1, A, out=np.zeros_like(A), where=A != 0),
    "[a, b] ! add factor=-0.5 ! clip": np.maximum(A - 0.5 * B, 0),
    "[a, b] ! subtract ! clip min=-1 max=0.5": np.clip(A - B, -1, 0.5),
    "[a, b] ! multiply rows=2:4": np.hstack([A[:, :2], (A * B)[:, 2:4], A[:, 4:]]),
    "a ! binarize threshold=0.3": A > 0.3,
    "a ! norm": np.linalg.norm(A, axis=(1, 2), keepdims=True),
    "a ! stack number=7 ! norm order=1": np.abs(A).sum(keepdims=True),
    "a ! crop x=2 y=1 width=30 height=3": A[:, 1:4, 2:],
    "a ! crop width=4 height=3 from-center=TRUE": A[:, 2:5, 2:6],
    "a ! pad x=1 y=2 width=12 height=8": np.pad(A, ((0, 0), (2, 0), (1, 2))),
    "a ! pad x=11 width=22 addressing-mode=mirrored_repeat": np.pad(
        A, ((0, 0), (0, 0), (11, 2)), "symmetric"
    ),
    "a ! pad y=7 height=14 addressing-mode=repeat": np.pad(A, ((0, 0), (7, 1), (0, 0)), "wrap"),
    "a ! pad x=-1 addressing-mode=clamp_to_edge": A[..., [1, 2, 3, 4, 5, 6, 7, 8, 8]],
    "a ! bin size=2": A[..., :8].reshape(7, 3, 2, 4, 2).sum((2, 4)),
    "a ! flip ! transpose ! flip direction=vertical": A.transpose(0, 2, 1),
    "[a, b] ! stitch shift=-5 blend=true": stitched(B, A, 5),
    "[a, b] ! stitch shift=5 adjust-mean=false": np.dstack([A, B[..., 4:]]),
    "a ! average number=2": np.stack([A.mean(0)] * 2),
    "a ! flatten": np.median(A, 0, keepdims=True),
    "a ! flatten mode=min": A.min(0, keepdims=True),
    "a ! flatten-inplace mode=max": A.max(0, keepdims=True),
    "a ! loop number=2 ! stack number=7 ! slice": A.repeat(2, 0),
    "a ! transpose-projections number=7": A.transpose(1, 0, 2),
    "a ! fft size-x=12": np.fft.fft(A, 12),
    "a ! fft dimensions=2 auto-zeropadding=true ! ifft dimensions=2 crop-width=9 crop-height=6": A,
    "a ! fft ! filter scale=2 ! ifft": 2 * np.fft.ifft(np.fft.fft(A) * ramp(9)).real,
    "[a, b ! average, b ! flatten mode=max] ! flat-field-correct": (A - B.mean(0)) / (B.max(0) - B.mean(0)),
}


@pytest.mark.parametrize("line", EXPECTED)
def test_tasks_match_numpy_in_any_batches(line, device):
    for budget in ({}, {"memory": "64KiB" if "stack" in line else "12KiB"}):
        result = tl.run(line, {"a": A, "b": B}, device=device, **budget)
        assert result.shape == EXPECTED[line].shape
        np.testing.assert_allclose(result, EXPECTED[line], rtol=2e-5, atol=2e-5)


def test_a_volume_is_transformed_as_a_whole(device):
    spectra = tl.run("a ! stack number=3 ! fft dimensions=3", {"a": A[:6]}, device=device)
    np.testing.assert_allclose(spectra, np.fft.fftn(A[:6].reshape(2, 3, 6, 9), axes=(1, 2, 3)), atol=1e-4)


def test_the_tv_gradient_is_of_each_item():
    lone = np.zeros((2, 3, 3))
    lone[0, 1, 1] = 1
    expected = [[0, -(0.5**0.5), 0], [-(0.5**0.5), 2 + 2**0.5, -1], [0, -1, 0]]
    np.testing.assert_allclose(
        tl.run("a ! tv-gradient", {"a": lone}), [expected, np.zeros((3, 3))], atol=1e-6
    )


def test_medians_hold_for_ties_infinities_and_sorted_values(device):
    values = RANDOM.choice([-np.inf, -1, 0, 0.5, 2, np.inf], (8, 20, 20)).astype("f4")
    values[:, 0], values[3, 1, 1] = np.arange(8)[:, None], np.nan
    expected = np.where(np.isnan(values).any(0), np.nan, np.sort(values, 0)[4])
    np.testing.assert_array_equal(tl.run("a ! flatten", {"a": values}, device=device)[0], expected)


def test_a_long_average_keeps_its_precision():
    assert tl.run("dummy-data number=3000000 init=0.1 ! average") == pytest.approx(np.float32(0.1), rel=2e-7)


@pytest.mark.parametrize("short", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("memory", ["2500B", "5KiB", "7KiB", "1MiB"])
def test_an_input_that_has_ended_keeps_giving_its_last_item(short, memory):
    held = B[np.minimum(np.arange(7), short - 1)]
    assert np.array_equal(tl.run("[b, a] ! subtract", {"a": A, "b": B[:short]}, memory=memory), held - A)


def test_numbered_frames_stay_paired_and_in_order_on_unequal_workers(device):
    workers, served = [], []

    def slow_on_one(frame):
        workers.append(threading.get_ident())
        time.sleep(0.004 if threading.get_ident() == workers[0] else 0.001)
        served.append(frame[0, 0])
        return frame

    numbers = np.arange(200, dtype="f4")[:, None, None] * np.ones((1, 4, 5), "f4")
    own = {"a": numbers, "b": 1000 * numbers, "slow": slow_on_one}
    assert np.array_equal(tl.run("[a, b] ! add ! slow", own, device=f"cpu,{device}"), 1001 * numbers)
    assert len(set(workers)) == 2
    assert served != sorted(served) == list(1001 * np.arange(200))


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu"])
def test_every_consumer_gets_every_item_even_beside_a_reduction(devices):
    pipeline = tl.Pipeline()
    source = pipeline.add(A)
    flipped = pipeline.add("flip", source, direction="vertical")
    pipeline.add("add", source, flipped)
    pipeline.add("subtract", flipped, pipeline.add("average", flipped))
    pipeline.add(tl.Function(lambda a, b: [a.sum(), b.max()], (2,)), source, flipped)
    both, centred, pairs = pipeline.run(device=devices, memory="40KiB")
    assert np.array_equal(both, A + A[:, ::-1])
    np.testing.assert_allclose(centred, (A - A.mean(0))[:, ::-1], atol=1e-6)
    np.testing.assert_allclose(pairs[:, 0], np.stack([A.sum((1, 2)), A.max((1, 2))], 1), atol=1e-5)


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu"])
def test_the_first_error_stops_all_and_nothing_is_written(devices, tmp_path):
    def fail_late(frame):
        if frame[0, 0] == 150:
            raise KeyError("late")
        return frame

    pipeline = tl.Pipeline()
    source = pipeline.add(np.arange(200.0)[:, None, None])
    pipeline.add("write", source, filename="early-%03i.tif")
    pipeline.add("write", pipeline.add("add", source, pipeline.add(fail_late, source)), filename="late.h5")
    with pytest.raises(KeyError, match="late"):
        pipeline.run(device=devices, memory="4KiB")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="Function"):
        tl.run("a ! f", {"a": A, "f": np.transpose})


def test_sinogram_tasks_have_ufos_geometry(device):
    # A disc at (x, y) from the axis, which lies at (30.25, 30.25) from the slice's corner.
    angles, (x, y) = np.arange(90) * np.pi / 90, (9, -6)
    across = np.arange(57) + 0.5 - 30.25 - (x * np.cos(angles) + y * np.sin(angles))[:, None]
    sinograms = np.stack([2 * np.sqrt(np.maximum(64 - across**2, 0))] * 3) * np.arange(1, 4)[:, None, None]
    places = np.arange(57) + 0.5 - 30.25
    disc = np.clip(8.5 - np.hypot(places - x, places[:, None] - y), 0, 1)

    def slices(line):
        return tl.run(f"a ! {line} axis-pos=30.25", {"a": sinograms}, device=device)

    by_hand = slices(
        "fft size-x=128 ! filter ! ifft crop-width=57 ! backproject roi-x=29 roi-y=14 roi-width=20 roi-height=21"
    )
    assert scenes.error(by_hand[2], 3 * disc[14:35, 29:49]) < 0.08
    assert scenes.error(slices("fbp")[1], 2 * disc) < 0.1
    assert scenes.error(slices("fourier")[1], 2 * disc) < 0.1
    assert scenes.error(slices("sart nonneg=true")[2], 3 * disc) < 0.1
    assert (
        scenes.error(
            tl.run("a ! forwardproject number=90 axis-pos=30.25", {"a": disc}, device=device), sinograms[:1]
        )
        < 0.04
    )


def test_tv_solves_each_sinogram_alone():
    sinograms = RANDOM.random((2, 8, 12))
    assert np.array_equal(
        *(tl.run("a ! tv iterations=3", {"a": part})[0] for part in (sinograms, sinograms[:1]))
    )


def test_image_tasks_equal_their_functions():
    images = 255 * RANDOM.random((3, 24, 28), "f4")
    images[1] = np.roll(images[0], (2, -1), (0, 1))
    np.save("reference.npy", images[:1])
    np.savetxt("pins.txt", [[3, 3, 5, 4], [20, 18, 21, 18]])
    own = {"a": images}
    np.testing.assert_allclose(
        tl.run("a ! correlate reference=reference.npy", own).ravel(),
        np.corrcoef(images.reshape(3, -1))[0],
        atol=1e-5,
    )
    aligned = tl.run("a ! align-images reference=reference.npy motion=shift", own)
    assert scenes.error(aligned[1, 3:-3, 3:-3], images[0, 3:-3, 3:-3]) < 0.01
    assert np.array_equal(tl.run("a ! susan", own), tl.susan_response(images))
    assert np.array_equal(
        tl.run("a ! warp pins=pins.txt", own), tl.arap_warp(images, np.loadtxt("pins.txt")).image
    )


def test_json_is_the_same_graph():
    graph = tl.Pipeline(
        "[dummy-data init=2 width=3, dummy-data init=5 width=3 ! reciprocal] ! subtract"
    ).to_json()
    shuffled = json.loads(graph)
    shuffled["nodes"].reverse()
    np.testing.assert_allclose(tl.run(json.dumps(shuffled)), np.full((1, 1, 3), 1.8))
    assert "absorption-correct" in tl.tasks()["flat-field-correct"].properties
