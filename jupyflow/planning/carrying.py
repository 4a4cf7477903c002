"""The annotations that a step's result carries over from the rows that it was given."""

from collections.abc import Sequence

import numpy as np

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import BLANK, Column, Mask, aligned
from jupyflow.planning.joining import combine, distinct
from jupyflow.planning.layout import LIVE, Layout
from jupyflow.planning.pairing import Pairing
from jupyflow.planning.roles import Role


def carried(pairing: Pairing) -> Layout:
    """Give the rows of a node's steps. Where inputs differ, a key wins and a lookup yields."""
    roles = list(pairing.roles.values())
    columns = {key: pairing.columns[key] for key in pairing.keys}
    dropped = {name: why for role in roles for name, why in role.layout.dropped.items()}
    winners = {key: [pairing.driver] for key in pairing.driver.layout.keys}
    for name in dict.fromkeys(name for role in roles for name in role.layout.columns):
        if name in columns:
            continue
        having = [role for role in roles if name in role.layout.columns]
        if any(name in role.compared for role in roles):
            columns[name], winners[name] = pairing.columns[name], having[:1]
            continue
        keyed = [role for role in having if name in role.layout.keys]
        winners[name] = keyed or [role for role in having if not role.lookup] or having
        merged = _merged(pairing, name, winners[name])
        if merged is None:
            inputs = " and ".join(repr(role.name) for role in winners.pop(name))
            dropped[name] = (
                f"It was dropped at {pairing.node!r}, whose inputs {inputs} differ in it.\n"
                'To keep it there: .match(conflicts="first"), "last" or "merge"'
            )
        else:
            columns[name] = merged
    sweeps = {name: sweep for role in roles for name, sweep in role.layout.sweeps.items()}
    pins = {}
    for name, holders in winners.items():
        kept = [role.layout.pins[name] for role in holders if name in role.layout.pins]
        if len(set(kept)) == 1:
            pins[name] = kept[0]
    return Layout(
        Annotations(len(pairing.state), columns, tuple(pairing.keys)),
        pairing.state,
        pairing.doubt,
        np.full(len(pairing.state), -1),
        sweeps={name: sweep for name, sweep in sweeps.items() if name in columns},
        pins=pins,
        dropped=dropped,
        extensible=any(role.layout.extensible for role in roles),
    )


def _merged(pairing: Pairing, name: str, roles: Sequence[Role]) -> Column | None:
    conflicts = pairing.match.conflicts
    picks = [pairing.picks[role.name] for role in roles]
    columns = [role.layout.columns[name].spread(at) for role, at in zip(roles, picks, strict=True)]
    given = [(at != BLANK) & ~column.unknown for at, column in zip(picks, columns, strict=True)]
    merged, has = columns[0], given[0]
    differing = np.zeros(len(merged), bool)
    for column, there in zip(columns[1:], given[1:], strict=True):
        differs = has & there & np.not_equal(*aligned(merged, column))
        replaced = (there & ~has) | (differs & (conflicts == "last"))
        if replaced.any():
            merged = merged.where(~replaced, column)
        has, differing = has | there, differing | differs
    if conflicts == "drop" and (differing & (pairing.state == LIVE)).any():
        return None
    if conflicts == "merge" and differing.any():
        return merged.where(~differing, _joined_texts(columns, differing))
    return merged


def _joined_texts(columns: Sequence[Column], rows: Mask) -> Column:
    firsts, place = distinct(*combine([column.codes for column in columns], len(rows)))
    lines = zip(*(column.take(firsts).tolist() for column in columns), strict=True)
    texts = [", ".join(dict.fromkeys(str(v) for v in line if v is not None)) for line in lines]
    return Column.of(texts).take(place)
