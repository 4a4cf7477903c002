"""The published examples of matching."""

import inspect
import json

import pytest

import jupyflow as jf


def collecting(names):
    def collect(*args, **kwargs):
        return [*args, *kwargs.values()]

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    collect.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    return collect


def result_of(case):
    flow, inputs = jf.Workflow(), {}
    for given in case["inputs"]:
        out = flow.table(given["rows"], keys=[name for name in given["rows"][0] if name[0] == "#"])
        out = out.where(**given["where"]) if "where" in given else out
        inputs[given["name"]] = out.head(given["head"]) if "head" in given else out
    try:
        table = flow.add(collecting(inputs), **inputs).match(**case.get("match", {})).run()
    except jf.MatchError:
        return "MatchError"
    return [
        {"#" * (name in table.keys) + name: cell for name, cell in row.annotations.items()}
        | {"value": row.value}
        for row in table
    ]


@pytest.fixture(scope="module")
def cases(shared_data):
    found = json.loads((shared_data / "matching-cases.json").read_text())
    return next(value for value in found.values() if isinstance(value, list))


def test_every_case_gives_its_rows_or_its_error(cases):
    assert cases
    assert {c["name"]: result_of(c) for c in cases} == {c["name"]: c["result"] for c in cases}
