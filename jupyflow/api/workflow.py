"""A workflow: where rows come from, and running several nodes at once."""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jupyflow.api import building, cells
from jupyflow.api.journal import Journal
from jupyflow.api.launching import Launch
from jupyflow.api.output import Names, Output, PathLike
from jupyflow.api.plan import Plan
from jupyflow.api.redefining import update_functions
from jupyflow.api.run import Run
from jupyflow.api.table import Table
from jupyflow.data.errors import GraphError, listing
from jupyflow.graph.arguments import UNWIRED, Param, Wire
from jupyflow.graph.graph import Graph
from jupyflow.graph.node_files import reload_listeners

reload_listeners.append(lambda replaced: update_functions(replaced, list(cells.graphs)))


class Workflow:
    """A graph of nodes.

    Parameters
    ----------
    name
        What displays call it.
    cache
        True keeps results in the user's cache folder, a path keeps them there, and False nowhere.

    Examples
    --------
    >>> flow = Workflow("squares")
    >>> flow.values([1, 2, 3]).then(pow, exp=2).group().then(sum).run().values
    [14]
    """

    def __init__(self, name: str = "workflow", cache: bool | str | os.PathLike[str] = True) -> None:
        if not isinstance(cache, bool | str | os.PathLike):
            raise GraphError(f"cache= is True, False or a folder, not {cache!r}.")
        self.name = str(name)
        self.cache = cache if isinstance(cache, bool) else Path(cache).expanduser().absolute()
        self.graph = Graph()
        self.journal = Journal(self.graph)
        cells.watch()
        cells.graphs.add(self.graph)

    def _verb(self, verb: str, *inputs: Any, **settings: Any) -> Output:
        return Output(self, building.add_verb(self.graph, verb, *inputs, **settings))

    def files(self, pattern: PathLike, root: PathLike | None = None, ignore: Any = None) -> Output:
        """Make a row for each file, valued with its path. Each `{field}` of the pattern is a key.

        Parameters
        ----------
        pattern
            Such as `"plate/{well}_s{site:d}.tif"`. `*` and `**` match and record nothing.
        root
            The folder at which a relative pattern starts.
        ignore
            A pattern, or a list of them, for files to leave out.

        Examples
        --------
        >>> folder = getfixture("tmp_path")
        >>> (folder / "A1_s2.tif").touch()
        >>> Workflow().files("{well}_s{site}.tif", root=folder).run()[0].annotations
        {'well': 'A1', 'site': 2}
        """
        return self._verb("files", pattern=pattern, root=root, ignore=ignore)

    def values(self, items: Iterable[Any] | Param, key: str | Param = "index") -> Output:
        """Make a row for each element, keyed by its position, or by a mapping's keys.

        Examples
        --------
        >>> Workflow().values({"A1": 0.5}, key="well").run()[0]
        Row(0.5, well='A1')
        """
        return self._verb("values", items=items, key=key)

    def table(
        self,
        data: Any,
        keys: Names = None,
        value: str | Param | None = "value",
        sheet: str | Param | None = None,
    ) -> Output:
        """Make rows of a DataFrame, a list of dicts, or a CSV, TSV, Excel or Parquet file.

        Parameters
        ----------
        keys
            The columns that identify a row. By default those that start with `#`, or else `#index`.
        value
            The column with the values. Without it, a row's value is a dict of its cells.
        sheet
            The worksheet, if a workbook has several.

        Examples
        --------
        >>> Workflow().table([{"#well": "A1", "dose": 2, "value": 0.5}]).run()[0]
        Row(0.5, well='A1', dose=2)
        """
        return self._verb("table", data=data, keys=keys, value=value, sheet=sheet)

    def add(self, func: "Callable[..., Any] | Workflow", /, *args: Any, **kwargs: Any) -> Output:
        """Add a node. Outputs among the arguments are its inputs; with none, it has one step.

        A workflow may take the function's place. Its params are then the keyword arguments.

        Examples
        --------
        >>> Workflow().add(divmod, 7, 2).run().values
        [(3, 1)]
        """
        return Output(self, building.add_call(self.graph, func, args, kwargs))

    def concat(
        self,
        *outs: Output | Sequence[Output] | Mapping[Any, Output],
        key: str | Param | None = None,
        labels: Sequence[Any] | Param | None = None,
    ) -> Output:
        """Join the rows of several outputs.

        Parameters
        ----------
        *outs
            The outputs, or a list of them, or a mapping of labels to them.
        key
            A new key that tells each row's source. With labels it is `source` by default.
        labels
            What that key calls each source. By default, the name of its node.

        Examples
        --------
        >>> flow = Workflow()
        >>> a, b = flow.values([1]).named("a"), flow.values([2]).named("b")
        >>> flow.concat(a, b, key="from").run()[1]
        Row(2, index=0, from='b')
        >>> flow.concat({"treated": a, "control": b}, key="condition").run()[1]
        Row(2, index=0, condition='control')
        """
        inputs: list[Any] = []
        for each in outs:
            if isinstance(each, Mapping):
                if labels is None and len(outs) > 1:
                    raise GraphError("concat takes one mapping of labels to outputs, and no more.")
                labels, each = list(each) if labels is None else labels, list(each.values())
            inputs += each if isinstance(each, list | tuple) else [each]
        if not inputs:
            raise GraphError("concat needs at least one output.")
        return self._verb("concat", *inputs, key=key, labels=labels)

    def param(self, name: str, default: Any) -> Any:
        """Make a named setting, usable as any argument. `run(params=...)` overrides it.

        Examples
        --------
        >>> flow = Workflow()
        >>> powers = flow.values([2]).then(pow, exp=flow.param("power", 2))
        >>> powers.run().values, powers.run(params={"power": 3}).values
        ([4], [8])
        """
        if not isinstance(name, str) or not name:
            raise GraphError(f"A param's name is a text that is not empty, not {name!r}.")
        if isinstance(default, Output | Param):
            raise GraphError(f"The default of the param {name!r} cannot be an output or a param.")
        with self.graph.step(f"Set {name}"):
            self.graph.set_param(name, default)
            cells.note(self.graph, "param", name, default)
        return Param(name, self.graph)

    def input(self, name: str) -> Output:
        """Make a port, which gets its table where this workflow is used in another one.

        Examples
        --------
        >>> total = Workflow("total")
        >>> total.output(sum=total.input("numbers").group().then(sum))
        >>> Workflow().values([1, 2, 3]).then(total).run().values
        [6]
        """
        return Output(self, building.add_input(self.graph, name))

    def output(self, /, **outs: Output | str | None) -> None:
        """Name what this workflow gives where it is used in another one. None takes a name away.

        Examples
        --------
        >>> extremes = Workflow("extremes")
        >>> numbers = extremes.input("numbers").group()
        >>> extremes.output(low=numbers.then(min), high=numbers.then(max))
        >>> Workflow().values([1, 2, 3]).then(extremes)["high"].run().values
        [3]
        """
        with self.graph.step("Name the outputs"):
            for name, out in outs.items():
                wire = None if out is None or out == self.unwired else self._wire(out)
                self.graph.set_output(name, wire)
                cells.note(self.graph, "output", name, wire)

    @property
    def unwired(self) -> Output:
        """What stands for a wire that is yet to be made. A node that has it cannot run.

        Examples
        --------
        >>> flow = Workflow()
        >>> sizes = flow.unwired.then(len)
        >>> sizes.set(obj=flow.values(["abc"]))
        >>> sizes.run().values
        [3]
        """
        return Output(self, UNWIRED)

    def remove(self, *outs: Output | Param | str) -> None:
        """Remove nodes, and leave the inputs that they fed unwired. A param leaves its default.

        Examples
        --------
        >>> flow = Workflow()
        >>> flow.remove(flow.values([-1]).then(abs))
        >>> list(flow)
        ['values']
        """
        params = [o.name for o in outs if isinstance(o, Param) and o.graph is self.graph]
        wires = [self._wire(out) for out in outs if not isinstance(out, Param)]
        for wire in wires:
            if name := wire.inside and self.graph.name_of(wire):
                raise GraphError(f"{name!r} is in a sub-workflow. Remove it in that workflow.")
        nodes = [self.graph.node_at(wire) for wire in wires]
        with self.graph.step(f"Remove {listing(node.name for node in nodes)}"):
            self.graph.remove(*(node.id for node in nodes))
            for node in nodes:
                cells.note(self.graph, "removed", node.id)
            for name in self.graph.params.keys() & params:
                building.remove_param(self.graph, name)

    def undo(self) -> None:
        """Take back the last change, if there is one. The last 1,000 are kept.

        Examples
        --------
        >>> flow = Workflow()
        >>> sizes = flow.values([-1]).then(abs)
        >>> flow.undo()
        >>> list(flow)
        ['values']
        """
        self.graph.undo()

    def redo(self) -> None:
        """Make again the last change that `undo` took back.

        Examples
        --------
        >>> flow = Workflow()
        >>> ones = flow.values([1])
        >>> flow.undo()
        >>> flow.redo()
        >>> ones.run().values
        [1]
        """
        self.graph.redo()

    def to_code(self) -> str:
        """Give a script that rebuilds this workflow as `flow`, with the functions that it uses.

        Examples
        --------
        >>> flow = Workflow()
        >>> sizes = flow.values([-1]).then(abs)
        >>> "flow.values([-1]).then(abs)" in flow.to_code()
        True
        """
        from jupyflow.api import files

        cells.tidy(self.graph)
        return files.to_code(self)

    def save(
        self,
        path: str | os.PathLike[str],
        results: Any = False,
        params: Mapping[str, Any] | None = None,
    ) -> Path:
        """Write this workflow to a `.jflow` file, which `jf.load` opens.

        Parameters
        ----------
        results
            Whether to run it, and store its tables too.
        params
            Values for the workflow's params, for that run.

        Examples
        --------
        >>> flow = Workflow()
        >>> sizes = flow.values([-1]).then(abs)
        >>> flow.save(getfixture("tmp_path") / "sizes.jflow").name
        'sizes.jflow'
        """
        from jupyflow.api import files

        cells.tidy(self.graph)
        return files.save(self, path, results, params)

    @property
    def results(self) -> Mapping[str, Table]:
        """The tables that were stored in the file that it was loaded from, by node name."""
        from jupyflow.api import files

        return files.results_of(self)

    def edit(self, **settings: Any) -> Any:
        """Give the editor, a widget that shows this workflow as a diagram and changes it.

        Examples
        --------
        >>> Workflow().edit().close()
        """
        from jupyflow.widgets.editor import edit

        cells.tidy(self.graph)
        return edit(self, **settings)

    def __getitem__(self, name: str) -> Output:
        """Give a node's output by its name, or by `<box>/<name>` in a sub-workflow."""
        wire = self.graph.wire_named(name)
        cells.note(self.graph, "found", wire.node, (name, wire))
        return Output(self, wire)

    def __contains__(self, name: object) -> bool:
        try:
            return isinstance(name, str) and bool(self.graph.wire_named(name))
        except KeyError:
            return False

    def __iter__(self) -> Iterator[str]:
        """Give the names of the nodes."""
        cells.tidy(self.graph)
        return iter([node.name for node in self.graph.nodes.values()])

    def run(
        self,
        *outs: Output | str,
        scheduler: Any = "auto",
        errors: str = "raise",
        progress: bool | None = None,
        params: Mapping[str, Any] | None = None,
        force: Any = None,
        workers: int | None = None,
    ) -> dict[str, Table]:
        """Run several nodes in one pass, by default all end nodes, and give their tables by name.

        The other arguments are those of `Output.run`.

        Examples
        --------
        >>> flow = Workflow()
        >>> numbers = flow.values([1, 2]).group()
        >>> lowest, highest = numbers.then(min), numbers.then(max)
        >>> {name: table.values for name, table in flow.run().items()}
        {'min': [1], 'max': [2]}
        """
        tables: dict[str, Table] = Launch(self, outs, params, force).run(
            single=False, scheduler=scheduler, errors=errors, progress=progress, workers=workers
        )
        return tables

    def start(
        self,
        *outs: Output | str,
        scheduler: Any = "auto",
        errors: str = "raise",
        progress: bool | None = None,
        params: Mapping[str, Any] | None = None,
        force: Any = None,
        workers: int | None = None,
    ) -> Run[dict[str, Table]]:
        """Do what `run` does in the background, on the graph as it is now, and return at once."""
        return Launch(self, outs, params, force).start(
            single=False, scheduler=scheduler, errors=errors, progress=progress, workers=workers
        )

    def plan(
        self, *outs: Output | str, params: Mapping[str, Any] | None = None, force: Any = None
    ) -> Plan:
        """Show what `run` would do, without calling any step."""
        return Launch(self, outs, params, force).plan()

    def _wire(self, out: Output | str) -> Wire:
        if isinstance(out, str):
            return self[out].wire
        if not isinstance(out, Output) or out.graph is not self.graph:
            raise GraphError(f"{reprlib.repr(out)} is not an output of the workflow {self.name!r}.")
        return out.wire

    def __repr__(self) -> str:
        from jupyflow.display.graphs import graph_outline
        from jupyflow.display.outlines import outline_text

        cells.tidy(self.graph)
        return outline_text(*graph_outline(self.name, self.graph))

    def _repr_html_(self) -> str:
        from jupyflow.display.graphs import graph_html

        cells.tidy(self.graph)
        return graph_html(self.name, self.graph)
