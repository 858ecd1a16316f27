"""Independent truth for any scanner, in float64 from the words of docs/cone-beam.md alone."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from .scenes import offsets, write_scan


def arc(views, degrees=360):
    return np.arange(views) * degrees / views


@dataclass
class Scanner:
    """Angles are degrees and lengths millimetres. `shifts` are (x, y) of each view's content."""

    degrees: np.ndarray = field(default_factory=lambda: arc(120))
    rows: int = 35
    columns: int = 61
    pixel: float = 0.5
    sod: float | None = 60
    sdd: float | None = 150
    center: float | None = None
    center_row: float | None = None
    roll: float = 0
    pitch: float = 0
    yaw: float = 0
    lamino: float = 0
    helix: float = 0
    shifts: np.ndarray | None = None

    @property
    def voxel(self):
        return self.pixel * (self.sod / self.sdd if self.sod else 1)

    def flags(self, *left_out):
        lengths = {"pixel_size": self.pixel, "sod": self.sod, "sdd": self.sdd, "helical_pitch": self.helix}
        others = {
            "center": self.center,
            "center_row": self.center_row,
            "detector_roll": self.roll,
            "detector_pitch": self.pitch,
            "detector_yaw": self.yaw,
            "lamino_angle": self.lamino,
        }
        given = {name: f"{value}mm" for name, value in lengths.items() if value}
        given |= {name: value for name, value in others.items() if value}
        return {name: value for name, value in given.items() if name not in left_out}

    def rays(self):
        """A point of each ray and its direction, as (view, row, column, xyz)."""
        shifts = np.zeros((len(self.degrees), 2)) if self.shifts is None else self.shifts
        # At angle 0 columns run along x, rows along z and the beam along -y.
        panel = Rotation.from_euler("ZXY", [-self.yaw, self.pitch, -self.roll], degrees=True)
        middle = (self.degrees.min() + self.degrees.max()) / 2
        for angle, (right, down) in zip(self.degrees, shifts, strict=True):
            u, v = np.meshgrid(
                offsets(self.columns, self.center) - right, offsets(self.rows, self.center_row) - down
            )
            pixels = panel.apply(self.pixel * np.stack([u, 0 * u, v], -1).reshape(-1, 3))
            gantry = Rotation.from_euler("ZX", [-angle, self.lamino], degrees=True)
            lift = (0, 0, self.helix * (angle - middle) / 360)
            if self.sod:
                yield gantry.apply([0, self.sod, 0]) + lift, gantry.apply(pixels - (0, self.sdd, 0))
            else:
                yield gantry.apply(pixels) + lift, gantry.apply([[0, -1, 0]])

    def integrals(self, spheres):
        """Spheres are (x, y, z, radius) in voxels, with a value per voxel."""
        places, radii, values = np.hsplit(np.array(spheres, float), [3, 4])
        views = []
        for point, direction in self.rays():
            unit = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
            nearest = point / self.voxel - unit * (point / self.voxel * unit).sum(-1, keepdims=True)
            # By Pythagoras, for each sphere and ray.
            squares = np.einsum("sk,rk->sr", places, unit) ** 2 + 2 * np.einsum("sk,rk->sr", places, nearest)
            squares += radii**2 - (places**2).sum(1, keepdims=True)
            squares -= (nearest**2).sum(1)
            chords = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
            views.append(2 * np.einsum("s,sr->r", values[:, 0], chords).reshape(self.rows, self.columns))
        return np.array(views, "f4")

    def write(self, spheres, name="scan.h5"):
        """Returns the flags that describe it."""
        write_scan(name, self.integrals(spheres), self.degrees)
        return self.flags() | {"values": "attenuation"}


def scattered(radius, height, count=40, seed=0):
    """Small spheres in a cylinder."""
    random = np.random.default_rng(seed)
    distance, angle = (radius - 4) * np.sqrt(random.random(count)), random.uniform(0, 2 * np.pi, count)
    return np.stack(
        [
            distance * np.cos(angle),
            distance * np.sin(angle),
            random.uniform(-height, height, count),
            random.uniform(2, 4, count),
            random.uniform(0.02, 0.05, count),
        ],
        1,
    )


SCANNERS = {
    "fan": Scanner(rows=1, center=32.3),
    "cone": Scanner(center=32.3, center_row=15.5),
    "turned": Scanner(center=28.6, roll=2, pitch=-4, yaw=5),
    "helix": Scanner(arc(300, 900), rows=21, helix=-3),
    "laminography": Scanner(sod=None, sdd=None, lamino=25),
    "cone-laminography": Scanner(lamino=-20),
}
