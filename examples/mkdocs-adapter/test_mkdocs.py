from pytest_defence.contracts import AdapterContract

SITE = "site_name: Example\n"


class TestMkDocs(AdapterContract):
    adapter = "mkdocs"
    filename = "docs/page.md"
    good = "[About](about.md)\n"
    bad = "[Gone](gone.md)\n"
    support = {"mkdocs.yml": SITE, "docs/about.md": "# About\n"}
    breaks_good = {"docs/about.md": None}
    bad_marker = {"mkdocs.yml": SITE + "nav: [gone.md]\n"}
    ignored = {"mkdocs.yml": SITE + "exclude_docs: page.md\n"}
    relaxed = {"mkdocs.yml": SITE + "validation: {not_found: ignore}\n"}
    broken_config = {"mkdocs.yml": "site_name: [\n"}
