"""Reading recordings from files, whole or in chunks."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

import jupyflow as jf
from jupyflow.messages import require
from jupyflow.nodes.eeg.checks import Count, check_whole, incomplete
from jupyflow.nodes.eeg.chunking import chunks
from jupyflow.nodes.eeg.conversion import blocks_of
from jupyflow.nodes.eeg.edf_headers import EdfHeader
from jupyflow.nodes.eeg.xdf import xdf_blocks

_BLOCK = 4096  # samples read at a time, however short the chunks are
# MNE's warnings about what a signal does not keep, or what is checked here.
_IRRELEVANT = (
    "This filename|Online software filter|Channels contain different|Invalid patient"
    "|Number of records"
)
# The only signs that it gives of a file that is cut short.
_LOSS = {".vhdr": r"Omitted \d+ annotation", ".fif": "Invalid tag|FIF tag directory missing"}
_OPENING = threading.Lock()  # filters of warnings are shared by all threads
_BRAINVISION = (".vhdr", ".vmrk", ".eeg")
_SUFFIXES = (*_BRAINVISION, ".edf", ".bdf", ".fif", ".fif.gz", ".xdf", ".xdfz", ".xdf.gz")


@jf.node(family="eeg/sources")
def read(
    path: str | os.PathLike[str],
    stream: str | None = None,
    marker_stream: str | None = None,
    partial: bool = False,
) -> xr.DataArray:
    """Read a whole recording with its markers, in µV.

    Parameters
    ----------
    path
        A BrainVision (any of its three files), EDF, BDF, FIF or XDF file.
    stream
        For XDF, the name of the stream with the signal. By default, the one that holds EEG.
    marker_stream
        For XDF, the name of the stream with the markers. By default, all that hold markers.
    partial
        Read what there is of a file that is cut short or damaged, which is otherwise an error.

    Examples
    --------
    >>> import tempfile
    >>> from jupyflow.nodes import eeg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = eeg.to_mne(eeg.simulate(stimuli=3)).save(f"{folder}/a_raw.fif", verbose=False)
    ...     dict(eeg.read(f"{folder}/a_raw.fif").sizes)
    {'channel': 4, 'time': 1200}
    """
    (whole,) = _blocks(Path(path).expanduser(), sys.maxsize, stream, marker_stream, partial)
    return whole


@jf.node(family="eeg/sources")
def read_chunks(
    path: str | os.PathLike[str],
    size: Count = 1000,
    stream: str | None = None,
    marker_stream: str | None = None,
    partial: bool = False,
) -> jf.Stream[xr.DataArray]:
    """Read a recording as a stream, without holding it in memory.

    Parameters
    ----------
    path
        A BrainVision (any of its three files), EDF, BDF, FIF or XDF file.
    size
        The samples in a chunk.
    stream
        For XDF, the name of the stream with the signal. By default, the one that holds EEG.
    marker_stream
        For XDF, the name of the stream with the markers. By default, all that hold markers.
    partial
        Read what there is of a file that is cut short or damaged, which is otherwise an error.

    Examples
    --------
    >>> import tempfile
    >>> from jupyflow.nodes import eeg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = eeg.to_mne(eeg.simulate(stimuli=3)).save(f"{folder}/a_raw.fif", verbose=False)
    ...     [chunk.shape for chunk in eeg.read_chunks(f"{folder}/a_raw.fif")]
    [(4, 1000), (4, 200)]
    """
    check_whole(1, size=size)
    together = max(_BLOCK // size, 1)
    for block in _blocks(Path(path).expanduser(), size * together, stream, marker_stream, partial):
        yield from chunks(block, size) if together > 1 else [block]


def _blocks(
    path: Path, size: int, stream: str | None, marker_stream: str | None, partial: bool
) -> Iterator[xr.DataArray]:
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise jf.InputError(
            f"{path.name!r} is not a kind of recording that can be read: {', '.join(_SUFFIXES)}\n"
            "For other formats, read it with MNE and pass it to eeg.from_mne."
        )
    if path.stat().st_size == 0:
        raise jf.InputError(f"{path.name!r} is empty.")
    if "xdf" in suffix:
        return xdf_blocks(path, size, stream, marker_stream, partial)
    if stream is not None or marker_stream is not None:
        raise jf.InputError(
            f"Only XDF files have streams to choose from, and {path.name!r} is none."
        )
    if suffix in _BRAINVISION:
        path, suffix = _header(path), ".vhdr"
    raw, edf_units = _open(path, suffix.removesuffix(".gz"), partial)
    return blocks_of(raw, size, edf_units)


def _header(path: Path) -> Path:
    if path.suffix.lower() == ".vhdr":
        return path
    for other in path.parent.iterdir():
        if other.stem == path.stem and other.suffix.lower() == ".vhdr":
            return other
    raise jf.InputError(f"{path.name!r} cannot be read without its header, {path.stem}.vhdr.")


def _open(path: Path, suffix: str, partial: bool) -> tuple[Any, list[str]]:
    """Give a Raw of MNE and, for EDF and BDF, the units that the file states."""
    require("mne", "eeg")
    import mne  # by a statement, so that the cache sees which package's version counts

    units: list[str] = []
    try:
        with _OPENING, warnings.catch_warnings():
            warnings.filterwarnings("ignore", _IRRELEVANT)
            if suffix in _LOSS:
                warnings.filterwarnings("ignore" if partial else "error", _LOSS[suffix])
            if suffix == ".vhdr":
                raw = _open_brainvision(mne, path)
            elif suffix == ".fif":
                raw = mne.io.read_raw_fif(path, verbose="warning")
            else:
                raw, units = _open_edf(getattr(mne.io, f"read_raw_{suffix[1:]}"), path, partial)
    except (MemoryError, PermissionError, jf.InputError):
        raise
    except RuntimeWarning as sign:
        raise incomplete(path, f"MNE says: {sign}") from None
    except Exception as error:  # MNE's parsers fail in many ways, seldom naming the file
        raise jf.InputError(f"{path.name!r} cannot be read: {error}") from error
    if raw.n_times == 0:
        raise jf.InputError(f"{path.name!r} holds no samples.")
    return raw, units


def _open_brainvision(mne: Any, path: Path) -> Any:
    try:
        return mne.io.read_raw_brainvision(path, verbose="warning")
    except UnicodeDecodeError:  # its search of the marker file for a date ignores the code page
        raw = mne.io.read_raw_brainvision(path, overrides={"marker_fname": False}, verbose="error")
        notes = mne.read_annotations(path.with_suffix(".vmrk"), raw.info["sfreq"])
        undated = mne.Annotations(notes.onset, notes.duration, notes.description)
        return raw.set_annotations(undated, verbose="warning")


def _open_edf(reader: Any, path: Path, partial: bool) -> tuple[Any, list[str]]:
    raw, header = reader(path, infer_types=True, verbose="warning"), EdfHeader(path)
    if header.cut_short and not partial:
        raise incomplete(path, "It has fewer records than its header states.")
    if header.has_pauses():
        raise ValueError("it has pauses (EDF+D), which would put markers on the wrong samples.")
    if not header.one_rate:  # MNE brings slow channels up to the fastest, and needs them whole
        raw.load_data(verbose="warning")
    return raw, header.units
