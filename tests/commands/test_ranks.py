import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from support.cones import Scanner, arc, scattered
from support.program import command, recon, run
from support.scenes import error, half_turn, inserts, integrals, write_counts

pytestmark = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")

# Shared memory and loopback only, on any count of cores. Open MPI leaks at exit.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HWLOC_COMPONENTS": "-opencl,-gl",
    "ASAN_OPTIONS": "detect_leaks=0",
}


def start(count, *words, before=(), **options):
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(count), *before]
    return subprocess.Popen(
        [*launcher, *command(*words, **{"device": "cpu", **options})],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | SETTINGS,
    )


def on_ranks(count, *words, **options):
    job = start(count, *words, **options, json=True, overwrite=True)
    out, messages = job.communicate(timeout=300)
    assert job.returncode == 0, messages
    result = json.loads(out)
    assert result["ranks"] == count
    return result


def small_scan(rows=7):
    return write_counts("scan.h5", integrals(inserts(14), half_turn(24), rows, 37), half_turn(24))


@pytest.mark.parametrize("more", [{}, {"method": "tv", "iterations": 4, "bin": 2, "rows": "40:62"}], ids=str)
def test_a_real_scan_is_the_same_on_any_count_of_ranks(scans, more):
    series = scans / "dls_tiff_series"
    np.savetxt("angles.txt", np.loadtxt(series / "angles.txt")[10:101])
    options = {
        "flats": series / "flat_00001.tiff",
        "darks": series / "dark_00001.tiff",
        "angles": "angles.txt",
    }
    alone = run("recon", series / "tiffs", output="alone.npy", device="cpu", **options, **more)
    assert alone["ranks"] == 1
    for count in (1, 2, 3):
        shared = on_ranks(count, "recon", series / "tiffs", output="shared.npy", **options, **more)
        assert error(np.load("shared.npy"), np.load("alone.npy")) < 5e-5
        assert [shared[key] for key in ("center", "repaired", "notes")] == [
            alone[key] for key in ("center", "repaired", "notes")
        ]


@pytest.mark.parametrize(("method", "rows"), [("sart", 7), ("tval3", 7), ("tv", 2), ("fbp", 2)])
def test_ranks_fill_one_folder_even_if_some_have_no_slice(device, method, rows):
    options = {"center": 18, "method": method, "precision": "exact", "device": device}
    options |= {} if method == "fbp" else {"iterations": 4}
    alone = run("recon", small_scan(rows), output="alone.npy", **options)
    shared = on_ranks(3, "recon", "scan.h5", output="slices/", **options)
    assert error(tifffile.imread(sorted(Path("slices").iterdir())), np.load("alone.npy")) < 5e-5
    assert shared.get("residual", 0) == pytest.approx(alone.get("residual", 0), rel=1e-3)


@pytest.mark.heavy
@pytest.mark.parametrize(("method", "kib"), [("fbp", None), ("sart", 1024), ("tv", 1536)])
def test_a_cone_is_the_same_in_an_eighth_of_its_memory_on_two_devices_and_on_ranks(device, method, kib):
    options = Scanner(arc(36), rows=80, columns=65, center=33.3).write(inserts(24))
    options |= {"method": method, "precision": "exact", "roi": ":,:,3:76"}
    options |= {"fbp": {}, "sart": {"iterations": 2, "subsets": 3}, "tv": {"iterations": 2}}[method]
    whole = recon("scan.h5", device=device, **options)
    assert error(recon("scan.h5", device=f"cpu,{device}", **options), whole) < 5e-5
    on_ranks(3, "recon", "scan.h5", output="slices/", device=device, **options)
    assert error(tifffile.imread(sorted(Path("slices").iterdir())), whole) < 5e-5
    if kib:
        notes = run("recon", "scan.h5", output="v.npy", device=device, memory=f"{kib}KiB", **options)["notes"]
        (size,) = [float(note.split()[2]) for note in notes if "MiB exceed the budget" in note]
        assert 1024 * size >= 8 * kib
        assert error(np.load("v.npy"), whole) < 5e-5


def test_an_aligned_slab_is_turned_as_on_one_rank():
    options = {"align": "rigid", "thickness": 20, "device": "cpu"}
    alone = recon(small_scan(20), **options)
    on_ranks(2, "recon", "scan.h5", output="shared.npy", **options)
    assert error(np.load("shared.npy"), alone) < 5e-5


def test_a_checkpoint_serves_any_count_of_ranks():
    options = {"center": 18, "method": "tv", "device": "cpu"}
    whole = recon(small_scan(), iterations=6, **options)
    options |= {"checkpoint": "state", "checkpoint_interval": 0}
    on_ranks(3, "recon", "scan.h5", output="early.npy", iterations=3, **options)
    assert (
        "resumed from state"
        in on_ranks(2, "recon", "scan.h5", output="v.npy", iterations=6, **options)["notes"]
    )
    assert error(np.load("v.npy"), whole) < 5e-5


