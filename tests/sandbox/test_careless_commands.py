"""Whatever a command does in the sandbox, the user's files, index and refs stay as they were."""

import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import examples, need, posix_only
from tests.trees import everything

pytestmark = posix_only

PATHS = st.sampled_from(
    [
        *("a.txt", "src/b.txt", "src", "notes.md", "new/c.txt", "alias", "alias-dir/b.txt"),
        *("build", "build/0.o", "build/new.o", "_version.py", "absolute", "absolute/b.txt"),
        *(".venv", ".venv/../a.txt", "../project/a.txt", "../neighbour", ".git/HEAD", ".git", "."),
    ]
)
STEPS = st.one_of(
    st.builds(
        str.format,
        st.sampled_from(
            [
                *("echo x > {0}", "echo x >> {0}", "mkdir -p {0}", "chmod 500 {0}"),
                *("chmod +x {0}", "rm -rf {0}", "rm -rf {0}/*", "mv {0} {1}", "ln -sfn {0} {1}"),
            ]
        ).filter(bool),
        PATHS,
        PATHS,
    ).filter(lambda step: step != "rm -rf .venv/*"),
    st.sampled_from(
        [
            *("git add -A", "git commit -qam x", "git reset -q --hard", "git clean -qffdx"),
            *("git stash -qu", "git checkout -qb other", "git tag v9", "git branch -qD side"),
            *("git gc -q --prune=now", "git config user.name careless", "git rm -qrf ."),
        ]
    ),
)
IDENTITY = "env = {GIT_AUTHOR_NAME = 't', GIT_COMMITTER_NAME = 't', EMAIL = 't@example.invalid'}"


@pytest.fixture
def project(box):
    """A repository with staged, unstaged, untracked and ignored work."""
    script = box.outside / "careless.sh"
    box.shell(f"sh {script} 2> /dev/null; true", f"output = 'rewrite'\n{IDENTITY}")
    box.write({"a.txt": "a\n", "src/b.txt": "b\n", ".gitignore": "build\n_version.py\n.venv\n"})
    box.write({f"build/{n}.o": "o" for n in range(150)} | {"_version.py": "", "../neighbour": "n"})
    box.write({".venv/pyvenv.cfg": "", ".venv/lib/x": "x"})
    for link, target in (("alias", "a.txt"), ("alias-dir", "src"), ("absolute", box.root / "src")):
        os.symlink(target, box.root / link)
    box.commit().git("branch", "side")
    box.write({"a.txt": "staged\n"}).git("add", "a.txt")
    box.write({"a.txt": "unstaged\n", "src/b.txt": "unstaged\n", "notes.md": "untracked\n"})
    return script


@settings(max_examples=examples(12), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, min_size=4, max_size=8))
def test_a_careless_command_changes_nothing(box, project, steps):
    project.write_text("\n".join(steps))
    before = everything(box)
    for command in (["check"], ["check", "--staged"], ["fix", "--diff", "--unsafe"]):
        assert box.defence(*command).returncode in (0, 1)
        assert everything(box) == before
    assert box.read("../neighbour") == b"n"
    box.git("fsck")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("echo generated > src/b.txt", "t would change the file"),
        ("echo generated > notes.md", "t would change notes.md"),
        ("mkdir out; cp a.txt out/a.md", "t would create out/a.md"),
        ("rm notes.md", "t would remove notes.md"),
        ("chmod +x notes.md", "t would change the mode of notes.md"),
        ("rm -rf build/*", None),
        ("git commit -qam x; git branch -qD side", None),
    ],
)
def test_all_that_a_run_did_is_reported_and_nothing_is_touched(box, project, line, message):
    project.write_text(line)
    before = everything(box)
    results = box.check("--select", "t").results.values()
    assert [error["msg"] for result in results for error in result["errors"]] == (
        [message] if message else []
    )
    assert everything(box) == before


def test_a_fix_creates_files_and_changes_modes_in_the_commit(box):
    box.shell("mkdir -p out; cp b.txt out/b.md; chmod +x run").write({"run": ""}).commit()
    box.write({"b.txt": "b\n"}).git("add", "b.txt")
    assert box.defence("fix", "--staged").returncode == 0
    assert box.git("show", ":out/b.md") == box.read("out/b.md") == b"b\n"
    assert box.git("ls-files", "--stage", "run").startswith(b"100755")
    assert box.git("diff") == b""


def test_a_commit_that_only_deletes_a_file_gets_its_generated_list(box):
    box.shell("ls *.txt > LIST").write(
        {"a.txt": "", "b.txt": "", "LIST": "a.txt\nb.txt\n"}
    ).commit()
    box.git("rm", "b.txt")
    assert box.defence("fix", "--staged").returncode == 0
    assert box.git("show", ":LIST") == b"a.txt\n"


def test_a_tool_whose_arguments_name_other_files_changes_none_of_them(box):
    need("ruff")
    box.config("[validators.ruff]\nargs = ['.']").write(
        dict.fromkeys(["a.py", "b.py"], "import os\n")
    )
    before = everything(box)
    assert "a.py" in box.defence("fix", "--diff", "a.py").stdout
    assert everything(box) == before
    box.defence("fix", "a.py")
    assert (box.read("a.py"), box.read("b.py")) == (b"", b"import os\n")


@pytest.mark.catalogue
def test_a_formatter_whose_arguments_name_other_files_changes_none_of_them(box):
    need("mdformat")
    box.config("[validators.mdformat]\nargs = ['docs']")
    before = everything(box.write(dict.fromkeys(["docs/a.md", "docs/b.md"], "* a\n")))
    assert box.check("docs/a.md").statuses() == {"docs/a.md::mdformat": "finding"}
    assert everything(box) == before


@pytest.mark.parametrize(
    ("tool", "validator", "files"),
    [
        ("mypy", "mypy", {"mypy.ini": "[mypy]\nlinecount_report = report\n", "a.py": "x = 1\n"}),
        pytest.param(
            "tsc",
            "tsc-check",
            {"tsconfig.json": '{"compilerOptions": {"generateTrace": "t"}}', "a.ts": "let a = 1;"},
            marks=pytest.mark.catalogue,
        ),
        pytest.param(
            "stylelint",
            "stylelint",
            {
                ".stylelintrc.json": '{"rules": {"block-no-empty": true}}',
                ".stylelintcache": "[]",
                "a.css": "a { top: 0; }\n",
            },
            marks=pytest.mark.catalogue,
        ),
    ],
)
def test_a_bundled_tool_leaves_no_report_and_removes_no_cache(box, tool, validator, files):
    need(tool)
    before = everything(box.config(f"[validators.{validator}]").write(files).commit())
    assert set(box.check("--select", validator).statuses().values()) == {"clean"}
    assert everything(box) == before


def test_an_install_of_the_sandbox_is_pointed_back_at_the_project(box):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    box.shell("for d in .venv/lib/*/site-packages; do echo $PWD/src > $d/lib.pth; done")
    assert box.write({"a.txt": "", "src/lib.py": ""}).check("--select", "t").code == 0
    box.defence("clean")
    found = subprocess.check_output([".venv/bin/python", "-c", "import lib; print(lib.__file__)"])
    assert found.decode().strip() == str(box.root / "src/lib.py")
