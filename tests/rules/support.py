"""Rules and records for the tests to write."""

HAZARD = "An unused import could hide a dependency that was removed."
SCOPE = "Modules written before ruff was turned on."
ADOPT = ("record", "adopt", "--hazard", HAZARD, "--scope", SCOPE)


def rule(
    name="money",
    detector=r"regex: '\bfloat\('",
    wrong="float(price)",
    right="Decimal(price)",
    match="*.py",
):
    front = f"id: shop.{name}\nsummary: Keep {name} exact.\nmatch: '{match}'\n{detector}"
    examples = f"## Wrong\n```python\n{wrong}\n```\n\n## Right\n```python\n{right}\n```\n"
    return {f"defence-rules/{name}.md": f"---\n{front}\n---\nIt rounds.\n\n{examples}"}


def exception(id="T1", paths="a.txt", more=""):
    keys = f"id = '{id}'\npaths = '{paths}'\nhazard = '{HAZARD}'\nscope = '{SCOPE}'"
    return {"defence-record.toml": f"[[exception]]\n{keys}\n{more}\n"}


def places(result):
    return [(each["code"], each["line"], each["col"]) for each in result["errors"]]


def failures(checked):
    return {pair for pair, status in checked.statuses().items() if status == "finding"}
