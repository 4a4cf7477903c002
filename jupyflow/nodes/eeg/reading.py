"""Reading recordings from files, whole or in chunks."""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

import jupyflow as jf
from jupyflow.messages import require
from jupyflow.nodes.eeg.checks import Count, check_whole
from jupyflow.nodes.eeg.chunking import chunks
from jupyflow.nodes.eeg.conversion import blocks_of
from jupyflow.nodes.eeg.xdf import xdf_blocks

_BLOCK = 4096  # samples read at a time, however short the chunks are
# MNE's warnings about what a signal does not keep.
_IRRELEVANT = "This filename|Online software filter|Channels contain different|Invalid patient"
_BRAINVISION = (".vhdr", ".vmrk", ".eeg")
_SUFFIXES = (*_BRAINVISION, ".edf", ".bdf", ".fif", ".fif.gz", ".xdf", ".xdfz", ".xdf.gz")


@jf.node(family="eeg/sources")
def read(
    path: str | os.PathLike[str], stream: str | None = None, marker_stream: str | None = None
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

    Examples
    --------
    >>> import tempfile
    >>> from jupyflow.nodes import eeg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = eeg.to_mne(eeg.simulate(stimuli=3)).save(f"{folder}/a_raw.fif", verbose=False)
    ...     dict(eeg.read(f"{folder}/a_raw.fif").sizes)
    {'channel': 4, 'time': 1200}
    """
    (whole,) = _blocks(Path(path), sys.maxsize, stream, marker_stream)
    return whole


@jf.node(family="eeg/sources")
def read_chunks(
    path: str | os.PathLike[str],
    size: Count = 1000,
    stream: str | None = None,
    marker_stream: str | None = None,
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
    for block in _blocks(Path(path), size * together, stream, marker_stream):
        yield from chunks(block, size) if together > 1 else [block]


def _blocks(
    path: Path, size: int, stream: str | None, marker_stream: str | None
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
        return xdf_blocks(path, size, stream, marker_stream)
    if stream is not None or marker_stream is not None:
        raise jf.InputError(
            f"Only XDF files have streams to choose from, and {path.name!r} is none."
        )
    return blocks_of(_open(_header(path) if suffix in _BRAINVISION else path, suffix), size)


def _header(path: Path) -> Path:
    if path.suffix.lower() == ".vhdr":
        return path
    for other in path.parent.iterdir():
        if other.stem == path.stem and other.suffix.lower() == ".vhdr":
            return other
    raise jf.InputError(f"{path.name!r} cannot be read without its header, {path.stem}.vhdr.")


def _open(path: Path, suffix: str) -> Any:
    require("mne", "eeg")
    from mne import io  # by a statement, so that the cache sees which package's version counts

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _IRRELEVANT)
            if suffix in _BRAINVISION:
                raw = io.read_raw_brainvision(path, verbose="warning")
            elif suffix in (".edf", ".bdf"):
                raw = _open_edf(getattr(io, f"read_raw_{suffix[1:]}"), path)
            else:
                raw = io.read_raw_fif(path, verbose="warning")
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # MNE's parsers fail in many ways, seldom naming the file
        raise jf.InputError(f"{path.name!r} cannot be read: {error}") from error
    if raw.n_times == 0:
        raise jf.InputError(f"{path.name!r} holds no samples.")
    return raw


def _open_edf(reader: Any, path: Path) -> Any:
    raw = reader(path, infer_types=True, verbose="warning")
    layout = raw._raw_extras[0]
    if _has_pauses(path, layout):
        raise ValueError("it has pauses (EDF+D), which would put markers on the wrong samples.")
    # MNE brings slow channels up to the fastest rate, and needs them whole for that.
    if len(set(layout["n_samps"][layout["sel"]])) > 1:
        raw.load_data(verbose="warning")
    return raw


def _has_pauses(path: Path, layout: dict[str, Any]) -> bool:
    """Compare the time stamps of the first and the last record, which MNE ignores."""
    sizes, last = layout["n_samps"] * layout["dtype_byte"], int(layout["n_records"]) - 1
    with path.open("rb") as file:
        if file.read(197)[195:] != b"+D" or not len(layout["tal_idx"]):
            return False
        stamps = []
        for record in (0, last):
            within = int(sizes[: layout["tal_idx"][0]].sum())
            file.seek(layout["data_offset"] + record * int(sizes.sum()) + within)
            stamps.append(float(file.read(64).partition(b"\x14")[0]))
    return bool(abs(stamps[1] - stamps[0] - last * layout["record_length"][0]) > 1e-3)
