"""The parsers and ruff keep the adapter contract."""

from pytest_defence.contracts import AdapterContract


class TestPySyntax(AdapterContract):
    adapter, filename = "py-syntax", "a.py"
    good, bad, line = "x = 1\n", "x = 1\ny = = 2\n", 2


class TestJsonLint(AdapterContract):
    adapter, filename = "jsonlint", "a.json"
    good, bad, line = "[1]", "[1,\n2 3]", 2


class TestYamlCheck(AdapterContract):
    adapter, filename = "yaml-check", "chart/templates/a.yaml"
    good, bad, line = "a: 1\n", "a: '{{'\nb: c: d\n", 2
    ignored = {"chart/Chart.yaml": "name: a\n"}


class TestTomlLint(AdapterContract):
    adapter, filename = "tomllint", "a.toml"
    good, bad, line = "a = 1\n", "a = 1\nb = = 2\n", 2


class TestIniLint(AdapterContract):
    adapter, filename = "inilint", "a.ini"
    good, bad, line = "[a]\n", "[a]\n[b\n", 2


class TestXmlCheck(AdapterContract):
    adapter, filename = "xml-check", "a.xml"
    good, bad, line = "<a/>", "<a>\n</b>", 2


class TestRuff(AdapterContract):
    adapter, filename = "ruff", "a.py"
    good, bad, line = "x = 1\n", "\nimport os\n", 2
    code, comment, col = "F401", "# {}", 8
    fixed, broken = "\n", "x = = 1\n"
    relaxed = {"ruff.toml": "lint.select = ['E9']"}
    support = {"ruff.toml": "fix = true\nlint.select = ['F']"}
    ignored = {"ruff.toml": "exclude = ['a.py']"}
    broken_config = {"ruff.toml": "bogus = 1"}
