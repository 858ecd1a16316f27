"""Scores and alignment of many images against references."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from . import _arrays, _core
from ._arrays import FLOAT, Array, Shape
from ._devices import open_device
from ._files import Stack, as_stack
from ._options import as_text, takes
from ._watcher import Watcher

if TYPE_CHECKING:
    from . import _keywords

DOUBLE = "float64"
BEYOND_FLOAT = {DOUBLE, "int32", "uint32", "int64", "uint64"}


class Matches(NamedTuple):
    """For each image, the best references first."""

    indices: Array
    scores: Array


@dataclass(frozen=True)
class AlignedImages:
    """How each image has moved: turned about its middle, and then shifted."""

    shifts: Array  # (x, y) in pixels.
    angles: Array  # Radians, from x towards y.
    scores: Array
    uncertainties: Array  # Of the shifts, in pixels. Infinite where a match cannot be trusted.
    aligned: Array = None
    average: Array = None


class _Images:
    """The caller's stack, which decides where the work is done and what kind of array comes back."""

    def __init__(self, stack: Array, resources: dict[str, Any]) -> None:
        self.is_lazy = isinstance(stack, Stack)
        self.library, self.like = _arrays.adopt(np.empty(0) if self.is_lazy else stack)
        self.stack = stack if self.is_lazy else self.like
        self.shape: Shape = tuple(self.stack.shape)
        self.home, self.stream = self.library.place(self.like)
        self.device = open_device(resources, self.home)

    def bring(self, array: Array, dtype: str) -> Any:
        """An array of any kind, for the library to read beside these images."""
        if array is None:
            return None
        library, array = _arrays.adopt(array)
        if library.place(array)[0] != self.home:
            library, array = _arrays.NUMPY, library.to_numpy(array)
        array = library.dense(array, dtype)
        if library is not self.library:
            library.wait(array)
        return library.export(array)

    def source(self, dtype: str, height: int, width: int) -> tuple[Any, _core.Stack | None]:
        """An array that the device reads in place, or else a stack that is converted batch by batch."""
        if self.is_lazy:
            return None, as_stack(self.stack)
        is_ready = self.device.name == "cpu" and self.library.is_dense(self.stack, dtype)
        if self.home is not None or is_ready or 0 in self.shape:
            return self.bring(self.stack, dtype), None
        return None, as_stack(self.stack.reshape(-1, height, width))

    def empty(self, shape: Shape, dtype: str = FLOAT) -> Array:
        return self.library.empty(shape, self.like, dtype)

    def export(self, array: Array) -> Any:
        return None if array is None else self.library.export(array)


def _require_shape(what: str, shape: Shape, wanted: Shape) -> None:
    if shape != wanted:
        raise ValueError(f"the shape of {what} is {shape}, but that of the reference is {wanted}")


def _usage(mask: Array, invert: bool, item: Shape) -> Array:
    if mask is None:
        if invert:
            raise ValueError("invert_mask needs a mask")
        return None
    mask = _arrays.NUMPY.dense(_arrays.to_numpy(mask), DOUBLE)
    mask = mask[0] if mask.shape == (1, *item) else mask
    _require_shape("the mask", mask.shape, item)
    return np.where(np.isnan(mask), np.nan, (mask == 0) == invert)


