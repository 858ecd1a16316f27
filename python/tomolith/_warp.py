"""As-rigid-as-possible warping."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from . import _arrays, _core
from ._arrays import Array, Shape
from ._devices import open_device
from ._options import as_text, take, takes
from ._watcher import Watcher

if TYPE_CHECKING:
    from . import _keywords

MOST_CHANNELS = 4


@dataclass(frozen=True, eq=False, repr=False)
class WarpResult:
    """The meshes have a leading axis if the pins, the mask, the rest shape or the start had one."""

    image: Array  # float32, of the input's kind, as are the positions and angles.
    positions: Array  # (row, column, 2): the x and y of each node.
    angles: Array  # Radians, from x towards y.
    energy: Any  # A float, or NumPy's array of one for each mesh.
    iterations: int
    stop_reason: str

    def __repr__(self) -> str:
        ending = f"after {self.iterations} iterations ({self.stop_reason})"
        return f"<WarpResult: {tuple(self.image.shape)}, energy {np.sum(self.energy):.6g} {ending}>"


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_batch(pins: Any) -> bool:
    """Whether its items are lists of pins, not pins."""
    if _is_path(pins) or not hasattr(pins, "__len__") or len(pins) == 0:
        return False
    first = pins[0]
    return _is_path(first) or (hasattr(first, "__len__") and (np.ndim(first) == 2 or np.shape(first) == (0,)))


def _pin_rows(pins: Any) -> Array:
    if _is_path(pins):
        return _core.read_pins(pins).reshape(-1, 5)
    needed = "pins are rows of (source_x, source_y, target_x, target_y) and perhaps a weight"
    try:
        rows = _arrays.NUMPY.dense(_arrays.to_numpy(pins), "float64")
    except ValueError as error:
        raise ValueError(f"{needed}: {error}") from None
    if rows.shape == (0,):
        return np.empty((0, 5))
    if rows.ndim != 2 or rows.shape[1] not in (4, 5):
        raise ValueError(f"{needed}, not an array of {rows.shape}")
    return rows if rows.shape[1] == 5 else np.column_stack([rows, np.ones(len(rows))])


def _on_host(name: str, values: Array, shape: Shape, counts: dict[str, int]) -> Array:
    """An array of `shape` or a batch of them, whose length goes into `counts`."""
    if values is None:
        return None
    values = _arrays.to_numpy(values)
    if values.shape != shape:
        if values.shape[1:] != shape or values.size == 0:
            raise ValueError(
                f"the shape of the {name} is {values.shape}, but {shape} is needed, or a batch of that"
            )
        counts[name] = len(values)
    return _arrays.NUMPY.dense(values)


def _like(library: _arrays.NumPyArrays, image: Array, values: Array) -> Array:
    """NumPy's values as an array of the image's kind, where that lies."""
    if isinstance(library, _arrays.TorchArrays):
        return library.torch.from_numpy(values).to(image.device)
    if isinstance(library, _arrays.JaxArrays):
        return library.jax.device_put(values, image.device)
    if isinstance(library, _arrays.CuPyArrays):
        with image.device:
            return library.cupy.asarray(values)
    return values


@takes("warp")
def arap_warp(
    image: Array,
    pins: Any,
    mask: Array = None,
    *,
    rest: Array = None,
    start: Array = None,
    progress: bool = True,
    **options: Unpack[_keywords.Warp],
) -> WarpResult:
    """Deforms an image as rigidly as its pins allow.

    `image` is (row, column) or, with up to four channels, (row, column, channel). `pins` is a pin file, or rows of
    (source_x, source_y, target_x, target_y) and perhaps a weight, where x is the column. `mask` is non-zero on the
    pixels to warp. `rest`, the shape to keep, and `start` are like the result's `positions`.

    Each of the five may be a batch, with one more axis in front, and the others then serve all of it. A batch of
    pins may be a list of arrays of different lengths.
    """
    settings: dict[str, Any] = dict(options)
    library, image = _arrays.adopt(image)
    shape = tuple(image.shape)
    if not 2 <= len(shape) <= 4 or 0 in shape or (len(shape) == 4 and shape[3] > MOST_CHANNELS):
        raise ValueError(f"an image is ([image,] row, column[, channel]) with up to 4 channels, not {shape}")
    one = shape[-3:] if len(shape) > 2 and shape[-1] <= MOST_CHANNELS else shape[-2:]
    rows, columns, channels = (*one, 1)[:3]
    image = library.dense(image)
    home, stream = library.place(image)
    device = open_device(take("device", settings), home)
    keywords = as_text("warp", settings)
    nodes = _core.mesh_shape(rows, columns, keywords)

    counts = {"pins": len(pins)} if _is_batch(pins) else {}
    lists = [_pin_rows(each) for each in (pins if counts else [pins])]
    mask = _on_host("mask", mask, (rows, columns), counts)
    rest = _on_host("rest shape", rest, (*nodes, 2), counts)
    start = _on_host("start", start, (*nodes, 2), counts)
    meshes = (max(counts.values()),) if counts else ()
    if shape != one:
        counts["images"] = shape[0]
    if len(set(counts.values()) - {1}) > 1:
        raise ValueError("the batches differ in length: " + ", ".join(f"{k} {n}" for k, n in counts.items()))
    count = max(counts.values(), default=1)

    used = None if mask is None else (mask != 0).view(np.uint8)
    with Watcher("warp", progress) as watcher:
        warp = _core.Warp.solve(device, rows, columns, lists, used, rest, start, keywords, watcher)
    out = library.empty((count, *one) if counts else one, image, _arrays.FLOAT)
    frame = (rows, columns * channels)
    source, target = (counts.get("images", 1), *frame), (count, *frame)
    warp.draw(device, library.export(image), source, library.export(out), target, channels, stream)
    positions, angles, energies, iterations, stop_reason = warp.meshes()
    return WarpResult(
        out,
        _like(library, image, positions.reshape(*meshes, *nodes, 2)),
        _like(library, image, angles.reshape(*meshes, *nodes)),
        energies if meshes else float(energies[0]),
        iterations,
        stop_reason,
    )
