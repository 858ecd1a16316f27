"""Many scans with the same options, and the options of a finished volume."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

from . import _core
from ._options import PathLike, as_text, take, takes
from ._scan import recon_options, scan_options
from ._watcher import Watcher

if TYPE_CHECKING:
    from . import _keywords


class BatchItem(NamedTuple):
    scan: Path
    output: Path
    status: Literal["made", "kept", "failed"]
    error: str
    center: float | None


@takes("scan", "recon", "batch")
def reconstruct_batch(
    scans: Iterable[PathLike],
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[_keywords.Batch],
) -> list[BatchItem]:
    """Reconstructs each scan into `output`, in which "{name}" stands for its name, as `tomolith recon` does.

    An output that the same options have made already is kept. A scan that fails gives a warning and spares the others.
    """
    if isinstance(scans, str):
        raise TypeError("scans is one name; give a list of them, such as sorted(Path().glob('*.h5'))")
    rest: dict[str, Any] = dict(options)
    opening, own = scan_options(take("scan", rest)), as_text("batch", take("batch", rest))
    with Watcher("batch", progress) as watcher:
        rows = _core.reconstruct_batch(
            list(scans), opening, recon_options(rest), own, output, overwrite, watcher
        )
    items = [BatchItem(*row) for row in rows]
    for item in items:
        if item.error:
            warnings.warn(f"{item.scan} failed: {item.error}", stacklevel=2)
    return [item._replace(center=None) if item.error else item for item in items]


def options_that_made(volume: PathLike) -> dict[str, Any]:
    """The keywords with which `reconstruct` makes this volume again from its scan."""
    return {name.replace("-", "_"): text for name, text in _core.options_that_made(volume)}
