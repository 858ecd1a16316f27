"""The caller's kind of array. Each library converts and allocates its own, and DLPack carries them to C++."""

import functools
import math
import sys
from typing import Any

import numpy as np

Array = Any  # Of NumPy, CuPy, PyTorch or JAX.
Shape = tuple[int, ...]


def _require_real(is_real: bool, array: Array) -> None:
    if not is_real:
        raise ValueError(f"the array is {array.dtype}, but real numbers are needed")


class NumPyArrays:
    """The others override what differs."""

    def dense(self, array: Array) -> Array:
        """Contiguous float32: the array itself if it is that already."""
        if array.dtype == np.float32 and array.flags.c_contiguous and array.flags.aligned:
            return array
        _require_real(array.dtype.kind in "biuf", array)
        return np.array(array, np.float32, order="C")

    def empty(self, shape: Shape, like: Array) -> Array:
        return np.empty(shape, np.float32)

    def can_fill(self, out: Array) -> bool:
        return bool(
            out.dtype == np.float32 and out.flags.c_contiguous and out.flags.aligned and out.flags.writeable
        )

    def place(self, array: Array) -> tuple[str | None, int | None]:
        """Its GPU and the caller's stream there."""
        return None, None

    def export(self, array: Array) -> Any:
        return array

    def assign(self, out: Array, values: Array) -> None:
        out[...] = values

    def mark_changed(self, out: Array) -> None:
        """For libraries that track what was written."""

    def started(self, x: Array, start: Array) -> Array:
        """`x` with the values of `start`, or zeros."""
        self.assign(x, 0 if start is None else self.like(x, start))
        return x

    def like(self, x: Array, values: Array) -> Array:
        """`values` in the shape of `x`. They must be of its kind and size."""
        library, values = adopt(values)
        if (
            type(library) is not type(self)
            or math.prod(values.shape) != math.prod(x.shape)
            or (values.ndim == x.ndim and values.shape != x.shape)
        ):
            given = f"{type(values).__name__} of {tuple(values.shape)}"
            raise ValueError(
                f"an array of the data's kind and of shape {tuple(x.shape)} is needed, not {given}"
            )
        return self.dense(values).reshape(x.shape)

    def to_numpy(self, array: Array) -> Array:
        return array


class CuPyArrays(NumPyArrays):
    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def dense(self, array: Array) -> Array:
        if self.can_fill(array):
            return array
        _require_real(array.dtype.kind in "biuf", array)
        with array.device:
            return array.astype(np.float32, order="C")

    def empty(self, shape: Shape, like: Array) -> Array:
        with like.device:
            return self.cupy.empty(shape, np.float32)

    def can_fill(self, out: Array) -> bool:
        return bool(out.dtype == np.float32 and out.flags.c_contiguous)

    def place(self, array: Array) -> tuple[str | None, int | None]:
        number = array.device.id
        return f"cuda:{number}", self.cupy.cuda.get_current_stream(number).ptr

    def export(self, array: Array) -> Any:
        return array.__dlpack__(stream=-1)

    def to_numpy(self, array: Array) -> Array:
        return array.get()


class TorchArrays(NumPyArrays):
    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def dense(self, array: Array) -> Array:
        if self.can_fill(array):
            return array
        _require_real(not array.is_complex(), array)
        return array.detach().resolve_neg().to(self.torch.float32).contiguous()

    def empty(self, shape: Shape, like: Array) -> Array:
        return like.new_empty(shape, dtype=self.torch.float32)

    def can_fill(self, out: Array) -> bool:
        return bool(
            out.dtype is self.torch.float32
            and out.is_contiguous()
            and not out.is_neg()
            and not out.requires_grad
        )

    def place(self, array: Array) -> tuple[str | None, int | None]:
        if not array.is_cuda:
            return None, None
        number = array.get_device()
        return f"cuda:{number}", self.torch.cuda.current_stream(number).cuda_stream

    def export(self, array: Array) -> Any:
        return self.torch.utils.dlpack.to_dlpack(array)

    def mark_changed(self, out: Array) -> None:
        self.torch.autograd.graph.increment_version(out)

    def to_numpy(self, array: Array) -> Array:
        return (array.float() if array.dtype is self.torch.bfloat16 else array).numpy(force=True)


class JaxArrays(NumPyArrays):
    """JAX shows no stream, so both sides wait. A result is a new array of JAX's own, filled before anyone sees it."""

    def __init__(self) -> None:
        self.jax = sys.modules["jax"]

    def dense(self, array: Array) -> Array:
        if isinstance(array, self.jax.core.Tracer):
            raise ValueError(
                "a traced JAX array has no values; call this outside jit, or through jax.pure_callback"
            )
        _require_real(array.dtype.kind != "c", array)
        return array.astype(np.float32).block_until_ready()

    def empty(self, shape: Shape, like: Array) -> Array:
        return self.jax.numpy.zeros(shape, np.float32, device=like.device).block_until_ready()

    def started(self, x: Array, start: Array) -> Array:
        return x if start is None else (x + self.like(x, start)).block_until_ready()

    def can_fill(self, out: Array) -> bool:
        raise ValueError("JAX arrays cannot be changed, so they cannot be `out`")

    def place(self, array: Array) -> tuple[str | None, int | None]:
        return (None if array.device.platform == "cpu" else f"cuda:{array.__dlpack_device__()[1]}"), None

    def export(self, array: Array) -> Any:
        return array.__dlpack__()

    def to_numpy(self, array: Array) -> Array:
        return np.asarray(array)


@functools.cache
def _library_of(kind: type) -> NumPyArrays | None:
    libraries = {"cupy": CuPyArrays, "torch": TorchArrays, "jax": JaxArrays, "jaxlib": JaxArrays}
    for base in kind.__mro__:
        if library := libraries.get(base.__module__.partition(".")[0]):
            return library()
    return NUMPY if kind is np.ndarray else None


NUMPY = NumPyArrays()


def adopt(array: Array) -> tuple[NumPyArrays, Array]:
    """Anything that is no array of the four libraries becomes one of NumPy's."""
    library = _library_of(type(array))  # type: ignore[arg-type]
    return (library, array) if library else (NUMPY, np.asarray(array))


def to_numpy(array: Array) -> Array:
    library, array = adopt(array)
    return library.to_numpy(array)


def destination(library: NumPyArrays, like: Array, shape: Shape, out: Array) -> Array:
    """Where the library can write a result: `out` itself if its layout allows."""
    if out is None:
        return library.empty(shape, like)
    out_library, adopted = adopt(out)
    if (
        type(out_library) is not type(library)
        or adopted is not out
        or library.place(out)[0] != library.place(like)[0]
    ):
        raise ValueError("out must be the same kind of array as the input, on the same device")
    if tuple(out.shape) != shape:
        raise ValueError(f"the shape of out is {tuple(out.shape)}, but {shape} is needed")
    if library.can_fill(out):
        return out
    if "float" not in str(out.dtype):
        raise ValueError(f"out is {out.dtype}, but results are floating-point")
    return library.empty(shape, like)


def deliver(library: NumPyArrays, result: Array, out: Array) -> Array:
    if out is None or out is result:
        return result
    library.assign(out, result)
    return out
