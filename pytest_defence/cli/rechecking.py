"""One check of ``defence watch``, in a process of its own.

A new process reads every config, plugin and rule afresh, as ``defence check`` does, and gives all
its memory back. The results that may still hold go from each process to the next.
"""

from __future__ import annotations

import argparse
import contextlib
import glob
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.toolbox import TOOL_DIRECTORIES
from pytest_defence.cli import check, prepare_streams
from pytest_defence.cli.terminal import Style, watching
from pytest_defence.config.settings import LOCAL_FILE
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.plan import Plan, within
from pytest_defence.engine.request import Target
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict, Pair, Result, Skipped
from pytest_defence.reports.text import inert
from pytest_defence.system import spawning
from pytest_defence.system.files import stamp_at
from pytest_defence.system.paths import slashed
from pytest_defence.system.process import describe_exit_status, environment, python_call
from pytest_defence.system.programs import LIBRARIES
from pytest_defence.workspace import Workspace

_MOST_CHANGES = 1000
"""Past this number, as after a switch of branches, the cache is the quicker to ask."""


class Question(NamedTuple):
    args: argparse.Namespace
    cwd: Path
    style: Style
    changes: Mapping[str, bool] = {}
    """What has changed since ``memory`` was made, as ``Changes.paths`` has it."""
    memory: bytes = b""
    """The last answer's, or nothing if all is to be checked."""


class Answer(NamedTuple):
    report: str
    is_error: bool = False
    """The report says why nothing could be checked."""
    memory: bytes = b""
    """A pickled ``_Memory``, which the watching process has no need to open."""
    followed: Sequence[str] = ()
    """See ``followed_paths``."""
    reached: int = 0
    """How many pairs the changes reached."""


class _Memory(NamedTuple):
    setup: object
    results: list[Result]
    """The raw results that hold until a change reaches them, or the setup differs."""


@contextlib.contextmanager
def started(top: Path) -> Iterator[Callable[[Question], Answer]]:
    """Start a process, which loads while it waits, and yield the way to ask it one question."""
    argv = python_call(__name__, "serve()", top)
    with spawning.spawn(argv, cwd=top, env=environment(), stdin=spawning.PIPE, stderr=2) as child:

        def ask(question: Question) -> Answer:
            output = spawning.exchange(child, pickle.dumps(question))
            if child.returncode or not output:
                ending = describe_exit_status(spawning.children.exit_status(child.returncode))
                return Answer(f"the process that checks the files {ending}", is_error=True)
            answer: Answer = pickle.loads(output)
            return answer

        yield ask


def serve() -> None:
    """Answer the question on standard input."""
    for module in ("execute", "dispatch"):  # They load before the next save.
        import_module(f"pytest_defence.engine.execution.{module}")

    prepare_streams()
    with open(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # What a plugin prints is no part of the answer.
        if asked := sys.stdin.buffer.read():
            try:
                answer = _answer(pickle.loads(asked))
            except (UsageError, OSError) as error:
                answer = Answer("\n".join(map(inert, str(error).split("\n"))), is_error=True)
            except Exception:
                answer = Answer(traceback.format_exc().rstrip(), is_error=True)
            answers.write(pickle.dumps(answer))


def followed_paths(workspace: Workspace, targets: Sequence[Target] | None) -> list[str]:
    """List the paths that matter even if git ignores them, or they are outside the repository."""
    roots = [project.root for project in workspace.projects.values()]
    paths = (*roots, *_settings(workspace), *(target.path for target in targets or ()))
    return sorted(set(map(slashed, paths)))


def _answer(question: Question) -> Answer:
    os.chdir(question.cwd)
    workspace, plan = check.planned(question.args)
    setup = _setup(workspace)
    known, reached = [], len(plan.pairs)
    if question.memory and len(question.changes) <= _MOST_CHANGES:
        memory: _Memory = pickle.loads(question.memory)
        if memory.setup == setup:
            request = plan.request._replace(changes=Changes(question.changes))
            affected = workspace.plan(workspace.tree, request)
            known, reached = _still_true(memory.results, plan, affected), len(affected.pairs)
    raw = list(known)
    with watching() as board:
        advance = board.stage("checking", plan.pairs, known)

        def keep(result: Result) -> None:
            raw.append(result)
            if advance:
                advance(result)

        run = workspace.run(plan, progress=keep, known=known)
    audited = _audited(plan)
    lasting = [result for result in raw if _is_lasting(result) and result.pair not in audited]
    return Answer(
        check.as_text(run, question.style, check.selection(question.args)),
        memory=pickle.dumps(_Memory(setup, lasting)),
        followed=followed_paths(workspace, plan.request.targets),
        reached=reached,
    )


def _still_true(results: Sequence[Result], plan: Plan, affected: Plan) -> list[Result]:
    """Return the earlier results of the plan's pairs that no change has reached."""
    unaffected = set(plan.pairs).difference(affected.pairs, _audited(plan))
    unanswered = unaffected.difference(result.pair for result in results)
    # A program is checked whole or not at all.
    programs = {pair.validator for pair in unanswered if plan.validator(pair).program_scoped}
    return [r for r in results if r.pair in unaffected and r.pair.validator not in programs]


def _audited(plan: Plan) -> set[Pair]:
    """Return the pairs whose verdicts come with the plan, and so are new each time."""
    return {within(prefix, pair) for prefix, part in plan.projects.items() for pair in part.answers}


def _is_lasting(result: Result) -> bool:
    """Tell whether a result is worth keeping. A tool that was missing or failed is tried again."""
    verdict = result.verdict
    if isinstance(verdict, NoVerdict):
        return verdict.timeout  # To wait for it again would hold up every save.
    return not (isinstance(verdict, Skipped) and verdict.unavailable)


def _settings(workspace: Workspace) -> Iterator[Path]:
    for project in workspace.projects.values():
        yield from project.settings()
        yield project.root / LOCAL_FILE
        if project.config.source:
            yield project.config.source


def _setup(workspace: Workspace) -> object:
    """Stamp our settings, and the directories that change when a tool or a package is installed."""
    paths = [*map(slashed, _settings(workspace)), *os.get_exec_path()]
    roots = [project.root for project in workspace.projects.values()]
    environments = [sys.prefix, os.environ.get("VIRTUAL_ENV", sys.prefix)]
    for root in roots:
        paths += (slashed(root / name) for name in TOOL_DIRECTORIES)
        paths.append(slashed(root / "node_modules/.package-lock.json"))
        environments += (slashed(root / name) for name in (".venv", "venv"))
    for directory in environments:
        paths += glob.glob(f"{glob.escape(directory)}/{LIBRARIES}")
    # The root may be on PATH, and its stamp changes with every file that an editor replaces.
    return {path: stamp_at(path) for path in paths if Path(path).absolute() not in roots}
