"""The checks that depend on more than a file's content, by every route."""

import json
import os

import pytest


def choose(box, *checks, options=""):
    return box.config(f"[validators.hygiene]\n{options}\nchecks = {json.dumps(checks)}\n")


def found(box, *args, **kwargs):
    """The identifiers of the findings, by file."""
    results = box.check("--select", "hygiene", *args, **kwargs).results.values()
    return {
        each["file"]: [error["code"].removeprefix("defence.") for error in each["errors"]]
        for each in results
        if each["status"] not in ("clean", "skipped")
    }


def test_a_case_conflict_is_found_beside_a_cached_file_by_every_route(box):
    choose(box, "case-conflict", "end-of-file").write({"a.txt": "a\n", "b.txt": "b"}).commit()
    conflict, other = ["case-conflict"], {"b.txt": ["end-of-file"]}
    assert found(box) == other
    assert found(box, "--stdin-path", "B.txt", stdin="b") == {"B.txt": [*conflict, "end-of-file"]}
    box.write({"A.txt": "a\n"})
    assert found(box) == {"a.txt": conflict, "A.txt": conflict, **other}
    assert found(box, "a.txt") == {"a.txt": conflict}
    assert found(box, "--since", "HEAD") == {"A.txt": conflict}
    box.write({"a.txt": "new\n"}).git("add", "a.txt")
    assert found(box, "--staged") == {}
    box.git("add", "A.txt")
    os.remove("A.txt")
    assert found(box, "--staged") == {"a.txt": conflict, "A.txt": conflict}
    assert found(box) == other


def test_directories_and_excluded_files_conflict_too(box):
    choose(box, "case-conflict", options='exclude = "X.png"')
    box.write(dict.fromkeys(["Docs/a", "docs/b", "x.png", "X.png", "y.png"], ""))
    assert found(box).keys() == {"Docs/a", "docs/b", "x.png"}
    assert box.check("--skip", "hygiene").code == 0


def test_a_listed_project_is_surveyed_by_its_own_names(box):
    box.config('projects = ["api"]').write(dict.fromkeys(["api/a", "api/A", "api/b", "B"], ""))
    box.write({"api/defence.toml": "[validators.hygiene]\n"})
    assert found(box).keys() == {"api/a", "api/A"}


@pytest.mark.parametrize("args", [(), ("-n", "1")])
def test_pytest_gives_the_same_verdicts(box, args):
    choose(box, "case-conflict", "end-of-file", "broken-symlink", "protected-branch").commit()
    box.write({"a.txt": "a\n", "A.txt": "a\n", "b.txt": "b\n", "c.png": "c"})
    os.symlink("nowhere", "link")
    box.git("add", "-A")
    done = box.pytest("--defence-only", "--defence-staged", *args)
    assert done.returncode == 1
    assert "4 failed, 2 passed" in done.output


def test_a_link_is_judged_in_the_tree_that_is_checked(box):
    choose(box, "broken-symlink", "end-of-file").write({"a.txt": "a", "d/b.txt": "b\n"})
    for link, target in {"to-a": "a.txt", "to-d": "d", "to-b": "d/b.txt", "loop": "loop"}.items():
        os.symlink(target, link)
    broken = ["broken-symlink"]
    assert found(box.commit()) == {"loop": broken, "a.txt": ["end-of-file"]}
    box.git("rm", "-q", "--cached", "a.txt")
    assert found(box, "--staged") == {"to-a": broken}
    os.remove("d/b.txt")
    assert found(box, "--since", "HEAD")["to-b"] == broken


def test_a_destroyed_link_is_found_unless_git_made_it(box):
    choose(box, "destroyed-symlink").write({"a.txt": "a\n"})
    for link in ("one", "two"):
        os.symlink("a.txt", link)
    box.commit()
    for link, text in {"one": "a.txt\n", "two": "a file of its own\n"}.items():
        os.remove(link)
        box.write({link: text})
    destroyed = {"one": ["destroyed-symlink"]}
    assert found(box) == destroyed
    box.git("add", "-A")
    assert found(box, "--staged") == destroyed
    assert found(box.commit(), "--since", "HEAD~") == destroyed
    box.git("config", "core.symlinks", "false")
    box.git("reset", "-q", "--hard", "HEAD~")
    assert not os.path.islink("one")
    assert found(box) == {}


