"""Working out what each project's ``defence.lock`` should hold."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime

from pytest_defence.adapters.installing.job import Job, Unsolvable
from pytest_defence.adapters.installing.sync import INSTALLERS
from pytest_defence.adapters.installing.with_conda import PLATFORMS
from pytest_defence.config.lock import Key, Sections, key_of, lock_text, read_lock
from pytest_defence.config.settings import LOCK_FILE
from pytest_defence.updating.jobs import Use, ask_all, uses_in
from pytest_defence.workspace import Workspace


def new_locks(
    workspace: Workspace,
    say: Callable[[str], object],
    renews: Callable[[Use], bool] = lambda _: False,
    cutoff: datetime | None = None,
) -> dict[str, bytes]:
    """Return the content of each lock, by name. An entry that fits is kept unless it ``renews``."""
    locks: dict[str, dict[Key, Sections]] = {}
    for prefix, project in workspace.projects.items():
        if project.tree.exists(LOCK_FILE):
            read_lock(project.root / LOCK_FILE, project.tree)  # A damaged one is not overwritten.
            locks[prefix] = {}
    uses = list(uses_in(workspace))
    renewed = {use.wanted for use in uses if renews(use)}

    def resolve(job: Job, is_renewed: bool) -> Sections:
        afresh = job._replace(wanted=job.wanted._replace(lock=None))
        has_entry = job.wanted.lock and not job.wanted.lock.problem
        if has_entry and not is_renewed:
            return _sections(job, None)
        try:
            return _sections(afresh, cutoff)
        except Unsolvable:
            if cutoff is None:
                raise
        sections = _sections(job if has_entry else afresh, None)
        outcome = "keeps its entry in the lock" if has_entry else "is locked with no cooldown"
        say(f"{job.wanted} {outcome}: it needs a release that is not known to be old enough")
        return sections

    answers = ask_all(workspace, resolve, ((use.wanted, use.wanted in renewed) for use in uses))
    for (wanted, is_renewed), sections in answers.items():
        is_new = is_renewed or not wanted.lock or wanted.lock.problem
        lacking = [name for name in PLATFORMS if name not in sections.get("conda", PLATFORMS)]
        if is_new and lacking:
            say(f"{wanted} cannot be locked for {', '.join(lacking)}: the channel lacks a build")
    for use in uses:
        sections = answers[use.wanted, use.wanted in renewed]
        locks.setdefault(use.prefix, {})[key_of(use.wanted.packages)] = sections
    return {prefix + LOCK_FILE: lock_text(entries).encode() for prefix, entries in locks.items()}


def _sections(job: Job, cutoff: datetime | None) -> Sections:
    return {
        registry: installer.lock(job, cutoff)
        for registry, installer in INSTALLERS.items()
        if job.wanted.on(registry)
    }
