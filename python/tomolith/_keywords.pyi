# Written by scripts/write_stubs.py.
from collections.abc import Iterable
from typing import Any, TypedDict

from ._options import PathLike, Span

class Memory(TypedDict, total=False):
    device: str | None
    threads: int | None
    memory: int | str | None
    scratch: PathLike | None

class Scan(TypedDict, total=False):
    dataset: str | None
    flats: Any
    darks: Any
    values: str | None
    raw_shape: Iterable[int] | str | None
    raw_type: str | None
    raw_offset: int | None
    raw_big_endian: bool | None
    angles: Any
    mdoc: PathLike | None
    arc: float | None
    endpoint: bool | None
    pixel_size: float | str | None
    axis_angle: float | None
    geometry: PathLike | None
    source_axis_distance: float | str | None
    source_detector_distance: float | str | None
    center_row: float | None
    pixel_height: float | str | None
    detector_roll: float | None
    detector_pitch: float | None
    detector_yaw: float | None
    lamino_angle: float | None
    helical_pitch: float | str | None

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
    zingers: bool | None
    zinger_threshold: float | None
    zinger_size: int | None
    flat_mode: str | None
    drift_region: Span | Iterable[Span] | None
    distortion: PathLike | Iterable[float] | None
    rings: str | None
    ring_size: int | None
    phase: str | None
    delta_beta: float | None
    energy: float | None
    propagation_distance: float | str | None
    beam_hardening: Iterable[float] | str | None
    alignment: Any
    align: str | None
    view_rotation: bool | None
    fixed_axis: bool | None
    mesh_spacing: int | None
    thickness: int | None
    angle_offset: float | None
    x_tilt: float | None
    dose_per_view: float | str | None
    orientation: str | None
    method: str | None
    filter: str | None
    cutoff: float | None
    precision: str | None
    padding: float | None
    no_mask: bool | None
    iterations: int | None
    subsets: int | None
    relaxation: float | None
    nonneg: bool | None
    tolerance: float | None
    tv_weight: float | None
    tv_norm: str | None
    lower: float | None
    upper: float | None
    tv_steps: int | None
    damping: float | None
    relaxation_reduction: float | None
    alpha: float | None
    alpha_reduction: float | None
    r_max: float | None
    residual_tolerance: float | None
    tv_smoothing: float | None
    model: str | None
    mu: float | None
    mu0: float | None
    beta: float | None
    beta0: float | None
    rounds: int | None
    inner_tolerance: float | None
    periodic: bool | None
    real_result: bool | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None
    statistical_weights: bool | None
    start: PathLike | None
    plot: PathLike | None
    support: PathLike | None
    invert_mask: bool | None
    truth: PathLike | None
    size: int | None
    roi: Iterable[Span] | str | None
    voxel_size: float | tuple[float, float, float] | str | None
    device: str | None
    threads: int | None
    memory: int | str | None
    scratch: PathLike | None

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
    padding: float | None
    no_mask: bool | None
    device: str | None
    threads: int | None

class Padding(TypedDict, total=False):
    padding: float | None

class Sart(Memory, total=False):
    iterations: int | None
    subsets: int | None
    relaxation: float | None
    nonneg: bool | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None

class Cgls(Memory, total=False):
    iterations: int | None
    tolerance: float | None
    damping: float | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None

class Mlem(Memory, total=False):
    iterations: int | None
    subsets: int | None
    nonneg: bool | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None

class AsdPocs(Memory, total=False):
    iterations: int | None
    tolerance: float | None
    subsets: int | None
    relaxation: float | None
    relaxation_reduction: float | None
    tv_steps: int | None
    alpha: float | None
    alpha_reduction: float | None
    r_max: float | None
    residual_tolerance: float | None
    tv_smoothing: float | None
    nonneg: bool | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None

