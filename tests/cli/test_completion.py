"""``defence completion``, by pressing Tab in real shells."""

import contextlib
import json
import os
import pty
import re
import select
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_defence.cli import COMMANDS, main
from pytest_defence.cli.completion import arguments_of, parser_of
from tests.support import DEFENCE, need, wait_for

PAGE = Path(__file__).parents[2] / "docs/configuration.md"
ODD = "odd $(touch ran) `touch ran`; 'é' *.json"
REF = "topic/$(>ran)`>ran`;'é"
PROJECT = {
    "defence.toml": """
        projects = ["web"]
        plugins = ["plugin.py"]
        validators = { ruff = {}, mypy = {}, jsonlint.enabled = false }
    """,
    "plugin.py": "open('ran', 'w')",
    "web/defence.toml": "validators = { eslint = {}, jsonlint.enabled = false }",
    "defence-rules/money.md": (
        "---\nid: shop.money\nsummary: No floats.\nmatch: '*.py'\nregex: float\n---\n"
        "## Wrong\n```\nfloat\n```\n## Right\n```\nint\n```\n"
    ),
    "app.py": "",
    "a b.py": "",
    "notes.txt": "",
    "nest/deep.txt": "",
    ODD: "",
}
# What is typed after `defence`, and the words that the shell then passes on.
CASES = {
    "che\t": ["check"],
    "check --sta\tap\t": ["check", "--staged", "app.py"],
    "check --format=js\t": ["check", "--format=json"],
    "check --select=ruff,myp\t": ["check", "--select=ruff,mypy"],
    "check --skip 'ruff,esl\t": ["check", "--skip", "ruff,eslint"],
    "check --select @sy\t": ["check", "--select", "@syntax"],
    "check --select app\t": ["check", "--select", "app"],
    "check a\\ b.py::ruf\t": ["check", "a b.py::ruff"],
    "check a\\ \t": ["check", "a b.py"],
    "check 'a \t": ["check", "a b.py"],
    "check odd\t": ["check", ODD],
    "check nes\tde\t": ["check", "nest/deep.txt"],
    "check --stdin-path=ap\t": ["check", "--stdin-path=app.py"],
    "check --report jso\tno\t": ["check", "--report", "json:notes.txt"],
    "check --since topic\t": ["check", "--since", REF],
    "serve n\tx": ["serve", "nest/x"],
    "guard ap\t-- show-wor\tap\t": ["guard", "app.py", "--", "show-words", "app.py"],
}


class Terminal:
    """An interactive shell, in which ``show-words`` logs its arguments."""

    def __init__(self, shell, directory):
        self.log = directory / "words"
        self.log.touch()
        show = directory / "show-words"
        code = (
            f"import json, sys; print(json.dumps(sys.argv[2:]), file=open({str(self.log)!r}, 'a'))"
        )
        show.write_text(f"#!{sys.executable} -S\n{code}")
        show.chmod(0o755)
        env = os.environ | {"TERM": "dumb", "LC_ALL": "C.UTF-8"}
        self.keyboard, screen = pty.openpty()
        command = ["setsid", "--ctty", shell, "-i"]
        self.shell = subprocess.Popen(command, stdin=screen, stdout=screen, stderr=screen, env=env)
        os.close(screen)

    def run(self, keys):
        """Type a line that ends by running ``show-words``, and return what that logged."""
        self.log.write_text("")
        os.write(self.keyboard, f"{keys}\r".encode())
        wait_for(self._has_logged)
        return json.loads(self.log.read_text())

    def complete(self, keys):
        return self.run(f"{keys}\x01show-words ")  # Ctrl-A goes to the start of the line.

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.keyboard)

    def _has_logged(self):
        while select.select([self.keyboard], [], [], 0)[0]:
            print(os.read(self.keyboard, 2**16).decode(errors="replace"), end="")
        return self.log.read_text().endswith("\n")


