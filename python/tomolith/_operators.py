"""Projection and filtered back-projection, on the caller's arrays."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from . import _arrays, _core
from ._arrays import Array, Shape
from ._devices import open_device
from ._geometry import Geometry
from ._options import as_text, take, takes

if TYPE_CHECKING:
    from . import _keywords

Kind = _core.Kind
ADJOINTS = {
    Kind.project: Kind.back_project,
    Kind.back_project: Kind.project,
    Kind.fbp: Kind.fbp_adjoint,
    Kind.fbp_adjoint: Kind.fbp,
}
Shape3 = tuple[int, int, int]


def require_geometry(geometry: object) -> None:
    if not isinstance(geometry, Geometry):
        raise ValueError(f"a tomolith.Geometry is needed, not {type(geometry).__name__}")


class LinearMap:
    """A linear map between volumes and projections.

    It takes an array of NumPy, CuPy, PyTorch or JAX with any strides and real type, and returns float32 of the same
    kind on the same device. The array has the shape `domain`, or is flat, or for one slice is 2-D, and the result
    follows suit. Work on a GPU array is queued on the caller's stream. SciPy takes it as a `LinearOperator`.
    """

    dtype = np.dtype(np.float32)
    _gridding = False

    def __init__(self, kind: _core.Kind, geometry: Geometry, group: str, options: dict[str, Any]) -> None:
        require_geometry(geometry)
        self.geometry = geometry
        self._resources = take("device", options)
        self._keywords = as_text(group, options)
        self._transforms: dict[str | None, _core.Transform] = {}
        self._transposed: LinearMap | None = None
        self._become(kind)
        _core.check(group, self._keywords | as_text("device", self._resources))

    def _become(self, kind: _core.Kind) -> None:
        self._kind = kind
        self._takes_volume = kind in (Kind.project, Kind.fbp_adjoint)
        shapes = [self.geometry.volume_shape, self.geometry.projection_shape]
        forms: list[list[Shape]] = [[shape, (math.prod(shape),), (math.prod(shape), 1)] for shape in shapes]
        if shapes[0][0] == shapes[1][1] == 1:
            forms[0].append(shapes[0][1:])
            forms[1].append(shapes[1][::2])
        order = 1 if self._takes_volume else -1
        self.domain, self.range = shapes[::order]
        self._result_shapes: dict[Shape, Shape] = dict(zip(*forms[::order], strict=True))

    @property
    def shape(self) -> tuple[int, int]:
        """Of the matrix."""
        return math.prod(self.range), math.prod(self.domain)

    @property
    def T(self) -> LinearMap:  # noqa: N802
        """The exact adjoint."""
        if self._transposed is None:
            self._transposed = copy.copy(self)
            self._transposed.__dict__.update(_transforms=self._transforms)
            self._transposed._become(ADJOINTS[self._kind])
        return self._transposed

    def __call__(self, x: Array, out: Array = None) -> Array:
        """A PyTorch tensor that requires a gradient gets one."""
        library, x = _arrays.adopt(x)
        if out is None and getattr(x, "requires_grad", False):
            from .torch import apply

            return apply(self, x)
        return self._run(library, x, self.domain, self.range, self._result_shape(tuple(x.shape)), out)

    def __matmul__(self, x: Array) -> Array:
        return self(x)

    def matvec(self, x: Array) -> Array:
        return self(x)

    def rmatvec(self, y: Array) -> Array:
        return self.T(y)

    def _result_shape(self, shape: Shape) -> Shape:
        if shape not in self._result_shapes:
            what = "volume" if self._takes_volume else "projections"
            raise ValueError(f"the shape of the {what} is {shape}, but {self.domain} is needed")
        return self._result_shapes[shape]

    def _run(
        self, library: _arrays.NumPyArrays, x: Array, domain: Shape3, image: Shape3, shape: Shape, out: Array
    ) -> Array:
        x = library.dense(x)
        result = _arrays.destination(library, x, shape, out)
        home, stream = library.place(x)
        if (transform := self._transforms.get(home)) is None:
            transform = _core.Transform(
                open_device(self._resources, home), self.geometry._core, self._keywords, self._gridding
            )
            self._transforms[home] = transform
        transform.run(self._kind, library.export(x), domain, library.export(result), image, stream)
        return _arrays.deliver(result, out)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_transforms": {}, "_transposed": None}

    def __repr__(self) -> str:
        adjoint = ".T" if self._kind in (Kind.back_project, Kind.fbp_adjoint) else ""
        settings = "".join(f", {name} {value}" for name, value in (self._keywords | self._resources).items())
        return f"<{type(self).__name__}{adjoint}: {self.domain} to {self.range}{settings}>"


class Projector(LinearMap):
    """`A(x)` gives the line integrals of a volume, and `A.T(b)` is the exact adjoint. See `LinearMap`."""

    @takes("projector")
    def __init__(self, geometry: Geometry, **options: Unpack[_keywords.Projector]) -> None:
        """NumPy arrays go to `device`. Arrays on a GPU are worked on where they are."""
        super().__init__(Kind.project, geometry, "projector", dict(options))

    def to_sparse(self) -> Any:
        """The matrix, as SciPy's `csr_array`."""
        from scipy.sparse import csr_array

        values, rays, voxels = self.geometry._core.entries()
        return csr_array((values, (rays, voxels) if self._takes_volume else (voxels, rays)), shape=self.shape)


class Fbp(LinearMap):
    """Filtered back-projection, planned once for many calls. See `LinearMap`."""

    @takes("fbp")
    def __init__(self, geometry: Geometry, **options: Unpack[_keywords.Fbp]) -> None:
        """Values are per unit of the geometry's lengths."""
        super().__init__(Kind.fbp, geometry, "fbp", dict(options))


@takes("fbp")
def fbp(
    projections: Array, geometry: Geometry, *, out: Array = None, **options: Unpack[_keywords.Fbp]
) -> Array:
    """Reconstructs line integrals (view, row, column) by filtered back-projection."""
    return Fbp(geometry, **options)(projections, out)


class Fourier(Fbp):
    """The same values by gridding, which is faster for large slices. It needs a level parallel beam, and has no `T`."""

    _gridding = True

    @property
    def T(self) -> LinearMap:  # noqa: N802
        raise ValueError("the Fourier method has no adjoint; use Fbp")


@takes("fbp")
def fourier(
    projections: Array, geometry: Geometry, *, out: Array = None, **options: Unpack[_keywords.Fbp]
) -> Array:
    """Reconstructs line integrals (view, row, column) of a level parallel beam by gridding."""
    return Fourier(geometry, **options)(projections, out)


@takes("padding")
def pad_views(projections: Array, **options: Unpack[_keywords.Padding]) -> Array:
    """Line integrals with a margin on each side of the last axis, in which they fade out as in `fbp`.

    The center moves by one margin, which is half of the columns gained. The work is done where the array lies.
    """
    keywords = as_text("padding", options)
    library, views = _arrays.adopt(projections)
    if views.ndim == 0 or 0 in views.shape:
        raise ValueError(f"the projections have the shape {tuple(views.shape)}, and so no rows")
    *rows, columns = views.shape
    width = columns + 2 * _core.padding_margin(keywords, columns)
    views = library.dense(views)
    home, stream = library.place(views)
    padded = library.empty((*rows, width), views, "float32")
    count = math.prod(rows)
    _core.pad_views(
        open_device({} if home else {"device": "cpu"}, home),
        library.export(views),
        (1, count, columns),
        library.export(padded),
        (1, count, width),
        keywords,
        stream,
    )
    return padded
