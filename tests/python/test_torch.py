import copy
import pickle

import numpy as np
import pytest

import tomolith as tl

torch = pytest.importorskip("torch")
import tomolith.torch as tt  # noqa: E402

ANGLES = np.linspace(0, np.pi, 5, endpoint=False)
GEOMETRIES = {
    "rows are slices": tl.Geometry.parallel(ANGLES, (2, 6), center=2.2),
    "other voxels": tl.Geometry.parallel(ANGLES, (3, 6), voxel_size=(1.4, 1.3, 0.9)),
}
homes = pytest.mark.parametrize("home", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])


@homes
@pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)
@pytest.mark.parametrize("function", [tt.project, tt.back_project, tt.fbp])
def test_first_and_second_gradients_agree_with_finite_differences(home, geometry, function):
    torch.manual_seed(0)
    shape = geometry.volume_shape if function is tt.project else geometry.projection_shape
    x = torch.randn(2, *shape, dtype=torch.float64, device=home, requires_grad=True)

    def quadratic(x):
        return function(x, geometry, precision="exact").square()

    # Central differences are exact for a quadratic, so a long step can stand clear of float32's rounding.
    close = {"eps": 0.25, "atol": 1e-3, "rtol": 1e-3, "fast_mode": True}
    assert torch.autograd.gradcheck(quadratic, x, check_forward_ad=True, **close)
    assert torch.autograd.gradgradcheck(quadratic, x, **close)


@homes
@pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)
def test_a_batch_is_its_items(home, geometry):
    torch.manual_seed(0)
    for a in (tl.Projector(geometry), tl.Projector(geometry).T, tl.Fbp(geometry), tl.Fbp(geometry).T):
        x = torch.rand(3, 2, *a.domain, device=home)
        items = torch.stack([a(item) for item in x.flatten(0, 1)]).unflatten(0, (3, 2))
        assert (tt.apply(a, x) - items).norm() < 5e-4 * items.norm()
        assert (torch.vmap(tt.Layer(a))(x) - items).norm() < 5e-4 * items.norm()
        assert tt.apply(a, x[:0]).shape == (0, 2, *a.range)


def test_images_may_come_with_or_without_a_channel():
    geometry = tl.Geometry.parallel(ANGLES, 6)
    assert tt.project(torch.ones(4, 1, 6, 6), geometry).shape == (4, 5, 1, 6)
    assert tt.project(torch.ones(4, 6, 6), geometry).shape == (4, 5, 6)
    with pytest.raises(ValueError, match=r"\(4, 6, 7\)"):
        tt.project(torch.ones(4, 6, 7), geometry)


def test_a_plain_call_keeps_the_gradient():
    a = tl.Projector(GEOMETRIES["rows are slices"], precision="exact")
    x = torch.ones(a.domain, requires_grad=True)
    a(x).sum().backward()
    assert torch.allclose(x.grad, a.T(torch.ones(a.range)))


def test_a_layer_can_be_copied_and_saved():
    layer = tt.Layer(tl.Fbp(GEOMETRIES["other voxels"], filter="hann"))
    x = torch.rand(layer.a.domain)
    expected = layer(x)
    assert torch.equal(copy.deepcopy(layer)(x), expected)
    assert torch.equal(pickle.loads(pickle.dumps(layer))(x), expected)
