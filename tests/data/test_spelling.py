"""Which texts become numbers: the same in file names and in sheets."""

import pytest

import jupyflow as jf

COLUMNS = [
    (["3", "-12"], [3, -12]),
    (["-0.5", "1e-05", "1E+01"], [-0.5, 0.00001, 10.0]),
    *[(["2", text], ["2", text]) for text in ("01", "NA", "1E3", "+1", "1_000", "inf", "0x1")],
    (["1.1", "1.10"], ["1.1", "1.10"]),
    (["0.5", "9007199254740993"], ["0.5", "9007199254740993"]),
]


@pytest.mark.parametrize(("texts", "expected"), COLUMNS)
def test_a_column_becomes_numbers_only_if_all_are_plain_and_none_is_changed(
    uncached, tmp_path, texts, expected
):
    for text in texts:
        (tmp_path / f"{text}.txt").touch()
    (tmp_path / "sheet.csv").write_text("\n".join(["#dose", *texts]))
    for out in uncached.files("{dose}.txt", root=tmp_path), uncached.table(tmp_path / "sheet.csv"):
        doses = [row.annotations["dose"] for row in out.run("serial")]
        assert sorted(map(repr, doses)) == sorted(map(repr, expected))


def test_padded_text_matches_and_computes_as_its_number(uncached):
    padded = uncached.values({"10": "b", "02": "a"}, key="site")
    plain = uncached.values({2: "x", 10: "y"}, key="site")
    assert padded.then(lambda a, b: a + b, plain).run().values == ["by", "ax"]
    assert padded.then(lambda _, n: n, jf.expr("site + 1")).run().values == [11, 3]
    assert [list(rows) for rows in padded.group().run().values] == [["a", "b"]]
