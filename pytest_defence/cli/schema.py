"""Print a JSON Schema for defence.toml, which is also that of [tool.defence].

An editor uses it to complete and describe keys and validators, and to mark a wrong
key or type. What only a project can settle, such as whether an adapter exists or
which keys go together, is checked when the config is read.
"""

from __future__ import annotations

import argparse
import json
import re

from identify.identify import ALL_TAGS

from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.keys import Key, Schema, keys_of
from pytest_defence.config.settings import VALIDATOR_NAME, Advice, Config, Formatter, Settings

_EPILOG = """\
examples:
  defence schema > defence.schema.json"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG


def run(args: argparse.Namespace) -> int:
    print(json.dumps(_schema(), indent=2))
    return 0


def _schema() -> Schema:
    """Build the schema in draft 7, which the most editors read."""
    config = _table(Config)
    definitions = {section.__name__: _table(section) for section in (Settings, Formatter, Advice)}
    validators = config["properties"]["validators"]
    validators["propertyNames"] = {"pattern": f"^{VALIDATOR_NAME.pattern}$"}
    # Plugins and recipes add names, so the bundled ones are offered and not enforced.
    validators["properties"] = {
        name: {"description": bundled(name).summary, "allOf": [validators["additionalProperties"]]}
        for name in BUNDLED
    }
    definitions["Settings"]["properties"]["adapter"]["examples"] = [*BUNDLED]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "pytest-defence",
        **config,
        "definitions": {**definitions, "Tag": {"enum": sorted(ALL_TAGS)}},
    }


def _table(section: type) -> Schema:
    keys = keys_of(section)
    required = [key.names[0] for key in keys if key.required]
    schema: Schema = {
        "type": "object",
        "properties": {name: _property(key) for key in keys for name in key.names},
        "additionalProperties": False,
    }
    if required:
        schema["required"] = required
    return schema


def _property(key: Key) -> Schema:
    without_links = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", key.meaning)
    default = {} if key.default is None else {"default": key.default}
    return {"description": without_links, **key.shape.schema, **default}
