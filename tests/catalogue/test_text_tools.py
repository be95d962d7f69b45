"""What the examples of the text and config checkers cannot show, against the real tools."""

import http.server
import threading

import pytest

from pytest_defence.contracts import AdapterContract
from tests.support import need

pytestmark = pytest.mark.catalogue

PROJECT = "[project]\nname = 'a'\nversion = '1'\nrequires-python = '>=3.10'\n"
LOCK = """\
version = 1
requires-python = ">=3.10"

[[package]]
name = "a"
version = "1"
source = { virtual = "." }
"""
WORKFLOW = "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: echo\n"


def statuses(box, name, files, settings=""):
    """Each of these files' status, from a check that must leave them as they were."""
    box.write(files).config(f"[validators.{name}]\n{settings}")
    before = {file: (box.root / file).read_bytes() for file in files}
    found = box.check().statuses()
    assert before == {file: (box.root / file).read_bytes() for file in files}
    return {file: found[f"{file}::{name}"] for file in files if f"{file}::{name}" in found}


class TestCheckJsonschema(AdapterContract):
    adapter = "check-jsonschema"
    filename = ".github/workflows/example.yml"
    good = WORKFLOW
    bad = "on: push\njobs: 1\n"
    line = None
    broken = "a: [\n"
    comment = "# {}"


class TestUvLock(AdapterContract):
    adapter = "uv-lock"

    def support_for(self, names):
        return {name.replace("uv.lock", "pyproject.toml"): PROJECT for name in names}


def test_codespell_skips_what_its_config_names_however_it_is_spelled(box):
    need("codespell")
    config = "[codespell]\nskip = *.po,./a/x.txt,b/x.txt,\n  vendor,y.txt\n"
    skipped = ["de.po", "a/x.txt", "b/x.txt", "c/vendor/x.txt", "c/y.txt", "z.txt"]
    files = {**dict.fromkeys([*skipped, "c/x.txt"], "teh\n"), "fr.po": "the\n", "ok.txt": "the\n"}
    box.write({".codespellrc": config})
    assert statuses(box, "codespell", files, "args = ['-S', 'z.txt']") == {
        **dict.fromkeys([*skipped, "fr.po"], "skipped"),
        "c/x.txt": "finding",
        "ok.txt": "clean",
    }


@pytest.mark.parametrize(
    "setting", ["write-changes =\nquiet-level = 18", "interactive = 3\ncontext = 1\ncount ="]
)
def test_codespell_neither_writes_nor_misses_under_any_config(box, setting):
    need("codespell")
    box.write({".codespellrc": f"[codespell]\ncheck-filenames =\n{setting}\n"})
    files = {"a.txt": "teh\n", "b.txt": "the\n", "teh.txt": "", "c.txt": "teh".encode("utf-16")}
    assert statuses(box, "codespell", files) == {
        "a.txt": "finding",
        "b.txt": "clean",
        "teh.txt": "finding",
        "c.txt": "skipped",
    }


def test_typos_takes_a_hooks_arguments_and_fixes_only_text_and_only_when_asked(box):
    need("typos")
    settings = "args = ['--write-changes', '--force-exclude']"
    found = statuses(box, "typos", {"a.txt": "teh\n", "teh.txt": ""}, settings)
    assert found == {"a.txt": "finding", "teh.txt": "finding"}
    box.write({"teh.txt": "teh\n"}).defence("fix", "--unsafe")
    assert [(box.root / name).read_text() for name in found] == ["the\n", "the\n"]


def test_doc8_ignores_an_error_at_the_path_that_its_config_names(box):
    need("doc8")
    box.write({"doc8.ini": "[doc8]\nverbose = 1\nignore-path-errors = d/a.rst;D002\n"})
    found = statuses(box, "doc8", {"a.rst": "Text. \n", "d/a.rst": "Text. \n"})
    assert found == {"a.rst": "finding", "d/a.rst": "clean"}


