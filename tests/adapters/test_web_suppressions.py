"""The comments that silence the web and Rust tools are all declared."""

import re

import pytest

from pytest_defence.catalogue import bundled


@pytest.mark.parametrize(
    ("name", "silencing", "innocent"),
    [
        (
            "tsc-check",
            ["// @ts-ignore", "/** @ts-expect-error */", "//@ts-nocheck"],
            "// @ts-check",
        ),
        (
            "eslint",
            ["// eslint-disable-line x", "/* eslint a/b: off */", "/* global a, b:writable */"],
            "/* global state is kept here */ // eslint-enable",
        ),
        ("prettier-check", ["// prettier-ignore", "# prettier-ignore", " * @noformat"], "@format"),
        ("stylelint", ["/* stylelint-disable */"], "/* stylelint-enable */"),
        ("markdownlint", ["<!-- markdownlint-disable-file -->"], "<!-- markdownlint-enable -->"),
        (
            "cargo-check",
            ["#[allow(unused)]", "#![expect(unused)]", "#[cfg_attr(test, allow(unused))]"],
            '#[deny(unused)] x.expect("y")',
        ),
    ],
)
def test_routes(name, silencing, innocent):
    routes = bundled(name).suppressions
    found = [text for text in (*silencing, innocent) if any(re.search(r, text) for r in routes)]
    assert found == silencing
