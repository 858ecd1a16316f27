"""Iterative methods."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from . import _arrays, _core
from ._arrays import Array
from ._devices import open_device
from ._matrices import as_operator, working_type
from ._operators import Projector
from ._options import PathLike, as_text, take, takes
from ._watcher import Callback, Watcher

if TYPE_CHECKING:
    from . import _keywords

Sizes = int | Sequence[int] | None
COMMON = """

    `a` is a `Projector`, a sparse or dense matrix, a `Matrix`, `Callbacks` or SciPy's `LinearOperator`. A matrix's
    columns are the voxels of `shape`, in `order` "c" or "matlab", and it is solved in double if `b` is. The solver
    starts from `x0`. `callback(iteration, residual)` follows each iteration, and ends the solver by returning True.
    """


class Result:
    """`x` is the solution, as the data's kind of array, and `residuals` has |b - A x| / |b| after each iteration.

    `stop_reason` is "converged", "iteration_limit", "stopped" or "diverged", where `x` is the best iterate.
    """

    def __init__(self, x: Array, summary: _core.Summary) -> None:
        self.x = x
        self.residuals: list[float] = summary.residuals
        self.errors: list[float] = summary.errors
        self.stop_reason: str = summary.stop_reason
        self._summary = summary

    def plot(self, path: PathLike, overwrite: bool = False) -> None:
        """Draws the residuals, and the errors if there are any, as a PNG."""
        self._summary.plot(path, overwrite)

    def __repr__(self) -> str:
        ending = (
            f"{self.stop_reason} after {len(self.residuals)} iterations, residual {self.residuals[-1]:.3g}"
        )
        return f"<{type(self).__name__}: {tuple(self.x.shape)}, {ending}>"


def _solve(method: str, a: Any, b: Array, **given: Any) -> Result:
    options = dict(given["options"])
    chosen = {name: value for name, value in take("memory", options).items() if value is not None}
    keywords = as_text(method, options)
    _core.check(method, keywords)
    library, b = _arrays.adopt(b)
    if isinstance(a, Projector) and a._takes_volume:
        if given["shape"] is not None or given["order"] is not None:
            raise ValueError("a Projector has its shape already, so shape and order do not apply")
        shape, b = a.T._result_shape(tuple(b.shape)), library.dense(b)
        resources = a._resources | chosen
        operator = _core.Operator.projector(
            open_device(resources, library.place(b)[0]), a.geometry._core, a._keywords
        )
    else:
        a = as_operator(a, given["shape"], given["order"])
        if a.range is not None and math.prod(b.shape) != a.range[0]:
            raise ValueError(
                f"the shape of the data is {tuple(b.shape)}, but the matrix has {a.range[0]} rows"
            )
        shape, b = a.domain, library.dense(b, working_type(b, a._is_complex))
        resources = a._resources | chosen
        operator = a._operator(library, b, resources)

    x = library.started(_arrays.destination(library, b, shape, given["out"], _arrays.type_of(b)), given["x0"])
    extras = [
        None if given.get(name) is None else library.export(library.like(model, given[name]))
        for name, model in (("weights", b), ("support", x), ("truth", x))
    ]
    with Watcher(method, given["progress"], given["callback"]) as watcher:
        arrays, stream = [library.export(b), *extras], library.place(b)[1]
        summary = operator.solve(
            method, arrays, library.export(x), stream, keywords, as_text("memory", resources), watcher
        )
    return Result(_arrays.deliver(x, given["out"]), summary)


@takes("sart", "memory", more=COMMON)
def sart(
    a: Any,
    b: Array,
    shape: Sizes = None,
    *,
    order: str | None = None,
    x0: Array = None,
    out: Array = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.Sart],
) -> Result:
    """Solves `a(x) = b` by SART. One subset is SIRT, and the default of 16 is OS-SART."""
    return _solve("sart", **locals())


@takes("cgls", "memory", more=COMMON)
def cgls(
    a: Any,
    b: Array,
    shape: Sizes = None,
    *,
    order: str | None = None,
    x0: Array = None,
    out: Array = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.Cgls],
) -> Result:
    """Minimises `|a(x) - b|^2 + damping^2 |x|^2`, real or complex, by conjugate gradients."""
    return _solve("cgls", **locals())


@takes("mlem", "memory", more=COMMON)
def mlem(
    a: Any,
    b: Array,
    shape: Sizes = None,
    *,
    order: str | None = None,
    x0: Array = None,
    out: Array = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.Mlem],
) -> Result:
    """Raises the Poisson likelihood of `b`, which must not be negative. More than one subset is OSEM."""
    return _solve("mlem", **locals())


@takes("asd-pocs", "memory", more=COMMON)
def asd_pocs(
    a: Any,
    b: Array,
    shape: Sizes = None,
    *,
    order: str | None = None,
    x0: Array = None,
    out: Array = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.AsdPocs],
) -> Result:
    """Seeks the non-negative volume of least total variation that fits `b`, by ASD-POCS."""
    return _solve("asd-pocs", **locals())


@takes("tval3", "memory", more=COMMON)
def tval3(
    a: Any,
    b: Array,
    shape: Sizes = None,
    *,
    truth: Array = None,
    order: str | None = None,
    x0: Array = None,
    out: Array = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.Tval3],
) -> Result:
    """Minimises total variation, real or complex, by TVAL3. With a `truth`, the result has `errors`."""
    return _solve("tval3", **locals())


@takes("tv", "memory", more=COMMON)
def tv(
    a: Any,
    b: Array,
    shape: Sizes = None,
    *,
    weights: Array = None,
    support: Array = None,
    order: str | None = None,
    x0: Array = None,
    out: Array = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.Tv],
) -> Result:
    """Minimises `1/2 |a(x) - b|^2 + tv_weight TV(x)`, with `weights` like `b`, and 0 where `support` is."""
    return _solve("tv", **locals())