def test_zizmor_does_not_pass_a_file_that_it_cannot_load(box):
    need("zizmor")
    safe = "permissions: {}\n" + WORKFLOW
    unsafe = safe.replace("echo", "echo ${{ github.event.issue.title }}")
    texts = ["a: 1\n", "a: [\n", unsafe, safe]
    files = {f".github/workflows/{n}.yml": text for n, text in enumerate(texts)}
    found = statuses(box, "zizmor", files, "args = ['--fix=all', '--offline']")
    assert list(found.values()) == ["no_verdict", "no_verdict", "finding", "clean"]


def test_zizmor_skips_other_yaml_that_it_is_given_but_no_bad_workflow(box):
    need("zizmor")
    files = {
        ".github/release.yml": "changelog: {}\n",
        ".github/templates/a.yml": "jobs: 1\n",
        ".github/workflows/a.yml": "permissions: {}\n" + WORKFLOW,
        ".github/workflows/b.yml": "changelog: {}\n",
    }
    found = statuses(box, "zizmor", files, "match = '.github/**'")
    assert list(found.values()) == ["skipped", "no_verdict", "clean", "no_verdict"]


def test_check_jsonschema_holds_each_file_to_its_own_schema(box):
    need("check-jsonschema")
    dependabot = "version: 2\nupdates: []\n"
    files = {".github/dependabot.yml": dependabot, ".readthedocs.yaml": dependabot, "a.yml": "1"}
    assert statuses(box, "check-jsonschema", files, "args = ['--verbose']") == {
        ".github/dependabot.yml": "clean",
        ".readthedocs.yaml": "finding",
    }


def test_check_jsonschema_follows_an_edit_of_what_the_users_schema_refers_to(box):
    need("check-jsonschema")
    settings = "match = 'data/*'\nargs = ['--schemafile', 'schema.json']"
    files = {"schema.json": '{"$ref": "part.json"}', "data/a.json": "1", "data/b.yml": "text"}
    for kind, expected in (("number", ["clean", "finding"]), ("string", ["finding", "clean"])):
        box.write({"part.json": f'{{"type": "{kind}"}}'})
        assert list(statuses(box, "check-jsonschema", files, settings).values()) == expected


@pytest.fixture
def refusing_index():
    """A package index that lets nobody in, with the paths that it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/simple", asked
        server.shutdown()


def test_uv_lock_needs_the_index_only_when_stale_and_its_failure_is_no_verdict(box, refusing_index):
    need("uv")
    url, asked = refusing_index
    lock = LOCK + (
        'dependencies = [{ name = "b" }]\n[package.metadata]\nrequires-dist = [{ name = "b" }]\n'
        f'[[package]]\nname = "b"\nversion = "1"\nsource = {{ registry = "{url}" }}\n'
        f'sdist = {{ url = "{url}/b-1.tar.gz", hash = "sha256:{"0" * 64}" }}\n'
    )
    settings = f"args = ['--upgrade', '--default-index={url}']"
    files = {"uv.lock": lock, "pyproject.toml": PROJECT + "dependencies = ['b']\n"}
    assert statuses(box, "uv-lock", files, settings) == {"uv.lock": "clean"}
    assert not asked
    files["pyproject.toml"] = PROJECT + "dependencies = ['b', 'c']\n"
    assert statuses(box, "uv-lock", files, settings) == {"uv.lock": "no_verdict"}
    assert asked


def test_uv_lock_is_checked_and_mended_after_an_edit_of_a_workspace_member(box):
    need("uv")
    member, pair = PROJECT.replace("'a'", "'b'"), "uv.lock::uv-lock"
    workspace = PROJECT + "[tool.uv.workspace]\nmembers = ['b']\n"
    box.write({"pyproject.toml": workspace, "b/pyproject.toml": member, "uv.lock": LOCK})
    box.config("[validators.uv-lock]").defence("fix")
    assert box.check().statuses("lock") == {pair: "clean"}
    box.commit().write({"b/pyproject.toml": member.replace("'1'", "'2'")})
    assert box.check("--since", "HEAD").statuses("lock") == {pair: "finding"}
