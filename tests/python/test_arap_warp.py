"""`arap_warp`."""

from pathlib import Path

import numpy as np
import pytest

import tomolith as tl

BEND = [[2, 10, 0, 4], [15, 10, 15, 14.5], [28, 10, 31, -3]]


def test_a_quarter_turn_of_a_colour_image(device):
    image = np.random.default_rng(0).integers(0, 256, (21, 21, 3), np.uint8)
    result = tl.arap_warp(image, [[0, 0, 20, 0], [20, 20, 0, 20]], device=device)
    assert np.allclose(result.image, np.rot90(image, -1), atol=0.01)
    assert np.allclose(result.positions[3, 5], [17, 5], atol=1e-4)
    assert np.allclose(result.angles, np.pi / 2, atol=1e-4)
    assert result.energy < 1e-8


def test_batches_of_images_pins_and_masks():
    images = np.random.default_rng(1).random((2, 20, 30))
    Path("pins.txt").write_text("4 4 6 5\n")
    masks = np.ones((2, 20, 30))
    masks[1, :, 20:] = 0
    both = tl.arap_warp(images, [BEND, "pins.txt"], masks, spacing=3, fill=-1, device="cpu")
    assert both.positions.shape == (2, 8, 11, 2)
    assert both.energy[1] == 0
    assert np.allclose(both.image[1, 1:, 2:22], images[1, :-1, :20], atol=1e-5)
    assert np.all(both.image[1, :, 22:] == -1)
    shared = tl.arap_warp(images, BEND, spacing=3, fill=-1, device="cpu")
    assert shared.energy == pytest.approx(both.energy[0], rel=1e-5)
    assert np.median(abs(shared.image[0] - both.image[0])) < 1e-3
    poses = tl.arap_warp(images[0], np.array([BEND, BEND]), spacing=3, start=shared.positions, device="cpu")
    assert poses.image.shape == (2, 20, 30)
    assert poses.iterations <= 3


def test_a_tensor_comes_back_as_one():
    torch = pytest.importorskip("torch")
    image = torch.arange(600).reshape(30, 20).T
    result = tl.arap_warp(image, torch.tensor(BEND), mask=image > 0, device="cpu")
    assert all(isinstance(each, torch.Tensor) for each in (result.image, result.positions, result.angles))
    truth = tl.arap_warp(image.numpy(), BEND, mask=image.numpy() > 0, device="cpu")
    assert np.array_equal(result.image, truth.image)


@pytest.mark.parametrize(
    ("pins", "options", "message"),
    [
        ([[1, 2, 3]], {}, "pins are rows"),
        ([[1, 2, 3, 4], [1, 2]], {}, "pins are rows"),
        ([[1, 2, 3, 4], [10, 25, 0, 0]], {}, r"pin 1: its source \(10, 25\) is outside the image"),
        (BEND, {"mask": np.eye(20, 30)}, "pin 0: .* outside the mask"),
        (BEND, {"mask": np.ones((30, 20))}, "the shape of the mask"),
        ([BEND] * 3, {"mask": np.ones((2, 20, 30))}, "pins 3, mask 2"),
        (BEND, {"start": np.full((20, 30, 2), np.nan)}, "the start of mesh 0"),
        (BEND, {"spacin": 2}, "spacing"),
    ],
)
def test_bad_input_is_refused(pins, options, message):
    with pytest.raises(ValueError, match=message):
        tl.arap_warp(np.zeros((20, 30)), pins, device="cpu", **options)
