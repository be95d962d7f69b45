"""All that leans on how pytest, xdist and pytest-cov behave, rather than on what they promise.

Each piece gives its reason. ``tests/plugin/test_internals.py`` has a test for each, which CI runs
on the oldest and the newest versions.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Literal, NamedTuple

import pytest

from pytest_defence.import_hook import LoadedOnce
from pytest_defence.text import tidy

_PHASES = ("protocol", "setup", "call", "teardown", "makereport")
_INDIFFERENT_PLUGINS = (
    *("_pytest", "pytest_defence", "xdist", "pytest_cov", "pytest_timeout", "pytest_randomly"),
    *("pytest_rerunfailures", "pytest_asyncio", "anyio", "_hypothesis_pytestplugin"),
)
"""The plugins whose runtest hooks do nothing visible for an item that passes at once."""
_LAST_FAILED = "cache/lastfailed"
_JUNIT_TAG = "defence-nodeid"


class _PlainImports:
    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if not name.startswith("pytest_defence."):
            return None
        return LoadedOnce.find_spec(name, path, target) or PathFinder.find_spec(name, path)


def import_from_bytecode(config: pytest.Config) -> None:
    """Import our modules from their bytecode, without pytest's rewriting of asserts.

    pytest has no way to opt out. Where it cannot keep the result, as on each fresh CI machine, it
    compiles every module of a plugin anew.
    """
    finder = _PlainImports()
    sys.meta_path.insert(0, finder)

    def remove_finder() -> None:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)

    config.add_cleanup(remove_finder)


class _Crash(NamedTuple):
    path: str
    lineno: int
    message: str

    def __str__(self) -> str:
        return self.message


class Failure(str):
    """A failure's text, with no traceback.

    Report plugins read a string. pytest's summaries and JUnit's ``message`` take its first line,
    from ``reprcrash`` or by formatting it, and the terminal takes all of it from ``toterminal``.
    """

    reprcrash: _Crash

    @classmethod
    def at(cls, item: pytest.Item, text: str) -> Failure:
        path, line, _ = item.location
        failure = cls(text)
        failure.reprcrash = _Crash(path, (line or 0) + 1, text.partition("\n")[0])
        return failure

    def __format__(self, _: str) -> str:
        return self.reprcrash.message

    def toterminal(self, writer: Any) -> None:
        for line in self.split("\n"):
            writer.line(line, bold=not line.startswith(" "))


def typed_options(config: pytest.Config, parser: pytest.Parser) -> argparse.Namespace:
    """Return the options, with only the paths, ``-k`` and ``-m`` of the command line itself.

    pytest does not say which came from ``addopts``. That is parsed too and then overridden, since
    it may supply a required option.
    """
    boundary = "\0"  # No path can be this.
    added = [*config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
    words = [*added, "-k", "", "-m", "", boundary, *map(str, config.invocation_params.args)]
    # pytest 8 takes only the first run of paths, and calls those after the next option unknown.
    options, unknown = parser.parse_known_and_unknown_args(words)
    paths = [word for word in (*options.file_or_dir, *unknown) if word != "--"]
    options.file_or_dir = paths[paths.index(boundary) + 1 :]
    return options


@contextlib.contextmanager
def exempt_from(filters: Iterable[str], collector: pytest.Collector) -> Iterator[None]:
    """Widen ``-k`` and ``-m`` to take in a collector's items, since no hook exempts them."""
    option, keyword = collector.config.option, "defence_sweep_item"
    originals = {name: getattr(option, name) for name in filters if getattr(option, name).strip()}
    for name, expression in originals.items():
        setattr(option, name, f"({expression}) or {keyword if name == 'keyword' else 'defence'}")
    if "keyword" in originals:
        collector.extra_keyword_matches.add(keyword)
    try:
        yield
    finally:
        vars(option).update(originals)


def selects_by_name(expression: str) -> bool:
    """Tell whether a ``-k`` or ``-m`` takes only what it names, unlike ``not slow``.

    pytest does not export the parser of these expressions.
    """
    from _pytest.mark.expression import Expression

    if not expression.strip():
        return False
    return not Expression.compile(expression).evaluate(lambda *_, **__: False)


