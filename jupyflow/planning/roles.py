"""What part each input of a node plays in matching: who drives, and on which columns."""

from collections.abc import Mapping
from dataclasses import dataclass

from jupyflow.data.annotations import Annotations
from jupyflow.data.errors import MatchError, listing, suggestion
from jupyflow.graph.tuning import Match
from jupyflow.planning.layout import Layout


@dataclass(frozen=True)
class Role:
    name: str
    layout: Layout
    offers: tuple[str, ...]  # the columns that later inputs can be compared with
    drives: bool = False
    lookup: bool = False
    optional: bool = False
    compared: tuple[str, ...] = ()
    new_keys: tuple[str, ...] = ()  # the keys that it adds to the result


def assign_roles(node: str, inputs: Mapping[str, Layout], match: Match) -> dict[str, Role]:
    """Give each input's role, in the inputs' order."""
    inputs = _with_shared_sweeps(node, inputs, match)
    first = next(iter(inputs))
    _check_on(node, inputs, match)
    driver = first if match.cross or match.on is not None else _driver(node, inputs)
    if driver == first and match.on is None and not match.cross:
        inputs = {**inputs, first: _offering(inputs[first], _keys_in(inputs))}
    if driver in match.optional:
        raise MatchError(
            f"{node!r} has a step for each row of {driver!r}, so that input cannot be optional.\n"
            f"To let {first!r} drive: .match(on=[...], optional=[...])"
        )
    own_keys = set(inputs[driver].keys) - set(inputs[driver].sweeps)
    offers = _offers(inputs[driver], driver == first, match)
    roles = {driver: Role(driver, inputs[driver], offers, drives=True)}
    keys, offered = list(inputs[driver].keys), list(offers)
    for name, layout in inputs.items():
        if name == driver:
            continue
        if match.on is None:
            shared = [*layout.keys, *(keys if name == first else ())]
        else:
            shared = [*match.on, *(() if match.cross else layout.sweep_keys)]
        compared = tuple(c for c in dict.fromkeys(shared) if c in offered and c in layout.columns)
        lookup = name != first and not own_keys <= set(layout.keys)
        if match.cross:
            twice = [key for key in layout.keys if key in keys and key not in compared]
            layout = _renamed(layout, {key: f"{name}.{key}" for key in twice}, apart=True)
        brought = layout.keys if match.cross else layout.sweep_keys
        new_keys = tuple(key for key in brought if key not in compared)
        offers = _offers(layout, name == first, match)
        optional = name in match.optional
        roles[name] = Role(name, layout, offers, False, lookup, optional, compared, new_keys)
        keys += new_keys
        offered += offers
    return {name: roles[name] for name in inputs}


def _offers(layout: Layout, first: bool, match: Match) -> tuple[str, ...]:
    if first:
        return layout.annotations.names
    return (*layout.keys, *(name for name in match.on or () if name in layout.columns))


def _check_on(node: str, inputs: Mapping[str, Layout], match: Match) -> None:
    for name in match.on or ():
        if sum(name in layout.columns for layout in inputs.values()) < 2:
            lacking = next(i for i, layout in inputs.items() if name not in layout.columns)
            inputs[lacking].column(name, node, True, f"the rows of {lacking!r}")


def _keys_in(inputs: Mapping[str, Layout]) -> set[str]:
    return {key for layout in inputs.values() for key in layout.keys if key not in layout.sweeps}


def _offering(layout: Layout, names: set[str]) -> Layout:
    missing = sorted(names - set(layout.columns))
    return layout.adding(dict.fromkeys(missing, layout.absent())) if missing else layout


def _driver(node: str, inputs: Mapping[str, Layout]) -> str:
    wanted = _keys_in(inputs)
    for place, (name, layout) in enumerate(inputs.items()):
        if wanted <= set(layout.keys if place else layout.columns):
            return name
    first, *others = inputs.values()
    if first.may_gain(final=True):  # no row is left to show that it lacks the others' keys
        return next(iter(inputs))
    lines = [
        f"  {name!r} has {listing(map(layout.annotations.shown, layout.keys))}"
        for name, layout in inputs.items()
    ]
    for key in sorted(wanted - set(first.columns)):
        if key in first.dropped:
            lines.append(f"The first input had {key!r}. {first.dropped[key]}")
        elif hint := suggestion(key, first.annotations.names):
            lines.append(f"The first input has no {key!r}.{hint}")
    common = any(set(first.columns) & set(layout.keys) for layout in others)
    cause = "no input has all the keys" if common else "they have no key in common"
    raise MatchError(
        f"{node!r} cannot pair the rows of its inputs: {cause}.\n" + "\n".join(lines) + "\n"
        "To pair them on chosen columns: .match(on=[...])\n"
        "To run every combination: .match(cross=True)"
    )


def _with_shared_sweeps(node: str, inputs: Mapping[str, Layout], match: Match) -> dict[str, Layout]:
    """Give one sweep one name in all inputs, and refuse one name for two things."""
    names: dict[object, str] = {}
    found = {}
    for name, layout in inputs.items():
        known = {key: names.setdefault(layout.sweeps[key], key) for key in layout.sweep_keys}
        aliases = {old: new for old, new in known.items() if new not in layout.columns}
        found[name] = _renamed(layout, aliases) if aliases else layout
    for name, layout in found.items():
        for key in layout.sweep_keys:
            for other, theirs in found.items():
                clash = key in theirs.columns and theirs.sweeps.get(key) != layout.sweeps[key]
                if clash and not (match.on is not None and (match.cross or key in match.on)):
                    what = "another sweep" if key in theirs.sweeps else "an annotation"
                    raise MatchError(
                        f"In {node!r}, the sweep #{key} of {name!r} meets {what} of that name in "
                        f"{other!r}.\nTo keep them apart, name the sweep: jf.sweep(..., name=...)"
                        "\nTo move two sweeps in step, use one jf.sweep object for both."
                    )
    return found


def _renamed(layout: Layout, names: Mapping[str, str], apart: bool = False) -> Layout:
    columns = {names.get(name, name): column for name, column in layout.columns.items()}
    return layout.but(
        annotations=Annotations(len(layout), columns, tuple(names.get(k, k) for k in layout.keys)),
        sweeps={
            names.get(name, name): (sweep, names[name]) if apart and name in names else sweep
            for name, sweep in layout.sweeps.items()
        },
        pins={names.get(name, name): kept for name, kept in layout.pins.items()},
    )
