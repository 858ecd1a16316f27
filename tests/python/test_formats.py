"""Files as other libraries write and read them."""

import multiprocessing
from pathlib import Path

import h5py
import hdf5plugin
import mrcfile
import numcodecs
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from zarr import codecs

import tomolith as tl

FILTERS = {
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "lz4": hdf5plugin.LZ4(nbytes=1000),
    "bitshuffle": hdf5plugin.Bitshuffle(),
    "bitshuffle_zstd": hdf5plugin.Bitshuffle(nelems=24, cname="zstd"),
    "bitshuffle_alone": hdf5plugin.Bitshuffle(cname="none"),
    "blosc": hdf5plugin.Blosc("zstd", shuffle=2),
    "bzip2": hdf5plugin.BZip2(),
    "zstd": hdf5plugin.Zstd(),
    "scale_offset": {"scaleoffset": 0},
}


def counts(dtype="u2", shape=(5, 37, 71)):
    return np.random.default_rng(1).poisson(40, shape).astype(dtype)


def test_every_numeric_sample_reads_as_its_own_library_reads_it(scans):
    formats = scans.parent / "formats"
    checked = 0
    for path in [*formats.rglob("*.h5"), *formats.rglob("*.hdf5"), *formats.rglob("*.nxs")]:
        with h5py.File(path) as file:
            names = []
            file.visit_links(names.append)
            for name in names:
                data = file.get(name)
                if (
                    isinstance(data, h5py.Dataset)
                    and data.dtype.kind in "iuf"
                    and data.ndim >= 1 + 2 * (path.suffix == ".nxs")
                ):
                    assert_array_equal(tl.read(path, name).reshape(data.shape), data[()], f"{path}:{name}")
                    checked += 1
    assert checked > 140
    for path in formats.glob("generated/*.tif"):
        assert_array_equal(tl.read(path), tifffile.imread(path))
    for path in formats.glob("tiff_image_rs/BigTIFF*"):
        assert_array_equal(tl.read(path, "z=0").transpose(1, 2, 0), tifffile.imread(path))
    for path in formats.glob("mrc_ccpem/*3197*"):
        assert_array_equal(tl.read(path), mrcfile.read(path))


@pytest.mark.parametrize("name", FILTERS)
def test_filters_are_decoded_directly_and_behind_virtual_datasets(name):
    for dtype, chunks, limits in [
        ("u1", (1, 37, 71), None),
        (">u2", (2, 20, 33), (5, None, 71)),
        ("f8", (5, 3, 2), None),
    ]:
        data = counts(dtype)
        with h5py.File(f"{dtype}.h5", "w", libver="v110") as file:
            source = h5py.VirtualSource(
                file.create_dataset("a", data=data, chunks=chunks, maxshape=limits, **FILTERS[name])
            )
            cropped, woven = h5py.VirtualLayout((5, 30, 71), dtype), h5py.VirtualLayout(data.shape, dtype)
            cropped[:], woven[0::2], woven[1::2] = source[:, 7:], source[2:], source[:2]
            file.create_virtual_dataset("cropped", cropped)
            file.create_virtual_dataset("woven", woven)
        assert_array_equal(tl.read(f"{dtype}.h5", "a"), data)
        assert_array_equal(tl.read(f"{dtype}.h5", "cropped"), data[:, 7:])
        assert_array_equal(tl.open_stack(f"{dtype}.h5", "woven")[:, 5:9], data[[2, 0, 3, 1, 4], 5:9])


@pytest.mark.parametrize("name", sorted(FILTERS.keys() - {"scale_offset"}))
def test_a_chunk_that_is_cut_off_is_named(name):
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("a", data=counts(), chunks=(1, 37, 71), **FILTERS[name])
        file.flush()
        skipped, chunk = data.id.read_direct_chunk((3, 0, 0))
        data.id.write_direct_chunk((3, 0, 0), chunk[:-20], skipped)
    with pytest.raises(OSError, match="frames 3:4 of HDF5 /a cannot be read"):
        tl.read("a.h5")


