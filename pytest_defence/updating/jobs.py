"""The sets of packages in a workspace, and asking the installers about several at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from pytest_defence.adapters.environments import PackageSet
from pytest_defence.adapters.installing.job import Job
from pytest_defence.engine.provisioning import AT_ONCE, FAILURES, public_names
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, UsageError
from pytest_defence.system.process import Cancellation
from pytest_defence.workspace import Workspace

_Detail = TypeVar("_Detail")
_Answer = TypeVar("_Answer")


class Use(NamedTuple):
    """A validator that has ``packages``."""

    prefix: str
    """Its project's prefix in the workspace."""
    validator: Validator
    wanted: PackageSet

    @property
    def name(self) -> str:
        return self.prefix + self.validator.name


def uses_in(workspace: Workspace) -> Iterator[Use]:
    """Yield the validators with packages that everyone who works on the projects has."""
    for prefix, project in workspace.projects.items():
        for name, validator in project.shared.items():
            if not validator.settings.packages:
                continue
            try:
                wanted = validator.batch().toolbox.package_set
            except NotInstalled as absence:
                raise UsageError(f"nothing was changed. {prefix}{name}: {absence}") from None
            if wanted:
                yield Use(prefix, validator, wanted)


def ask_all(
    workspace: Workspace,
    ask: Callable[[Job, _Detail], _Answer],
    questions: Iterable[tuple[PackageSet, _Detail]],
) -> dict[tuple[PackageSet, _Detail], _Answer]:
    """Answer each distinct question. The first failure stops the rest, and is a ``UsageError``."""
    distinct = list(dict.fromkeys(questions))
    public, cancelled = public_names(workspace.validators), Cancellation()

    def answer(question: tuple[PackageSet, _Detail]) -> _Answer:
        wanted, detail = question
        if wanted.indexes.problem:
            raise UsageError(f"nothing was changed. {wanted.indexes.problem}")
        try:
            return ask(Job(wanted, public, cancelled), detail)
        except FAILURES as error:
            raise UsageError(f"nothing was changed. {wanted}: {error}") from None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        try:
            return dict(zip(distinct, pool.map(answer, distinct), strict=True))
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
