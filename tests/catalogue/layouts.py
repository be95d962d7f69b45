"""Projects that are set up as each tool's manual describes, with a bad file at each telling path.

These are inputs only. Which files must fail is learned by running the bare tool on them.
"""

from typing import NamedTuple


class Bare(NamedTuple):
    """How a tool's users run it, a pattern for a file that fails, and the projects by title."""

    validator: str
    command: str | list
    failure: str | None
    layouts: dict


PYTHON = "import  os\n"
"""Every Python linter and formatter objects to this."""
UNSORTED = "import sys\nimport os\n"
MISTYPED = "x: int = ''\n"
DEPENDABOT = """\
version: 2
updates:
  - package-ecosystem: pip
    directory: /
    schedule: {interval: daily}
    insecure-external-code-execution: allow
"""
CODE_BLOCK = f"```python\n{PYTHON}```\n"
PROJECT = "[project]\nname = 1\n"
PNG = b"\x89PNG\r\n\x1a\n\0 teh "
JSON = "{   }\n"
YAML = "a:    1\n"
TOML = "a    = 1\n"
MARKDOWN = "#   a\n"
WORKFLOW = """\
on: issues
permissions: {}
jobs:
  a:
    runs-on: ubuntu-latest
    steps:
      - run: echo "${{ github.event.issue.title }}"
"""
ACTION = """\
name: a
description: a
runs:
  using: composite
  steps:
    - run: echo "${{ github.event.issue.title }}"
      shell: bash
"""
LOCK = """\
version = 1
requires-python = ">=3.10"

[[package]]
name = "a"
version = "1"
source = { virtual = "." }
"""
AT_A_LINE = r"^([^\s:]+):\d+"


def bad(names, text=PYTHON):
    return dict.fromkeys(names.split(), text)


def everywhere(suffix, text=PYTHON):
    """Plant a bad file at the top, and in each place that some tool leaves out by default."""
    stems = "a x/b .c .d/d build/e x/dist/f venv/h .tox/i x/site-packages/j"
    return {stem + suffix: text for stem in stems.split()}


def pyproject(tool, settings):
    return {"pyproject.toml": f"[tool.{tool}]\n{settings}\n"}


def black(settings):
    return f"[tool.black]\n{settings}\n"


def locked(directory, version):
    manifest = f"[project]\nname = 'a'\nversion = '{version}'\nrequires-python = '>=3.10'\n"
    return {f"{directory}pyproject.toml": manifest, f"{directory}uv.lock": LOCK}


RUFF_LAYOUTS = {
    "defaults": everywhere(".py") | bad("a.pyi a.pyw"),
    "exclude replaces the defaults": {"ruff.toml": "exclude = ['old', 'x/*.py']\n"}
    | bad("old/a.py y/old/a.py x/a.py x/y/a.py y/x/a.py venv/a.py"),
    "precedence": {".ruff.toml": "exclude = ['a.py']\n", "ruff.toml": "exclude = ['b.py']\n"}
    | pyproject("ruff", "exclude = ['c.py']")
    | bad("a.py b.py c.py"),
    "nested configs": {
        "ruff.toml": "extend-exclude = ['old', 'gen.py']\n",
        "old/ruff.toml": "",
        "one/ruff.toml": "exclude = ['b.py']\n",
        "two/pyproject.toml": "[project]\nname = 'two'\nversion = '1'\n",
    }
    | bad("old/a.py one/a.py one/b.py one/gen.py two/b.py two/gen.py"),
    "ignore files": {".ignore": "old/\nc.py\n", "x/.ignore": "b.py\n!c.py\n"}
    | {".gitignore": "gen/\n"}
    | bad("a.py c.py old/a.py x/a.py x/b.py x/c.py gen/a.py"),
    "ignore files are off": {".ignore": "b.py\n", "ruff.toml": "respect-gitignore = false\n"}
    | bad("a.py b.py"),
}

