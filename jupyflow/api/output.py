"""The table that a node gives, and the verbs that lead on from it."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from jupyflow.api import building
from jupyflow.api.launching import Launch
from jupyflow.api.plan import Plan
from jupyflow.api.run import Run
from jupyflow.api.table import Table
from jupyflow.data.annotations import bare
from jupyflow.data.errors import GraphError, UnknownNameError, listing, suggestion
from jupyflow.graph.arguments import UNWIRED, Expr, Param, Wire, Wired
from jupyflow.graph.assigning import assigned, without_arguments
from jupyflow.graph.node import Node
from jupyflow.graph.tuning import Match

if TYPE_CHECKING:
    from jupyflow.api.workflow import Workflow

Names: TypeAlias = str | Iterable[str] | Param | None
PathLike: TypeAlias = str | os.PathLike[str] | Param


class Output(Wired):
    """The table that a node will give. Its methods add nodes; nothing is computed before `run`.

    Examples
    --------
    >>> import jupyflow as jf
    >>> jf.Workflow().values([3, -1, -2]).then(abs).top(2).run().values
    [3, 2]
    """

    def __init__(self, flow: "Workflow", wire: Wire) -> None:
        super().__init__(flow.graph, wire)
        self.flow = flow

    @property
    def name(self) -> str:
        """The node's name, followed by the output's if it is one of several."""
        return str(self.graph.name_of(self.wire))

    @property
    def _node(self) -> Node:
        node: Node = self.graph.node_at(self.wire)
        return node

    def _verb(self, verb: str, **settings: Any) -> "Output":
        return Output(self.flow, building.add_verb(self.graph, verb, self, **settings))

    def _changed(self, **changes: Any) -> "Output":
        building.change(
            self.graph,
            self.wire,
            lambda graph, node: building.retuned(graph, replace(node, **changes)),
        )
        return self

    def then(self, func: "Callable[..., Any] | Workflow", /, *args: Any, **kwargs: Any) -> "Output":
        """Call a function for each row. Other outputs among the arguments are matched with it.

        Examples
        --------
        >>> import jupyflow as jf
        >>> flow = jf.Workflow()
        >>> base = flow.values({"A1": 2, "A2": 3}, key="well")
        >>> base.then(pow, exp=flow.values({"A2": 2, "A1": 5}, key="well")).run().values
        [32, 9]
        """
        return self.flow.add(func, self, *args, **kwargs)

    def where(self, expression: str | Expr | Param | None = None, **values: Any) -> "Output":
        """Keep the rows whose annotations fit. A list means any of its values.

        One value for a key pins it: the key becomes a plain annotation.

        Examples
        --------
        >>> import jupyflow as jf
        >>> letters = jf.Workflow().values(["a", "b", "c"])
        >>> letters.where(index=[0, 2]).run().values, letters.where("index > 1").run().values
        (['a', 'c'], ['c'])
        """
        return self._verb("where", expression=expression, values=_bare(values))

    def filter(self, func: Callable[[Any], Any] | Param) -> "Output":
        """Keep the rows for whose value a function is true; of a stream, the items.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values([1, 0, 2]).filter(bool).run().values
        [1, 2]
        """
        return self._verb("filter", func=func)

    def head(self, n: int | Param = 5) -> "Output":
        """Keep the first rows. Only their steps run.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values(range(100)).head(2).run().values
        [0, 1]
        """
        return self._verb("head", n=n)

    def take(self, n: int | Param) -> "Output":
        """Keep the first items of each stream. Its source is closed once nothing else needs it.

        Examples
        --------
        >>> import itertools, jupyflow as jf
        >>> def count():
        ...     yield from itertools.count()
        >>> jf.Workflow().add(count).take(3).run().values
        [[0, 1, 2]]
        """
        return self._verb("take", n=n)

    def collect(self) -> "Output":
        """Make a list of each stream's items, which is an ordinary value again.

        Examples
        --------
        >>> import jupyflow as jf
        >>> def letters(word):
        ...     yield from word
        >>> jf.Workflow().values(["ab", "cde"]).then(letters).collect().then(len).run().values
        [2, 3]
        """
        return self._verb("collect")

    def top(
        self,
        n: int | Param = 1,
        by: Names = None,
        score: str | Callable[[Any], Any] | Param | None = None,
        lowest: bool | Param = False,
    ) -> "Output":
        """Keep the rows with the highest values, best first, in each `by` group or over all.

        `score` ranks by an annotation, a field of the value or a function of it. A row with a
        blank or NaN score is never chosen, and of equal rows the earlier one is.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values(["ab", "a", "abc"]).top(score=len).run().values
        ['abc']
        """
        return self._verb("top", n=n, by=by, score=score, lowest=lowest)

    def annotate(
        self,
        table: Any = None,
        on: Names = None,
        replace: bool | Param = False,
        sheet: str | Param | None = None,
        **values: Any,
    ) -> "Output":
        """Add plain annotations: constants, expressions, or the columns of a sheet.

        Parameters
        ----------
        table
            A DataFrame, a list of dicts, the path of a sheet, or an `Output` of frames. Each row
            must find one line in it.
        on
            The columns to join on. By default, all that both have.
        replace
            Whether existing annotations may be overwritten.
        sheet
            The worksheet, if a workbook has several.

        Examples
        --------
        >>> import jupyflow as jf
        >>> wells = jf.Workflow().values({"A1": 7}, key="well")
        >>> wells.annotate([{"well": "A1", "dose": 2}], twice=jf.expr("2 * dose")).run()[0]
        Row(7, well='A1', dose=2, twice=4)
        """
        return self._verb(
            "annotate", table=table, on=on, replace=replace, sheet=sheet, values=_bare(values)
        )

    def key(self, *names: str) -> "Output":
        """Make annotations keys.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values([1]).annotate(plate="P1").key("plate").run().keys
        ('index', 'plate')
        """
        return self._verb("key", names=_flat(names))

    def drop(self, *names: str) -> "Output":
        """Remove annotations. The remaining keys must still tell the rows apart.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values([1]).drop("index").run().keys
        ()
        """
        return self._verb("drop", names=_flat(names))

    def group(
        self, by: Names = None, over: Names = None, partial: bool | Param = False
    ) -> "Output":
        """Make one row of each group, whose value is the `Rows` of its members.

        Parameters
        ----------
        by
            The annotations that members share. With neither this nor `over`, there is one group.
        over
            The keys to merge; members share all others. Sweeps stay apart unless named here.
        partial
            Whether a group goes on without its members that failed.

        Examples
        --------
        >>> import jupyflow as jf
        >>> numbers = jf.Workflow().values(range(5)).annotate(odd=jf.expr("index % 2"))
        >>> numbers.group(by="odd").then(sum).run().values
        [6, 4]
        """
        return self._verb("group", by=by, over=over, partial=partial)

    def split(self, key: str | Param = "index") -> "Output":
        """Make a row, with a new key, of each element of a list, mapping, array, frame or stream.

        A DataArray splits along the dimension named `key`.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values([{"dna": 1, "gfp": 2}]).split("stain").run()[1]
        Row(2, index=0, stain='gfp')
        """
        return self._verb("split", key=key)

    def write(
        self,
        pattern: PathLike,
        writer: Callable[[Any, Any], object] | None = None,
        root: PathLike | None = None,
    ) -> "Output":
        """Save each value at a pattern filled from its annotations, and give the paths.

        The suffix picks the format, or `writer(path, value)` does the saving.

        Examples
        --------
        >>> import jupyflow as jf
        >>> notes = jf.Workflow().values({"A1": "fine"}, key="well")
        >>> notes.write("notes/{well}.txt", root=getfixture("tmp_path")).run().values[0].name
        'A1.txt'
        """
        return self._verb("write", pattern=pattern, writer=writer, root=root)

    def match(
        self,
        on: Names = None,
        unmatched: str | Param = "error",
        optional: Names = (),
        cross: bool | Param = False,
        conflicts: str | Param = "drop",
    ) -> "Output":
        """Change how this node pairs the rows of its inputs, and return this output.

        Parameters
        ----------
        on
            Compare just these columns, key or plain. The first input then drives.
        unmatched
            "skip" leaves out rows with no partner, and lists them in the result.
        optional
            The inputs that give None where they have no partner.
        cross
            Whether to run every combination that agrees.
        conflicts
            For an annotation in which inputs differ: "drop", "first", "last" or "merge".

        Examples
        --------
        >>> import jupyflow as jf
        >>> flow = jf.Workflow()
        >>> powers = flow.values([2, 3]).then(pow, flow.values([1, 2], key="k"))
        >>> powers.match(cross=True).run().values
        [2, 4, 3, 9]
        """
        if self._node.inner:
            raise GraphError(
                f"{self.name!r} is a workflow, whose nodes take whole tables.\n"
                f"Match the inputs of one of them: flow['{self._node.name}/...'].match(...)"
            )
        if self._node.verb != "call":
            raise GraphError(f"{self.name!r} calls no function, so it has no inputs to match.")
        chosen = {"unmatched": unmatched, "cross": cross, "conflicts": conflicts}
        given = {"on": on, "optional": optional, **chosen}
        return self._changed(match=Match().changed(self.name, given))

    def options(self, **options: Any) -> "Output":
        """Change how this node's steps are run, and return this output.

        Parameters
        ----------
        local : bool
            Run them in the kernel, in order and uncached.
        isolate : bool
            Run each in another process, so that a crash fails that step alone.
        timeout : float
            Fail a step after so many seconds. This implies `isolate`.
        retries : int
            How often to try a failed step again.
        bypass : bool
            Pass the first input on, and call nothing.
        cache : bool
            False never caches them; True does so even where there is doubt.
        depends_on : path or list of paths
            Files or folders that they read in a way that cannot be seen.
        overflow : str
            When this block falls behind its stream, "wait" holds the source back, and
            "drop oldest" lets items go and counts them.
        keep : int
            How many of its last items a live stream gives when it is run. By default 1,000.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values([-1]).then(abs).options(bypass=True).run().values
        [-1]
        """
        return self._changed(options=self._node.options.changed(self.name, options))

    def named(self, name: str, first: str | None = None) -> "Output":
        """Rename this node, and return this output.

        Its random numbers depend on the name that it was first given, which `first` replaces.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values([1]).named("ones").name
        'ones'
        """
        for text in (name, "first" if first is None else first):
            if not isinstance(text, str) or not text.strip():
                raise GraphError(f"A node's name is a text that is not empty, not {text!r}.")
        if self.wire.inside:
            raise GraphError(f"{self.name!r} is in a sub-workflow. Rename it in that workflow.")
        renamed = replace(self._node, name=name, first_name=first or self._node.first_name)
        building.change(self.graph, self.wire, lambda *_: renamed, "named", (name, first))
        return self

    def set(self, /, **arguments: Any) -> None:
        """Change parameters or wires of this node.

        Examples
        --------
        >>> import jupyflow as jf
        >>> powers = jf.Workflow().values([2]).then(pow, exp=2)
        >>> powers.set(exp=5)
        >>> powers.run().values
        [32]
        """
        building.change(
            self.graph,
            self.wire,
            lambda graph, node: building.settled(graph, assigned(node, arguments)),
        )

    def redefine(self, func: "Callable[..., Any] | Workflow", /, *args: Any, **kwargs: Any) -> None:
        """Give this node another function and all its arguments anew, as `flow.add` takes them.

        Examples
        --------
        >>> import jupyflow as jf
        >>> numbers = jf.Workflow().values([-2])
        >>> result = numbers.then(abs)
        >>> result.redefine(pow, numbers, 3)
        >>> result.run().values
        [-8]
        """
        building.redefine(self.graph, self.wire, func, args, kwargs)

    def unset(self, *names: str) -> None:
        """Give parameters of this node their defaults again. An input that it needs is unwired.

        Examples
        --------
        >>> import jupyflow as jf
        >>> rounded = jf.Workflow().values([2.25]).then(round, ndigits=1)
        >>> rounded.unset("ndigits")
        >>> rounded.run().values
        [2]
        """
        building.change(self.graph, self.wire, lambda _, node: without_arguments(node, names))

    def __getitem__(self, port: str | int) -> "Output":
        """Give one of the node's named outputs."""
        node = self._node
        ports = node.ports.outputs if node.ports and self.wire.port is None else ()
        if isinstance(port, int) and -len(ports) <= port < len(ports):
            port = ports[port]
        if port not in ports:
            ways = (
                f"It has: {listing(ports)}"
                if ports
                else "To name a function's outputs: @jf.node(outputs=(...))"
            )
            raise UnknownNameError(
                f"{self.name!r} has no output {port!r}.{suggestion(str(port), ports)}\n{ways}"
            )
        return Output(self.flow, replace(self.wire, port=str(port)))

    def __iter__(self) -> NoReturn:
        raise TypeError(f"{self.name!r} has no rows until it is run: .run()")

    def run(
        self,
        scheduler: Any = "auto",
        errors: str = "raise",
        progress: bool | None = None,
        params: Mapping[str, Any] | None = None,
        force: Any = None,
        workers: int | None = None,
    ) -> Table:
        """Run the steps that these rows need, and give the table.

        Parameters
        ----------
        scheduler
            "auto", "serial", "threads", "processes" or a `distributed.Client`.
        errors
            After a failure, "raise" finishes the other rows and raises `RunError`, "keep" returns
            them, and "stop" raises at once.
        progress
            Whether to show a bar. By default it shows after a second, in a notebook or terminal.
        params
            Values for the workflow's params, for this run.
        force
            Nodes, by name or output, whose steps run even if they are cached. True means all.
        workers
            The number of threads or processes. By default, one for each core.

        Examples
        --------
        >>> import jupyflow as jf
        >>> jf.Workflow().values([4, 0]).then(lambda n: 8 // n).run(errors="keep").values
        [2]
        """
        table: Table = Launch(self.flow, [self], params, force).run(
            single=True, scheduler=scheduler, errors=errors, progress=progress, workers=workers
        )
        return table

    def start(
        self,
        scheduler: Any = "auto",
        errors: str = "raise",
        progress: bool | None = None,
        params: Mapping[str, Any] | None = None,
        force: Any = None,
        workers: int | None = None,
    ) -> Run[Table]:
        """Do what `run` does in the background, on the graph as it is now, and return at once."""
        return Launch(self.flow, [self], params, force).start(
            single=True, scheduler=scheduler, errors=errors, progress=progress, workers=workers
        )

    def plan(self, params: Mapping[str, Any] | None = None, force: Any = None) -> Plan:
        """Show what `run` would do, without calling any step."""
        return self.flow.plan(self, params=params, force=force)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Output) and (self.graph, self.wire) == (other.graph, other.wire)

    def __hash__(self) -> int:
        return hash(self.wire)

    def __repr__(self) -> str:
        if self.wire.node not in self.graph.nodes:
            return "flow.unwired" if self.wire == UNWIRED else "<Output of a node that was removed>"
        return f"<Output {self.name!r} of {self.flow.name!r}: .run() gives its table>"


def _bare(values: Mapping[str, Any]) -> dict[str, Any]:
    return {bare(name): value for name, value in values.items()}


def _flat(names: Iterable[Any]) -> list[Any]:
    return [n for name in names for n in (name if isinstance(name, list | tuple) else [name])]