class Correlator:
    """Loads references once, and scores any count of stacks against them.

    A stack is an array of NumPy, CuPy, PyTorch or JAX, or a `Stack`, which is read in batches. Its first axis counts
    the images, and the others are those of an image or a volume. A reference with as many axes as the stack holds
    several. Results are of the stack's kind and lie on its device.
    """

    @takes("correlate")
    def __init__(
        self,
        reference: Array,
        *,
        mask: Array = None,
        invert_mask: bool = False,
        normalize: bool = True,
        dtype: Any = None,
        **options: Unpack[_keywords.Correlate],
    ) -> None:
        """Scores are Pearson's coefficient or, without `normalize`, the mean of the products.

        Only pixels count where `mask` is not 0. `dtype` is float32 or float64; the default is the narrower one that
        holds the stack exactly.
        """
        self._dtype = None if dtype is None else getattr(dtype, "__name__", str(dtype).removeprefix("torch."))
        self._dtype = DOUBLE if self._dtype == "float" else self._dtype
        if self._dtype not in (None, FLOAT, DOUBLE):
            raise ValueError(f"dtype is {dtype}, but scores are float32 or float64")
        self._resources = dict(options)
        self._keywords = as_text("correlate", options)
        _core.check("correlate", self._keywords)
        library, reference = _arrays.adopt(reference)
        self.shape: Shape = tuple(reference.shape)
        self._reference = self._keep(library.dense(reference, self._type_for(reference)))
        self._mask = None if mask is None else np.array(_arrays.to_numpy(mask))
        self._invert_mask = invert_mask
        self._normalize = bool(normalize)
        self._loaded: dict[tuple[str, str, int], Any] = {}

    def _keep(self, reference: Array) -> Array:
        """A copy, since it is loaded only when a stack shows the device and the type."""
        return reference * 1

    def _type_for(self, array: Array) -> str:
        return self._dtype or (DOUBLE if _arrays.type_of(array) in BEYOND_FLOAT else FLOAT)

    def __call__(self, stack: Array, *, progress: bool = True) -> Array:
        """One score for each image or, for several references, (image, reference). NaN where an image is not finite."""
        return self._run(stack, None, progress).scores

    def best(self, stack: Array, count: int = 1, *, progress: bool = True) -> Matches:
        """The `count` references that score highest, as (image, rank)."""
        return self._run(stack, count, progress)

    def _run(self, stack: Array, count: int | None, progress: bool) -> Matches:
        images = _Images(stack, self._resources)
        rank = len(images.shape) - (len(images.shape) > 2 or len(self.shape) == 1 < len(images.shape))
        if not 1 <= rank <= min(3, len(self.shape)) or len(self.shape) > rank + 1:
            raise ValueError(f"a stack of shape {images.shape} does not go with a reference of {self.shape}")
        item = self.shape[-rank:]
        _require_shape("the images", images.shape[-rank:], item)
        rows, columns = images.shape[:-rank], self.shape[:-rank]
        sizes = (math.prod(columns), math.prod(item[:-1]), item[-1])
        if count is not None and not 1 <= count <= sizes[0]:
            raise ValueError(f"count is {count}, but there are {sizes[0]} references")

        dtype = self._type_for(images.stack)
        key = (images.device.name, dtype, rank)
        if key not in self._loaded:
            self._loaded[key] = (_core.FloatCorrelator if dtype == FLOAT else _core.DoubleCorrelator).load(
                images.device,
                images.bring(self._reference, dtype),
                sizes,
                images.bring(_usage(self._mask, self._invert_mask, item), FLOAT),
                self._normalize,
                self._keywords,
                images.stream,
            )
        shape = rows + (columns if count is None else (count,))
        result = Matches(None if count is None else images.empty(shape, "int32"), images.empty(shape, dtype))
        with Watcher("correlate", progress) as watcher:
            self._loaded[key].score(
                *images.source(dtype, sizes[1], sizes[2]),
                math.prod(rows),
                images.export(result.scores),
                images.export(result.indices),
                self._keywords,
                images.stream,
                watcher,
            )
        return result

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_loaded": {}}

    def __repr__(self) -> str:
        return f"<Correlator: {' x '.join(map(str, self.shape))}>"


class _OneUse(Correlator):
    def _keep(self, reference: Array) -> Array:
        return reference


@takes("correlate")
def correlate(
    reference: Array,
    stack: Array,
    *,
    mask: Array = None,
    invert_mask: bool = False,
    normalize: bool = True,
    dtype: Any = None,
    progress: bool = True,
    **options: Unpack[_keywords.Correlate],
) -> Array:
    """One score for each image or volume of `stack`. For several references, (image, reference). See `Correlator`."""
    correlator = _OneUse(
        reference, mask=mask, invert_mask=invert_mask, normalize=normalize, dtype=dtype, **options
    )
    return correlator(stack, progress=progress)


@takes("align-images")
def align_images(
    reference: Array,
    stack: Array,
    *,
    mask: Array = None,
    invert_mask: bool = False,
    aligned: bool = False,
    average: bool = False,
    progress: bool = True,
    **options: Unpack[_keywords.AlignImages],
) -> AlignedImages:
    """Finds how each image of `stack` has moved against one reference, to a fraction of a pixel.

    Only those pixels of the reference count where `mask` is not 0. With `aligned` the images are also moved back,
    and `average` gives the mean of those. Results are float32, of the stack's kind and on its device.
    """
    images = _Images(stack, dict(options))
    reference = _arrays.adopt(reference)[1]
    if len(images.shape) not in (2, 3) or reference.ndim < 2 or math.prod(reference.shape[:-2]) != 1:
        given = f"{tuple(reference.shape)} and {images.shape}"
        raise ValueError(f"alignment takes one reference image and a stack of images, not {given}")
    height, width = item = tuple(reference.shape[-2:])
    _require_shape("the images", images.shape[-2:], item)
    rows = images.shape[:-2]
    found = [images.empty(shape) for shape in ((*rows, 2), rows, rows, rows)]
    moved = [
        images.empty(shape) if wanted else None
        for wanted, shape in ((aligned, images.shape), (average, item))
    ]
    with Watcher("align", progress) as watcher:
        _core.align_images(
            images.device,
            images.bring(reference, FLOAT),
            images.bring(_usage(mask, invert_mask, item), FLOAT),
            *images.source(FLOAT, height, width),
            (math.prod(rows), height, width),
            [images.export(array) for array in found],
            images.export(moved[0]),
            images.export(moved[1]),
            as_text("align-images", options),
            images.stream,
            watcher,
        )
    return AlignedImages(*found, *moved)
