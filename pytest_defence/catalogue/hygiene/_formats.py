"""Finds the lines of each format in which whitespace is data, and parses the format."""

from __future__ import annotations

import ast
import io
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pytest_defence.catalogue.hygiene._document import Document
from pytest_defence.text import split_lines
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import interpreter_in

_VERBATIM = Globs(
    [
        "*.{patch,diff,debdiff,dpatch,rej}",
        "*.{snap,ambr,golden}",
        "*.{eml,mbox,ics,vcf,ldif,http,pdf,eps,ps}",
    ]
)
"""Patches, recorded output, and formats that fold lines or count bytes."""
_VERBATIM_STARTS = ("%PDF-", "%!PS", "BEGIN:VCALENDAR", "BEGIN:VCARD")
_HUNKS = r"""(?mx)
    ^ (?: (?: --- | \+\+\+ | \*\*\* ) [ ] .* \n ){0,2}  # The names of the two files.
    (?: @@ [ ] -\d+ (?: ,(?P<old> \d{1,9} ) )? [ ] \+\d+ (?: ,(?P<new> \d{1,9} ) )?
        (?P<unified> [ ] @@ ) .* \n                     # A unified diff,
      | @@@+ [ ] -\d .* \n                              # that of a merge,
      | \*{15} .* \n (?= \*\*\* [ ] \d )                # a context diff,
      | [\d,]+ [acd] [\d,]+ \r? \n (?= [<>] )           # or a plain one.
    )
    (?P<lines> (?: [-+!<>*\\ \t] .* \n? | \r? \n )+ )
    | ^ GIT [ ] binary [ ] patch \r? \n (?s: .* )
    """
ORDERED = Globs([".*ignore", ".gitattributes", "CODEOWNERS"])
"""Lists of patterns, in which a later line overrides an earlier one."""

_MOST_LEXED = 500_000
_SAMPLE_OF_TABLE = 20_000
_BLOCK_SCALAR = r"( *)((?:- +)*)(.*\s)?[|>][-+\d]*\s*(?:#.*)?"
_MAKE = r"#.*(?:-\*-.*makefile|\bmake -f)"
_SCRIPTS = {"python": "py", "sh": "sh", "bash": "sh", "zsh": "sh", "ruby": "rb", "perl": "pl"}
_PROSE = ("txt", "text", "rst", "ini", "cfg", "po", "pot", "json", "ipynb", "tex", "css")


class TooLong(Exception):
    """It would take too long to find where the strings of this text are."""


class Format(NamedTuple):
    data_lines: Callable[[str, str], Iterable[int]] = lambda name, text: ()
    """Takes a file's name and text, and returns the lines, from 0, whose ends are data."""
    parse: Callable[[str], object] | None = None
    """Returns what a text means, or raises if it does not parse."""


def has_verbatim_format(doc: Document) -> bool:
    return doc.text.startswith(_VERBATIM_STARTS) or _VERBATIM.matches(doc.name)


def hunks_in(text: str) -> list[tuple[int, int]]:
    """Return the spans that hold a patch. It may have any name, or be part of another file."""
    spans, end = [], 0
    while found := re.compile(_HUNKS).search(text, end):
        end = _end_by_counts(found) if found["unified"] else found.end()
        spans.append((found.start(), end))
    return spans


def _end_by_counts(hunk: re.Match[str]) -> int:
    """Return where a unified hunk ends, since the indented text after it looks like context."""
    left = int(hunk["old"] or 1) + int(hunk["new"] or 1)
    # "\ No newline" and the "-- " that starts a mail's signature belong to it, but do not count.
    for line in re.finditer(r"(?m)^(?!\\|-- \r?$|\Z).*", hunk["lines"]):
        if left <= 0:
            return hunk.start("lines") + line.start()
        left -= 1 if line[0].startswith(("-", "+")) else 2
    return hunk.end()


def format_of(doc: Document) -> Format:
    name = doc.name.rpartition("/")[2]
    kind = name.rpartition(".")[2].lower()
    if "." not in name:
        kind = _SCRIPTS.get(interpreter_in(doc.text[:200].encode(errors="replace")) or "", kind)
    if name.lower().startswith(("makefile", "gnumakefile", ".env")) or re.match(_MAKE, doc.text):
        kind = "mk"
    if kind not in _FORMATS and _is_table(doc.text):
        kind = "tsv"
    if kind in _FORMATS:
        return _FORMATS[kind]
    if kind in _PROSE:
        return Format()
    lexer_filename = name if "." in name else f"{name}.{kind}"
    return Format(lambda _, text: _strings(lexer_filename, text))


def _is_table(text: str) -> bool:
    """Tell whether most lines of a text hold columns that are separated by tabs."""
    lines = [line for line in split_lines(text[:_SAMPLE_OF_TABLE]) if line]
    rows = [line for line in lines if "\t" in line.lstrip("\t")]
    has_columns = any("\t" in row.strip() for row in rows)
    return has_columns and len(rows) > 1 and 3 * len(rows) > 2 * len(lines)


