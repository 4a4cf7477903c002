"""XDF files. pyxdf parses them and aligns their clocks, while the samples wait on disk."""

import contextlib
import logging
import tempfile
import threading
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.messages import listing, require, unknown
from jupyflow.nodes.eeg.checks import incomplete
from jupyflow.nodes.eeg.lsl_headers import as_markers, described, rising
from jupyflow.nodes.eeg.signals import with_samples

_IN_MEMORY = 1 << 20  # bytes of a stream's samples
_RATE_TOLERANCE = 0.005  # within which recordings keep the nominal rate, so that they can be pooled


def xdf_blocks(
    path: Path, size: int, stream: str | None, marker_stream: str | None, partial: bool
) -> Iterator[xr.DataArray]:
    """Read one signal of a file piece by piece, each with the markers that lie in it."""
    with contextlib.ExitStack() as stack:
        spool = _Spool(stack)
        with _logged_damage() as damage:
            streams = _load(path, spool, stream)
        chosen = _signal(streams, stream, path)
        if not partial and (damage or "footer" not in chosen):
            sign = f"pyxdf says: {damage[0]}" if damage else "Its recording was never closed."
            raise incomplete(path, sign)
        markers = sorted(
            marker
            for one in _marker_streams(streams, marker_stream)
            for marker in as_markers(one["time_stamps"], one["time_series"])
        )
        info, rate = chosen["info"], _rate(chosen)
        like, factors = described(
            _channels(info), int(_text(info, "channel_count")), _text(info, "type"), rate
        )
        if (np.diff(chosen["time_stamps"]) < -1).any():
            raise jf.InputError(
                f"The clock of {_name(chosen)!r} jumps back, and {path.name!r} lacks the clock "
                "offsets that would mend it."
            )
        times = rising(chosen["time_stamps"], -np.inf, rate)
        file, dtype = spool.files[info["stream_id"]], chosen["time_series"].dtype
        file.seek(0)
        given = 0
        for start in range(0, len(times), size):
            span, stop = times[start : start + size].copy(), start + size
            stored = file.read(len(span) * len(like) * dtype.itemsize)
            values = np.multiply(
                np.frombuffer(stored, dtype).reshape(len(span), -1).T, factors, order="C"
            )
            due = bisect_left(markers, (times[stop],)) if stop < len(times) else len(markers)
            yield with_samples(like, span, values, markers[given:due])
            given = due


class _Spool:
    """Takes samples from pyxdf as it reads them, and leaves it their time stamps."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self.files: dict[int, IO[bytes]] = {}
        self.error: OSError | None = None

    def store(self, number: int, values: Any) -> None:
        try:
            if number not in self.files:
                file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
                self.files[number] = self._stack.enter_context(file)
            self.files[number].write(values.tobytes())
        except OSError as error:  # pyxdf would take a full disk for damage, and read on
            self.error = error


@contextlib.contextmanager
def _logged_damage() -> Iterator[list[str]]:
    """Gather what pyxdf logs in this thread when it skips a part of a file."""
    logger, thread, found = logging.getLogger("pyxdf.pyxdf"), threading.get_ident(), list[str]()

    def note(record: logging.LogRecord) -> bool:
        if is_damage := record.thread == thread and record.levelno >= logging.ERROR:
            found.append(record.getMessage())
        return not is_damage

    logger.addFilter(note)
    try:
        yield found
    finally:
        logger.removeFilter(note)


def _load(path: Path, spool: _Spool, wanted: str | None) -> list[Any]:
    require("pyxdf", "eeg")
    import pyxdf

    def on_chunk(values: Any, stamps: Any, stream: Any, number: int) -> Any:
        if not _is_regular(stream):
            return values, stamps, stream
        if wanted in (None, _name(stream)):
            spool.store(number, values)
        return np.empty((len(values), 0), values.dtype), stamps, stream

    try:
        streams: list[Any] = pyxdf.load_xdf(path, on_chunk=on_chunk)[0]
    except (MemoryError, PermissionError):
        raise
    except Exception as error:
        raise jf.InputError(f"{path.name!r} cannot be read as XDF: {error}") from error
    if spool.error:
        raise spool.error
    return streams


def _text(element: Any, name: str) -> str:
    return str((element.get(name) or [""])[0] or "")


def _name(stream: Any) -> str:
    return _text(stream["info"], "name")


def _is_regular(stream: Any) -> bool:
    info = stream["info"]
    return (
        _text(info, "channel_format") != "string"
        and float(_text(info, "nominal_srate")) > 0
        and "marker" not in _text(info, "type").lower()
    )


def _signal(streams: list[Any], name: str | None, path: Path) -> Any:
    regular = list(filter(_is_regular, streams))
    named = [one for one in regular if name in (None, _name(one))]
    if name is not None and not named:
        raise unknown("signal stream", name, list(map(_name, regular)))
    filled = [one for one in named if len(one["time_stamps"])]
    if not filled:
        which = "a stream with a regular rate" if name is None else repr(name)
        raise jf.InputError(f"{path.name!r} holds no samples of {which}.")
    found = [one for one in filled if _text(one["info"], "type").lower() == "eeg"] or filled
    if len(found) > 1:
        raise jf.InputError(
            f"{path.name!r} has several signals: {listing(repr(_name(one)) for one in found)}.\n"
            "Name one: stream=..."
        )
    return found[0]


def _marker_streams(streams: list[Any], name: str | None) -> list[Any]:
    others = [one for one in streams if not _is_regular(one)]
    if name is None:
        return [
            one
            for one in others
            if _text(one["info"], "channel_format") == "string"
            or "marker" in _text(one["info"], "type").lower()
        ]
    if named := [one for one in others if _name(one) == name]:
        return named
    raise unknown("marker stream", name, list(map(_name, others)))


def _rate(stream: Any) -> float:
    nominal = float(_text(stream["info"], "nominal_srate"))
    measured = float(stream["info"]["effective_srate"]) or nominal
    return nominal if abs(measured / nominal - 1) <= _RATE_TOLERANCE else measured


def _channels(info: Any) -> list[dict[str, str]]:
    elements = [info]
    for tag in ("desc", "channels", "channel"):
        elements = [one for old in elements for one in old.get(tag, ()) if isinstance(one, dict)]
    return [{name: _text(one, name) for name in ("label", "unit", "type")} for one in elements]
