"""Writes and removes our git hooks, and keeps any hook that was there before."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from pytest_defence.errors import UsageError
from pytest_defence.system import git, programs
from pytest_defence.system.files import Version, read_version
from pytest_defence.system.paths import abspath, normpath, realpath, relpath, slashed
from pytest_defence.system.writing import write_version
from pytest_defence.text import flatten

HOOKS = ("pre-commit", "pre-push")
_MARK = "# Written by `defence install`, and removed by `defence uninstall`."
_KEPT_SUFFIX = ".before-defence"
_SHELL = re.compile(rb"#!\s*((?:\S*/env\s+|\S*/)(?:ba|da|z)?sh(?:[ \t]+-\w+)?)[ \t]*\n")
_USES_ITS_NAME = re.compile(rb"(?m)basename|\$\{0##|^\s*(?:\.|source)\s.*\$\{?0")
_NEEDS_ITS_PATH = re.compile(rb'BASH_SOURCE|\$0"? +"?\$[@*]')  # It may start itself again.
_SCRIPT = """\
#!/bin/sh
{mark}
{start}
kept="$(dirname "$0")/{hook}{kept}"
# Where pre-commit has since taken this hook over, the kept one is its own.
if [ -x "$kept" ] && [ -z "$PRE_COMMIT_RUNNING_LEGACY" ]; then
  {feed}{earlier} "$@" || exit
fi
case ",$SKIP," in *,defence,*) exit 0 ;; esac

defence={program}
[ -x "$defence" ] || defence=$(command -v defence) || {{
  printf '%s\\n' {gone} >&2
  exit 1
}}
export DEFENCE_HOOK_SKIP="$SKIP"
status=0
for project in {projects}; do
  [ ! -d "$project" ] || (cd "$project" && {feed}"$defence" {command}) || status=1
done
exit $status
"""


def hook_path(hook: str) -> Path:
    return Path(normpath(git.git_path("a git hook needs a repository", Path.cwd(), "hooks") / hook))


def defence_program() -> Path:
    """Find the ``defence`` command, even if this process was started as a module."""
    program = Path(abspath(sys.argv[0]))
    if programs.name_of(program) == "defence":
        return program
    beside = programs.find("defence", os.pathsep.join(programs.interpreter_directories()))
    return Path(beside or Path(sys.executable).with_name("defence"))


def install(hook: str, project: Path, *, fix: bool) -> Path | None:
    """Write a hook, and return where the earlier hook is kept, if there is one."""
    path = hook_path(hook)
    _refuse_if_shared(path, hook, fix=fix)
    kept, token = path.with_name(hook + _KEPT_SUFFIX), os.urandom(4).hex()
    try:
        existing = read_version(path)
        if existing.kind != "absent" and not _is_ours(existing):
            _refuse_if_tracked(path, hook, fix=fix)
            if existing.kind == "other" or read_version(kept) not in (Version("absent"), existing):
                raise UsageError(
                    f"{flatten(str(path))} is not ours, and {kept.name} beside it is an earlier "
                    "hook that we kept. Remove one of the two"
                )
            write_version(kept, existing, token)
        projects = dict.fromkeys([*_projects(existing), f"./{git.repository_prefix(project)}"])
        script = _script(hook, read_version(kept), projects, fix=fix)
        write_version(path, Version("file", os.fsencode(script), 0o755), token)
    except OSError as error:
        raise UsageError(f"cannot write {flatten(str(path))}: {error.strerror}") from None
    return kept if os.path.lexists(kept) else None


def uninstall(hook: str) -> str | None:
    """Remove a hook and describe what was done, or return ``None`` if the hook is not ours."""
    path = hook_path(hook)
    kept, shown = path.with_name(hook + _KEPT_SUFFIX), flatten(relpath(path))
    try:
        if not _is_ours(read_version(path)):
            return None
        if os.path.lexists(kept):
            os.replace(kept, path)
            return f"Put back the hook that was at {shown}."
        path.unlink()
    except OSError as error:
        raise UsageError(f"cannot remove {shown}: {error.strerror}") from None
    return f"Removed {shown}."


def _is_ours(version: Version) -> bool:
    return version.kind == "file" and _MARK.encode() in version.data


def _projects(hook: Version) -> list[str]:
    """List the projects that an earlier install has put in a hook."""
    listed = re.search(rb"(?s)\nfor project in (.*); do\n", hook.data) if _is_ours(hook) else None
    return shlex.split(os.fsdecode(listed[1])) if listed else []


def _refuse_if_shared(path: Path, hook: str, *, fix: bool) -> None:
    """Keep out of a directory in which git looks for the hooks of other repositories too."""
    top = git.top_level("install", Path.cwd())
    shared = [value for value in git.user_settings(top, "core.hooksPath") if value]
    # A relative path names a directory in each repository, unless it leads out of it.
    is_shared = shared and (os.path.isabs(shared[-1]) or normpath(shared[-1]).startswith(".."))
    if is_shared and realpath(top / shared[-1]) == realpath(path.parent):
        local_hooks = shlex.quote(f"{slashed(git.common_directory(top) or top)}/hooks")
        raise UsageError(
            f"core.hooksPath gives {flatten(str(path.parent))} to your other repositories too, "
            "so it was left alone. To use this one's own hooks in place of those, run "
            f"`git config core.hooksPath {flatten(local_hooks)}` and install again. Or have the "
            f"shared {hook} hook run this here: defence {_command(hook, fix=fix)}"
        )


def _refuse_if_tracked(path: Path, hook: str, *, fix: bool) -> None:
    """Refuse to replace a tracked hook, since ours names a path of this machine."""
    top = git.top_level("install", Path.cwd())
    if not path.is_relative_to(top):
        return
    if git.ask("install", top, "ls-files", "--", f":(literal){slashed(path)}"):
        raise UsageError(
            f"{flatten(relpath(path))} is tracked, so it was left alone. "
            f"Add this line to it: defence {_command(hook, fix=fix)}"
        )


def _command(hook: str, *, fix: bool) -> str:
    if hook == "pre-push":
        return 'pushed -- "$1"'
    return "fix --staged" if fix else "check --staged"


def _script(hook: str, kept: Version, projects: Iterable[str], *, fix: bool) -> str:
    program = slashed(defence_program())
    gone = (
        f"{hook}: nothing was checked, since defence is neither at {program} nor on PATH. "
        "Run `defence install` again, or pass --no-verify to git."
    )
    is_push = hook == "pre-push"
    return _SCRIPT.format(
        mark=_MARK,
        hook=hook,
        kept=_KEPT_SUFFIX,
        start="refs=$(cat)\n" if is_push else "",
        feed="""printf '%s' "${refs:+$refs\n}" | """ if is_push else "",
        earlier=_call_of_kept_hook(kept),
        program=shlex.quote(program),
        gone=shlex.quote(gone),
        projects=shlex.join(projects),
        command=_command(hook, fix=fix),
    )


def _call_of_kept_hook(kept: Version) -> str:
    """Return the shell code that runs the kept hook.

    A script may find its work by its own name, as husky's do, so it is run under the old name.
    """
    shell = _SHELL.match(kept.data) if kept.kind == "file" else None
    if not (shell and _USES_ITS_NAME.search(kept.data)) or _NEEDS_ITS_PATH.search(kept.data):
        return '"$kept"'
    return f"""kept="$kept" {os.fsdecode(shell[1])} -c '. "$kept"' "$0\""""
