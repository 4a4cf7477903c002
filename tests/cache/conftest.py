"""Notebooks to run cells in, and each way to read or write a file that the cache must notice.

The fixtures `reader` and `writer` all keep one number of one digit, so that a change need not alter
a file's size.
"""

import glob
import json
import os
import struct
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest


@dataclass(frozen=True)
class Reader:
    """A file of some format. `read` takes its folder, and gives the number that it holds."""

    file: str
    save: Callable[[str, int], object]
    load: Callable[[str], object]
    needs: str = "numpy"

    def make(self, folder):
        self.save(f"{folder}/{self.file}", 1)

    def change(self, folder):
        self.save(f"{folder}/{self.file}", 2)

    def read(self, folder):
        return round(float(np.asarray(self.load(f"{folder}/{self.file}")).flat[-1]))


def image(number):
    return np.full((5, 5), number, np.uint8)


def frame(number):
    return pd.DataFrame({"x": [number]})


def save_npy(path, number):
    np.save(path, image(number))


def save_raw(path, number):
    image(number).tofile(path)


def save_text(path, number):
    Path(path).write_text(str(number))


def save_csv(path, number):
    frame(number).to_csv(path, index=False)


def save_parquet(path, number):
    frame(number).to_parquet(path, index=False)


def save_image(path, number):
    resolve_name("PIL.Image").fromarray(image(number)).save(path)


def save_mat(path, number):
    resolve_name("scipy.io").savemat(path, {"x": number})


def save_hdf5(path, number):
    with resolve_name("h5py").File(path, "w") as file:
        file["x"] = [number]


def load_hdf5(path):
    with resolve_name("h5py").File(path) as file:
        return file["x"][:]


def save_netcdf(path, number):
    with resolve_name("netCDF4").Dataset(path, "w") as file:
        file.createDimension("i", 1)
        file.createVariable("x", "i4", "i")[:] = number


def load_netcdf(path):
    with resolve_name("netCDF4").Dataset(path) as file:
        return file["x"][:]


def xarray_with(engine):
    return lambda path: resolve_name("xarray").load_dataset(path, engine=engine)["x"]


def save_zarr(path, number):
    zarr = resolve_name("zarr")
    if os.path.exists(path):
        zarr.open_array(path, mode="r+")[:] = number
    else:
        zarr.create_array(path, data=image(number))


def save_ome_pair(path, number):
    """Write two planes in two files. Only the second holds the number."""
    tifffile = resolve_name("tifffile")
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'
        for z, name in enumerate(["a.ome.tif", "b.ome.tif"])
    )
    xml = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:0"><Image ID="Image:0"><Pixels ID="Pixels:0" '
        'DimensionOrder="XYZCT" Type="uint8" SizeX="5" SizeY="5" SizeZ="2" SizeC="1" SizeT="1">'
        f'<Channel ID="Channel:0:0" SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
    )
    if not os.path.exists(path):
        tifffile.imwrite(path, image(0), description=xml, metadata=None)
    tifffile.imwrite(Path(path).with_name("b.ome.tif"), image(number), metadata=None)


def save_brainvision(path, number):
    """Write a header, markers and samples. Only the samples hold the number."""
    header = Path(path)
    if not header.exists():
        header.write_text(
            "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
            "MarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
            "NumberOfChannels=1\nSamplingInterval=1000\n[Binary Infos]\nBinaryFormat=INT_16\n"
            "[Channel Infos]\nCh1=Cz,,1,V\n"
        )
        header.with_suffix(".vmrk").write_text(
            "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\n"
            "DataFile=a.eeg\n[Marker Infos]\nMk1=Stimulus,S  1,1,1,0\n"
        )
    np.full(10, number, "<i2").tofile(header.with_suffix(".eeg"))


def load_brainvision(path):
    return resolve_name("mne").io.read_raw_brainvision(path, verbose="error").get_data()


def save_xdf(path, number):
    def chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    stream = struct.pack("<I", 1)
    info = (
        b"<info><name>a</name><channel_count>1</channel_count><nominal_srate>0</nominal_srate>"
        b"<channel_format>int8</channel_format></info>"
    )
    sample = struct.pack("<BBBdb", 1, 1, 8, 0.0, number)
    chunks = [(1, b"<info><version>1.0</version></info>"), (2, stream + info), (3, stream + sample)]
    Path(path).write_bytes(b"XDF:" + b"".join(chunk(*parts) for parts in chunks))


def load_xdf(path):
    streams, _ = resolve_name("pyxdf").load_xdf(path, synchronize_clocks=False)
    return streams[0]["time_series"]


