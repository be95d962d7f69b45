"""Finds the projects, plans a request over a tree and runs the plan, for every entry point."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_defence.config.load import config_in, listed_projects, load_config
from pytest_defence.config.settings import Config
from pytest_defence.config.trust import refuse_if_above_repository
from pytest_defence.engine.plan import Plan, owner, within
from pytest_defence.engine.planning.planner import make_plan
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Run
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
    """Return the disk or git's index, with file names relative to ``cwd``."""
    here = Path(realpath(cwd))
    if not staged:
        return Disk(here)
    from pytest_defence.tree.index import Index

    return Index(here)


@dataclass(frozen=True, eq=False, repr=False)
class Workspace:
    """A project, and those that it lists. Files are named from the first one's root."""

    projects: Mapping[str, Project]
    """The projects by the prefix of their files, in order: ``""``, then ``services/api/``, say."""
    sandboxes: Sandboxes | None = None
    """The sandboxes that its runs share. By default each run has its own."""

    @classmethod
    def load(cls, here: Tree | Path, targets: Sequence[Target] = ()) -> Workspace:
        """Load the workspace around ``here``, or the targets' if it has no target or config."""
        here = here if isinstance(here, Tree) else tree_at(here)
        configs = [load_config(here.root, here)]
        paths = [target.path for target in targets]
        elsewhere = not any(path.is_relative_to(configs[0].root) for path in paths)
        if paths and (elsewhere or configs[0].source is None):
            target_configs = _around(paths, here)
            if elsewhere or any(config.source for config in target_configs):
                configs = target_configs
        return cls.of(configs, here)

    @classmethod
    def of(cls, configs: Sequence[Config], tree: Tree) -> Workspace:
        """Load these configs' projects, and the projects that they list. The root's is first."""
        top = configs[0].root
        by_prefix = {}
        for config in configs:
            for member in (config, *members(config, tree)):
                prefix = "".join(f"{part}/" for part in member.root.relative_to(top).parts)
                by_prefix[prefix] = member
        return cls({key: Project.load(by_prefix[key], tree, top) for key in sorted(by_prefix)})

    def reloaded(self, tree: Tree) -> Workspace:
        """Return the same projects, with their settings as another tree has them."""
        roots = [project.root for project in self.projects.values()]
        return self.of([config_in(root, tree) or Config(root) for root in roots], tree)

    def covering(self, files: Iterable[str]) -> Workspace:
        """Add the project of each file's nearest config, if the root has no config.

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
        """The validators of every project, so a name may come more than once."""
        return [
            validator
            for project in self.projects.values()
            for validator in project.validators.values()
        ]

    @property
    def has_record(self) -> bool:
        return any(project.record for project in self.projects.values())

    def locate(self, file: str) -> tuple[Project, str]:
        """Return the project that governs a file, and that project's name for the file."""
        prefix = owner(file, self.projects)
        return self.projects[prefix], file.removeprefix(prefix)

    def plan(self, tree: Tree, request: Request) -> Plan:
        """Plan a request over a tree. Nothing else makes pairs."""
        if request.parents:
            from pytest_defence.engine.planning.merges import plan_merge

            plan = plan_merge(partial(make_plan, self.projects, tree), tree, request)
        else:
            plan = make_plan(self.projects, tree, request)
        return self._failing_only_on_new(plan) if request.parents or request.only_new else plan

    def _failing_only_on_new(self, plan: Plan) -> Plan:
        """Have each project's plan waive the findings of the commits that it starts from."""
        from pytest_defence.engine.comparison.earlier import Earlier

        def check(project: Project, tree: Tree, request: Request) -> Run:
            # A rule that one branch adds must fail the other's code, so a parent keeps its own.
            if plan.request.parents:
                config = config_in(project.root, tree) or Config(project.root)
                project = Project.load(config, tree, self.root)
            if not project.validators.keys() >= set(request.select):
                return Run(Plan(tree, request, {}, ()))
            alone = Workspace({"": project})
            return alone.run(alone.plan(tree, request))

        commits = plan.request.starting_points(self.root)
        parts = {}
        for prefix, part in plan.projects.items():
            earlier = Earlier(commits, part, partial(check, self.projects[prefix]))
            parts[prefix] = part._replace(waive_old=earlier.waive_old)
        return plan._replace(parts=parts) if plan.parts else parts[""]

    def plan_edit(self, tree: Tree, files: Iterable[str], **request: Any) -> Plan:
        """Plan the check of the files that an edit names."""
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
        done = {result.pair for result in known}
        rest = plan.only(pair for pair in plan.pairs if pair not in done) if done else plan
        with contextlib.closing(self.execute(rest, cancelled)) as results:
            for result in results:
                raw.append(result)
                if progress:
                    progress(result)
        return Run(plan, self._settled(plan, raw), self.has_record)

    def _settled(self, plan: Plan, raw: Sequence[Result]) -> list[Result]:
        """Return the final results, project by project, given a raw one for each pair."""
        if not plan.parts:
            return self.main.settled(plan, raw)
        shares: dict[str, list[Result]] = {}
        for result in raw:
            prefix = owner(result.pair.path, self.projects)
            shares.setdefault(prefix, []).append(_local(prefix, result))
        return [
            renamed(prefix, final)
            for prefix, part in plan.split().items()
            for final in self.projects[prefix].settled(part, shares[prefix])
        ]

    def execute(
        self, plan: Plan, cancelled: Cancellation | None = None, cores: int | None = None
    ) -> Generator[Result, None, None]:
        """Yield each pair's raw result, in any order. Close the generator to stop the tools."""
        if plan.pairs:  # Importing the executor would slow a run that has nothing to do.
            from pytest_defence.engine.execution.execute import execute

            configs = {prefix: project.config for prefix, project in self.projects.items()}
            yield from execute(configs, plan, cancelled, cores, self.sandboxes)

    def settler(self, plan: Plan, *, eager: bool = False) -> Callable[[Result], Iterator[Result]]:
        """Chain each project's ``Project.settler``, so that results come project by project."""
        if not plan.parts:
            return self.main.settler(plan, eager=eager)
        parts = plan.split()
        settlers = {
            prefix: self.projects[prefix].settler(part, eager=eager)
            for prefix, part in parts.items()
        }
        turns = deque(prefix for prefix, part in parts.items() for _ in part.pairs)
        ready: dict[str, deque[Result]] = {prefix: deque() for prefix in parts}

        def settle(raw: Result) -> Iterator[Result]:
            prefix = owner(raw.pair.path, self.projects)
            finals = settlers[prefix](_local(prefix, raw))
            ready[prefix] += (renamed(prefix, final) for final in finals)
            while turns and ready[turns[0]]:
                yield ready[turns.popleft()].popleft()

        return settle