def _lines_of(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[int]:
    """Yield the lines whose line feeds lie within these spans, which are in order."""
    line = done = 0
    for start, end in spans:
        line += text.count("\n", done, start)
        count = text.count("\n", start, end)
        yield from range(line, line + count)
        line, done = line + count, end


def _every_line(name: str, text: str) -> Iterable[int]:
    return range(text.count("\n") + 1)


def _strings(name: str, text: str) -> Iterable[int]:
    """Find the lines that end inside a string or a here-document, in any language."""
    from pygments.lexers import find_lexer_class_for_filename
    from pygments.token import String

    if (lexer := find_lexer_class_for_filename(name)) is None:
        return ()
    if len(text) > _MOST_LEXED:
        raise TooLong
    tokens = lexer().get_tokens_unprocessed(text)
    spans = ((start, start + len(value)) for start, kind, value in tokens if kind in String)
    return _lines_of(text, sorted(spans))


def _python_strings(name: str, text: str) -> Iterable[int]:
    return _strings("a.py", text)


def _assignments(name: str, text: str) -> Iterator[int]:
    """Find the assignments of a makefile or properties file, whose values keep trailing spaces."""
    for number, line in enumerate(split_lines(text)):
        is_comment = line.lstrip().startswith(("#", "!"))
        if line.strip() and not is_comment and ("=" in line or name.endswith(".properties")):
            yield number


def _batch_commands(name: str, text: str) -> Iterator[int]:
    """Find the lines of a batch file whose trailing spaces are kept by a command or a ``^``."""
    for number, line in enumerate(split_lines(text)):
        if re.search(r"(?i)\b(?:set|echo|prompt)\b|\^\s*$", line):
            yield number


def _block_scalars(name: str, text: str) -> Iterator[int]:
    """Find YAML's block scalars by indentation, since a template does not parse as YAML."""
    parent = None
    for number, line in enumerate(split_lines(text)):
        indent = len(line) - len(line.lstrip(" "))
        if parent is not None and (indent > parent or not line.strip()):
            yield number
        elif ("|" in line or ">" in line) and (header := re.fullmatch(_BLOCK_SCALAR, line)):
            has_key = ":" in (header[3] or "")
            parent = len(header[1]) + (len(header[2]) if has_key else 0)
            if line.startswith(("---", "|", ">")):
                parent -= 1
        else:
            parent = None


def _markup_text(name: str, text: str) -> Iterable[int]:
    """Find the lines that end in an element's text, a CDATA section or an attribute's value."""
    found = re.finditer(
        r"""(?s)<!--.*?-->|(<!\[CDATA\[.*?\]\]>|(?<==)"[^"<]*"|(?<=>)[^<]+)""", text
    )
    return _lines_of(text, (match.span() for match in found if match[1] and match[1].strip()))


def _preformatted(name: str, text: str) -> Iterable[int]:
    found = re.finditer(r"(?si)<(pre|textarea)\b.*?(?:</\1|\Z)", text)
    return [*_lines_of(text, (match.span() for match in found)), *_strings("a.html", text)]


def _markdown_data(name: str, text: str) -> Iterator[int]:
    """Find the line breaks, and the code and HTML that a page shows as they are written."""
    from markdown_it import MarkdownIt

    lines = split_lines(text)
    if text.startswith("---"):
        front_matter = text.partition("\n---")[0]
        yield from _block_scalars(name, front_matter)
    # Python-Markdown reads more than CommonMark does as a break, or as an item of a list.
    for number, (line, after) in enumerate(itertools.pairwise(lines)):
        is_break = line.endswith("  ") and after.strip() and line.strip()[:1] not in ("", "#", "|")
        if is_break or re.fullmatch(r"[\s>]*(?:\d+\.|[-*+]) +", line):
            yield number
    for token in MarkdownIt().disable("inline").parse(text):
        first, end = token.map or (0, 0)
        if token.type == "fence":
            yield from range(first + 1, end)
        elif token.type in ("code_block", "html_block"):
            yield from range(first, end)
        elif token.type == "inline":
            spans_lines = "`" in token.content or "<" in token.content or "[" in token.content
            for number in range(first, end - 1):
                kept = lines[number].rstrip()
                if lines[number] != f"{kept} " or (
                    spans_lines and _is_open(lines[first : number + 1])
                ):
                    yield number


def _is_open(lines: list[str]) -> bool:
    """Tell whether a code span, a tag or a link's title is still open after these lines."""
    text = "".join(lines)
    return (
        bool(text.count("`") % 2)
        or text.rfind("<") > text.rfind(">")
        or text.rfind("](") > text.rfind(")")
    )


def _rendered(text: str) -> object:
    from markdown_it import MarkdownIt

    return MarkdownIt().render(text if text.endswith("\n") else f"{text}\n")


def _python_tree(text: str) -> object:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.dump(ast.parse(text))


def _yaml_events(text: str) -> object:
    import yaml

    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return [(type(event), getattr(event, "value", None)) for event in events]


def _toml_values(text: str) -> object:
    import tomli

    return repr(tomli.loads(text))


def _rows(text: str) -> object:
    import csv

    return list(csv.reader(io.StringIO(text, newline="")))


_FORMATS = {
    **dict.fromkeys(("py", "pyi", "pyw"), Format(_python_strings, _python_tree)),
    **dict.fromkeys(("yaml", "yml", "cff"), Format(_block_scalars, _yaml_events)),
    "toml": Format(_strings, _toml_values),
    **dict.fromkeys(("csv", "tsv", "tab", "psv"), Format(_every_line, _rows)),
    **dict.fromkeys(("md", "markdown", "mdx", "qmd", "rmd"), Format(_markdown_data, _rendered)),
    **dict.fromkeys(("xml", "xsl", "xslt", "svg", "resx", "plist", "xlf"), Format(_markup_text)),
    **dict.fromkeys(("html", "htm", "xhtml"), Format(_preformatted)),
    **dict.fromkeys(("mk", "mak", "properties", "env"), Format(_assignments)),
    **dict.fromkeys(("bat", "cmd"), Format(_batch_commands)),
}
