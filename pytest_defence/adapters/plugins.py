"""Third-party adapters, from the ``pytest_defence`` entry points and the config's ``plugins``."""

from __future__ import annotations

import contextlib
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from pytest_defence.adapters.base import Adapter
from pytest_defence.errors import UsageError
from pytest_defence.tree import Tree

_HOOK = "pytest_defence_adapters"
_hookimpl = pluggy.HookimplMarker("pytest_defence")


@pluggy.HookspecMarker("pytest_defence")
def pytest_defence_adapters() -> Iterable[object]:
    """Return this plugin's adapters, as instances, classes with no arguments, or recipes' paths.

    Offering an adapter does not turn it on: a project does that by naming it in its config.
    """
    raise NotImplementedError


class _Manager(pluggy.PluginManager):
    """A manager that finds the hook by its name, as pytest does, so a plugin needs no decorator."""

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        if name != _HOOK:
            return None
        defaults = vars(_hookimpl(lambda: None))["pytest_defence_impl"]
        return super().parse_hookimpl_opts(plugin, name) or defaults


def offered_adapters(
    tree: Tree, plugins: Sequence[str], taken: Collection[str]
) -> dict[str, Adapter]:
    """Load the plugins, and return every adapter that they offer, by name."""
    manager = _Manager("pytest_defence")
    manager.add_hookspecs(sys.modules[__name__])
    with _blaming("an installed pytest_defence plugin"):
        manager.load_setuptools_entrypoints("pytest_defence")
    for plugin in plugins:
        with _blaming(f"plugins: {plugin}"):
            if plugin.endswith(".py"):
                module = load_module(tree.for_settings(plugin), plugin)
            else:
                module = import_module(plugin)
            if not hasattr(module, _HOOK):
                raise LookupError(f"it defines no {_HOOK}()")
            if not manager.is_registered(module):
                manager.register(module)
    with _blaming(f"a plugin's {_HOOK}()"):
        results = getattr(manager.hook, _HOOK)()
        offers = [as_adapter(offer) for result in results for offer in result]
    adapters: dict[str, Adapter] = {}
    for adapter in offers:
        if adapter.name in adapters or adapter.name in taken:
            raise UsageError(
                f"{type(adapter).__name__}: the adapter name {adapter.name!r} is taken"
            )
        adapters[adapter.name] = adapter
    return adapters


def as_adapter(offer: object) -> Adapter:
    """Make an adapter from a class, a recipe, or any object with the three required members."""
    if isinstance(offer, Path):
        from pytest_defence.adapters.recipe import Recipe

        return Recipe.load(offer)
    instance = offer() if isinstance(offer, type) else offer
    for member in ("name", "match", "check"):
        if not hasattr(instance, member):
            raise TypeError(f"the adapter {type(instance).__name__} has no {member!r}")
    _check_declarations(instance)
    if isinstance(instance, Adapter):
        return instance
    members = {}
    for key in (*vars(Adapter), *Adapter.__annotations__):
        if not key.startswith("_") and hasattr(instance, key):
            value = getattr(instance, key)
            members[key] = staticmethod(value) if callable(value) else value
    adapter: Adapter = type(type(instance).__name__, (Adapter,), members)()
    return adapter


def _check_declarations(adapter: Any) -> None:
    """Refuse a string in place of a list.

    It would be read letter by letter, and the cache key would miss what it names.
    """
    owner = type(adapter).__name__
    if not isinstance(adapter.match, str | Sequence):
        raise TypeError(f"{owner}.match must be a glob or a list of them, not {adapter.match!r}")
    for key, default in vars(Adapter).items():
        if type(default) is tuple and isinstance(value := getattr(adapter, key, ()), str):
            raise TypeError(f"{owner}.{key} must be a list, such as [{value!r}]")


def load_module(tree: Tree, name: str) -> ModuleType:
    """Run a Python file as a module, without leaving bytecode in the project."""
    path, source = tree.root / name, tree.read(name)
    path_hash = zlib.crc32(bytes(path))  # Two projects may each have a file of this name.
    module = ModuleType(f"defence_plugin_{path.stem}_{path_hash:x}")
    vars(module).update(__file__=str(path), __source__=source)  # A cache key needs what was run.
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


@contextlib.contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    """Turn any failure in the block into a ``UsageError`` that names the culprit."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UsageError(f"{culprit} failed to load: {type(error).__name__}: {error}") from None
