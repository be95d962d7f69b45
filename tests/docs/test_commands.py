"""Each page of the manual is followed as a reader would follow it, in one shell."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
import tomli

from tests.docs.pages import CHECKOUT, PAGES, Command, File, steps
from tests.support import DEFENCE, EVERYDAY_TOOLS, need

SCENES = tomli.loads(Path(__file__).with_name("scenes.toml").read_text("utf-8"))
USUAL = SCENES.pop("usual")
WITH_COMMANDS = [
    name for name, page in PAGES.items() if any(isinstance(s, Command) for s in steps(page))
]
REAL_HOME = str(Path.home())
OFFLINE = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "npm_config_offline": "true"}
IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in {"NAME": "t", "EMAIL": "t@example.invalid"}.items()
}


def staged(page, scene, online):
    """The page's steps, with the scene's changes. One that no longer applies is an error."""
    before, instead = dict(scene.get("before", {})), scene.get("instead", {})
    downloads, left_out = scene.get("downloads", []), scene.get("left_out", [])
    varies = scene.get("varies", [])
    stale = [
        each for each in (*before, *instead, *downloads, *left_out, *varies) if each not in page
    ]
    assert not stale, "scenes.toml speaks of a text that the page does not have"
    for each in varies:
        page = page.replace(each, "...")
    yield from [Command(scene["setup"])] if "setup" in scene else []
    for step in steps(page):
        if isinstance(step, File):
            yield step
            continue
        line = step.line
        yield from (Command(before.pop(each)) for each in [*before] if each in line)
        if not any(each in line for each in [*left_out, *([] if online else downloads)]):
            for old, new in (instead | {"path/to/pytest-defence": str(CHECKOUT)}).items():
                line = line.replace(old, new)
            yield step._replace(line=line)


def follow(box, todo, env):
    """Carry the steps out, and fail at the first that does not go as the page says."""
    script = []
    for number, step in enumerate(todo):
        log = shlex.quote(str(box.outside / str(number)))
        if isinstance(step, File):
            name, arrow = shlex.quote(step.name), ">>" if step.append else ">"
            write = f"printf %s {shlex.quote(step.text)} {arrow} {name}"
            script.append(f'mkdir -p "$(dirname {name})" && {write} || exit')
        else:
            script.append(f"{{ {step.line}\n}} > {log}.out 2>&1; echo $? > {log}.status")
    subprocess.run(["bash", "-c", "\n".join(script)], env=env, stdin=subprocess.DEVNULL, check=True)
    for number, step in enumerate(todo):
        if isinstance(step, Command):
            printed = (box.outside / f"{number}.out").read_text("utf-8")
            status = int((box.outside / f"{number}.status").read_text())
            said = f"$ {step.line}\n{printed}"
            assert status in step.statuses, f"exited {status}:\n{said}"
            assert "Traceback" not in printed, said
            assert not (missing := step.first_missing(printed)), f"no {missing!r} in:\n{said}"


def environment(online):
    path = f"{Path(DEFENCE).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | IDENTITY | {"PATH": path, "COLUMNS": "80"}
    env = {k: v for k, v in env.items() if k not in ("CI", "GITHUB_ACTIONS", "NO_COLOR")}
    if not online:
        return env | OFFLINE | {"PYTEST_PLUGINS": "pytest_defence.plugin,xdist.plugin"}
    # The installers' settings are at home, and pytest finds the plugin as it would for a user.
    return {k: v for k, v in env.items() if not k.startswith("PYTEST_")} | {"HOME": REAL_HOME}


def marked(name):
    is_everyday = EVERYDAY_TOOLS.issuperset(SCENES.get(name, {}).get("needs", ()))
    return pytest.param(name, marks=() if is_everyday else pytest.mark.catalogue)


@pytest.mark.parametrize("name", [marked(name) for name in WITH_COMMANDS])
def test_its_commands_do_what_the_page_shows(box, name):
    scene = SCENES.get(name, {})
    need(*scene.get("needs", ()))
    if not scene.get("empty"):
        box.write(USUAL["files"] | scene.get("files", {})).commit()
        box.git("update-ref", "refs/remotes/origin/main", "HEAD")
    online = "downloads" in scene and bool(os.environ.get("DEFENCE_REQUIRE_TOOLS"))
    follow(box, list(staged(PAGES[name], scene, online)), environment(online))


def test_each_scene_is_for_a_page_with_commands():
    assert set(SCENES) <= set(WITH_COMMANDS)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("console\n$ defence chek", "exited 2"),
        ("console\n$ defence check   # exits 1", "exited 0"),
        ("console\n$ echo a; echo b\nb\na", "no 'a' in"),
        ("console\n$ echo one two\none", "no 'one' in"),
        ("sh\ntrue\nfalse \\\n  x", "exited 1"),
    ],
)
def test_a_page_that_is_wrong_fails(box, block, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(box, list(steps(f"```{block}\n```\n")), environment(online=False))
