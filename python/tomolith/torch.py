"""Projection, back-projection and FBP for PyTorch: batched, and differentiable any number of times."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import torch

from . import _arrays, _operators
from ._geometry import Geometry
from ._operators import LinearMap
from ._options import takes

if TYPE_CHECKING:
    from . import _keywords

__all__ = ["Layer", "apply", "back_project", "fbp", "project"]


def _run_batch(a: LinearMap, x: torch.Tensor) -> torch.Tensor:
    """From (batch, *domain) to (batch, *range). Where it can, a batch becomes more slices, which share their weights."""
    count = len(x)
    if count == 0:
        return x.new_zeros((0, *a.range))
    if not a.geometry._core.rows_are_slices:
        return torch.stack([a(item) for item in x])
    slices = a.geometry.volume_shape[0] * count
    volume = (slices, *a.geometry.volume_shape[1:])
    views, rows, columns = a.geometry.projection_shape
    data = (views, slices, columns)
    library, _ = _arrays.adopt(x)
    if a._takes_volume:
        result: torch.Tensor = a._run(library, x, volume, data, (views, count, rows, columns), None)
        return result.transpose(0, 1).contiguous()
    volumes: torch.Tensor = a._run(library, x.transpose(0, 1), data, volume, (count, *a.range), None)
    return volumes


class _Product(torch.autograd.Function):
    """The derivative of a linear map is itself, and its gradient the adjoint."""

    @staticmethod
    def forward(x: torch.Tensor, a: LinearMap) -> torch.Tensor:
        result = _run_batch(a, x.detach())
        return result.to(torch.float64) if x.dtype == torch.float64 else result

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.a = inputs[1]

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _product(gradients[0], ctx.a.T), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> torch.Tensor:
        return _product(tangents[0], ctx.a)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], *arguments: Any) -> tuple[torch.Tensor, int]:
        return apply(arguments[1], arguments[0].movedim(in_dims[0], 0)), 0


def _product(x: torch.Tensor, a: LinearMap) -> torch.Tensor:
    result: torch.Tensor = _Product.apply(x, a)  # type: ignore[no-untyped-call]
    return result


def apply(a: LinearMap, x: torch.Tensor) -> torch.Tensor:
    """`a(x)` with any leading batch axes. The result is float64 if `x` is, though worked out in float32."""
    shape = tuple(x.shape)
    # The longest form that fits, so that (batch, 1, y, x) and (batch, y, x) of one slice both work.
    forms = [form for form in a._result_shapes if len(form) > 1 and shape[-len(form) :] == form]
    form = max(forms, key=len, default=shape)
    result_shape = shape[: len(shape) - len(form)] + a._result_shape(form)
    return _product(x.reshape(-1, *a.domain), a).reshape(result_shape)


class Layer(torch.nn.Module):
    """A `Projector`, an `Fbp` or the `.T` of either, as a module. It keeps its plan between calls."""

    def __init__(self, a: LinearMap) -> None:
        super().__init__()
        self.a = a

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return apply(self.a, x)

    def extra_repr(self) -> str:
        return repr(self.a)


@takes("projector")
def project(volume: torch.Tensor, geometry: Geometry, **options: Unpack[_keywords.Projector]) -> torch.Tensor:
    """From (..., z, y, x) to (..., view, row, column)."""
    return apply(_operators.Projector(geometry, **options), volume)


@takes("projector")
def back_project(
    projections: torch.Tensor, geometry: Geometry, **options: Unpack[_keywords.Projector]
) -> torch.Tensor:
    """The adjoint of `project`."""
    return apply(_operators.Projector(geometry, **options).T, projections)


@takes("fbp")
def fbp(projections: torch.Tensor, geometry: Geometry, **options: Unpack[_keywords.Fbp]) -> torch.Tensor:
    """From (..., view, row, column) to (..., z, y, x)."""
    return apply(_operators.Fbp(geometry, **options), projections)
