import json
from pathlib import Path

import numpy as np
import pytest
from support import moved, scenes
from support.program import recon, refusal, run

DEGREES = scenes.half_turn(40)
SHAPE = (30, 45)
SPHERES = moved.scattered(25, (16, 16, 10), 18)
SHIFTS = moved.jitter(DEGREES, 1.5)


def scan(name="scan.h5", shifts=SHIFTS, **motion):
    return scenes.write_counts(
        name, moved.noisy(moved.views(SPHERES, DEGREES, SHAPE, shifts, **motion), 0.005), DEGREES
    )


def shifts_of(alignment):
    return np.array([(view["shift_x"], view["shift_y"]) for view in alignment["views"]])


def write(alignment, name="alignment.json"):
    Path(name).write_text(json.dumps(alignment))
    return name


def known(**more):
    return {"center": 22, "views": [{"shift_x": x, "shift_y": y} for x, y in SHIFTS], **more}


def test_align_finds_the_shifts_and_recon_applies_them(device):
    printed = run("align", scan(), output="alignment.json", aligned_stack="aligned.h5", device=device)
    saved = json.loads(Path("alignment.json").read_text())
    assert saved == {name: printed[name] for name in saved}
    assert Path("alignment.png").read_bytes().startswith(b"\x89PNG")
    assert np.abs(shifts_of(saved) - SHIFTS).max() < 0.1
    assert (saved["version"], saved["axis_angle"]) == (1, 0)
    assert saved["quality"] > 0.9

    still = recon(scan("still.h5", 0), center=22)
    volume = recon("scan.h5", alignment="alignment.json", device=device)
    assert scenes.error(volume, still) < min(0.15, scenes.error(recon("scan.h5", center=22), still) / 3)
    assert scenes.error(recon("aligned.h5"), still) < 0.15


def test_recon_aligns_on_all_rows_whichever_it_writes():
    run("align", scan(), output="alignment.json", plot="none")
    whole = recon("scan.h5", alignment="alignment.json")
    assert scenes.error(recon("scan.h5", align="rigid", rows="12:15"), whole[12:15]) < 1e-3
    assert not Path("alignment.png").exists()


def test_a_crop_and_binning_give_raw_pixels():
    found = run(
        "align", scan(turns=3, center=2), output="a.json", rows="2:26", columns="3:45", bin=2, exclude_views=7
    )
    used = np.arange(40) != 7
    assert [view["used"] for view in found["views"]] == list(used)
    assert moved.shift_error(shifts_of(found)[used], SHIFTS[used], DEGREES[used], 3) < 0.15
    assert found["axis_angle"] == pytest.approx(3, abs=0.5)
    assert found["center"] == pytest.approx(24, abs=0.3)


@pytest.mark.parametrize("method", ["fbp", "sart"])
def test_warps_and_turns_give_one_volume_in_any_slabs(device, method):
    random = np.random.default_rng(0)
    alignment = known(axis_angle=4, mesh={"rows": 3, "columns": 4, "first_x": 0, "first_y": 0, "spacing": 15})
    for view in alignment["views"]:
        view["warp"] = list(random.normal(0, 1.5, 24))
    options = {"alignment": write(alignment), "device": device, "method": method, "precision": "exact"}
    options |= {"iterations": 1, "subsets": 2} if method == "sart" else {}
    whole = recon(scan(), **options)
    for rows in (slice(0, 1), slice(13, 18), slice(27, 30)):
        assert scenes.error(recon("scan.h5", rows=f"{rows.start}:{rows.stop}", **options), whole[rows]) < 1e-4


def test_a_warp_is_undone_as_the_file_format_says():
    # The content has moved by (2, -1) at every node.
    alignment = known(mesh={"rows": 2, "columns": 2, "first_x": 0, "first_y": 0, "spacing": 50})
    for view in alignment["views"]:
        view["warp"] = [2] * 4 + [-1] * 4
    volume = recon(scan(shifts=SHIFTS + [2, -1]), alignment=write(alignment))
    assert scenes.error(volume, recon(scan("still.h5", 0), center=22)) < 0.15


def test_shifts_from_another_program_need_no_center():
    degrees = scenes.half_turn(90)
    shifts = moved.jitter(degrees, 1.5)
    scenes.write_counts("scan.h5", moved.views(SPHERES, degrees, (30, 61), shifts, center=-5), degrees)
    views = [{"shift_x": x, "shift_y": y} for x, y in shifts]
    found = run("recon", "scan.h5", output="v.npy", alignment=write({"views": views}))
    assert found["center"] == pytest.approx(25, abs=0.3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"views": [{"shift_x": 0, "shift_y": 0}] * 39}, "39 x 30 x 45, but this one is 40 x 30 x 45"),
        ({"columns": 44}, "40 x 30 x 44"),
        ({"views": [{"shift_x": 0}]}, "in view 0"),
        ({"views": [{"shift_x": "a", "shift_y": 0}]}, "in view 0"),
        ({"views": [{"shift_x": 1e30, "shift_y": 0}]}, "view 0 is out of range"),
        ({"views": [{"shift_x": 0, "shift_y": 0, "angle": 5}] * 40}, "view 0 at 5 degrees"),
        ({"views": [{"shift_x": 0, "shift_y": 0, "stretch": [-1, 0, 0, 1]}]}, "mirrored"),
        ({"mesh": {"rows": 2, "columns": 2, "first_x": 0, "first_y": 0, "spacing": 9}}, "8 finite numbers"),
    ],
)
def test_a_wrong_alignment_is_refused(change, cause):
    assert cause in refusal("recon", scan(), output="v.npy", alignment=write(known(**change)))


def test_wrong_options_are_refused_before_the_work():
    scan()
    assert "one of them" in refusal(
        "recon", "scan.h5", output="v.npy", align="rigid", alignment=write(known())
    )
    assert "only with --align" in refusal("recon", "scan.h5", output="v.npy", view_rotation=True)
    assert ".json or .xf" in refusal("align", "scan.h5", output="a.txt")
    assert "holds no warps" in refusal("align", "scan.h5", output="a.xf", align="nonrigid")
    assert "at least 5 views" in refusal("align", "scan.h5", output="a.json", views="0:4")
    assert "16 rows" in refusal("align", "scan.h5", output="a.json", rows="0:12", align="nonrigid")
    assert "is an input" in refusal(
        "align", "scan.h5", output="a.json", aligned_stack="scan.h5", overwrite=True
    )
    Path("kept.png").write_text("kept")
    assert "--overwrite" in refusal("align", "scan.h5", output="kept.json")
    assert "--memory" in refusal("align", "scan.h5", output="a.json", memory="100KiB")
