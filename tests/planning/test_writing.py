"""No `write` replaces what its run reads, or what another writes."""

import pytest

import jupyflow as jf


@pytest.mark.parametrize(
    "source",
    [
        lambda flow, path: flow.table([{"#name": "raw", "file": str(path)}], value="file"),
        lambda flow, path: flow.values({"none": None, "raw": path}, key="name").filter(bool),
    ],
)
def test_a_file_that_a_row_names_is_not_overwritten(uncached, tmp_path, source):
    (path := tmp_path / "raw.txt").write_text("raw")
    with pytest.raises(jf.MatchError, match="would overwrite"):
        source(uncached, path).then(repr).write("{name}.txt", root=tmp_path).run()
    assert path.read_text() == "raw"


@pytest.mark.parametrize("order", [1, -1])
def test_two_nodes_cannot_share_a_path_that_one_learns_later(uncached, tmp_path, order):
    builds = [
        lambda: uncached.values({"a": "early"}, key="name"),
        lambda: uncached.values([{"a": "late"}]).split("name"),
    ]
    outs = [build().write("{name}.txt", root=tmp_path) for build in builds[::order]]
    with pytest.raises(jf.MatchError, match="Two rows would be written"):
        uncached.run(*outs)
