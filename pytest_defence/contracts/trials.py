"""Makes the runs behind the clauses, which share them because starting a tool is costly."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeVar

import pytest

from pytest_defence.contracts.runner import (
    AdapterRunner,
    Files,
    Fixing,
    Subject,
    as_bytes,
    changed_among,
    validator_for,
)
from pytest_defence.contracts.shape import assert_finding, assert_schema, skip_if_stalled
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled
from pytest_defence.payload import Payload, read_reply

REQUIRE_VARIABLE = "DEFENCE_REQUIRE_TOOLS"
ODD_STEMS = ("-x", "@x", "[id]", "a b", "é")
LONG = 24
"""More files, or findings, than a tool that cuts its work short is likely to allow."""
Roles: TypeAlias = Mapping[str, bool]
"""The files of a batch, in order, and whether each is the bad example."""
_T = TypeVar("_T")


class Declarations:
    """What a contract says about its adapter."""

    adapter: Subject
    filename: str
    """A name that the adapter would match. Other files take its directory and its extension."""
    good: str | bytes
    bad: str | bytes
    line: int | None = None
    """Where ``bad`` is wrong, or ``None`` if the tool gives no lines."""

    col: int | None = None
    """The column of that finding."""
    code: str | None = None
    """The identifier of that finding."""
    findings: int | None = None
    """How many findings ``bad`` has in all."""
    fixed: str | bytes | None = None
    """What ``Adapter.fix`` makes of ``bad``."""
    broken: str | bytes | None = None
    """Text that does not parse."""
    support: Files = {}
    """Files that every run needs, such as the tool's config."""
    ignored: Files | None = None
    """Files that make the tool ignore ``filename``."""
    broken_config: Files | None = None
    """Files that give the tool a config that it cannot use."""
    relaxed: Files | None = None
    """Files that give the tool a config under which ``bad`` is no finding."""
    breaks_good: Files | None = None
    """Changes to other files, such as a module that it imports, after which ``good`` is wrong."""
    bad_marker: Files | None = None
    """A marker file that the tool can use, but reports a finding in."""
    harmless: Mapping[str, str] = {}
    """Globs for paths that the tool looks at, each with the reason why no verdict depends on it."""
    bare: str | Sequence[str] = ()
    """The command by which the tool's users check a whole project, or several such commands."""
    bare_failure: str | None = None
    """A pattern for its output, whose first group is a file that failed."""
    layouts: Sequence[Files] = ()
    """Projects to run it on, each with configs, and a bad file wherever those may matter."""
    settings: Mapping[str, Any] = {}
    """Keys of the validator's config, such as ``output`` and ``args``."""
    tool: str | None = None
    """The program that a command wraps. A Python adapter declares its own."""
    comment: str = "{}"
    """How to end a line with a comment, such as ``"# {}"``."""
    inner_s: float = 60
    """The adapter's own time limit."""

    _keeps_its_name = False

    def name_for(self, stem: str) -> str:
        """Return another name like ``filename``. Override this where names are not free."""
        path = PurePosixPath(self.filename)
        if path.suffix and not self._keeps_its_name:
            return str(path.with_stem(stem))
        return str(stem / path)

    def support_for(self, names: Sequence[str]) -> Files:
        """Return the support for one run. Override this where a manifest must list the files."""
        return self.support

    def check(
        self, run: AdapterRunner, files: Files, more: Files | None = None
    ) -> dict[str, Payload]:
        """Run the real tool, with ``more`` on top of the support. Use it in tests of your own.

        A missing tool skips the test, unless ``DEFENCE_REQUIRE_TOOLS`` is set.
        """
        __tracebackhide__ = True
        self._need_tool(run.root)
        payloads = self._run(run, files, more, self.inner_s, self.settings)
        return {name: skip_if_stalled(payload, self.inner_s) for name, payload in payloads.items()}

    def _run(
        self,
        run: AdapterRunner,
        files: Files,
        more: Files | None,
        inner_s: float,
        settings: Mapping[str, Any],
    ) -> dict[str, Payload]:
        __tracebackhide__ = True
        support = {**self.support_for(list(files)), **(more or {})}
        payloads = run(self.adapter, numbered(files), support=support, inner_s=inner_s, **settings)
        for payload in payloads.values():
            assert_schema(payload)
        return payloads

    def _need_tool(self, root: Path) -> None:
        __tracebackhide__ = True
        validator = self._validator(root)
        try:
            for tool in filter(None, (validator.adapter.tool, self.tool)):
                validator.batch().which(tool)
        except NotInstalled as absence:
            stop_for_lack_of(str(absence))

    @classmethod
    def _validator(cls, root: Path) -> Validator:
        """Build the validator, with only the settings that make sense outside a test's project."""
        portable = {key: value for key, value in cls.settings.items() if key != "cwd"}
        return validator_for(cls.adapter, root, portable)


