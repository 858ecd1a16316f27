"""The caller's kind of array. Each library converts and allocates its own, and DLPack carries them to C++."""

import functools
import math
import sys
from typing import Any

import numpy as np

Array = Any  # Of NumPy, CuPy, PyTorch or JAX.
Shape = tuple[int, ...]
FLOAT = "float32"  # Types go by NumPy's names.


def type_of(array: Array) -> str:
    return str(getattr(array.dtype, "name", array.dtype)).removeprefix("torch.")


def _require_convertible(array: Array, dtype: str) -> None:
    kinds = ("bool", "int", "uint", "float", "bfloat") + (("complex",) if "complex" in dtype else ())
    if not type_of(array).startswith(kinds):
        raise ValueError(f"the array is {array.dtype}, but real numbers are needed")


class NumPyArrays:
    """The others override what differs."""

    def dense(self, array: Array, dtype: str = FLOAT) -> Array:
        """Contiguous and of `dtype`: the array itself if it is that already."""
        if self.is_dense(array, dtype):
            return array
        _require_convertible(array, dtype)
        return self.convert(array, dtype)

    def is_dense(self, array: Array, dtype: str) -> bool:
        return bool(array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned)

    def convert(self, array: Array, dtype: str) -> Array:
        return np.array(array, dtype, order="C")

    def empty(self, shape: Shape, like: Array, dtype: str) -> Array:
        return np.empty(shape, dtype)

    def can_fill(self, out: Array, dtype: str) -> bool:
        return self.is_dense(out, dtype) and out.flags.writeable

    def place(self, array: Array) -> tuple[str | None, int | None]:
        """Its GPU and the caller's stream there."""
        return None, None

    def wait(self, array: Array) -> None:
        """Until the work queued on the caller's stream is done."""

    def export(self, array: Array) -> Any:
        return array

    def mark_changed(self, out: Array) -> None:
        """For libraries that track what was written."""

    def started(self, x: Array, start: Array) -> Array:
        """`x` with the values of `start`, or zeros."""
        x[...] = 0 if start is None else self.like(x, start)
        return x

    def like(self, x: Array, values: Array, dtype: str | None = None) -> Array:
        """`values` with the shape and type of `x`. They must be of its kind, and of its shape or flat."""
        library, values = adopt(values)
        sides = [[side for side in array.shape if side != 1] for array in (values, x)]
        fits = sides[0] == sides[1] or (
            min(map(len, sides)) == 1 and math.prod(sides[0]) == math.prod(sides[1])
        )
        if type(library) is not type(self) or library.place(values)[0] != self.place(x)[0] or not fits:
            given = f"{type(values).__name__} of {tuple(values.shape)}"
            raise ValueError(f"an array like the data, of shape {tuple(x.shape)}, is needed, not {given}")
        return self.dense(values, dtype or type_of(x)).reshape(x.shape)

    def to_numpy(self, array: Array) -> Array:
        return array


class CuPyArrays(NumPyArrays):
    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def is_dense(self, array: Array, dtype: str) -> bool:
        return bool(array.dtype == dtype and array.flags.c_contiguous)

    def convert(self, array: Array, dtype: str) -> Array:
        with array.device:
            return array.astype(dtype, order="C")

    def empty(self, shape: Shape, like: Array, dtype: str) -> Array:
        with like.device:
            return self.cupy.empty(shape, dtype)

    def can_fill(self, out: Array, dtype: str) -> bool:
        return self.is_dense(out, dtype)

    def place(self, array: Array) -> tuple[str | None, int | None]:
        number = array.device.id
        return f"cuda:{number}", self.cupy.cuda.get_current_stream(number).ptr

    def wait(self, array: Array) -> None:
        self.cupy.cuda.get_current_stream(array.device.id).synchronize()

    def export(self, array: Array) -> Any:
        return array.__dlpack__(stream=-1)

    def to_numpy(self, array: Array) -> Array:
        return array.get()


