"""Libraries that open files in compiled code. Each is tested where it is installed."""

import shutil
from pkgutil import resolve_name as named

import numpy as np
import pytest

import jupyflow as jf


def image(n):
    return np.full((16, 16), n, np.uint8)


def save_itk(path, n):
    named("SimpleITK").WriteImage(named("SimpleITK").GetImageFromArray(image(n)), path)


def load_itk(path):
    return named("SimpleITK").GetArrayFromImage(named("SimpleITK").ReadImage(path))


def save_edf(path, n):
    edf = named("pyedflib.highlevel")
    edf.write_edf(path, np.full((1, 256), float(n)), edf.make_signal_headers(["Cz"]))


def save_tables(path, n):
    with named("tables").open_file(path, "w") as file:
        file.create_array("/", "x", image(n))


def load_tables(path):
    with named("tables").open_file(path) as file:
        return file.root.x[:]


def save_video(path, n):
    with named("av").open(path, "w") as file:
        video = file.add_stream("ffv1", rate=1, width=16, height=16, pix_fmt="gray")
        frame = named("av").VideoFrame.from_ndarray(image(n), "gray")
        file.mux(video.encode(frame) + video.encode())


def load_video(path):
    with named("av").open(path) as file:
        return next(file.decode(video=0)).to_ndarray()


def save_czi(path, n):
    with named("pylibCZIrw.czi").create_czi(path, exist_ok=True) as file:
        file.write(image(n)[..., None])


def load_czi(path):
    with named("pylibCZIrw.czi").open_czi(path) as file:
        return file.read()


def save_slide(path, n):
    named("tifffile").imwrite(path, np.dstack([image(n)] * 3), tile=(16, 16), compression="zlib")


FORMATS = {
    "SimpleITK": ("nrrd", save_itk, load_itk),
    "pyedflib": ("edf", save_edf, lambda path: named("pyedflib.highlevel").read_edf(path)[0]),
    "tables": ("h5", save_tables, load_tables),
    "av": ("mkv", save_video, load_video),
    "pylibCZIrw": ("czi", save_czi, load_czi),
    "openslide": (
        "tif",
        save_slide,
        lambda path: named("openslide").OpenSlide(path).read_region((0, 0), 0, (1, 1)),
    ),
    "soundfile": (
        "wav",
        lambda path, n: named("soundfile").write(path, np.full(4, n, np.int16), 8000),
        lambda path: named("soundfile").read(path, dtype="int16")[0],
    ),
    "safetensors": (
        "safetensors",
        lambda path, n: named("safetensors.numpy").save_file({"x": image(n)}, path),
        lambda path: named("safetensors.numpy").load_file(path)["x"],
    ),
    "torch": (
        "pt",
        lambda path, n: named("torch").save(named("torch").tensor([n]), path),
        lambda path: named("torch").load(path).tolist(),
    ),
    "imagecodecs": (
        "png",
        lambda path, n: named("imagecodecs").imwrite(path, image(n)),
        lambda path: named("imagecodecs").imread(path),
    ),
}


def first(folder, load, suffix):
    return round(float(np.asarray(load(f"{folder}/a.{suffix}")).flat[0]))


@pytest.mark.parametrize("library", FORMATS)
def test_what_a_compiled_library_reads_and_writes_counts(library, tmp_path):
    pytest.importorskip(library)
    suffix, save, load = FORMATS[library]
    (folder := tmp_path / "data").mkdir()
    rows = jf.Workflow().values([str(folder)])
    saved, read = (
        rows.then(lambda at: save(f"{at}/a.{suffix}", 1) and None),
        rows.then(first, load, suffix),
    )
    for out in (saved, read):
        out.run("serial")
        assert out.run("serial").report.computed.sum() == 0
    save(f"{folder}/a.{suffix}", 2)
    assert read.run("serial").values == [2]
    shutil.rmtree(folder)
    folder.mkdir()
    saved.run("serial")
    assert read.run("serial").values == [1]
