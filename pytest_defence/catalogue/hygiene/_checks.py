"""Lists the checks, with the name, files, options and page of each."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from pytest_defence.catalogue.hygiene import _order as order
from pytest_defence.catalogue.hygiene import _paths as paths
from pytest_defence.catalogue.hygiene import _python as python
from pytest_defence.catalogue.hygiene import _rst as rst
from pytest_defence.catalogue.hygiene import _secrets as secrets
from pytest_defence.catalogue.hygiene import _text as text
from pytest_defence.catalogue.hygiene import _whitespace as whitespace
from pytest_defence.catalogue.hygiene._document import Flaw
from pytest_defence.config.table import Table

Reader = Callable[[Table, str], object]

PYTHON = ("*.py", "*.pyw", "*.wsgi")
"""A check with this ``match`` also takes scripts that have a Python shebang."""
PROTECTED_BRANCH = "protected-branch"
"""The one check that is about a commit, and takes no files."""
_RST = ("*.rst",)
_NEED_TABS = ("{Makefile,makefile,GNUmakefile}{,.*}", "*.{mk,go,tsv}", "go.mod", ".gitmodules")


class Check(NamedTuple):
    """A check has either ``in_text`` or ``of_path``, which takes its options as keywords."""

    code: str
    hook: str
    """The id of the pre-commit hook that it replaces."""
    why: str
    right: str
    """An example, with its language on the first line."""
    in_text: Callable[..., Iterable[Flaw]] | None = None
    of_path: Callable[..., paths.Complaints] | None = None
    match: tuple[str, ...] = ("*",)
    """The files that it takes. If this is empty, the config must name them."""
    options: Mapping[str, Reader] = {}
    fix: str | None = None
    unsafe: bool = False
    """Its fix may change what the file means."""

    @property
    def name(self) -> str:
        return self.code.partition(".")[2]

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys of its table of options."""
        files = () if self.name == PROTECTED_BRANCH else ("match", "exclude")
        return (*files, *self.options)

    @property
    def page(self) -> str:
        facts = [f"It is the check `{self.name}` of the validator `hygiene`."]
        if self.fix:
            command = "defence fix --unsafe" if self.unsafe else "defence fix"
            facts.append(f"`{command}` will {self.fix}.")
        keys = ", ".join(f"`{key}`" for key in self.keys)
        facts.append(f"`[validators.hygiene.options.{self.name}]` takes {keys}.")
        reason, about = self.why.replace(". ", ".\n"), "\n".join(facts)
        return f"# {self.code}\n\n{reason}\n\n## Right\n\n```{self.right}\n```\n\n{about}\n"


def _one_of(choices: Collection[str]) -> Reader:
    return lambda table, key: table.choice(key, choices)


def _count(table: Table, key: str, least: int = 1) -> int:
    value = table.data[key]
    if type(value) is not int or value < least:
        table.fail(key, f"must be a whole number from {least}, not {value!r}")
    return value


def _width(table: Table, key: str, least: int = 1) -> int:
    if (width := _count(table, key, least)) > 100:
        table.fail(key, f"must be 100 at most, not {width}")
    return width


def _indent(table: Table, key: str) -> str:
    value = table.data[key]
    if isinstance(value, str) and not value.strip(" \t"):
        return value
    return " " * _width(table, key, 0)


def _chars(table: Table, key: str) -> str:
    value = table.string(key)
    if not value or "\r" in value or "\n" in value:
        table.fail(key, "must be some characters, none of which ends a line")
    return value


def _patterns(table: Table, key: str) -> object:
    return table.parsed(key, lambda: [re.compile(regex).pattern for regex in table.strings(key)])


