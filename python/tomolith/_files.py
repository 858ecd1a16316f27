"""Stacks of images, on disk or in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._arrays import Array, to_numpy
from ._geometry import angle_list
from ._options import PathLike, as_text
from ._watcher import Watcher


class Stack:
    """Frames that are read only when indexed, as in `stack[10, :, 100:200]` or `stack[:]`."""

    ndim = 3

    def __init__(self, core: _core.Stack) -> None:
        self._core = core

    @property
    def shape(self) -> tuple[int, int, int]:
        return self._core.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._core.dtype)

    @property
    def metadata(self) -> dict[str, Any]:
        """voxel_size, pixel_size, angles, center, values, range, settings and more. What the file does not say is None."""
        return self._core.metadata

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        """Each axis takes an integer or a slice, and the first also a list or a mask."""
        parts = list(index) if isinstance(index, tuple) else [index]
        gap = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
        parts[gap : gap + 1] = [slice(None)] * (3 - len(parts) + (gap < len(parts)))
        if len(parts) != 3 or any(part is None for part in parts) or any(np.ndim(part) for part in parts[1:]):
            raise IndexError(f"a stack has three axes and takes a list only on the first, so not {index}")
        picks = [np.arange(size)[part] for size, part in zip(self.shape, parts, strict=True)]
        frames, rows, columns = map(np.atleast_1d, picks)
        shape = tuple(pick.size for pick in picks if pick.ndim)
        if 0 in shape:
            return np.empty(shape, self.dtype)
        box = [int(end) for pick in (rows, columns) for end in (pick.min(), pick.max() + 1)]
        samples = np.empty((frames.size, box[1] - box[0], box[3] - box[2]), self.dtype)
        self._core.read(frames.tolist(), box, samples.view(np.uint8))
        steps = [slice(None, None, part.step if isinstance(part, slice) else None) for part in parts[1:]]
        return samples[:, steps[0], steps[1]].reshape(shape)[()]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<Stack: {' x '.join(map(str, self.shape))} {self.dtype}, {self._core.description}>"


def as_stack(frames: Array) -> _core.Stack:
    """Over the caller's own memory, where that is contiguous and on the host."""
    if isinstance(frames, Stack):
        return frames._core
    array = to_numpy(frames)
    if array.ndim not in (2, 3):
        raise ValueError(
            f"the shape of the array is {array.shape}, but an image or a stack of them is needed"
        )
    name = {"bool": "uint8", "float16": "float32"}.get(array.dtype.name, array.dtype.name)
    array = np.require(array[None] if array.ndim == 2 else array, np.dtype(name), ["C", "A"])
    return _core.Stack.over(array.reshape(-1).view(np.uint8), array.shape, array.dtype.name)


def open_stack(path: PathLike, dataset: str = "") -> Stack:
    """Opens a file of any format, a folder of images or a pattern.

    `dataset` is a path within HDF5 or Zarr, or a part of a hyperstack, such as "c=1,t=0".
    """
    return Stack(_core.Stack.open(path, dataset))


def read(path: PathLike, dataset: str = "") -> NDArray[Any]:
    """All of such a stack, in its own type. A single image is a stack of one."""
    return np.asarray(open_stack(path, dataset))


def write(
    path: PathLike,
    frames: Array,
    *,
    voxel_size: float | Sequence[float] | None = None,
    angles: ArrayLike | None = None,
    center: float | None = None,
    pixel_size: float | str | None = None,
    values: str | None = None,
    dtype: DTypeLike | None = None,
    range: tuple[float, float] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> None:
    """Writes a volume with its `voxel_size`, or projections with the rest, in the format of the extension.

    A name without one gets a folder of TIFFs. The output appears only when it is whole. With an 8- or 16-bit
    `dtype`, its lowest and highest integer stand for `range`, by default the least and the greatest value.
    """
    sides = None if voxel_size is None else np.broadcast_to(voxel_size, 3).astype(float).tolist()
    if sides is not None and not all(0 < side < np.inf for side in sides):
        raise ValueError(f"voxel_size is {voxel_size}, but it must be positive")
    keywords = as_text("scan", {"pixel_size": pixel_size, "values": values})
    settings = _core.ScanOptions(None, None, keywords, [] if angles is None else angle_list(angles))
    scan = _core.Scan.make(as_stack(frames), settings)
    encoding = as_text("convert", {"dtype": None if dtype is None else np.dtype(dtype).name, "range": range})
    with Watcher("write", progress) as watcher:
        _core.convert(scan.with_metadata(center, sides), encoding, path, overwrite, watcher)
