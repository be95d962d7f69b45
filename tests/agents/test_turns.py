"""The hooks at a turn's prompt and at its end."""

import pytest

from pytest_defence.agents.hooks.snapshot import LARGEST_COPY
from tests.agents.payloads import SENDERS, claude, copilot, send
from tests.agents.test_governed import HAZARD, SCOPE
from tests.support import need


def sent_back(box, sender=claude, **more):
    done = send(box, sender, "stop", **more)
    assert done.returncode == 0, done.stderr
    return done.reply["reason"] if done.reply.get("decision") == "block" else ""


def named(reason):
    return sorted(reason.split("\n")[1].partition(": ")[2].split(", ")) if reason else []


@pytest.mark.parametrize("sender", SENDERS)
def test_it_is_sent_back_once_with_what_the_turn_broke(box, sender):
    box.write({"committed.json": "{", "a.json": "1", "dirty.json": "1"}).commit()
    box.write({"dirty.json": "{", "untracked.json": "{"})
    assert send(box, sender, "prompt").reply == {}
    assert sent_back(box, sender) == ""

    box.write({"a.json": "[", "new.py": "(", "dirty.json": "\n{"})
    reason = sent_back(box, sender)
    assert named(reason) == ["a.json", "new.py"]
    send(box, sender, "prompt", prompt=reason)  # As Copilot and Gemini then do.
    for _ in range(2):
        again = send(box, sender, "stop").reply
        assert ("decision" in again, "a.json, new.py" in again["systemMessage"]) == (False, True)

    send(box, sender, "prompt", prompt=again["systemMessage"])
    assert named(sent_back(box.write({"b.json": "["}), sender)) == ["b.json"]


def test_the_agents_own_commits_are_not_missed_wherever_it_has_gone(box):
    box.write({"a.json": "1", "sub/b.json": "1"}).commit()
    send(box, claude, "prompt")
    box.write({"a.json": "["}).git("commit", "-qa", "--amend", "-m", "rewritten")
    assert named(sent_back(box, cwd="sub")) == ["../a.json"]


def test_with_no_snapshot_it_compares_with_head_and_cannot_loop(box):
    box.write({"old.json": "{", "a.json": "1"}).commit().write({"a.json": "[", "old.json": " {"})
    assert sent_back(box, stop_hook_active=True) == ""
    assert named(sent_back(box, copilot)) == ["a.json"]
    assert sent_back(box, stop_hook_active=False) == ""
    assert sent_back(box.write({"b.json": "["}), copilot) == ""
    assert named(sent_back(box, stop_hook_active=False)) == ["a.json", "b.json"]


def test_if_it_cannot_keep_count_it_trusts_only_the_agent(box, monkeypatch):
    box.write({"a.json": "1"}).commit().write({"a.json": "["})
    monkeypatch.setenv("DEFENCE_CACHE_DIR", str(box.root / "a.json"))
    assert sent_back(box) == ""
    assert named(sent_back(box, stop_hook_active=False)) == ["a.json"]


@pytest.mark.parametrize("git", ["none", "no commit"])
def test_it_needs_no_history(box, git):
    box.write({"old.json": "{", "a.json": "1"})
    if git == "none":
        assert "NOT CHECKED" in send(box, claude, "stop").reply["systemMessage"]
    else:
        box.git("init", "-q")
    send(box, claude, "prompt")
    assert named(sent_back(box.write({"a.json": "[", "b.json": "["}))) == ["a.json", "b.json"]


@pytest.mark.parametrize("change", ["rename", "delete", "move", "config"])
def test_what_a_change_affects_is_checked_too(box, change):
    need("mypy")
    library = "def total() -> int:\n    return ''\n"
    app = "from lib import total\n\nold: int = ''\ndef untyped(): ...\n"
    box.config("[validators.mypy]")
    box.write({"lib.py": library, "app.py": app, "pyproject.toml": "[tool.mypy]\n"}).commit()
    send(box, claude, "prompt")
    changes = {
        "rename": {"lib.py": library.replace("total", "subtotal")},
        "delete": {"lib.py": None},
        "move": {"lib.py": None, "sums.py": library},
        "config": {"pyproject.toml": "[tool.mypy]\ndisallow_untyped_defs = true\n"},
    }
    reason = sent_back(box.write(changes[change]))
    assert (named(reason), "Incompatible" in reason) == (["app.py"], False)


