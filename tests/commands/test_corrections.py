"""Each correction of recon, against scans that NumPy makes from the physics."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from support.program import recon, refusal, run
from support.scenes import error, half_turn, inserts, integrals, offsets, write_counts, write_scan

PHASE = {
    "phase": "paganin",
    "delta_beta": 300,
    "energy": 20,
    "propagation_distance": "10mm",
    "pixel_size": "2um",
}


def test_the_rings_of_a_neutron_scan_go(scans):
    def rings(image):
        """How far the medians round the two rings stand out from those beside them, against the most at other radii."""
        radii = np.hypot(offsets(503)[:, None], offsets(503)).round()
        bends = abs(np.diff([np.median(image[radii == radius]) for radius in range(49, 111)], 2))
        near = [np.arange(radius - 53, radius - 44) for radius in (69, 101)]
        return np.array([bends[places].max() for places in near]) / np.delete(bends, np.hstack(near)).max()

    [path] = (scans / "sarepy_neutron_360").glob("*.tif")
    usual = {"values": "counts", "arc": 360, "endpoint": True, "center": 244.9}
    assert rings(recon(path, **usual)[0]).min() > 1
    assert rings(recon(path, rings="full", **usual)[0]).max() < 1


@pytest.mark.parametrize("cone", [{}, {"sod": "1mm", "sdd": "2mm"}], ids=["parallel", "cone"])
def test_slabs_and_rows_do_not_show(cone):
    """Fault 5."""
    random = np.random.default_rng(1)
    degrees = 2 * half_turn(30)
    lines = integrals(inserts(17), degrees, 37, 41) + random.normal(0, 0.03, (37, 41))
    lines[random.random(lines.shape) < 0.003] -= 1
    write_counts("scan.h5", lines, degrees)
    usual = (
        PHASE | cone | {"zingers": True, "rings": "full", "distortion": "21,17,1,0,-5e-5", "delta_beta": 30}
    )
    usual |= {"beam_hardening": "1,0.1", "center": 20, "precision": "exact", "device": "cpu"}
    whole, memory = recon("scan.h5", **usual), "900KiB" if cone else "400KiB"
    assert error(recon("scan.h5", memory=memory, **usual), whole) < 1e-4
    for first, height in ((0, 1), (16, 5), (21, 16)):
        part = recon("scan.h5", rows=f"{first}:{first + height}", **usual)
        assert np.abs(part - whole[first : first + height]).max() < 2e-4 * whole.max()
    solver = usual | {"method": "tv", "iterations": 4, "tv_weight": 1e-5}
    assert error(recon("scan.h5", memory=memory, **solver), recon("scan.h5", **solver)) < 1e-3


def test_outlying_flats_and_darks_are_left_out():
    """Fault 27."""
    random = np.random.default_rng(2)
    lines = integrals(inserts(14), half_turn(40), 5, 37)
    counts = 100 + 4e4 * np.exp(-lines)
    flats, darks = random.normal(40100, 200, (5, 5, 37)), random.normal(100, 3, (3, 5, 37))
    usual = {"center": 18, "device": "cpu"}
    report = run(
        "recon",
        write_scan("good.h5", counts, half_turn(40), data_white=flats[1:], data_dark=darks[:1]),
        output="good.npy",
        **usual,
    )
    assert not report["warnings"]
    assert not any("spike" in note for note in report["notes"])

    flats[0], darks[1:] = 100, 40100
    flats[3, 2, 11] = 65000
    write_scan("bad.h5", counts, half_turn(40), data_white=flats, data_dark=darks)
    report = run("recon", "bad.h5", output="bad.npy", **usual)
    assert error(np.load("bad.npy"), np.load("good.npy")) < 0.005
    assert "flat 0 of 5 left out" in report["warnings"][0]
    assert "dark 1 and 1 more of 3 left out" in report["warnings"][1]
    found = run("center", "bad.h5")
    assert (found["center"], found["warnings"]) == (pytest.approx(18, abs=0.1), report["warnings"][:2])
    assert "1 spike left out of the flats and darks" in report["notes"]


def test_a_nexus_scan_gives_the_times_of_its_flats_and_its_physics():
    lines = integrals(inserts(14), half_turn(20), 3, 37)
    keys = np.array([2, 1, 1, *[0] * 8, 1, *[0] * 12, 1])
    beams = np.interp(np.arange(20), [-0.5, 7.5, 19.5], [3e4, 2e4, 2.6e4])[:, None, None]
    frames, angles = np.zeros((25, 3, 37)), np.zeros(25)
    frames[keys == 0], angles[keys == 0] = beams * np.exp(-lines), half_turn(20)
    frames[keys == 1] = np.array([3e4, 3e4, 2e4, 2.6e4])[:, None, None]
    with h5py.File("scan.nxs", "w") as file:
        file["entry/definition"] = "NXtomo"
        file["entry/instrument/detector/data"], file["entry/instrument/detector/image_key"] = frames, keys
        for name, value, unit in (
            ("sample/rotation_angle", angles, "degree"),
            ("instrument/beam/incident_energy", 20, "keV"),
            ("instrument/detector/distance", 1, "cm"),
        ):
            file.create_dataset(f"entry/{name}", data=value).attrs["units"] = unit
    write_scan("lines.h5", lines, half_turn(20))
    given = {"phase": "paganin", "delta_beta": 300, "pixel_size": "2um", "center": 18}
    expected = recon("lines.h5", values="attenuation", **PHASE, center=18)
    assert error(recon("scan.nxs", flat_mode="interpolate", **given), expected) < 1e-4


def test_options_are_recorded_and_kept_by_a_pipeline():
    write_counts("scan.h5", integrals(inserts(14), half_turn(20), 5, 37), half_turn(20))
    Path("lens.txt").write_text(
        "xcenter = 18.5\r\nycenter = 2.0\r\nfactor0 = 1.0\r\nfactor1 = 0.0\r\nfactor2 = -1e-05\r\n"
    )
    options = PHASE | {
        "zingers": True,
        "rings": "fast",
        "ring_size": 9,
        "distortion": "lens.txt",
        "center": 18,
    }
    options |= {"drift_region": "0:2", "beam_hardening": "1,0.25"}
    run("recon", "scan.h5", output="direct.tif", **options)
    settings = run("info", "direct.tif")["settings"]
    assert settings["distortion"] == "18.5,2,1,0,-1e-05"
    assert {name.replace("_", "-") for name in options} <= set(settings)
    Path("job.json").write_text(
        json.dumps(run("recon", "scan.h5", output="piped.tif", print_pipeline=True, **options))
    )
    run("run", "job.json")
    assert np.array_equal(tifffile.imread("piped.tif"), tifffile.imread("direct.tif"))
    assert (
        run("preview", "scan.h5", output="sweep.png", sweep="delta-beta=10,1000", **options)["shape"][0] == 2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"phase": "paganin", "energy": 20},
            "needs --delta-beta and --propagation-distance and --pixel-size",
        ),
        ({"delta_beta": 100}, "only with --phase"),
        ({"ring_size": 9}, "only with --rings"),
        ({"zinger_size": 2}, "only with --zingers"),
        ({"flat_mode": "interpolate"}, "before and after"),
        ({"beam_hardening": "1,,2"}, "numbers with commas"),
        ({"beam_hardening": "1,2", "values": "linear"}, "only to counts"),
        ({"distortion": "8,1,0,-1"}, "folds"),
        ({"distortion": "scan.h5"}, "no file of distortion"),
        ({"drift_region": "10:30"}, "--drift-region"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    if "values" in options:
        write_scan("scan.h5", np.ones((4, 3, 16)), half_turn(4))
    else:
        write_counts("scan.h5", np.ones((4, 3, 16)), half_turn(4))
    assert message in refusal("recon", "scan.h5", output="out.npy", **options)
