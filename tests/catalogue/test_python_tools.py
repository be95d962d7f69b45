"""Python's tools: the contracts of those that are code, and what no example can show."""

from pytest_defence.contracts import AdapterContract

CONTRACTS = """\
[importlinter]
root_package = pkg

[importlinter:contract:one]
name = No JSON
type = forbidden
source_modules = pkg
forbidden_modules = json
"""


class TestBandit(AdapterContract):
    adapter = "bandit"
    filename = "example.py"
    good = "x = 1\n"
    bad = "x = 1\ny = 'é', exec(x)\n"
    line, col, code = 2, 10, "B102"
    broken = "def f(:\n"
    comment = "# {}"
    ignored = {".bandit": "[bandit]\nexclude = example.py\n"}
    broken_config = {"pyproject.toml": "[tool.bandit]\ntests = ['B102']\nskips = ['B102']\n"}
    relaxed = {"pyproject.toml": "[tool.bandit]\nskips = ['B102']\n"}


class TestYesqa(AdapterContract):
    adapter = "yesqa"
    filename = "example.py"
    good = "import os  # noqa: F401\n"
    bad = "x = 1\ny = z  # noqa: E501\n"
    fixed = "x = 1\ny = z\n"
    line = 2
    comment = "# {}"
    broken_config = {".flake8": "[flake8]\nmax-line-length = wide\n"}


class TestCythonLint(AdapterContract):
    adapter = "cython-lint"
    filename = "example.pyx"
    good = "cdef int x\n"
    bad = "cdef int x\ncdef int y \n"
    line, col, code = 2, 11, "W291"
    broken = "cdef int (:\n"
    comment = " # {}"
    broken_config = {"pyproject.toml": "[tool.cython-lint]\nmax-line-length = 'wide'\n"}


class TestPylint(AdapterContract):
    adapter = "pylint"
    filename = "example.py"
    good = "print(1)\n"
    bad = "print(1)\nprint('é', z)\n"
    line, col, code = 2, 12, "undefined-variable"
    broken = "def f(:\n"
    comment = "# {}"
    settings = {"args": ["--disable=C,R,non-ascii-file-name"]}
    ignored = {".pylintrc": "[MAIN]\nignore-patterns = example\n"}
    broken_config = {".pylintrc": "[MAIN]\njobs = many\n"}


class TypeChecker(AdapterContract):
    filename = "example.py"
    good = "x: int = 1\n"
    bad = "x: int = 1\ny = '😀', z\n"
    line, col = 2, 10
    broken = "def f(:\n"
    comment = "# {}"
    __test__ = False


class TestTy(TypeChecker):
    __test__ = True
    adapter = "ty"
    code = "unresolved-reference"
    ignored = {"ty.toml": "[src]\nexclude = ['example.py']\n"}
    broken_config = {"ty.toml": "[src]\nexclude = 1\n"}


class TestPyrefly(TypeChecker):
    __test__ = True
    adapter = "pyrefly"
    code = "unknown-name"
    ignored = {"pyrefly.toml": "project-includes = ['other.py']\n", "other.py": ""}
    broken_config = {"pyrefly.toml": "project-includes = 1\n"}


class TestVulture(AdapterContract):
    adapter = "vulture"
    filename = "example.py"
    good = "print(1)\n"
    bad = "print(1)\nunused = 1\n"
    line, code = 2, "unused-variable"
    broken = "def f(:\n"
    comment = "# {}"
    ignored = {"pyproject.toml": "[tool.vulture]\nexclude = ['example.py']\n", "other.py": ""}
    broken_config = {"pyproject.toml": "[tool.vulture]\nmin_confidence = 'high'\n"}


class TestImportLinter(AdapterContract):
    adapter = "import-linter"
    filename = "pkg/example.py"
    good = "import os\n"
    bad = "import os\nimport json\n"
    line, code = 2, "broken-contract"
    broken = "def f(:\n"
    comment = "# {}"
    support = {
        ".importlinter": CONTRACTS.replace("\n\n", "\ninclude_external_packages = true\n\n"),
        "pkg/__init__.py": "",
    }
    broken_config = {".importlinter": CONTRACTS.replace("forbidden\n", "unheard-of\n")}
