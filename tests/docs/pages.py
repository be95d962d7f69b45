"""The manual's pages, as blocks and commands. CONTRIBUTING.md has the conventions."""

import re
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(CHECKOUT).as_posix(): path.read_text("utf-8")
    for path in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
}
BLOCK = re.compile(
    r"(?ms)^(?:(?P<append>Add to )?`(?P<file>[^`\s]+)`:\n\n)?"
    r"(?P<indent> *)(?P<fence>`{3,})(?P<language>\w*)\n(?P<text>.*?)^(?P=indent)(?P=fence)$"
)
_LINE = r"(?:.*\\\n)*.+"
_COMMANDS = {
    "console": rf"(?m)^\$ ({_LINE})\n((?:(?!\$ ).*\n)*)",
    **dict.fromkeys(("sh", "bash", "shell"), rf"(?m)^(?! *#)({_LINE})\n()"),
}


class File(NamedTuple):
    name: str
    text: str
    append: bool


class Command(NamedTuple):
    line: str
    shown: str = ""

    @property
    def statuses(self):
        if stated := re.search(r"#.*\bexits (\d+)", self.line):
            return {int(stated[1])}
        return {0, 1} if self.shown else {0}

    def first_missing(self, printed):
        """The first line that the page shows, and that was not printed in its turn."""
        lines = iter(_spaced(printed))
        for shown in _spaced(self.shown):
            pattern = ".*".join(re.escape(each.strip()) for each in shown.split("..."))
            if shown != "..." and not any(re.fullmatch(pattern, each) for each in lines):
                return shown
        return None


def steps(page):
    """What a reader does on a page, in order."""
    for block in BLOCK.finditer(page):
        text = re.sub(rf"(?m)^{block['indent']}", "", block["text"])
        if block["file"]:
            yield File(block["file"], text, bool(block["append"]))
        elif pattern := _COMMANDS.get(block["language"]):
            yield from (Command(*each) for each in re.findall(pattern, text))


def _spaced(text):
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]
