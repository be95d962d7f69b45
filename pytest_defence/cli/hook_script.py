"""Composes the shell script of a git hook, and reads back one that any release wrote."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from pytest_defence.system.files import Version

KEPT_SUFFIX = ".before-defence"
_MARK = "# Written by `defence install`, and removed by `defence uninstall`."
_WITHOUT_CONFIG = "export DEFENCE_HOOK_CONFIG=optional"
_SHELL = re.compile(rb"#!\s*((?:\S*/env\s+|\S*/)(?:ba|da|z)?sh(?:[ \t]+-\w+)?)[ \t]*\n")
_USES_ITS_NAME = re.compile(rb"(?m)basename|\$\{0##|^\s*(?:\.|source)\s.*\$\{?0")
_NEEDS_ITS_PATH = re.compile(rb'BASH_SOURCE|\$0"? +"?\$[@*]')  # It may start itself again.
# A commit's hook uses only the shell's built-ins, since every process adds to the wait.
_SCRIPT = """\
#!/bin/sh
{mark}
{read_input}
kept="${{0%{hook}*}}{hook}{kept}"
# Where pre-commit or prek has since taken this hook over, the kept one is its own.
if [ -x "$kept" ] && [ -z "$PRE_COMMIT_RUNNING_LEGACY$PREK_RUNNING_LEGACY" ]; then
  {feed}{earlier} "$@" || exit
fi
case ",$SKIP," in *,defence,*) exit 0 ;; esac

defence={program}
[ -x "$defence" ] || defence=$(command -v defence) || {{
  printf '%s\\n' {gone} >&2
  exit 1
}}
export DEFENCE_HOOK_SKIP="$SKIP"
{config}
# Git's relative paths start here, and a project may be further down.
if [ -n "$GIT_DIR" ] && {{ [ -n "$GIT_WORK_TREE" ] || [ ! -e .git ]; }}; then
  case $GIT_DIR in /* | ?:*) ;; *) GIT_DIR=$PWD/$GIT_DIR ;; esac
  export GIT_WORK_TREE="$PWD"
fi
{locate_message}
check() {{
  cd "$project" 2>/dev/null || {{
    printf '%s\\n' "{hook}: nothing was checked, since the project $project is not here." \\
      'If it has moved, run `defence install` there. SKIP=defence lets this one through.' >&2
    exit 1
  }}
  {feed}exec "$defence" {command}
}}
status=0
for project in {projects}; do
  {check} || status=1
done
exit $status
"""
_LOCATE_MESSAGE = 'case $1 in /* | ?:*) ;; *) set -- "$PWD/$1" ;; esac\n'


class Script(NamedTuple):
    """What one hook of ours is to do."""

    projects: Sequence[str]
    """The directories to check, from the top of the repository, such as ``./`` or ``./api/``."""
    fix: bool
    needs_config: bool
    """Whether the top directory must have a config. Any other project is known by its config."""

    @classmethod
    def read(cls, hook: Version) -> Script | None:
        """Return what a hook does, or ``None`` if we did not write it."""
        if hook.kind != "file" or _MARK.encode() not in hook.data:
            return None
        text = os.fsdecode(hook.data)
        listed = re.search(r"(?s)\nfor project in (.*); do\n", text)
        projects = shlex.split(listed[1]) if listed else []
        return cls(projects, '"$defence" fix ' in text, _WITHOUT_CONFIG not in text)

    def text(self, hook: str, program: str, kept: Version) -> str:
        """Return the script, which runs the ``kept`` hook first and then ``program``."""
        gone = (
            f"{hook}: nothing was checked, since defence is neither at {program} nor on PATH. "
            "Run `defence install` again, or pass --no-verify to git."
        )
        is_push = hook == "pre-push"
        return _SCRIPT.format(
            mark=_MARK,
            hook=hook,
            kept=KEPT_SUFFIX,
            read_input="refs=$(cat)\n" if is_push else "",
            feed="""printf '%s' "${refs:+$refs\n}" | """ if is_push else "",
            earlier=_call_of_kept_hook(kept),
            program=shlex.quote(program),
            gone=shlex.quote(gone),
            config="export DEFENCE_HOOK_CONFIG=required" if self.needs_config else _WITHOUT_CONFIG,
            locate_message=_LOCATE_MESSAGE if hook == "commit-msg" else "",
            command=command_for(hook, fix=self.fix),
            projects=shlex.join(self.projects),
            check='check "$@"' if len(self.projects) == 1 else '(check "$@")',
        )


def command_for(hook: str, *, fix: bool) -> str:
    """Return the arguments of ``defence`` that do a hook's work, as shell code."""
    if hook == "pre-push":
        return 'pushed -- "$1"'
    verb = "fix" if fix else "check"
    return f'{verb} --message "$1"' if hook == "commit-msg" else f"{verb} --staged"


def _call_of_kept_hook(kept: Version) -> str:
    """Return the shell code that runs the kept hook.

    A script may find its work by its own name, as husky's do, so it is run under the old name.
    """
    shell = _SHELL.match(kept.data) if kept.kind == "file" else None
    if not (shell and _USES_ITS_NAME.search(kept.data)) or _NEEDS_ITS_PATH.search(kept.data):
        return '"$kept"'
    return f"""kept="$kept" {os.fsdecode(shell[1])} -c '. "$kept"' "$0\""""
