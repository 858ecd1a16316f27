"""Times the sparse products against cuSPARSE, through CuPy, or against SciPy, on one matrix in one run.

Usage: python bench/sparse.py build/bin/tomolith_bench_sparse device=cuda [emitters=1000 ...]
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from machine import seconds_for


def load(folder: Path, shape: tuple[int, int]) -> scipy.sparse.csr_matrix:
    names = ("values.float32", "columns.int32", "offsets.int64")
    return scipy.sparse.csr_matrix(tuple(np.fromfile(folder / n, n.split(".")[1]) for n in names), shape)


def scipy_seconds(forms: list[Any]) -> float:
    x = np.random.default_rng(0).standard_normal(forms[0].shape[1], np.float32)
    return min(seconds_for(partial(form.dot, x), runs=5) for form in forms)


def cusparse_seconds(matrix: Any) -> float:
    """The better of its two CSR algorithms. Descriptors and workspace are made before the clock starts."""
    import cupy
    from cupy_backends.cuda.libs import cusparse
    from cupyx.cusparse import DnVecDescriptor, SpMatDescriptor

    x = cupy.asarray(np.random.default_rng(0).standard_normal(matrix.shape[1], np.float32))
    y = cupy.zeros(matrix.shape[0], np.float32)
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    a, given, result = SpMatDescriptor.create(matrix), DnVecDescriptor.create(x), DnVecDescriptor.create(y)
    call: tuple[Any, ...] = (
        cupy.cuda.device.get_cusparse_handle(),
        cusparse.CUSPARSE_OPERATION_NON_TRANSPOSE,
    )
    call += (one.ctypes.data, a.desc, given.desc, zero.ctypes.data, result.desc, cupy.cuda.runtime.CUDA_R_32F)

    def seconds(algorithm: int) -> float:
        workspace = cupy.empty(cusparse.spMV_bufferSize(*call, algorithm), np.int8)

        def batch() -> None:
            for _ in range(10):
                cusparse.spMV(*call, algorithm, workspace.data.ptr)
            cupy.cuda.Device().synchronize()

        return seconds_for(batch, runs=5) / 10

    csr_alg1, csr_alg2 = 2, 3
    return min(seconds(csr_alg1), seconds(csr_alg2))


def time_peer(matrix: scipy.sparse.csr_matrix, on_cpu: bool) -> dict[str, object]:
    """Each peer gets a stored transpose, and SciPy also the choice of scattering."""
    if on_cpu:
        transpose = matrix.T.tocsr()
        forward, adjoint = scipy_seconds([matrix, transpose.T]), scipy_seconds([transpose, matrix.T])
        return {"name": "SciPy", "forward": forward, "adjoint": adjoint}
    import cupyx.scipy.sparse

    stored = cupyx.scipy.sparse.csr_matrix(matrix)
    return {
        "name": "cuSPARSE",
        "forward": cusparse_seconds(stored),
        "adjoint": cusparse_seconds(stored.T.tocsr()),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = json.loads(subprocess.check_output([*sys.argv[1:], f"save={folder}"]))
        matrix = load(Path(folder), (result["rows"], result["columns"]))
    result["peer"] = time_peer(matrix, result["device"] == "cpu")
    peer = result["peer"]
    for ours in (result["matrix"], result["paths"]):
        pair = peer["forward"] + peer["adjoint"]
        ours["share_of_peer"] = (ours["forward"] + ours["adjoint"]) / pair
        if "iteration" in ours:
            ours["iteration_over_peer"] = ours["iteration"] / pair
    print(json.dumps(result))


if __name__ == "__main__":
    main()
