"""A sweep inside a pytest session: serial, or as an xdist controller or worker.

Whichever process prints the results does all the judging and reporting. Under xdist the
workers only compute verdicts, so a parallel run cannot differ from a serial one.
"""

from __future__ import annotations

import pytest

from pytest_defence import reports
from pytest_defence.edits.pending import recovery_notice
from pytest_defence.engine.request import Request
from pytest_defence.engine.run import Run
from pytest_defence.errors import UsageError
from pytest_defence.items import Names
from pytest_defence.plugin.arguments import for_tests, targets_of, typed_options
from pytest_defence.plugin.collection import Collection
from pytest_defence.plugin.reporter import Reporter
from pytest_defence.plugin.serial import Serial
from pytest_defence.workspace import Workspace, tree_at


def start(session: pytest.Session, parser: pytest.Parser) -> None:
    """Plan the sweep, and register the plugins that carry it out."""
    config = session.config
    config.option.continue_on_collection_errors = True
    try:
        plugins = _worker(config) if hasattr(config, "workerinput") else _leader(session, parser)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"defence-{type(plugin).__name__.lower()}")


def _worker(config: pytest.Config) -> list[object]:
    from pytest_defence.plugin.xdist_worker import Worker

    worker = Worker(config)
    return [worker, worker.collection]


def _leader(session: pytest.Session, parser: pytest.Parser) -> list[object]:
    config = session.config
    cwd = config.invocation_params.dir
    destinations = reports.destinations(config.option.defence_report or (), cwd)
    typed = typed_options(config, parser)
    here = tree_at(cwd, staged=config.option.defence_staged)
    paths = targets_of(typed.file_or_dir, here, config)
    project = Workspace.load(here, list(paths.values()))
    tests, targets = for_tests(typed, paths, project, config)
    request = Request.from_options(vars(config.option), cwd, targets, "defence_")
    plan = project.plan(project.tree, request)
    if notice := recovery_notice(cwd):
        plan = plan._replace(warnings=(*plan.warnings, notice))
    run = Run(plan, [], bool(project.record))
    names = Names(project.root, config)
    reporter = Reporter(session, project, run, names, destinations, targets)
    if config.pluginmanager.has_plugin("dsession"):
        from pytest_defence.plugin.xdist_controller import Controller

        return [reporter, Controller(reporter, tests)]
    collection = Collection(run.plan.pairs, names, tests)
    return [reporter, collection, Serial(reporter, collection)]
