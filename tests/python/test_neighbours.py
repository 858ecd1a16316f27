"""SciPy and ASTRA."""

import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator, lsqr
from support.scenes import error, inserts, voxels

import tomolith as tl

ANGLES = np.linspace(0.1, np.pi, 23, endpoint=False)


@pytest.mark.parametrize("voxel", [1, (0.6, 0.8, 1.7)])
def test_the_sparse_matrix_is_the_projector(voxel):
    a = tl.Projector(tl.Geometry.parallel(ANGLES, (3, 17), center=7.3, voxel_size=voxel), precision="exact")
    for operator in (a, a.T):
        x = np.random.default_rng(0).normal(size=operator.shape[1])
        assert error(operator.to_sparse() @ x, operator @ x) < 5e-6
    with pytest.raises(MemoryError, match="entries"):
        tl.Projector(tl.Geometry.parallel(ANGLES, (2000, 20000))).to_sparse()


def test_scipy_solves_with_a_projector():
    a = tl.Projector(tl.Geometry.parallel(ANGLES, (2, 17), volume_shape=(2, 9, 9)), precision="exact")
    x = np.random.default_rng(0).normal(size=(a.shape[1], 2))
    assert error(aslinearoperator(a) @ x, a.to_sparse() @ x) < 5e-6
    assert error(lsqr(a, a @ x[:, 0])[0], x[:, 0]) < 1e-3


def test_astras_two_dimensional_code_projects_alike_in_both_directions_of_conversion():
    astra = pytest.importorskip("astra")
    volume = astra.create_vol_geom(21, 33, -20, 29.5, -9, 22.5)
    image = voxels(inserts(9), (1, 21, 33))[0].astype("f4")
    plain = astra.create_proj_geom("parallel", 1.25, 57, ANGLES)
    for rays in (plain, astra.geom_postalignment(plain, 2.3)):
        geometry = tl.Geometry.from_astra(volume, rays)
        for pair in ((volume, rays), geometry.to_astra(ndim=2)):
            _, theirs = astra.create_sino(image, astra.create_projector("linear", pair[1], pair[0]))
            assert error(tl.Projector(geometry)(image), theirs) < 5e-4


def test_astras_three_dimensional_vectors_are_read_and_written():
    astra = pytest.importorskip("astra")
    volume, rays = astra.create_vol_geom(41, 45, 9), astra.create_proj_geom("parallel3d", 1, 1, 9, 47, ANGLES)
    geometry = tl.Geometry.from_astra(rays, volume)
    # With y along the array's axis, ASTRA's angles run the other way.
    ours = tl.Geometry.parallel(-ANGLES, (9, 47), volume_shape=(9, 41, 45))
    x = voxels(inserts(19), ours.volume_shape)
    assert error(tl.Projector(geometry)(x), tl.Projector(ours)(x)) < 1e-6
    written_volume, written_rays = geometry.to_astra()
    assert written_volume == volume
    assert written_rays["Vectors"] == pytest.approx(astra.geom_2vec(rays)["Vectors"])


def test_any_geometry_survives_the_round_trip():
    geometry = tl.Geometry.parallel(ANGLES, (6, 17), center=7.3, pixel_size=0.2).with_volume(
        (3, 5, 7), (0.3, 0.1, 0.4), (1, 2, 3)
    )
    again = tl.Geometry.from_astra(*geometry.to_astra())
    assert again.vectors == pytest.approx(geometry.vectors)
    assert again.origin + again.voxel_size + again.volume_shape == pytest.approx(
        (1, 2, 3, 0.3, 0.1, 0.4, 3, 5, 7)
    )
    assert again.angles == pytest.approx(ANGLES)
    with pytest.raises(ValueError, match="is none of"):
        tl.Geometry.from_astra({}, {"type": "sparse_matrix"})