class Trial(NamedTuple):
    """The outcome of checking some files."""

    payloads: Mapping[str, Payload]
    printed: Sequence[str] = ()
    """The tool's own output, for each time that it ran."""
    modified: Sequence[str] = ()
    created: Sequence[str] = ()
    """The files that are new, in the project or in its sandbox."""

    @property
    def only(self) -> Payload:
        (payload,) = self.payloads.values()
        return payload

    def mentions(self, words: str | None) -> int:
        """Count how often the tool itself printed these words, in the run where it did so most."""
        if not words:
            return 0
        return max((output.count(words) for output in self.printed), default=0)


class Trials:
    """One contract's runs. Each is made once for as long as ``known`` lives."""

    def __init__(self, contract: Declarations, run: AdapterRunner, known: dict[str, Any]) -> None:
        self._contract, self._run, self._known = contract, run, known
        self.validator = contract._validator(run.root)
        self.good, self.bad = as_bytes(contract.good), as_bytes(contract.bad)

    def check(self, files: Files, more: Files | None = None, *, canaries: bool = True) -> Trial:
        __tracebackhide__ = True
        run = self._run if canaries else self._run.without_canaries()

        def trial() -> Trial:
            payloads = self._contract.check(run, files, more)
            modified = [*changed_among(numbered(files), run.root), *run.written]
            return Trial(payloads, run.printed, modified, run.created)

        return self.once(trial, files, more, canaries)

    def alone(self, text: bytes, more: Files | None = None, *, canaries: bool = True) -> Trial:
        """Check one text, as ``filename``."""
        __tracebackhide__ = True
        return self.check({self._contract.filename: text}, more or None, canaries=canaries)

    def check_texts(self, texts: Sequence[bytes]) -> list[Payload]:
        """Check several texts in one batch, for their findings only."""
        __tracebackhide__ = True
        names = [self._contract.name_for(f"f{n}") for n in range(len(texts))]
        if len(set(names)) < len(names) or self.validator.program_scoped:
            return [self.alone(text, canaries=False).only for text in texts]
        files = dict(zip(names, texts, strict=True))
        return [self.check(files, canaries=False).payloads[name] for name in names]

    def fix(self, files: Files) -> Fixing:
        __tracebackhide__ = True
        contract = self._contract

        def fixing() -> Fixing:
            contract._need_tool(self._run.root)
            keys: dict[str, Any] = {
                "support": contract.support_for(list(files)),
                "inner_s": contract.inner_s,
            }
            return self._run.fix(contract.adapter, numbered(files), **keys, **contract.settings)

        return self.once(fixing, "fix", files)

    def fault(self) -> Payload | None:
        """Return the error in ``bad`` that the contract describes."""
        __tracebackhide__ = True
        payload = self.alone(self.bad).only
        assert_finding(payload)
        return next(filter(self.is_fault, payload["errors"]), None)

    def is_fault(self, error: Payload) -> bool:
        contract = self._contract
        return contract.line in (None, error["line"]) and contract.code in (None, error["code"])

    def fixed_bad(self) -> bytes | None:
        """Return ``bad`` as the adapter fixes it, or ``None`` if it makes no patch."""
        __tracebackhide__ = True
        name = self._contract.filename
        patch = self.fix({name: self.bad}).patches.get(name)
        return patch.data if patch else None

    def judge(
        self,
        roles: Roles,
        verify: Callable[[Trial, Roles], None],
        *,
        mostly_bad: bool,
        canaries: bool = True,
    ) -> None:
        """Call ``verify`` on the shared batch, and if that fails, on a run of ``roles`` alone.

        So a fault that another clause looks for, or a name that it tries, cannot fail this one.
        ``mostly_bad`` chooses between the two shared batches.
        """
        __tracebackhide__ = True
        shared = self._shared(mostly_bad)
        agreed = {name: bad for name, bad in roles.items() if shared.get(name) == bad}
        if agreed and roles.keys() <= shared.keys():
            with contextlib.suppress(AssertionError):
                trial = self.once(lambda: self._batch_or_empty(shared), "shared", mostly_bad)
                if trial.payloads:
                    return verify(trial, agreed)
        return verify(self._batch(roles, canaries=canaries), roles)

    def twins(self, first_is_bad: bool) -> Roles:
        """Return two files with one base name. Only the first is sure to be one the tool takes."""
        path = PurePosixPath(self._contract.name_for("f3"))
        return {str(path): first_is_bad, str(path.parent / "twin" / path.name): not first_is_bad}

    def long(self, mostly_bad: bool) -> Roles:
        """Return many files of one kind, followed by one of the other."""
        size = self.validator.adapter.batch_size or LONG
        bisects = mostly_bad and self.validator.settings.output == "exit-code"
        more = () if size < LONG or bisects else range(10, 8 + LONG)
        names = [self._contract.name_for(f"f{n}") for n in (0, 1, *more, 2)]
        return {**dict.fromkeys(names, mostly_bad), names[-1]: not mostly_bad}

    def _shared(self, mostly_bad: bool) -> Roles:
        *most, (last, other) = self.long(mostly_bad).items()
        odd = {self._contract.name_for(stem): mostly_bad for stem in ODD_STEMS}
        # A program may refuse two modules of one name.
        twins = {} if self.validator.program_scoped else self.twins(mostly_bad)
        return {**dict(most), **odd, **twins, last: other}

    def _batch(self, roles: Roles, *, canaries: bool = True) -> Trial:
        __tracebackhide__ = True
        files = {name: self.bad if bad else self.good for name, bad in roles.items()}
        return self.check(files, canaries=canaries)

    def _batch_or_empty(self, roles: Roles) -> Trial:
        with contextlib.suppress(AssertionError, pytest.fail.Exception, pytest.skip.Exception):
            return self._batch(roles)
        return Trial({})

    def once(self, work: Callable[[], _T], *about: object) -> _T:
        """Do some work, or return the remembered result of the work that ``about`` identifies."""
        __tracebackhide__ = True
        if (key := repr(about)) not in self._known:
            self._known[key] = work()
        answer: _T = self._known[key]
        return answer


