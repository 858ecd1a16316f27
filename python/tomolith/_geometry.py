"""Where the rays and the voxels are."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _astra, _core
from ._arrays import to_numpy
from ._options import PathLike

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


class Scanner(TypedDict, total=False):
    """What any scanner may have. Lengths are millimetres and angles radians, with the signs of docs/cone-beam.md."""

    center: float | None  # The column of the axis, by default the middle.
    center_row: float | None  # The row that is level with the source, by default the middle.
    pixel_height: float | None
    detector_roll: float | None
    detector_pitch: float | None
    detector_yaw: float | None
    volume_shape: Sequence[int] | None
    voxel_size: float | Sequence[float] | None


def _orbit(angles: ArrayLike, detector_shape: Any, more: Scanner, **given: float | None) -> "Geometry":
    if unknown := sorted(set(more) - set(Scanner.__annotations__)):
        raise TypeError(
            f"there is no keyword '{unknown[0]}'; a geometry also takes {', '.join(Scanner.__annotations__)}"
        )
    fields: dict[str, Any] = {**given, **more}
    volume = fields.pop("volume_shape", None), fields.pop("voxel_size", None)
    numbers = {name: float(value) for name, value in fields.items() if value is not None}
    if "source_axis_distance" in numbers and "pixel_size" not in numbers:
        raise ValueError("a cone beam needs pixel_size, that of the detector, in the unit of its distances")
    rows, columns = _sizes(detector_shape, 2, "detector_shape")
    rays = _core.Geometry.from_orbit(angle_list(angles), rows, columns, numbers)
    return Geometry(rays.with_default_volume()).with_volume(*volume)


class Geometry:
    """The voxels of a volume, and four vectors for each view. It never changes: its methods return new ones."""

    def __init__(self, core: _core.Geometry) -> None:
        self._core = core

    @staticmethod
    def parallel(
        angles: ArrayLike,
        detector_shape: int | Sequence[int],
        *,
        pixel_size: float = 1.0,
        **more: Unpack[Scanner],
    ) -> "Geometry":
        """In the view at angle a, a point falls on column `center + x cos(a) - y sin(a)`.

        `detector_shape` is (rows, columns), or the columns of one row. `center` is the column of the axis, by default
        the middle. Without `volume_shape` or `voxel_size`, a slice is as wide as the detector, with a voxel for each
        pixel. All factories also take `center_row`, `pixel_height`, `detector_roll`, `detector_pitch` and `detector_yaw`.
        """
        return _orbit(angles, detector_shape, more, pixel_size=pixel_size)

    @staticmethod
    def cone(
        angles: ArrayLike,
        detector_shape: int | Sequence[int],
        *,
        source_axis_distance: float,
        source_detector_distance: float,
        pixel_size: float | None = None,
        **more: Unpack[Scanner],
    ) -> "Geometry":
        """Cone beam or, with one row, fan beam. The source is at `source_axis_distance * (sin a, cos a)` in (x, y).

        `pixel_size` is the detector's, and is needed. By default a voxel is that divided by the magnification.
        """
        if source_axis_distance is None and source_detector_distance is None:
            raise ValueError(
                "a cone beam needs source_axis_distance and source_detector_distance, but both are None"
            )
        return _orbit(
            angles,
            detector_shape,
            more,
            source_axis_distance=source_axis_distance,
            source_detector_distance=source_detector_distance,
            pixel_size=pixel_size,
        )

    fan = cone

    @staticmethod
    def helical(
        angles: ArrayLike,
        detector_shape: int | Sequence[int],
        *,
        helical_pitch: float,
        source_axis_distance: float | None = None,
        source_detector_distance: float | None = None,
        pixel_size: float | None = None,
        **more: Unpack[Scanner],
    ) -> "Geometry":
        """Source and detector move along z by `helical_pitch` in each turn, and pass 0 at the middle angle.

        Without the distances the beam is parallel. By default the volume is as long as their way.
        """
        return _orbit(
            angles,
            detector_shape,
            more,
            helical_pitch=helical_pitch,
            source_axis_distance=source_axis_distance,
            source_detector_distance=source_detector_distance,
            pixel_size=pixel_size,
        )

    @staticmethod
    def laminography(
        angles: ArrayLike,
        detector_shape: int | Sequence[int],
        *,
        lamino_angle: float,
        source_axis_distance: float | None = None,
        source_detector_distance: float | None = None,
        pixel_size: float | None = None,
        **more: Unpack[Scanner],
    ) -> "Geometry":
        """The beam runs towards smaller z by `lamino_angle`, so 0 is tomography. Without the distances it is parallel."""
        return _orbit(
            angles,
            detector_shape,
            more,
            lamino_angle=lamino_angle,
            source_axis_distance=source_axis_distance,
            source_detector_distance=source_detector_distance,
            pixel_size=pixel_size,
        )

    @staticmethod
    def from_vectors(
        vectors: ArrayLike,
        detector_shape: int | Sequence[int],
        *,
        cone: bool = False,
        volume_shape: Sequence[int] | None = None,
        voxel_size: float | Sequence[float] | None = None,
    ) -> "Geometry":
        """Free poses, from rows as `vectors` has them. With `cone`, each starts with its source and not its ray.

        Given both `volume_shape` and `voxel_size`, the volume lies round the origin.
        """
        array = np.asarray(to_numpy(vectors), float)
        if array.ndim != 2 or array.shape[1] != 12:
            raise ValueError(f"the shape of the vectors is {array.shape}, but (views, 12) is needed")
        rays = _rays(_poses(array, cone), detector_shape)
        if volume_shape is not None and voxel_size is not None:
            sides = (voxel_size,) * 3 if np.ndim(voxel_size) == 0 else voxel_size
            return Geometry(rays).with_volume(volume_shape, np.asarray(sides).tolist())
        return Geometry(rays.with_default_volume()).with_volume(volume_shape, voxel_size)

    @staticmethod
    def load(path: PathLike) -> "Geometry":
        """From the JSON file that `save` writes and `--geometry` takes."""
        return Geometry(_core.Geometry.load(path))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        self._core.save(path, overwrite)

    def plot(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Draws the sources, the first view and the volume as a PNG."""
        self._core.plot(path, overwrite)

    @staticmethod
    def from_astra(volume: dict[str, Any], projections: dict[str, Any]) -> "Geometry":
        """From ASTRA's two dictionaries, in either order. Its 3-D projections are (row, view, column): swap those axes."""
        vectors, is_cone, *rest = _astra.read(volume, projections)
        return _checked(_rebuild(_poses(vectors, is_cone), *rest)._core)

    def to_astra(self, ndim: int = 3) -> tuple[dict[str, Any], dict[str, Any]]:
        """ASTRA's volume and projection geometry, for its 3-D code or, of one slice, its 2-D code."""
        return _astra.write(ndim, self.vectors, self.is_cone, *self._fields()[1:])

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
    def is_cone(self) -> bool:
        return self._core.is_cone

    @property
    def magnification(self) -> float:
        """At the axis, in the first view."""
        return self._core.magnification

    @property
    def center_row(self) -> float:
        """The row on which the first view's central ray falls."""
        return round(self._core.center_row, 9)

    @property
    def pixel_size(self) -> float:
        return self._core.pixel_size

    @property
    def center(self) -> float:
        """The column of the axis in the first view."""
        return round(self._core.center, 9)

    @property
    def angles(self) -> NDArray[np.float64]:
        """From the sources' places or the rays' directions, so between 0 and a full turn."""
        return np.mod(self._core.angles() + 1e-12, 2 * np.pi) - 1e-12

    @property
    def vectors(self) -> NDArray[np.float64]:
        """For each view, (x, y, z) of the source or else the ray, the first pixel's centre, and the steps to the next column and row."""
        poses = self._fields()[0]
        return np.hstack([poses[:, 12:], poses[:, 3:12]]) if self.is_cone else np.array(poses)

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
        return _checked(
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
        poses = np.reshape(self._core.poses(), (self.projection_shape[0], -1))
        return poses, self.detector_shape, self.volume_shape, self.voxel_size, self.origin

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._fields()

    def __repr__(self) -> str:
        views, rows, columns = self.projection_shape
        volume, voxel = (
            " x ".join(f"{n:g}" for n in triple) for triple in (self.volume_shape, self.voxel_size)
        )
        return (
            f"<Geometry: {'cone' if self.is_cone else 'parallel'}, {views} views of {rows} x {columns} pixels of {self.pixel_size:g}, "
            f"center {self.center:g}; {volume} voxels of {voxel}>"
        )


def _checked(core: _core.Geometry) -> Geometry:
    if not core.is_level_parallel:
        core.check()
    return Geometry(core)


def _poses(vectors: Any, is_cone: bool) -> Any:
    """The library keeps a cone's source after the four vectors, and aims a ray of 0 at the detector."""
    return np.hstack([0 * vectors[:, :3], vectors[:, 3:], vectors[:, :3]]) if is_cone else vectors


def _rays(poses: Any, detector_shape: Any) -> _core.Geometry:
    return _core.Geometry.from_poses(
        np.ascontiguousarray(poses), *_sizes(detector_shape, 2, "detector_shape")
    )


def _rebuild(poses: Any, detector: Any, shape: Any, voxel: Any, origin: Any) -> Geometry:
    sizes = _sizes(shape, 3, "the volume's shape")
    return Geometry(_rays(poses, detector).with_volume(sizes, tuple(voxel), tuple(origin)))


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
