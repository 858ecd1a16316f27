from pathlib import Path

import numpy as np
import pytest
from support.images import moved_blobs, pearson
from support.program import refusal, run


@pytest.fixture
def frames():
    """Saved as reference.npy, which is the first, and stack.npy."""
    random = np.random.default_rng(0)
    stack = (1e4 + random.normal(size=(17, 23)) + random.normal(size=(300, 17, 23))).astype("f4")
    np.save("reference.npy", stack[0])
    np.save("stack.npy", stack)
    return stack


def test_a_stack_streams_through_a_small_budget(frames, device):
    truth = pearson(frames[:1], frames)[:, 0]
    result = run("correlate", "reference.npy", "stack.npy", device=device, memory="64KiB", output="t.csv")
    np.testing.assert_allclose(result["scores"], truth, atol=1e-5)
    np.testing.assert_allclose(np.genfromtxt("t.csv", delimiter=",", names=True)["score"], truth, atol=1e-5)
    assert "--memory" in refusal("correlate", "reference.npy", "stack.npy", memory="1KiB")


def test_best_matches_under_an_inverted_mask(frames):
    mask = np.arange(17 * 23).reshape(17, 23) % 3
    np.save("mask.npy", mask.astype("u1"))
    np.save("many.npy", frames[:9] + frames[9:18])
    truth = pearson((frames[:9] + frames[9:18])[:, mask == 0], frames[:, mask == 0])
    options = {"mask": "mask.npy", "invert_mask": True, "dtype": "float64"}
    np.testing.assert_allclose(
        run("correlate", "many.npy", "stack.npy", **options)["scores"], truth, atol=1e-12
    )
    best = run("correlate", "many.npy", "stack.npy", best=2, **options)
    np.testing.assert_array_equal(best["indices"], np.argsort(-truth)[:, :2])


def test_volumes_follow_one_another(frames):
    np.save("volume.npy", frames[:5])
    volumes = frames.reshape(60, -1).astype(float)
    scores = run("correlate", "volume.npy", "stack.npy", volumes=True, no_normalize=True)["scores"]
    np.testing.assert_allclose(scores, (volumes * volumes[0]).mean(1), rtol=1e-7)


def test_alignment_gives_motions_the_stack_and_its_average():
    truth = np.array([[5, 3, 0], [-2.5, 4.25, 40], [1.5, -6, -170], [0, 0, 0]])
    reference = moved_blobs([[0, 0, 0]])[0]
    stack = moved_blobs(truth * [1, 1, np.pi / 180])
    stack[3, 4, 5] = np.nan
    np.save("reference.npy", reference)
    np.save("stack.npy", stack)
    outputs = {"aligned_stack": "aligned.npy", "average": "mean.npy"}
    result = run("correlate", "reference.npy", "stack.npy", align=True, **outputs)
    np.testing.assert_allclose(np.c_[result["shifts"], result["angles"]], truth, atol=0.05)
    assert result["scores"][3] is None
    assert "image 3 is not finite" in result["warnings"][0]
    aligned = np.load("aligned.npy")[:3]
    assert abs(aligned - reference)[:, 15:-15, 18:-18].max() < 0.02
    np.testing.assert_allclose(np.load("mean.npy")[0], aligned.mean(0), atol=1e-6)
    assert "--overwrite" in refusal("correlate", "reference.npy", "stack.npy", align=True, **outputs)


def test_bad_input_is_refused_by_name(frames):
    np.save("other.npy", frames[0].T)
    np.save("seven.npy", frames[:7])
    saved = Path("stack.npy").read_bytes()
    for reference, options, words in [
        ("other.npy", {}, "17 x 23, but the reference in other.npy is 23 x 17"),
        ("reference.npy", {"mask": "other.npy"}, "the mask in other.npy"),
        ("reference.npy", {"max_shift": 3}, "need --align"),
        ("reference.npy", {"align": True, "average": "stack.npy", "overwrite": True}, "is an input"),
        ("seven.npy", {"align": True}, "one reference"),
        ("seven.npy", {"volumes": True}, "volumes of 7"),
    ]:
        assert words in refusal("correlate", reference, "stack.npy", **options)
    assert Path("stack.npy").read_bytes() == saved