def stop_for_lack_of(absence: str) -> NoReturn:
    """Skip the test for a missing tool, or fail it where tools are required."""
    __tracebackhide__ = True
    if os.environ.get(REQUIRE_VARIABLE):
        pytest.fail(f"{absence} ({REQUIRE_VARIABLE} is set)", pytrace=False)
    pytest.skip(absence)


def numbered(files: Files) -> dict[str, bytes | None]:
    return {
        name: None if content is None else with_number(content, number)
        for number, (name, content) in enumerate(files.items())
    }


def with_number(content: str | bytes, number: int = 0) -> bytes:
    return as_bytes(content).replace(b"__N__", b"%d" % number)


def status(payload: Payload) -> str:
    return read_reply(payload).status


def errors(payload: Payload) -> list[Payload]:
    """Return the errors that the tool reported in the file itself."""
    if status(payload) == "no_verdict":
        return []
    listed = payload.get("errors", [])
    return [error for error in listed if error.get("file") in (None, payload["file"])]


def refuse(payload: Payload, statuses: Sequence[str], case: str, advice: str) -> None:
    """Fail with ``advice`` if the payload has one of these statuses."""
    __tracebackhide__ = True
    if (got := status(payload)) in statuses:
        raise AssertionError(f"For {case} the result was {got!r}. {advice}\n{payload!r:.1000}")


def same_errors(error: Payload, payload: Payload) -> list[Payload]:
    """Return the payload's errors with the same code and message as ``error``, on any line."""
    wanted = error["code"], error["msg"]
    return [other for other in errors(payload) if (other["code"], other["msg"]) == wanted]


def status_and_places(payload: Payload) -> object:
    return status(payload), [(error["line"], error["code"]) for error in errors(payload)]
