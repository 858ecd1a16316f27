"""The user's own operators, for the solvers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from . import _arrays, _core
from ._arrays import Array, Shape
from ._devices import open_device
from ._options import as_text, take, takes

if TYPE_CHECKING:
    from . import _keywords


def _volume_shape(shape: int | Sequence[int]) -> Shape:
    sizes = tuple(np.atleast_1d(shape).tolist())
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int) and 0 < size < 2**31 for size in sizes):
        raise ValueError(f"shape is {shape}, but one to three positive sizes are needed")
    return sizes


def _triple(shape: Shape, dtype: str = "") -> Any:
    """For the library, a complex array is a real one of twice the width."""
    sizes = (1, 1, *shape)[-3:]
    return (*sizes[:2], sizes[2] * (2 if "complex" in dtype else 1))


def working_type(data: Array, is_complex: bool) -> str:
    """Double if the data is, and complex if the data or the operator is."""
    name = _arrays.type_of(data)
    is_double = name in ("float64", "complex128")
    if is_complex or "complex" in name:
        return "complex128" if is_double else "complex64"
    return "float64" if is_double else "float32"


def _numbers(values: Array, kinds: tuple[str, ...]) -> Array:
    """On the host, as the first of `kinds` unless it is one of them."""
    array = _arrays.to_numpy(values)
    wanted = (
        array.dtype.name
        if array.dtype.name in kinds
        else "complex128"
        if array.dtype.kind == "c"
        else kinds[0]
    )
    return _arrays.NUMPY.dense(array, wanted).reshape(-1)


def _parts(matrix: Any) -> tuple[_core.Storage, list[Array]]:
    """The offsets, row indices, column indices and values."""
    if not hasattr(matrix, "tocsr"):
        dense = _arrays.to_numpy(matrix)
        by_columns = dense.flags.f_contiguous
        storage = _core.Storage.dense_columns if by_columns else _core.Storage.dense_rows
        indices, values = [None] * 3, dense.T if by_columns else dense
    elif matrix.format == "coo":
        storage, indices, values = _core.Storage.coo, [None, matrix.row, matrix.col], matrix.data
    elif matrix.format == "csc":
        storage, indices, values = _core.Storage.csc, [matrix.indptr, matrix.indices, None], matrix.data
    else:
        matrix = matrix.tocsr()
        storage, indices, values = _core.Storage.csr, [matrix.indptr, None, matrix.indices], matrix.data
    arrays = [None if array is None else _numbers(array, ("int64", "int32")) for array in indices]
    return storage, [*arrays, _numbers(values, ("float64", "float32", "complex64", "complex128"))]


class Matrix:
    """A sparse or dense matrix, laid out for fast products on first use. Keep it to solve with it again."""

    @takes("matrix")
    def __init__(
        self, matrix: Any, shape: int | Sequence[int] | None = None, **options: Unpack[_keywords.Matrix]
    ) -> None:
        """From SciPy's or CuPy's sparse arrays or any dense one. Its columns are the voxels of `shape`."""
        self._matrix = matrix if hasattr(matrix, "shape") else np.asarray(matrix)
        if len(self._matrix.shape) != 2:
            raise ValueError(
                f"the shape of the matrix is {tuple(self._matrix.shape)}, but two axes are needed"
            )
        rows, columns = self.shape = tuple(self._matrix.shape)
        self.domain, self.range = _volume_shape(columns if shape is None else shape), (rows,)
        self._is_complex = "complex" in _arrays.type_of(self._matrix)
        rest: dict[str, Any] = dict(options)
        self._resources = take("device", rest)
        self._keywords = as_text("matrix", rest)
        _core.check("matrix", self._keywords)
        self._operators: dict[tuple[str, str], _core.Operator] = {}

    def _operator(
        self, library: _arrays.NumPyArrays, like: Array, resources: dict[str, Any]
    ) -> _core.Operator:
        device, dtype = open_device(resources, library.place(like)[0]), _arrays.type_of(like)
        if (device.name, dtype) not in self._operators:
            storage, arrays = _parts(self._matrix)
            kind = ("complex" in dtype, dtype in ("float64", "complex128"))
            self._operators[device.name, dtype] = _core.Operator.matrix(
                device,
                storage,
                (self.shape[0], self.shape[1]),
                arrays,
                _triple(self.domain),
                self._keywords,
                *kind,
            )
        return self._operators[device.name, dtype]

    def _multiply(self, is_adjoint: bool, given: Array, out: Array) -> Array:
        library, given = _arrays.adopt(given)
        needed, shape = (self.range, self.domain) if is_adjoint else (self.domain, self.range)
        if tuple(given.shape) not in (needed, (math.prod(needed),)):
            raise ValueError(f"the shape of the array is {tuple(given.shape)}, but {needed} is needed")
        given = library.dense(given, dtype := working_type(given, self._is_complex))
        result = _arrays.destination(library, given, shape, out, dtype)
        operator = self._operator(library, given, self._resources)
        operator.multiply(is_adjoint, library.export(given), library.export(result), library.place(given)[1])
        return _arrays.deliver(result, out)

    def __call__(self, x: Array, out: Array = None) -> Array:
        return self._multiply(False, x, out)

    def adjoint(self, y: Array, out: Array = None) -> Array:
        """The product with the conjugate transpose."""
        return self._multiply(True, y, out)

    def __repr__(self) -> str:
        return f"<Matrix: {self.domain} to {self.range}, {_arrays.type_of(self._matrix)}>"


class Callbacks:
    """An operator made of two functions: `forward(x)` for a volume of `shape`, and `adjoint(y)` for data.

    They get arrays of the data's kind, shape and type, which last only for the call, and return the like.
    """

    _is_complex = False

    def __init__(
        self, forward: Callable[[Array], Array], adjoint: Callable[[Array], Array], shape: int | Sequence[int]
    ) -> None:
        self.functions = forward, adjoint
        self.domain = _volume_shape(shape)
        self.range: Shape | None = None
        self._resources: dict[str, Any] = {}

    def _operator(
        self, library: _arrays.NumPyArrays, like: Array, resources: dict[str, Any]
    ) -> _core.Operator:
        if isinstance(library, _arrays.JaxArrays):
            raise ValueError(
                "functions are given arrays that change between calls, which JAX has not; pass NumPy data"
            )
        dtype, home = _arrays.type_of(like), library.place(like)[0]
        x, y = arrays = [library.empty(shape, like, dtype) for shape in (self.domain, tuple(like.shape))]

        def hook(is_adjoint: bool) -> None:
            given, result = arrays[::-1] if is_adjoint else arrays
            result[...] = library.like(result, self.functions[is_adjoint](given))
            library.wait(result)

        device = open_device(resources | {"device": resources.get("device") or home or "cpu"}, home)
        shapes = _triple(self.domain, dtype), _triple((math.prod(like.shape),), dtype)
        kind = ("complex" in dtype, dtype in ("float64", "complex128"))
        return _core.Operator.hook(device, *shapes, *kind, library.export(x), library.export(y), hook)


def as_operator(a: Any, shape: int | Sequence[int] | None, order: str | None) -> Matrix | Callbacks:
    if isinstance(a, Matrix | Callbacks):
        if order is not None or (shape is not None and _volume_shape(shape) != a.domain):
            raise ValueError(f"the operator has its shape {a.domain} and its order already")
        return a
    if not hasattr(a, "rmatvec"):
        return Matrix(a, shape, order=order)
    domain = _volume_shape(a.shape[1] if shape is None else shape)
    if math.prod(domain) != a.shape[1] or order not in (None, "c"):
        raise ValueError(
            f"a LinearOperator of {a.shape} needs a shape of as many voxels in C order, not {domain}"
        )
    callbacks = Callbacks(lambda x: a.matvec(x.reshape(-1)), lambda y: a.rmatvec(y.reshape(-1)), domain)
    callbacks._is_complex, callbacks.range = "complex" in _arrays.type_of(a), (a.shape[0],)
    return callbacks
