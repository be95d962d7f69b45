"""``bash -n``: shell scripts are parsed, and never run."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import CLEAN, problem
from pytest_defence.errors import ToolFault
from pytest_defence.model import NoVerdict, Skipped, Verdict

# bash -n reads one file and is silent on success, so a loop reports how each run ended.
_LOOP = r"""
options=("${@:2:$1}")
shift "$(($1 + 1))"
while [ $# -gt 0 ]; do
  "$BASH" "$1" extglob "${options[@]}" -n "$2" 2>&1
  printf '\0%s\0' $?
  shift 2
done
"""
# No start-up file may run, no inherited option may change the grammar, and no word be translated.
_ENVIRONMENT = {
    **dict.fromkeys(("BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "POSIXLY_CORRECT", "LANGUAGE")),
    "LC_ALL": "C",
}
_OTHER_SHELL = re.compile(r"#!.*[/ ](zsh|m?ksh|fish|t?csh)[\d.]*(?:\s|$)")


class BashCheck(Adapter):
    name = "bash-check"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        skipped, words = {}, []
        for file in batch.files:
            text = batch.text(file)
            if other := _OTHER_SHELL.match(text):
                skipped[file] = Skipped(f"it is a {other[1]} script", disguised=True)
            else:  # A shopt command is never run, so it cannot turn the option on.
                words += ["-O" if "extglob" in text else "+O", batch.arg(file)]
        files, args = [file for file in batch.files if file not in skipped], batch.settings.args
        done = batch.run(
            "-c", _LOOP, "bash", str(len(args)), *args, *words, ok=(0,), env=_ENVIRONMENT
        )
        endings = re.findall(r"([^\0]*)\0(\d+)\0", done.stdout)
        if len(endings) != len(files):
            raise ToolFault(f"bash did not answer for each file. It {done.describe()}")
        return skipped | {
            file: _verdict(batch.arg(file), output, int(code))
            for file, (output, code) in zip(files, endings, strict=True)
        }


def _verdict(name: str, output: str, code: int) -> Verdict:
    """Judge one run. Any message counts, as bash exits 0 on a broken ``[[`` or here-document."""
    if not output and code == 0:
        return CLEAN
    error = re.search(rf"(?m)^{re.escape(name)}: line (\d+): (?:warning: )?(.*)", output)
    if not error or code > 2:
        return NoVerdict(f"bash exited {code}: {output}")
    # A message must not change when lines move.
    if opened := re.fullmatch(r"(here-document) at line (\d+)(.*)", error[2]):
        return problem(opened[1] + opened[3], int(opened[2]))
    return problem(re.sub(r" on line \d+$", "", error[2]), int(error[1]))
