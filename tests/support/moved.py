"""Scans whose views have moved, from the documented conventions alone."""

import numpy as np


def scattered(count, box, radius=np.inf, seed=0):
    """Small spheres as (x, y, z, radius, value), within `box` either way and `radius` of the axis."""
    random = np.random.default_rng(seed)
    spheres = random.uniform([*np.negative(box), 1.7, 0.015], [*box, 5.5, 0.035], (20 * count, 5))
    return spheres[np.hypot(*spheres.T[:2]) + spheres[:, 3] < radius][:count]


def views(spheres, degrees, shape, shifts=0.0, turns=0.0, center=0.0, warps=None):
    """The content is turned by `turns` degrees, from x towards y, and then shifted. `center` is from the middle."""
    shifts = np.broadcast_to(shifts, (len(degrees), 2))
    turns = np.radians(np.broadcast_to(turns, len(degrees)))
    middle = (np.array(shape[::-1]) - 1) / 2
    out = np.zeros((len(degrees), *shape), np.float32)
    margin = 1 if warps is None else 1 + np.abs(warps).max()
    for view, angle in enumerate(np.radians(degrees)):
        across = spheres[:, 0] * np.cos(angle) - spheres[:, 1] * np.sin(angle) + center
        places = (across + 1j * spheres[:, 2]) * np.exp(1j * turns[view]) + complex(*(middle + shifts[view]))
        for place, radius, value in zip(places, spheres[:, 3], spheres[:, 4], strict=True):
            rows, columns = (
                slice(max(0, int(at - radius - margin)), max(0, min(size, int(at + radius + margin) + 1)))
                for at, size in zip((place.imag, place.real), shape, strict=True)
            )
            x = np.arange(columns.start, columns.stop) - place.real
            y = np.arange(rows.start, rows.stop)[:, None] - place.imag
            if warps is not None:
                x, y = x - warps[view, 0, rows, columns], y - warps[view, 1, rows, columns]
            out[view, rows, columns] += 2 * value * np.sqrt(np.maximum(radius**2 - x**2 - y**2, 0))
    return out


def noisy(data, deviation=0.02):
    return data + np.random.default_rng(1).normal(0, deviation, data.shape).astype(np.float32)


def without_object_move(shifts, degrees, turn=0.0):
    """(view, 2) along the aligned axes, less the best-fitting move of the whole object and its axis."""
    aligned = (shifts[:, 0] + 1j * shifts[:, 1]) * np.exp(-1j * np.radians(turn))
    moves = np.stack([np.ones(len(degrees)), np.sin(np.radians(degrees)), np.cos(np.radians(degrees))], 1)
    across = aligned.real - moves @ np.linalg.lstsq(moves, aligned.real, rcond=None)[0]
    return np.stack([across, aligned.imag - aligned.imag.mean()], 1)


def jitter(degrees, deviation=3.0, seed=2):
    return without_object_move(np.random.default_rng(seed).normal(0, deviation, (len(degrees), 2)), degrees)


def shift_error(found, truth, degrees, turn=0.0):
    """RMS, along the worse axis."""
    return np.sqrt(np.mean(without_object_move(found - truth, degrees, turn) ** 2, axis=0)).max()


def smooth_warps(count, shape, deviation=1.5, seed=3):
    """(view, 2, row, column): a few waves, none shorter than half a view."""
    random = np.random.default_rng(seed)
    y, x = np.meshgrid(*(np.arange(size) / max(shape) for size in shape), indexing="ij", sparse=True)
    warps = np.zeros((count, 2, *shape))
    for _ in range(6):
        fx, fy, phase = random.uniform([-1.4, -1.4, 0], [1.4, 1.4, 1], (count, 2, 1, 1, 3)).transpose(
            4, 0, 1, 2, 3
        )
        warps += np.sin(2 * np.pi * (fx * x + fy * y + phase))
    return warps * deviation / warps.std()
