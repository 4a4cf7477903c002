"""Wrappers that are in place only while steps run, also in modules that a step imports."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from jupyflow.graph.origins import is_frozen

# `shutil` asks these whether `os.stat` takes an argument, by identity.
_ABILITIES = (
    os.supports_dir_fd,
    os.supports_effective_ids,
    os.supports_fd,
    os.supports_follow_symlinks,
)


@dataclass(frozen=True)
class Patch:
    """How to wrap one attribute of a module, or of a class in it."""

    module: str
    path: str  # "imread" or "File.__init__"
    wrap: Callable[[Any], Any]


@dataclass(frozen=True)
class _Site:
    owner: Any
    name: str
    original: Any
    wrapper: Any
    is_inherited: bool


class Patches:
    """A set of patches, applied for as long as anyone holds it."""

    def __init__(self, patches: Iterable[Patch]) -> None:
        self._by_module: dict[str, list[Patch]] = {}
        for patch in patches:
            self._by_module.setdefault(patch.module, []).append(patch)
        self._sites: dict[Patch, _Site] = {}
        self._known: dict[ModuleType, list[_Site]] = {}
        self._applied: dict[str, list[_Site]] = {}
        self._rebound: list[tuple[dict[str, Any], str, _Site]] = []
        self._holders = 0
        self._lock = threading.RLock()

    def hold(self) -> None:
        """Put the wrappers in place, if they are not."""
        with self._lock:
            if self not in sys.meta_path:
                sys.meta_path.insert(0, self)
            self._holders += 1
            for name in self._by_module:
                if name not in self._applied and name in sys.modules:
                    self._apply(name)

    def release(self) -> None:
        """Take the wrappers away, if nobody else holds them."""
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._restore()

    def rebind(self, modules: Iterable[str], namespaces: Iterable[dict[str, Any]]) -> None:
        """Also wrap the names that `from module import ...` left in namespaces, while held."""
        with self._lock:
            sites = {id(s.original): s for name in modules for s in self._applied.get(name, ())}
            for namespace in namespaces if sites else ():
                for name, value in list(namespace.items()):
                    if (site := sites.get(id(value))) is not None:
                        namespace[name] = site.wrapper
                        self._rebound.append((namespace, name, site))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Have a module that is imported while the patches are held patched once it has run."""
        if not self._holders or name not in self._by_module:
            return None
        finders = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            spec.loader = _AnnouncingLoader(spec.loader, self._imported)
        return spec

    def _imported(self, name: str) -> None:
        with self._lock:
            if self._holders:
                self._apply(name)

    def _apply(self, name: str) -> None:
        if (module := sys.modules.get(name)) is None:
            return
        sites = self._known.get(module)
        if sites is None or not all(_is_untouched(site) for site in sites):
            sites = [site for patch in self._by_module[name] if (site := self._site(module, patch))]
            # Another thread may be importing the module, which then lacks some of its names.
            if not getattr(getattr(module, "__spec__", None), "_initializing", False):
                self._known[module] = sites
        for site in sites:
            setattr(site.owner, site.name, site.wrapper)
        self._applied[name] = sites

    def _site(self, module: ModuleType, patch: Patch) -> _Site | None:
        """Find what a patch wraps. Another version of a library may lack it, or forbid changes."""
        holder, _, name = patch.path.rpartition(".")
        owner = getattr(module, holder, None) if holder else module
        own = getattr(owner, "__dict__", {}).get(name)
        original = own or (getattr(owner, name, None) if isinstance(owner, type) else None)
        if original is None or is_frozen(owner):
            return None
        site = self._sites.get(patch)
        if site is None or site.owner is not owner or original not in (site.original, site.wrapper):
            site = _Site(owner, name, original, patch.wrap(original), own is None)
            self._sites[patch], site.wrapper.__jupyflow_watches__ = site, original
            site.wrapper.__module__ = patch.module  # so that pickle finds it by name
            for able in _ABILITIES:
                if original in able:
                    able.add(site.wrapper)
        return site

    def _restore(self) -> None:
        for sites in self._applied.values():
            for site in sites:
                if vars(site.owner).get(site.name) is not site.wrapper:
                    continue
                if site.is_inherited:
                    delattr(site.owner, site.name)
                else:
                    setattr(site.owner, site.name, site.original)
        for namespace, name, site in self._rebound:
            if namespace.get(name) is site.wrapper:
                namespace[name] = site.original
        self._applied.clear()
        self._rebound.clear()


class _AnnouncingLoader(SourceFileLoader):
    """Loads a module as usual, says so, and leaves no trace of itself in the module."""

    def __init__(self, usual: SourceFileLoader, announce: Callable[[str], None]) -> None:
        super().__init__(usual.name, usual.path)
        self._usual = usual
        self._announce = announce

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._usual
        if module.__spec__ is not None:
            module.__spec__.loader = self._usual
        self._usual.exec_module(module)
        self._announce(self.name)


def _is_untouched(site: _Site) -> bool:
    return vars(site.owner).get(site.name) is (None if site.is_inherited else site.original)
