"""ASTRA's geometry dictionaries.

Its 3-D code has our axes. Its 2-D code has y pointing up, against the rows. Both place a detector by its middle.
"""

from typing import Any

import numpy as np

COUNTS = {"Z": "GridSliceCount", "Y": "GridRowCount", "X": "GridColCount"}
KINDS = {
    "parallel": (False, False),
    "fanflat": (False, True),
    "parallel3d": (True, False),
    "cone": (True, True),
}
MIRROR_Y = np.array([1, -1])


def _to_middle(vectors: Any, detector: Any) -> Any:
    """From the first pixel."""
    offset = np.zeros_like(vectors)
    offset[:, 3:6] = (detector[1] - 1) / 2 * vectors[:, 6:9] + (detector[0] - 1) / 2 * vectors[:, 9:12]
    return offset


def _read_views(projections: dict[str, Any], is_3d: bool, is_cone: bool) -> tuple[Any, tuple[int, int]]:
    if projections["type"].endswith("_vec"):
        given = np.array(projections["Vectors"], float)
    else:
        angles = np.asarray(projections["ProjectionAngles"], float)
        sine, cosine = np.sin(angles), np.cos(angles)
        width = projections["DetectorSpacingX" if is_3d else "DetectorWidth"]
        front, back = (
            (projections["DistanceOriginSource"], projections["DistanceOriginDetector"])
            if is_cone
            else (1, 0)
        )
        given = np.stack(
            [front * sine, -front * cosine, -back * sine, back * cosine, width * cosine, width * sine], axis=1
        )
    vectors = given
    if given.shape[1] == 6:
        vectors = np.zeros((len(given), 4, 3))
        vectors[:, :3, :2] = given.reshape(-1, 3, 2) * (1 if is_3d else MIRROR_Y)
        vectors[:, 3, 2] = projections.get("DetectorSpacingY", 1)
        if is_cone and not is_3d:
            # The row is as high at the axis as the one slice.
            source, middle, column = (vectors[:, k] for k in range(3))
            vectors[:, 3, 2] = np.abs(
                np.cross(source - middle, column)[:, 2] / np.cross(source, column)[:, 2]
            )
        vectors = vectors.reshape(-1, 12)
    detector = (
        (projections["DetectorRowCount"], projections["DetectorColCount"])
        if is_3d
        else (1, projections["DetectorCount"])
    )
    return vectors - _to_middle(vectors, detector), detector


def read(volume: dict[str, Any], projections: dict[str, Any]) -> tuple[Any, ...]:
    """The vectors, whether they are a cone's, the detector's shape, and the volume's shape, voxel and origin."""
    if "type" in volume:
        volume, projections = projections, volume
    try:
        kind = projections["type"].removesuffix("_vec")
        if kind not in KINDS:
            raise ValueError(
                f"ASTRA's '{projections['type']}' geometry is none of {', '.join(KINDS)} or their _vec forms"
            )
        is_3d, is_cone = KINDS[kind]
        vectors, detector = _read_views(projections, is_3d, is_cone)
        shape = np.array([volume.get(COUNTS["Z"], 1), volume[COUNTS["Y"]], volume[COUNTS["X"]]])
    except KeyError as missing:
        raise ValueError(f"ASTRA's geometry lacks {missing}") from None
    if is_3d != (COUNTS["Z"] in volume):
        raise ValueError("one of ASTRA's two geometries is 2-D and the other 3-D")
    window = volume.get("option", volume.get("options", {}))
    low, high = (
        np.array(
            [
                window.get(f"Window{end}{axis}", sign * count / 2)
                for axis, count in zip(COUNTS, shape, strict=True)
            ]
        )
        for end, sign in (("Min", -1), ("Max", 1))
    )
    if COUNTS["Z"] not in volume:
        low[1], high[1] = -high[1], -low[1]
    voxel = (high - low) / shape
    return vectors, is_cone, detector, shape, voxel, low + voxel / 2


def write(
    ndim: int, vectors: Any, is_cone: bool, detector: Any, shape: Any, voxel: Any, origin: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    if ndim != 3 and (ndim, detector[0], shape[0]) != (2, 1, 1):
        raise ValueError(f"ndim is {ndim}, but it must be 3, or 2 for one row and one slice")
    vectors = vectors + _to_middle(vectors, detector)
    low = np.array(origin) - np.array(voxel) / 2
    high = low + np.multiply(shape, voxel)
    projections = {
        "type": "cone_vec" if is_cone else "parallel3d_vec",
        "DetectorRowCount": detector[0],
        "DetectorColCount": detector[1],
        "Vectors": vectors,
    }
    if ndim == 2:
        heights = [vectors[:, 2] - (vectors[:, 5] if is_cone else 0), vectors[:, 8]]
        if np.abs(heights).max() > 1e-9 * voxel[0]:
            raise ValueError("ndim is 2, but the rays leave the plane of the slice")
        low[1], high[1] = -high[1], -low[1]
        flat = vectors.reshape(-1, 4, 3)[:, :3, :2] * MIRROR_Y
        projections = {
            "type": "fanflat_vec" if is_cone else "parallel_vec",
            "DetectorCount": detector[1],
            "Vectors": flat.reshape(-1, 6),
        }
    volume: dict[str, Any] = {"option": {}}
    for axis, (name, key) in list(enumerate(COUNTS.items()))[3 - ndim :]:
        volume[key] = shape[axis]
        volume["option"] |= {f"WindowMin{name}": float(low[axis]), f"WindowMax{name}": float(high[axis])}
    return volume, projections
