"""A damaged file is named in an error of jupyflow's own, however its parser fails."""

import shutil
from pathlib import Path

import pytest

import jupyflow as jf
from jupyflow.nodes import table

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("index.jsonl", b'"rows": 3', b'"rows": "c"'),
        ("index.jsonl", b'"keys": ["well"]', b'"keys": [{}]'),
        ("index.jsonl", b'"keys": ["well"]', b'"keys": ["other"]'),
        ("index.jsonl", b"\n", b"\n" + b"[" * 100_000),
        ("*/*1E3.npy", b"}", b"{"),
    ],
    ids=range(5),
)
def test_a_saved_folder(tmp_path, name, old, new):
    path = next(shutil.copytree(FIXTURES / "version1", tmp_path / "saved").glob(name))
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(jf.InputError, match=r"saved.* is damaged"):
        list(jf.load_table(tmp_path / "saved").values)


@pytest.mark.parametrize("read", [jf.load_table, table.read])
def test_the_notes_of_a_parquet_file(tmp_path, read):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"a": [1]}, metadata={"pandas": "{"}), tmp_path / "a.parquet")
    with pytest.raises(jf.InputError, match=r"a\.parquet is damaged"):
        read(tmp_path / "a.parquet")
