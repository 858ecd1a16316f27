"""The corrections of `reconstruct`, one at a time, on line integrals."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from . import _core
from ._arrays import Array, adopt
from ._devices import open_device
from ._options import as_text, takes

if TYPE_CHECKING:
    from . import _keywords

ARRAYS = """

    `integrals` are (view, row, column) or {}, as `correct` gives them. The result is a new float32 array of
    the same library, on the same device.
    """
VIEWS = ARRAYS.format("one view")


def _apply(task: str, integrals: Array, options: Mapping[str, Any], by_rows: bool = False) -> Array:
    library, integrals = adopt(integrals)
    shape = tuple(integrals.shape)
    if len(shape) not in (2, 3) or 0 in shape or (by_rows and shape[0] < 2):
        raise ValueError(
            f"the shape of the line integrals is {shape}, but (views, rows, columns) is needed, or "
            + ("(views, columns), with two views or more" if by_rows else "(rows, columns)")
        )
    sizes: Any = (shape[0], 1, shape[1]) if by_rows and len(shape) == 2 else (1, *shape)[-3:]
    integrals = library.dense(integrals)
    home, stream = library.place(integrals)
    result = library.empty(shape, integrals, "float32")
    _core.apply_task(
        task,
        by_rows,
        open_device(dict(options), home),
        library.export(integrals),
        sizes,
        library.export(result),
        as_text(task, options),
        stream,
    )
    return result


@takes("remove-zingers", more=VIEWS)
def remove_zingers(integrals: Array, **options: Unpack[_keywords.RemoveZingers]) -> Array:
    """Replaces the pixels that stand out from their neighbours: zingers, and hot and dead pixels."""
    return _apply("remove-zingers", integrals, options)


@takes("correct-drift", more=VIEWS)
def correct_drift(integrals: Array, **options: Unpack[_keywords.CorrectDrift]) -> Array:
    """Takes the line integral of `drift_region`, which sees only the beam, off each view."""
    return _apply("correct-drift", integrals, options)


@takes("undistort", more=VIEWS)
def undistort(integrals: Array, **options: Unpack[_keywords.Undistort]) -> Array:
    """Undoes a lens's radial `distortion`."""
    return _apply("undistort", integrals, options)


@takes("remove-rings", more=ARRAYS.format("one sinogram"))
def remove_rings(integrals: Array, **options: Unpack[_keywords.RemoveRings]) -> Array:
    """Removes the stripes of each sinogram, which would become rings."""
    return _apply("remove-rings", integrals, options, by_rows=True)


@takes("paganin", more=VIEWS)
def paganin(integrals: Array, **options: Unpack[_keywords.Paganin]) -> Array:
    """Removes the phase contrast of one material, which leaves its thickness times its attenuation."""
    return _apply("paganin", integrals, options)


@takes("correct-hardening", more=VIEWS)
def correct_hardening(integrals: Array, **options: Unpack[_keywords.CorrectHardening]) -> Array:
    """Applies the polynomial `beam_hardening` to each line integral."""
    return _apply("correct-hardening", integrals, options)
