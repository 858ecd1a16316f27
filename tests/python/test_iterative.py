import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator
from support.program import recon
from support.scenes import error, half_turn, inserts, integrals, write_scan

import tomolith as tl

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(70, 24)) * (RANDOM.random((70, 24)) < 0.4)
DATA = RANDOM.normal(size=70)
SOLUTION = np.linalg.lstsq(MATRIX, DATA, rcond=None)[0].reshape(2, 3, 4)
FORMS = {
    "dense": np.array,
    "fortran": np.asfortranarray,
    "list": np.ndarray.tolist,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "coo": scipy.sparse.coo_array,
    "lil": scipy.sparse.lil_array,
    "linear operator": aslinearoperator,
    "callbacks": lambda a: tl.Callbacks(lambda x: a @ x.ravel(), lambda y: y @ a, (2, 3, 4)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-5), ("float64", 1e-12)])
def test_any_matrix_is_solved_in_the_datas_precision(device, form, dtype, bound):
    result = tl.cgls(FORMS[form](MATRIX), DATA.astype(dtype), shape=(2, 3, 4), iterations=100, device=device)
    assert result.x.dtype == dtype
    assert error(result.x, SOLUTION) < bound


def test_a_matrix_multiplies_in_either_order_real_or_complex(device):
    matrix = MATRIX + 1j * MATRIX[::-1]
    a = tl.Matrix(scipy.sparse.csr_array(matrix), (2, 3, 4), order="matlab", device=device)
    assert error(a(SOLUTION), matrix @ SOLUTION.ravel("F")) < 1e-14
    assert error(a.adjoint(DATA), (matrix.conj().T @ DATA).reshape(2, 3, 4, order="F")) < 1e-14
    for operator in (a, aslinearoperator(matrix)):
        x = tl.cgls(operator, matrix @ np.full(24, 2j), iterations=100, tolerance=1e-13).x
        assert error(x, np.full(x.shape, 2j)) < 1e-10


def test_cupys_matrices_and_arrays_stay_cupys():
    cupy = pytest.importorskip("cupy")
    from cupyx.scipy.sparse import csr_matrix

    dense = cupy.array(MATRIX)
    for a in (
        dense,
        csr_matrix(dense),
        tl.Callbacks(lambda x: dense @ x.ravel(), lambda y: y @ dense, (2, 3, 4)),
    ):
        assert error(tl.cgls(a, cupy.array(DATA), shape=(2, 3, 4), iterations=100).x.get(), SOLUTION) < 1e-12


@pytest.mark.parametrize("name", ["sart", "cgls", "mlem", "asd_pocs", "tval3", "tv"])
def test_each_solver_gives_the_commands_volume(name):
    data = integrals(inserts(13), half_turn(20), 5, 33).astype("f4")
    a = tl.Projector(tl.Geometry.parallel(np.radians(half_turn(20)), (5, 33)))
    options = {"iterations": 5} | ({"model": "l2"} if name == "tval3" else {})
    result = getattr(tl, name)(a, data, **options)
    write_scan("scan.h5", data, half_turn(20))
    assert (
        error(
            result.x,
            recon(
                "scan.h5",
                values="attenuation",
                center=16,
                no_mask=True,
                method=name.replace("_", "-"),
                **options,
            ),
        )
        < 1e-5
    )
    assert result.residuals[-1] == pytest.approx(error(a(result.x), data), rel=1e-3)


def test_a_volume_beyond_the_budget_gives_the_same_result(device, caplog):
    a = tl.Projector(
        tl.Geometry.parallel(np.radians(half_turn(20)), (37, 65)), precision="exact", device=device
    )
    data = tl.phantom_projections(a.geometry, "inserts")
    options = {"iterations": 4, "weights": np.exp(-data), "support": tl.phantom(a.geometry, "cylinder") > 0}
    with caplog.at_level("INFO", "tomolith"):
        in_slabs = tl.tv(a, data, memory="3MiB", **options).x
    assert "exceed the budget" in caplog.text
    assert error(in_slabs, tl.tv(a, data, **options).x) < 1e-4
    assert not in_slabs[~options["support"]].any()


def test_tval3_logs_its_error_resumes_and_plots():
    image = np.zeros((12, 16))
    image[2:7, 3:9] = 1
    matrix = np.random.default_rng(1).uniform(-0.5, 0.5, (80, 192))
    problem = {"a": matrix, "b": matrix @ image.ravel(), "shape": (12, 16), "nonneg": True, "truth": image}
    result = tl.tval3(**problem)
    assert result.errors[-1] == pytest.approx(error(result.x, image), rel=1e-6)
    assert result.errors[-1] < 0.005
    tl.tval3(**problem, iterations=9, checkpoint="state", checkpoint_interval=0)
    assert np.array_equal(tl.tval3(**problem, checkpoint="state").x, result.x)
    result.plot("plot.png")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_divergence_is_a_status_with_the_best_iterate():
    wrong_adjoint = tl.Callbacks(lambda x: 1 * x, lambda y: y - 3 * (y - y.mean()), 8)
    with pytest.warns(UserWarning, match="diverged"):
        result = tl.sart(wrong_adjoint, np.arange(8.0) + 10, iterations=1000)
    assert result.stop_reason == "diverged"
    assert np.isfinite(result.x).all()
    assert result.residuals[-1] < max(result.residuals) / 100


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: tl.cgls(MATRIX, DATA[1:]), ValueError, r"\(69,\), but the matrix has 70 rows"),
        (lambda: tl.cgls(MATRIX, DATA, shape=(5, 5)), ValueError, "70 x 24.*5 x 5"),
        (lambda: tl.cgls(MATRIX * np.nan, DATA), ValueError, "(?i)nan"),
        (lambda: tl.mlem(abs(MATRIX), DATA), ValueError, "negative"),
        (lambda: tl.tv(MATRIX, DATA, lower=2, upper=1), ValueError, "lower"),
        (lambda: tl.tv(MATRIX, DATA, mu=1), ValueError, "no option 'mu'"),
        (
            lambda: tl.cgls(tl.Callbacks(lambda x: 1 / 0, lambda y: 1 / 0, 3), DATA),
            ZeroDivisionError,
            "division",
        ),
        (lambda: tl.cgls(tl.Callbacks(lambda x: x, lambda y: y, 3), DATA), ValueError, r"\(3,\)"),
    ],
)
def test_bad_problems_are_named(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


def test_the_bowl_example_finds_both_speeds():
    lines = subprocess.check_output(
        [sys.executable, Path(__file__).parents[2] / "examples/ultrasound_bowl.py"], text=True
    ).splitlines()
    assert [float(line.split()[-1]) for line in lines[1:]] == pytest.approx([1460, 1560], abs=3)
