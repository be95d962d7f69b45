"""A set-up that leaves something unchecked is never green in silence."""

import json
import re

import pytest

from tests.rules.support import ADOPT, failures, rule
from tests.support import need, posix_only


def test_an_unused_config_fails_the_runs_that_take_in_its_directory(box):
    item = "sub/defence.toml::listing"
    box.config("").write({"sub/defence.toml": "", "sub/a.json": "{}", "b.json": "{}"}).commit()
    assert box.check().code == 1
    assert box.check(item).statuses() == {item: "no_verdict"}
    assert box.pytest("--defence-only").returncode == 1
    assert box.write({"b.json": "[]"}).check("--since", "HEAD").code == 0
    assert box.write({"sub/a.json": "[]"}).check("--since", "HEAD").code == 1
    assert box.config("projects = ['sub']").check().code == 0
