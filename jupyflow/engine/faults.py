"""What is kept of an exception that a step raised."""

import itertools
import os
import traceback

from jupyflow.data.errors import JupyflowError
from jupyflow.engine.batch import Fault

_OURS = tuple(
    os.path.join(os.path.dirname(os.path.dirname(__file__)), layer, "")
    for layer in ("engine", "planning", "streams")
)


def fault_of(error: BaseException) -> Fault:
    """Describe an exception from the user's first frame on, and let go of those frames' values."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(_OURS):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    # A SyntaxError starts with its place, indented.
    lines = itertools.dropwhile(
        lambda line: line[:1] == " ", traceback.format_exception_only(error)
    )
    message = "".join(lines).strip().removeprefix(f"{JupyflowError.__module__}.")
    for name in ("__traceback__", "__context__", "__cause__"):
        BaseException.__setattr__(error, name, None)  # a frozen dataclass would refuse
    return Fault(message, text, error)
