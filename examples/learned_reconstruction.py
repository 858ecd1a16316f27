"""Trains a small unrolled network on noisy scans of 20 views, and compares it with FBP on unseen phantoms."""

import numpy as np
import torch
from tomolith.torch import Layer

import tomolith as tl

SIZE = 48
GEOMETRY = tl.Geometry.parallel(np.linspace(0, np.pi, 20, endpoint=False), SIZE)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PROJECT, FBP = Layer(tl.Projector(GEOMETRY)), Layer(tl.Fbp(GEOMETRY))


class Unrolled(torch.nn.Module):
    """Each stage corrects the image from the FBP of what its projections still miss."""

    def __init__(self, stages: int = 2) -> None:
        super().__init__()
        self.stages = torch.nn.ModuleList(
            torch.nn.Sequential(
                torch.nn.Conv2d(2, 12, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(12, 1, 3, padding=1)
            )
            for _ in range(stages)
        )

    def forward(self, data: torch.Tensor) -> torch.Tensor:
        image: torch.Tensor = FBP(data)
        for stage in self.stages:
            image = image + stage(torch.cat([image, FBP(data - PROJECT(image))], dim=1))
        return image


def examples(seeds: range) -> tuple[torch.Tensor, torch.Tensor]:
    """Images (batch, 1, y, x) and their noisy projections (batch, view, 1, column)."""
    images = torch.tensor(
        np.stack([10 * tl.phantom(GEOMETRY, "spheres", seed=seed) for seed in seeds]), device=DEVICE
    )
    data = PROJECT(images)
    return images, data + 0.5 * torch.randn_like(data)


def main() -> None:
    torch.manual_seed(0)
    network = Unrolled().to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    for step in range(80):
        images, data = examples(range(8 * step, 8 * step + 8))
        optimizer.zero_grad()
        (network(data) - images).square().mean().backward()
        optimizer.step()

    images, data = examples(range(10_000, 10_016))
    with torch.no_grad():
        for name, method in (("FBP", FBP), ("learned", network)):
            print(f"{name}: {(method(data) - images).norm() / images.norm():.3f}")


if __name__ == "__main__":
    main()
