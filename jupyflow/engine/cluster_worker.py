"""What runs on a dask cluster's worker, around a batch."""

import contextlib
import os
import socket
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from jupyflow.data.packing import Packed
from jupyflow.engine import afar, worker
from jupyflow.engine.distance import Distance, distance_from
from jupyflow.engine.scratch import Packer
from jupyflow.engine.shipping import ship, unship


@dataclass(frozen=True)
class Errand:
    """A batch, with what the kernel takes its worker to be and to have."""

    token: str
    shipped: bytes
    host: str
    distance: Distance
    paths: Sequence[str]  # some that its steps are given
    keys: Sequence[str]  # of the values that dask brings along
    reused: frozenset[str]


@dataclass(frozen=True)
class Refusal:
    """Why a worker did not run a batch."""

    host: str
    distance: Distance = Distance.NEAR
    lacking: str | None = None
    died: bool = False  # another worker, with this batch


@dataclass(frozen=True)
class Served:
    outcome: bytes
    keys: Sequence[str] = ()  # of its values that stayed


def serve(errand: Errand, parcel: worker.Parcel, *brought: bytes) -> Any:
    """Give `Served` or a `Refusal`. Where nothing is shared, values that stay come after it."""
    here = socket.gethostname()
    distance = Distance.APART
    if errand.distance is not Distance.APART:
        distance = distance_from(errand.host, parcel.folder)
    lacking = next((path for path in errand.paths if not os.path.exists(path)), None)
    if distance > errand.distance or lacking:
        answer = Refusal(here, distance, lacking)
    elif distance is not Distance.APART:
        return _serve_once(errand, parcel)
    else:
        return _serve_apart(errand, parcel, dict(zip(errand.keys, brought, strict=True)))
    return (answer, {}) if errand.distance is Distance.APART else answer


def _serve_once(errand: Errand, parcel: worker.Parcel) -> Served | Refusal:
    """Run a batch, unless a worker has died with it: dask would let it take three more along."""
    mark = os.path.join(parcel.folder or "", errand.token)
    if os.path.exists(mark):
        return Refusal(socket.gethostname(), died=True)
    with contextlib.suppress(OSError):
        open(mark, "xb").close()
    try:
        return Served(worker.serve(parcel.token, parcel, errand.shipped))
    finally:
        with contextlib.suppress(OSError):
            os.unlink(mark)


def _serve_apart(
    errand: Errand, parcel: worker.Parcel, brought: dict[str, bytes]
) -> tuple[Served, dict[str, bytes]]:
    from distributed import get_worker

    fetch, staying = partial(_from_peers, get_worker()), {}

    def resolve(key: str) -> Any:
        if key not in brought:
            return afar.Afar(key, fetch)  # a group's member, fetched when it is read
        if key in errand.reused:
            return _on_own_disk(parcel.token, key, brought[key])
        return unship(brought[key])[0]

    def leave(value: Any, known: Any) -> Any:
        if type(value) is not Packed or value.size < afar.STAYS:
            return None
        staying[key := uuid.uuid4().hex] = ship(value, False, known)[0]
        return afar.by_key, (key,)

    with afar.resolving(resolve):
        outcome = worker.serve(parcel.token, parcel, errand.shipped, leave)
    return Served(outcome, list(staying)), staying


def _on_own_disk(token: str, key: str, data: bytes) -> Any:
    """Unpack a lookup once, into a file that each step can map rather than copy."""
    kept = worker.kept_for(token)
    if key not in kept:
        folder = kept.get("") or kept.setdefault("", tempfile.TemporaryDirectory("-jupyflow"))
        with contextlib.closing(Packer(folder.name, 0)) as packer:
            kept.setdefault(key, packer.keep(unship(data)[0].unpacked()))
    return kept[key]


def _from_peers(own: Any, key: str) -> bytes:
    from distributed.utils import sync
    from distributed.utils_comm import gather_from_workers

    async def gather() -> Any:
        return (await gather_from_workers(await own.scheduler.who_has(keys=[key]), own.rpc))[0]

    found = sync(own.loop, gather)
    if key not in found:
        raise afar.Lost(key)
    return found[key]  # type: ignore[no-any-return]


def answer_of(served: tuple[Any, dict[str, bytes]]) -> Any:
    return served[0]


def value_of(served: tuple[Any, dict[str, bytes]], key: str) -> bytes:
    """A batch that dask has run again has other keys, and perhaps other values."""
    if key not in served[1]:
        raise afar.Lost(key)
    return served[1][key]
