"""`susan` and `susan_response`"""

import numpy as np
import pytest

import tomolith as tl


def blocks(seed, shape=(11, 17)):
    return np.random.default_rng(seed).integers(0, 256, shape).repeat(6, 0).repeat(6, 1).astype("uint8")


def true_response(image):
    windows = np.lib.stride_tricks.sliding_window_view(image.astype(float), (5, 5))[1:-1, 1:-1]
    areas = np.exp(-(((windows - windows[..., 2:3, 2:3]) / 32) ** 6)).sum((2, 3))
    return np.pad(np.maximum(10 - areas, 0), 3)


def test_corners_are_the_strongest_peaks_of_the_response(device):
    image = blocks(1) + np.random.default_rng(1).uniform(-15, 15, (66, 102))
    response = tl.susan_response(image, device=device)
    np.testing.assert_allclose(response, true_response(image), atol=1e-4)
    corners = tl.susan(image, device=device)
    assert len(corners) > 50
    assert np.array_equal(corners.score, response[corners.y, corners.x])
    assert np.all(np.diff(corners.score) <= 0)
    assert np.array_equal(tl.susan(image, max_corners=7, device=device), corners[:7])


def test_batches_colours_and_files_agree_with_single_grey_images():
    colours = np.stack([blocks(2, (11, 17, 3)), blocks(3, (11, 17, 3))])
    red, green, blue = np.moveaxis(colours, -1, 0).astype("float32")
    grey = 0.2989 * red + 0.5870 * green + 0.1140 * blue
    tl.write("grey.tif", grey)
    expected = [np.asarray(tl.susan(image, device="cpu")).tolist() for image in grey]
    assert expected[0] != expected[1]
    for batch in (grey, np.asfortranarray(grey), colours, "grey.tif", tl.open_stack("grey.tif")):
        assert [np.asarray(corners).tolist() for corners in tl.susan(batch, device="cpu")] == expected
    assert np.asarray(tl.susan(colours[1], device="cpu")).tolist() == expected[1]


def test_a_tensor_gives_tensors_on_its_device(device):
    torch = pytest.importorskip("torch")
    home = device if device.startswith("cuda") and torch.cuda.is_available() else "cpu"
    tensor = torch.from_numpy(blocks(4)).to(home).T
    corners = tl.susan(tensor, device=device)
    assert (corners.x.dtype, corners.score.dtype, corners.y.device) == (
        torch.int32,
        torch.float32,
        tensor.device,
    )
    assert np.array_equal(corners, tl.susan(blocks(4).T, device="cpu"))
    assert torch.equal(tl.susan_response(tensor, device=device)[corners.y, corners.x], corners.score)
    assert len(tl.susan(torch.ones_like(tensor), device=device)) == 0


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="radius 4 is above the edge 3"):
        tl.susan(blocks(1), radius=4)
    with pytest.raises(ValueError, match="did you mean"):
        tl.susan(blocks(1), treshold=4)
    for shape in ((9,), (0, 20), (2, 2, 20, 20)):
        with pytest.raises(ValueError, match="the shape of the image"):
            tl.susan(np.zeros(shape))
    with pytest.raises(ValueError, match="complex"):
        tl.susan(np.zeros((20, 20), complex))
