"""Names in libraries that tell something about the code that uses them."""

import datetime
import re
from types import FunctionType, ModuleType

from jupyflow.data.row import Row

_CLOCKS = re.compile(
    r"time\.((time|perf_counter|monotonic|process_time|thread_time|clock_gettime)(_ns)?"
    r"|localtime|gmtime|ctime|asctime|strftime)"
    r"|(datetime|pandas|arrow|pendulum)(\.\w+)*\.(now|utcnow|today)"
    r"|timeit\.(default_timer|timeit|repeat|Timer)|uuid\.uuid[167]|(os|posix|nt)\.times"
)
_ENTROPY = re.compile(r"uuid\.uuid4|(os|posix|nt)\.(urandom|getrandom)|secrets\.(token_|rand|cho)")
_LOOKUPS = re.compile(
    r"builtins\.(eval|exec|globals|__import__|get_ipython)$|sys\.(modules|_getframe)\b"
    r"|importlib\.(import_module|reload|util\.module_from_spec)|runpy\.run_|IPython\..*get_ipython"
)
_ROW = re.compile(r"jupyflow(\.\w+)*\.Row\b")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def dotted_name(value: object, attributes: tuple[str, ...] = ()) -> str:
    """The full name of a library's module, class or function, and attributes taken from it."""
    if isinstance(value, ModuleType):
        name = value.__name__
    elif isinstance(value, type) and issubclass(value, datetime.date):
        name = "datetime.datetime"
    else:
        owner = getattr(value, "__self__", None)
        if isinstance(owner, type):
            return dotted_name(owner, (getattr(value, "__name__", ""), *attributes))
        name = f"{getattr(value, '__module__', '')}.{getattr(value, '__name__', '')}"
    return ".".join((name, *attributes))


def is_clock(name: str) -> bool:
    """Whether a dotted name reads the clock."""
    return _CLOCKS.fullmatch(name) is not None


def is_row(name: str) -> bool:
    """Whether a dotted name is `jf.Row`."""
    return _ROW.match(name) is not None


def doubt_about(name: str) -> str | None:
    """Why the outcome of code that uses a dotted name does not follow from what it reaches."""
    shown = name.removeprefix("builtins.")
    if _LOOKUPS.match(name):
        return f"uses `{shown}`, so what it reaches is unknown"
    return f"draws random numbers with `{shown}`" if _ENTROPY.match(name) else None


def annotations_of(owner: FunctionType | type) -> dict[str, object]:
    """The type annotations of a function or class; none if they cannot be worked out."""
    try:
        return dict(owner.__annotations__)
    except Exception:
        return {}


def annotation_text(annotation: object) -> str:
    """A type annotation in words that are the same in every process."""
    return _ADDRESS.sub("", annotation if isinstance(annotation, str) else repr(annotation))


def promises_row(func: FunctionType) -> bool:
    """Whether a function's return annotation names `jf.Row`."""
    promised = annotations_of(func).get("return")
    if promised is None:
        return False
    if isinstance(promised, type):
        return issubclass(promised, Row)
    words = re.findall(r"\w+", annotation_text(promised))
    return any(word == "Row" or func.__globals__.get(word) is Row for word in words)
