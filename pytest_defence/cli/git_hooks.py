"""Writes, removes and inspects our git hooks, and keeps any hook that was there before."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from pytest_defence.cli.hook_script import KEPT_SUFFIX, Script, command_for
from pytest_defence.config.load import CONFIG_NAMES, is_config
from pytest_defence.errors import UsageError
from pytest_defence.system import git, programs
from pytest_defence.system.files import ABSENT, Version, read_version
from pytest_defence.system.paths import abspath, normpath, realpath, relpath, slashed
from pytest_defence.system.writing import write_version
from pytest_defence.text import flatten
from pytest_defence.tree.disk import Disk
from pytest_defence.workspace import Workspace

HOOKS = ("pre-commit", "pre-merge-commit", "commit-msg", "pre-push")
_DECLINED = "defence.declinedHooks"
_CALLS_US = re.compile(rb"(?m)^[^#\n]*\bdefence(?:\.exe)?[\"']? +(?:check|fix|pushed)\b")
_SETS_UP_HUSKY = re.compile(r'"(?:prepare|postinstall)"\s*:\s*"[^"]*\bhusky\b')


def needed_by(workspace: Workspace) -> list[str]:
    """List the hooks without which some commit, merge or validator would go unchecked."""
    stages = {
        stage for validator in workspace.validators for stage in validator.settings.stages or ()
    }
    return [hook for hook in HOOKS if hook in ("pre-commit", "pre-merge-commit", *stages)]


def defence_program() -> Path:
    """Find the ``defence`` command, even if this process was started as a module."""
    program = Path(abspath(sys.argv[0]))
    if programs.name_of(program) == "defence":
        return program
    beside = programs.find("defence", os.pathsep.join(programs.interpreter_directories()))
    return Path(beside or Path(sys.executable).with_name("defence"))


class Hooks:
    """The hooks of the repository around the working directory."""

    def __init__(self) -> None:
        asking = "a git hook needs a repository"
        self._top = git.top_level(asking, Path.cwd())
        self.directory = Path(normpath(git.git_path(asking, self._top, "hooks")))

    def script(self, hook: str) -> Script | None:
        """Return what a hook does, or ``None`` if it is not ours."""
        return Script.read(_read(self.directory / hook))

    def install(self, hooks: Collection[str], workspace: Workspace, *, fix: bool) -> Iterator[str]:
        """Write these hooks, and yield a line for each step. If one is refused, none is written."""
        project = f"./{git.repository_prefix(workspace.root)}"
        self._refuse_if_shared(hooks, project, fix=fix)
        if husky := self._husky_directory():
            paths = [husky / hook for hook in hooks]
            self._require_calls(paths, "husky rewrites this repository's hooks", project, fix=fix)
            yield f"husky's scripts in {flatten(relpath(husky))} already run defence."
            return
        paths = [self.directory / hook for hook in hooks]
        tracked = [path for path in paths if self._is_tracked(path)]
        self._require_calls(tracked, "git tracks these hooks", project, fix=fix)
        paths = [path for path in paths if path not in tracked]
        for path in paths:
            _refuse_if_two_earlier(path)
        gone: set[str] = set()
        for path in paths:
            earlier = self.script(path.name) or Script([], fix, needs_config=True)
            others = [name for name in earlier.projects if name != project]
            gone.update(name for name in others if not self._is_project(name, earlier))
            projects = sorted({project, *others} - gone)
            has_config = workspace.main.config.source is not None
            needs_config = has_config if project == "./" else earlier.needs_config
            yield from _write(path, Script(projects, fix, needs_config))
        for name in sorted(gone):
            yield f"There is no project in {flatten(name)} now, so the hooks no longer look there."

    def uninstall(self, hook: str) -> str | None:
        """Remove a hook and describe what was done, or return ``None`` if the hook is not ours."""
        path = self.directory / hook
        kept, shown = path.with_name(hook + KEPT_SUFFIX), flatten(relpath(path))
        if not self.script(hook):
            return None
        try:
            if os.path.lexists(kept):
                os.replace(kept, path)
                return f"Put back the hook that was at {shown}."
            path.unlink()
        except OSError as error:
            raise UsageError(f"cannot remove {shown}: {error.strerror}") from None
        return f"Removed {shown}."

    def missing(self, hooks: Collection[str], root: Path) -> list[str]:
        """List those of these hooks that do not check a project, unless the user declined them."""
        project = f"./{git.repository_prefix(root)}"
        missing = [hook for hook in hooks if not self._checks(hook, project)]
        declined = self.declined() if missing else set()
        return [hook for hook in missing if hook not in declined]

    def were_installed(self, root: Path) -> bool:
        """Tell whether any hook was set up for a project, even where git no longer looks."""
        project = f"./{git.repository_prefix(root)}"
        if any(self._checks(hook, project) for hook in HOOKS):
            return True
        usual = (git.common_directory(self._top) or self._top) / "hooks"
        paths = (usual / hook for hook in HOOKS)
        scripts = (Script.read(_read(path)) for path in paths)
        return any(script and project in script.projects for script in scripts)

    def declined(self) -> set[str]:
        """Return the hooks that the user has chosen to go without."""
        return set(git.ask("git", self._top, "config", "--default=", "--get", _DECLINED).split())

    def decline(self, hooks: set[str]) -> None:
        """Record that the user goes without these hooks, and no others."""
        if hooks != self.declined():
            change = (_DECLINED, " ".join(sorted(hooks))) if hooks else ("--unset-all", _DECLINED)
            git.ask("git", self._top, "config", "--local", *change)

    def _checks(self, hook: str, project: str) -> bool:
        """Tell whether git's hook reaches us, by itself or through another runner."""
        path = self.directory / hook
        if not os.access(path, os.X_OK):
            return False
        candidates = [path]
        if b"hook-impl" in _read(path).data:  # pre-commit and prek run the hook that they replaced.
            candidates.append(path.with_name(f"{hook}.legacy"))
        if self.directory.name == "_":
            candidates.append(self.directory.parent / hook)
        for version in (_read(Path(realpath(candidate))) for candidate in candidates):
            script = Script.read(version)
            if project in script.projects if script else _CALLS_US.search(version.data):
                return True
        return False

    def _is_project(self, name: str, script: Script) -> bool:
        if name == "./" and not script.needs_config:
            return True
        return any(is_config(name + config, Disk(self._top)) for config in CONFIG_NAMES)

    def _is_tracked(self, path: Path) -> bool:
        """Tell whether git tracks another's hook, which ours may not replace: ours is local."""
        if not (path.is_relative_to(self._top) and os.path.lexists(path)) or self.script(path.name):
            return False
        return bool(git.ask("install", self._top, "ls-files", "--", f":(literal){slashed(path)}"))

    def _husky_directory(self) -> Path | None:
        """Find husky's scripts, if it owns the hooks or will after the next ``npm install``."""
        runners = (self.directory / "h", self.directory / "husky.sh")
        if self.directory.name == "_" and any(runner.exists() for runner in runners):
            return self.directory.parent
        if _SETS_UP_HUSKY.search(Disk(self._top).text_if_any("package.json")):
            return self._top / ".husky"
        return None

    def _require_calls(self, paths: list[Path], why: str, project: str, *, fix: bool) -> None:
        """Raise ``UsageError`` with the line that each of these scripts of the user's lacks."""
        lines = [
            f"  {flatten(relpath(path))}:  {_line_for(path.name, project, fix=fix)}"
            for path in paths
            if not _CALLS_US.search(_read(Path(realpath(path))).data)
        ]
        if lines:
            heading = f"{why}, so nothing was written. Add each line to its file:"
            raise UsageError("\n".join([heading, *lines]))

    def _refuse_if_shared(self, hooks: Collection[str], project: str, *, fix: bool) -> None:
        """Keep out of a directory in which git looks for the hooks of other repositories too."""
        shared = [value for value in git.user_settings(self._top, "core.hooksPath") if value]
        # A relative path names a directory in each repository, unless it leads out of it.
        is_shared = shared and (os.path.isabs(shared[-1]) or normpath(shared[-1]).startswith(".."))
        if not (is_shared and realpath(self._top / shared[-1]) == realpath(self.directory)):
            return
        local_hooks = shlex.quote(f"{slashed(git.common_directory(self._top) or self._top)}/hooks")
        lines = "".join(f"\n  {hook}:  {_line_for(hook, project, fix=fix)}" for hook in hooks)
        raise UsageError(
            f"core.hooksPath gives {flatten(str(self.directory))} to your other repositories too, "
            "so it was left alone. To use this one's own hooks in place of those, run "
            f"`git config core.hooksPath {flatten(local_hooks)}` and install again. Or have the "
            f"shared hooks run these lines here:{lines}"
        )


