# Written by scripts/write_stubs.py.
from collections.abc import Iterable
from typing import Any, TypedDict

from ._options import PathLike, Span

class Scan(TypedDict, total=False):
    dataset: str | None
    flats: Any
    darks: Any
    values: str | None
    angles: Any
    arc: float | None
    endpoint: bool | None
    pixel_size: float | str | None

class Device(TypedDict, total=False):
    device: str | None
    threads: int | None

class Projector(TypedDict, total=False):
    precision: str | None
    device: str | None
    threads: int | None

class Fbp(TypedDict, total=False):
    filter: str | None
    cutoff: float | None
    precision: str | None
    no_mask: bool | None
    device: str | None
    threads: int | None

class Sart(TypedDict, total=False):
    iterations: int | None
    subsets: int | None
    relaxation: float | None
    nonneg: bool | None

class Recon(Scan, total=False):
    invert: bool | None
    center: float | str | None
    reverse: bool | None
    flip_columns: bool | None
    average_turns: bool | None
    views: Span | None
    exclude_views: Iterable[Span] | str | None
    rows: Span | None
    columns: Span | None
    bin: int | None
    method: str | None
    filter: str | None
    cutoff: float | None
    precision: str | None
    no_mask: bool | None
    iterations: int | None
    subsets: int | None
    relaxation: float | None
    nonneg: bool | None
    size: int | None
    roi: Iterable[Span] | str | None
    voxel_size: float | tuple[float, float, float] | str | None
    device: str | None
    threads: int | None
    memory: int | str | None

class Selection(Scan, total=False):
    views: Span | None
    exclude_views: Iterable[Span] | str | None
    rows: Span | None
    columns: Span | None
    bin: int | None
    device: str | None
    threads: int | None
    memory: int | str | None

class Preview(Scan, total=False):
    slices: int | None
    sweep: str | None
    range: tuple[float, float] | str | None
    invert: bool | None
    center: float | str | None
    reverse: bool | None
    flip_columns: bool | None
    average_turns: bool | None
    views: Span | None
    exclude_views: Iterable[Span] | str | None
    rows: Span | None
    columns: Span | None
    bin: int | None
    method: str | None
    filter: str | None
    cutoff: float | None
    precision: str | None
    no_mask: bool | None
    iterations: int | None
    subsets: int | None
    relaxation: float | None
    nonneg: bool | None
    size: int | None
    roi: Iterable[Span] | str | None
    voxel_size: float | tuple[float, float, float] | str | None
    device: str | None
    threads: int | None
    memory: int | str | None

class Simulate(TypedDict, total=False):
    phantom: str | None
    radius: float | None
    truth: PathLike | None
    columns: int | None
    rows: int | None
    pixel_size: float | str | None
    views: int | None
    arc: float | None
    endpoint: bool | None
    angles: PathLike | None
    center: float | None
    values: str | None
    photons: float | None
    stripes: float | None
    shifts: float | None
    seed: int | None
    device: str | None
    threads: int | None
    memory: int | str | None

class Project(TypedDict, total=False):
    columns: int | None
    voxel_size: float | str | None
    pixel_size: float | str | None
    views: int | None
    arc: float | None
    endpoint: bool | None
    angles: PathLike | None
    center: float | None
    precision: str | None
    device: str | None
    threads: int | None
    memory: int | str | None