def _local(prefix: str, result: Result) -> Result:
    """Return a raw result with its project's name for its file."""
    path, validator = result.pair
    return result._replace(pair=Pair(path.removeprefix(prefix), validator))


def renamed(prefix: str, result: Result) -> Result:
    """Return a project's result with the workspace's name for each file."""

    def with_prefix(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
        return tuple(
            replace(d, file=normpath(prefix + d.file)) if d.file else d for d in diagnostics
        )

    verdict = result.verdict
    if isinstance(verdict, Clean | Finding) and verdict.diagnostics:
        verdict = replace(verdict, diagnostics=with_prefix(verdict.diagnostics))
    return result._replace(
        pair=within(prefix, result.pair),
        verdict=verdict,
        resolved_to=result.resolved_to and normpath(prefix + result.resolved_to),
        notes=with_prefix(result.notes),
        accepted=with_prefix(result.accepted),
    )


def _around(paths: Sequence[Path], tree: Tree) -> list[Config]:
    """Return the config above all the paths, or else the defaults and each path's nearest."""
    directories = {path if tree.kind(path) == "directory" else path.parent for path in paths}
    shared = Path(commonpath(directories))
    if (above := load_config(shared, tree)).source:
        return [above]
    return [Config(repository_root(shared)), *_nearest(directories, shared, tree)]


def _nearest(directories: Iterable[Path], top: Path, tree: Tree) -> list[Config]:
    """Return the nearest config of each directory that has one below ``top``."""

    @cache
    def nearest(directory: Path) -> Config | None:
        return None if directory == top else config_in(directory, tree) or nearest(directory.parent)

    configs = {directory: config for directory in directories if (config := nearest(directory))}
    for directory, config in configs.items():
        refuse_if_above_repository(config, directory)
    return list(configs.values())


def members(config: Config, tree: Tree) -> Iterator[Config]:
    """Yield the configs of the projects that a config lists, recursively."""
    if not config.projects:
        return
    for _, member in listed_projects(config, tree, tree.at(config.root).files().files):
        yield member
        yield from members(member, tree)
