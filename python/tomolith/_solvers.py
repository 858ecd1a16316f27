"""Iterative methods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from . import _arrays, _core
from ._arrays import Array
from ._devices import open_device
from ._operators import Projector
from ._options import as_text, takes
from ._watcher import Callback, Watcher

if TYPE_CHECKING:
    from . import _keywords


@dataclass(frozen=True, repr=False)
class Result:
    x: Array
    residuals: list[float]  # |b - A x| / |b| after each iteration. The last is that of `x`.
    stop_reason: str  # "converged", "iteration_limit", "stopped" or "diverged"

    def __repr__(self) -> str:
        return f"<Result: {tuple(self.x.shape)}, {self.stop_reason} after {len(self.residuals)} iterations, residual {self.residuals[-1]:.3g}>"


def _solve(
    method: str, a: Projector, b: Array, x0: Array, out: Array, watcher: Watcher, options: Any
) -> Result:
    if not isinstance(a, Projector) or not a._takes_volume:
        raise ValueError(f"a tomolith.Projector is needed, not {a!r}")
    keywords = as_text(method, options)
    _core.check(method, keywords)
    library, b = _arrays.adopt(b)
    shape = a.T._result_shape(tuple(b.shape))
    b = library.dense(b)
    x = library.started(_arrays.destination(library, b, shape, out), x0)
    home, stream = library.place(b)
    device = open_device(a._resources, home)
    with watcher:
        outcome = _core.solve(
            method,
            device,
            a.geometry._core,
            a._keywords,
            library.export(b),
            library.export(x),
            stream,
            keywords,
            watcher,
        )
    return Result(_arrays.deliver(library, x, out), *outcome)


@takes("sart")
def sart(
    a: Projector,
    b: Array,
    *,
    x0: Array = None,
    out: Array = None,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.Sart],
) -> Result:
    """Solves `a(x) = b` by SART, from `x0` or zero. One subset is SIRT, and the default of 16 is OS-SART.

    `callback(iteration, residual)` follows each iteration, and ends the solver by returning True.
    """
    return _solve("sart", a, b, x0, out, Watcher("sart", progress, callback), options)
