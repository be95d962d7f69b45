"""Describing the keys in ``settings`` for the schema and the manual. No sweep loads this."""

from __future__ import annotations

import ast
import inspect
from itertools import pairwise
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pytest_defence.config import settings
from pytest_defence.config.commands import Command
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import Types

Schema = dict[str, Any]


class Shape(NamedTuple):
    """What a value may be, in words and as JSON Schema."""

    words: str
    schema: Schema


class Key(NamedTuple):
    names: tuple[str, ...]
    """The keys that set the field. Most fields have only one."""
    shape: Shape
    meaning: str
    """The documentation, in Markdown, with links relative to ``docs/``."""
    required: bool
    default: object
    """The default as a config would write it, or ``None`` if there is nothing to write."""


def keys_of(section: Any) -> list[Key]:
    """Describe the keys of ``Config``, ``Settings``, ``Formatter`` or ``Advice``."""
    meanings, defaults = meanings_of(section), section._field_defaults
    return [
        Key(
            names=settings.SPELLINGS.get(name, (name,)),
            shape=_shape(kind),
            meaning=meanings[name],
            required=name not in defaults,
            default=_as_config_value(defaults.get(name)),
        )
        for name, kind in settings.kinds_of(section).items()
    ]


def meanings_of(section: type) -> dict[str, str]:
    """Return the string below each field, as one line."""
    (definition,) = ast.parse(inspect.getsource(section)).body
    meanings = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                meanings[name] = " ".join(text.split())
    return meanings


def _as_config_value(default: object) -> object:
    match default:
        case Globs(patterns=[pattern]):
            return pattern
        case float():
            return int(default) if default.is_integer() else default
        case int() | str() if default != "":
            return default
    return None


def _shape(kind: Any) -> Shape:
    if get_origin(kind) is Literal:
        *others, last = (f'`"{choice}"`' for choice in get_args(kind))
        return Shape(f"{', '.join(others)} or {last}", {"enum": [*get_args(kind)]})
    return _SHAPES[kind]


def _one_or_more(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _table_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _tables(section: type) -> Shape:
    return Shape("tables", _table_of({"$ref": f"#/definitions/{section.__name__}"}))


_STRING = {"type": "string"}
_STRINGS = _one_or_more(_STRING)
_NUMBER = Shape("number", {"type": "number", "exclusiveMinimum": 0})
_SHAPES: dict[object, Shape] = {
    str: Shape("string", _STRING),
    bool: Shape("boolean", {"type": "boolean"}),
    int: _NUMBER,
    float: _NUMBER,
    settings.Hours: Shape("number", {"type": "number", "minimum": 0}),
    settings.Strings: Shape("strings", _STRINGS),
    settings.Arguments: Shape("words", _STRINGS),
    settings.Operations: Shape("operations", _one_or_more({"enum": [*settings.OPERATIONS]})),
    settings.Stages: Shape(
        '`"pre-commit"`, `"pre-push"` or `"commit-msg"`, or a list of them',
        _one_or_more({"enum": [*get_args(settings.Stage)]}),
    ),
    settings.Regex: Shape("regex", _STRING),
    Command: Shape("command", _STRINGS),
    Globs: Shape("globs", _STRINGS),
    Types: Shape("strings", _one_or_more({"$ref": "#/definitions/Tag"})),
    settings.Variables: Shape("table", _table_of({"type": ["string", "number", "boolean"]})),
    settings.Texts: Shape("table", _table_of(_STRING)),
    settings.Options: Shape("table", {"type": "object"}),
    tuple[settings.Settings, ...]: _tables(settings.Settings),
    tuple[settings.Formatter, ...]: _tables(settings.Formatter),
    tuple[settings.Advice, ...]: _tables(settings.Advice),
}