class HooksAbove:
    """An item's ``ihook``: every plugin, and the conftests in the directories above its file.

    pytest's own leaves out every conftest unless it has itself collected the file's directory.
    """

    def __init__(self, item: pytest.Item) -> None:
        self._manager = item.config.pluginmanager
        self._elsewhere = [
            plugin
            for name, plugin in self._manager.list_name_plugin()
            if name.endswith("conftest.py") and not item.path.is_relative_to(os.path.dirname(name))
        ]

    def __getattr__(self, name: str) -> Any:
        return self._manager.subset_hook_caller(name, self._elsewhere)


def passes_are_watched(config: pytest.Config) -> bool:
    """Tell whether some plugin would miss an item that skipped the runtest protocol."""
    hooks = (getattr(config.hook, f"pytest_runtest_{phase}") for phase in _PHASES)
    owners = {impl.function.__module__ or "" for hook in hooks for impl in hook.get_hookimpls()}
    has_unknown_plugin = any(
        module.partition(".")[0] not in _INDIFFERENT_PLUGINS for module in owners
    )
    return has_unknown_plugin or bool(config.getoption("setupshow", False))


class Lean:
    """A node of which there may be a hundred thousand.

    pytest gives each some containers that almost none uses. Once shed, they are made on first use.
    """

    extra_keyword_matches: Any = cached_property(lambda _: set())
    stash: Any = cached_property(lambda _: pytest.Stash())
    _store: Any = cached_property(lambda self: self.stash)
    keywords: Any = cached_property(lambda self: type(self.session.keywords)(self))

    def shed(self) -> None:
        del self.extra_keyword_matches, self.stash, self._store, self.keywords


def report_pass(item: pytest.Item, seconds: float, **extra: Any) -> None:
    """Send the reports of a passing item. Its protocol would cost more than checking it did."""
    hook, nodeid, location, now = item.config.hook, item.nodeid, item.location, time.time()
    parsed = getattr(item, "id", nodeid)  # Since 9.2, each report would otherwise parse its own.

    def send(when: Literal["setup", "call", "teardown"], took: float) -> pytest.TestReport:
        rest = (None, when, (), took, now - took, now, item.user_properties)
        report = pytest.TestReport(parsed, location, _keywords(item.name), "passed", *rest, **extra)
        hook.pytest_runtest_logreport(report=report)
        return report

    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    setup = send("setup", 0.0)
    send("call", seconds)
    teardown = send("teardown", 0.0)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
    # The terminal would keep these two to the end, and show neither.
    kept = getattr(item.config.pluginmanager.get_plugin("terminalreporter"), "stats", {}).get("")
    if kept and kept[-2:] == [setup, teardown]:
        del kept[-2:]


@cache
def _keywords(validator: str) -> dict[str, Literal[1]]:
    return {"defence": 1, validator: 1}


def tear_down(session: pytest.Session) -> None:
    """Tear down the last test. After ``-x``, pytest 8.0 would refuse to set up the gate."""
    session._setupstate.teardown_exact(None)


def without_file_names(config: pytest.Config) -> AbstractContextManager[None]:
    """Show items as dots, as xdist does. No option turns off the line for each file."""
    return _terminal_without(config, "showfspath")


def without_progress(config: pytest.Config) -> AbstractContextManager[None]:
    """Hide the percentage, which pytest 8.0 takes over 100 for an item that is not counted."""
    return _terminal_without(config, "_show_progress_info")


@contextlib.contextmanager
def _terminal_without(config: pytest.Config, setting: str) -> Iterator[None]:
    terminal = config.pluginmanager.get_plugin("terminalreporter") or argparse.Namespace()
    before = getattr(terminal, setting, None)
    setattr(terminal, setting, False)
    try:
        yield
    finally:
        setattr(terminal, setting, before)


def last_failed(config: pytest.Config) -> dict[str, bool]:
    cache: pytest.Cache | None = getattr(config, "cache", None)
    return dict(cache.get(_LAST_FAILED, {})) if cache else {}


def correct_last_failed(config: pytest.Config, add: Iterable[str], remove: str) -> None:
    """Correct the list of last failures.

    pytest forgets whatever is skipped or xfailed, so ``--lf`` could go green unchecked.
    """
    written = last_failed(config)
    corrected = {nodeid: True for nodeid in (*written, *add) if nodeid != remove}
    if corrected != written and hasattr(config, "cache"):
        config.cache.set(_LAST_FAILED, corrected)


