import pickle

import numpy as np
import pytest
from support.images import moved_blobs, pearson

import tomolith as tl

STACK = np.random.default_rng(0).normal(1e4, 1, (12, 9, 14)).astype(np.float32)


def test_the_shapes_say_what_is_compared(device):
    truth = pearson(STACK[:6], STACK)
    volumes = STACK.reshape(4, 3, 9, 14)
    for reference, stack, expected in [
        (STACK[0], STACK, truth[:, 0]),
        (STACK[0], STACK[1], truth[1, 0]),
        (STACK[0], STACK[:0], truth[:0, 0]),
        (STACK[:6], STACK, truth),
        (STACK[0].ravel(), STACK.reshape(12, -1), truth[:, 0]),
        (STACK[0].T, STACK.transpose(0, 2, 1)[::-1], truth[::-1, 0]),
        (volumes[0], volumes, pearson(volumes[:1], volumes)[:, 0]),
    ]:
        scores = tl.correlate(reference, stack, device=device)
        assert (scores.shape, scores.dtype) == (expected.shape, np.float32)
        np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_a_correlator_keeps_its_references_for_stacks_of_any_type():
    references, mask = STACK[:6].copy(), STACK[7] > 1e4
    correlator = pickle.loads(pickle.dumps(tl.Correlator(references, mask=mask, memory="16KiB")))
    kept = tl.Correlator(references, mask=~mask, invert_mask=True)
    references[:] = 0
    tl.write("stack.tif", STACK)
    for stack, tolerance in [
        (tl.open_stack("stack.tif"), 1e-5),
        (STACK.astype(np.uint16), 1e-5),
        (STACK.astype(np.int64), 1e-12),
        (STACK.astype(float) + 1e9, 1e-12),
    ]:
        values = np.asarray(stack)[:, mask]
        truth = pearson(STACK[:6, mask], values - values[:, :1].astype(float))
        np.testing.assert_allclose(correlator(stack), truth, atol=tolerance)
        indices, scores = kept.best(stack, 2)
        np.testing.assert_array_equal(indices, np.argsort(-truth)[:, :2])
        np.testing.assert_allclose(scores, -np.sort(-truth)[:, :2], atol=tolerance)


def test_alignment_is_in_radians_and_warns_of_hopeless_images():
    truth = np.array([[5, 3, 0], [-2.5, 4.25, 0.7], [0, 0, 0]])
    reference, stack = moved_blobs([[0, 0, 0]])[0], moved_blobs(truth)
    stack[2] = 1
    with pytest.warns(UserWarning, match="image 2 is not aligned reliably"):
        result = tl.align_images(reference, stack, max_angle=1, fill=1, aligned=True, average=True)
    np.testing.assert_allclose(np.c_[result.shifts, 30 * result.angles], truth * [1, 1, 30], atol=0.03)
    np.testing.assert_array_equal(np.isinf(result.uncertainties), [False, False, True])
    np.testing.assert_allclose(result.average, result.aligned.mean(0), atol=1e-6)
    assert result.aligned[0, -1, -1] == 1
    one = tl.align_images(reference.astype(float), stack[0].astype(float), motion="shift")
    np.testing.assert_allclose(one.shifts, [5, 3], atol=0.01)


def test_tensors_come_back_as_tensors():
    torch = pytest.importorskip("torch")
    for place in ["cpu"] + ["cuda"] * torch.cuda.is_available():
        stack = torch.from_numpy(moved_blobs([[0, 0, 0], [5, 3, 0]])).to(place)
        scores = tl.correlate(stack[0], stack)
        result = tl.align_images(stack[0].cpu().numpy(), stack, aligned=True)
        assert scores.device == result.shifts.device == result.aligned.device == stack.device
        np.testing.assert_allclose(
            scores.cpu(), pearson(stack[:1].cpu().numpy(), stack.cpu().numpy())[:, 0], atol=1e-5
        )
        np.testing.assert_allclose(result.shifts.cpu(), [[0, 0], [5, 3]], atol=0.01)


def test_bad_input_is_refused():
    for call, words in [
        (lambda: tl.correlate(STACK[0].T, STACK), r"is \(9, 14\), but that of the reference is \(14, 9\)"),
        (lambda: tl.correlate(STACK[0], STACK, mask=np.ones(9)), "the shape of the mask"),
        (lambda: tl.correlate(STACK[0], STACK * 1j), "complex"),
        (lambda: tl.correlate(STACK[0], STACK, dtype=np.int8), "float32 or float64"),
        (lambda: tl.Correlator(STACK).best(STACK, 13), "12 references"),
        (lambda: tl.align_images(STACK, STACK), "one reference"),
        (lambda: tl.align_images(STACK[0], STACK, max_shift=-1), "max-shift"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
