"""Cone beam and other geometries in Python."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cones import SCANNERS, Scanner, arc
from support.scenes import error, inserts, voxels

import tomolith as tl

ANGLES = np.radians(arc(24))


def geometry_of(scanner):
    make, own = (
        (tl.Geometry.helical, {"helical_pitch": scanner.helix})
        if scanner.helix
        else (tl.Geometry.laminography, {"lamino_angle": np.radians(scanner.lamino)})
        if scanner.lamino or not scanner.sod
        else (tl.Geometry.cone, {})
    )
    return make(
        np.radians(scanner.degrees),
        (scanner.rows, scanner.columns),
        source_axis_distance=scanner.sod,
        source_detector_distance=scanner.sdd,
        pixel_size=scanner.pixel,
        center=scanner.center,
        center_row=scanner.center_row,
        detector_roll=np.radians(scanner.roll),
        detector_pitch=np.radians(scanner.pitch),
        detector_yaw=np.radians(scanner.yaw),
        **own,
    )


def small_cone(**more):
    return tl.Geometry.cone(
        ANGLES,
        (9, 21),
        **{"source_axis_distance": 30, "source_detector_distance": 75, "pixel_size": 1} | more,
    )


def exact(geometry, radius):
    return tl.phantom_projections(geometry, "inserts", radius=radius)


tilts = st.floats(-10, 10)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(tilts, tilts, tilts, tilts, st.floats(5, 15), st.booleans(), st.integers(1, 3), st.integers(0, 4))
def test_any_scanner_and_any_part_of_it_has_the_documented_rays(
    roll, pitch, yaw, lamino, center, is_cone, step, first
):
    distances = (30, 80) if is_cone else (None, None)
    scanner = Scanner(arc(5), 13, 21, 0.5, *distances, center, 5.5, roll, pitch, yaw, 4 * lamino)
    geometry = geometry_of(scanner)
    part = geometry.crop(slice(first, None), slice(first, None, step)).take_views([3, 1])
    truth = scanner.integrals(inserts(6))
    assert error(exact(geometry, 6 * scanner.voxel), truth) < 1e-3
    assert error(exact(part, 6 * scanner.voxel), truth[[3, 1], first:, first::step]) < 1e-3
    assert (geometry.center, geometry.center_row, *geometry.voxel_size[1:]) == pytest.approx(
        (center, 5.5, scanner.voxel, scanner.voxel), rel=0.04
    )


@pytest.mark.parametrize("name", SCANNERS)
def test_a_geometry_survives_files_pickles_vectors_and_astra(name):
    geometry = geometry_of(SCANNERS[name])
    geometry.save("geometry.json")
    free = tl.Geometry.from_vectors(geometry.vectors, geometry.detector_shape, cone=geometry.is_cone)
    for again in (
        tl.Geometry.load("geometry.json"),
        pickle.loads(pickle.dumps(geometry)),
        tl.Geometry.from_astra(*geometry.to_astra()),
        free,
    ):
        assert again.vectors == pytest.approx(geometry.vectors)
        assert again.volume_shape == geometry.volume_shape
        assert again.origin + again.voxel_size == pytest.approx(
            geometry.origin + geometry.voxel_size, abs=0.02
        )


def test_astras_fan_beam_projects_alike_in_both_directions_of_conversion():
    astra = pytest.importorskip("astra")
    volume = astra.create_vol_geom(41, 53, -30, 23, -19, 22)
    image = voxels(inserts(18), (1, 41, 53))[0].astype("f4")
    plain = astra.create_proj_geom("fanflat", 1.5, 77, ANGLES + 0.1, 90, 60)
    for rays in (plain, astra.geom_postalignment(plain, 2.3)):
        geometry = tl.Geometry.from_astra(volume, rays)
        for pair in ((volume, rays), geometry.to_astra(ndim=2)):
            _, theirs = astra.create_sino(
                image,
                astra.create_projector(
                    "strip_fanflat" if pair[1] is plain else "line_fanflat", pair[1], pair[0]
                ),
            )
            assert error(tl.Projector(geometry)(image), theirs) < 0.015
    ours = tl.Geometry.fan(
        ANGLES + 0.1, 77, source_axis_distance=90, source_detector_distance=150, pixel_size=1.5
    )
    assert ours.to_astra(ndim=2)[1]["Vectors"] == pytest.approx(astra.geom_2vec(plain)["Vectors"])


def test_astras_cone_has_our_vectors():
    astra = pytest.importorskip("astra")
    rays = astra.create_proj_geom("cone", 0.5, 0.7, 9, 47, ANGLES, 90, 60)
    geometry = tl.Geometry.from_astra(astra.create_vol_geom(21, 25, 9), rays)
    assert geometry.to_astra()[1]["type"] == "cone_vec"
    assert geometry.to_astra()[1]["Vectors"] == pytest.approx(astra.geom_2vec(rays)["Vectors"])
    assert geometry.magnification == pytest.approx(150 / 90)


@pytest.mark.parametrize("solver", [tl.sart, tl.cgls, tl.mlem, tl.asd_pocs, tl.tval3, tl.tv])
def test_every_solver_works_in_a_cone(solver, device):
    geometry = small_cone()
    a = tl.Projector(geometry, device=device)
    truth = tl.phantom(geometry, "inserts", radius=1.7)
    assert error(solver(a, a(truth), iterations=30).x, truth) < 0.25


def test_gradients_pass_through_a_cone():
    torch = pytest.importorskip("torch")
    for a in (tl.Projector(small_cone(), precision="exact"), tl.Fbp(small_cone(), precision="exact")):
        x = torch.randn(2, *a.domain, generator=torch.Generator().manual_seed(0), requires_grad=True)
        y = a(x)
        (y**2).sum().backward()
        assert float((x.grad * x.detach()).sum()) == pytest.approx(
            2 * float((y.detach() ** 2).sum()), rel=1e-4
        )


def test_pipeline_tasks_take_a_fan_and_live_slices_a_cone(device):
    scanner = Scanner(arc(120), rows=9)
    beam = "sod=60mm sdd=150mm pixel-size=0.5mm"
    views = scanner.integrals(inserts(24))
    truth = voxels(inserts(24), (9, 61, 61)) / scanner.voxel
    live = tl.run(f"a ! live-slices rows=1,6 every=120 {beam}", {"a": views}, device=device)
    assert error(np.reshape(live, (2, 61, 61)), truth[[1, 6]]) < 0.08
    # These tasks' angles run the other way.
    fan = f"{beam} angle-step={-2 * np.pi / 120}"
    both = np.stack([views[:, 4], 2 * views[:, 4]])
    for task in ("fbp", "cgls iterations=8"):
        assert (
            error(tl.run(f"a ! {task} {fan}", {"a": both}, device=device), np.stack([truth[4], 2 * truth[4]]))
            < 0.08
        )
    assert (
        error(tl.run(f"a ! forwardproject number=120 {fan}", {"a": truth[4:5]}, device=device), both[:1])
        < 0.02
    )


def test_a_scan_gives_its_geometry_and_line_integrals():
    distances = {"source_axis_distance": 30, "source_detector_distance": 75, "pixel_size": 1}
    tl.simulate("scan.h5", rows=9, columns=41, center=21.5, detector_roll=0.02, **distances)
    geometry = tl.open_scan("scan.h5").geometry
    assert (geometry.center, geometry.magnification, geometry.voxel_size[2]) == pytest.approx(
        (21.5, 2.5, 0.4)
    )
    assert error(tl.fbp(*tl.correct("scan.h5", rows=(3, 5))), tl.reconstruct("scan.h5")[3:5]) < 1e-3


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"source_axis_distance": 80}, "swapped"),
        ({"source_detector_distance": None}, "source-detector-distance is missing"),
        ({"pixel_size": None}, "needs pixel_size"),
        ({"detector_roll": np.nan}, "detector-roll is nan"),
        ({"volume_shape": (9, 200, 200)}, "lies inside"),
        ({"center": 500, "volume_shape": (9, 21, 21)}, "no ray reaches the detector"),
    ],
)
def test_impossible_cones_are_refused(more, words):
    with pytest.raises(ValueError, match=words):
        small_cone(**more)
