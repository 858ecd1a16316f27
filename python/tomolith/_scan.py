"""From a scan to a volume."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._alignment import Alignment, take_alignment
from ._arrays import Array
from ._devices import open_device
from ._files import Stack, as_stack, open_stack
from ._geometry import Geometry, angle_list
from ._options import PathLike, as_text, take, takes
from ._pipelines import Drained
from ._watcher import Callback, Watcher

if TYPE_CHECKING:
    from . import _keywords


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def recon_options(options: dict[str, Any]) -> _core.ReconOptions:
    alignment = take_alignment(options)
    return _core.ReconOptions(as_text("recon", options), alignment)


def scan_options(options: dict[str, Any]) -> _core.ScanOptions:
    arrays = {
        name: options.pop(name)
        for name in ("flats", "darks", "angles")
        if options.get(name) is not None and not _is_path(options[name])
    }
    angles = angle_list(arrays.pop("angles")) if "angles" in arrays else []
    flats, darks = (as_stack(arrays[name]) if name in arrays else None for name in ("flats", "darks"))
    return _core.ScanOptions(flats, darks, as_text("scan", options), angles)


class Scan:
    """Projections with their flats, darks and angles, as `open_scan` gives them. Nothing is read until it is used."""

    def __init__(self, core: _core.Scan) -> None:
        self._core = core
        self.projections = Stack(core.projections)
        self.flats, self.darks = (frames and Stack(frames) for frames in (core.flats, core.darks))
        self.angles: NDArray[np.float64] | None = core.metadata["angles"]
        self.pixel_size: float | None = core.metadata["pixel_size"]

    @functools.cached_property
    def geometry(self) -> Geometry:
        """As `reconstruct` has it by default, so the first use may search for the axis."""
        with Watcher("center", progress=False) as watcher:
            return Geometry(
                _core.ReconPlan(self._core, recon_options({"average_turns": True}), watcher).geometry
            )

    def __repr__(self) -> str:
        facts = [f"{' x '.join(map(str, self.projections.shape))} {self.projections.dtype}"]
        facts += [
            f"{len(frames) if frames else 'no'} {name}"
            for name, frames in (("flats", self.flats), ("darks", self.darks))
        ]
        if self.angles is None:
            facts.append("no angles")
        else:
            facts.append(f"{np.degrees(self.angles.min()):g} to {np.degrees(self.angles.max()):g} degrees")
        if self.pixel_size:
            facts.append(f"pixels of {self.pixel_size:g} mm")
        return f"<Scan: {', '.join(facts)}>"


@takes("scan")
def open_scan(source: PathLike | Array, **options: Unpack[_keywords.Scan]) -> Scan:
    """Opens a file, a folder or a pattern, or takes an array (view, row, column) or a sinogram (view, column).

    `flats` and `darks` may be arrays too, and `angles` an array of radians.
    """
    settings = scan_options(dict(options))
    return Scan(
        _core.Scan.open(source, settings) if _is_path(source) else _core.Scan.make(as_stack(source), settings)
    )


def as_scan(source: Scan | PathLike | Array, options: dict[str, Any]) -> _core.Scan:
    """Takes the keywords that open a scan out of `options`."""
    opening = take("scan", options)
    if not isinstance(source, Scan):
        return open_scan(source, **opening)._core
    if given := [name for name, value in opening.items() if value is not None]:
        raise ValueError(f"the scan is open already; give {given[0]} to open_scan")
    return source._core


@takes("scan", "recon", "page")
def reconstruct(
    scan: Scan | PathLike | Array,
    output: PathLike | None = None,
    *,
    remote: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    callback: Callback | None = None,
    **options: Unpack[_keywords.Page],
) -> Any:
    """Corrects a scan, finds its axis and reconstructs it, as `tomolith recon` does.

    Returns a NumPy volume or, given an `output`, streams to that file and returns it as a `Stack`. What was assumed
    goes to the logger "tomolith". A solver calls `callback(iteration, residual)`, for each slab in turn. `remote` is
    the connection file of a daemon to work on.
    """
    rest: dict[str, Any] = dict(options)
    core = as_scan(scan, rest)
    page = as_text("page", take("page", rest))
    if remote is not None and callback:
        raise ValueError("a daemon calls no callback")
    if output is None and page:
        raise ValueError(f"{next(iter(page))} applies only to a volume on disk; give an output")
    with Watcher("reconstruct", progress, callback) as watcher:
        if output is not None:
            _core.reconstruct(core, recon_options(rest), page, output, overwrite, remote or "", watcher)
            return open_stack(output)
        if remote is not None:
            drained = Drained()
            _core.reconstruct_remotely(core, recon_options(rest), remote, drained.allocate, watcher)
            return drained["volume"]
        plan = _core.ReconPlan(core, recon_options(rest), watcher)
        volume = np.empty(plan.shape, np.float32)
        devices = [
            open_device(rest | {"device": name.strip()}) for name in (rest.get("device") or "auto").split(",")
        ]
        try:
            plan.run(devices, volume, overwrite, watcher)
        finally:
            for device in devices:
                device.trim()
        return volume


@takes("scan", "recon")
def correct(
    scan: Scan | PathLike | Array, *, progress: bool = True, **options: Unpack[_keywords.Recon]
) -> tuple[NDArray[np.float32], Geometry]:
    """The line integrals and the geometry that `reconstruct` would use with the same options."""
    rest: dict[str, Any] = dict(options)
    core = as_scan(scan, rest)
    with Watcher("correct", progress) as watcher:
        plan = _core.ReconPlan(core, recon_options(rest), watcher)
        integrals = np.empty(plan.geometry.projection_shape, np.float32)
        plan.correct(open_device(rest), integrals, watcher)
        return integrals, Geometry(plan.geometry)


@takes("scan", "align")
def align(
    scan: Scan | PathLike | Array,
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[_keywords.Align],
) -> Alignment:
    """Finds how each view has moved, as `tomolith align` does. Given an `output`, it also saves and plots that."""
    rest: dict[str, Any] = dict(options)
    core = as_scan(scan, rest)
    with Watcher("align", progress) as watcher:
        return Alignment(_core.align(core, as_text("align", rest), output or "", overwrite, watcher))


class Center(NamedTuple):
    center: float  # The detector column of the axis.
    confidence: float  # From 0 to 1. Below 0.5 the search has failed.


@takes("scan", "selection")
def find_center(scan: Scan | PathLike | Array, **options: Unpack[_keywords.Selection]) -> Center:
    """Finds the rotation axis. An array of line integrals needs `angles` and `values="attenuation"`."""
    rest: dict[str, Any] = dict(options)
    core = as_scan(scan, rest)
    with Watcher("center", progress=False) as watcher:
        return Center(*_core.find_center(core, as_text("selection", rest), watcher))