def tag_for_junit(item: pytest.Item) -> None:
    tag = (_JUNIT_TAG, item.nodeid)
    if getattr(item.config.option, "xmlpath", None) and tag not in item.user_properties:
        item.user_properties.insert(0, tag)


def rewrite_junit(config: pytest.Config, items: Sequence[pytest.Item], gate: str) -> None:
    """Give each tagged case its exact name, file and line, and leave out a gate that passed.

    pytest turns a path into a dotted class name, so ``a/b.json`` and ``a.b.json`` would share one.
    It has no way to choose another, and its default dialect drops ``file`` and ``line``.
    """
    named = os.path.expanduser(os.path.expandvars(config.getoption("xmlpath", None) or ""))
    path = config.invocation_params.dir / named
    if not path.is_file():
        return
    from xml.etree import ElementTree

    try:
        tree = ElementTree.parse(path)
    except ElementTree.ParseError:  # A test's own name broke it, and that is not ours to fix.
        return
    places = {item.nodeid: item.location for item in items}
    for suite in tree.iter("testsuite"):
        for case in suite.findall("testcase"):
            properties = case.find("properties")
            if properties is None or not len(properties) or properties[0].get("name") != _JUNIT_TAG:
                continue
            nodeid = properties[0].attrib["value"]
            del properties[0]
            if not len(properties):
                case.remove(properties)
            if nodeid in places:
                file, line, _ = places[nodeid]
                classname = ".".join(filter(None, (config.getoption("junitprefix"), file)))
                case.attrib.update(classname=classname, name=nodeid)
                case.attrib.update(file=file, line=str((line or 0) + 1))
            elif nodeid == gate and case.find("failure") is None and case.find("error") is None:
                suite.remove(case)
                suite.set("tests", str(int(suite.attrib["tests"]) - 1))
    tree.write(path, encoding="utf-8", xml_declaration=True)


def unimportable_conftest(error: Exception) -> str | None:
    """Return a warning if the error is a conftest's import. pytest does not export its class."""
    if type(error).__name__ != "ConftestImportFailure":
        return None
    return tidy(f"pytest could not import a conftest, and checked without it: {error}")


def stop_coverage(options: argparse.Namespace) -> None:
    """Turn off pytest-cov, which starts before any conftest and would fail a run with no tests."""
    options.cov_source = []


def waive_coverage(config: pytest.Config) -> None:
    """Waive the coverage limit for tests held back, in pytest-cov's own copy of the options."""
    if plugin := config.pluginmanager.get_plugin("_cov"):
        plugin.options.cov_fail_under = 0


def open_channel(node: Any, brief: str) -> Any:
    """Open a channel to a worker. xdist's own carries only the numbers of collected tests."""
    channel = node.gateway.newchannel()
    node.workerinput["defence"] = (channel, brief)
    return channel


def channel_of(config: Any) -> tuple[Any, str] | None:
    """Return what ``open_channel`` sent, if this process is an xdist worker."""
    sent: tuple[Any, str] | None = getattr(config, "workerinput", {}).get("defence")
    return sent


def attribute_to(node: Any, info: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes that make a report show as a worker's.

    xdist learns a node's ``workerinfo`` only in its loop, so that is filled in here.
    """
    known = {**info, "id": node.gateway.id, "version_info": tuple(info["version_info"])}
    vars(node).setdefault("workerinfo", known)
    return {"node": node, "worker_id": node.gateway.id}


def worker_info() -> dict[str, Any]:
    return {
        "version_info": sys.version_info,
        "sysplatform": sys.platform,
        "executable": sys.executable,
    }


def has_ended(node: Any) -> bool:
    """Tell whether a worker has ended. xdist says so only from its loop, after the sweep."""
    return bool(node.channel.isclosed())


def start_stand_in(config: pytest.Config, node: Any, code: str) -> Any:
    """Run ``code`` where a worker crashed, since xdist replaces one only from its loop."""
    dsession: Any = config.pluginmanager.get_plugin("dsession")
    spec = type(node.gateway.spec)(node.gateway.spec._spec)
    spec.id = None
    return dsession.nodemanager.group.makegateway(spec).remote_exec(code)