def test_a_large_file_counts_when_it_is_added(box):
    limit, large = "options.large-file.max_kb = 1", ["large-file"]
    choose(box, "large-file", "end-of-file", options=limit).write({"old.bin": b"\0" * 1025})
    assert found(box) == {"old.bin": large}
    box.git("init", "-q")
    assert found(box) == {"old.bin": large}
    box.write({".gitattributes": "*.mp4 filter=lfs\n"}).commit().git("mv", "old.bin", "moved.bin")
    box.write({"new.txt": "x" * 1024 + "\n", "fits.txt": "x" * 1023 + "\n", "a.mp4": "x\n" * 999})
    assert found(box) == {"new.txt": large}
    assert found(box, "--stdin-path", "b.txt", stdin="y\n" * 600) == {"b.txt": large}
    box.git("add", "new.txt")
    assert found(box.write({"new.txt": "small\n"}), "--staged") == {"new.txt": large}
    box.git("commit", "-qm", "large")
    box.git("checkout", "new.txt")
    assert found(box) == {}
    assert found(box, "--since", "HEAD~") == {"new.txt": large}
    choose(box, "large-file", options=f"{limit}\noptions.large-file.added_only = false")
    assert found(box) == {"new.txt": large, "moved.bin": large}


def test_a_file_too_large_to_read_is_still_too_large(box):
    options = 'checks = ["large-file", "end-of-file"]\noptions.large-file.max_kb = 1'
    box.config(f"max_file_bytes = 2000\n[validators.hygiene]\n{options}\n")
    assert found(box.write({"a.txt": "x" * 3000})) == {"a.txt": ["large-file", "not-checked"]}


def test_a_submodule_has_an_item_of_its_own(box):
    choose(box, "submodule").write({"src/a.txt": ""}).commit()
    assert box.check("--select", "hygiene").statuses() == {".::hygiene": "clean"}
    box.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    os.mkdir("lib")
    assert found(box) == found(box, "--staged") == {"lib": ["submodule"]}
    assert "lib::hygiene" not in box.defence("check", "--format", "json", "src").stdout
    assert found(choose(box, "submodule", options='options.submodule.exclude = "lib"')) == {}
    choose(box, "submodule", options="options.submodule.added_only = true")
    assert found(box) == {"lib": ["submodule"]}
    assert found(box.commit()) == {}


def test_a_branch_is_protected_only_from_a_commit(box):
    options = 'options.protected-branch.patterns = "release/"'
    choose(box, "protected-branch", "end-of-file", options=options).write({"a.txt": "a\n"}).commit()
    assert found(box) == {}
    box.git("rm", "-q", "a.txt")
    assert found(box, "--staged") == {".": ["protected-branch"]}
    box.git("switch", "-qc", "release/1")
    assert found(box, "--staged") == {".": ["protected-branch"]}
    box.git("switch", "-qc", "mine")
    assert found(box, "--staged") == {}


def test_the_executable_bit_is_the_one_that_git_would_record(box):
    choose(box, "missing-shebang", "not-executable")
    box.write(
        {"run": "#!/bin/sh\n", "a.txt": "a\n", "program": b"\x7fELF\0", "a.rs": "#![no_std]\n"}
    )
    for file in ("a.txt", "program"):
        os.chmod(file, 0o755)
    wrong = {"run": ["not-executable"], "a.txt": ["missing-shebang"]}
    assert found(box) == wrong
    box.git("init", "-q")
    box.git("add", "-A")
    os.chmod("run", 0o755)
    os.chmod("a.txt", 0o644)
    assert found(box) == {}
    assert found(box, "--staged") == wrong
    box.git("config", "core.fileMode", "false")
    assert found(box) == wrong


def test_tests_are_named_in_the_chosen_style(box):
    names = ["a/tests/test_a.py", "tests/b/b_test.py", "tests/conftest.py", "c.py", "tests/d.txt"]
    assert found(choose(box, "test-name").write(dict.fromkeys(names, ""))).keys() == {names[0]}
    choose(box, "test-name", options='options.test-name.style = "unittest"')
    assert found(box).keys() == {names[1]}


def test_a_check_that_git_cannot_answer_gives_no_verdict(box):
    choose(box, "destroyed-symlink", "end-of-file").write({"a.txt": "a\n"}).commit()
    box.write({".git/config": "[broken"})
    assert box.check("a.txt").statuses() == {"a.txt::hygiene": "no_verdict"}


@pytest.mark.parametrize("key", ["exclude", "validators.hygiene.options.end-of-file.exclude"])
@pytest.mark.parametrize("flags", [[], ["--staged"]], ids=["sweep", "commit"])
def test_an_excluded_file_is_not_fixed_through_a_link(box, key, flags):
    box.config(f'{key} = "vendor"\nvalidators.hygiene.checks = ["end-of-file"]')
    box.write({"vendor/a.txt": "a"}).commit()
    os.symlink("vendor/a.txt", box.root / "link.txt")
    box.git("add", "link.txt")
    assert box.defence("fix", *flags).returncode == 0
    assert box.read("vendor/a.txt") == b"a"
