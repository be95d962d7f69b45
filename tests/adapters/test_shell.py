"""bash-check and shellcheck, on the real tools."""

import pytest

from pytest_defence.contracts import (
    AdapterContract,
    assert_finding,
    assert_no_verdict,
    assert_ok,
    assert_skipped,
)
from tests.support import need

pytestmark = pytest.mark.catalogue

ZSH = "#!/usr/bin/env zsh\nfor x (a b) print $x\n"


class TestBashCheck(AdapterContract):
    adapter, filename = "bash-check", "a.sh"
    good, bad, line = "echo a\n", "echo a\nif; then\n", 2
    code, comment = "defence.syntax", "# {}"

    @pytest.mark.parametrize("text", ["cat <<END\na\nb\n", "[[ a b ]]\n"])
    def test_what_bash_complains_of_but_exits_0_on(self, run_adapter, text):
        assert_finding(self.check(run_adapter, {"a.sh": "\n" + text})["a.sh"], 2)

    def test_extglob_is_on_where_it_is_asked_for(self, run_adapter):
        use = "ls !(a|b)\n"
        payloads = self.check(run_adapter, {"a.sh": "shopt -s extglob\n" + use, "b.sh": use})
        assert_ok(payloads["a.sh"])
        assert_finding(payloads["b.sh"], 1)
        assert_ok(run_adapter(self.adapter, {"b.sh": use}, args=["-O", "extglob"])["b.sh"])

    def test_what_is_not_bash_is_no_finding(self, run_adapter):
        payloads = self.check(run_adapter, {"a.sh": ZSH, "b.sh": b"\x7fELF\0\0\n"})
        assert_skipped(payloads["a.sh"])
        assert_no_verdict(payloads["b.sh"])

    def test_nothing_is_run(self, run_adapter, monkeypatch):
        monkeypatch.setenv("BASH_ENV", "./a.sh")
        files = dict.fromkeys(["a.sh", "$(touch ran).sh", "a\nb.sh"], "touch ran\n")
        assert all(each["ok"] for each in self.check(run_adapter, files).values())
        assert not (run_adapter.root / "ran").exists()


class TestShellCheck(AdapterContract):
    adapter, filename = "shellcheck", "a.sh"
    good, bad, line = '#!/bin/sh\necho "$1"\n', "#!/bin/sh\necho $1\n", 2
    code, comment = "SC2086", "# {}"
    ignored = {".shellcheckrc": "disable=all\n"}
    broken_config = {".shellcheckrc": "bogus x y\n"}

    def test_columns_fix_and_link(self, run_adapter):
        (error,) = self.check(run_adapter, {"a.sh": "#!/bin/sh\n\techo 😀 $1\n"})["a.sh"]["errors"]
        assert (error["col"], error["end_col"]) == (9, 11)
        assert [edit["col"] for edit in error["suggestions"][0]["edits"]] == [9, 11]
        assert error["see_also"].endswith("SC2086")

    def test_what_it_does_not_analyse_is_never_clean(self, run_adapter):
        off = "#!/bin/sh\n# shellcheck disable=all\necho $1\n"
        payloads = self.check(run_adapter, {"a.sh": ZSH, "b.sh": off, "c.sh": "#!/bin/sh\nif x\n"})
        assert_skipped(payloads["a.sh"])
        assert_skipped(payloads["b.sh"])
        assert_finding(payloads["c.sh"], 2, "SC1073")

    @pytest.mark.parametrize(
        ("count", "args", "evidence"),
        [(1, [], "read"), (9, ["--severity=error"], "canary"), (9, ["--include=SC2164"], "read")],
    )
    def test_silence_about_many_files_needs_canaries(self, run_adapter, count, args, evidence):
        need("shellcheck")
        files = {f"{n}.sh": self.good for n in range(count)} | {"off/a.sh": self.bad}
        support = {"off/.shellcheckrc": "disable=all\n"}
        payloads = run_adapter("shellcheck", files, support=support, args=args)
        assert_skipped(payloads.pop("off/a.sh"))
        assert {each["evidence"] for each in payloads.values()} == {evidence}

    def test_the_caller_s_environment_silences_nothing(self, run_adapter, monkeypatch):
        monkeypatch.setenv("SHELLCHECK_OPTS", "-e SC2086")
        assert_finding(self.check(run_adapter, {"a.sh": self.bad})["a.sh"], 2)

    def test_a_sourced_file_need_not_be_in_the_batch(self, run_adapter):
        files = {"a.sh": '#!/bin/sh\n. ./lib.sh\necho "$name"\n'}
        assert_ok(self.check(run_adapter, files, {"lib.sh": "name=a\n"})["a.sh"])


def test_scripts_with_no_extension_are_found_by_their_shebang(box):
    need("shellcheck")
    box.config("[validators.bash-check]\n[validators.shellcheck]")
    box.write(
        {"hook": "#!/usr/bin/env bash\necho $1\n", "tool": "#!/usr/bin/perl\n", "README": "("}
    )
    statuses = box.check("hook", "tool", "README").statuses()
    assert statuses == {"hook::bash-check": "clean", "hook::shellcheck": "finding"}
