"""What the examples of the tools for Rust, Ansible, templates and the web cannot show."""

import pytest

from pytest_defence.contracts import AdapterContract
from tests.adapters.payloads import places, statuses, tree
from tests.adapters.test_cargo_check import manifest
from tests.support import need

pytestmark = pytest.mark.catalogue

UNTIDY = "fn   a() {}\n"
PING = "---\n- name: Ping\n  ansible.builtin.ping:\n"
BARE_PING = "---\n- name: Ping\n  ping:\n"
NO_ALT = '<img src="a">\n'


@pytest.fixture
def run(run_adapter):
    def run(name, files, support=(), **settings):
        need(name)
        return run_adapter(name, files, support=dict(support), inner_s=120, **settings)

    return run


def fixed(box, name, files):
    """The new text of each of ``files`` that ``defence fix`` changes."""
    box.config(f"[validators.{name}]").write(files).defence("fix")
    after = {file: (box.root / file).read_bytes().decode() for file in files}
    return {file: text for file, text in after.items() if text != files[file]}


class TestRustfmt(AdapterContract):
    adapter, filename, comment = "rustfmt", "a.rs", "// {}"
    good, bad, line = "fn a() {}\n", "fn a() {\n\tb();\n}\n", 2
    fixed, broken = "fn a() {\n    b();\n}\n", "fn (\n"
    relaxed = {"rustfmt.toml": "hard_tabs = true\n"}
    ignored = {"lib.rs": "#[rustfmt::skip]\npub mod a;\n"}
    broken_config = {"rustfmt.toml": "max_width = 'wide'\n"}


def test_rustfmt_judges_and_fixes_each_module_alone(box, run):
    files = {"src/lib.rs": "mod a;\nmod absent;\n", "src/a.rs": "mod b;\n" + UNTIDY}
    files |= {"src/a/b.rs": "fn (\n", "src/c.rs": "#![rustfmt::skip]\n" + UNTIDY}
    assert list(statuses(run("rustfmt", files)).values()) == [
        "clean",
        "finding",
        "finding",
        "skipped",
    ]
    assert fixed(box, "rustfmt", files) == {"src/a.rs": "mod b;\nfn a() {}\n"}


def test_rustfmt_takes_the_edition_and_the_config_nearest_to_the_file(run):
    support = {
        "Cargo.toml": '[workspace]\nmembers = ["new"]\n[workspace.package]\nedition = "2021"\n',
        "new/Cargo.toml": '[package]\nname = "new"\nedition.workspace = true\n',
        "new/rustfmt.toml": "hard_tabs = true\n",
        "old/Cargo.toml": '[package]\nname = "old"\n',
    }
    files = {"new/src/lib.rs": "async fn a() {\n\tb();\n}\n", "old/src/lib.rs": "fn async() {}\n"}
    assert statuses(run("rustfmt", files, support)) == dict.fromkeys(files, "clean")


def test_rustfmt_keeps_line_endings_unless_its_config_names_some(box, run):
    files = {"a.rs": "\ufefffn a() {}\r\n", "unix/a.rs": "fn a() {}\r\n"}
    said = run("rustfmt", files, {"unix/rustfmt.toml": "newline_style = 'Unix'\n"})
    assert list(statuses(said).values()) == ["clean", "finding"]
    assert fixed(box, "rustfmt", {"a.rs": "fn   a() {}\r\n"}) == {"a.rs": "fn a() {}\r\n"}


def test_a_denied_lint_leaves_the_rest_of_its_crate_checked(run_adapter):
    need("cargo-clippy")
    files = {"src/lib.rs": "pub mod a;\n", "src/a.rs": "pub fn f() -> u8 {\n    return 1;\n}\n"}
    files |= {"src/orphan.rs": ""}
    support = {"Cargo.toml": manifest()}
    said = run_adapter("clippy", files, support=support, args=["--fix", "--", "-Dwarnings"])
    assert list(statuses(said).values()) == ["clean", "finding", "skipped"]
    assert said["src/a.rs"]["errors"][0]["see_also"].endswith("#needless_return")
    assert tree(run_adapter.root) == {*files, *support}


def test_clippy_fixes_only_a_package_that_compiles(box):
    need("cargo-clippy")
    box.write({"Cargo.toml": manifest()})
    source = "pub fn f() -> u8 {\r\n    /*😀*/ return 1;\r\n}\r\n"
    mended = source.replace("return 1;", "1")
    assert fixed(box, "clippy", {"src/lib.rs": source}) == {"src/lib.rs": mended}
    assert fixed(box, "clippy", {"src/lib.rs": source + "const A: u8 = b;\n"}) == {}


