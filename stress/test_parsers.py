"""Fuzzing the parsers: any input gives a result or a `JupyflowError`, and does so quickly."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.formats.python.literals import read_literal
from jupyflow.nodes import eeg, image, table
from stress.damage import damaged_bytes, damaged_json, withstands
from tests.nodes.eeg.test_files import brainvision, xdf

FIXTURES = Path(__file__).parents[1] / "tests" / "formats" / "fixtures"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file_withstands(path, read, inputs=None, examples=300):
    """Damage a sound file where it lies."""
    path = Path(path)
    read(path)

    def parse(data):
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        read(path)

    withstands(parse, damaged_bytes(path.read_bytes()) if inputs is None else inputs, examples)


@pytest.mark.parametrize("writing", [False, True])
def test_patterns(writing):
    pieces = [
        *"{}*/\\._-1aµ:\0\n\ud800",
        "{a}",
        "{b:d}",
        "{c:f}",
        "{a:02d}",
        "**/",
        "{b:c}",
        ".tif",
    ]
    pieces += ["{a:999999999999d}", "{a:.999999999f}", "x" * 300]
    for name in ("a" * 200, "1" * 200, "1_" * 100, "1.tif", "a_1/a_1.5.tif"):
        Path("top", name).parent.mkdir(parents=True, exist_ok=True)
        Path("top", name).touch()

    def parse(parts):
        flow, pattern = jf.Workflow(cache=False), "top/" + "".join(parts).replace("..", ".")
        if writing:
            flow.table([{"#a": 1, "b": -1, "c": "x"}]).write(pattern + ".txt").plan()
        else:
            flow.files(pattern).plan()

    withstands(parse, st.lists(st.sampled_from(pieces), max_size=14), 1500)


def python_texts(atoms, forms):
    def grown(parts):
        return st.builds(str.format, st.sampled_from(forms), parts, parts)

    sound = st.recursive(st.sampled_from(atoms), grown, max_leaves=6)
    damaged = sound.flatmap(lambda text: damaged_bytes(text.encode()))
    return sound | sound | damaged.map(lambda data: data.decode(errors="surrogateescape"))


ATOMS = ["0", "-1", "9", "0.5", "1e999", "99999", "10**9", "None", "True", "''", "'a'", "[]", "1j"]
FORMS = [f"({{}} {sign} {{}})" for sign in "+ - * / // % ** << & < == in and".split()]  # noqa: SIM905
FORMS += ["-{}", "[{}, {}]", "({}, {})", "{{{}: {}}}", "{}[{}]", "{}[::{}]"]
EXPRESSIONS = python_texts(
    [*ATOMS, "n", "#well", "site", "blank", "when", "'%999999999d'"],
    [
        *FORMS,
        *(f"{name}({{}})" for name in ("int", "str", "len", "float", "max", "exp", "mean", "not ")),
        *(f"({{}}).{name}({{}})" for name in ("zfill", "join", "startswith", "strip", "to_bytes")),
        *("round({}, {})", "({}).replace('', {})", "[{} for x in {}]", "{} if {} else 0"),
        *('f"{{{}:{{{}}}}}"', "round({}, -{})"),
    ],
)
ROWS = [
    {"well": "A1", "n": 3, "site": "01", "blank": None, "when": "2020-01-01"},
    {"well": "B2", "n": 0, "site": "02", "blank": 1.5, "when": None},
]


def test_expressions_on_annotations():
    def parse(text):
        rows = jf.Workflow(cache=False).table(ROWS, keys=["well"])
        repr(rows.annotate(made=jf.expr(text)).plan())
        rows.where(text).plan()

    withstands(parse, EXPRESSIONS, 2000)


def test_expressions_on_frames():
    frame = pd.DataFrame(ROWS).astype({"when": "datetime64[ns]"})
    withstands(lambda text: table.compute(frame, "made", text), EXPRESSIONS, 2000)


def test_literals():
    makers = "list set dict range bytearray complex Decimal Fraction Path deque Counter ZoneInfo"
    makers += " np.array np.dtype np.linspace np.int8 np.datetime64 np.random.default_rng jf.sweep"
    makers += " pd.DataFrame pd.Series pd.RangeIndex pd.Timestamp xr.DataArray datetime.date"
    forms = [f"{name}({given})" for name in makers.split() for given in ("{}", "{}, {}")]
    atoms = [*ATOMS, "1000000000", "'1e999999999'", "'U99999999'", "range(999999)", "np.nan"]
    withstands(read_literal, python_texts(atoms, [*FORMS, *forms]), 3000)


SHEETS = {
    "plain.csv": '#well,dose,note\nA01,0.5,"a, b"\nA02,1e-3,\nB01,10,x\n',
    "titled.txt": "Plate 1\n\nwell;dose;day\nA01;0,5;01.02.2020\nA02;1.000,5;\n",
    "map.tsv": "dose\t1\t2\t3\nA\t1\t2\t\nB\t3\t4\t5\n\ndrug\t1\t2\t3\nA\tx\ty\tz\nB\tx\ty\tz\n",
}


def read_every_way(path):
    with_rows = jf.Workflow(cache=False).table([{"#well": "A01"}])
    for read in (table.read, lambda path: with_rows.annotate(path).plan()):
        try:
            read(path)
        except jf.JupyflowError:
            continue


@pytest.mark.parametrize("name", SHEETS)
def test_text_sheets(name):
    Path(name).write_text(SHEETS[name])
    file_withstands(name, read_every_way, examples=600)


@st.composite
def damaged_archive(draw, path):
    with zipfile.ZipFile(path) as sound, zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        chosen = draw(st.sampled_from([name for name in sound.namelist() if "theme" not in name]))
        for name in sound.namelist():
            data = sound.read(name)
            archive.writestr(name, draw(damaged_bytes(data)) if name == chosen else data)
    return made.getvalue()


@pytest.mark.parametrize("read", [table.read, jf.load_table])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_saved_sheets(suffix, read):
    path = shutil.copy(sound := FIXTURES / f"version1{suffix}", ".")
    inputs = damaged_bytes(sound.read_bytes())
    file_withstands(path, read, inputs | damaged_archive(sound) if suffix == ".xlsx" else inputs)


def damaged_lines(path):
    lines = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    rewritten = damaged_json(lines).map(lambda new: "\n".join([*map(json.dumps, new), ""]).encode())
    return rewritten | damaged_bytes(Path(path).read_bytes())


@pytest.mark.parametrize("name", ["index.jsonl", "*/*01.parquet", "*/*1E3.npy"])
def test_saved_folders(name):
    path = next(Path(shutil.copytree(FIXTURES / "version1", "saved")).glob(name))
    inputs = damaged_lines(path) if name == "index.jsonl" else None
    file_withstands(path, lambda _: jf.load_table("saved").values, inputs, 600)


@pytest.mark.parametrize("suffix", [".jfrec", ".jsonl"])
def test_recordings(suffix):
    path = shutil.copy(FIXTURES / f"version1{suffix}", ".")
    inputs = damaged_lines(path) if suffix == ".jsonl" else None
    file_withstands(path, lambda path: list(jf.replay(path)), inputs, 1000)


def shown(flow):
    return repr(flow), flow._repr_html_(), flow.to_code()


@pytest.mark.parametrize("name", ["version1.jflow", "version1-results.jflow"])
def test_workflow_files(name):
    sound = (FIXTURES / name).read_bytes()
    inputs = damaged_json(json.loads(sound)) | damaged_bytes(sound)
    file_withstands(shutil.copy(FIXTURES / name, "."), lambda p: shown(jf.load(p)), inputs, 800)


@pytest.mark.parametrize("name", ["chain", "EEGTest", "LSLIOTest2", "export"])
def test_designer_files(shared_data, name):
    path = Path(shutil.copy(shared_data / "designer" / f"{name}.json", "."))
    inputs = damaged_json(json.loads(path.read_bytes()))
    file_withstands(path, lambda path: repr(jf.import_designer(path)), inputs)


@pytest.mark.parametrize("suffix", [".vhdr", ".vmrk", ".eeg", ".edf", ".xdf"])
def test_eeg_files(suffix):
    path, values = Path("a").with_suffix(suffix), np.arange(200).reshape(2, 100)
    if suffix == ".xdf":
        channel = "<channel><label>Cz</label><unit>uV</unit></channel>"
        fields = {"name": "a", "type": "EEG", "nominal_srate": 100}
        fields["desc"] = f"<channels>{channel * 2}</channels>"
        marks = {"name": "b", "type": "Markers", "nominal_srate": 0}
        times = np.arange(20) / 100
        xdf(path, [(fields, times, values.T[:20]), (marks, times[:3], values.T[:3, :1])])
    elif suffix == ".edf":
        signals = [edfio.EdfSignal(line * 1.0, 50, physical_dimension="uV") for line in values]
        edfio.Edf(signals, annotations=[edfio.EdfAnnotation(0.5, None, "x")]).write(path)
    else:
        brainvision(path, values, [(5, "S 1"), (50, "S 2")])
    file_withstands(path, eeg.read)


TIFFS = {
    "ome": {"ome": True, "metadata": {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}},
    "imagej": {
        "imagej": True,
        "resolution": (2, 2),
        "metadata": {"axes": "CYX", "unit": "um", "spacing": 2, "Labels": ["a", "b"]},
    },
    "shaped": {"metadata": {"axes": "CYX", "microns": {"X": 0.5}, "channels": ["a", "b"]}},
    "metamorph": {
        "software": "MetaSeries",
        "metadata": None,
        "description": "<MetaData><PlaneInfo>"
        + "".join(f'<prop id="spatial-calibration-{n}" type="float" value="0.5"/>' for n in "xy")
        + "</PlaneInfo></MetaData>",
    },
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiff_files(kind):
    tifffile.imwrite("a.tif", np.ones((2, 5, 6), np.uint8), **TIFFS[kind])
    file_withstands("a.tif", image.read_xarray, examples=500)
