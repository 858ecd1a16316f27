import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.program import command, recon, refusal, run
from support.scenes import half_turn, write_scan


@pytest.fixture
def scan():
    run("simulate", output="scan.h5", columns=65, rows=40, device="cpu")
    return "scan.h5"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("recon absent.h5 -o v.tif", "absent.h5"),
        ("recon scan.h5 -o v.tif --centre 3", "no option --centre (did you mean --center?)"),
        ("recon scan.h5 -o v.tif --center", "--center"),
        ("recon scan.h5 other.h5 -o v.tif", "'other.h5'"),
        ("recon scan.h5", "-o"),
        ("reconstruct scan.h5", "no command 'reconstruct'"),
        ("recon scan.h5 -o v.jpg", ".tif"),
        ("recon scan.h5 -o nowhere/v.tif", "nowhere"),
        ("recon scan.h5 -o scan.h5 --overwrite", "is an input"),
        ("recon scan.h5 -o v.tif --rows 30:50", "30:50 are not a part of the 40 rows"),
        ("recon scan.h5 -o v.tif --center 70", "center 70 lies outside"),
        ("recon scan.h5 -o v.tif --pixel-size 0.69", "unit"),
        ("recon scan.h5 -o v.tif --voxel-size 1um", "--pixel-size"),
        ("recon scan.h5 -o v.tif --pixel-size 1mm --voxel-size 1nm", "131072"),
        ("recon scan.h5 -o v.tif --memory 10KiB", "give --memory"),
        ("recon scan.h5 -o v.tif --device cuda:99", "tomolith devices"),
        ("recon scan.h5 -o v.tif --exclude-views 0:65", "no view"),
    ],
)
def test_a_mistake_gets_one_message_with_its_cause(scan, words, cause):
    assert cause in refusal(*words.split())


@pytest.mark.parametrize("name", ["cut.h5", "cut.tif", "cut.npy"])
def test_a_cut_off_file_is_refused(scan, name):
    run("convert", scan, output=name)
    os.truncate(name, Path(name).stat().st_size // 2)
    assert name in refusal("recon", name, output="v.tif", values="counts")


@pytest.mark.parametrize("name", ["recon", "convert"])
def test_an_output_never_replaces_the_flats(scan, name):
    shutil.copy(scan, "flats.h5")
    flats = "flats.h5:/exchange/data_white"
    assert "is an input" in refusal(name, scan, flats=flats, output="flats.h5", overwrite=True)


def test_an_unsupported_file_is_refused():
    Path("notes.txt").write_text("not a scan")
    assert "notes.txt" in refusal("recon", "notes.txt", output="v.tif")


def test_angles_are_never_invented():
    data = np.ones((180, 1, 9), "f4")
    options = {"output": "v.tif", "values": "attenuation"}
    assert "180 views but no angles" in refusal("recon", write_scan("a.h5", data, None), **options)
    assert "179 angles, but there are 180 views" in refusal(
        "recon", write_scan("b.h5", data, half_turn(179)), **options
    )
    assert "view 7" in refusal(
        "recon", write_scan("c.h5", data, np.where(np.arange(180) == 7, np.nan, half_turn(180))), **options
    )
    with h5py.File(write_scan("d.h5", data, half_turn(180)), "r+") as file:
        file["exchange/theta"].attrs["units"] = "rad"
    assert "radians" in refusal("recon", "d.h5", **options)


@pytest.mark.parametrize(
    "words", ["recon scan.h5 -o v.tif", "preview scan.h5 -o v.png", "simulate --columns 9 -o v.h5"]
)
def test_an_existing_output_is_kept(scan, words):
    output = Path(words.split()[-1])
    output.write_text("precious")
    assert "--overwrite" in refusal(*words.split())
    assert output.read_text() == "precious"
    run(*words.split(), overwrite=True)
    assert output.read_bytes() != b"precious"


@pytest.mark.parametrize("output", ["v.tif", "v.h5", "v.npy", "slices"])
def test_a_failed_write_leaves_nothing_and_the_next_run_works(scan, output):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    assert output in refusal("recon", scan, output=output, device="cpu", before=limit_files)
    assert run("recon", scan, output=output)["shape"] == [40, 65, 65]


def test_a_volume_larger_than_the_budget_is_made_whole():
    run("simulate", output="scan.h5", phantom="cylinder", columns=256, rows=256, views=64, device="cpu")
    volume = recon("scan.h5", center=127.5, memory="64MiB", device="cpu")
    assert volume[:, 128, 128] == pytest.approx(0.5 / (0.9 * 128), rel=0.01)


@pytest.mark.slow
def test_a_gpu_mostly_taken_by_others_still_does_the_job():
    cupy = pytest.importorskip("cupy")
    run("simulate", output="scan.h5", columns=1024, rows=128, device="cuda")
    expected = recon("scan.h5", device="cuda")
    taken = cupy.cuda.runtime.malloc(cupy.cuda.runtime.memGetInfo()[0] - (1200 << 20))
    try:
        assert np.linalg.norm(recon("scan.h5", device="cuda") - expected) < 5e-4 * np.linalg.norm(expected)
    finally:
        cupy.cuda.runtime.free(taken)


def start_endless_run(scan, device, **streams):
    words = command("recon", scan, output="v.tif", method="sart", iterations=10**7, device=device)
    process = subprocess.Popen(
        words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **streams
    )
    while not list(Path().glob(".*partial*")):
        assert process.poll() is None
        time.sleep(0.01)
    return process


def test_ctrl_c_ends_a_run_that_shows_its_time_left(scan, device):
    screen, terminal = pty.openpty()
    process = start_endless_run(scan, device, stderr=terminal)
    shown = b""
    while b"left" not in shown:
        shown += os.read(screen, 1000)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert [path.name for path in Path().iterdir()] == [scan]


def test_a_kill_leaves_nothing_that_looks_finished(scan):
    process = start_endless_run(scan, "cpu")
    process.kill()
    process.wait()
    assert [path.name for path in Path().iterdir() if not path.name.startswith(".")] == [scan]
    assert recon(scan).shape == (40, 65, 65)


def test_a_process_on_one_core_computes_on_one_thread():
    def confine():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    assert "1 thread," in subprocess.check_output(command("devices"), preexec_fn=confine, text=True)


@pytest.mark.slow
def test_a_marker_past_four_gibibytes_survives_conversion():
    shape = (130, 4100, 4100)
    with h5py.File("large.h5", "w") as file:
        file.create_dataset("exchange/data", shape, "u2")[-1, -1, -1] = 7
    run("convert", "large.h5", output="large.tif")
    run("convert", "large.tif", output="large.npy")
    assert np.load("large.npy", mmap_mode="r")[-1, -1, -2:].tolist() == [0, 7]


@pytest.mark.slow
def test_a_hundred_runs_give_the_same_bytes(scan, device):
    assert len({recon(scan, threads=threads, device=device).tobytes() for threads in (1, 8) * 50}) == 1


@pytest.mark.parametrize("option", ["alignment", "config", "geometry"])
def test_json_that_nests_without_end_is_refused(scan, option):
    Path("deep.json").write_text('{"version": ' + "[" * 400_000 + "]" * 400_000 + "}")
    assert "nest at most" in refusal("recon", scan, output="v.npy", **{option: "deep.json"})
