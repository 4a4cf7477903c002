"""Reading image files: their pixels, axes, channel names and pixel size."""

import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
import xarray as xr
from PIL import Image
from scipy import io

import jupyflow as jf
from jupyflow.data.errors import InputError, NoFilesError
from jupyflow.nodes import image

STACK = np.random.default_rng(0).integers(1, 60000, (5, 12, 16), dtype="uint16")
BYTES = (STACK[0] >> 8).astype("uint8")
TIFFS = {
    "shaped": {},
    "bare": {"metadata": None},
    "big-endian": {"byteorder": ">"},
    "bigtiff": {"bigtiff": True, "metadata": None},
    "imagej": {"imagej": True},
    "imagej-zlib": {"imagej": True, "compression": "zlib"},
    "ome": {"ome": True},
    "ome-zlib": {"ome": True, "compression": "zlib"},
    "lzw": {"compression": "lzw"},
    "bare-packbits": {"compression": "packbits", "metadata": None, "rowsperstrip": 4},
    "tiled": {"tile": (16, 16)},
}


def assert_whole_or_refused(path, whole):
    data, refused = path.read_bytes(), 0
    for length in range(0, len(data), max(7, len(data) // 60)):
        path.write_bytes(data[:length])
        try:
            pixels = image.read(path)
        except InputError as error:
            assert path.name in str(error)
            refused += 1
        else:
            assert np.array_equal(pixels, whole), length
    assert refused


@pytest.mark.parametrize("kind", TIFFS)
@pytest.mark.parametrize("pixels", [STACK, STACK[0]], ids=["stack", "plane"])
def test_a_tiff_is_read_whole_or_refused_wherever_it_is_cut(tmp_path, kind, pixels):
    path = tmp_path / "a [1] µ.TIF"
    tifffile.imwrite(path, pixels, **TIFFS[kind])
    found = image.read(path)
    assert np.array_equal(found, pixels)
    assert found.dtype == np.dtype("=u2") and found.flags.writeable
    assert_whole_or_refused(path, pixels)


def test_a_tiff_written_page_by_page_is_read_whole_or_refused(tmp_path):
    first, *rest = map(Image.fromarray, STACK)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    assert np.array_equal(image.read(tmp_path / "a.tif"), STACK)
    assert_whole_or_refused(tmp_path / "a.tif", STACK)


@pytest.mark.parametrize("pixels", [BYTES, STACK[0], STACK[:3].T.copy()], ids=["8", "16", "rgb16"])
def test_a_png_keeps_all_its_bits_or_is_refused(tmp_path, pixels):
    path = tmp_path / "a.PNG"
    path.write_bytes(imagecodecs.png_encode(pixels))
    found = image.read(str(path))
    assert np.array_equal(found, pixels)
    assert found.dtype == pixels.dtype and found.flags.writeable
    assert_whole_or_refused(path, pixels)


def test_a_cut_jpeg_is_refused(tmp_path):
    Image.fromarray(BYTES).save(tmp_path / "a.jpg")
    assert_whole_or_refused(tmp_path / "a.jpg", image.read(tmp_path / "a.jpg"))


def test_a_palette_gives_values_in_a_tiff_and_what_it_shows_in_a_png(tmp_path):
    picture = Image.fromarray(np.array([[0, 1]], "uint8"))
    picture.putpalette([9, 9, 9, 255, 0, 0])
    picture.save(tmp_path / "a.tif")
    picture.save(tmp_path / "colour.png")
    picture.putpalette([9, 9, 9, 200, 200, 200])
    picture.save(tmp_path / "grey.png")
    assert image.read(tmp_path / "a.tif").tolist() == [[0, 1]]
    assert image.read(tmp_path / "colour.png").tolist() == [[[9, 9, 9], [255, 0, 0]]]
    assert image.read(tmp_path / "grey.png").tolist() == [[9, 200]]


def test_a_file_that_is_no_image_is_named(tmp_path):
    (tmp_path / "notes.tif").write_text("not pixels")
    with pytest.raises(InputError, match=r"notes\.tif is not a TIFF, PNG or JPEG"):
        image.read(tmp_path / "notes.tif")
    with pytest.raises(NoFilesError, match=r"gone\.tif"):
        image.read(tmp_path / "gone.tif")


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", BYTES)
    monkeypatch.setitem(sys.modules, "tifffile", None)
    with pytest.raises(ModuleNotFoundError, match=r"jupyflow\[image\]"):
        image.read(tmp_path / "a.tif")


def test_an_ome_tiff_without_its_other_files_is_refused(shared_data, tmp_path):
    first = shared_data / "formats" / "ome_multifile" / "multifile-Z1.ome.tiff"
    (tmp_path / first.name).write_bytes(first.read_bytes())
    with pytest.raises(InputError, match="planes are missing"):
        image.read(tmp_path / first.name)


@pytest.mark.parametrize(
    ("name", "sizes", "dtype", "limits", "microns"),
    [
        ("multi-channel.ome.tif", {"C": 3, "Y": 167, "X": 439}, "int8", (-1, 96), None),
        ("ome_multifile/multifile-Z1.ome.tiff", {"Z": 5, "Y": 24, "X": 18}, "uint8", None, None),
        (
            "xyc_16bit__cell_dna_mts_actin.tif",
            {"C": 3, "Y": 350, "X": 350},
            "uint16",
            (105, 5055),
            0.13249,
        ),
        ("r01c01f01p01-ch2sk1fk1fl1.tiff", {"Y": 1080, "X": 1080}, "uint16", (279, 39513), 0.59798),
        ("Clones1.JPG", {"Y": 446, "X": 672, "S": 3}, "uint8", None, None),
    ],
)
def test_real_files_are_read(shared_data, name, sizes, dtype, limits, microns):
    pixels, named = (
        read(shared_data / "formats" / name) for read in (image.read, image.read_xarray)
    )
    assert list(named.sizes.items()) == list(sizes.items()) and np.array_equal(named, pixels)
    assert (pixels.dtype, named.dtype, pixels.flags.writeable) == (dtype, dtype, True)
    assert limits is None or (pixels.min(), pixels.max()) == limits
    assert image.pixel_size(named) == pytest.approx(
        dict.fromkeys("YX" if microns else "", microns), 1e-4
    )
    assert (named["C"].item() == "Alexa 568") if "r01" in name else "C" not in named.coords


def test_a_folder_scan_does_not_take_the_files_of_one_image_for_several(shared_data, uncached):
    folder = shared_data / "formats" / "ome_multifile"
    table = uncached.files("*.ome.tiff", root=folder).then(image.read_xarray).run("serial", "keep")
    (whole,) = table.values
    assert whole.dims == ("Z", "Y", "X") and len(table.errors) == 4
    for z in range(1, 5):
        path = folder / f"multifile-Z{z + 1}.ome.tiff"
        assert image.read_xarray(path, part="whole").identical(whole)
        assert np.array_equal(image.read(path, part="own"), whole[z])
        with pytest.raises(InputError, match=r"Read only multifile-Z1\.ome\.tiff"):
            image.read(path)
    assert np.array_equal(image.read(folder / "multifile-Z1.ome.tiff", part="own"), whole[0])


def ome_xml(files_of_images, uuid):
    images = "".join(
        f'<Image ID="Image:{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYZCT" Type="uint8" '
        f'SizeX="16" SizeY="12" SizeZ="{len(files)}" SizeC="1" SizeT="1" PhysicalSizeX="{n + 1}">'
        + "".join(
            f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData>'
            for z, name in enumerate(files)
        )
        + "</Pixels></Image>"
        for n, files in enumerate(files_of_images)
    )
    return ome_root(images, uuid)


def ome_root(inside, uuid):
    space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{space}" UUID="urn:uuid:{uuid}">{inside}</OME>'


def write_planes(folder, description_of):
    for value, name in enumerate("ab"):
        plane = np.full((12, 16), value, "uint8")
        tifffile.imwrite(
            folder / f"{name}.ome.tif", plane, description=description_of(name), metadata=None
        )


def test_each_file_of_a_set_of_positions_gives_its_own_image(tmp_path):
    write_planes(tmp_path, lambda name: ome_xml(["a", "b"], name))
    second = image.read_xarray(tmp_path / "b.ome.tif")
    assert (second == 1).all() and image.pixel_size(second) == {"X": 2}
    assert image.list_series(tmp_path / "b.ome.tif") == [0]


@pytest.mark.parametrize("read", [image.read, image.read_xarray])
def test_an_image_counts_once_although_each_of_its_files_describes_it(tmp_path, read):
    write_planes(tmp_path, lambda name: ome_xml(["ab"], name))
    first, second = tmp_path / "a.ome.tif", tmp_path / "b.ome.tif"
    assert read(first).shape == read(second, part="whole").shape == (2, 12, 16)
    assert np.array_equal(read(second, part="own"), np.ones((12, 16)))
    with pytest.raises(InputError, match=r"Read only a\.ome\.tif"):
        read(second)


def test_a_file_of_several_images_needs_a_choice_but_a_thumbnail_is_no_image(tmp_path):
    for name, kind in (("two.tif", 0), ("thumbnail.tif", 1)):
        with tifffile.TiffWriter(tmp_path / name) as file:
            file.write(np.ones((12, 16), "uint8"), metadata=None)
            file.write(np.ones((5, 5), "uint8"), metadata=None, subfiletype=kind)
    assert image.read(tmp_path / "thumbnail.tif").shape == (12, 16)
    assert image.read(tmp_path / "two.tif", series=0).shape == (12, 16)
    with pytest.raises(InputError, match="holds 2 images"):
        image.read(tmp_path / "two.tif")


def test_a_companion_file_describes_the_image(tmp_path):
    write_planes(
        tmp_path, lambda name: ome_root('<BinaryOnly MetadataFile="x.companion.ome"/>', name)
    )
    with pytest.raises(InputError, match=r"x\.companion\.ome, which would tell, is not beside"):
        image.read(tmp_path / "a.ome.tif")
    (tmp_path / "x.companion.ome").write_text(ome_xml(["ab"], "x"))
    assert image.read_xarray(tmp_path / "a.ome.tif").max(["Y", "X"]).values.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"Read only a\.ome\.tif"):
        image.read_xarray(tmp_path / "b.ome.tif")


@pytest.mark.parametrize(
    ("axes", "options", "dims"),
    [
        ("ZYX", {"imagej": True}, "ZYX"),
        ("TYX", {"imagej": True}, "TYX"),
        ("CYX", {"ome": True, "photometric": "minisblack"}, "CYX"),
        ("ZYX", {"ome": True, "photometric": "minisblack"}, "ZYX"),
        (None, {"photometric": "minisblack"}, "QYX"),
        (None, {"photometric": "rgb", "planarconfig": "separate"}, "SYX"),
        (None, {"photometric": "rgb", "planarconfig": "contig"}, "YXS"),
    ],
)
def test_axes_are_named_by_the_file_and_never_by_a_length(tmp_path, axes, options, dims):
    pixels = STACK[:3, :, :3]
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata=axes and {"axes": axes}, **options)
    found = image.read_xarray(tmp_path / "a.tif")
    assert found.dims == tuple(dims) and np.array_equal(found, pixels)


