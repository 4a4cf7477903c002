"""Hypothesis strategies that damage a sound input, and the check that a parser stands up to it."""

import contextlib
import copy
import re
import signal
import traceback
import warnings

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import jupyflow as jf
from stress.lengths import scaled

_SECONDS = 5  # of processor time, for one input
_NUMBERS = [b"0", b"-1", b"", b"1e999", b"nan", b"9" * 11, b"9" * 5000, b"0.5", b"x"]
_BYTES = [
    *(bytes([byte]) for byte in b"\0\xff\x80\x7f\n\r\t\"',;=<>[]{}\\ #"),
    *(b"\xff" * 4, b"\0" * 8, b"\xff\xff\xff\x7f", b"\\ud800", b"[" * 3000, b"\xef\xbb\xbf"),
]
_ODD = [None, True, -1, 0, 10**12, 10**400, 0.5, "", "x", "../x", "\0", "\ud800", [], {}, [[]]]
_ODD += [[None], {"": None}, float("nan"), float("inf")]


@st.composite
def damaged_bytes(draw, sound, within=None):
    """Change some bytes, lines or numbers, among the first `within` bytes if that is given."""
    data, chance = bytearray(sound), draw(st.randoms(use_true_random=True))
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(min(len(data), within or len(data)) + 1)
        how, piece = chance.randrange(7), chance.choice(_BYTES)
        if how == 0:
            del data[at : chance.choice([None, at + 1, at + 30])]
        elif how == 1:
            data[at:at] = chance.choice([piece, data[chance.randrange(at + 1) :][:40]])
        elif how == 2:
            data[at : at + len(piece)] = piece
        elif how == 3:
            data[at : at + 1] = chance.randbytes(1)
        elif found := re.compile(rb"[0-9.]+" if how < 6 else rb"\n.*").search(data, at):
            new = chance.choice(_NUMBERS)
            same = new[: len(found[0])].ljust(len(found[0]))  # which keeps offsets right
            data[found.start() : found.end()] = chance.choice([new, same])
    return bytes(data)


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def damaged_json(draw, sound):
    """Remove some of a document's values, or put odd ones or others of its own in their place."""
    document, chance = copy.deepcopy(sound), draw(st.randoms(use_true_random=True))
    for _ in range(chance.choice([1, 1, 2])):
        if places := list(_places(document)):
            (holder, key), (other, its) = chance.choice(places), chance.choice(places)
            holder[key] = copy.deepcopy(chance.choice([other[its], chance.choice(_ODD)]))
            if chance.random() < 0.2:
                del holder[key]
    return document


class TooSlow(BaseException):
    pass


@contextlib.contextmanager
def _in_time():
    if not hasattr(signal, "setitimer"):
        yield
        return

    def ring(*_):
        raise TooSlow

    before = signal.signal(signal.SIGVTALRM, ring)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def withstands(parse, inputs, examples=300):
    """Check that each input gives a result or a `JupyflowError`, quickly. Report all others."""
    faults = {}

    @settings(max_examples=scaled(examples), phases=[Phase.generate])
    @given(inputs)
    def attempt(each):
        try:
            with _in_time(), warnings.catch_warnings(action="ignore"):
                parse(each)
        except jf.JupyflowError:
            pass
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [f"{f.filename}:{f.lineno}" for f in frames if "jupyflow" in f.filename]
            faults.setdefault(
                (type(error), *ours[-1:]), f"{error!r:.200} {ours[-2:]} {each!r:.150}"
            )

    attempt()
    assert not faults, "\n".join(faults.values())
