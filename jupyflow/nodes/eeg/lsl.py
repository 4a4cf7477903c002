"""Live signals from and to Lab Streaming Layer."""

import contextlib
import functools
import itertools
import math
import time
import warnings
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.messages import counted, listing, require, suggestion
from jupyflow.nodes.eeg.checks import Count, NonNegative, Positive, check_positive, check_whole
from jupyflow.nodes.eeg.lsl_headers import as_markers, described, rising
from jupyflow.nodes.eeg.marking import Marker, markers_of
from jupyflow.nodes.eeg.signals import (
    MICROVOLT,
    SIGNAL,
    as_kind,
    labels_of,
    parts_of,
    rate_of,
    times_of,
    with_samples,
)

_POLL = 0.05  # seconds between looks at whether the run is stopping
_SETTLE = 1.0  # seconds for every stream on the network to answer, or for the last data to arrive
_BUFFER = 360  # seconds of samples that each end holds for a slow reader
_MEASURING_ERROR = 0.05  # seconds by which two estimates of one clock may differ
_LONGEST_LAG = 3  # seconds by which a signal may be behind the clock and count as live
_LONGEST_WAIT = 60  # seconds for readers to catch up at the end
_LARGEST_CHUNK = 4096


@jf.node(family="eeg/sources", live=True)
def lsl_inlet(
    stream: str | None = None,
    marker_stream: str | None = None,
    markers: bool = True,
    samples: Count | None = None,
    timeout: Positive = 10.0,
    dejitter: bool = False,
) -> jf.Stream[xr.DataArray]:
    """Receive a signal and its markers from Lab Streaming Layer, on one clock.

    Time counts from the first sample. Adding `attrs["lsl_origin"]` gives this computer's LSL time.
    A device that goes away or falls silent is a `ConnectionError`, after all that it had sent.

    Parameters
    ----------
    stream
        The name of the signal's stream. By default, the only one of type EEG.
    marker_stream
        The name of the markers' stream. By default, the only one of type Markers.
    markers
        Whether to receive markers at all.
    samples
        End after so many samples. By default it goes on until the run is stopped.
    timeout
        The seconds to wait for the streams to appear, and later for each next sample.
    dejitter
        Let LSL smooth the time stamps. That suits a device that stamps late but loses no sample.

    Examples
    --------
    >>> import jupyflow as jf
    >>> from jupyflow.nodes import eeg
    >>> live = jf.Workflow().add(eeg.lsl_inlet, stream="BioSemi")  # connects when it is run
    >>> erp = live.then(eeg.bandpass).then(eeg.epoch).then(eeg.running_average)
    """
    check_whole(1, samples=samples)
    check_positive(timeout=timeout)
    lsl = require("pylsl", "eeg")
    found = _resolve(
        lsl, {"EEG": stream} | ({"Markers": marker_stream} if markers else {}), timeout
    )
    if not found:
        return
    with contextlib.ExitStack() as stack:
        # Markers first, so that none is missed whose samples are received.
        events = _Events(lsl, found["Markers"], timeout, stack) if markers else None
        signal = _Inlet(lsl, found["EEG"], timeout, stack, dejitter)
        yield from _received(signal, events, samples or math.inf, timeout)


class _Inlet:
    """One stream. Once it is lost, it gives nothing more."""

    def __init__(
        self, lsl: Any, info: Any, timeout: float, stack: contextlib.ExitStack, smooth: bool = False
    ) -> None:
        self.name, self.lost = info.name(), False
        self._errors = (lsl.util.LostError, lsl.util.TimeoutError)
        flags = lsl.proc_dejitter if smooth else lsl.proc_none
        # Recovering would hide that the device was gone, and join two recordings as one.
        self._inlet = lsl.StreamInlet(info, _BUFFER, recover=False, processing_flags=flags)
        stack.callback(self._inlet.close_stream)
        try:
            self.info = self._inlet.info(timeout)
            self._offset: float = self._inlet.time_correction(timeout)
            self._inlet.open_stream(timeout)
        except self._errors as error:
            raise ConnectionError(
                f"The LSL stream {self.name!r} on {info.hostname()} does not answer. "
                "A firewall may be in the way."
            ) from error

    def offset(self) -> float:
        """Give what turns the stream's stamps into this computer's, as last measured."""
        with contextlib.suppress(*self._errors):
            self._offset = self._inlet.time_correction(0)
        return self._offset

    def shift_to(self, other: "_Inlet") -> float:
        """Give what turns the stream's stamps into another's: exactly 0 on one computer."""
        shift = self.offset() - other.offset()
        same_name = self.info.hostname() == other.info.hostname()
        return 0 if same_name and abs(shift) < _MEASURING_ERROR else shift

    def pull(self, wait: float, most: int, as_numpy: bool) -> tuple[Any, Any]:
        if not self.lost:
            try:
                return self._inlet.pull_chunk(wait, most, min_samples=1, as_numpy=as_numpy)  # type: ignore[no-any-return]
            except self._errors:
                self.lost = True
        return [], []


