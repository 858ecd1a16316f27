"""`tomolith corners`"""

import csv
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from support.program import command, refusal, run

BOX = [(10, 5), (39, 5), (10, 19), (39, 19)]


def box(level=200, dtype="uint8", shift=0):
    image = np.zeros((30, 50), dtype)
    image[5:20, 10 + shift : 40 + shift] = level
    return image


def places(result):
    return [(corner["x"], corner["y"]) for corner in result["corners"]]


def save_colours(path, pixels):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    Path(path).write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize(
    ("name", "limit", "count"), [("square", 10, 4), ("square", 20, 4), ("man", 10, 1686)]
)
def test_arrayfires_corners_are_reproduced(scans, device, name, limit, count):
    folder = scans.parent / "susan"
    numbers = (folder / f"{name}_t32_g{limit}.test").read_text().split(".png")[1].split()
    rows, columns, scores = np.array(numbers, float).reshape(5, count)[:3]
    result = run("corners", folder / f"{name}.png", geometric_threshold=limit, device=device)
    found = [corner["score"] for corner in result["corners"]]
    assert found == sorted(found, reverse=True)
    assert len(found) == count
    expected = dict(zip(zip(columns, rows, strict=True), scores, strict=True))
    assert dict(zip(places(result), found, strict=True)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float64"])
def test_the_table_is_printed_or_written(dtype):
    np.save("box.npy", box(dtype=dtype))
    text = "x,y,score\n" + "".join(f"{x},{y},1\n" for x, y in BOX)
    assert subprocess.check_output(command("corners", "box.npy", device="cpu"), text=True) == text
    assert places(run("corners", "box.npy", output="box.csv", device="cpu")) == BOX
    assert Path("box.csv").read_text() == text


def test_a_stack_passes_through_a_small_budget(device):
    np.save("stack.npy", [box(shift=k % 5) for k in range(60)])
    run("corners", "stack.npy", output="all.csv", max_corners=3, memory="1MiB", device=device)
    rows = list(csv.reader(Path("all.csv").read_text().splitlines()))
    assert rows[0] == ["frame", "x", "y", "score"]
    assert rows[1:] == [[str(k), str(x + k % 5), str(y), "1"] for k in range(60) for x, y in BOX[:3]]


def test_a_folder_of_colour_images_is_searched_by_brightness():
    Path("photos").mkdir()
    for channel in range(3):
        save_colours(f"photos/{channel}.png", box(150)[..., None] * (np.arange(3) == channel))
    result = run("corners", "photos", device="cpu", output="sheet.png")
    assert [corner["frame"] for corner in result["corners"]] == [0] * 4 + [1] * 4  # Blue is too dark.
    save_colours("photos/3.png", np.zeros((30, 51, 3), "uint8"))
    assert "3.png has an image of 30 x 51" in refusal("corners", "photos")


def test_the_picture_has_the_images_size_and_shows_the_corners():
    np.save("box.npy", box())
    run("corners", "box.npy", output="box.png", device="cpu")
    # With these options, whatever differs from the box has a response.
    options = {"radius": 2, "geometric_threshold": 5.5, "threshold": 20, "device": "cpu"}
    marks = run("corners", "box.png", **options)
    assert marks["shape"] == [1, 30, 50]
    assert {(x + (2 if x > 20 else -2), y) for x, y in BOX} <= set(places(marks))


def test_an_empty_result_is_explained():
    np.save("dim.npy", box(1, "float32"))
    result = run("corners", "dim.npy", device="cpu")
    assert result["corners"] == []
    assert "try --threshold 0.12" in result["warnings"][0]
    np.save("holes.npy", box(np.nan, "float32"))
    assert "450 values are NaN" in run("corners", "holes.npy", device="cpu")["warnings"][0]


def test_bad_input_is_refused():
    np.save("box.npy", box())
    Path("mine.csv").write_text("mine")
    assert "radius 5 is above the edge 3" in refusal("corners", "box.npy", radius=5, output="a.csv")
    assert ".csv for a table" in refusal("corners", "box.npy", output="a.jpg")
    assert "--overwrite" in refusal("corners", "box.npy", output="mine.csv")
    assert "missing.png" in refusal("corners", "missing.png")
    assert Path("mine.csv").read_text() == "mine"
