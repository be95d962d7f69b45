"""The adapter behind a ``hook`` validator: a pre-commit hook, run by prek or pre-commit.

The runner gets a config that holds this hook alone, and a store of its own in our cache. So it
never fetches another repository, and nobody's clean-up makes it fetch this one during a sweep.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.command import CommandAdapter, is_crash
from pytest_defence.config.commands import Command
from pytest_defence.config.precommit import (
    CONFIG_NAMES,
    Hook,
    called,
    config_name,
    manifest_in,
    read_hooks,
)
from pytest_defence.errors import NotInstalled, ToolFault, UsageError, suggest
from pytest_defence.model import Skipped, Verdict
from pytest_defence.system import git, programs
from pytest_defence.system.directories import cache_directory, make_private
from pytest_defence.system.expiry import mark_as_used, remove_unused
from pytest_defence.system.locks import locked
from pytest_defence.system.paths import normpath
from pytest_defence.system.process import Completed
from pytest_defence.system.writing import write_file
from pytest_defence.tree import Tree
from pytest_defence.tree.types import Types

_RUNNERS = ("prek", "pre-commit")
_MANIFEST = ".pre-commit-hooks.yaml"
_STATUS = re.compile(r"(?m)^hook\.+(?:\(.*\))?(Passed|Failed|Skipped)\n")
_REMARK = re.compile(r"(?m)^- (?:hook id: .*|exit code: (-?\d+)|duration: .*|files were modi.*)\n")
_MODIFIED = "\n- files were modified"
_NO_PROGRAM = re.compile(r"Executable `.*` (?:not found|is not executable)")
_FILTERED_OUT = Skipped("the hook's own files, exclude or types leave it out")
_LIKE_AN_OPTION = Skipped("the hook would take its name for an option", unavailable=True)


class Bridge(CommandAdapter):
    """Runs one pre-commit hook. Raises ``UsageError`` if the project's config has no such hook."""

    def __init__(self, name: str, hook: str, tree: Tree, cwd: str = ".") -> None:
        nested = config_name(tree, cwd) if cwd != "." else None
        source = nested or config_name(tree) or CONFIG_NAMES[1]
        config = read_hooks(source, tree)
        self._prefix = f"{cwd}/" if nested else ""
        hooks = called(hook, config.hooks)
        if not hooks:
            known = [candidate.label for candidate in config.hooks]
            raise UsageError(f"{source} has no hook {hook!r}. {suggest(hook, known)}")
        self._id = hook
        repos = [_standalone_repo(definition, tree.home) for definition in hooks]
        standalone = {"default_language_version": config.language_versions, "repos": repos}
        text = json.dumps(standalone, default=str, ensure_ascii=False)
        self._config = text.encode(errors="replace")
        origins = sorted({(repo["repo"], str(repo.get("rev"))) for repo in repos})
        self._store = cache_directory() / "hooks" / _digest(ascii(origins).encode())
        self._listed = hooks
        definitions = self._definitions()
        takes_no_files = not any(definition.takes_files for definition in definitions)
        words = (hook,) if takes_no_files else (hook, "{names}")
        super().__init__(name, Command(words), rewrites=True)
        self.tool, self.parallel = None, True
        self.summary = f"Files must pass the pre-commit hook {hook}."
        if takes_no_files:
            self.scope = "program"
        if len(definitions) == 1 and not definitions[0].ignores_files:
            self._narrow_to(definitions[0])

    def prepare(self, batch: Batch) -> str | None:
        config = self._prepared_config(batch)
        make_private(self._store.parent)
        self._store.mkdir(exist_ok=True)
        mark_as_used(self._store)
        remove_unused(self._store.parent)
        with locked(self._store):
            if config.exists():
                return None
            draft = config.with_name("preparing.yaml")
            write_file(draft, self._config)
            git.ask(self._id, self._store, "init", "--quiet")
            done = self._call_runner(
                replace(batch, cwd=self._store), "install-hooks", f"--config={draft}"
            )
            if done.code:
                raise ToolFault(f"{done.stdout}\n{done.stderr}".strip())
            draft.replace(config)
        return f"the hook {self._id}"

    def require_installed(self, batch: Batch) -> None:
        """Raise ``NotInstalled`` unless the runner and the hook are both installed."""
        if not self._prepared_config(batch).exists():
            raise NotInstalled(f"the hook {self._id} is not installed. Install it: defence sync")

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        self.require_installed(batch)
        mark_as_used(self._store)
        declined: dict[str, Verdict] = dict.fromkeys(batch.files, _FILTERED_OUT)
        for hook in self._definitions():  # This run may have installed their manifests.
            is_for_messages = hook.stages == {"commit-msg"} and "stages" not in hook.written.data
            if is_for_messages and batch.settings.stages is None:
                raise ToolFault(f'{self._id} checks commit messages. Set stages = ["commit-msg"]')
            for file in batch.files if hook.ignores_files else hook.select(batch.files, batch.tree):
                declined.pop(file, None)
        if self.command.takes_many:
            for file in batch.files:
                if file.startswith(f"{self._prefix}-"):
                    declined.setdefault(file, _LIKE_AN_OPTION)
        taken = batch.only(file for file in batch.files if file not in declined)
        if not taken.files:
            return declined
        try:
            return declined | dict(super().check(taken))
        except _RunnerSkipped:
            return declined | dict.fromkeys(taken.files, Skipped("its runner skipped the hook"))

    def run(self, batch: Batch) -> Completed:
        """Run the hook, and return its own status and output, without its runner's remarks."""
        top = batch.root / self._prefix
        if not (top / ".git").exists():  # The runner names files from a repository's top.
            git.ask(self._id, top, "init", "--quiet")
            git.ask(self._id, top, "add", "--all", index=top / ".git/index")
        # A hook that takes no names needs only one, to tell its runner that it applies.
        files = batch.files if self.command.takes_many else batch.files[:1]
        flags = (f"--config={self._prepared_config(batch)}", "--color=never", "--hook-stage=manual")
        paths = [f"./{file.removeprefix(self._prefix)}" for file in files]
        done = self._call_runner(replace(batch, cwd=top), "run", *flags, "--files", *paths)
        statuses = set(_STATUS.findall(done.stdout))
        if statuses == {"Skipped"}:
            raise _RunnerSkipped
        codes = [int(code) for code in _REMARK.findall(done.stdout) if code]
        # Only what follows a status line is the hook's. The runner's warnings come before.
        sections = _STATUS.split(done.stdout)[2::2]
        output = textwrap.dedent(_REMARK.sub("", "".join(sections))).strip()
        # The runner also fails a hook that ended well but changed files.
        default_code = 0 if _MODIFIED in done.stdout else done.code
        result = Completed(max(codes, key=abs, default=default_code), "", output)
        if not statuses or done.code > 1:
            raise ToolFault(f"the runner of {self._id} {done.describe()}")
        is_killed_or_absent = result.code < 0 or 126 <= result.code < 160
        if is_killed_or_absent or is_crash(result) or _NO_PROGRAM.match(output):
            raise ToolFault(f"{self._id} {result.describe()}")
        return result

    def _definitions(self) -> list[Hook]:
        """Return the hooks, with what their manifests say once those are installed."""
        paths = [*self._store.glob(f"*/*/{_MANIFEST}"), *self._store.glob(f"*/{_MANIFEST}")]
        return [hook.with_manifest(manifest_in(paths, hook.id) or {}) for hook in self._listed]

    def _narrow_to(self, hook: Hook) -> None:
        """Take only the hook's files by default, or those that make it run."""
        self.match = hook.files or ["*"]
        if not any(pattern.startswith("!") for pattern in hook.exclude):
            self.match = [*self.match, *(f"!{pattern}" for pattern in hook.exclude)]
        self.types = Types(*map(frozenset, hook.exact_types.values()))

    def _prepared_config(self, batch: Batch) -> Path:
        """Return the config to run, which exists once this runner has installed its hook."""
        runner = os.fsencode(os.path.basename(_which_runner(batch)))
        return self._store / f"{_digest(runner + self._config)}.yaml"

    def _call_runner(self, batch: Batch, *args: str) -> Completed:
        stores = dict.fromkeys(("PREK_HOME", "PRE_COMMIT_HOME"), str(self._store))
        env = {**stores, "SKIP": None, "PREK_SKIP": None}
        if args[0] == "install-hooks":  # Only a sync does this, and a sync may download.
            env["UV_PYTHON_DOWNLOADS"] = batch.getenv("UV_PYTHON_DOWNLOADS")
        return batch.run(*args, tool=_which_runner(batch), ok=None, env=env)


class _RunnerSkipped(ToolFault):
    def __str__(self) -> str:
        return "its runner skipped the hook"


def _standalone_repo(hook: Hook, home: Path) -> dict[str, object]:
    """Return a ``repos`` entry with only this hook, under a known name and at a known stage."""
    entry = {**hook.written.data, "name": "hook", "stages": ["manual"], "fail_fast": False}
    repo = normpath(home / hook.repo) if hook.repo.startswith(".") else hook.repo
    if hook.env:
        entry["env"] = hook.env
    return {**hook.origin.repo.data, "repo": repo, "hooks": [entry]}


def _which_runner(batch: Batch) -> str:
    """Find prek or pre-commit, preferring one that is among the validator's ``packages``."""
    environment = batch.toolbox.environment
    pinned = environment.contents()[programs.SCRIPTS] if environment else ()
    for name in sorted(_RUNNERS, key=lambda runner: runner not in pinned):
        with contextlib.suppress(NotInstalled):
            return batch.which(name)
    raise NotInstalled('neither prek nor pre-commit is installed. Set packages = ["prek"]')


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