class Tval3(Memory, total=False):
    iterations: int | None
    tolerance: float | None
    nonneg: bool | None
    tv_norm: str | None
    model: str | None
    mu: float | None
    mu0: float | None
    beta: float | None
    beta0: float | None
    rounds: int | None
    inner_tolerance: float | None
    periodic: bool | None
    real_result: bool | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None

class Tv(Memory, total=False):
    iterations: int | None
    tolerance: float | None
    tv_weight: float | None
    tv_norm: str | None
    nonneg: bool | None
    lower: float | None
    upper: float | None
    tv_steps: int | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None

class Ultrasound(TypedDict, total=False):
    measured: str | None
    length_unit: float | str | None
    time_unit: float | None
    background: float | None
    voxel_size: float | str | None
    precision: str | None
    shape: Iterable[int] | str | None
    method: str | None
    iterations: int | None
    subsets: int | None
    relaxation: float | None
    nonneg: bool | None
    tolerance: float | None
    tv_weight: float | None
    tv_norm: str | None
    lower: float | None
    upper: float | None
    tv_steps: int | None
    damping: float | None
    relaxation_reduction: float | None
    alpha: float | None
    alpha_reduction: float | None
    r_max: float | None
    residual_tolerance: float | None
    tv_smoothing: float | None
    model: str | None
    mu: float | None
    mu0: float | None
    beta: float | None
    beta0: float | None
    rounds: int | None
    inner_tolerance: float | None
    periodic: bool | None
    real_result: bool | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None
    start: PathLike | None
    plot: PathLike | None
    support: PathLike | None
    invert_mask: bool | None
    truth: PathLike | None
    weights: PathLike | None
    device: str | None
    threads: int | None
    memory: int | str | None

class Matrix(TypedDict, total=False):
    order: str | None
    device: str | None
    threads: int | None

class Align(Scan, total=False):
    align: str | None
    view_rotation: bool | None
    fixed_axis: bool | None
    mesh_spacing: int | None
    thickness: int | None
    center: float | str | None
    views: Span | None
    exclude_views: Iterable[Span] | str | None
    rows: Span | None
    columns: Span | None
    bin: int | None
    aligned_stack: PathLike | None
    plot: PathLike | None
    xf: PathLike | None
    tlt: PathLike | None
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

class Convert(Scan, total=False):
    views: Span | None
    exclude_views: Iterable[Span] | str | None
    rows: Span | None
    columns: Span | None
    bin: int | None
    device: str | None
    threads: int | None
    memory: int | str | None
    dtype: str | None
    range: tuple[float, float] | str | None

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
    zingers: bool | None
    zinger_threshold: float | None
    zinger_size: int | None
    flat_mode: str | None
    drift_region: Span | Iterable[Span] | None
    distortion: PathLike | Iterable[float] | None
    rings: str | None
    ring_size: int | None
    phase: str | None
    delta_beta: float | None
    energy: float | None
    propagation_distance: float | str | None
    beam_hardening: Iterable[float] | str | None
    alignment: PathLike | None
    align: str | None
    view_rotation: bool | None
    fixed_axis: bool | None
    mesh_spacing: int | None
    thickness: int | None
    angle_offset: float | None
    x_tilt: float | None
    dose_per_view: float | str | None
    orientation: str | None
    method: str | None
    filter: str | None
    cutoff: float | None
    precision: str | None
    padding: float | None
    no_mask: bool | None
    iterations: int | None
    subsets: int | None
    relaxation: float | None
    nonneg: bool | None
    tolerance: float | None
    tv_weight: float | None
    tv_norm: str | None
    lower: float | None
    upper: float | None
    tv_steps: int | None
    damping: float | None
    relaxation_reduction: float | None
    alpha: float | None
    alpha_reduction: float | None
    r_max: float | None
    residual_tolerance: float | None
    tv_smoothing: float | None
    model: str | None
    mu: float | None
    mu0: float | None
    beta: float | None
    beta0: float | None
    rounds: int | None
    inner_tolerance: float | None
    periodic: bool | None
    real_result: bool | None
    checkpoint: PathLike | None
    checkpoint_interval: float | None
    statistical_weights: bool | None
    start: PathLike | None
    plot: PathLike | None
    support: PathLike | None
    invert_mask: bool | None
    truth: PathLike | None
    size: int | None
    roi: Iterable[Span] | str | None
    voxel_size: float | tuple[float, float, float] | str | None
    device: str | None
    threads: int | None
    memory: int | str | None
    scratch: PathLike | None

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
    geometry: PathLike | None
    source_axis_distance: float | str | None
    source_detector_distance: float | str | None
    center_row: float | None
    pixel_height: float | str | None
    detector_roll: float | None
    detector_pitch: float | None
    detector_yaw: float | None
    lamino_angle: float | None
    helical_pitch: float | str | None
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
    rows: int | None
    voxel_size: float | str | None
    pixel_size: float | str | None
    views: int | None
    arc: float | None
    endpoint: bool | None
    angles: PathLike | None
    center: float | None
    geometry: PathLike | None
    source_axis_distance: float | str | None
    source_detector_distance: float | str | None
    center_row: float | None
    pixel_height: float | str | None
    detector_roll: float | None
    detector_pitch: float | None
    detector_yaw: float | None
    lamino_angle: float | None
    helical_pitch: float | str | None
    precision: str | None
    device: str | None
    threads: int | None
    memory: int | str | None

