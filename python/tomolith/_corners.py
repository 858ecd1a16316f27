"""SUSAN corners."""

from __future__ import annotations

import itertools
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arrays import NUMPY, Array, NumPyArrays, adopt, to_numpy
from ._devices import open_device
from ._files import Stack, as_stack
from ._options import as_text, takes
from ._watcher import Watcher

if TYPE_CHECKING:
    from . import _keywords


@dataclass(frozen=True, eq=False)
class Corners:
    """The corners of one image, strongest first. `x` is the column. `np.asarray` gives rows of x, y and score."""

    x: Array
    y: Array
    score: Array

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, index: Any) -> Corners:
        """A slice, a mask or indices choose some."""
        return Corners(self.x[index], self.y[index], self.score[index])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(np.stack([to_numpy(part) for part in (self.x, self.y, self.score)], -1), dtype)


def _grey(image: Array) -> tuple[NumPyArrays, Array]:
    library, image = adopt(image)
    shape = tuple(image.shape)
    # An image that narrow has no room for a corner, so a last axis of 3 or 4 can only be colours.
    if len(shape) in (3, 4) and shape[-1] in (3, 4):
        red, green, blue = (library.dense(image[..., channel]) for channel in range(3))
        image = 0.2989 * red + 0.5870 * green + 0.1140 * blue
    elif len(shape) in (3, 4) and shape[-1] == 1:
        image = image[..., 0]
    if image.ndim not in (2, 3) or 0 in shape:
        raise ValueError(
            f"the shape of the image is {shape}, but (rows, columns) or (images, rows, columns) is needed, "
            "with any colours last"
        )
    return library, image


def _frames(image: Array) -> tuple[int, int, int]:
    return (len(image) if image.ndim == 3 else 1), image.shape[-2], image.shape[-1]


@takes("susan")
def susan(image: Array, *, progress: bool = True, **options: Unpack[_keywords.Susan]) -> Any:
    """The `Corners` of an image, or a list of them for a batch.

    `image` is (rows, columns) or (images, rows, columns), of any real type, with an optional last axis of RGB or
    RGBA. It may also be a `Stack`, or the name of a file or a folder. The corners are arrays of the image's library
    on its device.
    """
    keywords = as_text("susan", options)
    _core.check("susan", keywords)
    library = NUMPY
    if isinstance(image, str | os.PathLike):
        image = Stack(_core.open_images(image))
        is_batch = len(image) > 1
    elif isinstance(image, Stack):
        is_batch = True
    else:
        library, image = _grey(image)
        is_batch = image.ndim == 3
    home, stream = library.place(image)
    device = open_device(dict(options), home)
    if home:
        image = library.dense(image)
        found = _core.susan(device, library.export(image), _frames(image), keywords, stream)
    else:
        with Watcher("susan", progress) as watcher:
            found = _core.susan_stack(device, as_stack(image), keywords, watcher)

    starts = found.starts
    table = library.empty((starts[-1], 3), image, "int32")
    if starts[-1] > 0:
        found.copy_to(library.export(table), stream)
    real = library.empty((0,), image, "float32").dtype
    corners = Corners(table[:, 0], table[:, 1], table[:, 2].view(real))
    return [corners[start:end] for start, end in itertools.pairwise(starts)] if is_batch else corners


@takes("susan-response")
def susan_response(image: Array, **options: Unpack[_keywords.SusanResponse]) -> Array:
    """How far each pixel's area falls short of `geometric_threshold`, as float32. `susan` gives its peaks."""
    keywords = as_text("susan-response", options)
    _core.check("susan-response", keywords)
    library, image = _grey(image)
    image = library.dense(image)
    home, stream = library.place(image)
    device = open_device(dict(options), home)
    response = library.empty(tuple(image.shape), image, "float32")
    _core.susan_response(
        device, library.export(image), _frames(image), library.export(response), keywords, stream
    )
    return response
