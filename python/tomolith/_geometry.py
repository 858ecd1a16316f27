"""Where the rays and the voxels are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _astra, _core
from ._arrays import to_numpy

Triple = tuple[float, float, float]


def _with_leading(values: Any, count: int, what: str, first: Any = 1) -> tuple[Any, ...]:
    """A 2-D description gets the leading axis of a 3-D one."""
    items = tuple(np.atleast_1d(values).tolist())
    if len(items) not in (count - 1, count):
        raise ValueError(f"{what} is {values}, but {count - 1} or {count} numbers are needed")
    return items if len(items) == count else (first, *items)


def _sizes(values: Any, count: int, what: str) -> tuple[Any, ...]:
    sizes = _with_leading(values, count, what)
    if not all(isinstance(size, int) and abs(size) < 2**62 for size in sizes):
        raise ValueError(f"{what} is {values}, but whole numbers are needed")
    return sizes


def angle_list(angles: ArrayLike) -> list[float]:
    array = np.asarray(to_numpy(angles), float)
    if array.ndim != 1:
        raise ValueError(f"the shape of the angles is {array.shape}, but one for each view is needed")
    return list(array.tolist())


class Geometry:
    """The voxels of a volume, and four vectors for each view. It never changes: its methods return new ones."""

    def __init__(self, core: _core.Geometry) -> None:
        self._core = core

    @staticmethod
    def parallel(
        angles: ArrayLike,
        detector_shape: int | Sequence[int],
        *,
        center: float | None = None,
        pixel_size: float = 1.0,
        volume_shape: Sequence[int] | None = None,
        voxel_size: float | Sequence[float] | None = None,
    ) -> "Geometry":
        """In the view at angle a, a point falls on column `center + x cos(a) - y sin(a)`.

        `detector_shape` is (rows, columns), or the columns of one row. The center is the column of the axis, by
        default the middle. A slice is as wide as the detector, with a voxel for each pixel.
        """
        rows, columns = _sizes(detector_shape, 2, "detector_shape")
        usual = Geometry(_core.Geometry.parallel(angle_list(angles), rows, columns, pixel_size, center))
        return usual.with_volume(volume_shape, voxel_size)

    @staticmethod
    def from_vectors(vectors: ArrayLike, detector_shape: int | Sequence[int]) -> "Geometry":
        """From rows as `vectors` has them. Rays and columns must be level, and all views must share their rows."""
        array = np.ascontiguousarray(to_numpy(vectors), float)
        if array.ndim != 2 or array.shape[1] != 12:
            raise ValueError(f"the shape of the vectors is {array.shape}, but (views, 12) is needed")
        return Geometry(_core.Geometry.from_vectors(array, *_sizes(detector_shape, 2, "detector_shape")))

    @staticmethod
    def from_astra(volume: dict[str, Any], projections: dict[str, Any]) -> "Geometry":
        """From ASTRA's two dictionaries, in either order. Its 3-D projections are (row, view, column): swap those axes."""
        return _rebuild(*_astra.read(volume, projections))

    def to_astra(self, ndim: int = 3) -> tuple[dict[str, Any], dict[str, Any]]:
        """ASTRA's volume and projection geometry, for its 3-D code or, of one slice, its 2-D code."""
        return _astra.write(ndim, *self._fields())

    @property
    def projection_shape(self) -> tuple[int, int, int]:
        return self._core.projection_shape

    @property
    def detector_shape(self) -> tuple[int, int]:
        return self.projection_shape[1:]

    @property
    def volume_shape(self) -> tuple[int, int, int]:
        return self._core.volume_shape

    @property
    def voxel_size(self) -> Triple:
        """(z, y, x)"""
        return self._core.voxel_size

    @property
    def origin(self) -> Triple:
        """The centre of the first voxel, as (z, y, x)."""
        return self._core.origin

    @property
    def pixel_size(self) -> float:
        return self._core.pixel_size

    @property
    def center(self) -> float:
        """The column of the axis in the first view."""
        return round(self._core.center, 9)

    @property
    def angles(self) -> NDArray[np.float64]:
        """From the rays' directions, so between 0 and a full turn."""
        return np.mod(self._core.angles() + 1e-12, 2 * np.pi) - 1e-12

    @property
    def vectors(self) -> NDArray[np.float64]:
        """For each view, (x, y, z) of the ray, the first pixel's centre, the step to the next column and to the next row."""
        return np.reshape(self._core.vectors(), (-1, 12))

    def with_volume(
        self,
        shape: Sequence[int] | None = None,
        voxel_size: float | Sequence[float] | None = None,
        origin: Sequence[float] | None = None,
    ) -> "Geometry":
        """Other voxels, by default round the same middle and, without a shape, over the same extent."""
        old_shape, old_voxel = np.array(self.volume_shape), np.array(self.voxel_size)
        voxel = old_voxel
        if voxel_size is not None:
            sides = (
                np.broadcast_to(voxel_size, 3 if old_shape[0] > 1 else 2)
                if np.ndim(voxel_size) == 0
                else voxel_size
            )
            voxel = np.array(_with_leading(sides, 3, "voxel_size", old_voxel[0]), float)
            if not (voxel > 0).all():
                raise ValueError(f"voxel_size is {voxel_size}, but it must be positive")
        counts = (
            np.maximum(np.round(old_shape * old_voxel / voxel), 1).astype(int) if shape is None else shape
        )
        sizes = _sizes(counts, 3, "the volume's shape")
        if origin is None:
            origin = list(self.origin + ((old_shape - 1) * old_voxel - (np.array(sizes) - 1) * voxel) / 2)
        return Geometry(
            self._core.with_volume(sizes, tuple(voxel), _with_leading(origin, 3, "origin", self.origin[0]))
        )

    def take_views(self, views: ArrayLike | slice) -> "Geometry":
        """By any NumPy index."""
        index: Any = views
        return Geometry(
            self._core.take_views(np.atleast_1d(np.arange(self.projection_shape[0])[index]).tolist())
        )

    def crop(self, rows: slice = slice(None), columns: slice = slice(None)) -> "Geometry":
        """A part of the detector. The volume stays."""
        return Geometry(
            self._core.crop(rows.indices(self.detector_shape[0]), columns.indices(self.detector_shape[1]))
        )

    def bin(self, factor: int) -> "Geometry":
        """Larger pixels. The volume stays."""
        return Geometry(self._core.bin(min(factor, self.detector_shape[0]), factor))

    def _fields(self) -> tuple[Any, ...]:
        return self.vectors, self.detector_shape, self.volume_shape, self.voxel_size, self.origin

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._fields()

    def __repr__(self) -> str:
        views, rows, columns = self.projection_shape
        volume, voxel = (
            " x ".join(f"{n:g}" for n in triple) for triple in (self.volume_shape, self.voxel_size)
        )
        return (
            f"<Geometry: parallel, {views} views of {rows} x {columns} pixels of {self.pixel_size:g}, "
            f"center {self.center:g}; {volume} voxels of {voxel}>"
        )


def _rebuild(vectors: Any, detector: Any, shape: Any, voxel: Any, origin: Any) -> Geometry:
    return Geometry.from_vectors(vectors, detector).with_volume(shape, voxel, origin)


def _draw(
    geometry: Geometry, kind: str, radius: float | None, seed: int, projected: bool
) -> NDArray[np.float32]:
    out = np.empty(geometry.projection_shape if projected else geometry.volume_shape, np.float32)
    if radius is None:
        radius = 0.45 * min(np.multiply(geometry.volume_shape, geometry.voxel_size)[1:])
    geometry._core.draw_phantom(kind, radius, seed, projected, out)
    return out


def phantom(
    geometry: Geometry, kind: str = "shepp-logan", *, radius: float | None = None, seed: int = 0
) -> NDArray[np.float32]:
    """The volume of "shepp-logan", "inserts", "spheres" or "cylinder". By default it fills 90% of a slice."""
    return _draw(geometry, kind, radius, seed, projected=False)


def phantom_projections(
    geometry: Geometry, kind: str = "shepp-logan", *, radius: float | None = None, seed: int = 0
) -> NDArray[np.float32]:
    """The exact line integrals of that phantom."""
    return _draw(geometry, kind, radius, seed, projected=True)
