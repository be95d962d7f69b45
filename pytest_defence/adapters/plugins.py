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
    """Takes the hook by its name, as pytest does, so that a plugin needs no decorator."""

    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        if name != _HOOK:
            return None
        defaults = vars(_hookimpl(lambda: None))["pytest_defence_impl"]
        return super().parse_hookimpl_opts(plugin, name) or defaults


def offered_adapters(
    tree: Tree, plugins: Sequence[str], taken: Collection[str]
) -> dict[str, Adapter]:
    """Every adapter that a plugin offers, by name."""
    manager = _Manager("pytest_defence")
    manager.add_hookspecs(sys.modules[__name__])
    with _blaming("an installed pytest_defence plugin"):
        manager.load_setuptools_entrypoints("pytest_defence")
    for plugin in plugins:
        with _blaming(f"plugins: {plugin}"):
            is_file = plugin.endswith(".py")
            module = (
                load_module(tree.for_settings(plugin), plugin) if is_file else import_module(plugin)
            )
            if not hasattr(module, _HOOK):
                raise LookupError(f"it defines no {_HOOK}()")
            if not manager.is_registered(module):
                manager.register(module)
    with _blaming(f"a plugin's {_HOOK}()"):
        offers = [as_adapter(each) for some in getattr(manager.hook, _HOOK)() for each in some]
    adapters: dict[str, Adapter] = {}
    for adapter in offers:
        if adapter.name in adapters or adapter.name in taken:
            raise UsageError(
                f"{type(adapter).__name__}: the adapter name {adapter.name!r} is taken"
            )
        adapters[adapter.name] = adapter
    return adapters


def as_adapter(offer: object) -> Adapter:
    """An adapter from its class, its recipe, or any object with the three required members."""
    if isinstance(offer, Path):
        from pytest_defence.adapters.recipe import Recipe

        return Recipe.load(offer)
    found = offer() if isinstance(offer, type) else offer
    for member in ("name", "match", "check"):
        if not hasattr(found, member):
            raise TypeError(f"the adapter {type(found).__name__} has no {member!r}")
    _check_declarations(found)
    if isinstance(found, Adapter):
        return found
    declared = [*vars(Adapter), *Adapter.__annotations__]
    members = {
        key: getattr(found, key) for key in declared if key[0] != "_" and hasattr(found, key)
    }
    members = {key: staticmethod(v) if callable(v) else v for key, v in members.items()}
    adapter: Adapter = type(type(found).__name__, (Adapter,), members)()
    return adapter


def _check_declarations(adapter: Any) -> None:
    """A string in place of a list would be read letter by letter, and leave a cache key short."""
    owner = type(adapter).__name__
    if not isinstance(adapter.match, str | Sequence):
        raise TypeError(f"{owner}.match must be a glob or a list of them, not {adapter.match!r}")
    for key, default in vars(Adapter).items():
        if type(default) is tuple and isinstance(value := getattr(adapter, key, ()), str):
            raise TypeError(f"{owner}.{key} must be a list, such as [{value!r}]")


def load_module(tree: Tree, name: str) -> ModuleType:
    """Run a Python file as a module, without leaving bytecode in the project."""
    path, source = tree.root / name, tree.read(name)
    place = zlib.crc32(bytes(path))  # Two projects may each have a file of this name.
    module = ModuleType(f"defence_plugin_{path.stem}_{place:x}")
    vars(module).update(__file__=str(path), __source__=source)  # A cache key needs what was run.
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


@contextlib.contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UsageError(f"{culprit} failed to load: {type(error).__name__}: {error}") from None