class _Events:
    """A stream of markers. It is taken up again if its program ends and is started anew."""

    def __init__(self, lsl: Any, info: Any, timeout: float, stack: contextlib.ExitStack) -> None:
        self._connect = functools.partial(_Inlet, lsl, timeout=timeout, stack=stack)
        self._inlet, self._tried = self._connect(info), {info.uid()}
        self._search = functools.cache(lsl.ContinuousResolver)  # begun only once it is needed

    def pull(self, signal: _Inlet, origin: float) -> list[Marker]:
        if self._inlet.lost:
            self._reconnect()
        inlet, was_lost = self._inlet, self._inlet.lost
        values, stamps = inlet.pull(0, _LARGEST_CHUNK, as_numpy=False)
        if inlet.lost and not was_lost and not signal.lost:
            warnings.warn(f"The LSL marker stream {inlet.name!r} has gone away.", stacklevel=2)
        return as_markers(np.add(stamps, inlet.shift_to(signal) - origin), values) if values else []

    def _reconnect(self) -> None:
        lost = self._inlet.name, self._inlet.info.hostname()
        for info in self._search().results():
            if (info.name(), info.hostname()) == lost and info.uid() not in self._tried:
                self._tried.add(info.uid())
                self._inlet = self._connect(info)
                return


def _received(
    signal: _Inlet, events: _Events | None, left: float, timeout: float
) -> jf.Stream[xr.DataArray]:
    like, factors = _layout(signal.info)
    rate, count, latest, heard = like.attrs["rate"], 0, -math.inf, time.monotonic()
    origin = 0.0

    def new_markers(wait: float = 0) -> list[Marker]:
        if events is None:
            return []
        jf.stopping(wait)
        return events.pull(signal, origin)

    while count < left and not signal.lost and not jf.stopping():
        values, stamps = signal.pull(_POLL, int(min(left - count, _LARGEST_CHUNK)), as_numpy=True)
        if len(stamps):
            origin = origin if count else float(stamps[0])
            like.attrs["lsl_origin"] = origin + signal.offset()
            times = rising(stamps - origin, latest, rate)
            count, latest = count + len(times), times[-1]
            yield with_samples(
                like, times, np.multiply(values.T, factors, order="C"), new_markers()
            )
            heard = time.monotonic()
        elif time.monotonic() - heard > timeout:
            break
    if count and (late := [m for m in new_markers(_SETTLE * (count == left)) if m.time <= latest]):
        yield with_samples(like, np.empty(0), like.values, late)
    if count < left and not jf.stopping():
        what = "went away" if signal.lost else f"has sent nothing for {timeout:g} s"
        raise ConnectionError(
            f"The LSL stream {signal.name!r} {what}, after {counted(count, 'sample')} "
            f"({count / rate:.1f} s).\nCheck the device, its program and the network."
        )


def _layout(info: Any) -> tuple[xr.DataArray, Any]:
    header = ElementTree.fromstring(info.as_xml())
    if not info.nominal_srate() or header.findtext("channel_format") == "string":
        raise jf.InputError(f"The LSL stream {info.name()!r} is not numbers at a regular rate.")
    channels = [
        {field.tag: field.text or "" for field in channel}
        for channel in header.iterfind("desc/channels/channel")
    ]
    return described(channels, info.channel_count(), info.type(), info.nominal_srate())


def _resolve(lsl: Any, wanted: dict[str, str | None], timeout: float) -> dict[str, Any]:
    """Find a stream for each type, by its name if one is given. Give nothing on a stop."""
    resolver, began = lsl.ContinuousResolver(), time.monotonic()
    while not jf.stopping(_POLL):
        there, waited = resolver.results(), time.monotonic() - began
        found = {
            kind: [
                info
                for info in there
                if (info.type().lower() == kind.lower() if name is None else info.name() == name)
            ]
            for kind, name in wanted.items()
        }
        if waited >= min(_SETTLE, timeout) and all(found.values()):
            return {kind: _only(kind, infos) for kind, infos in found.items()}
        if waited > timeout:
            kind = next(kind for kind in wanted if not found[kind])
            raise _not_found(kind, wanted[kind], there, timeout)
    return {}