_TABLE = (
    Check(
        "defence.trailing-whitespace",
        "trailing-whitespace",
        "A line ends in spaces or tabs. Nobody sees them, and an editor that trims them later "
        "fills a diff with lines that did not change.",
        "ini\n# .editorconfig, for files in which the spaces are data\n"
        "[tests/output/**]\ntrim_trailing_whitespace = false",
        in_text=whitespace.trailing_whitespace,
        options={"chars": _chars, "markdown": lambda table, key: table.globs(key, "match")},
        fix="remove the whitespace",
    ),
    Check(
        "defence.end-of-file",
        "end-of-file-fixer",
        "A file must be empty, or end in exactly one line ending. Without it, line-based tools "
        "miss the last line, and adding another line changes two.",
        "sh\nprintf 'the last line\\n' >> notes.txt",
        in_text=whitespace.end_of_file,
        fix="end the file with one line ending",
    ),
    Check(
        "defence.line-endings",
        "mixed-line-ending",
        "The lines of a file must all end in the same way. That is the commonest way in the file, "
        "unless the option `ending` names one. Only the first line that differs is reported.",
        "ini\n# .editorconfig\n[*]\nend_of_line = lf",
        in_text=whitespace.line_endings,
        options={"ending": _one_of(("auto", "lf", "crlf"))},
        fix="give every line the same ending",
    ),
    Check(
        "defence.merge-conflict",
        "check-merge-conflict",
        "The markers that git writes around a conflict are still in the file. Keep what is right "
        "from each side, and remove the three marker lines.",
        "sh\ngit mergetool FILE",
        in_text=text.merge_conflict,
    ),
    Check(
        "defence.case-conflict",
        "check-case-conflict",
        "Two paths differ only in case, or in how an accent is encoded. On macOS and Windows they "
        "are one path, so a checkout loses a file or merges two directories.",
        "sh\ngit mv Readme.md readme-for-developers.md",
        of_path=paths.case_conflict,
    ),
    Check(
        "defence.private-key",
        "detect-private-key",
        "The file holds a private key, which anyone who can read the repository can use. Replace "
        "a key that was ever pushed. Exclude one that exists only for tests.",
        "sh\ngit rm --cached deploy.pem && echo deploy.pem >> .gitignore",
        in_text=secrets.private_key,
    ),
    Check(
        "defence.aws-credentials",
        "detect-aws-credentials",
        "The file holds a secret from your own AWS configuration or environment. Replace one that "
        "was ever pushed, and let the SDK find it.",
        'python\nclient = boto3.client("s3")',
        in_text=secrets.aws_credentials,
        options={"credentials_files": Table.strings, "allow_missing": Table.flag},
    ),
    Check(
        "defence.byte-order-mark",
        "fix-byte-order-marker",
        "UTF-8 needs no byte order mark, and one hides a shebang and upsets many parsers.",
        "ini\n# .editorconfig\n[*]\ncharset = utf-8",
        in_text=text.byte_order_mark,
        fix="remove the mark",
    ),
    Check(
        "defence.tabs",
        "remove-tabs",
        "A tab is as wide as each reader's editor makes it, so this project uses spaces.",
        "ini\n# .editorconfig\n[*]\nindent_style = space",
        in_text=whitespace.tabs,
        match=("*", *(f"!{glob}" for glob in (*_NEED_TABS, "**/debian/rules"))),
        options={"width": _width},
        fix="put spaces up to the next tab stop",
    ),
    Check(
        "defence.replacement-character",
        "text-unicode-replacement-char",
        "U+FFFD is what remains of a character that was decoded in the wrong encoding. Type the "
        "lost character again. Where U+FFFD itself is meant, write an escape.",
        'python\nUNKNOWN = "\\ufffd"',
        in_text=text.replacement_character,
    ),
    Check(
        "defence.permalink",
        "check-vcs-permalinks",
        "A link to a line on a branch of GitHub goes wrong when the file changes. Name a commit "
        "or a release.",
        "text\nhttps://github.com/owner/project/blob/4f2a9c1/setup.py#L10",
        in_text=text.permalink,
        options={"domains": Table.strings},
    ),
    Check(
        "defence.large-file",
        "check-added-large-files",
        "A large file stays in every clone, even after it is removed. Keep it elsewhere, or in "
        "git-LFS.",
        "sh\ngit lfs track '*.mp4'",
        of_path=paths.large_file,
        options={"max_kb": _count, "added_only": Table.flag},
    ),
    Check(
        "defence.broken-symlink",
        "check-symlinks",
        "A symbolic link leads to nothing. Remove it, or point it at where its target went.",
        "sh\nln -sfn docs/README.md README.md",
        of_path=paths.broken_symlink,
    ),
    Check(
        "defence.destroyed-symlink",
        "destroyed-symlinks",
        "A symbolic link has become a plain file that holds the link's target. That happens when "
        "a checkout is copied through a system without links.",
        "sh\ngit restore --source=HEAD --staged --worktree README.md",
        of_path=paths.destroyed_symlink,
    ),
    Check(
        "defence.submodule",
        "forbid-submodules",
        "This project takes no git submodules. Depend on a package, or copy the files in.",
        "sh\ngit rm vendor/library",
        of_path=paths.submodule,
        options={"added_only": Table.flag},
    ),
    Check(
        "defence.protected-branch",
        "no-commit-to-branch",
        "The commit would go straight to a protected branch. Make it on a branch of its own.",
        "sh\ngit switch -c my-change",
        of_path=paths.protected_branch,
        options={"branches": Table.strings, "patterns": _patterns},
    ),
    Check(
        "defence.missing-shebang",
        "check-executables-have-shebangs",
        "A text file is executable, but does not say what is to run it. Start it with a shebang "
        "if it is a script, and otherwise clear the bit.",
        "sh\nchmod -x notes.txt",
        of_path=paths.missing_shebang,
    ),
    Check(
        "defence.not-executable",
        "check-shebang-scripts-are-executable",
        "A file starts with a shebang, but cannot be run. Set the bit, or remove the shebang.",
        "sh\nchmod +x deploy.sh",
        of_path=paths.not_executable,
    ),
    Check(
        "defence.test-name",
        "name-tests-test",
        "A file among the tests is not named as a test, so the runner may never collect it.",
        "sh\ngit mv tests/basket.py tests/basket_test.py",
        of_path=paths.name_of_test,
        match=("**/tests/**/*.py",),
        options={"style": _one_of(paths.TEST_NAMES)},
    ),
    Check(
        "defence.debug-statement",
        "debug-statements",
        "A call of `breakpoint()` or an import of a debugger was left in, where it can stop the "
        "program. Start the debugger from outside.",
        "sh\npytest --pdb",
        in_text=python.debug_statement,
        match=PYTHON,
    ),
    Check(
        "defence.docstring-first",
        "check-docstring-first",
        "A string is a module's docstring only if it is the first statement. Anywhere else "
        "Python drops it.",
        'python\n"""Prices."""\n\nimport decimal',
        in_text=python.docstring_first,
        match=PYTHON,
    ),
    Check(
        "defence.builtin-literal",
        "check-builtin-literals",
        "An empty or zero value is made by a call, where a literal is shorter and quicker.",
        "python\nnames, prices = [], {}",
        in_text=python.builtin_literal,
        match=PYTHON,
        options={
            "ignore": lambda table, key: table.choices(key, python.LITERALS),
            "dict_keywords": Table.flag,
        },
        fix="write the literal",
        unsafe=True,
    ),
    Check(
        "defence.eval",
        "python-no-eval",
        "`eval()` runs whatever its argument holds. Parse the data instead.",
        "python\nvalue = ast.literal_eval(text)",
        in_text=python.no_eval,
        match=PYTHON,
    ),
    Check(
        "defence.log-warn",
        "python-no-log-warn",
        "A logger's `warn()` is a deprecated name for `warning()`.",
        'python\nlogger.warning("the disk is nearly full")',
        in_text=python.log_warn,
        match=PYTHON,
        fix="call warning()",
        unsafe=True,
    ),
    Check(
        "defence.type-comment",
        "python-use-type-annotations",
        "A type is given in a comment, which many tools no longer read. Write an annotation.",
        "python\nnames: list[str] = []",
        in_text=python.type_comment,
        match=PYTHON,
    ),
    Check(
        "defence.rst-backticks",
        "rst-backticks",
        "In reStructuredText, single backticks give the default role, which is usually italics. "
        "Code takes two.",
        "rst\nCall ``main()``, or see :func:`main`.",
        in_text=rst.backticks,
        match=_RST,
        fix="double the backticks",
        unsafe=True,
    ),
    Check(
        "defence.rst-directive-colons",
        "rst-directive-colons",
        "A directive takes two colons. With one it is a comment, and its content is not shown.",
        "rst\n.. note::\n\n   This is shown.",
        in_text=rst.directive_colons,
        match=_RST,
        fix="add the second colon",
        unsafe=True,
    ),
    Check(
        "defence.rst-inline-touching",
        "rst-inline-touching-normal",
        "Inline code that touches a word is not recognised. Part them with a space, which shows "
        "as nothing if it is escaped.",
        "rst\nSeveral ``Batch``\\ es.",
        in_text=rst.inline_touching,
        match=_RST,
        fix="add an escaped space",
        unsafe=True,
    ),
    Check(
        "defence.sorted-lines",
        "file-contents-sorter",
        "The file is a list that is kept sorted, with no blank lines, so that an entry has one "
        "place and two additions seldom conflict.",
        "text\napple\nbanana\ncherry",
        in_text=order.sorted_lines,
        match=(),
        options={"ignore_case": Table.flag, "unique": Table.flag},
        fix="sort the lines",
    ),
    Check(
        "defence.sorted-requirements",
        "requirements-txt-fixer",
        "Requirements are kept sorted by name. None may be repeated, or be the "
        "`pkg-resources==0.0.0` that `pip freeze` prints on some systems.",
        "text\nattrs>=23\n# A comment moves with the line below it.\nDjango==5.2",
        in_text=order.sorted_requirements,
        match=("*{requirements,constraints}*.txt", "**/*{requirements,constraints}*/**/*.txt"),
        fix="sort the requirements",
    ),
    Check(
        "defence.sorted-yaml",
        "sort-simple-yaml",
        "The file's top-level blocks are kept sorted by their first keys, with one blank line "
        "between them.",
        "yaml\n# A heading stays on top.\n\napple: 1\n\nbanana: 2",
        in_text=order.sorted_yaml,
        match=(),
        fix="sort the blocks",
    ),
    Check(
        "defence.json-format",
        "pretty-format-json",
        "JSON is kept in one layout, so that a diff shows only what changed. By default keys are "
        "sorted, the indent is two spaces, and all that is not ASCII is escaped.",
        'json\n{\n  "a": 1,\n  "b": []\n}',
        in_text=order.json_format,
        match=("*.json",),
        options={
            "indent": _indent,
            "sort_keys": Table.flag,
            "ensure_ascii": Table.flag,
            "top_keys": Table.strings,
        },
        fix="lay the JSON out again",
    ),
)
CHECKS = {check.name: check for check in _TABLE}
DEFAULT = (
    "trailing-whitespace",
    "end-of-file",
    "line-endings",
    "merge-conflict",
    "case-conflict",
    "private-key",
)