def add_part(path, number):
    """Add a file to a folder, leaving the others alone."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    save_parquet(f"{os.path.dirname(path)}/{number}.parquet", number)


def save_presence(path, number):
    if number == 2:
        Path(path).touch()


def save_size(path, number):
    Path(path).write_bytes(b"x" * number)


def call(module, function, **options):
    """Look a function up only when it is called, as `module.function(path)` does."""
    return lambda path: getattr(resolve_name(module), function)(path, **options)


def by_folder(load):
    return lambda path: load(os.path.dirname(path))


def load_with_pillow(path):
    with resolve_name("PIL.Image").open(path) as file:
        return np.asarray(file)


READERS = {
    "open": Reader("a.txt", save_text, lambda path: int(Path(path).read_text())),
    "numpy.load": Reader("a.npy", save_npy, np.load),
    "numpy.memmap": Reader("a.raw", save_raw, lambda path: np.array(np.memmap(path))),
    "numpy.loadtxt": Reader("a.txt", save_text, np.loadtxt),
    "numpy.fromfile": Reader("a.raw", save_raw, lambda path: np.fromfile(path, np.uint8)),
    "loadmat": Reader("a.mat", save_mat, lambda path: call("scipy.io", "loadmat")(path)["x"]),
    "pyxdf": Reader("a.xdf", save_xdf, load_xdf, "pyxdf"),
    "pandas csv": Reader("a.csv", save_csv, pd.read_csv),
    "pandas excel": Reader("a.xlsx", lambda path, n: frame(n).to_excel(path), pd.read_excel),
    "pandas feather": Reader("a.ft", lambda path, n: frame(n).to_feather(path), pd.read_feather),
    "pandas parquet": Reader("a.parquet", save_parquet, pd.read_parquet),
    "pandas parquet folder": Reader("parts/*", add_part, by_folder(pd.read_parquet)),
    "pyarrow parquet": Reader("a.parquet", save_parquet, call("pyarrow.parquet", "read_table")),
    "pyarrow csv": Reader("a.csv", save_csv, call("pyarrow.csv", "read_csv")),
    "polars csv": Reader("a.csv", save_csv, call("polars", "read_csv"), "polars"),
    "polars parquet": Reader("a.parquet", save_parquet, call("polars", "read_parquet"), "polars"),
    "polars wildcard": Reader(
        "parts/*.parquet", add_part, call("polars", "read_parquet"), "polars"
    ),
    "imageio": Reader("a.png", save_image, call("imageio.v3", "imread"), "imageio"),
    "pillow": Reader("a.png", save_image, load_with_pillow),
    "skimage": Reader("a.png", save_image, call("skimage.io", "imread"), "skimage"),
    "tifffile": Reader("a.tif", save_image, call("tifffile", "imread"), "tifffile"),
    "tifffile sibling": Reader("a.ome.tif", save_ome_pair, call("tifffile", "imread"), "tifffile"),
    "opencv": Reader("a.png", save_image, call("cv2", "imread"), "cv2"),
    "mne sidecar": Reader("a.vhdr", save_brainvision, load_brainvision, "mne"),
    "zarr": Reader("a.zarr", save_zarr, call("zarr", "open_array", mode="r"), "zarr"),
    "h5py": Reader("a.h5", save_hdf5, load_hdf5, "h5py"),
    "netCDF4": Reader("a.nc", save_netcdf, load_netcdf, "netCDF4"),
    "xarray": Reader("a.nc", save_netcdf, xarray_with(None), "netCDF4"),
    "xarray netcdf4": Reader("a.nc", save_netcdf, xarray_with("netcdf4"), "netCDF4"),
    "xarray h5netcdf": Reader("a.nc", save_netcdf, xarray_with("h5netcdf"), "h5py"),
    "glob": Reader("parts/*", add_part, lambda path: len(glob.glob(path))),
    "Path.glob": Reader("parts/*", add_part, lambda path: len([*Path(path).parent.glob("*")])),
    "listdir": Reader("parts/*", add_part, by_folder(lambda folder: len(os.listdir(folder)))),
    "exists": Reader("flag", save_presence, lambda path: 1 + os.path.exists(path)),
    "is_file": Reader("flag", save_presence, lambda path: 1 + Path(path).is_file()),
    "getsize": Reader("a.raw", save_size, os.path.getsize),
    "stat": Reader("a.raw", save_size, lambda path: Path(path).stat().st_size),
}


@dataclass(frozen=True)
class Writer:
    """A way to write the file `file`, which `write` puts in a folder."""

    file: str
    save: Callable[[str, int], object]
    needs: str = "numpy"

    def write(self, folder, number=1):
        self.save(f"{folder}/{self.file}", number)


def save_figure(path, number):
    figure = resolve_name("matplotlib.figure").Figure(figsize=(1, 1))
    figure.text(0, 0, str(number))
    figure.savefig(path)


def save_by_rename(path, number):
    save_text(f"{path}.part", number)
    os.replace(f"{path}.part", path)


def images_by(module, function):
    return lambda path, number: getattr(resolve_name(module), function)(path, image(number))


def arrow_by(module, function):
    def save(path, number):
        table = resolve_name("pyarrow").table({"x": [number]})
        getattr(resolve_name(module), function)(table, path)

    return save


def save_polars(path, number):
    resolve_name("polars").DataFrame({"x": [number]}).write_parquet(path)


def save_xarray(path, number):
    resolve_name("xarray").Dataset({"x": ("i", [number])}).to_netcdf(path)


WRITERS = {
    "open": Writer("a.txt", save_text),
    "rename": Writer("a.txt", save_by_rename),
    "numpy": Writer("a.npy", save_npy),
    "pandas csv": Writer("a.csv", save_csv),
    "pandas excel": Writer("a.xlsx", lambda path, number: frame(number).to_excel(path)),
    "pandas parquet": Writer("a.parquet", save_parquet),
    "pyarrow parquet": Writer("a.parquet", arrow_by("pyarrow.parquet", "write_table")),
    "pyarrow feather": Writer("a.ft", arrow_by("pyarrow.feather", "write_feather")),
    "pyarrow csv": Writer("a.csv", arrow_by("pyarrow.csv", "write_csv")),
    "polars": Writer("a.parquet", save_polars, "polars"),
    "imageio": Writer("a.png", images_by("imageio.v3", "imwrite"), "imageio"),
    "tifffile": Writer("a.tif", images_by("tifffile", "imwrite"), "tifffile"),
    "opencv": Writer("a.png", images_by("cv2", "imwrite"), "cv2"),
    "savefig": Writer("a.png", save_figure, "matplotlib"),
    "h5py": Writer("a.h5", save_hdf5, "h5py"),
    "netCDF4": Writer("a.nc", save_netcdf, "netCDF4"),
    "xarray": Writer("a.nc", save_xarray, "netCDF4"),
}


@pytest.fixture(params=READERS)
def reader(request):
    """Each reader in turn. `read(folder)` gives 1 after `make(folder)`, and 2 after `change`."""
    pytest.importorskip(READERS[request.param].needs)
    return READERS[request.param]


@pytest.fixture(params=WRITERS)
def writer(request):
    """Each writer in turn."""
    pytest.importorskip(WRITERS[request.param].needs)
    return WRITERS[request.param]


PRELUDE = """
import dataclasses, enum, functools, os, random, time, typing
from pathlib import Path
import numpy as np
import pandas as pd
import jupyflow as jf
"""


class Notebook:
    """Cells in an IPython shell. Calling it runs one, and gives the value of its last line."""

    def __init__(self, shell):
        self.shell = shell
        self.restart()

    def __call__(self, cell):
        outcome = self.shell.run_cell(cell, store_history=True)
        outcome.raise_error()
        return outcome.result

    def restart(self):
        self.shell.reset()
        self(PRELUDE)


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """A notebook whose working folder is `tmp_path`, from which it can import."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    environment = dict(os.environ)
    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"cache_size": 0}})
    shell = InteractiveShell(config=config, ipython_dir=str(tmp_path / ".ipython"))
    yield Notebook(shell)
    shell.cleanup()
    os.environ.clear()
    os.environ.update(environment)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


KERNEL = f"""
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

config = Config({{"HistoryManager": {{"enabled": False}}}})
shell, results = InteractiveShell(config=config, ipython_dir=".ipython"), []
for cells in json.load(sys.stdin):
    shell.reset()
    outcomes = [shell.run_cell(cell, store_history=True) for cell in [{PRELUDE!r}, *cells]]
    for outcome in outcomes:
        outcome.raise_error()
    results.append([outcome.result for outcome in outcomes if outcome.result is not None])
print("\\n" + json.dumps(results))
"""


@pytest.fixture
def new_kernel(tmp_path):
    """Run notebooks, each a list of cells, in a new process. Give the values that each shows."""

    def run(notebooks, hash_seed):
        done = subprocess.run(
            [sys.executable, "-B", "-c", KERNEL],
            input=json.dumps(notebooks),
            cwd=tmp_path,
            env={**os.environ, "PYTHONHASHSEED": str(hash_seed)},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return json.loads(done.stdout.splitlines()[-1])

    return run


@pytest.fixture(params=["serial", "processes"])
def scheduler(request):
    return request.param
