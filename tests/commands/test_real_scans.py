import json

import numpy as np
import pytest
import tifffile
from support.program import recon, refusal, run
from support.scenes import error

TOOTH_MEANS = {(350, 240): 0.00753, (280, 370): 0.00470, (335, 285): 0.00022, (100, 320): -0.00003}


def tooth_means(image):
    return [image[row - 4 : row + 5, column - 4 : column + 5].mean() for row, column in TOOTH_MEANS]


def test_the_tooth_needs_no_option(scans, device):
    result = run("recon", scans / "aps_tooth/tooth.h5", output="tooth.tif", device=device)
    assert result["center"] == pytest.approx(295.7, abs=0.6)
    assert result["shape"] == [2, 640, 640]
    with tifffile.TiffFile("tooth.tif") as file:
        settings = dict(json.loads(file.imagej_metadata["tomolith"])["settings"])
        assert tooth_means(file.asarray()[0]) == pytest.approx(list(TOOTH_MEANS.values()), abs=1e-4)
    assert float(settings["center"]) == result["center"]


@pytest.mark.parametrize("method", ["fbp", "fourier"])
def test_the_tooth_has_its_reference_values(scans, device, method):
    volume = recon(scans / "aps_tooth/tooth.h5", method=method, center=295.75, filter="ramp", device=device)
    assert tooth_means(volume[0]) == pytest.approx(list(TOOTH_MEANS.values()), abs=1e-4)


def test_a_folder_of_tiffs_with_a_dead_pixel(scans, device):
    folder = scans / "dls_tiff_series"
    files = {"flats": folder / "flat_00001.tiff", "darks": folder / "dark_00001.tiff", "device": device}
    message = refusal("recon", folder / "tiffs", output="v.npy", angles=folder / "angles.txt", **files)
    assert "111 angles, but there are 91 views" in message
    np.savetxt("angles.txt", np.loadtxt(folder / "angles.txt")[10:101])
    result = run("recon", folder / "tiffs", output="v.npy", angles="angles.txt", **files)
    assert result["center"] == pytest.approx(85.85, abs=0.5)
    assert result["repaired"] >= 91
    volume = np.load("v.npy")
    assert volume.shape == (135, 160, 160)
    assert np.isfinite(volume).all()


@pytest.mark.heavy
def test_a_neutron_sinogram_without_flats(scans, device):
    sinogram = scans / "sarepy_neutron_360/sinogram_360_neutron_image.tif"
    options = {"arc": 360, "endpoint": True, "device": device}
    assert "--values" in refusal("recon", sinogram, output="v.npy", **options)
    result = run("recon", sinogram, output="v.npy", values="counts", **options)
    assert result["center"] == pytest.approx(244.9, abs=0.5)
    open_beam = float(next(note for note in result["notes"] if "open beam" in note).split()[-2])
    assert open_beam == pytest.approx(np.median(tifffile.imread(sinogram)[:, :30]), rel=0.01)

    whole = recon(sinogram, values="counts", center=244.9, filter="hann", **options)
    half = recon(
        sinogram, values="counts", center=244.9, filter="hann", columns="200:503", size=503, **options
    )
    assert error(half, whole) < 0.2
