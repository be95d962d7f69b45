"""ruby -c, xmllint, terraform, git, awk and a release script, on the real tools."""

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


def test_ruby_runs_nothing_and_a_foreign_shebang_is_no_finding(run_adapter):
    need("ruby")
    got = run_adapter("ruby-check", {"a.rb": "BEGIN { exit 3 }\n", "b.rb": "#!/bin/sh\nls\n"})
    assert_ok(got["a.rb"])
    assert_skipped(got["b.rb"])


def test_ruby_s_warnings_pass(run_adapter):
    need("ruby")
    got = run_adapter("ruby-check", {"a.rb": "\na = 1\n", "b.rb": "a = 1\nb = = 2\n"}, args=["-w"])
    assert_ok(got["a.rb"])
    assert [(each["line"], each["severity"]) for each in got["a.rb"]["errors"]] == [(2, "warning")]
    assert_finding(got["b.rb"], 2, "defence.syntax")


@pytest.mark.parametrize(
    "stderr",
    [
        "./a.rb: ./a.rb:2: unexpected '=' (SyntaxError)\n",
        "ruby: ./a.rb:1: syntax error found (SyntaxError)\n"
        "  1 | a = 1\n> 2 | b = = 2\n    |     ^ unexpected '='\n",
    ],
)
def test_ruby_s_newer_formats(run_adapter, fake_tool, stderr):
    env = fake_tool.replying("ruby", "", stderr, 1)
    errors = run_adapter("ruby-check", {"a.rb": "a = 1\nb = = 2\n"}, env=env)["a.rb"]["errors"]
    assert [(each["line"], each["msg"]) for each in errors] == [(2, "unexpected '='")]


def test_xmllint_finds_what_its_exit_code_hides(run_adapter):
    need("xmllint")
    files = {
        "prefix.xml": "<a><x:b/></a>",
        "p%41.xml": None,
        "pA.xml": "<a/>\n",
        "q%41.xml": "<a>\n</b>\n",
        "page.xml": '<!DOCTYPE a SYSTEM "a.dtd"><a>&nbsp;</a>',
        "entity.xml": "<a>&nbsp;</a>",
        "deep.xml": "<a>" * 300 + "</a>" * 300,
        "empty.xml": "",
        "latin.xml": b"<a>\xe9</a>",
    }
    got = run_adapter("xmllint", files, support={"qA.xml": "<a/>\n"})
    for name in ("prefix.xml", "q%41.xml", "entity.xml", "empty.xml", "latin.xml"):
        assert_finding(got[name])
    for name in ("p%41.xml", "deep.xml"):
        assert_no_verdict(got[name])
    for name in ("pA.xml", "page.xml"):
        assert_ok(got[name])


def test_xmllint_columns_count_code_points_and_echoes_are_not_messages(run_adapter):
    need("xmllint")
    forged = "<a>\n./ok.xml:1: parser error : forged &</a>"
    got = run_adapter("xmllint", {"a.xml": "<a>😀&</a>", "b.xml": forged, "ok.xml": "<a/>\n"})
    assert got["a.xml"]["errors"][0]["col"] == 6
    assert got["ok.xml"]["evidence"] == "read"


def test_xmllint_takes_a_schema_in_args(run_adapter):
    need("xmllint")
    files, args = {"a.xml": "<a/>", "b.xml": "\n<b/>"}, ["--schema", "s.xsd"]
    schema = '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"/></schema>'
    got = run_adapter("xmllint", files, support={"s.xsd": schema}, args=args)
    assert_ok(got["a.xml"])
    assert_finding(got["b.xml"], 2)
    assert_no_verdict(run_adapter("xmllint", files, args=args)["a.xml"])


def test_terraform_s_syntax_error_hides_no_later_file(run_adapter):
    need("terraform")
    good, broken = "locals {\n  a = 1\n}\n", "locals {\n  a = = 1\n}\n"
    got = run_adapter("terraform-check", {"a.tf": broken, "b.tfvars": "\na=1\n", "c.hcl": good})
    assert_finding(got["a.tf"], 2, "defence.syntax")
    assert "Invalid expression: Expected" in got["a.tf"]["errors"][0]["msg"]
    assert_finding(got["b.tfvars"], 2, "defence.unformatted")
    assert "+a = 1" in got["b.tfvars"]["diff"]
    assert (run_adapter.root / "b.tfvars").read_text() == "\na=1\n"
    assert_ok(got["c.hcl"])


def test_terraform_validate(run_adapter):
    need("terraform")
    files = {
        "good/a.tf": "locals {\n  a = 1\n}\n",
        "good/.hidden.tf": "{",
        "bad/a.tf": 'output "a" {\n  value = ["😀", var.gone]\n}\n',
        "bad/b.tf": "",
        "new/a.tf": 'module "m" {\n  source = "../good"\n}\n',
    }
    got = run_adapter("terraform-check", files, args=["validate"])
    assert got["good/a.tf"]["evidence"] == "canary"
    assert_skipped(got["good/.hidden.tf"])
    assert [(each["line"], each["col"]) for each in got["bad/a.tf"]["errors"]] == [(2, 17)]
    assert_no_verdict(got["bad/b.tf"])
    assert_no_verdict(got["new/a.tf"])
    assert "Module not installed" in got["new/a.tf"]["errors"][0]["msg"]


