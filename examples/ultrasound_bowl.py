"""Simulates times of flight in a bowl of transducers round two spheres in water, and reconstructs the sound speed."""

import numpy as np
from numpy.typing import NDArray

import tomolith as tl

WATER = 1500.0
# Centre (x, y, z) and radius in millimetres, and speed in m/s.
SPHERES = [((-25, 10, -35), 22, 1460.0), ((30, -15, -30), 14, 1560.0)]


def bowl(count: int, radius: float = 100) -> NDArray[np.float64]:
    """Points spread evenly over the lower half of a sphere."""
    depth = (np.arange(count) + 0.5) / count
    turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - depth**2)
    return np.array(np.stack([ring * np.cos(turn), ring * np.sin(turn), -depth], axis=1) * radius, np.float64)


def times_of_flight(emitters: NDArray[np.float64], receivers: NDArray[np.float64]) -> NDArray[np.float64]:
    """In seconds, from the exact chords through the spheres."""
    lengths = np.linalg.norm(receivers - emitters, axis=1)
    directions = (receivers - emitters) / lengths[:, None]
    times: NDArray[np.float64] = lengths / WATER
    for center, radius, speed in SPHERES:
        miss = np.linalg.norm(np.cross(center - emitters, directions), axis=1)
        times += 2 * np.sqrt(np.maximum(radius**2 - miss**2, 0)) * (1 / speed - 1 / WATER)
    return times / 1000


def main() -> None:
    emitters, receivers = np.repeat(bowl(157), 353, axis=0), np.tile(bowl(353), (157, 1))
    times = times_of_flight(emitters, receivers) + np.random.default_rng(0).normal(0, 10e-9, len(emitters))
    result = tl.ultrasound(emitters, receivers, times, shape=(24, 48, 48), background=WATER)
    print(result)
    for center, _, speed in SPHERES:
        voxel = np.round((np.array(center[::-1]) - result.origin) / result.voxel_size).astype(int)
        print(f"{speed:.0f} m/s is found as {result.x[tuple(voxel)]:.1f}")
    tl.write("sound_speed.tif", result.x, voxel_size=result.voxel_size, overwrite=True)


if __name__ == "__main__":
    main()