def _only(kind: str, infos: list[Any]) -> Any:
    if len(infos) > 1:
        names = sorted(f"{info.name()!r} on {info.hostname()}" for info in infos)
        raise jf.InputError(
            f"Several LSL streams could be the {kind} stream: {listing(names)}.\n"
            f"Name one, with {'stream' if kind == 'EEG' else 'marker_stream'}=..."
        )
    return infos[0]


def _not_found(kind: str, name: str | None, there: list[Any], timeout: float) -> ConnectionError:
    near = suggestion(name, [info.name() for info in there]) if name else ""
    return ConnectionError(
        f"No LSL stream {f'of type {kind}' if name is None else f'named {name!r}'} appeared "
        f"in {timeout:g} s.{near}\n"
        f"There are: {listing(sorted(f'{info.name()!r} ({info.type()})' for info in there))}"
        + ("\nTo do without markers: markers=False" if kind == "Markers" else "")
    )


@jf.node(family="eeg/show")
def lsl_outlet(
    signal: xr.DataArray | Iterable[xr.DataArray], name: str = "jupyflow", wait: NonNegative = 0.0
) -> int:
    """Send a signal to Lab Streaming Layer, where every computer of the network can read it.

    Chunks go out as they come, so play a file with `eeg.chunks(speed=1)`.

    Parameters
    ----------
    signal
        A stream of chunks, or a signal.
    name
        The name of the stream. Its markers go to a second one, "<name> markers".
    wait
        Hold the first chunk until a reader connects, and fail if none has in so many seconds.

    Returns
    -------
    int
        The number of samples sent.

    Examples
    --------
    >>> import jupyflow as jf
    >>> from jupyflow.nodes import eeg
    >>> sent = jf.Workflow().add(eeg.simulate_device).then(eeg.lsl_outlet, name="rehearsal")
    """
    lsl = require("pylsl", "eeg")
    chunks = (as_kind(part, SIGNAL) for part in parts_of(signal))
    first = next(chunks, None)
    if first is None:
        return 0
    # An empty source id tells readers that a lost stream will not come back.
    marker_info = lsl.StreamInfo(f"{name} markers", "Markers", 1, 0, "string", "")
    outlets = [
        lsl.StreamOutlet(info, 0, _BUFFER) for info in (_info(lsl, name, first), marker_info)
    ]
    try:
        deadline = time.monotonic() + wait
        while wait and not outlets[0].have_consumers() and not jf.stopping(_POLL):
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"No reader connected to the LSL stream {name!r} in {wait:g} s."
                )
        began = time.monotonic()
        count = _send(lsl, outlets, itertools.chain([first], chunks))
        # An outlet that closes discards what its readers have yet to take. They may be as far
        # behind as it was ahead of real time.
        due = min(began + count / rate_of(first), time.monotonic() + _LONGEST_WAIT)
        deadline = max(due, time.monotonic()) + 2 * _SETTLE
        while (
            outlets[0].have_consumers() and time.monotonic() < deadline and not jf.stopping(_POLL)
        ):
            pass
        return count
    finally:
        outlets.clear()  # closes them, even while a traceback holds on to this frame


def _info(lsl: Any, name: str, like: xr.DataArray) -> Any:
    count = len(like)
    info = lsl.StreamInfo(name, "EEG", count, rate_of(like), "double64", "")
    info.set_channel_labels([str(label) for label in labels_of(like, "channel")])
    units = np.broadcast_to(like.coords.get("unit", ""), count).tolist()
    info.set_channel_units(["microvolts" if unit == MICROVOLT else unit for unit in units])
    kinds = np.broadcast_to(like.coords.get("kind", "eeg"), count).tolist()
    info.set_channel_types([kind.upper() for kind in kinds])
    return info


def _send(lsl: Any, outlets: list[Any], chunks: Iterable[xr.DataArray]) -> int:
    count, origin, markers = 0, 0.0, list[Marker]()
    for chunk in chunks:
        times = times_of(chunk)
        markers += markers_of(chunk)
        if len(times):
            # A live signal keeps its stamps. Any other is stamped as if it began now.
            now, stated = lsl.local_clock(), chunk.attrs.get("lsl_origin", -math.inf)
            if abs(stated + times[0] - now) < _LONGEST_LAG:
                origin = stated
            elif not count:
                origin = now - times[0]
            count += len(times)
        while count and markers:
            marker = markers.pop(0)
            outlets[1].push_sample([marker.name], origin + marker.time)
        if len(times):
            outlets[0].push_chunk(chunk.values.T, (origin + times).tolist())
    return count