class Run(TypedDict, total=False):
    trace: PathLike | None
    device: str | None
    threads: int | None
    memory: int | str | None
    scratch: PathLike | None

class Page(Recon, total=False):
    dtype: str | None
    range: tuple[float, float] | str | None
    report: PathLike | None

class Batch(Recon, total=False):
    dtype: str | None
    range: tuple[float, float] | str | None
    report: PathLike | None
    share_center: bool | None
    share_range: bool | None

class RemoveZingers(TypedDict, total=False):
    zinger_threshold: float | None
    zinger_size: int | None
    device: str | None
    threads: int | None

class CorrectDrift(TypedDict, total=False):
    drift_region: Span | Iterable[Span] | None
    device: str | None
    threads: int | None

class Undistort(TypedDict, total=False):
    distortion: PathLike | Iterable[float] | None
    device: str | None
    threads: int | None

class RemoveRings(TypedDict, total=False):
    rings: str | None
    ring_size: int | None
    center: float | None
    device: str | None
    threads: int | None

class Paganin(TypedDict, total=False):
    delta_beta: float | None
    energy: float | None
    propagation_distance: float | str | None
    pixel_size: float | str | None
    magnification: float | None
    device: str | None
    threads: int | None

class CorrectHardening(TypedDict, total=False):
    beam_hardening: Iterable[float] | str | None
    device: str | None
    threads: int | None

class Correlate(TypedDict, total=False):
    device: str | None
    threads: int | None
    memory: int | str | None

class AlignImages(TypedDict, total=False):
    motion: str | None
    max_shift: float | None
    max_angle: float | None
    fill: float | None
    device: str | None
    threads: int | None
    memory: int | str | None

class Susan(TypedDict, total=False):
    radius: int | None
    threshold: float | None
    geometric_threshold: float | None
    edge: int | None
    cell: int | None
    min_distance: float | None
    max_corners: int | None
    max_fraction: float | None
    device: str | None
    threads: int | None
    memory: int | str | None

class SusanResponse(TypedDict, total=False):
    radius: int | None
    threshold: float | None
    geometric_threshold: float | None
    edge: int | None
    device: str | None
    threads: int | None

class Warp(TypedDict, total=False):
    invert_mask: bool | None
    spacing: int | None
    fill: float | None
    fit_weight: float | None
    rigidity_weight: float | None
    method: str | None
    iterations: int | None
    cg_iterations: int | None
    tolerance: float | None
    device: str | None
    threads: int | None