@pytest.mark.parametrize("is_pattern", [True, False])
def test_a_virtual_dataset_without_an_end_needs_the_sources_of_all_its_frames(is_pattern):
    """Six frames lie in a file each, or in two files that take turns."""
    data = counts(shape=(6, 4, 5))
    step = 6 if is_pattern else 2

    def write(number, frames):
        with h5py.File(f"part{number}.h5", "w") as part:
            part.create_dataset("a", data=frames, maxshape=(None, 4, 5), **FILTERS["zstd"])

    def space(*selection):
        made = h5py.h5s.create_simple((0, 4, 5), (h5py.h5s.UNLIMITED, 4, 5))
        made.select_hyperslab(
            (selection[0], 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (selection[1], 1, 1), (1, 4, 5)
        )
        return made

    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for number in range(step):
        write(number, data[number::step])
        if not is_pattern:
            creation.set_virtual(space(number, 2), f"part{number}.h5".encode(), b"a", space(0, 1))
    if is_pattern:
        creation.set_virtual(space(0, 1), b"part%b.h5", b"a", h5py.h5s.create_simple((1, 4, 5)))
    with h5py.File("a.h5", "w") as file:
        h5py.h5d.create(file.id, b"a", h5py.h5t.STD_U16LE, space(0, 1), creation)
    assert_array_equal(tl.read("a.h5"), data)
    Path("part3.h5").unlink() if is_pattern else write(0, data[:1])
    with pytest.raises(
        OSError, match="part3.h5, which is missing" if is_pattern else "part0.h5, which is too short"
    ):
        tl.read("a.h5")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.filterwarnings("ignore:os.fork")
def test_a_forked_reader_leaves_the_chunks_that_its_parent_keeps_alone():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=counts(shape=(24, 4, 5)), chunks=(1, 4, 5), compression="gzip")
    stack = tl.open_stack("a.h5")
    stack[:8, 0]
    context = multiprocessing.get_context("fork")
    has_read = context.Event()
    child = context.Process(target=lambda: (has_read.wait(), stack[16:, 0]), daemon=True)
    child.start()
    stack[8:16, 0]
    has_read.set()
    child.join(60)
    assert child.exitcode == 0
    assert_array_equal(stack, counts(shape=(24, 4, 5)))


def test_float16_is_read_as_float32():
    data = np.random.default_rng(1).normal(size=(5, 7, 9)).astype("f2")
    tifffile.imwrite("a.tif", data, byteorder=">", rowsperstrip=3)
    tifffile.imwrite("b.tif", data, compression="zlib", tile=(16, 16))
    zarr.create_array("a.zarr", data=data.astype(">f2"), zarr_format=2, chunks=(2, 4, 4))
    zarr.create_array("b.zarr", data=data, compressors=None)
    for name in "a.tif", "b.tif", "a.zarr", "b.zarr":
        assert_array_equal(tl.read(name), data.astype("f4"), strict=True)


def put(group, name, value, units):
    group[name] = value
    group[name].attrs["units"] = units


def write_nxtomo(file, entry, frames, keys, degrees):
    """The frames lie in a file for each half, behind a virtual dataset."""
    layout = h5py.VirtualLayout(frames.shape, frames.dtype)
    for part in slice(0, 3), slice(3, None):
        with h5py.File(f"{entry}_{part.start}.h5", "w") as source:
            layout[part] = h5py.VirtualSource(
                source.create_dataset("a", data=frames[part], **FILTERS["bitshuffle"])
            )
    detector = file.create_group(f"{entry}/instrument/detector")
    detector.create_virtual_dataset("data", layout)
    detector["image_key"] = keys
    file[f"{entry}/data/data"] = h5py.SoftLink(f"{detector.name}/data")
    put(file, f"{entry}/sample/rotation_angle", np.radians(degrees), "rad")
    return detector


def test_nxtomo_with_flats_in_the_middle_and_no_darks_gives_the_volume_of_its_parts():
    keys = np.array([1, 1, *[0] * 6, 1, 3, *[0] * 6, 1])
    frames = counts(shape=(len(keys), 3, 16)) + 50 * keys.astype("u2")[:, None, None]
    degrees = np.cumsum(keys == 0) * 15.0
    with h5py.File("scan.nx", "w") as file:
        detector = write_nxtomo(file, "entry", frames, keys, degrees)
        put(detector, "x_pixel_size", 0.65, "µm")
        put(detector, "distance", 12.0, "cm")
        put(file, "entry/instrument/source/energy", 6.0, "GeV")
        put(file, "entry/instrument/beam/incident_energy", 19000, "eV")
    tl.convert("scan.nx", "copy.h5", views=(3, 12))
    for path, places in ("scan.nx", [0, 0, 6, 12]), ("copy.h5", [0, 0, 3, 9]):
        metadata = tl.open_scan(path).projections.metadata
        assert metadata["flat_places"] == places
        assert (metadata["energy"], metadata["propagation_distance"]) == pytest.approx((19, 120))
    parts = {"angles": np.radians(degrees[keys == 0]), "pixel_size": "0.65um", "center": 7.5}
    expected = tl.reconstruct(frames[keys == 0], flats=frames[keys == 1], **parts)
    assert_array_equal(tl.reconstruct("scan.nx", center=7.5), expected)
    assert_array_equal(tl.reconstruct(frames[keys == 0], flats="scan.nx", **parts), expected)
    Path("entry_3.h5").rename("moved.h5")
    with pytest.raises(OSError, match=r"entry_3\.h5, which is missing"):
        tl.open_scan("scan.nx")


