"""Make docs/run.png and docs/page.png from real runs: ``python scripts/pictures.py DJANGO``.

DJANGO holds Django 5.2.7's source distribution, and is not changed. The pictures use the fonts
Inter and JetBrains Mono if they are installed.
"""

from __future__ import annotations

import io
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

CHECKOUT = Path(__file__).resolve().parents[1]
SHOP = {
    "defence.toml": (
        "[validators.ruff]\n[validators.mypy]\n[validators.shfmt]\npackages = ['shfmt-py']\n"
    ),
    "pyproject.toml": "[tool.mypy]\nfiles = 'shop'\n[tool.ruff.lint]\nselect = ['F']\n",
    "shop/__init__.py": "",
    "shop/prices.py": "import os\n\n\ndef with_tax(pence: int) -> int:\n    return pence * 1.2\n",
    "docs/conf.py": "project = 'shop'\n",
    "settings.json": '{\n  "currency": "EUR",\n  "currency": "GBP"\n}\n',
    "deploy.sh": "#!/bin/sh\n",
    "README.md": "# Shop\n",
}
DJANGO = {
    "defence.toml": (
        "[validators.ruff]\n[validators.ruff-format]\ninclude = 'django/**'\n"
        "[validators.codespell]\nexclude = '*.po'\n"
        "[validators.stylelint]\npackages = ['npm:stylelint@16']\n"
    ),
    "ruff.toml": (
        "extend-exclude = ['tests/gis_tests', 'tests/migrations']\nlint.select = ['F', 'B006']\n"
    ),
}
REASONS = (
    *("--hazard", "A misspelt name in a test could hide what it covers."),
    *("--scope", "Tests written before these tools were turned on."),
)
RED, GREEN, YELLOW, CYAN = (255, 123, 133), (99, 208, 160), (245, 196, 99), (125, 200, 240)
DARK, LIGHT = (25, 29, 35), (230, 233, 237)
THEME = TerminalTheme(DARK, LIGHT, [DARK, RED, GREEN, YELLOW, CYAN, CYAN, CYAN, LIGHT])
WINDOW = """<pre style="display: inline-block; margin: 0; padding: 20px 26px;
  background: {background}; color: {foreground}; font: 14px/1.4 'JetBrains Mono', monospace;
  font-variant-ligatures: none">{code}</pre>"""


def write(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def save(screenshot: bytes, name: str) -> None:
    """With a palette, which makes it a third of the size."""
    picture = Image.open(io.BytesIO(screenshot)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        CHECKOUT / "docs" / name, optimize=True
    )


def picture_of_a_run(browser: Browser, root: Path) -> None:
    on_terminal = runpy.run_path(str(CHECKOUT / "tests/terminals.py"))["on_terminal"]
    terminal = on_terminal("defence", "check", cwd=root, stderr=subprocess.DEVNULL)
    console = Console(record=True, file=io.StringIO(), width=200)
    printed = terminal.raw.decode().replace("\r\n", "\n").rstrip()
    console.print(Text.from_ansi(f"\x1b[36m$\x1b[0m defence check\n{printed}"), end="")
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    page.set_content(console.export_html(theme=THEME, code_format=WINDOW, inline_styles=True))
    save(page.locator("pre").screenshot(), "run.png")


def picture_of_the_page(browser: Browser, root: Path) -> None:
    report = root.with_suffix(".html")
    for words in (("record", "adopt", "tests", *REASONS), ("check", f"--report=html:{report}")):
        subprocess.run(["defence", *words], cwd=root, stdout=subprocess.DEVNULL)
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    page.goto(report.as_uri())
    save(page.screenshot(), "page.png")


def main(django: str) -> None:
    tools = (str(Path(sys.executable).parent), str(CHECKOUT / ".tools/bin"), os.environ["PATH"])
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ |= {"PATH": os.pathsep.join(tools), "DEFENCE_CACHE_DIR": f"{scratch}/cache"}
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-lcd-text"]
        )
        picture_of_a_run(browser, write(Path(scratch, "shop"), SHOP))
        copy = shutil.copytree(django, Path(scratch, "django"), symlinks=True)
        picture_of_the_page(browser, write(copy, DJANGO))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
