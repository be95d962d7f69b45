"""Time the HTML report at 50,000 pairs: ``python benchmarks/page.py [ROUNDS]``.

It needs the ``dev`` extra, and ``chromium`` on ``PATH``. Each time is until the next frame.
"""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import machine
from playwright.sync_api import Page, sync_playwright

_FILES, _VALIDATORS = 25_000, 2
_FRAME = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_ACTIONS = {
    "filter by state": "document.querySelector('#states button').click()",
    "open a directory": "document.querySelector('#listing a').click()",
    "search": "search.value = 'd7 bad'; search.dispatchEvent(new Event('input'))",
}


def report(root: Path) -> Path:
    """One file in five has a finding."""
    tables = (
        f"[validators.v{n}]\nforbid = 'bad{n}'\nmatch = '*.txt'\n" for n in range(_VALIDATORS)
    )
    (root / "defence.toml").write_text("".join(tables))
    for number in range(_FILES):
        path = root / f"d{number % 23}/e{number % 31}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"bad{number % 10}\n")
    command = [
        sys.executable,
        "-m",
        "pytest_defence",
        "check",
        "--no-cache",
        "--report=html:a.html",
    ]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL)
    return root / "a.html"


def seconds(page: Page, url: str, action: str | None) -> float:
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(url)
    page.evaluate(f"async () => {{ {_FRAME} }}")
    if action:
        started = time.perf_counter()
        page.evaluate(f"async () => {{ {action}; {_FRAME}; {_FRAME} }}")
    return time.perf_counter() - started


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        path = report(Path(scratch))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        print(f"{machine()}\n\nThe page is {path.stat().st_size / 1e6:.1f} MB.")
        for name, action in {"open it": None, **_ACTIONS}.items():
            median = statistics.median(seconds(page, path.as_uri(), action) for _ in range(rounds))
            print(f"{name}: {median:.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