def test_several_entries_are_listed_and_chosen():
    with h5py.File("one.nx", "w") as one, h5py.File("all.nx", "w") as file:
        write_nxtomo(file, "first", counts(), [2, 1, 0, 0, 0], [0, 0, 0, 60, 120])
        write_nxtomo(one, "entry", counts(), [1, 0, 0, 0, 0], [0, 0, 45, 90, 135])["image_key_control"] = [
            1,
            0,
            0,
            0,
            -1,
        ]
        file["second"] = h5py.ExternalLink("one.nx", "entry")
    with pytest.raises(
        ValueError, match=r"--dataset from /first/instrument/detector/data .* /second/instrument"
    ):
        tl.open_scan("all.nx")
    assert_allclose(np.degrees(tl.open_scan("all.nx", dataset="first").angles), [0, 60, 120])
    second = tl.open_scan("all.nx", dataset="/second/data/data")
    assert_array_equal(second.projections, counts()[1:4])
    assert_allclose(np.degrees(second.angles), [0, 45, 90])


def test_diamonds_files(scans):
    path = scans.parent / "formats/nexus_dls_k11/k11-18014.nxs"
    scan = tl.open_scan(path)
    with h5py.File(path) as file:
        keys, frames = file["entry/instrument/imaging/image_key"][()], file["entry/imaging/data"][()]
        assert_allclose(np.degrees(scan.angles), file["entry/imaging/gts_theta_value"][keys == 0])
    for key, stack in enumerate([scan.projections, scan.flats, scan.darks]):
        assert_array_equal(stack, frames[keys == key])
    assert scan.projections.metadata["energy"] is None


@pytest.mark.parametrize("variant", ["names", "locations", "angles"])
def test_data_exchange_says_when_its_flats_were_taken(variant):
    flats = counts(shape=(3, 37, 71)) + 100
    with h5py.File("a.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = counts(), [0, 45, 90, 135, 180]
        put(file, "measurement/instrument/monochromator/energy", [25.5], "keV")
        if variant == "names":
            file["exchange/data_white_pre"], file["exchange/data_white_post"] = flats[:2], flats[2:]
        else:
            file["exchange/data_white"] = flats
        if variant == "locations":
            white = ["/exchange/data_white"]
            file["defaults/HDF5FrameLocation"] = np.array(white * 2 + ["/exchange/data"] * 5 + white, "S256")
        if variant == "angles":
            file["exchange/theta_white"] = [0, 0, 180]
    scan = tl.open_scan("a.h5")
    assert_array_equal(scan.flats, flats)
    assert (scan.projections.metadata["flat_places"], scan.projections.metadata["energy"]) == (
        [0, 0, 5],
        25.5,
    )


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"zarr_format": 2, "compressors": codec}
            for codec in [None, *({"id": name} for name in ("blosc", "zlib", "bz2", "lz4"))]
        ),
        {
            "zarr_format": 2,
            "order": "F",
            "filters": [numcodecs.Shuffle(2)],
            "chunk_key_encoding": {"name": "v2", "separator": "/"},
        },
        {
            "compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()],
            "filters": [codecs.TransposeCodec(order=(1, 2, 0))],
        },
        {"compressors": None, "serializer": codecs.BytesCodec(endian="big")},
        {"shards": (4, 32, 32)},
        {"shards": {"shape": (4, 32, 48), "index_location": "start"}, "compressors": None},
    ],
)
def test_reads_what_zarr_writes(settings):
    data = counts()
    data[:2, :16, :16] = 7  # This chunk is left out.
    zarr.create_array("a.zarr", data=data, chunks=(2, 16, 16), fill_value=7, **settings)
    assert_array_equal(tl.read("a.zarr"), data)
    assert_array_equal(tl.open_stack("a.zarr/")[1::2, 3:20, 9:], data[1::2, 3:20, 9:])
    chunk = max(
        (path for path in Path("a.zarr").rglob("[0-9]*") if path.is_file()),
        key=lambda path: path.stat().st_size,
    )
    chunk.write_bytes(chunk.read_bytes()[:-9])
    with pytest.raises(OSError, match=f"{chunk} is cut off or damaged"):
        tl.read("a.zarr")


def test_a_zarr_that_is_ambiguous_or_promises_too_much_is_refused():
    group = zarr.open_group("a.zarr", zarr_format=2)
    group.create_array("huge", shape=(10**5,) * 3, chunks=(1, 10, 10), dtype="u1")[0, 0, 0] = 1
    group.create_array("packed", data=counts(), compressors=numcodecs.LZMA())
    for dataset, cause in (
        ("", r"from huge \[100000,.*packed \[5,37,71\]"),
        ("huge", "chunks are missing"),
        ("packed", "'lzma'"),
    ):
        with pytest.raises((ValueError, OSError), match=cause):
            tl.read("a.zarr", dataset)