def test_clippy_notices_a_new_config(box):
    need("cargo-clippy")
    source = "#![deny(clippy::disallowed_names)]\npub fn f(_a: u8, pear: u8) -> u8 {\n    pear\n}\n"
    box.config("[validators.clippy]").write({"Cargo.toml": manifest(), "src/lib.rs": source})
    assert box.check().statuses("::clippy") == {"src/lib.rs::clippy": "clean"}
    box.write({"clippy.toml": 'disallowed-names = ["pear"]\n'})
    assert box.check().statuses("::clippy") == {"src/lib.rs::clippy": "finding"}


class TestClippy(AdapterContract):
    adapter, filename, comment = "clippy", "src/a.rs", "// {}"
    good, bad = "fn main() {}\n", "fn main() {\n    let _ = [1].len() == 0;\n}\n"
    fixed = "fn main() {\n    let _ = [1].is_empty();\n}\n"
    line, code = 2, "clippy::len_zero"
    settings = {"args": ["--", "-Dwarnings"]}
    ignored = {"Cargo.toml": manifest(), "src/lib.rs": ""}
    broken_config = {"clippy.toml": "msrv = [\n"}

    def support_for(self, names):
        bins = [f'[[bin]]\nname = "b{n}"\npath = "{name}"\n' for n, name in enumerate(names)]
        return {"Cargo.toml": manifest() + "".join(bins)}


class TestDjlint(AdapterContract):
    adapter, filename, comment = "djlint", "a.html", "<!-- {} -->"
    good, bad = "<p>One</p>\n", "<p>One</p>\n<p>😀</p>" + NO_ALT
    line, col, code = 2, 9, "H013"
    ignored = {".djlintrc": '{"extend_exclude": "a.html"}'}
    broken_config = {".djlintrc": "{"}


def test_djlint_names_each_file_from_its_own_config(run):
    support = {"pyproject.toml": "[tool.djlint]\nindent = 2\n", "app/pyproject.toml": ""}
    support |= {"lax/.djlintrc": '{"ignore": "H013", "quiet": true}'}
    files = {"lax/a.html": NO_ALT, "app/a.html": NO_ALT, "a.html": "<p>One</p>\n"}
    files |= {"app/app/a.html": "<p>One</p>\n"}
    said = run("djlint", files, support)
    assert statuses(said) == dict.fromkeys(files, "clean") | {"app/a.html": "finding"}


def test_djlint_skips_a_file_without_the_pragma_that_it_requires(run):
    files = {"a.html": NO_ALT, "b.html": "<!-- djlint:on -->\n<p>One</p>\n"}
    said = run("djlint", files, {".djlintrc": '{"require_pragma": true}'})
    assert list(statuses(said).values()) == ["skipped", "clean"]


class TestAnsibleLint(AdapterContract):
    """It takes seconds to start and is given no names, so one test below stands for many."""

    adapter, filename, comment = "ansible-lint", "tasks/a.yml", "# {}"
    good, bad, line, code, fixed = PING, BARE_PING, 3, "fqcn[action-core]", PING
    broken_config = {".ansible-lint": "skip_list: 3\n"}
    test_bad_is_found_anywhere_in_a_batch = test_every_bad_file_of_a_batch_is_found = None
    test_odd_name_works = test_long_batch_is_read_to_its_end = None
    test_files_with_one_base_name_are_told_apart = test_checked_file_is_not_modified = None
    test_line_moves_with_the_fault = test_every_finding_of_a_file_is_kept = None
    test_echoed_u2028_makes_no_second_finding = test_patch_fits_its_own_file = None
    test_broken_file_hides_no_other = test_fix_leaves_good_alone = None


def test_ansible_lint_on_a_project(run):
    expected = {
        "tasks/-x [é].yml": (PING, "clean"),
        "tasks/@y [é].yml": (BARE_PING, "finding"),
        "tasks/broken.yml": ("a: [\n", "finding"),
        "handlers/broken.yml": (PING, "clean"),
        "tasks/excluded.yml": (BARE_PING, "skipped"),
        "tasks/warned.yml": (PING.replace("Ping", "ping"), "clean"),
        "roles/Bad-Name/tasks/main.yml": (PING, "finding"),
    }
    config = "---\nexclude_paths: [tasks/excluded.yml]\nwarn_list: ['name[casing]']\n"
    files = {name: text for name, (text, _) in expected.items()}
    said = run("ansible-lint", files, {".ansible-lint": config})
    assert statuses(said) == {name: status for name, (_, status) in expected.items()}
    assert places(said["tasks/warned.yml"]) == [(2, 9)]


def test_ansible_lint_writes_nothing_when_its_config_says_to(run, run_adapter):
    config = "---\nwrite_list: [all]\nsarif_file: report.sarif\n"
    said = run("ansible-lint", {"tasks/a.yml": BARE_PING}, {".ansible-lint": config})
    assert statuses(said) == {"tasks/a.yml": "finding"}
    assert (run_adapter.root / "tasks/a.yml").read_text() == BARE_PING
    assert tree(run_adapter.root) == {"tasks/a.yml", ".ansible-lint"}
