"""Builds a MkDocs site to find its dead links. One page's verdict depends on the others."""

import ast
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pytest_defence import Adapter, Batch, Diagnostic, Skipped, ToolFault, Verdict

CONFIG = "mkdocs.yml"
# With these settings MkDocs may read any file, and it does not say which.
READS_ANYTHING = re.compile(r"\b(?:plugins|hooks|markdown_extensions|theme|INHERIT)\b|!ENV")


class MkDocs(Adapter):
    name = "mkdocs"
    match = ["**/docs/**/*.md", CONFIG]  # A finding fails the run only in a file that is matched.
    tool = "mkdocs"
    packages = ["mkdocs"]
    scope = "program"
    markers = [CONFIG]  # The tool runs once beside each of these, and that is batch.cwd.
    cacheable = True
    bad = ["[Gone](gone.md)\n"]
    example = "docs/example.md"

    def check(self, batch: Batch) -> dict[str, Verdict]:
        config = batch.cwd / CONFIG
        if not config.is_file():
            return dict.fromkeys(batch.files, Skipped(f"there is no {CONFIG} above it"))
        with tempfile.TemporaryDirectory() as site:  # By default it builds in the project.
            done = batch.run("build", "--verbose", "--no-strict", "--site-dir", site, ok=(0,))
        setting = re.search(r"Config value 'docs_dir' = (.*)", done.stderr)
        if not (setting and "Documentation built" in done.stderr):
            raise ToolFault(f"mkdocs {done.describe()}")
        pages = Path(ast.literal_eval(setting[1]))
        batch.consulted([...] if READS_ANYTHING.search(config.read_text("utf-8")) else [pages])
        read = [pages / name for name in re.findall(r"(?m)^DEBUG +- +Reading: (.*)", done.stderr)]
        return batch.judge(
            warnings_in(done.stderr, batch, pages),
            examined=[batch.locate(str(path)) for path in (config, *read)],
            otherwise=Skipped("MkDocs leaves it out of the site"),
        )


def warnings_in(log: str, batch: Batch, pages: Path) -> Iterator[Diagnostic]:
    """Yield each warning. One that names no page is about the config, such as its nav."""
    for message in re.findall(r"(?m)^WARNING +- +(.*)", log):
        if about_page := re.fullmatch(r"Doc file '(.+?)' (contains .*)", message):
            file = batch.locate(str(pages / about_page[1]))
            yield Diagnostic(f"the page {about_page[2]}", file=file)
        else:
            yield Diagnostic(message, file=batch.locate(CONFIG))


def pytest_defence_adapters() -> list[Adapter]:
    return [MkDocs()]
