"""Independent truth: spheres, worked out in float64 from the documented conventions alone."""

import h5py
import numpy as np


def inserts(radius):
    """Spheres as (x, y, z, radius, value)."""
    unit = [
        (0, 0, 0, 1, 1),
        (0.5, 0.1, 0.05, 0.25, 1),
        (-0.2, -0.55, -0.08, 0.16, 2),
        (-0.35, 0.3, 0.1, 0.2, -0.6),
    ]
    return np.array(unit) * [radius, radius, radius, radius, 0.5 / radius]


def offsets(count, center=None):
    return np.arange(count) - ((count - 1) / 2 if center is None else center)


def integrals(spheres, degrees, rows, columns, center=None):
    angle = np.radians(degrees)[:, None, None]
    total = np.zeros((len(degrees), rows, columns))
    for x, y, z, radius, value in spheres:
        u = offsets(columns, center) - (x * np.cos(angle) - y * np.sin(angle))
        v = offsets(rows)[:, None] - z
        total += 2 * value * np.sqrt(np.maximum(radius**2 - u**2 - v**2, 0))
    return total


def voxels(spheres, shape):
    z, y, x = np.meshgrid(*map(offsets, shape), indexing="ij", sparse=True)
    return sum(
        value * np.clip(0.5 + radius - np.sqrt((x - cx) ** 2 + (y - cy) ** 2 + (z - cz) ** 2), 0, 1)
        for cx, cy, cz, radius, value in spheres
    )


def half_turn(views):
    return np.arange(views) * 180 / views


def write_scan(name, data, degrees, **others):
    """As Data Exchange, by h5py."""
    with h5py.File(name, "w") as file:
        for key, values in {"data": data, "theta": degrees, **others}.items():
            if values is not None:
                file[f"exchange/{key}"] = values
    return name


def write_counts(name, line_integrals, degrees):
    """With an uneven flat and dark."""
    random = np.random.default_rng(0)
    dark = random.uniform(90, 110, (1, *line_integrals.shape[1:]))
    beam = random.uniform(3e4, 5e4, dark.shape)
    counts = (dark + beam * np.exp(-line_integrals)).astype("f4")
    return write_scan(name, counts, degrees, data_white=dark + beam, data_dark=dark)


def error(actual, truth):
    assert actual.shape == truth.shape
    return np.linalg.norm(actual - truth) / np.linalg.norm(truth)


def error_in_circle(actual, truth):
    inside = np.hypot(offsets(truth.shape[1])[:, None], offsets(truth.shape[2])) <= truth.shape[2] / 2
    return error(actual[:, inside], truth[:, inside])


def centroid(volume):
    """(x, y, z) from the middle, of what stands above a tenth of the peak."""
    weights = np.maximum(volume - volume.max() / 10, 0)
    places = np.meshgrid(*map(offsets, volume.shape), indexing="ij", sparse=True)
    return np.array([(place * weights).sum() / weights.sum() for place in places[::-1]])
