"""`tomolith warp`."""

import os
from pathlib import Path

import numpy as np
import pytest
from support.program import refusal, run

SHIFTED = "2\n5 6 8 4\n20 15 23 13\n"


@pytest.fixture
def image():
    values = np.random.default_rng(0).integers(1, 60000, (20, 30)).astype(np.uint16)
    np.save("image.npy", values)
    Path("pins.txt").write_text(SHIFTED)
    return values


def shifted(values, fill=0):
    moved = np.full_like(values, fill)
    moved[..., :-2, 3:] = values[..., 2:, :-3]
    return moved


def test_an_image_keeps_its_type_and_a_stack_is_warped_alike(image, device):
    run("warp", "image.npy", pins="pins.txt", output="out.npy", fill=7, device=device)
    assert np.load("out.npy").dtype == np.uint16
    assert np.array_equal(np.load("out.npy").squeeze(), shifted(image, 7))
    stack = np.random.default_rng(1).random((300, 20, 30), np.float32)
    np.save("stack.npy", stack)
    run("warp", "stack.npy", pins="pins.txt", output="all.npy", memory="1MiB", spacing=4, device=device)
    assert np.allclose(np.load("all.npy"), shifted(stack), atol=1e-4)


def test_positions_serve_as_a_start_and_as_a_rest_shape(image):
    Path("pins.txt").write_text("2 10 0 4\n15 10 15 14.5 0.5\n28 10 31 -3\n")
    common = {"pins": "pins.txt", "output": "out.npy", "overwrite": True, "device": "cpu"}
    first = run("warp", "image.npy", positions="mesh.npy", **common)
    assert np.allclose(np.load("mesh.npy")[:2, 10, 28], [31, -3], atol=0.01)
    again = run("warp", "image.npy", start="mesh.npy", **common)
    assert again["iterations"] < first["iterations"] / 3
    assert again["energy"] == pytest.approx(first["energy"], rel=1e-4)
    assert run("warp", "image.npy", rest="mesh.npy", **common)["energy"] < 1e-5 * first["energy"]


def test_the_cat_in_colour():
    if not os.environ.get("TOMOLITH_DATA"):
        pytest.skip("TOMOLITH_DATA is not set")
    cat = f"{os.environ['TOMOLITH_DATA']}/warp/cat512"
    given = {"pins": f"{cat}.constraints", "mask": f"{cat}_mask.png", "output": "cat.png", "device": "cpu"}
    assert "give --invert-mask" in refusal("warp", f"{cat}.png", **given)
    report = run("warp", f"{cat}.png", invert_mask=True, **given)
    assert report["energy"] == pytest.approx(36.64584, rel=1e-3)
    assert Path("cat.png").read_bytes()[24:26] == bytes(
        [8, 6]
    )  # 8 bits each of red, green, blue and opacity.


@pytest.mark.parametrize(
    "text",
    [
        "5 6 8 4\n20 15 23 13",
        "\ufeff# my pins\r\n2 pins\r\n\r\n5, 6, 8, 4  # nose\r\n20, 15, 23, 13, 2.5\r\n",
        "(5,6) -> (8,4)\n(20,15) -> (23,13)\n",
        "Source X;Source Y;Target X;Target Y\n5,0;6;8;4\n20,5;15;23,5;13\n;;;\n",
        ",src_x,src_y,dst_x,dst_y\n0,5,6,8,4\n1,20,15,23,13\n",
        "# row col new_row new_col\n6 5 4 8\n15 20 13 23\n",
        "x0,x1,y0,y1,name\n5,8,6,4,nose\n20,23,15,13,ear\n",
        "target_x\ttarget_y\tweight\tsource_x\tsource_y\n8\t4\t1\t5\t6\n23\t13\t3\t20\t15\n",
    ],
)
def test_pins_as_people_type_them(image, text):
    Path("pins.txt").write_bytes(text.encode())
    run("warp", "image.npy", pins="pins.txt", output="out.npy", device="cpu")
    assert np.array_equal(np.load("out.npy").squeeze(), shifted(image))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no pins"),
        ("3\n5 6 8 4\n", "line 1: the count is 3, but 1"),
        ("5 6 8 4\n\n1 2 3\n", "line 3: it has 3 values"),
        ("5 6 8 4\n1 2 nan 4\n", "line 2: 'nan' is not a finite number"),
        ("5,6,8,4,2\n1,,3,4,2\n", "line 2: a cell is empty"),
        ("5,6,8,4\n#N/A,2,3,4\n", "line 2: '#n/a' is not a number"),
        ("l5 6 8 4\n1 2 3 4\n", "line 1: 'l5' is not a number"),
        ("5 6 8 4\n6 25 8 4\n", "line 2 of pins.txt: its source (6, 25) is outside the image"),
        ("5 6 8 4 -1\n", "line 1 of pins.txt: its weight"),
    ],
)
def test_bad_pins_are_refused_with_their_line(image, text, message):
    Path("pins.txt").write_text(text)
    assert message in refusal("warp", "image.npy", pins="pins.txt", output="out.npy", device="cpu")


def test_other_bad_input_is_refused_and_no_input_is_replaced(image):
    np.save("mask.npy", np.ones((30, 20), np.uint8))
    common = {"pins": "pins.txt", "device": "cpu"}
    assert "--pins" in refusal("warp", "image.npy", output="out.npy")
    assert "is 30 x 20, but the image" in refusal(
        "warp", "image.npy", mask="mask.npy", output="o.npy", **common
    )
    assert "--overwrite" in refusal("warp", "image.npy", output="mask.npy", positions="p.npy", **common)
    assert "is an input" in refusal(
        "warp", "image.npy", output="out.npy", positions="image.npy", overwrite=True, **common
    )
