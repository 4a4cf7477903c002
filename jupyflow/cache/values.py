"""Takes apart values that may hold code, and code that may hold values.

The two need each other: a parameter can be a function, and a function's global can be a table of
more functions. Within the survey of one root, each function and class is digested once, on its
own, and everything else refers to it by a label. So recursion ends, and an edit to one helper
shows in that helper's part alone.
"""

import sys
from dataclasses import dataclass, field
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from jupyflow.cache.folding import Description, Parts, Undigestable, fold
from jupyflow.cache.instructions import code_digest
from jupyflow.cache.objects import LOCK, describer_for, per_class
from jupyflow.cache.part_names import (
    goes_by_own_name,
    innermost,
    labels_for,
    part_name,
    short_name,
    wraps_only,
)
from jupyflow.cache.versions import PYTHON, is_edited_since_start, version_of
from jupyflow.graph.bytecode import scan
from jupyflow.graph.imports import compile_file
from jupyflow.graph.landmarks import annotation_text, annotations_of
from jupyflow.graph.libraries import glimpse
from jupyflow.graph.origins import (
    DEFINITIONS,
    home_of,
    is_named,
    is_user_code,
    is_user_module,
    package_of,
)
from jupyflow.graph.paths import might_be_path
from jupyflow.graph.reach import Reach, reach
from jupyflow.graph.variables import Variable
from jupyflow.graph.wrappers import METHODS, bound_object, unwrap

Memo = dict[Any, Any]
"""Holds the fingerprints of code for as long as the code cannot change: one run or task."""
Paths = list[Any]

_PLAIN = frozenset({list, tuple, dict, set, frozenset})


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """What a function does, as far as its code and all that it reaches decide that."""

    digest: bytes
    parts: dict[str, bytes] = field(hash=False)
    """A digest for each thing that counts, under words for the user, such as "helper `smooth`"."""
    doubt: str | None
    """Why equal fingerprints may not mean equal results, such as "reads the clock"."""
    paths: tuple[str | PurePath, ...] = ()
    """The texts and paths, in the code and in its variables, that could name a file."""


class Values:
    """Describes values in a way that holds in any process."""

    def __init__(self, paths: Paths | None, memo: Memo, outer: tuple[int, ...] = ()) -> None:
        self.paths = paths
        self.memo = memo
        self.outer = outer
        """The ids of the roots whose surveys are under way, outermost first."""

    def digest(self, value: object) -> bytes:
        if self.paths is not None:
            note_paths((value,), self.paths)
        return fold(value, self.describe)

    def describe(self, value: Any) -> Description:
        try:
            described = self.take_apart(value)
        except Undigestable:
            raise
        except Exception as error:
            kind = type(value).__name__
            raise Undigestable(f"a `{kind}` object, which cannot be compared") from error
        if self.paths is not None:
            self.note(value, described, self.paths)
        return described

    def note(self, value: Any, described: Description, paths: Paths) -> None:
        if isinstance(value, PurePath):
            paths.append(value)
        elif isinstance(described, Parts):
            if described.label in (b"list", b"tuple", b"dict", b"set", b"frozenset", b"enum"):
                note_paths(described.values, paths)
        elif type(value) in _PLAIN:
            note_paths((*value, *value.values()) if type(value) is dict else value, paths)
        elif isinstance(value, np.ndarray | np.str_) and value.dtype.kind == "U":
            note_paths(value.ravel().tolist(), paths)

    def take_apart(self, value: Any) -> Description:
        kind = type(value)
        if _is_only_data(kind):
            return describer_for(kind)(value)
        if issubclass(kind, ModuleType):
            name = value.__name__
            return self.definition(value) if is_user_module(name) else self.named(name, "")
        if kind in METHODS:
            return self.method(value)
        if kind is np.ufunc and unwrap(value) is None:
            return self.named(home_of(value), value.__name__)
        if callable(value) and _has_name(value):
            return self.installed(value)
        if not hasattr(kind, "__jupyflow_digest__") and (inner := unwrap(value)) is not None:
            return Parts(b"wrapper", (kind, inner))
        if issubclass(kind, DEFINITIONS):
            return self.definition(value)
        return b"\0code %b" % code_digest(value) if kind is CodeType else describer_for(kind)(value)

    def named(self, module: str | None, name: str) -> bytes:
        """Something in an installed package, or in Python itself."""
        package = package_of(module)
        return b"\0name %a %a %a" % (module, name, version_of(package) if package else PYTHON)

    def method(self, method: Any) -> Description:
        if (owner := bound_object(method)) is not None:
            inner = method.__func__ if type(method) is MethodType else method.__name__
            return Parts(b"method", (owner, inner))
        module = home_of(method) or ""
        if is_user_module(module) and hasattr(sys.modules.get(module), "__file__"):
            return Parts(b"compiled", (module, method.__name__, _compiled_digest(module)))
        return self.named(module, method.__qualname__)

    def installed(self, value: Any) -> Description:
        name = self.named(value.__module__, value.__qualname__)
        if isinstance(value, FunctionType) and package_of(home_of(value)) == "jupyflow":
            return name + _builtin_digest(value)
        return name

    def definition(self, value: object) -> Description:
        """A function, class or module of the user's, with all that it reaches."""
        if id(value) in self.outer:
            return b"\0outer %d" % self.outer.index(id(value))
        found = survey(value, self.memo, self.outer)
        if found.doubt is not None:
            name = getattr(value, "__name__", "")
            raise Undigestable(f"made with `{name}`, which is in doubt: {found.doubt}")
        if self.paths is not None:
            self.paths += found.paths
        return b"\0definition %b" % found.digest


