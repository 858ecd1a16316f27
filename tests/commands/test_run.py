import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from support import scenes
from support.program import recon, refusal, run

FRAMES = np.arange(5 * 4 * 6, dtype="u2").reshape(5, 4, 6)


@pytest.fixture
def dls(scans):
    """Sorted into folders, as UFO's users keep it."""
    for name in ("proj", "dark", "flat"):
        Path(name).mkdir()
    for file in (scans / "dls_tiff_series").rglob("*.tif*"):
        shutil.copy(file, next((name for name in ("dark", "flat") if name in file.name), "proj"))
    np.savetxt("angles.txt", np.loadtxt(scans / "dls_tiff_series/angles.txt")[10:101])
    return {
        name: np.array([tifffile.imread(file) for file in sorted(Path(name).iterdir())], float)
        for name in ("proj", "dark", "flat")
    }


CORRECT = "[read path=proj/, read path=dark/ ! average, read path=flat/ ! average] ! flat-field-correct absorption-correct=true"


def test_ufos_lines_correct_and_reconstruct_a_real_scan(dls, device):
    run("run", *f"{CORRECT} ! write filename=mu.tif".split(), device=device)
    with np.errstate(all="ignore"):
        expected = -np.log((dls["proj"] - dls["dark"]) / (dls["flat"] - dls["dark"]))
    np.testing.assert_allclose(tifffile.imread("mu.tif"), expected, atol=1e-5)

    fbp = "transpose-projections number=91 ! fft dimensions=1 auto-zeropadding=true ! filter ! ifft dimensions=1 crop-width=160"
    line = f"{CORRECT} fix-nan-and-inf=true ! crop y=60 height=8 ! {fbp} ! backproject axis-pos=86 angles=angles.txt ! write filename=v.npy"
    run("run", line, device=device)
    ours = recon(
        "proj",
        flats="flat",
        darks="dark",
        angles="angles.txt",
        center=85.5,
        rows="60:68",
        filter="ramp",
        size=100,
    )
    assert np.corrcoef(np.load("v.npy")[:, 135:35:-1, 36:136].ravel(), ours.ravel())[0, 1] > 0.98


def test_two_devices_give_the_volume_of_one(device):
    scenes.write_counts(
        "scan.h5", scenes.integrals(scenes.inserts(20), scenes.half_turn(30), 37, 45), scenes.half_turn(30)
    )
    for method in ({}, {"method": "sart", "iterations": 1, "subsets": 2}, {"method": "tv", "iterations": 2}):
        one, two = (recon("scan.h5", center=22, device=name, **method) for name in ("cpu", f"cpu,{device}"))
        assert scenes.error(two, one) < 5e-4


@pytest.mark.parametrize(
    "options",
    [
        {"bin": 2, "filter": "hann", "pixel_size": "2um"},
        {"method": "tv", "iterations": 2, "rows": "3:9"},
        {"thickness": 9, "x_tilt": 4},
    ],
)
def test_recon_prints_a_pipeline_that_does_the_same(options):
    scenes.write_counts(
        "a scan.h5", scenes.integrals(scenes.inserts(14), scenes.half_turn(20), 12, 33), scenes.half_turn(20)
    )
    Path("job.json").write_text(
        json.dumps(run("recon", "a scan.h5", output="50%.npy", center=16, print_pipeline=True, **options))
    )
    assert not Path("50%.npy").exists()
    run("run", "job.json", device="cpu,cpu" if "bin" in options else "cpu")
    assert scenes.error(np.load("50%.npy"), recon("a scan.h5", center=16, device="cpu", **options)) < 1e-5
    assert run("info", "50%.npy")["settings"]["center"] == "16"


def test_files_are_chosen_numbered_and_traced():
    scenes.write_scan("my scan.h5", FRAMES, None)
    words = [
        "read",
        "path=my scan.h5:/exchange/data",
        "start=1",
        "step=2",
        "y=1",
        "height=2",
        "!",
        "flip",
        "!",
    ]
    run("run", *words, "write", "filename=out-%03i.tif", "counter-start=9", trace="trace.json")
    assert np.array_equal([tifffile.imread(f"out-{k:03}.tif") for k in (9, 10)], FRAMES[1::2, 1:3, ::-1])
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {(event["name"], event["ph"]) for event in events} == {
        ("read", "X"),
        ("flip", "X"),
        ("write", "X"),
    }
    assert "out-010.tif" in refusal("run", *words, "write", "filename=out-%03i.tif", "counter-start=10")


def graph(plugins, *edges):
    links = [{"from": {"name": a}, "to": {"name": b, "input": k}} for a, b, k in edges]
    return json.dumps(
        {"nodes": [{"plugin": plugin, "name": plugin} for plugin in plugins.split()], "edges": links}
    )


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        (
            "read path=none.tif ! flop ! null",
            "flop at character 22: there is no such task (the nearest is flip)",
        ),
        ("read pth=a.npy ! null", "no property 'pth' (the nearest is path)"),
        ("read path=none.tif ! null", "read at character 1:"),
        ("dummy-data ! bin size=x ! null", "bin at character 14:"),
        ("dummy-data ! add ! null", "takes 2 inputs, but has 1"),
        ("dummy-data ! flip", "goes nowhere"),
        ("dummy-data ! null ! null", "null has no output"),
        ("dummy-data flip ! null", "character 12: 'flip' needs a value"),
        ("[dummy-data, dummy-data ! add ! null", "']' is missing"),
        ("read path='a.npy ! null", "quote is not closed"),
        ("[dummy-data width=2, dummy-data] ! add ! null", "1 x 1 x 1, but input 0 items of 1 x 1 x 2"),
        ("dummy-data ! filter ! null", "put fft before it"),
        ("dummy-data ! bin ! null", "1 x 0 x 0"),
        ("dummy-data number=5 ! stack number=2 ! null", "no whole volumes"),
        ("dummy-data width=999999999 height=999999999 depth=999999999 ! null", "it would give"),
        ("dummy-data width=900000 height=900000 ! null", "the budget is"),
        ("read path=a.npy ! write filename=a.npy", "is an input"),
        ("dummy-data ! write filename=%s%n.tif", "one counter"),
        (
            graph("flip pass null", ("flip", "pass", 0), ("pass", "flip", 0), ("pass", "null", 0)),
            "cycle through 'flip'",
        ),
        (graph("dummy-data null", ("dummy", "null", 0)), "edge 0 names no node: 'dummy' (the nearest is"),
        (graph("dummy-data add null", ("dummy-data", "add", 1), ("add", "null", 0)), "none to input 0"),
        ('{"nodes": ' + "[" * 50_000, "nest at most"),
        ("[" * 50_000, "nest at most"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_pipeline_is_refused_with_its_place(pipeline, cause):
    np.save("a.npy", FRAMES)
    assert cause in refusal("run", pipeline, overwrite=True, device="cpu")


def test_tasks_lists_properties():
    (listed,) = run("tasks", "inv")["tasks"]
    assert (listed["name"], listed["inputs"]) == ("reciprocal", 1)
    assert {"name": "size", "help": "The side of a square", "default": "2"} in run("tasks", "bin")["tasks"][
        0
    ]["properties"]
    assert "nearest is crop" in refusal("tasks", "corp")