def _read(path: Path) -> Version:
    with contextlib.suppress(OSError):
        return read_version(path)
    return Version("other")


def _line_for(hook: str, project: str, *, fix: bool) -> str:
    """Return the line with which a user's own script does a hook's work."""
    line = f"defence {command_for(hook, fix=fix)}"
    if project == "./":
        return line
    if hook == "commit-msg":  # Git may name the file from the top of the repository.
        line = line.replace('"$1"', '"$(git rev-parse --git-path COMMIT_EDITMSG)"')
    return f"(cd {flatten(shlex.quote(project))} && {line})"


def _refuse_if_two_earlier(path: Path) -> None:
    existing, kept = _read(path), path.with_name(path.name + KEPT_SUFFIX)
    if existing.kind == "absent" or Script.read(existing):
        return
    if existing.kind == "other" or _read(kept) not in (ABSENT, existing):
        raise UsageError(
            f"{flatten(str(path))} is not ours, and {kept.name} beside it is an earlier "
            "hook that we kept. Remove one of the two"
        )


def _write(path: Path, script: Script) -> Iterator[str]:
    """Write a hook, keeping another's that is there, and yield what was done."""
    kept, token = path.with_name(path.name + KEPT_SUFFIX), os.urandom(4).hex()
    try:
        existing = read_version(path)
        if existing.kind != "absent" and not Script.read(existing):
            write_version(kept, existing, token)
        text = script.text(path.name, slashed(defence_program()), read_version(kept))
        write_version(path, Version("file", os.fsencode(text), 0o755), token)
    except OSError as error:
        raise UsageError(f"cannot write {flatten(str(path))}: {error.strerror}") from None
    events = {"pre-merge-commit": "merge", "commit-msg": "commit message", "pre-push": "push"}
    treatment = "fixed and checked" if script.fix and path.name != "pre-push" else "checked"
    event = events.get(path.name, "commit")
    yield f"Wrote {flatten(relpath(path))}. Each {event} is now {treatment}."
    if os.path.lexists(kept):
        yield f"The hook that was there runs first, from {flatten(relpath(kept))}."
