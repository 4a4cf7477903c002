"""`--scheduler`: a scheduler by its name, or the client of a dask cluster."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError, require, suggestion
from jupyflow.engine.routing import SCHEDULERS


@contextlib.contextmanager
def scheduler_at(address: str, say: Callable[[str], None]) -> Iterator[Any]:
    """Give what `run` takes as its scheduler. A cluster is left running."""
    if address.lower() in SCHEDULERS:
        yield address.lower()
        return
    if os.path.isfile(address):
        address = _address_in(address)
    elif ":" not in address:
        raise InputError(
            f"There is no scheduler {address!r}.{suggestion(address, SCHEDULERS)}\n"
            f"Give a dask cluster's address (tcp://HOST:8786) or scheduler file, "
            f"or one of: {', '.join(SCHEDULERS)}"
        )
    with _connected(address) as client:
        if not client.nthreads():
            say(f"The cluster at {address} has no worker yet.")
        yield client


def _address_in(file: str) -> str:
    try:
        return str(json.loads(Path(file).read_bytes())["address"])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{file} is not a dask scheduler file: it gives no address.") from None


def _connected(address: str) -> Any:
    class Client(require("distributed", "distributed").Client):  # type: ignore[misc]
        def start(self, **settings: Any) -> None:
            try:
                super().start(**settings)
            except BaseException:
                self.close()  # left to the garbage collector, it holds Python's exit up for minutes
                raise

    try:
        return Client(address, set_as_default=False)
    except Exception as error:  # each of dask's transports has errors of its own
        raise InputError(f"No dask scheduler answers at {address}: {error}") from None