@pytest.mark.parametrize("form", ["csr.npz", "csc.npz", "coo.mtx", "dense.npy", "complex.npy"])
def test_tval3_on_a_matrix_split_by_rows(form):
    random = np.random.default_rng(0)
    matrix = scipy.sparse.random(100, 4 * 6 * 7, 0.2, random_state=0, format="csr")
    if form.endswith(".npz"):
        scipy.sparse.save_npz(form, matrix.asformat(form[:3]))
    elif form.endswith(".mtx"):
        scipy.io.mmwrite(form, matrix)
    else:
        matrix = matrix.toarray() * (
            np.exp(1j * random.uniform(0, 6, matrix.shape)) if "complex" in form else 1
        )
        np.save(form, np.asfortranarray(matrix) if "complex" in form else matrix)
    truth = np.zeros((4, 6, 7))
    truth[1:, 2:5, 1:4] = 1
    np.save("data.npy", matrix @ truth.ravel())
    options = {"shape": "4,6,7", "periodic": True, "iterations": 30, "dtype": "float64", "device": "cpu"}
    run("solve", form, "data.npy", output="alone.npy", **options)
    on_ranks(3, "solve", form, "data.npy", output="shared.npy", **options)
    assert error(np.load("shared.npy"), np.load("alone.npy")) < 1e-8


def test_subsets_of_a_shared_matrix_reach_the_solution():
    matrix = scipy.sparse.random(200, 20, 0.3, random_state=1, format="csr")
    scipy.sparse.save_npz("matrix.npz", matrix)
    np.save("data.npy", matrix @ np.arange(20.0))
    on_ranks(2, "solve", "matrix.npz", "data.npy", output="x.npy", shape="4,5", method="sart", iterations=100)
    assert error(np.load("x.npy").ravel(), np.arange(20.0)) < 1e-3


def test_one_rank_s_failure_is_told_once_and_leaves_nothing():
    Path("views").mkdir()
    for view, image in enumerate(integrals(inserts(14), half_turn(24), 8, 37).astype("float32")):
        tifffile.imwrite(f"views/{view}.tif", image, rowsperstrip=1, compression="zlib")
    with tifffile.TiffFile("views/5.tif") as file:
        last_row = file.pages[0].dataoffsets[-1]
    with open("views/5.tif", "r+b") as file:
        file.seek(last_row)
        file.write(b"damaged")
    options = {"arc": 180, "values": "attenuation", "center": 18}
    job = start(3, "recon", "views", output="v.npy", **options)
    _, messages = job.communicate(timeout=60)
    assert job.returncode == 1
    assert messages.count("tomolith: ") == messages.count("5.tif") == 1
    assert os.listdir() == ["views"]


@pytest.mark.parametrize("output", ["v.tif", "slices/"])
def test_a_dead_rank_leaves_no_output(output):
    options = {"center": 18, "method": "tv", "iterations": 10**6, "tolerance": 0}
    options |= {"checkpoint": "state", "checkpoint_interval": 0}
    note_process = ["sh", "-c", 'echo $$ > rank$OMPI_COMM_WORLD_RANK; exec "$0" "$@"']
    job = start(3, "recon", small_scan(), before=note_process, output=output, **options)
    while not Path("state").exists():
        assert job.poll() is None
        time.sleep(0.05)
    os.kill(int(Path("rank1").read_text()), signal.SIGKILL)
    job.communicate(timeout=30)
    assert job.returncode != 0
    assert not Path(output).exists()


def test_a_plain_run_does_not_load_mpi():
    words = command("recon", small_scan(), output="v.npy", center=18, device="cpu")
    loaded = subprocess.run(
        words, capture_output=True, text=True, env=os.environ | {"LD_DEBUG": "files"}
    ).stderr
    assert "libtomolith" in loaded
    assert "libmpi" not in loaded


@pytest.mark.slow
def test_memory_per_rank_falls():
    run("simulate", output="scan.h5", columns=512, rows=512, views=64)
    peaks = {}
    for count in (1, 4):
        timer = ["time", "--append", "--output", f"peaks{count}", "--format", "%M"]
        on_ranks(
            count, "recon", "scan.h5", output="v/", before=timer, method="tv", iterations=1, center=255.5
        )
        peaks[count] = np.loadtxt(f"peaks{count}").max()
    assert peaks[4] < 0.35 * peaks[1]


def test_ranks_share_the_slices_of_a_cone_and_the_roll_that_the_first_finds():
    scanner = Scanner(center=31.2, roll=2)
    scanner.write(scattered(24, 12))
    options = scanner.flags("center", "detector_roll") | {"values": "attenuation", "rows": "5:20"}
    on_ranks(2, "recon", "scan.h5", output="shared.npy", **options)
    assert error(np.load("shared.npy"), recon("scan.h5", device="cpu", **options)) < 1e-4


@pytest.mark.parametrize("output", ["shared.zarr", "shared"])
def test_integer_output_has_one_range_on_all_ranks(output):
    scan = small_scan()
    volume = recon(scan, device="cpu")
    result = on_ranks(3, "recon", scan, output=output, dtype="uint16")
    assert result["range"] == pytest.approx([volume.min(), volume.max()], rel=1e-4)
    assert run("info", output)["range"] == result["range"]
    run("convert", output, output="values.npy", dtype="float32")
    assert error(np.load("values.npy"), volume) < 1e-4
