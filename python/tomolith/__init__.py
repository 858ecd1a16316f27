"""Tomographic reconstruction on CUDA, OpenCL or the CPU.

Projections are (view, row, column) and volumes (z, y, x). Angles are radians and lengths millimetres.
"""

from . import _core
from ._alignment import Alignment
from ._batches import BatchItem, options_that_made, reconstruct_batch
from ._commands import convert, preview, project_file, simulate
from ._corners import Corners, susan, susan_response
from ._corrections import correct_drift, correct_hardening, paganin, remove_rings, remove_zingers, undistort
from ._correlate import AlignedImages, Correlator, Matches, align_images, correlate
from ._devices import DeviceInfo, devices, release_memory
from ._files import Stack, open_stack, read, write
from ._geometry import Geometry, phantom, phantom_projections
from ._matrices import Callbacks, Matrix
from ._operators import Fbp, Fourier, LinearMap, Projector, fbp, fourier, pad_views
from ._pipelines import Function, Pipeline, TaskInfo, run, tasks
from ._remote import RemoteJob
from ._scan import Center, Scan, align, correct, find_center, open_scan, reconstruct
from ._solvers import Result, asd_pocs, cgls, mlem, sart, tv, tval3
from ._ultrasound import PathResult, ultrasound
from ._warp import WarpResult, arap_warp

__version__: str = _core.version
__all__ = [
    "AlignedImages",
    "Alignment",
    "BatchItem",
    "Callbacks",
    "Center",
    "Corners",
    "Correlator",
    "DeviceInfo",
    "Fbp",
    "Fourier",
    "Function",
    "Geometry",
    "LinearMap",
    "Matches",
    "Matrix",
    "PathResult",
    "Pipeline",
    "Projector",
    "RemoteJob",
    "Result",
    "Scan",
    "Stack",
    "TaskInfo",
    "WarpResult",
    "align",
    "align_images",
    "arap_warp",
    "asd_pocs",
    "cgls",
    "convert",
    "correct",
    "correct_drift",
    "correct_hardening",
    "correlate",
    "devices",
    "fbp",
    "find_center",
    "fourier",
    "mlem",
    "open_scan",
    "open_stack",
    "options_that_made",
    "pad_views",
    "paganin",
    "phantom",
    "phantom_projections",
    "preview",
    "project_file",
    "read",
    "reconstruct",
    "reconstruct_batch",
    "release_memory",
    "remove_rings",
    "remove_zingers",
    "run",
    "sart",
    "simulate",
    "susan",
    "susan_response",
    "tasks",
    "tv",
    "tval3",
    "ultrasound",
    "undistort",
    "write",
]
