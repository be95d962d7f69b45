"""The layout for a person at a terminal: findings by file, and what to run next."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_defence.engine.run import Run
from pytest_defence.model import Clean, Diagnostic, Finding, Result
from pytest_defence.reports import text
from pytest_defence.reports.text import MAX_SHOWN, Paint
from pytest_defence.text import flatten, plural, split_lines

_FILES_WITH_ONE_MESSAGE = 10
_FILES_WITH_ONE_IDENTIFIER = 50
"""Past these, it is one cause, and is said once."""
_FILES_WITH_SOURCE = 20
_LONGEST_SELECTION = 60
_DIFF_STYLES = {"+": "green", "-": "red"}


class _Said(NamedTuple):
    diagnostic: Diagnostic
    result: Result

    @property
    def file(self) -> str:
        return self.diagnostic.file or self.result.pair.path

    @property
    def kind(self) -> tuple[str, ...]:
        said, result = self
        return result.pair.validator, result.verdict.status, said.code or "", said.severity

    @property
    def words(self) -> tuple[str, ...]:
        return *self.kind, self.diagnostic.msg


def findings(run: Run, paint: Paint) -> Iterator[list[str]]:
    """A block for each file, and then one for each thing that was said of many."""
    results = [r for r in run.having("clean", "finding") if r.verdict.status == "finding" or _of(r)]
    everything = [said for result in results for said in _of(result)]
    common = _widespread(everything, lambda said: said.kind, _FILES_WITH_ONE_IDENTIFIER)
    rest = (said for said in everything if said.kind not in common)
    common |= _widespread(rest, lambda said: said.words, _FILES_WITH_ONE_MESSAGE)
    by_file: dict[str, list[_Said]] = {}
    for result in results:
        own = [said for said in _of(result) if common.keys().isdisjoint((said.kind, said.words))]
        unlisted = result.verdict.unlisted if isinstance(result.verdict, Finding) else 0
        kept = own[:MAX_SHOWN]
        if hidden := len(own) - len(kept) + unlisted:
            kept.append(_Said(Diagnostic(f"and {hidden:,} more, which are not shown"), result))
        for said in kept:
            by_file.setdefault(said.file, []).append(said)
    documented: set[str] = set()
    in_full = len(by_file) <= _FILES_WITH_SOURCE
    for file, group in by_file.items():
        yield [paint(run.shown(file), "bold"), *_file(group, run, paint, documented, in_full)]
    for group in sorted(common.values(), key=len):
        yield list(_common(group, run, paint, documented))
    if common or not in_full:
        yield [paint("Name a file to see each of its findings with the source.", "dim")]


def _widespread(
    everything: Iterable[_Said], key: Callable[[_Said], tuple[str, ...]], files: int
) -> dict[tuple[str, ...], list[_Said]]:
    alike: dict[tuple[str, ...], list[_Said]] = {}
    for said in everything:
        alike.setdefault(key(said), []).append(said)
    return {k: group for k, group in alike.items() if len({each.file for each in group}) > files}


def _of(result: Result) -> list[_Said]:
    verdict = result.verdict
    said = verdict.diagnostics if isinstance(verdict, Clean | Finding) else ()
    return [_Said(each, result) for each in said]


def _file(
    group: list[_Said], run: Run, paint: Paint, documented: set[str], in_full: bool
) -> Iterator[str]:
    """In the order of the file's lines, whichever validator spoke."""
    group.sort(key=lambda said: (said.diagnostic.line or 2**31, said.diagnostic.col or 0))
    places = [text.place(said.diagnostic, "") for said in group]
    width = max(map(len, places))
    indent = " " * (width + 4 if width else 4)
    last = {said.result.pair: said for said in group}
    for place, said in zip(places, group, strict=True):
        yield f"  {paint(place.rjust(width), 'dim') + '  ' if width else ''}{_message(said, paint)}"
        if not in_full:
            continue
        verdict, (diagnostic, result) = said.result.verdict, said
        diff = verdict.diff if isinstance(verdict, Finding) and last[result.pair] is said else None
        if diff:
            below = [_changed(flatten(line), paint) for line in split_lines(diff)]
        else:
            below = [_quoted(flatten(line), paint) for line in diagnostic.source_context]
        below += [f"{paint('help:', 'cyan')} {each}" for each in text.advice(diagnostic)]
        yield from (indent + line for line in (*below, *_docs(said, run, paint, documented)))