SIZED = {
    "ome": {
        "ome": True,
        "metadata": {"axes": "ZCYX", "Channel": {"Name": ["dna", "gfp"]}, "PhysicalSizeZ": 2}
        | {"PhysicalSizeY": 0.25, "PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm"},
    },
    "imagej": {
        "imagej": True,
        "resolution": (2, 4),
        "metadata": {
            "axes": "ZCYX",
            "unit": "\\u00B5m",
            "spacing": 2,
            "Labels": ["dna", "gfp"] * 2,
        },
    },
}


@pytest.mark.parametrize("kind", SIZED)
def test_channel_names_and_pixel_size_are_read(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:4].reshape(2, 2, 12, 16), **SIZED[kind])
    found = image.read_xarray(tmp_path / "a.tif")
    assert image.pixel_size(found) == {"Z": 2, "Y": 0.25, "X": 0.5}
    assert np.array_equal(image.channel(found, "gfp"), STACK[[1, 3]])


@pytest.mark.parametrize("state", ["on", "off"])
def test_metamorph_states_a_pixel_size_when_it_is_calibrated(tmp_path, state):
    props = [
        ("state", "bool", state),
        ("x", "float", 0.65),
        ("y", "float", 0.65),
        ("units", "string", "um"),
    ]
    lines = "".join(
        f'<prop id="spatial-calibration-{n}" type="{t}" value="{v}"/>' for n, t, v in props
    )
    text = f"<MetaData><PlaneInfo>{lines}</PlaneInfo></MetaData>"
    tifffile.imwrite(
        tmp_path / "a.tif", BYTES, description=text, software="MetaSeries", metadata=None
    )
    expected = {"Y": 0.65, "X": 0.65} if state == "on" else {}
    assert image.pixel_size(image.read_xarray(tmp_path / "a.tif")) == expected


