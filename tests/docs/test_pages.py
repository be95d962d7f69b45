"""What the manual names exists, and its generated pages are current."""

import json
import posixpath
import re
import runpy
import subprocess

import jsonschema
import tomli

from pytest_defence.cli import COMMANDS
from pytest_defence.cli.completion import arguments_of, parser_of, subcommands_of
from tests.docs.pages import BLOCK, CHECKOUT, PAGES
from tests.support import DEFENCE

PROSE = {name: BLOCK.sub("", page) for name, page in PAGES.items()}


def links(name):
    """The file and the anchor of each link within the repository."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "x", PROSE[name])):
        file, _, anchor = target.partition("#")
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(name), file))
        yield beside if file else name, anchor


def anchors(name):
    headings = re.findall(r"(?m)^#+ (.+)", PROSE[name])
    return {"", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)}


def flags(parser):
    for action in arguments_of(parser):
        yield from action.option_strings
        for subparser, _ in subcommands_of(action).values():
            yield from flags(subparser)


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(CHECKOUT / "scripts/reference.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "Run scripts/reference.py."


def test_each_link_leads_somewhere():
    broken = [
        f"{name}: {file}#{anchor}"
        for name in PAGES
        for file, anchor in links(name)
        if not (anchor in anchors(file) if file in PAGES else (CHECKOUT / file).exists())
    ]
    assert broken == []


def test_the_readme_leads_to_each_page():
    listed = {file for file, _ in links("README.md")}
    assert set(PAGES) - listed == {"README.md"}


def test_each_command_and_option_in_the_prose_exists():
    known = {name: {*flags(parser_of(name))} for name in COMMANDS}
    wrong = [
        f"{name}: defence {command}{rest}"
        for name, prose in PROSE.items()
        for command, rest in re.findall(r"`defence\s([a-z]+)([^`]*)`", prose)
        if command not in known or not known[command].issuperset(re.findall(r"--\w[\w-]*", rest))
    ]
    assert wrong == []


def test_each_pytest_option_exists(box):
    named = {each for page in PAGES.values() for each in re.findall(r"--defence(?:-\w+)*", page)}
    assert named - set(re.findall(r"--[\w-]+", box.pytest("--help").stdout)) == set()


def test_each_config_fits_the_schema():
    schema = json.loads(subprocess.run([DEFENCE, "schema"], capture_output=True).stdout)
    blocks = (block for page in PAGES.values() for block in BLOCK.finditer(page))
    tables = [tomli.loads(block["text"]) for block in blocks if block["language"] == "toml"]
    configs = [each for each in tables if each.keys() & {"validators", "formatters", "advice"}]
    assert configs
    for config in configs:
        jsonschema.Draft7Validator(schema).validate(config)
