"""What every entry point calls: find the projects, plan a request over a tree, and run the plan."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_defence.config.load import config_in, listed_projects, load_config
from pytest_defence.config.settings import Config
from pytest_defence.config.trust import refuse_if_above_repository
from pytest_defence.engine.plan import Plan, owner, within
from pytest_defence.engine.planning.planner import make_plan
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Run
from pytest_defence.engine.settle import Settler
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Clean, Diagnostic, Finding, Pair, Result
from pytest_defence.project import Project
from pytest_defence.system.git import common_directory, repository_root
from pytest_defence.system.paths import commonpath, normpath, realpath
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk

if TYPE_CHECKING:
    from pytest_defence.tree.sandbox import Sandboxes


def tree_at(cwd: str | os.PathLike[str] = ".", *, staged: bool = False) -> Tree:
    """The disk or git's index, with names that start from ``cwd``."""
    here = Path(realpath(cwd))
    if not staged:
        return Disk(here)
    from pytest_defence.tree.index import Index

    return Index(here)


@dataclass(frozen=True, eq=False, repr=False)
class Workspace:
    """A project, and those that it lists. Files are named from the first one's root."""

    projects: Mapping[str, Project]
    """By the prefix of their files, in order: ``""``, and then such as ``services/api/``."""
    sandboxes: Sandboxes | None = None
    """Those that its runs share. By default each run has its own."""

    @classmethod
    def load(cls, here: Tree | Path, targets: Sequence[Target] = ()) -> Workspace:
        """The one around ``here`` or, if that has no target or config, around the targets."""
        here = here if isinstance(here, Tree) else tree_at(here)
        configs = [load_config(here.root, here)]
        paths = [target.path for target in targets]
        elsewhere = not any(path.is_relative_to(configs[0].root) for path in paths)
        if paths and (elsewhere or configs[0].source is None):
            theirs = _around(paths, here)
            configs = theirs if elsewhere or any(each.source for each in theirs) else configs
        return cls.of(configs, here)

    @classmethod
    def of(cls, configs: Sequence[Config], tree: Tree) -> Workspace:
        """With the projects that these list. The first is the root's."""
        top = configs[0].root
        found = {c.root: c for each in configs for c in (each, *members(each, tree))}
        prefixes = {"".join(f"{p}/" for p in at.relative_to(top).parts): at for at in found}
        return cls({p: Project.load(found[at], tree, top) for p, at in sorted(prefixes.items())})

    def reloaded(self, tree: Tree) -> Workspace:
        """Return the same projects, with their settings as another tree has them."""
        roots = [project.root for project in self.projects.values()]
        return self.of([config_in(root, tree) or Config(root) for root in roots], tree)

    def covering(self, files: Iterable[str]) -> Workspace:
        """With no config at the root, each of these files goes to its nearest one.

        The names may be an agent's, so a config in another repository is an error.
        """
        if self.main.config.source:
            return self
        directories = {(self.root / file).parent for file in files}
        nearest = _nearest(directories, self.root, self.tree)
        for config in nearest:
            if common_directory(config.root) != common_directory(self.root):
                raise UsageError(
                    f"{config.source} was not run, since it is in another repository. Start there"
                )
        return self.of([self.main.config, *nearest], self.tree) if nearest else self

    @property
    def main(self) -> Project:
        return self.projects[""]

    @property
    def tree(self) -> Tree:
        return self.main.tree

    @property
    def root(self) -> Path:
        return self.main.root

    @property
    def validators(self) -> list[Validator]:
        """Those of every project, so a name may come more than once."""
        return [each for project in self.projects.values() for each in project.validators.values()]

    @property
    def has_record(self) -> bool:
        return any(each.record for each in self.projects.values())

    def locate(self, file: str) -> tuple[Project, str]:
        """The project that governs a file, and its own name for it."""
        prefix = owner(file, self.projects)
        return self.projects[prefix], file.removeprefix(prefix)

    def plan(self, tree: Tree, request: Request) -> Plan:
        """The only maker of pairs."""
        return make_plan(self.projects, tree, request)

    def plan_edit(self, tree: Tree, files: Iterable[str], **request: Any) -> Plan:
        """The plan for the files of an edit, by their names."""
        targets = tuple(Target(tree.root / file) for file in files)
        return self.plan(tree, Request(self.root, targets, edit=True)._replace(**request))

    def run(
        self,
        plan: Plan,
        cancelled: Cancellation | None = None,
        progress: Callable[[Result], object] | None = None,
        known: Collection[Result] = (),
    ) -> Run:
        """Check every pair whose raw result is not ``known``, giving each to ``progress``."""
        raw = list(known)
        done = {each.pair for each in known}
        rest = plan.only(pair for pair in plan.pairs if pair not in done) if done else plan
        with contextlib.closing(self.execute(rest, cancelled)) as results:
            for result in results:
                raw.append(result)
                if progress:
                    progress(result)
        if raw and (plan.parts or self.has_record):
            settle = self.settler(plan)
            return Run(plan, [final for each in raw for final in settle(each)], self.has_record)
        return Run(plan, Settler(plan).add_all(raw), self.has_record)

    def execute(
        self, plan: Plan, cancelled: Cancellation | None = None, cores: int | None = None
    ) -> Generator[Result, None, None]:
        """What the tools say of each pair, in any order. Close the generator to stop them."""
        if plan.pairs:  # Loading all that runs them is a tenth of a short run.
            from pytest_defence.engine.execution.execute import execute

            configs = {prefix: each.config for prefix, each in self.projects.items()}
            yield from execute(configs, plan, cancelled, cores, self.sandboxes)

    def settler(self, plan: Plan, *, eager: bool = False) -> Callable[[Result], Iterator[Result]]:
        """As ``Project.settler``, one project after another."""
        if not plan.parts:
            return self.main.settler(plan, eager=eager)
        parts = plan.split()
        settlers = {p: self.projects[p].settler(part, eager=eager) for p, part in parts.items()}
        turns = deque(prefix for prefix, part in parts.items() for _ in part.pairs)
        ready: dict[str, deque[Result]] = {prefix: deque() for prefix in parts}

        def settle(raw: Result) -> Iterator[Result]:
            prefix = owner(raw.pair.path, self.projects)
            own = raw._replace(pair=Pair(raw.pair.path.removeprefix(prefix), raw.pair.validator))
            ready[prefix] += (renamed(prefix, each) for each in settlers[prefix](own))
            while turns and ready[turns[0]]:
                yield ready[turns.popleft()].popleft()

        return settle