def note_paths(values: Any, paths: Paths) -> None:
    """Appends those of some values that are texts which could name a file."""
    if str in map(type, values):
        paths += filter(might_be_path, {value: None for value in values if type(value) is str})


def survey(
    root: object, memo: Memo, outer: tuple[int, ...] = (), stateless: bool = False
) -> Fingerprint:
    """The fingerprint of a root. One made inside another may refer to it, and is not shared."""
    key = ("fingerprint", id(root), outer, stateless)
    if key not in memo:
        memo[key] = (root, _Survey(root, memo, outer, stateless).finish())
    found: Fingerprint = memo[key][1]
    return found


class _Survey(Values):
    """Digests each thing that one root reaches."""

    def __init__(self, root: object, memo: Memo, outer: tuple[int, ...], stateless: bool) -> None:
        self.root = root
        self.reach: Reach = reach(root)
        super().__init__(list(self.reach.paths), memo, (*outer, id(root)))
        self.left_out = self.reach.changes if stateless else ()
        self.labels = labels_for(self.reach.definitions)
        self.sentinels: dict[int, int] = {}
        self.parts: dict[str, list[bytes]] = {}
        self.wiring: list[bytes] = []
        self.doubt = "reads the clock" if self.reach.reads_clock else self.reach.doubt

    def take_apart(self, value: Any) -> Description:
        if type(value) is object:
            # A sentinel means only which other variables hold it too.
            return b"\0sentinel %d" % self.sentinels.setdefault(id(value), len(self.sentinels))
        try:
            return super().take_apart(value)
        except Undigestable as error:
            if error.reason != LOCK:
                raise
            return b"\0lock"

    def named(self, module: str | None, name: str) -> bytes:
        package = package_of(module)
        if package is None or package in self.reach.packages:
            # The version is a part of its own.
            return b"\0name %a %a" % (module, name)
        return super().named(module, name)

    def definition(self, value: object) -> Description:
        return self.labels.get(id(value)) or super().definition(value)

    def finish(self) -> Fingerprint:
        self.add("Python", PYTHON.encode())
        self.add_root()
        self.add_definitions()
        self.add_links()
        for package in self.reach.packages:
            self.add(f"package {package}", version_of(package).encode())
            if (key := ("edited", package)) not in self.memo:
                self.memo[key] = is_edited_since_start(package)
            if self.memo[key]:
                self.doubt = self.doubt or f"package {package} changed since the kernel started"
        for name, value in self.reach.constants:
            self.add(f"attribute `{name}`", b"%a" % (value,))
        for func in self.reach.builtin_nodes:
            self.add("package jupyflow", _builtin_digest(func))
        for name, file in self.reach.unloaded:
            self.add_file(name, file)
        parts = {
            name: xxh3_128_digest(b"".join(sorted(set(digests))))
            for name, digests in sorted(self.parts.items())
        }
        whole = [name.encode() + digest for name, digest in parts.items()] + sorted(self.wiring)
        paths = tuple(dict.fromkeys(self.paths or ()))
        return Fingerprint(xxh3_128_digest(b"".join(whole)), parts, self.doubt, paths)

    def add(self, name: str, content: bytes) -> None:
        self.parts.setdefault(name, []).append(xxh3_128_digest(content))

    def value_digest(self, name: str, value: object) -> bytes:
        try:
            return self.digest(value)
        except Undigestable as error:
            verb = "holds" if type(value) in _PLAIN or is_user_code(type(value)) else "is"
            self.doubt = self.doubt or f"{name} {verb} {error.reason}"
            return b"unknown"

    def add_root(self) -> None:
        if id(self.root) in self.labels:
            self.wiring.append(self.labels[id(self.root)])
            return
        holds_data = not _has_name(self.root) and not wraps_only(self.root)
        name = "its bound data" if holds_data else "its code"
        self.add(name, self.value_digest(name, self.root))

    def add_definitions(self) -> None:
        definitions = self.reach.definitions
        main = innermost(self.root)
        classes = {each.__qualname__ for each in definitions if isinstance(each, type)}
        reads_docs = any(
            "__doc__" in scan(each.__code__).names
            for each in definitions
            if isinstance(each, FunctionType)
        )
        for each in definitions:
            name = "its code" if each is main else part_name(each, classes)
            content = self.labels[id(each)] + self.outline(name, each)
            self.add(name, b"%b%a" % (content, each.__doc__) if reads_docs else content)

    def outline(self, name: str, definition: FunctionType | type | ModuleType) -> bytes:
        """A definition without the variables that it reads."""
        if isinstance(definition, ModuleType):
            return b""
        types = [(k, annotation_text(v)) for k, v in annotations_of(definition).items()]
        if isinstance(definition, type):
            bases = self.value_digest(name, (type(definition), *definition.__bases__))
            return b"%b%a" % (bases, (definition.__module__, definition.__name__, types))
        return b"%b%a" % (code_digest(definition.__code__), (definition.__name__, types))

    def add_links(self) -> None:
        digests: dict[Variable, bytes] = {}
        for owner, variable in self.reach.links:
            if variable not in digests:
                digests[variable] = self.add_variable(owner, variable)
            link = self.labels[id(owner)] + variable.name.encode() + digests[variable]
            self.wiring.append(xxh3_128_digest(link))

    def add_variable(self, owner: object, variable: Variable) -> bytes:
        value = None if variable in self.left_out else variable.read()
        if isinstance(value, ModuleType):
            # What the code takes from a module has links of its own.
            digest = value.__name__.encode()
        else:
            digest = self.value_digest(variable.name, value)
        if isinstance(owner, type) and "._" in variable.name:
            self.add(f"class `{short_name(owner.__qualname__)}`", variable.name.encode() + digest)
        elif not goes_by_own_name(variable, value):
            self.add(variable.name, digest)
        return digest

    def add_file(self, name: str, file: Any) -> None:
        code = compile_file(file)
        try:
            self.add(f"module `{name}`", code_digest(code) if code else file.read_bytes())
        except OSError:
            self.doubt = self.doubt or f"module `{name}` cannot be read"


