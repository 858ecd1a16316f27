"""Living inside another program."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import tomolith as tl

GEOMETRY = tl.Geometry.parallel(np.linspace(0, np.pi, 30, endpoint=False), (4, 33))
DATA = tl.phantom_projections(GEOMETRY)
EXAMPLES = Path(__file__).parents[2] / "examples"
ENDLESS = {"iterations": 10**7}


def python(*arguments, **environment):
    return subprocess.check_output([sys.executable, *arguments], text=True, env=os.environ | environment)


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: tl.open_scan("absent\udcff.h5"), OSError, "absent"),
        (lambda: tl.fbp(DATA, GEOMETRY, fliter="ramp"), ValueError, "did you mean --filter"),
        (lambda: tl.fbp(DATA, GEOMETRY, cutoff=2), ValueError, "up to 1"),
        (lambda: tl.fbp(DATA, None), ValueError, "Geometry"),
        (lambda: tl.fbp(DATA, GEOMETRY, device="cuda:99"), OSError, "cuda:99"),
        (lambda: tl.sart(tl.Projector(GEOMETRY), DATA * np.nan), ValueError, "NaN"),
        (
            lambda: tl.sart(tl.Projector(GEOMETRY), DATA, x0=np.zeros((33, 33, 4))),
            ValueError,
            r"\(4, 33, 33\)",
        ),
        (lambda: tl.Geometry.parallel(np.arange(180), 9), ValueError, "degrees"),
        (lambda: tl.Geometry.parallel([0, np.nan], 9), ValueError, "view 1"),
        (lambda: tl.Geometry.parallel([], 9), ValueError, "not 0"),
        (lambda: tl.Geometry.parallel([0], (2.5, 9)), ValueError, "whole numbers"),
        (lambda: tl.Geometry.parallel([0], (-1, 9)), ValueError, "not -1"),
        (lambda: tl.phantom(GEOMETRY, radius=-1), ValueError, "-1"),
        (lambda: tl.write("a.tif", np.ones((2, 2), complex)), ValueError, "complex128"),
        (lambda: tl.write("a.tif", np.ones((0, 2, 2))), ValueError, "0"),
        (lambda: tl.reconstruct(DATA, arc=np.pi, values="linear", memory=1000), MemoryError, "one slice"),
    ],
)
def test_errors_are_pythons_with_the_cause(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


def test_a_callback_sees_each_iteration_and_may_stop_or_fail():
    seen = []
    a = tl.Projector(GEOMETRY)
    result = tl.sart(a, DATA, callback=lambda number, residual: seen.append(number) or number == 3, **ENDLESS)
    assert (seen, result.stop_reason, len(result.residuals)) == ([1, 2, 3], "stopped", 3)
    assert result.residuals[-1] == pytest.approx(
        np.linalg.norm(a(result.x) - DATA) / np.linalg.norm(DATA), rel=1e-3
    )
    with pytest.raises(ZeroDivisionError):
        tl.reconstruct(
            DATA, arc=np.pi, values="linear", center=16, method="sart", callback=lambda *_: 1 / 0, **ENDLESS
        )


@pytest.mark.parametrize("name", ["sart", "reconstruct"])
def test_long_work_frees_the_gil_shows_a_bar_and_ends_on_ctrl_c(name, device, capsys):
    shown = []

    def interrupt_once_the_bar_is_up():
        while "left" not in "".join(shown):
            time.sleep(0.05)
            shown.append(capsys.readouterr().err)
        os.kill(os.getpid(), signal.SIGINT)

    calls = {
        "sart": lambda: tl.sart(tl.Projector(GEOMETRY, device=device), DATA, **ENDLESS),
        "reconstruct": lambda: tl.reconstruct(
            DATA, "v.tif", arc=np.pi, values="linear", center=16, method="sart", device=device, **ENDLESS
        ),
    }
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_the_bar_is_up, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        calls[name]()
    signal.signal(signal.SIGINT, outer)
    assert list(Path().iterdir()) == []
    assert tl.fbp(DATA, GEOMETRY, device=device).any()


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_memory_stays_flat_over_many_geometries_and_errors():
    def calls(count):
        for call in range(count):
            size = 5 + call % 23
            geometry = tl.Geometry.parallel(
                np.linspace(0, 3, 3 + call % 7), (2, size), center=size / 2 - call % 5 / 7
            )
            data = tl.Projector(geometry)(np.ones(geometry.volume_shape))
            if call % 100 == 0:
                with pytest.raises(ValueError, match="NaN"):
                    tl.sart(tl.Projector(geometry), data * np.nan)
            elif call % 10 == 0:
                tl.fbp(data, geometry)
        return resident_bytes()

    before = calls(1000)
    assert calls(10_000) - before < 4 << 20


@pytest.mark.parametrize("others", ["h5py", "torch"])
@pytest.mark.parametrize("order", ["tomolith, {}", "{}, tomolith"])
def test_it_works_beside_other_packages_in_either_order(others, order):
    pytest.importorskip(others)
    use = {
        "h5py": "print(h5py.File('scan.h5')['exchange/data'].shape[2])",
        "torch": "print(int(torch.ones(33, device='cuda' if torch.cuda.is_available() else 'cpu').sum()))",
    }
    ours = "tomolith.simulate('scan.h5', columns=33, rows=4); print(tomolith.reconstruct('scan.h5', center=16).shape[2])"
    assert python("-c", f"import {order.format(others)}; {ours}; {use[others]}").split() == ["33", "33"]


def test_it_starts_without_a_gpu_and_imports_nothing_heavy(tmp_path):
    script = "import sys, tomolith; print([d.name for d in tomolith.devices() if d.problem], {'torch', 'scipy', 'tqdm'} & set(sys.modules))"
    assert (
        python("-c", script, CUDA_VISIBLE_DEVICES="", OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="")
        == "['cuda', 'opencl'] set()\n"
    )


def test_the_plotting_example_draws():
    pytest.importorskip("matplotlib")
    assert "256 x 8 x 256" in python(EXAMPLES / "plot_scan.py", MPLBACKEND="agg")
    assert Path("scan.png").stat().st_size > 10_000


def test_the_learned_example_beats_fbp():
    pytest.importorskip("torch")
    fbp, learned = (
        float(line.split()[1]) for line in python(EXAMPLES / "learned_reconstruction.py").splitlines()
    )
    assert learned < 0.7 * fbp
