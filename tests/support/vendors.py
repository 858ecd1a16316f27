"""Files as scanners write them."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from .compound import write_compound


def write_fields(name: str, section: str, fields: dict[str, Any], commas: bool = False) -> str:
    """With Windows's line ends and code page. A value of None leaves its line out."""
    lines = [
        f"{key}={str(value).replace('.', ',') if commas and isinstance(value, float) else value}"
        for key, value in fields.items()
        if value is not None
    ]
    text = "\r\n".join(["[System]", "Current (\xb5A)=140", f"[{section}]", *lines, ""])
    Path(name).write_bytes(text.encode("cp1252"))
    return name


def write_images(pattern: str, images: NDArray[Any], first: int) -> None:
    Path(pattern).parent.mkdir(exist_ok=True)
    for number, image in enumerate(images, first):
        tifffile.imwrite(pattern % number, image.round().astype("u2"))


def zeiss_streams(images: NDArray[Any], values: dict[str, Any]) -> dict[str, bytes]:
    """Of `values`, an int is stored as int32, an image as it is, and all else as float32."""
    count, rows, columns = images.shape
    sizes = {"NoOfImages": count, "ImageHeight": rows, "ImageWidth": columns}
    values = {
        **{f"ImageInfo/{name}": size for name, size in sizes.items()},
        "ImageInfo/DataType": 5 if images.dtype == "u2" else 10,
        **{f"ImageData{k // 100 + 1}/Image{k + 1}": image for k, image in enumerate(images)},
        **values,
    }
    return {
        name: np.asarray(
            value, None if np.ndim(value) == 2 else "i4" if isinstance(value, int) else "f4"
        ).tobytes()
        for name, value in values.items()
        if value is not None
    }


def write_zeiss(name: str, images: NDArray[Any], values: dict[str, Any], **layout: int) -> str:
    write_compound(name, zeiss_streams(images, values), **layout)
    return name