TOOLS = [
    Bare(
        "ruff",
        "ruff check -n --output-format=concise",
        AT_A_LINE,
        RUFF_LAYOUTS
        | {
            "lint.exclude": pyproject("ruff", "lint.exclude = ['b.py']\nformat.exclude = ['a.py']")
            | bad("a.py b.py"),
            "RUF200": {"ruff.toml": "extend-exclude = ['old']\nlint.select = ['RUF']\n"}
            | {"a.md": CODE_BLOCK}
            | bad("pyproject.toml x/pyproject.toml old/pyproject.toml", PROJECT),
            "RUF200 is off": {"pyproject.toml": f"{PROJECT}[tool.ruff]\nlint.select = ['F']\n"}
            | bad("a.py"),
            "extend-include": {
                "base.toml": "extend-include = ['*.pyw', '*.md']\n",
                "ruff.toml": "extend = 'base.toml'\nextend-include = ['bin/*']\n",
                "x/ruff.toml": "",
            }
            | bad("a.pyw y/a.pyw x/a.pyw bin/run y/bin/run a.md"),
            "include": {"ruff.toml": "include = ['src/**/*.py', '{a,b}.wsgi']\n"}
            | {"pyproject.toml": PROJECT}
            | bad("a.py src/a.py b.wsgi x/b.wsgi"),
        },
    ),
    Bare(
        "ruff-format",
        "ruff format -n",
        None,
        RUFF_LAYOUTS
        | {
            "Markdown": pyproject("ruff", "format.exclude = ['old/*']")
            | bad("a.md old/a.md a.markdown", CODE_BLOCK)
        },
    ),
    Bare(
        "black",
        "black --check .",
        r"^would reformat (.+)",
        {
            "defaults": everywhere(".py") | bad("a.pyi a.pyw"),
            "nested configs": {
                "pyproject.toml": black("extend-exclude = '/gen/'"),
                "one/pyproject.toml": black("exclude = 'a.py'\nforce-exclude = 'b.py'"),
                "two/pyproject.toml": "[project]\nname = 'two'\n",
            }
            | bad("one/a.py one/b.py one/gen/a.py two/gen/a.py"),
            "exclude replaces the defaults": pyproject("black", "exclude = 'old'")
            | bad("old/a.py build/a.py"),
            "include": pyproject("black", r"include = '/src/.*\.pyw?$'")
            | bad("a.py a.pyw src/a.py src/a.pyw"),
        },
    ),
    Bare(
        "flake8",
        "flake8",
        AT_A_LINE,
        {
            "defaults": everywhere(".py") | bad("a.pyi"),
            "precedence": {"setup.cfg": "[flake8]\nexclude = old\n"}
            | {".flake8": "[flake8]\nexclude = gen\n", "x/.flake8": "[flake8]\nexclude = a.py\n"}
            | bad("gen/a.py old/a.py x/a.py"),
            "a setup.cfg without its section": {"setup.cfg": "[metadata]\n"}
            | {".flake8": "[flake8]\nextend-exclude = gen\n"}
            | bad("a.py gen/a.py x.egg/a.py"),
            "filename": {".flake8": "[flake8]\nfilename = ./src/*.py, *.pyw\nexclude = old\n"}
            | bad("src/a.py b.py c.pyw old/c.pyw d.txt"),
        },
    ),
    Bare(
        "isort",
        "isort .",
        None,
        {
            "defaults": everywhere(".py", UNSORTED) | bad("a.pyi a.pyx a.pxd a.pyw", UNSORTED),
            "skips": pyproject("isort", "skip = ['old', 'x/b.py']\nskip_glob = ['gen/*', '*/_*']")
            | bad("a.py old/a.py y/old/a.py x/b.py gen/y/a.py x/_a/a.py build/a.py", UNSORTED),
            "precedence": {".isort.cfg": "[settings]\nextend_skip = a.py\n"}
            | pyproject("isort", "extend_skip = ['b.py']")
            | bad("a.py b.py", UNSORTED),
            "nested configs": pyproject("isort", "extend_skip = ['old', 'gen.py']")
            | {"old/.isort.cfg": "[settings]\nprofile = black\n"}
            | {"one/.isort.cfg": "[settings]\nskip = b.py\n"}
            | bad("a.py old/a.py one/b.py one/gen.py", UNSORTED),
            "extensions": pyproject("isort", "supported_extensions = ['py', 'pyw']")
            | bad("a.py a.pyw a.pyi", UNSORTED),
            "blocked extensions": pyproject("isort", "blocked_extensions = ['pyx']")
            | bad("a.py a.pyx", UNSORTED),
        },
    ),
    Bare(
        "mypy",
        "mypy .",
        r"^([^\s:]+):\d+: error",
        {
            "defaults": everywhere(".py", MISTYPED) | bad("k.py k.pyi", MISTYPED),
            "precedence": {"mypy.ini": "[mypy]\nexclude = ^old/\n[mypy-c]\nignore_errors = True\n"}
            | pyproject("mypy", "exclude = ['^gen/']")
            | bad("old/a.py gen/b.py c.py x/old/d.py", MISTYPED),
        },
    ),
    Bare(
        "mypy",
        "mypy",
        r"^([^\s:]+):\d+: error",
        {
            "files": pyproject("mypy", "files = ['src', 'x/*.py', 'run']\nexclude = ['gen', 'x/']")
            | bad("a.py src/b.py src/gen/c.py x/d.py run", MISTYPED),
            "packages": pyproject("mypy", "packages = ['p']\nmodules = ['m']\nmypy_path = 'src'")
            | bad("a.py m.py src/p/__init__.py src/p/q/b.py tests/c.py", MISTYPED),
        },
    ),
    Bare(
        "pyright",
        "pyright",
        r"^ +(\S+):\d+:\d+ - error",
        {
            "defaults": everywhere(".py", MISTYPED) | bad("k.pyi", MISTYPED),
            "precedence": {
                "pyrightconfig.json": '{"include": ["src"], "exclude": ["**/gen"],'
                ' "ignore": ["src/old"]}'
            }
            | pyproject("pyright", "include = ['a.py']")
            | bad("a.py src/b.py src/gen/c.py src/old/d.py src/node_modules/e.py", MISTYPED),
        },
    ),
    Bare(
        "ty",
        "ty check --output-format=concise",
        AT_A_LINE,
        {
            "defaults": everywhere(".py", MISTYPED) | bad("k.pyi", MISTYPED),
            "precedence": {"ty.toml": "[src]\ninclude = ['src']\nexclude = ['**/gen']\n"}
            | pyproject("ty.src", "include = ['a.py']")
            | bad("a.py src/b.py src/gen/c.py", MISTYPED),
        },
    ),
    Bare(
        "pylint",
        "pylint --recursive=y .",
        AT_A_LINE,
        {
            "defaults": everywhere(".py") | bad("k.pyi CVS/l.py"),
            "ignores": {
                ".pylintrc": "[MAIN]\nignore = old\nignore-paths = ^gen/.*\nignore-patterns = ^_x\n"
            }
            | pyproject("pylint.main", "ignore = ['a.py']")
            | bad("a.py old/b.py x/old/c.py gen/d.py x/gen/e.py _xf.py _x/g.py"),
            "pyproject.toml": pyproject("pylint.main", "ignore = ['old']\nignore-paths = ['x/y$']")
            | bad("a.py old/b.py x/y/c.py CVS/d.py"),
        },
    ),
    Bare(
        "bandit",
        "bandit -r . -q -f custom",
        AT_A_LINE,
        {
            "defaults": everywhere(".py", "exec('')\n") | bad("k.pyw k.pyi", "exec('')\n"),
            "exclude": {".bandit": "[bandit]\nexclude = /tests,./old,gen\n"}
            | bad("a.py tests/a.py old/a.py gen/a.py x/gen/a.py .tox/a.py", "exec('')\n"),
        },
    ),
    Bare(
        "bandit",
        "bandit -c pyproject.toml -r . -q -f custom",
        AT_A_LINE,
        {
            "exclude_dirs": pyproject("bandit", "exclude_dirs = ['tests', '*/gen/*']")
            | bad("a.py tests/a.py x/tests/a.py x/gen/a.py", "exec('')\n"),
        },
    ),
    Bare(
        "codespell",
        "codespell",
        AT_A_LINE,
        {
            "defaults": everywhere(".txt", "teh\n") | {"teh.png": PNG},
            "check-hidden": {".codespellrc": "[codespell]\ncheck-hidden =\nskip = .git,.tox\n"}
            | everywhere(".txt", "teh\n"),
            "skip": pyproject("codespell", "skip = 'a.txt'")
            | {"setup.cfg": "[codespell]\nskip = *.po,./old,gen,x/y,./z/*\n"}
            | bad("a.txt a.po old/a x/old/a gen/a x/gen/a x/y/a z/a", "teh\n"),
        },
    ),
    Bare(
        "typos",
        "typos --format=json",
        r'"type":"typo","path":"(.+?)"',
        {
            "defaults": everywhere(".txt", "teh\n") | bad("Cargo.lock", "teh\n"),
            "a binary's name": {"typos.toml": "files.extend-exclude = ['old']\n", "a.txt": "teh\n"}
            | bad("teh.png good.png old/teh.png .hidden/teh.png", PNG),
            "nested configs": {"_typos.toml": "files.extend-exclude = ['*.po', '/old']\n"}
            | {"x/typos.toml": "files.extend-exclude = ['b.txt']\n"}
            | bad("a.txt a.po old/a.txt x/a.po x/b.txt x/old/a.txt", "teh\n"),
            "ignore files": {".ignore": "old/\n", "typos.toml": "files.ignore-hidden = false\n"}
            | bad("old/a.txt .a.txt .x/a.txt", "teh\n"),
        },
    ),
    Bare(
        "prettier-check",
        "prettier -l .",
        r"^(\S+)$",
        {
            "defaults": everywhere(".json", JSON),
            "languages": bad("a.graphql a.gql", "{a   b}\n")
            | bad("a.json5 .babelrc a.webmanifest a.txt", JSON)
            | {"a.mdx": MARKDOWN},
            "ignore files": {".prettierignore": "old\n/gen/*\n!/gen/b.json\n"}
            | {"x/.prettierignore": "a.json\n"}
            | bad("old/a.json x/old/a.json gen/a.json gen/b.json x/a.json", JSON),
            "overrides": {
                ".prettierrc": "overrides:\n"
                '  - { files: "*.one", excludeFiles: old.one, options: { parser: json } }\n'
                '  - { files: "*.txt", options: { tabWidth: 8 } }\n',
                "web/prettier.config.cjs": "module.exports = {\n"
                '  overrides: [{ files: ["*.two"], options: { parser: "json" } }],\n};\n',
            }
            | bad("x/a.one old.one a.txt a.two web/a.one web/a.two", JSON),
            "computed overrides": {
                "prettier.config.cjs": 'const files = ["one", "two"].map((end) => `*.${end}`);\n'
                'module.exports = { overrides: [{ files, options: { parser: "json" } }] };\n',
            }
            | bad("a.one x/a.two a.three", JSON),
        },
    ),
    Bare(
        "eslint",
        "eslint --format=json .",
        r'"filePath":"([^"]+)","messages":\[\{',
        {
            "files": {
                "eslint.config.cjs": "module.exports = [\n"
                '  { files: ["src/**/*.{one,two}", "lib/**"] },\n'
                '  { rules: { "no-debugger": 2 } },\n];\n',
            }
            | bad("a.js src/a.one src/x/a.two a.one lib/a.three", "debugger;\n"),
            "computed files": {
                "eslint.config.cjs": 'const ends = ["one", "two"];\n'
                'module.exports = [{ files: [`**/*.{${ends}}`], rules: { "no-debugger": 2 } }];\n',
            }
            | bad("a.one x/a.two a.three", "debugger;\n"),
        },
    ),
    Bare(
        "biome",
        "biome check --reporter=github",
        r"^::error .*?file=([^,]+)",
        {
            "defaults": everywhere(".json", JSON) | bad("package-lock.json", JSON),
            "includes": {
                "biome.json": '{ "files": { "includes": ["src/**", "!**/gen"] } }\n',
            }
            | bad("a.json src/a.json src/gen/a.json", JSON),
        },
    ),
    Bare(
        "markdownlint",
        "markdownlint .",
        AT_A_LINE,
        {
            "defaults": everywhere(".md", MARKDOWN) | bad("a.markdown a.mdx", MARKDOWN),
            "ignore files": {".markdownlintignore": "old/\n", "x/.markdownlintignore": "a.md\n"}
            | bad("old/a.md x/old/a.md x/a.md", MARKDOWN),
        },
    ),
    Bare(
        "mdformat",
        "mdformat .",
        None,
        {
            "defaults": everywhere(".md", MARKDOWN),
            "nested configs": {".mdformat.toml": "number = true\n", "x/.mdformat.toml": ""}
            | bad("a.md x/a.md y/a.md", "1. a\n1. b\n"),
        },
    ),
    Bare(
        "pymarkdown",
        "pymarkdown scan -r .",
        AT_A_LINE,
        {"defaults": everywhere(".md", MARKDOWN) | bad("a.markdown", MARKDOWN)},
    ),
    Bare(
        "sphinx-lint",
        "sphinx-lint",
        AT_A_LINE,
        {
            "defaults": everywhere(".rst", "a \n")
            | bad("a.py a.txt a.html", "a \n")
            | {"good.py": "a\n", "good.po": 'msgid "a"\nmsgstr "a"\n'}
            | {"a.po": 'msgid "a"\nmsgstr "See :func:`a"\n'}
        },
    ),
    Bare(
        "doc8",
        "doc8",
        AT_A_LINE,
        {
            "defaults": everywhere(".rst", "a \n") | bad("a.txt", "a \n"),
            "ignore-path": {"doc8.ini": "[doc8]\nignore-path = old,x/*.rst\nextensions = .inc\n"}
            | bad("a.rst a.inc old/a.rst old/y/a.rst x/a.rst y/old/a.rst", "a \n"),
        },
    ),
    Bare(
        "rstcheck",
        "rstcheck -r .",
        AT_A_LINE,
        {
            "defaults": everywhere(".rst", "`a\n"),
            "nested configs": {"x/.rstcheck.cfg": "[rstcheck]\nreport_level = ERROR\n"}
            | bad("a.rst x/a.rst", "`a\n"),
        },
    ),
    Bare(
        "yamllint",
        "yamllint -f parsable .",
        r"^([^\s:]+):\d+:\d+: \[error",
        {
            "defaults": everywhere(".yml", YAML) | bad("a.yaml x/.yamllint", YAML),
            "ignore": {".yamllint": "extends: default\nignore: |\n  /old/\n  *.gen.yml\n"}
            | {".yamllint.yml": "extends: default\nignore: a.yml\n"}
            | bad("a.yml old/a.yml x/old/a.yml x/a.gen.yml", YAML),
            "yaml-files": {
                ".yamllint": "extends: default\nyaml-files: ['*.yml', '*.sls', '!b.yml', 'y/*']\n"
            }
            | bad("a.yml b.yml a.yaml x/a.sls y/a", YAML),
        },
    ),
    Bare(
        "yamlfmt",
        "yamlfmt .",
        None,
        {
            "defaults": everywhere(".yml", YAML),
            "exclude": {".yamlfmt": "exclude: [old, x/b.yml]\nextensions: [yml, sls]\n"}
            | bad("a.yml a.yaml a.sls old/a.yml x/old/a.yml x/b.yml", YAML),
            "regex_exclude": {".yamlfmt": "regex_exclude: [generated]\n"}
            | {"a.yml": YAML, "b.yml": f"# generated\n{YAML}"},
        },
    ),
    Bare(
        "yamlfmt",
        "yamlfmt",
        None,
        {
            "include": {".yamlfmt": "include: [x, a.yml]\n"} | bad("a.yml b.yml x/y/a.yml", YAML),
            "doublestar": {
                ".yamlfmt": "doublestar: true\ninclude: ['x/**/*.{yml,sls}']\n"
                "exclude: ['**/old/**']\n"
            }
            | bad("a.yml x/a.yml x/y/a.sls x/a.yaml x/old/a.yml", YAML),
        },
    ),
    Bare(
        "taplo",
        "taplo format",
        None,
        {
            "defaults": everywhere(".toml", TOML),
            "include": {
                ".taplo.toml": 'include = ["x/**/*.toml", "Pipfile"]\nexclude = ["**/old/**"]\n',
                "taplo.toml": 'exclude = ["x/a.toml"]\n',
            }
            | bad("a.toml x/a.toml x/old/a.toml Pipfile", TOML),
        },
    ),
    Bare(
        "zizmor",
        "zizmor --offline --format=github .",
        r"^::\w+ file=([^,]+)",
        {
            "defaults": bad(".github/workflows/a.yml x/.github/workflows/a.yaml a.yml", WORKFLOW)
            | bad(".github/workflows/x/b.yml", WORKFLOW)
            | bad("action.yml .github/actions/a/action.yaml", ACTION)
            | bad(".github/dependabot.yml x/.github/dependabot.yml", DEPENDABOT),
            "ignore": {".github/zizmor.yml": "rules:\n  template-injection:\n    ignore: [b.yml]\n"}
            | {"zizmor.yml": "rules:\n  template-injection:\n    ignore: [a.yml]\n"}
            | bad(".github/workflows/a.yml .github/workflows/b.yml", WORKFLOW),
        },
    ),
    Bare(
        "actionlint",
        "actionlint -oneline",
        AT_A_LINE,
        {
            "paths": {
                ".github/actionlint.yaml": "paths:\n  .github/workflows/b.yml:\n    ignore: [.*]\n"
            }
            | bad(".github/workflows/a.yaml .github/workflows/b.yml a.yml", WORKFLOW)
            | bad(".github/workflows/x/c.yml x/.github/workflows/a.yml", WORKFLOW)
        },
    ),
    # The rest find no files themselves, so they are given those that their manuals name.
    Bare(
        "shellcheck",
        "shellcheck -f gcc a.sh a.bash a.ksh a.bats good.bats run x/a.sh x/y/a.sh",
        AT_A_LINE,
        {
            "nested configs": {"x/.shellcheckrc": "disable=SC2086\n", "x/y/.shellcheckrc": ""}
            | bad("a.sh a.bash a.ksh run x/a.sh x/y/a.sh", "#!/bin/sh\necho $1\n")
            | {"a.bats": '@test "a" {\n  cd a/$1\n}\n', "good.bats": '@test "a" {\n  true\n}\n'}
        },
    ),
    Bare(
        "check-jsonschema",
        [
            "check-jsonschema --builtin-schema=vendor.renovate"
            " renovate.json5 .github/renovate.json5 .renovaterc",
            "check-jsonschema --builtin-schema=vendor.github-workflows .github/workflows/a.yaml",
            "check-jsonschema --builtin-schema=vendor.compose-spec x/compose.prod.yml",
            "check-jsonschema --builtin-schema=vendor.gitlab-ci x/build.gitlab-ci.yml",
        ],
        r"^ +(\S+?)::",
        {
            "services": {"renovate.json5": "{automerge: 1}\n", ".renovaterc": '{"automerge": 1}\n'}
            | {".github/renovate.json5": "{automerge: true}\n"}
            | bad("x/compose.prod.yml x/build.gitlab-ci.yml", "services: 1\n")
            | bad(".github/workflows/a.yaml a.yml", "on: push\njobs: 1\n")
        },
    ),
    Bare(
        "pyupgrade",
        "pyupgrade a.py a.pyi .x/a.py build/a.py run",
        None,
        {"defaults": bad("a.py a.pyi .x/a.py build/a.py run", "#!/usr/bin/python\nset(())\n")},
    ),
    Bare(
        "blacken-docs",
        "blacken-docs a.md a.markdown a.py a.rst a.tex .x/a.md old/a.md",
        None,
        {
            "Black's exclude": pyproject("black", "force-exclude = 'old'")
            | bad("a.md a.markdown .x/a.md old/a.md", CODE_BLOCK)
            | {"a.py": f'"""\n{CODE_BLOCK}"""\n', "a.rst": f".. code:: python\n\n    {PYTHON}"}
            | {"a.tex": f"\\begin{{minted}}{{python}}\n{PYTHON}\\end{{minted}}\n"}
        },
    ),
    Bare(
        "pyproject-fmt",
        "pyproject-fmt pyproject.toml x/pyproject.toml y/pyproject.toml",
        None,
        {
            "nested configs": {"x/pyproject-fmt.toml": "column_width = 10\n"}
            | bad("pyproject.toml x/pyproject.toml", '[tool.a]\nb = [ "c", "d" ]\n')
            | bad("y/pyproject.toml a.toml", TOML)
        },
    ),
    Bare(
        "validate-pyproject",
        ["validate-pyproject pyproject.toml", "validate-pyproject x/pyproject.toml"],
        r"^Invalid file: (.+)",
        {"defaults": bad("pyproject.toml x/pyproject.toml a.toml", PROJECT)},
    ),
    Bare(
        "uv-lock",
        ["uv lock --offline", "uv lock --offline --project x"],
        None,
        {"two projects": locked("", 2) | locked("x/", 2)},
    ),
]
