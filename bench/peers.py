"""The same jobs in the other packages that are installed. Those of a parallel beam give the seconds for one slice."""

import importlib.util
from collections.abc import Callable

import numpy as np
from machine import seconds_for


def astra_on_cpu(job: str, size: int, views: int) -> float | None:
    """It has one thread and takes one slice at a time. Its "linear" projector is Joseph's."""
    import astra

    if job in ("sart", "fourier"):
        return None
    rays = astra.create_proj_geom("parallel", 1, size, np.arange(views) * np.pi / views)
    projector = astra.OpTomo(astra.create_projector("linear", rays, astra.create_vol_geom(size, size)))
    image, sinogram = (np.random.default_rng(0).random((rows, size), np.float32) for rows in (size, views))
    work: dict[str, Callable[[], object]] = {
        "back": lambda: projector.BP(sinogram),
        "forward": lambda: projector.FP(image),
        "fbp": lambda: projector.reconstruct("FBP", sinogram),
    }
    return seconds_for(work[job], runs=1)


def astra_on_gpu(job: str, slices: int, size: int, views: int) -> float | None:
    """Projections run on PyTorch's GPU arrays, so no transfer is counted. SIRT runs from host to host."""
    import astra
    import torch

    if job in ("fbp", "fourier") or not astra.use_cuda():
        return None
    rays = astra.create_proj_geom("parallel3d", 1, 1, slices, size, np.arange(views) * np.pi / views)
    projector = astra.create_projector("cuda3d", rays, astra.create_vol_geom(size, size, slices))
    volume, data = (torch.rand(slices, rows, size, device="cuda") for rows in (size, views))
    host_data = data.cpu().numpy()
    work: dict[str, Callable[[], object]] = {
        "back": lambda: astra.projector3d.direct_BP(projector, volume, data),
        "forward": lambda: astra.projector3d.direct_FP(projector, volume, data),
        "sart": lambda: astra.OpTomo(projector).reconstruct("SIRT3D_CUDA", host_data, iterations=20),
    }
    return seconds_for(work[job], runs=1, wait=torch.cuda.synchronize) / slices


def tomopy_gridrec(size: int, views: int, threads: int) -> float:
    import tomopy

    data = np.random.default_rng(0).random((views, 4 * threads, size), np.float32)
    angles = np.arange(views) * np.pi / views
    return seconds_for(lambda: tomopy.recon(data, angles, algorithm="gridrec", ncore=threads)) / (4 * threads)


def rtk_fdk(slices: int, size: int, views: int, threads: int) -> float:
    """Seconds for the whole cone of cone.cpp."""
    import itk
    from itk import RTK

    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(threads)
    geometry = RTK.ThreeDCircularProjectionGeometry.New()
    for view in range(views):
        geometry.AddProjection(2.0 * size, 4.0 * size, 360 * view / views)

    def centered(values: np.ndarray, spacing: list[float]) -> object:
        image = itk.image_from_array(values)
        image.SetSpacing(spacing)
        image.SetOrigin(
            [-step * (count - 1) / 2 for step, count in zip(spacing, values.shape[::-1], strict=True)]
        )
        return image

    data = centered(np.random.default_rng(0).random((views, slices, size), np.float32), [2, 2, 1])

    def work() -> None:
        # Its axis is y.
        volume = centered(np.zeros((size, slices, size), np.float32), [1, 1, 1])
        fdk = RTK.FDKConeBeamReconstructionFilter[itk.Image[itk.F, 3]].New()
        fdk.SetInput(0, volume)
        fdk.SetInput(1, data)
        fdk.SetGeometry(geometry)
        fdk.Update()

    return seconds_for(work, runs=1)


def installed(*names: str) -> bool:
    return all(importlib.util.find_spec(name) for name in names)


def time_peers(job: str, on_cpu: bool, slices: int, size: int, views: int, threads: int) -> dict[str, float]:
    """Seconds for the whole job, by peer."""
    per_slice: dict[str, float | None] = {}
    if on_cpu and installed("astra"):
        per_slice["ASTRA"] = astra_on_cpu(job, size, views)
    if on_cpu and job in ("fbp", "fourier") and installed("tomopy"):
        per_slice["TomoPy gridrec"] = tomopy_gridrec(size, views, threads)
    if not on_cpu and installed("astra", "torch"):
        per_slice["ASTRA"] = astra_on_gpu(job, slices, size, views)
    return {name: seconds * slices for name, seconds in per_slice.items() if seconds is not None}
