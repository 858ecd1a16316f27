"""Any array in, the same kind out."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scenes import error, half_turn, inserts, integrals, voxels

import tomolith as tl

GEOMETRY = tl.Geometry.parallel(np.radians(half_turn(31)), (7, 45), center=23.5)
VOLUME = voxels(inserts(19), (7, 45, 45)).astype("f4")
DATA = integrals(inserts(19), half_turn(31), 7, 45, 23.5)


def torch_on(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return lambda array: torch.tensor(array, device=device), lambda tensor: tensor.cpu().numpy()


LIBRARIES = {
    "numpy": lambda: (np.array, np.asarray),
    "torch": lambda: torch_on("cpu"),
    "torch-cuda": lambda: torch_on("cuda"),
    "cupy": lambda: (pytest.importorskip("cupy").array, lambda array: array.get()),
    "jax": lambda: (pytest.importorskip("jax.numpy").array, np.asarray),
}


@pytest.mark.parametrize("name", LIBRARIES)
def test_each_library_gets_its_own_kind_back(name):
    make, to_numpy = LIBRARIES[name]()
    a = tl.Projector(GEOMETRY)
    x = make(VOLUME)
    b = a(x)
    results = [b, a.T(b), tl.fbp(b, GEOMETRY), tl.sart(a, b, x0=x, iterations=2).x]
    assert all(type(result) is type(x) and result.device == x.device for result in results)
    assert error(to_numpy(b), DATA) < 0.02
    assert error(to_numpy(results[1]), a.T(to_numpy(b))) < 5e-4
    assert error(to_numpy(results[3]), VOLUME) < 2e-3
    assert np.array_equal(to_numpy(x), VOLUME)
    turned = make(VOLUME.transpose(2, 1, 0).astype("f8")).swapaxes(0, 2)
    assert error(to_numpy(a(turned)), to_numpy(b)) < 1e-6
    with pytest.raises(ValueError, match="real numbers"):
        a(make(VOLUME.astype("c8")))


@pytest.mark.parametrize("name", [name for name in LIBRARIES if name != "jax"])
def test_out_is_filled_whatever_its_layout(name):
    make, to_numpy = LIBRARIES[name]()
    a = tl.Projector(GEOMETRY)
    x = make(VOLUME)
    for out in (make(np.zeros(a.range, "f4")), make(np.zeros((31, 7, 90), "f8"))[:, :, ::2]):
        assert a(x, out=out) is out
        assert np.array_equal(to_numpy(out), to_numpy(a(x)))
    with pytest.raises(ValueError, match="floating-point"):
        a(x, out=make(np.zeros(a.range, "i4")))
    with pytest.raises(ValueError, match=r"\(31, 7, 44\), but \(31, 7, 45\)"):
        a(x, out=make(np.zeros((31, 7, 44), "f4")))
    with pytest.raises(ValueError, match="overlaps"):
        a(x, out=x.reshape(-1)[: np.prod(a.range)].reshape(a.range))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 9), st.integers(1, 17), st.integers(1, 17)),
    order=st.permutations(range(3)),
    steps=st.tuples(*[st.sampled_from([1, -1, 2, -3])] * 3),
    dtype=st.sampled_from(["?", "u1", "i2", ">u2", "i8", "f2", "f4", ">f4", "f8"]),
)
def test_any_shape_strides_and_type_are_honoured(shape, order, steps, dtype):
    values = np.random.default_rng(0).integers(1, 100, shape).astype(dtype)
    room = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype).transpose(np.argsort(order))
    x = room[tuple(slice(None, None, step) for step in steps)]
    x[...] = values
    x.flags.writeable = False
    # At 0 and 90 degrees a projection is a sum along an axis.
    geometry = tl.Geometry.parallel([0], shape[::2], volume_shape=shape)
    assert error(tl.Projector(geometry)(x)[0], values.sum(axis=1, dtype="f8")) < 5e-4
    geometry = tl.Geometry.parallel([np.pi / 2], shape[:2], volume_shape=shape)
    assert error(tl.Projector(geometry)(x)[0], values.sum(axis=2, dtype="f8")[:, ::-1]) < 5e-4


def test_a_slice_may_be_two_dimensional_and_anything_may_be_flat():
    a = tl.Projector(tl.Geometry.parallel(np.radians(half_turn(31)), 45, center=23.5))
    assert error(a(VOLUME[3]), DATA[:, 3]) < 0.02
    assert tl.fbp(DATA[:, 3], a.geometry).shape == tl.sart(a, DATA[:, 3]).x.shape == (45, 45)
    assert np.array_equal(a @ VOLUME[3].ravel().tolist(), a(VOLUME[3]).ravel())
    with pytest.raises(ValueError, match=r"\(45, 31\), but \(31, 1, 45\)"):
        a.T(DATA[:, 3].T)


def test_large_host_arrays_pass_in_slabs(device):
    geometry = tl.Geometry.parallel(np.radians(half_turn(5)), (131, 370))
    x = np.random.default_rng(0).random(geometry.volume_shape, "f4")
    a, reference = tl.Projector(geometry, device=device), tl.Projector(geometry, device="cpu")
    b = a(x)
    assert error(b, reference(x)) < 5e-4
    assert error(a.T(b), reference.T(b)) < 5e-4


def test_two_threads_share_a_projector(device):
    a = tl.Projector(GEOMETRY, device=device)
    expected = [a(VOLUME), a.T(DATA)]
    wrong = []

    def repeat(operator, x, result):
        wrong.extend(run for run in range(50) if not np.array_equal(operator(x), result))

    threads = [
        threading.Thread(target=repeat, args=job)
        for job in zip((a, a.T), (VOLUME, DATA), expected, strict=True)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == []


def test_work_follows_pytorchs_stream_without_waiting():
    make, to_numpy = torch_on("cuda")
    import torch

    a = tl.Projector(GEOMETRY)
    volume = make(VOLUME)
    expected = to_numpy(a(volume) * 2)
    x = torch.zeros_like(volume)
    stream = torch.cuda.Stream()
    for _ in range(2):  # The first round fills PyTorch's pool for the stream, which waits.
        x.zero_()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(500_000_000)
            x.copy_(volume)
            doubled = a(x) * 2
            still_running = not stream.query()
            assert torch.cuda.current_stream() == stream
        stream.synchronize()
        assert np.array_equal(to_numpy(doubled), expected)
    assert still_running


def test_work_follows_cupys_stream():
    cupy = pytest.importorskip("cupy")
    a = tl.Projector(GEOMETRY)
    volume = cupy.array(VOLUME)
    expected = a(volume).get()
    x, busy = cupy.zeros_like(volume), cupy.ones((8192, 8192), "f4")
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True):
        busy @ busy
        x[...] = volume
        assert np.array_equal(a(x).get(), expected)
    with pytest.raises(ValueError, match="cannot be used on cpu"):
        tl.Projector(GEOMETRY, device="cpu")(volume)