class TorchArrays(NumPyArrays):
    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def is_dense(self, array: Array, dtype: str) -> bool:
        is_lazy = array.is_neg() or array.is_conj() or array.requires_grad
        return bool(array.dtype is getattr(self.torch, dtype) and array.is_contiguous() and not is_lazy)

    def convert(self, array: Array, dtype: str) -> Array:
        return array.detach().resolve_neg().resolve_conj().to(getattr(self.torch, dtype)).contiguous()

    def empty(self, shape: Shape, like: Array, dtype: str) -> Array:
        return like.new_empty(shape, dtype=getattr(self.torch, dtype))

    def can_fill(self, out: Array, dtype: str) -> bool:
        return self.is_dense(out, dtype)

    def place(self, array: Array) -> tuple[str | None, int | None]:
        if not array.is_cuda:
            return None, None
        number = array.get_device()
        return f"cuda:{number}", self.torch.cuda.current_stream(number).cuda_stream

    def wait(self, array: Array) -> None:
        if array.is_cuda:
            self.torch.cuda.current_stream(array.device).synchronize()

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

    def is_dense(self, array: Array, dtype: str) -> bool:
        if isinstance(array, self.jax.core.Tracer):
            raise ValueError(
                "a traced JAX array has no values; call this outside jit, or through jax.pure_callback"
            )
        return bool(array.dtype == dtype)

    def convert(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype)

    def empty(self, shape: Shape, like: Array, dtype: str) -> Array:
        return self.jax.numpy.zeros(shape, dtype, device=like.device)

    def started(self, x: Array, start: Array) -> Array:
        return x if start is None else x + self.like(x, start)

    def can_fill(self, out: Array, dtype: str) -> bool:
        raise ValueError("JAX arrays cannot be changed, so they cannot be `out`")

    def place(self, array: Array) -> tuple[str | None, int | None]:
        return (None if array.device.platform == "cpu" else f"cuda:{array.__dlpack_device__()[1]}"), None

    def export(self, array: Array) -> Any:
        return array.block_until_ready().__dlpack__()

    def to_numpy(self, array: Array) -> Array:
        return np.asarray(array)


NUMPY = NumPyArrays()


@functools.cache
def _library_of(kind: type) -> NumPyArrays | None:
    libraries = {"cupy": CuPyArrays, "torch": TorchArrays, "jax": JaxArrays, "jaxlib": JaxArrays}
    for base in kind.__mro__:
        if library := libraries.get(base.__module__.partition(".")[0]):
            return library()
    return NUMPY if kind is np.ndarray else None


def adopt(array: Array) -> tuple[NumPyArrays, Array]:
    """Anything that is no array of the four libraries becomes one of NumPy's."""
    library = _library_of(type(array))  # type: ignore[arg-type]
    return (library, array) if library else (NUMPY, np.asarray(array))


def to_numpy(array: Array) -> Array:
    library, array = adopt(array)
    return library.to_numpy(array)


def destination(library: NumPyArrays, like: Array, shape: Shape, out: Array, dtype: str = FLOAT) -> Array:
    """Where the library can write a result: `out` itself if its layout allows."""
    if out is None:
        return library.empty(shape, like, dtype)
    # A subclass, such as numpy.memmap, is adopted as a view of itself.
    out_library, view = adopt(out)
    is_array = hasattr(out, "dtype") and type(out_library) is type(library)
    if not is_array or library.place(view)[0] != library.place(like)[0]:
        raise ValueError("out must be the same kind of array as the input, on the same device")
    if tuple(out.shape) != shape:
        raise ValueError(f"the shape of out is {tuple(out.shape)}, but {shape} is needed")
    if library.can_fill(out, dtype):
        library.mark_changed(out)
        return out
    if dtype.rstrip("0123456789") not in type_of(out):
        raise ValueError(f"out is {out.dtype}, but results are floating-point, {dtype}")
    return library.empty(shape, like, dtype)


def deliver(result: Array, out: Array) -> Array:
    if out is None or out is result:
        return result
    out[...] = result
    return out
