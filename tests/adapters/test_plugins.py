"""Python adapters from a project's own file."""

import pytest

PLUGIN = """
from pytest_defence import Adapter, Clean, Diagnostic, Finding

class Mine{base}:
    name = "{name}"
    match = "*.txt"

    def check(self, batch):
        {body}

def pytest_defence_adapters():
    return [Mine]
"""
JUDGE = (
    "return {f: Finding((Diagnostic('no'),)) if batch.read(f) else Clean() for f in batch.files}"
)


def plug(box, body=JUDGE, base="(Adapter)", name="mine"):
    box.write({"tools/a.py": PLUGIN.format(body=body, base=base, name=name)})
    return box.config("plugins = ['tools/a.py']\n[validators.mine]").write(
        {"a.txt": "", "b.txt": "x"}
    )


@pytest.mark.parametrize("base", ["(Adapter)", ""])
def test_three_members_make_an_adapter(box, base):
    statuses = plug(box, base=base).check().statuses("mine")
    assert statuses == {"a.txt::mine": "clean", "b.txt::mine": "finding"}


@pytest.mark.parametrize("body", ["return {}", "1 / 0", "return None", "return {'a.txt': True}"])
def test_a_faulty_adapter_is_never_clean(box, body):
    assert set(plug(box, body).check().statuses("mine").values()) == {"no_verdict"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"body": "("}, "tools/a.py failed to load: SyntaxError"), ({"name": "jsonlint"}, "is taken")],
)
def test_a_plugin_that_cannot_load_is_a_config_error(box, keys, message):
    done = plug(box, **keys).defence("check")
    assert done.returncode == 2
    assert message in done.stderr


def test_a_plugin_may_replace_a_bundled_tool(box):
    plug(box, name="ruff").config("plugins = ['tools/a.py']\n[validators.ruff]")
    assert box.check().statuses("ruff") == {"a.txt::ruff": "clean", "b.txt::ruff": "finding"}


CARELESS = """
from pytest_defence import Adapter, Clean
class Careless(Adapter):
    name, match = "careless", "*.txt"
    {}
    def check(self, batch):
        print("debugging")
        return dict.fromkeys(batch.files, Clean(metrics=dict([("a", float("nan")), ((), 1)])))
def pytest_defence_adapters():
    return [Careless()]
"""


def careless(box, declaration=""):
    box.config("plugins = ['careless.py']\n[validators.careless]")
    return box.write({"careless.py": CARELESS.format(declaration), "a.txt": ""})


def test_a_plugin_cannot_spoil_the_json_report(box):
    assert careless(box).check("a.txt").results["a.txt::careless"]["metrics"] == {"a": None}


@pytest.mark.parametrize("declaration", ["match = None", "config_files = ('house.cfg')"])
def test_a_wrong_declaration_is_named(box, declaration):
    done = careless(box, declaration).defence("check")
    assert done.returncode == 2
    assert f"Careless.{declaration.split()[0]} must be" in done.stderr
