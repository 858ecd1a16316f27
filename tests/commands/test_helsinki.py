"""Scans in MATLAB's files."""

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat, savemat
from support.cones import Scanner, arc
from support.program import recon, refusal, run
from support.scenes import error, inserts, write_scan

REAL = ["htc2022_ta_sparse_example.mat", "ta_category7.mat"]


def write_mat(scanner, **changes):
    data = scanner.integrals(inserts(20))
    parameters = {
        "geometryType": "Cone",
        "distanceSourceOrigin": scanner.sod / 10,
        "distanceSourceDetector": scanner.sdd / 10,
        "distanceUnit": "cm",
        "pixelSize": 0.001,
        "pixelSizePost": scanner.pixel / 10,
        "angles": scanner.degrees,
        "tube": "Mo",
    } | changes
    sinogram = data[:, 0] if scanner.rows == 1 else data.transpose(2, 0, 1)
    savemat(
        "scan.mat",
        {
            "CtData": {
                "sinogram": sinogram,
                "parameters": {k: v for k, v in parameters.items() if v is not None},
            },
            "other": np.eye(3),
        },
    )


@pytest.mark.parametrize("rows", [1, 9])
def test_the_layout_needs_no_flags(rows):
    scanner = Scanner(arc(90), rows)
    write_mat(scanner)
    flags = scanner.write(inserts(20))
    assert error(recon("scan.mat"), recon("scan.h5", **flags)) < 1e-5
    assert run("info", "scan.mat")["fields_ignored"] == ["pixelSize", "tube"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"distanceSourceOrigin": None}, "distanceSourceOrigin in scan.mat is missing"),
        ({"pixelSizePost": -1}, "pixelSizePost in scan.mat is -1"),
        ({"distanceUnit": "inch"}, "'inch'"),
        ({"angles": arc(11)}, "11 angles, but there are 12 views"),
    ],
)
def test_bad_parameters_are_named(changes, words):
    write_mat(Scanner(arc(12), 1), **changes)
    assert words in refusal("info", "scan.mat")


def test_plain_arrays_are_read_as_they_are_indexed():
    arrays = {"stack": np.arange(60, dtype="u2").reshape(3, 4, 5), "image": np.arange(20.0).reshape(4, 5)}
    savemat("arrays.mat", arrays, do_compression=True)
    assert "stack, image" in refusal("convert", "arrays.mat", output="copy.npy")
    for name, array in arrays.items():
        run("convert", "arrays.mat", dataset=name, output=f"{name}.npy")
        assert np.array_equal(np.load(f"{name}.npy").squeeze(), array)
    assert ".mat is no known format" in refusal("convert", "stack.npy", output="copy.mat")


def segmentation(scans):
    return np.array(Image.open(scans / "htc2022/htc2022_ta_full_recon_fbp_seg.png").convert("L")) > 0


def correlation(a, b):
    """Of two masks, it is Matthews's coefficient."""
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.mark.parametrize("name", REAL)
@pytest.mark.heavy
def test_each_real_arc_reconstructs_by_sirt_the_right_way_round(scans, name):
    result = run("recon", scans / "htc2022" / name, output="v.npy", method="sirt", iterations=20, bin=4)
    assert result["residual"] < 0.03
    image, truth = np.load("v.npy")[0, 6:-6, 6:-6], segmentation(scans)[2::4, 2::4]
    mirrored = max(
        correlation(other, truth) for other in (image[::-1], image[:, ::-1], image[::-1, ::-1], image.T)
    )
    assert correlation(image, truth) > mirrored + 0.05


@pytest.mark.slow
def test_total_variation_finds_the_holes_from_both_real_arcs(scans):
    files = [loadmat(scans / "htc2022" / name, simplify_cells=True)["CtDataLimited"] for name in REAL]
    write_scan(
        "both.h5",
        np.vstack([file["sinogram"] for file in files])[:, None],
        np.hstack([file["parameters"]["angles"] for file in files]),
    )
    image = recon(
        "both.h5",
        values="attenuation",
        sod="410.66mm",
        sdd="553.74mm",
        pixel_size="0.2mm",
        size=512,
        method="tv",
        lower=0,
        upper=0.035,
    )
    assert correlation(image[0] > 0.035 / 2, segmentation(scans)) >= 0.97
