"""Where each view of a scan has moved."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._options import PathLike


class Alignment:
    """What `align` found, for `reconstruct(scan, alignment=...)`. Lengths are raw pixels and angles radians.

    The attributes are for reading. `shifts` is (view, 2) as x and y, and `warps` (view, 2, row, column) or None.
    """

    def __init__(self, core: _core.Alignment) -> None:
        self._core = core
        fields = json.loads(core.text())
        views = fields["views"]
        self.shifts: NDArray[np.float64] = np.array([(view["shift_x"], view["shift_y"]) for view in views])
        self.rotations: NDArray[np.float64] = np.radians([view["rotation"] for view in views])
        self.scores: NDArray[np.float64] = np.array([view["score"] for view in views])
        self.used: NDArray[np.bool_] = np.array([view["used"] for view in views])
        self.warps: NDArray[np.float32] | None = None
        if mesh := fields.get("mesh"):
            warps = np.array([view["warp"] for view in views], np.float32)
            self.warps = warps.reshape(len(views), 2, mesh["rows"], mesh["columns"])
        for array in (self.shifts, self.rotations, self.scores, self.used, self.warps):
            if array is not None:
                array.flags.writeable = False
        self.center: float | None = fields.get("center")
        self.quality: float = fields["quality"]
        self.axis_angle, self.angle_offset, self.x_tilt = (
            math.radians(fields[name]) for name in ("axis_angle", "angle_offset", "x_tilt")
        )

    @staticmethod
    def load(path: PathLike, shape: tuple[int, int, int] | None = None) -> Alignment:
        """Reads a .json file, or IMOD's .xf for a scan of `shape`."""
        return Alignment(_core.Alignment.read(path, shape))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes JSON, or for an .xf IMOD's transforms."""
        self._core.write(path, overwrite)

    def plot(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Draws the shifts and scores as a PNG."""
        self._core.plot(path, overwrite)

    def __reduce__(self) -> tuple[Any, ...]:
        return _parse, (self._core.text(),)

    def __repr__(self) -> str:
        spread = np.sqrt(np.mean(np.sum(self.shifts[self.used] ** 2, axis=1)))
        return (
            f"<Alignment: {self.used.sum()} of {len(self.used)} views, shifts of {spread:.3g} pixels RMS"
            f"{'' if self.warps is None else ' and warps'}, quality {self.quality:.2f}>"
        )


def _parse(text: str) -> Alignment:
    return Alignment(_core.Alignment.parse(text))


def take_alignment(options: dict[str, Any]) -> _core.Alignment | None:
    """Moves an `Alignment`, as opposed to the name of its file, out of `options`."""
    if not isinstance(options.get("alignment"), Alignment):
        return None
    if options.get("align"):
        raise ValueError("align finds an alignment and alignment gives one; pass one of them")
    alignment: Alignment = options.pop("alignment")
    return alignment._core