def test_terraform_validate_s_canaries_see_installed_modules(box):
    need("terraform")
    box.config("[validators.terraform-check]\nargs = ['validate']\nscope = 'program'")
    installed = '{"Modules": [{"Key": "m", "Source": "./m", "Dir": "m"}]}'
    box.write({".gitignore": ".terraform\n", ".terraform/modules/modules.json": installed})
    box.write({"a.tf": 'module "m" {\n  source = "./m"\n}\n', "b.tf": "", "m/a.tf": ""}).commit()
    results = box.check("--select", "terraform-check").results.values()
    assert [each.get("evidence") for each in results] == ["canary"] * 3


class TestGitStatus:
    """It has no findings, so it has no bad example for the contract suite."""

    def measured(self, box):
        results = box.check().results.values()
        return {r["file"]: tuple(r["metrics"].values()) for r in results if "metrics" in r}

    def test_each_state(self, box):
        box.config("[validators.git-status]\nmatch = '*.txt'")
        box.write(dict.fromkeys(("same.txt", "[s]ame.txt", "d/é d.txt", "staged.txt"), "a\nb\n"))
        box.commit().write({"[s]ame.txt": "a\n", "d/é d.txt": "a\nc\nd\n", "staged.txt": "a\nb\nc"})
        box.git("add", "staged.txt")
        box.write({"-new.txt": "a\nb", "same.txt": "a\nb\n"})
        assert self.measured(box) == {
            "same.txt": ("clean", 0, 0),
            "[s]ame.txt": ("modified", 0, 1),
            "d/é d.txt": ("modified", 2, 1),
            "staged.txt": ("staged", 1, 0),
            "-new.txt": ("untracked", 2, 0),
        }

    def test_before_a_repository_and_before_a_commit(self, box):
        box.config("[validators.git-status]\nmatch = '*.txt'").write({"a.txt": "a\n"})
        assert box.check().statuses("git-status") == {"a.txt::git-status": "skipped"}
        box.git("init", "-q")
        box.git("add", "a.txt")
        assert self.measured(box) == {"a.txt": ("staged", 1, 0)}

    @pytest.mark.parametrize("behaviour", ["silent", "noise", "crash", "hang"])
    def test_a_misbehaving_git_measures_nothing(self, run_adapter, fake_tool, behaviour):
        env, limit = fake_tool("git", behaviour), 0.3 if behaviour == "hang" else 60
        assert_no_verdict(run_adapter("git-status", {"a": ""}, env=env, timeout=limit)["a"])


class TestJitIndex(AdapterContract):
    adapter, filename = "jit-index", "00-manual/00-index.tsv"
    good, bad, line = "src/.*\ta.md\n", "src/\ta.md\ngh\\s+pr\tb.md\n", 2
    code = "defence.dead-pattern"

    def test_which_patterns_are_dead(self, run_adapter):
        def tool(pattern):
            return f"Bash\t{pattern}\ta.md\tblock\t\t"

        alive = [tool("~gh[[:space:]]+[A-Za-z]\\.\\t"), tool("Git \\s["), "README\\\\s\ta.md"]
        dead = [tool("~gh[a"), tool("~\\bgh"), tool("~git Push"), "(a\ta.md", "[\\d]\ta.md"]
        got = self.check(run_adapter, {self.filename: "\n".join(alive + dead)})[self.filename]
        places = [(each["line"], each["col"]) for each in got["errors"]]
        assert places == [(4, 7), (5, 7), (6, 11), (7, 1), (8, 2)]

    def test_without_awk_it_can_fail_but_not_pass(self, run_adapter, fake_tool):
        files = {"good.tsv": self.good, "bad.tsv": self.bad, "other.tsv": "a\tb\tc\n"}
        got = run_adapter(self.adapter, files, env=fake_tool("awk", "absent"))
        assert "awk is not installed" in got["good.tsv"]["skipped"]
        assert_finding(got["bad.tsv"], 2)
        assert "not a jit-context index" in got["other.tsv"]["skipped"]


ASSEMBLER = """
class BadFragment(Exception):
    pass

def parse_fragment_name(name):
    print("chatter")
    if "wrong" in name:
        raise BadFragment(f"{name} names no section")

def scan_fragment_body(name, text):
    lines = enumerate(text.split("\\n"), 1)
    return [f"{name}:{n}: no headings" for n, line in lines if line.startswith("#")]

if __name__ == "__main__":
    raise SystemExit("released")
"""


class TestChangelogFragment(AdapterContract):
    adapter, filename = "changelog-fragment", "changelog.d/1.fixed.md"
    good, bad, line = "- Fixed.\n", "- Fixed.\n# Title\n", 2
    support = {".github/scripts/assemble_changelog.py": ASSEMBLER}
    broken_config = {".github/scripts/assemble_changelog.py": "import no_such_module"}

    def test_the_script_is_found_by_its_variable_or_not_at_all(self, run_adapter):
        name, support = "pkg/changelog.d/wrong.md", {"pkg/release.py": ASSEMBLER}
        assert_skipped(run_adapter(self.adapter, {name: self.good}, support=support)[name])
        env = {"SUPERTOOL_CHANGELOG_ASSEMBLER": "release.py"}
        got = run_adapter(self.adapter, {name: self.good}, support=support, env=env)
        assert [each["msg"] for each in got[name]["errors"]] == ["wrong.md names no section"]
        assert not list(run_adapter.root.rglob("__pycache__"))

    @pytest.mark.parametrize("fault", ["raise SystemExit(0)", "name.nothing"])
    def test_a_faulty_script_gives_no_verdict(self, run_adapter, fault):
        script = dict.fromkeys(self.support, ASSEMBLER.replace('print("chatter")', fault))
        assert_no_verdict(
            self.check(run_adapter, {self.filename: self.good}, script)[self.filename]
        )
