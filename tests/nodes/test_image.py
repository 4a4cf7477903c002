"""The image nodes."""

import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy import io, ndimage
from skimage import filters, measure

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


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "limits"),
    [
        ("multi-channel.ome.tif", (3, 167, 439), "int8", (-1, 96)),
        ("ome_multifile/multifile-Z1.ome.tiff", (5, 24, 18), "uint8", None),
        *[(f"ome_multifile/multifile-Z{z}.ome.tiff", (24, 18), "uint8", None) for z in "2345"],
        ("xyc_16bit__cell_dna_mts_actin.tif", (3, 350, 350), "uint16", (105, 5055)),
        ("r01c01f01p01-ch2sk1fk1fl1.tiff", (1080, 1080), "uint16", (279, 39513)),
        ("Clones1.JPG", (446, 672, 3), "uint8", None),
    ],
)
def test_real_files_are_read(shared_data, name, shape, dtype, limits):
    pixels = image.read(shared_data / "formats" / name)
    assert (pixels.shape, pixels.dtype, pixels.flags.writeable) == (shape, dtype, True)
    assert limits is None or (pixels.min(), pixels.max()) == limits


def test_an_ome_tiff_without_its_other_files_is_refused(shared_data, tmp_path):
    first = shared_data / "formats" / "ome_multifile" / "multifile-Z1.ome.tiff"
    (tmp_path / first.name).write_bytes(first.read_bytes())
    with pytest.raises(InputError, match="planes are missing"):
        image.read(tmp_path / first.name)


def test_the_nodes_count_the_nuclei_of_a_real_well(shared_data):
    plate = shared_data / "bbbc013"
    flat = io.loadmat(plate / "Channel2ILLUM.mat")["Image"]
    dna = image.read(plate / "Channel2-01-A-01.tif") / flat
    mask = image.threshold(ndimage.gaussian_filter(dna, 1, mode="nearest"))
    assert image.label(ndimage.binary_fill_holes(mask), min_size=30).max() == 295


@pytest.mark.parametrize("method", ["otsu", "li", "yen", "triangle", "isodata", "mean", "minimum"])
def test_methods_give_scikit_images_level_and_overlook_nan(method):
    pixels = np.random.default_rng(0).normal([[10], [50]], 4, (2, 500))
    expected = pixels > getattr(filters, f"threshold_{method}")(pixels)
    assert np.array_equal(image.threshold(pixels, method), expected)
    assert np.array_equal(image.threshold(pixels, method, invert=True), ~expected)
    holed = image.threshold(np.vstack([pixels, np.full(500, np.nan)]), method)
    assert np.array_equal(holed[:2], expected) and not holed[2].any()


def test_an_even_image_has_no_objects():
    assert image.label(image.threshold(np.full((4, 4), 7)), min_size=3).max() == 0


def test_wrong_settings_name_the_choices():
    with pytest.raises(InputError, match="Did you mean 'otsu'"):
        image.threshold(BYTES, "Otso")
    with pytest.raises(InputError, match="number of axes"):
        image.label(BYTES, connectivity=8)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(arrays(bool, (7, 9)), st.sampled_from([None, 1, 2]), st.integers(0, 5))
def test_labels_are_the_large_objects_numbered_without_gaps(mask, connectivity, min_size):
    every = measure.label(mask, connectivity=connectivity)
    large = [n for n in range(1, every.max() + 1) if (every == n).sum() >= min_size]
    expected = measure.label(np.isin(every, large), connectivity=connectivity)
    assert np.array_equal(image.label(mask, connectivity, min_size), expected)
