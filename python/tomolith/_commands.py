"""The commands that go from files to files. Each returns the shape that it wrote, the device and its timings."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Unpack

from . import _core
from ._arrays import Array
from ._files import as_stack, open_stack
from ._options import PathLike, as_text, takes
from ._scan import Scan, as_scan
from ._watcher import Watcher

if TYPE_CHECKING:
    from . import _keywords

Report = dict[str, Any]


@takes("simulate")
def simulate(
    output: PathLike, *, overwrite: bool = False, progress: bool = True, **options: Unpack[_keywords.Simulate]
) -> Report:
    """Writes a scan of an analytic phantom. The report also has its true center and shifts."""
    with Watcher("simulate", progress) as watcher:
        return _core.simulate(as_text("simulate", options), output, overwrite, watcher)


@takes("project")
def project_file(
    volume: PathLike | Array,
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[_keywords.Project],
) -> Report:
    """Writes the line integrals of a volume of any size as a scan."""
    stack = as_stack(open_stack(volume) if isinstance(volume, str | os.PathLike) else volume)
    with Watcher("project", progress) as watcher:
        return _core.project(stack, as_text("project", options), output, overwrite, watcher)


@takes("scan", "preview")
def preview(
    scan: Scan | PathLike | Array,
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[_keywords.Preview],
) -> Report:
    """Draws three orthogonal slices as a PNG, some level ones, or one for each value of a swept option."""
    rest: dict[str, Any] = dict(options)
    core = as_scan(scan, rest)
    with Watcher("preview", progress) as watcher:
        return _core.preview(core, as_text("preview", rest), output, overwrite, watcher)


@takes("scan", "convert")
def convert(
    source: Scan | PathLike | Array,
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[_keywords.Convert],
) -> Report:
    """Copies a stack or a part of it into another format, with its flats and darks where that holds them."""
    rest: dict[str, Any] = dict(options)
    core = as_scan(source, rest)
    with Watcher("convert", progress) as watcher:
        return _core.convert(core, as_text("convert", rest), output, overwrite, watcher)
