"""Installing the packages that validators pin: all of them for ``sync``, or those a plan needs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from pytest_defence.adapters.base import Adapter
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import BrokenLock, NotInstalled, ToolFault
from pytest_defence.system.process import Cancellation

if TYPE_CHECKING:
    from pytest_defence.adapters.environments import PackageSet

AT_ONCE = 4
FAILURES = (NotInstalled, ToolFault, OSError)


class Outcome(NamedTuple):
    status: Literal["installed", "present", "prepared", "failed"]
    validators: Collection[str]
    subject: str
    """The packages, or whatever else was fetched."""
    error: str = ""
    blames_lock: bool = False


def provide(
    validators: Mapping[str, Validator], finished: Callable[[Collection[str]], object] = len
) -> Iterator[Outcome]:
    """Install each validator's packages, and then whatever else it needs, in the given order.

    ``finished`` is told of the validators whose installer has ended, from any thread.
    """
    users: dict[PackageSet, list[str]] = {}
    failed: set[str] = set()
    for name, validator in validators.items():
        try:
            if wanted := validator.batch().toolbox.package_set:
                users.setdefault(wanted, []).append(name)
        except NotInstalled as absence:
            failed.add(name)
            yield Outcome("failed", [name], "", str(absence))
    for outcome in _install(users, public_names(validators.values()), finished) if users else ():
        if outcome.status == "failed":
            failed.update(outcome.validators)
        yield outcome
    for name, validator in validators.items():
        try:
            if name not in failed and (fetched := validator.adapter.prepare(validator.batch())):
                yield Outcome("prepared", [name], fetched)
        except FAILURES as error:
            yield Outcome("failed", [name], "", str(error))


def lacking(plan: Plan) -> dict[str, Validator]:
    """Return the validators of a plan that may need ``provide``, by their prefixed names."""
    found = {}
    for prefix, project in plan.split().items():
        asked = {pair.validator for pair in project.pairs if pair not in project.answers}
        for name, validator in project.validators.items():
            prepares = type(validator.adapter).prepare is not Adapter.prepare
            if name in asked and (prepares or is_uninstalled(validator)):
                found[prefix + name] = validator
    return found


def is_uninstalled(validator: Validator) -> bool:
    """Whether it is pinned to packages that are not there."""
    with contextlib.suppress(NotInstalled):  # Its Python is missing, as the check will say.
        wanted = validator.batch().toolbox.package_set
        return wanted is not None and wanted.find() is None
    return False


def public_names(validators: Collection[Validator]) -> set[str]:
    """Return the names of the bundled tools' packages, which are known not to be private."""
    from pytest_defence.adapters.indexes import package_name

    tools = {validator.adapter.name for validator in validators}.intersection(BUNDLED)
    return {package_name(package) for tool in tools for package in bundled(tool).packages}


def _install(
    users: Mapping[PackageSet, list[str]],
    public: Collection[str],
    finished: Callable[[Collection[str]], object],
) -> Iterator[Outcome]:
    from concurrent.futures import ThreadPoolExecutor

    from pytest_defence.adapters.installing.job import Job
    from pytest_defence.adapters.installing.sync import sync

    cancelled = Cancellation()

    def install(wanted: PackageSet) -> Outcome:
        try:
            is_new = sync(Job(wanted, public, cancelled))
            return Outcome("installed" if is_new else "present", users[wanted], str(wanted))
        except FAILURES as error:
            blames_lock = isinstance(error, BrokenLock)
            return Outcome("failed", users[wanted], str(wanted), str(error), blames_lock)
        finally:
            finished(users[wanted])

    with ThreadPoolExecutor(AT_ONCE) as pool:
        try:
            yield from pool.map(install, users)
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