def renamed(prefix: str, result: Result) -> Result:
    """A project's result, with the workspace's name for each file."""

    def moved(said: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
        return tuple(replace(d, file=normpath(prefix + d.file)) if d.file else d for d in said)

    verdict = result.verdict
    if isinstance(verdict, Clean | Finding) and verdict.diagnostics:
        verdict = replace(verdict, diagnostics=moved(verdict.diagnostics))
    return result._replace(
        pair=within(prefix, result.pair),
        verdict=verdict,
        resolved_to=result.resolved_to and normpath(prefix + result.resolved_to),
        notes=moved(result.notes),
        accepted=moved(result.accepted),
    )


def _around(paths: Sequence[Path], tree: Tree) -> list[Config]:
    """The config above all of ``paths``. If there is none: the defaults, and each one's nearest."""
    directories = {path if tree.kind(path) == "directory" else path.parent for path in paths}
    shared = Path(commonpath(directories))
    if (above := load_config(shared, tree)).source:
        return [above]
    return [Config(repository_root(shared)), *_nearest(directories, shared, tree)]


def _nearest(directories: Iterable[Path], top: Path, tree: Tree) -> list[Config]:
    """The config of each that has one below ``top``."""

    @cache
    def nearest(directory: Path) -> Config | None:
        return None if directory == top else config_in(directory, tree) or nearest(directory.parent)

    configs = {directory: config for directory in directories if (config := nearest(directory))}
    for directory, config in configs.items():
        refuse_if_above_repository(config, directory)
    return list(configs.values())


def members(config: Config, tree: Tree) -> Iterator[Config]:
    """The projects that a config lists, and theirs."""
    if not config.projects:
        return
    for _, member in listed_projects(config, tree, tree.at(config.root).files().files):
        yield member
        yield from members(member, tree)