@pytest.mark.parametrize("form", ["imagej", "one_directory", "ome", "ome_zarr"])
def test_hyperstacks_are_read_along_the_axis_that_is_left_open(form):
    path = "a.zarr" if form == "ome_zarr" else "a.tif"

    def write(data):
        """Its axes are t, c, z, y and x."""
        if form == "ome_zarr":
            axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
            axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
            level = {
                "path": "s0",
                "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 2000, 500, 250]}],
            }
            image = {"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}}
            zarr.open_group(path, mode="w", attributes=image).create_array(
                "s0", data=data, chunks=(2, 2, 3, 4, 5)
            )
        elif form == "ome":
            sizes = {
                "PhysicalSizeZ": 2,
                "PhysicalSizeY": 0.5,
                "PhysicalSizeX": 250,
                "PhysicalSizeXUnit": "nm",
            }
            tifffile.imwrite(
                path, data, ome=True, photometric="minisblack", metadata={"axes": "TCZYX", **sizes}
            )
        else:
            metadata = {"axes": "TZCYX", "spacing": 2, "unit": "um"}
            tifffile.imwrite(
                path,
                data.swapaxes(1, 2),
                imagej=True,
                truncate=form != "imagej",
                resolution=(4, 2),
                metadata=metadata,
            )

    data = counts(shape=(2, 3, 4, 9, 8))
    write(data)
    assert_array_equal(tl.read(path, "t=1,c=2"), data[1, 2])
    assert_array_equal(tl.read(path, "z=3,t=0"), data[0, :, 3])
    for dataset, cause in (
        ("c=0", r"t \(2\), .* --dataset t=0,c=0"),
        ("t=0,c=3", "c=0 to c=2"),
        ("t=0,c=0,q=0", "no axis q"),
    ):
        with pytest.raises(ValueError, match=cause):
            tl.read(path, dataset)
    write(data[:1, :1])
    assert_array_equal(tl.read(path), data[0, 0])
    assert tl.open_stack(path).metadata["voxel_size"] == pytest.approx([2e-3, 5e-4, 2.5e-4])


def test_an_ome_tiff_of_several_images_needs_a_choice():
    with tifffile.TiffWriter("a.ome.tif") as file:
        file.write(counts())
        file.write(counts("f4", (2, 6, 7)))
    with pytest.raises(ValueError, match="image=0 to image=1"):
        tl.read("a.ome.tif")
    assert_array_equal(tl.read("a.ome.tif", "image=1"), counts("f4", (2, 6, 7)))
    tifffile.tiffcomment(
        "a.ome.tif", tifffile.tiffcomment("a.ome.tif").replace('SizeZ="1"', 'SizeZ="2"').encode()
    )
    with pytest.raises(OSError, match="images have no page"):
        tl.read("a.ome.tif", "image=1,z=0")


def test_zarr_reads_each_resolution_with_its_voxel_size():
    volume = counts("f4", (70, 261, 3))
    tl.write("a.zarr", volume, voxel_size=(1.5e-3, 0.7e-3, 0.69e-3))
    group = zarr.open_group("a.zarr", mode="r")
    image = group.attrs["multiscales"][0]
    assert [(axis["name"], axis["unit"]) for axis in image["axes"]] == [
        (name, "micrometer") for name in "zyx"
    ]
    voxel = finest = np.array([1.5, 0.7, 0.69])
    assert len(image["datasets"]) == 5
    for level in image["datasets"]:
        assert_allclose(group[level["path"]][:], volume, rtol=1e-6)
        scale, shift = level["coordinateTransformations"]
        assert_allclose([scale["scale"], shift["translation"]], [voxel, (voxel - finest) / 2])
        voxel = voxel * np.minimum(volume.shape, 2)
        volume = np.pad(volume, [(0, size % 2) for size in volume.shape], "edge")
        volume = volume.reshape([part for size in volume.shape for part in (size // 2, 2)]).mean(
            (1, 3, 5), "f8"
        )


def test_the_header_of_raw_output_describes_it():
    tl.write("a b.mhd", counts("i2"), voxel_size=(3, 2, 0.00069))
    fields = dict(line.split(" = ", 1) for line in Path("a b.mhd").read_text().splitlines())
    assert (fields["DimSize"], fields["ElementSpacing"], fields["ElementType"]) == (
        "71 37 5",
        "0.00069 2 3",
        "MET_SHORT",
    )
    assert_array_equal(np.fromfile(fields["ElementDataFile"], "<i2"), counts().ravel())