def test_each_file_goes_to_its_own_project(box):
    forbidding = "[validators.x]\nforbid = 'bad'\nmatch = '*.txt'"
    box.write({"a/defence.toml": "exclude = ['*.json']", "b/defence.toml": forbidding}).commit()
    send(box, claude, "prompt", cwd="a")
    box.write({"a/f.txt": "bad", "a/f.json": "[", "b/f.txt": "bad", "b/f.json": "[", "f.json": "["})
    assert named(sent_back(box)) == ["b/f.json", "b/f.txt", "f.json"]


def test_a_missing_verdict_and_a_broken_config_send_it_back_too(box):
    box.tool("sys.exit(9)").commit()
    send(box, claude, "prompt")
    assert "NOT CHECKED: " in sent_back(box.write({"a.txt": ""}))
    send(box, claude, "prompt")
    assert "Did you mean 'exclude'?" in sent_back(box.config("exclued = []"))


def test_what_the_record_accepts_is_no_news(box):
    box.tool().write({"a.txt": "bad", "b.txt": "bad"})
    adopted = box.defence("record", "adopt", "--hazard", HAZARD, "--scope", SCOPE)
    assert adopted.returncode == 0, adopted.stderr
    send(box.commit(), claude, "prompt")
    assert sent_back(box.write({"a.txt": "bad\nmore"})) == ""
    assert named(sent_back(box.write({"c.txt": "bad"}))) == ["c.txt"]


def test_a_file_too_large_to_copy_is_blamed_only_if_it_changes(box):
    box.write({"a.json": "1"}).commit().write({"big.json": "[" + " " * LARGEST_COPY})
    send(box, claude, "prompt")
    assert sent_back(box.write({"a.json": "2"})) == ""
    assert named(sent_back(box.write({"big.json": "{" + " " * LARGEST_COPY}))) == ["big.json"]


def test_the_repository_is_left_as_it_was(box):
    def state():
        return {p: p.read_bytes() for p in (box.root / ".git").rglob("*") if p.is_file()}

    before = box.write({"a.json": "1"}).commit().write({"b.json": "1"}) and state()
    send(box, claude, "prompt")
    assert (named(sent_back(box.write({"a.json": "["}))), state()) == (["a.json"], before)


def test_the_project_that_it_stands_in_hears_of_a_change_outside(box):
    need("mypy")
    box.write({"svc/defence.toml": "[validators.mypy]", "shared/lib.py": "total = 1\n"})
    box.write({"svc/mypy.ini": "[mypy]\nmypy_path = ../shared\n"})
    box.write({"svc/app.py": "from lib import total\n"}).commit()
    send(box, claude, "prompt", cwd="svc")
    assert named(sent_back(box.write({"shared/lib.py": "subtotal = 1\n"}))) == ["svc/app.py"]


def test_findings_that_a_repair_uncovers_elsewhere_are_not_called_new(box):
    need("mypy")
    box.config("[validators.mypy]").write({"old.py": "x: int = ''\n", "lib.py": "def (\n"})
    send(box.commit(), claude, "prompt")
    reason = sent_back(box.write({"lib.py": ""}))
    assert (reason.endswith("may be old: old.py"), "new findings" in reason) == (True, False)


def test_one_broken_config_does_not_hide_the_rest(box):
    box.config("exclude = ['fixtures/']")
    box.write({"fixtures/defence.toml": "nope = 1", "sub/defence.toml": "nope = 1"}).commit()
    send(box, claude, "prompt")
    reason = sent_back(box.write({"fixtures/a.json": "[", "sub/a.json": "1", "a.json": "["}))
    assert (named(reason), "nope: unknown key" in reason) == (["a.json", "sub/defence.toml"], True)
    assert "fixtures" not in reason


def test_what_the_user_is_told_has_a_line_for_each_kind_of_trouble(box):
    box.write({"a.json": "1", "sub/defence.toml": "", "sub/b.json": "1"}).commit()
    box.write({"a.json": "[", "sub/defence.toml": "nonsense = 1", "sub/b.json": "2"})
    told = send(box, claude, "stop", stop_hook_active=True).reply["systemMessage"]
    assert "\nSome of it was NOT CHECKED" in told
