"""The shape of a `.jflow` file. Run as a module, this prints its JSON Schema."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, WithJsonSchema

from jupyflow.formats.jflow.text import FORMAT, VERSION
from jupyflow.graph.nesting import MAX_NODES
from jupyflow.graph.verbs import VERBS

# `reading` checks values itself, since a union of so many forms gives no clear message.
Value = Annotated[Any, WithJsonSchema({"const": "any value"})]
Name = Annotated[str, Field(pattern=r"\S")]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class Node(Part):
    """A node has one of `call`, `verb` and `workflow`."""

    name: Name
    first_name: Name | None = None
    """The name that its random numbers follow from, if that is not `name`."""
    call: str | None = None
    """A Python expression for its function, in the names of `source`."""
    verb: Literal[VERBS] | None = None  # type: ignore[valid-type]
    workflow: str | None = None
    """A key of `workflows`."""
    args: list[Value] = []
    kwargs: dict[str, Value] = {}
    order: list[str] = []
    """The order of the wires and sweeps in `kwargs`, if they are not in that of their names."""
    match: dict[str, Value] | None = None
    """The arguments of `Output.match`."""
    options: dict[str, Value] = {}
    """The arguments of `Output.options`."""
    position: Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)] | None = None


class Note(Part):
    """A text in the diagram."""

    text: str
    x: FiniteFloat = 0
    y: FiniteFloat = 0
    width: FiniteFloat | None = None
    height: FiniteFloat | None = None


class Workflow(Part):
    """A graph."""

    name: str = "workflow"
    params: dict[str, Value] = {}
    """The default of each param."""
    nodes: Annotated[list[Node], Field(max_length=MAX_NODES)]
    outputs: dict[str, Value] = {}
    notes: list[Note] = []


class Function(Part):
    """What a function offers as a node, for showing it before it is loaded."""

    name: str | None = None
    signature: str | None = None
    family: str | None = None
    outputs: list[str] = []
    streams: list[str] = []
    live: bool = False
    generator: bool = False
    wraps: Literal["function", "generator"] | None = None


class InputFile(Part):
    """A file that the run was given, as it was then."""

    path: str
    size: int
    modified: str


class Provenance(Part):
    """How the results were made."""

    workflow: str
    """A digest of the nodes, params and source that made them."""
    saved: str
    params: dict[str, str]
    """The value of each param in that run, as Python text."""
    python: str
    packages: dict[str, str]
    inputs: list[InputFile]


class Table(Part):
    """The rows of one output."""

    keys: list[str]
    sweeps: list[str] = []
    names: list[str]
    """The annotations' names."""
    notes: list[str] = []
    """What was said under the table about rows that it lacks."""
    rows: list[Annotated[list[Any], Field(min_length=2, max_length=3)]]
    """For each row its annotations, its value, and any bytes of that value (zlib, base 64)."""


class Results(Part):
    """Tables by the name of their output."""

    provenance: Provenance
    tables: dict[str, Table]


class File(Workflow):
    """A jupyflow workflow."""

    schema_: str | None = Field(None, alias="$schema")
    format: Literal[FORMAT]  # type: ignore[valid-type]
    version: int = Field(ge=1, le=VERSION)
    """Version 1 has no `folder`, and no params in `match` and `options`."""
    cache: bool | str = True
    folder: str = "."
    """Where the relative paths in its code start, from the folder of the file."""
    shared: dict[str, Value] = {}
    """Values that several nodes have in common. Nodes that share a sweep move in step."""
    workflows: dict[str, Workflow] = {}
    """Sub-workflows."""
    functions: dict[str, Function] = {}
    """By the `call` of a node."""
    source: list[str] = []
    """Lines of Python: imports and definitions. They run when the workflow does."""
    results: Results | None = None


_VALUE, _TEXT = {"$ref": "#/$defs/Value"}, {"type": "string"}
_VALUES = {"type": "array", "items": _VALUE}
FORMS: dict[str, dict[str, Any]] = {
    "python": {"python": _TEXT},
    "tuple": {"tuple": _VALUES},
    "dict": {"dict": {"anyOf": [{"type": "object", "additionalProperties": _VALUE}, _VALUES]}},
    "from": {
        "from": {"type": ["string", "null"]},
        "output": _TEXT,
        "inside": {"type": "array", "items": _TEXT},
    },
    "param": {"param": _TEXT},
    "expr": {"expr": _TEXT},
    "sweep": {"sweep": _VALUE, "labels": _VALUES, "name": _TEXT, "sheet": _TEXT},
    "shared": {"shared": _TEXT},
}
"""The objects that stand for a value, by the key that marks each."""


def json_schema() -> dict[str, Any]:
    def resolved(part: Any) -> Any:
        if not isinstance(part, dict):
            return list(map(resolved, part)) if isinstance(part, list) else part
        return (
            _VALUE if part == {"const": "any value"} else {k: resolved(v) for k, v in part.items()}
        )

    forms = [
        {"type": "object", "properties": keys, "required": [mark], "additionalProperties": False}
        for mark, keys in FORMS.items()
    ]
    schema = resolved(File.model_json_schema())
    plain = {"type": ["null", "boolean", "number", "string"]}
    schema["$defs"]["Value"] = {"anyOf": [plain, _VALUES, *forms]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