@pytest.mark.parametrize(
    "options", [{"resolutionunit": "centimeter"}, {"imagej": True, "metadata": {"unit": "inch"}}]
)
def test_dots_per_inch_are_no_pixel_size(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", BYTES, resolution=(72, 72), **options)
    assert image.pixel_size(image.read_xarray(tmp_path / "a.tif")) == {}


def test_each_series_of_a_file_becomes_a_row(tmp_path, uncached):
    for pixels in (BYTES, STACK):
        tifffile.imwrite(tmp_path / "a.tif", pixels, append=True)
    paths = uncached.files("{name}.tif", root=tmp_path)
    images = paths.then(image.read, series=paths.then(image.list_series).split("series"))
    assert [each.shape for each in images.run("serial").values] == [BYTES.shape, STACK.shape]
    with pytest.raises(InputError, match="holds 2 images"):
        image.read(tmp_path / "a.tif", series=2)


def test_flat_fields_are_read_from_matlab_and_numpy_files(tmp_path):
    io.savemat(tmp_path / "a.mat", {"note": "lamp", "gain": 2.0, "Image": BYTES / 2})
    np.save(tmp_path / "a.npy", BYTES / 2)
    Image.fromarray(BYTES).save(tmp_path / "a.bmp")
    for name, whole in (("a.mat", BYTES / 2), ("a.npy", BYTES / 2), ("a.bmp", BYTES)):
        assert image.read_xarray(tmp_path / name).dims == ("Y", "X")
        assert np.array_equal(image.read(tmp_path / name), whole)
        assert_whole_or_refused(tmp_path / name, whole)


def test_another_format_names_the_package_that_reads_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bioio", None)
    (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE" + bytes(40))
    with pytest.raises(InputError, match="pip install bioio"):
        image.read(tmp_path / "a.czi")


def test_a_czi_file_is_read_through_bioio(tmp_path):
    pytest.importorskip("bioio_czi")
    from pylibCZIrw import czi

    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for at, plane in enumerate(STACK[:4]):
            file.write(plane[..., None], plane={"C": at // 2, "Z": at % 2})
        file.write_metadata(
            channel_names={0: "dna", 1: "gfp"}, scale_x=5e-7, scale_y=5e-7, scale_z=2e-6
        )
    found = image.read_xarray(tmp_path / "a.czi")
    assert found.dims == tuple("CZYX") and image.list_series(tmp_path / "a.czi") == [0]
    assert image.pixel_size(found) == {"Z": 2, "Y": 0.5, "X": 0.5}
    assert np.array_equal(image.channel(found, "gfp"), STACK[2:4])
    assert np.array_equal(image.read(tmp_path / "a.czi"), found)
    (tmp_path / "cut.czi").write_bytes((tmp_path / "a.czi").read_bytes()[:900])
    with pytest.raises(jf.InputError, match=r"cut\.czi"):
        image.read(tmp_path / "cut.czi")


def test_a_written_tiff_keeps_its_channel_names_and_pixel_size(uncached, tmp_path):
    pixels = xr.DataArray(np.zeros((2, 3, 5), "uint8"), {"C": ["dna", "gfp"]}, ("C", "Y", "X"))
    out = uncached.values([image.set_pixel_size(pixels, 0.25)]).write(tmp_path / "a.tif")
    (back,) = out.then(image.read_xarray).run().values
    assert back.C.values.tolist() == ["dna", "gfp"]
    assert image.pixel_size(back) == {"Y": 0.25, "X": 0.25}