@per_class
def _is_only_data(kind: type) -> bool:
    """Whether values of a class are neither code nor wrappers around it."""
    acts_as_code = any("__call__" in vars(base) or "__get__" in vars(base) for base in kind.__mro__)
    return not (acts_as_code or issubclass(kind, ModuleType | CodeType))


def _has_name(value: object) -> bool:
    return is_named(value) and not (isinstance(value, FunctionType) and is_user_code(value))


def _compiled_digest(module: str) -> bytes:
    """An extension module that the user built has no version and no bytecode."""
    with open(sys.modules[module].__file__ or "", "rb") as file:
        return xxh3_128_digest(file.read())


def _builtin_digest(func: FunctionType) -> bytes:
    """The code of one of jupyflow's functions, which may be edited without a new version."""
    found = glimpse(func)
    settings = [(each.__defaults__, each.__kwdefaults__) for each in found.functions]
    codes = [code_digest(each.__code__) for each in found.functions]
    versions = [version_of(package) for package in sorted(found.packages)]
    return fold((codes, settings, found.constants, versions), _describe_setting)


def _describe_setting(value: Any) -> Description:
    if type(value) in _PLAIN:
        return describer_for(type(value))(value)
    return b"\0%a" % getattr(value, "__qualname__", type(value).__qualname__)
