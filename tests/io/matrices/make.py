"""Writes the samples in this folder with SciPy and NumPy. matrices_test.cpp holds the same numbers."""

from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

HERE = Path(__file__).parent
A = np.array([[1.0, 0, 2, 0], [0, 0, 0, 0], [0, 3, 0, -4]])
C = A * (1 + 2j)
b = np.array([5.0, 6, 7])

scipy.sparse.save_npz(HERE / "csr.npz", scipy.sparse.csr_matrix(A.astype(np.float32)))
scipy.sparse.save_npz(HERE / "csc_complex.npz", scipy.sparse.csc_array(C), compressed=False)
scipy.sparse.save_npz(HERE / "coo.npz", scipy.sparse.coo_array(A.astype(np.int16)))
scipy.sparse.save_npz(HERE / "dia.npz", scipy.sparse.dia_array(A))
np.savez(HERE / "problem.npz", A=A, b=b, note="text")
np.save(HERE / "fortran_complex.npy", np.asfortranarray(C.astype(">c8")))
scipy.io.savemat(
    HERE / "problem.mat", {"A": scipy.sparse.csc_array(A), "b": b[:, None], "mu": 256, "note": "text"}
)
several = {"dense": A, "waves": scipy.sparse.csc_array(C), "b": b * 1j, "u": np.arange(24.0).reshape(2, 3, 4)}
scipy.io.savemat(
    HERE / "several.mat", several | {"paths": np.arange(14.0).reshape(2, 7)}, do_compression=True
)
