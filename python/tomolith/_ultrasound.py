"""Ultrasound CT."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import to_numpy
from ._options import as_text, takes
from ._solvers import Result
from ._watcher import Callback, Watcher

if TYPE_CHECKING:
    from . import _keywords


class PathResult(Result):
    """Also the side of a voxel, and the centre of the first as (z, y, x), in millimetres."""

    voxel_size: float
    origin: tuple[float, float, float]


def _points(positions: ArrayLike, what: str) -> Any:
    array = np.asarray(to_numpy(positions), float)
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise ValueError(f"the shape of the {what} is {array.shape}, but (paths, 3) or (paths, 2) is needed")
    return np.ascontiguousarray(np.pad(array, [(0, 0), (0, 3 - array.shape[1])]))


@takes("ultrasound")
def ultrasound(
    emitters: ArrayLike,
    receivers: ArrayLike,
    values: ArrayLike,
    *,
    callback: Callback | None = None,
    progress: bool = True,
    **options: Unpack[_keywords.Ultrasound],
) -> PathResult:
    """Sound speed in m/s from times of flight, or attenuation per millimetre, on a volume of `shape`.

    Each path has an emitter and a receiver at (x, y, z) or (x, y), by default in millimetres, and one value.
    """
    keywords = {"length_unit": "1mm"} | as_text("ultrasound", options)
    ends = _points(emitters, "emitters"), _points(receivers, "receivers")
    with Watcher("ultrasound", progress, callback) as watcher:
        volume, summary, voxel_size, origin = _core.ultrasound(
            *ends, np.ravel(to_numpy(values)).tolist(), keywords, watcher
        )
    result = PathResult(
        volume.reshape([int(size) for size in keywords["shape"].replace("x", ",").split(",")]), summary
    )
    result.voxel_size, result.origin = voxel_size, origin
    if "plot" in keywords:
        result.plot(keywords["plot"])
    return result
