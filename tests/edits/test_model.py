"""Whatever the operations, links and failing validators, the disk equals a simple model."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from pytest_defence import Operation, UsageError, apply_edits, guard_command, recover
from tests.support import examples

PLUGIN = """
from pytest_defence import Adapter, Clean, Diagnostic, Finding, Skipped, ToolFault

class Words(Adapter):
    name, match = "words", "*.py"

    def check(self, batch):
        return {file: self.verdict(batch.text(file)) for file in batch.files}

    def verdict(self, text):
        if "crash" in text:
            raise ToolFault("crashed")
        if "skip" in text:
            return Skipped("declined")
        found = tuple(Diagnostic(word) for word in text.split() if word.startswith("bad"))
        return Finding(found) if found else Clean()

def pytest_defence_adapters():
    return [Words()]
"""
CONFIG = 'cache = false\nplugins = ["../words.py"]\n[validators.words]\nrollback_on_fail = true\n'
LINKS = {"link.py": "a.py", "dangling.py": "d/e/c.py"}

paths = st.sampled_from(["a.py", "b.py", "d/e/c.py", "d/f.py", *LINKS])
words = st.sampled_from(["one", "one", "two", "two", "bad1", "bad2", "(", "crash", "skip"])
texts = st.lists(words, min_size=1, max_size=2).map(lambda each: "\n".join(each) + "\n")
numbers = st.integers(1, 2)
operations = st.one_of(
    st.builds(Operation, st.sampled_from(["paste", "append"]), paths, text=texts),
    st.builds(Operation, st.sampled_from(["edit", "replace"]), paths, words, words),
    st.builds(Operation, st.just("replace_lines"), paths, start=numbers, end=numbers, text=texts),
)


def performed(each, text):
    """The text after an operation, or None if it is refused."""
    if each.op in ("paste", "append"):
        return (text or "") * (each.op == "append") + each.text
    if text is None:
        return None
    if each.op == "replace_lines":
        lines = text.splitlines(keepends=True)
        fits = each.start <= each.end <= len(lines)
        return "".join([*lines[: each.start - 1], each.text, *lines[each.end :]]) if fits else None
    count = text.count(each.old)
    fits = count == 1 or (count and each.op == "replace")
    return text.replace(each.old, each.new) if fits else None


def regresses(old, new):
    def unchecked(text):
        return "crash" in text or "skip" in text

    def bad(text):
        return [] if unchecked(text) else [word for word in text.split() if "bad" in word]

    old = old or ""
    if "(" in old:
        return bool(bad(new)) and not bad(old) and not unchecked(old)
    return "(" in new or any(bad(new).count(word) > bad(old).count(word) for word in bad(new))


class Edits(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(os.path.realpath(tempfile.mkdtemp()), "project")
        self.root.mkdir()
        (self.root / "../words.py").write_text(PLUGIN)
        (self.root / "defence.toml").write_text(CONFIG)
        for link, target in LINKS.items():
            (self.root / link).symlink_to(target)
        self.files = {}
        self.written_by_hand("a.py", "one\ntwo\n")

    def teardown(self):
        shutil.rmtree(self.root.parent)

    @rule(name=st.sampled_from(["a.py", "b.py"]), text=texts)
    def written_by_hand(self, name, text):
        (self.root / name).write_text(text)
        self.files[name] = text

    @rule(batch=st.lists(operations, min_size=1, max_size=3))
    def applied(self, batch):
        new = dict(self.files)
        for each in batch:
            name = LINKS.get(each.path, each.path)
            new[name] = performed(each, new.get(name))
            if new[name] is None:
                with pytest.raises(UsageError):
                    apply_edits(batch, cwd=self.root)
                return
        self.expect(apply_edits(batch, cwd=self.root), new)

    @rule(path=paths, text=texts, code=st.sampled_from([0, 0, 1]))
    def guarded(self, path, text, code):
        name = LINKS.get(path, path)
        script = f'mkdir -p {os.path.dirname(name) or "."}; printf %s "$0" > {path}; exit {code}'
        receipt = guard_command([path], ["sh", "-c", script, text], cwd=self.root)
        self.expect(receipt, self.files | {name: text}, failed=code)

    def expect(self, receipt, new, failed=False):
        changed = {name: text for name, text in new.items() if text != self.files.get(name)}
        undone = failed or any(regresses(self.files.get(n), text) for n, text in changed.items())
        assert receipt.landed == (not undone)
        assert receipt.ok == (not undone and all("crash" not in t for t in changed.values()))
        if not undone:
            self.files = new

    @invariant()
    def the_disk_is_the_model(self):
        found = {
            str(path.relative_to(self.root)): (
                os.readlink(path) if path.is_symlink() else path.is_file() and path.read_text()
            )
            for path in self.root.rglob("*")
        }
        directories = {str(each): False for n in self.files for each in list(Path(n).parents)[:-1]}
        assert found == {"defence.toml": CONFIG, **LINKS, **self.files, **directories}
        assert recover(self.root) == []


def test_the_disk_always_equals_the_model():
    run_state_machine_as_test(
        Edits, settings=settings(max_examples=examples(30), stateful_step_count=15)
    )