def _quoted(line: str, paint: Paint) -> str:
    if carets := re.fullmatch(r"( +\| +)(\^+)", line):
        return paint(carets[1], "dim") + paint(carets[2], "red")
    return paint(line, "dim")


def _changed(line: str, paint: Paint) -> str:
    return paint(line, _DIFF_STYLES.get(line[:1], "dim"))


def _common(group: Sequence[_Said], run: Run, paint: Paint, documented: set[str]) -> Iterator[str]:
    firsts: dict[str, Diagnostic] = {}
    for said in group:
        firsts.setdefault(said.file, said.diagnostic)
    places = (text.place(said, run.shown(file)) for file, said in firsts.items())
    extent = plural(len(firsts), "file")
    extent = f"{len(group):,} times in {extent}" if len(group) > len(firsts) else extent
    varied = ", such as" if len({said.diagnostic.msg for said in group}) > 1 else ""
    yield f"{paint(extent, 'bold')}{varied}: {_message(group[0], paint)}"
    yield f"    {text.a_few(places, len(firsts))}"
    yield from (f"    {line}" for line in _docs(group[0], run, paint, documented))


def _message(said: _Said, paint: Paint) -> str:
    name = said.result.pair.validator
    by = paint(f"  [{name}]", "dim") if said.diagnostic.code not in (None, name) else ""
    return text.message(said.diagnostic, name, paint) + by


def _docs(said: _Said, run: Run, paint: Paint, documented: set[str]) -> Iterator[str]:
    """Once for each identifier."""
    pair = said.result.pair
    route = text.route_to_docs(said.diagnostic, pair.validator, run.plan.validator(pair))
    if route and route not in documented:
        documented.add(route)
        yield paint(f"docs: {route}", "dim")


def next_step(run: Run, selection: Sequence[str] | None) -> tuple[str, str] | None:
    """Choose the command that helps most, and say why.

    ``selection`` is the words that chose the pairs, if ``defence fix`` could be given the same.
    """
    gaps = run.gaps()
    if any(gap.kind != "left_out" and gap.reason.endswith("defence sync") for gap in gaps):
        return "defence sync", "installs the tools that are missing"
    if selection is not None and run.fixes is None and any(run.fixable):
        words = flatten(shlex.join(selection))
        if len(words) > _LONGEST_SELECTION:
            return "defence fix ...", "with the same arguments, it makes the safe fixes"
        return f"defence fix {words}".rstrip(), "makes the safe fixes"
    if run.unexcused:
        return "defence doctor", "shows what each validator runs, and tests it"
    if faulty := run.having("finding"):
        return _towards_a_mend(run, faulty, selection)
    if run.plan.unmatched and run.plan.full:
        return "defence list --unmatched", "names the files that nothing guards"
    return None


def _towards_a_mend(
    run: Run, faulty: Sequence[Result], selection: Sequence[str] | None
) -> tuple[str, str] | None:
    commands = Counter(
        text.explain_command(said.diagnostic.code, r.pair.validator, run.plan.validator(r.pair))
        for r in faulty
        for said in _of(r)
    )
    del commands[""]
    for command, count in commands.most_common(1):
        return command, f"says how to mend {plural(count, 'finding')}"
    if selection is None:
        return None
    path, name = faulty[0].pair
    staged = [word for word in selection if word == "--staged"]
    words = ["defence", "check", *staged, text.argument(run.shown(path), name)]
    return shlex.join(words), "once you have mended it"