@pytest.fixture
def start(box, monkeypatch):
    """Run a command that saves the script in a new home, and then start a shell there."""
    path = [str(box.outside), str(Path(DEFENCE).parent), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(path))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "ZDOTDIR"):
        monkeypatch.delenv(name, raising=False)
    Path.home().joinpath(".zshrc").write_text("bindkey -e; autoload compinit; compinit -uD\n")
    # Without this, fish sets about reading every manual page.
    Path.home().joinpath(".local/share/fish/generated_completions").mkdir(parents=True)

    with contextlib.ExitStack() as stack:

        def start(shell, saving):
            need(shell, "setsid")
            subprocess.run(["bash", "-ec", saving], check=True)
            terminal = stack.enter_context(contextlib.closing(Terminal(shell, box.outside)))
            terminal.run("show-words")
            return terminal

        yield start


@pytest.mark.catalogue
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_completes_each_kind_of_word_and_runs_nothing(box, start, shell):
    box.write(PROJECT).commit().git("branch", REF)
    (saving,) = re.findall(rf"(?m)^\$ (.*defence completion {shell}.*)", PAGE.read_text())
    terminal = start(shell, saving)
    assert {keys: terminal.complete(f"defence {keys}") for keys in CASES} == CASES
    Path.home().joinpath("defence").symlink_to(DEFENCE)
    assert terminal.complete("~/defence fix --uns\t") == ["fix", "--unsafe"]
    assert not (box.root / "ran").exists()


@pytest.mark.catalogue
def test_zsh_also_loads_the_script_from_fpath(start):
    terminal = start("zsh", "defence completion zsh > ~/_defence; echo fpath+=~ > ~/.zshenv")
    assert terminal.complete("defence che\t") == ["check"]


def offered(capsys, line):
    assert main(["completion", "fish", f"--line=defence {line}"]) == 0
    return words_in(capsys.readouterr().out)


def words_in(answer):
    kind, _, *rows, _ = answer.split("\n")
    assert kind in ("words", "files", "directories", "programs")
    return [row.partition("\t")[0] for row in rows]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_option_and_choice_is_offered(box, capsys, command):
    assert command in offered(capsys, "")
    for action in arguments_of(parser_of(command)):
        for flag in set(action.option_strings) - {"-h"}:
            assert flag in offered(capsys, f"{command} -")
            assert set(action.choices or ()) <= set(offered(capsys, f"{command} {flag} "))


@pytest.mark.parametrize(
    ("line", "some", "none_of"),
    [
        ("-", "--version", "check"),
        ("check --select ", "py-syntax ruff eslint shop.money @syntax", "jsonlint black"),
        ("check --select ruff,", "mypy", "ruff"),
        ("check app.py::", "ruff shop.money", "@syntax"),
        ("record ", "list adopt prune", "--hazard"),
        ("record adopt -", "--hazard", "--format"),
        ("prove ", "shop.money", "ruff"),
        ("explain ", "ruff shop.money defence.syntax", "@syntax"),
        ("apply ", "edit batch", "--format"),
        ("daemon status ", "mypy", "start shop.money"),
        ("completion -", "--help", "--line"),
    ],
)
def test_each_argument_gets_its_own_words(box, line, some, none_of):
    done = box.write(PROJECT).defence("completion", "zsh", f"--line=defence {line}")
    words = set(words_in(done.stdout))
    assert words >= set(some.split())
    assert words.isdisjoint(none_of.split())
    assert not (box.root / "ran").exists()


def test_a_broken_config_still_leaves_the_options(box, capsys):
    box.config("[validators")
    assert offered(capsys, "check --select ") == ["@syntax"]
    assert "--staged" in offered(capsys, "check --")


def test_an_unknown_shell_is_refused(box):
    done = box.defence("completion", "tcsh")
    assert (done.returncode, done.stdout, "bash" in done.stderr) == (2, "", True)


WORDS = st.sampled_from([*COMMANDS, "--", "--select", "--report=", "adopt", "a::", "'", '"', "\\"])


@settings(max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([*COMMANDS]), st.lists(WORDS | st.text(max_size=4), max_size=4), st.booleans()
)
def test_any_line_gets_an_answer_of_one_word_a_row(box, capsys, command, words, quoted):
    line = (shlex.join if quoted else " ".join)([command, *words])
    assert all(each and each.isprintable() for each in offered(capsys, line))
