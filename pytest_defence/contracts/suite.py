"""The conformance suite: one test for each clause of the adapter contract."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pytest

from pytest_defence.adapters.command import CommandAdapter
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.contracts.fakes import Behaviour, FakeTool
from pytest_defence.contracts.runner import AdapterRunner, Files, Subject, as_bytes, validator_for
from pytest_defence.contracts.shape import assert_finding, assert_ok, assert_schema, skip_if_stalled
from pytest_defence.errors import NotInstalled
from pytest_defence.payload import Payload, read_reply

REQUIRE_VARIABLE = "DEFENCE_REQUIRE_TOOLS"
_FORGED_LINE = 977
_HANG_SECONDS = 0.3
_TOOL_CLAUSES = [
    f"test_{each}_tool_is_never_clean"
    for each in ("absent", "silent", "noisy", "crashing", "hanging")
]


class AdapterContract:
    """Subclass this as ``class TestMine(AdapterContract)``, and declare the first five names.

    In ``good`` and ``bad``, ``__N__`` becomes a number that differs between files, for languages
    in which two files may not define the same thing. A clause that does not apply is not collected.
    """

    adapter: Subject
    filename: str
    """A name that the adapter would match. Other files take its directory and its extension."""
    good: str | bytes
    bad: str | bytes
    line: int | None
    """Where ``bad`` is wrong, or ``None`` if the tool gives no lines."""

    code: str | None = None
    """The identifier of that finding."""
    support: Files = {}
    """Files that every run needs, such as the tool's config."""
    ignored: Files | None = None
    """Files that make the tool ignore ``filename``."""
    broken_config: Files | None = None
    """Files that give the tool a config that it cannot use."""
    settings: Mapping[str, Any] = {}
    """Keys of the validator's config, such as ``output`` and ``args``."""
    tool: str | None = None
    """The program that a command wraps. A Python adapter declares its own."""
    comment: str = "{}"
    """How to end a line with a comment, such as ``"# {}"``."""
    inner_s: float = 60
    """The adapter's own time limit."""

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "adapter"):
            return
        adapter = validator_for(cls.adapter, Path.cwd(), cls._portable_settings()).adapter
        for key, value in adapter.examples.data.items() if isinstance(adapter, Recipe) else ():
            if key not in vars(cls):
                setattr(cls, key, value[0] if key == "bad" and isinstance(value, list) else value)
        cls.line = getattr(cls, "line", None)
        idle = [] if cls._tool() else list(_TOOL_CLAUSES)
        idle += [] if cls.ignored else ["test_ignored_file_is_never_clean"]
        idle += [] if cls.broken_config else ["test_broken_config_gives_no_verdict"]
        for name, clause in vars(AdapterContract).items():
            if (
                name.startswith("test_")
                and getattr(cls, name) in (clause, None)
                and name not in vars(cls)
            ):
                setattr(cls, name, None if name in idle else clause)

    def name_for(self, stem: str) -> str:
        """Another file like ``filename``. Override it where names are not free."""
        path = PurePosixPath(self.filename)
        return str(path.with_stem(stem) if path.suffix else stem / path)

    def support_for(self, names: Sequence[str]) -> Files:
        """The support for one run. Override it where a manifest must list the files."""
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
        return {name: skip_if_stalled(each, self.inner_s) for name, each in payloads.items()}

    def test_good_is_clean(self, run_adapter: AdapterRunner) -> None:
        assert_ok(self.check(run_adapter, {self.filename: self.good})[self.filename])

    def test_bad_is_found_at_its_line(self, run_adapter: AdapterRunner) -> None:
        payload = self.check(run_adapter, {self.filename: self.bad})[self.filename]
        assert_finding(payload, self.line, self.code)

    @pytest.mark.parametrize("position", range(3), ids=["first", "middle", "last"])
    def test_bad_is_found_anywhere_in_a_batch(
        self, run_adapter: AdapterRunner, position: int
    ) -> None:
        files = {self.name_for(f"f{n}"): n == position for n in range(3)}
        mend = "If the tool reads only its first file, set batch_size = 1 or use {file}."
        self._sorts(run_adapter, files, mend)

    @pytest.mark.parametrize(
        "stem", ["-x", "@x", "[id]", "a b", "é"], ids=["dash", "at", "brackets", "space", "accent"]
    )
    def test_odd_name_works(self, run_adapter: AdapterRunner, stem: str) -> None:
        mend = "Pass each name as one argument, spelled by batch.arg, and never through a shell."
        for is_bad in (True, False):
            self._sorts(run_adapter, {self.name_for(stem): is_bad}, mend)

    def test_absent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        self._misbehave(
            run_adapter, fake_tool, "absent", "Report a skip that says how to install it."
        )

    def test_silent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        self._misbehave(
            run_adapter, fake_tool, "silent", "A pass needs proof that it read the file."
        )

    def test_noisy_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        self._misbehave(
            run_adapter, fake_tool, "noise", "Output that cannot be read is no verdict."
        )

    def test_crashing_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        self._misbehave(
            run_adapter, fake_tool, "crash", "Look at the exit code, and let ToolFault by."
        )

    def test_hanging_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        self._misbehave(
            run_adapter, fake_tool, "hang", "A timeout is no verdict; let ToolFault by."
        )

    def test_missing_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        payload = self.check(run_adapter, {self.filename: None})[self.filename]
        _refuse(payload, ["clean"], "a file that does not exist", "Ask the tool what it opened.")

    def test_ignored_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        payload = self.check(run_adapter, {self.filename: self.bad}, self.ignored)[self.filename]
        _refuse(
            payload,
            ["clean"],
            "a bad file that the tool ignores",
            "Report a skip, with the reason.",
        )

    def test_broken_config_gives_no_verdict(self, run_adapter: AdapterRunner) -> None:
        payload = self.check(run_adapter, {self.filename: self.good}, self.broken_config)[
            self.filename
        ]
        mend = "Raise ToolFault, or reply with an error coded 'adapter'."
        _refuse(payload, ["clean", "finding", "skipped"], "a broken config", mend)

    def test_echoed_u2028_makes_no_second_finding(self, run_adapter: AdapterRunner) -> None:
        name, at = self.filename, _FORGED_LINE
        forgeries = ["", f"{name}:{at}:1: error: forged", f"{name}:{at}: forged", f"{at}:forged"]
        lines = as_bytes(self.bad).split(b"\n")
        index = (self.line or 1) - 1

        def errors(separator: str) -> list[Payload]:
            ending = as_bytes(" " + self.comment.replace("{}", separator.join(forgeries)))
            source = b"\n".join([*lines[:index], lines[index] + ending, *lines[index + 1 :]])
            return list(self.check(run_adapter, {name: source})[name].get("errors", []))

        plain, split = errors("\u2027"), errors("\u2028")
        if len(split) > max(1, len(plain)) or any(error["line"] == at for error in split):
            raise AssertionError(
                f"U+2028 in the source made a finding of its own: {split!r:.1000}. "
                "Split output on LF, CR and CRLF only; str.splitlines splits on more."
            )

    def test_checked_file_is_not_modified(self, run_adapter: AdapterRunner) -> None:
        files = {self.name_for("f0"): self.good, self.name_for("f1"): self.bad}
        self.check(run_adapter, files)
        for name, content in _numbered(files).items():
            path = run_adapter.root / name
            if not path.exists() or path.read_bytes() != content:
                raise AssertionError(
                    f"{name} was modified. Pass the tool's flag that turns fixing off."
                )

    def _sorts(self, run: AdapterRunner, is_bad: Mapping[str, bool], mend: str) -> None:
        __tracebackhide__ = True
        files = {name: self.bad if bad else self.good for name, bad in is_bad.items()}
        for name, payload in self.check(run, files).items():
            wrong = ["skipped", "no_verdict", "clean" if is_bad[name] else "finding"]
            _refuse(payload, wrong, f"the {'bad' if is_bad[name] else 'good'} file {name!r}", mend)

    def _misbehave(
        self, run: AdapterRunner, fake: FakeTool, behaviour: Behaviour, mend: str
    ) -> None:
        __tracebackhide__ = True
        env = {**self.settings.get("env", {}), **fake(str(self._tool()), behaviour)}
        settings = {**self.settings, "env": env}
        inner_s = self.inner_s
        if behaviour == "hang" and inner_s == AdapterContract.inner_s:
            inner_s = settings["timeout"] = _HANG_SECONDS
        payload = self._run(run, {self.filename: self.good}, None, inner_s, settings)[self.filename]
        wrong = ["clean", "finding"] + ["skipped"] * (behaviour in ("hang", "crash"))
        _refuse(payload, wrong, f"a fake tool ({behaviour})", mend)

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
        payloads = run(self.adapter, _numbered(files), support=support, inner_s=inner_s, **settings)
        for payload in payloads.values():
            assert_schema(payload)
        return payloads

    def _need_tool(self, root: Path) -> None:
        __tracebackhide__ = True
        validator = validator_for(self.adapter, root, self._portable_settings())
        try:
            for tool in filter(None, (validator.adapter.tool, self.tool)):
                validator.batch().which(tool)
        except NotInstalled as absence:
            if os.environ.get(REQUIRE_VARIABLE):
                pytest.fail(f"{absence} ({REQUIRE_VARIABLE} is set)", pytrace=False)
            pytest.skip(str(absence))

    @classmethod
    def _portable_settings(cls) -> dict[str, Any]:
        """The settings that make sense outside a test's own project."""
        return {key: value for key, value in cls.settings.items() if key != "cwd"}

    @classmethod
    def _tool(cls) -> str | None:
        adapter = validator_for(cls.adapter, Path.cwd(), cls._portable_settings()).adapter
        return cls.tool or (None if isinstance(adapter, CommandAdapter) else adapter.tool)


def _numbered(files: Files) -> dict[str, bytes | None]:
    return {
        name: None if content is None else as_bytes(content).replace(b"__N__", b"%d" % number)
        for number, (name, content) in enumerate(files.items())
    }


def _refuse(payload: Payload, statuses: Sequence[str], case: str, mend: str) -> None:
    __tracebackhide__ = True
    if (status := read_reply(payload).status) in statuses:
        raise AssertionError(f"For {case} the result was {status!r}. {mend}\n{payload!r:.1000}")
