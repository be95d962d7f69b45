"""What the benchmarks share: an installed copy, a Django checkout, and interleaved timing."""

from __future__ import annotations

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
WORK = Path(os.environ.get("DEFENCE_BENCH_DIR") or Path(tempfile.gettempdir(), "defence-bench"))
BIN = WORK / "venv/bin"
CACHE = WORK / "cache"
PEER_CONFIG = CHECKOUT / "benchmarks/prek.yaml"
ONE_FILE = "django/db/models/base.py"
_PEERS = ("prek", "pre-commit-hooks", "pytest-xdist", "ruff")


@dataclass
class Case:
    """A command to time. ``before`` runs first each time, off the clock."""

    argv: Sequence[str | Path]
    before: Callable[[], object] = lambda: None
    exit_codes: Sequence[int] = (0, 1)
    stdin: bytes = b""
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def install(*extras: str, venv: Path = BIN.parent) -> None:
    """Install this checkout, with compiled bytecode, beside its peers."""
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [str(venv / "bin/python"), "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, str(CHECKOUT), *_PEERS, *extras], check=True)


def source_of(name: str, version: str) -> Path:
    """Unpack a source distribution afresh."""
    archive, root = WORK / f"{name}-{version}.tar.gz", WORK / f"{name}-{version}"
    if not archive.exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", name, "--dest", str(WORK)]
        subprocess.run([BIN / "python", "-m", "pip", *download, f"{name}=={version}"], check=True)
    shutil.rmtree(root, ignore_errors=True)
    with tarfile.open(archive) as tar:
        tar.extractall(WORK, filter="data")
    return root


def django() -> Path:
    """Django's source distribution as a fresh git repository, with ruff turned on."""
    root = source_of("django", "5.2.7")
    (root / "ruff.toml").write_text('lint.select = ["E9", "F63", "F7", "F82"]\n')
    (root / "defence.toml").write_text("[validators.ruff]\n")
    commit(root)
    return root


def commit(root: Path) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    still = ["config", "gc.auto", "0"]  # Or git repacks behind the first rounds.
    for args in (["init", "-q"], still, ["add", "-A"], [*identity, "commit", "-qm", "Import"]):
        subprocess.run(["git", *args], cwd=root, check=True)


def clone(root: Path, name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    subprocess.run(["git", "clone", "--quiet", root, WORK / name], check=True)
    return WORK / name


def share_cached(case: Case, cwd: Path) -> float:
    """Of the pairs of a ``defence check``."""
    case.before()
    argv, env = [*case.argv, "--format", "json"], {**environment(), **case.env}
    done = subprocess.run(argv, cwd=case.cwd or cwd, env=env, capture_output=True)
    return statistics.mean(each["cached"] for each in json.loads(done.stdout)["results"])


def forget(root: Path) -> None:
    """Make the next run cold, for us and for ruff."""
    for cache in (CACHE, root / ".ruff_cache", root / ".pytest_cache"):
        shutil.rmtree(cache, ignore_errors=True)


def environment() -> dict[str, str]:
    """Without the likes of ``PYTHONUNBUFFERED``, which container images set and which cost time."""
    ours = {"DEFENCE_CACHE_DIR": str(CACHE), "DEFENCE_STATE_DIR": str(WORK / "state")}
    ours |= {"PREK_HOME": str(WORK / "prek"), "BLACK_CACHE_DIR": str(WORK / "black")}
    usual = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return {**usual, **ours, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def measure(cases: Mapping[str, Case], cwd: Path, rounds: int) -> None:
    """Run the cases in turn, ``rounds`` times after one that is not counted."""
    for round_ in range(rounds + 1):
        for name, case in cases.items():
            case.before()
            with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as stdin:
                stdin.write(case.stdin)
                stdin.seek(0)
                started = time.perf_counter()
                child = subprocess.Popen(
                    case.argv,
                    cwd=case.cwd or cwd,
                    env={**environment(), **case.env},
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                )
                _, status, usage = os.wait4(child.pid, 0)
                seconds = time.perf_counter() - started
                child.returncode = os.waitstatus_to_exitcode(status)
                if child.returncode not in case.exit_codes:
                    output.seek(0)
                    sys.exit(f"{name} exited {child.returncode}:\n{output.read().decode()[-2000:]}")
            if round_:
                case.seconds.append(seconds)
                case.megabytes = max(case.megabytes, usage.ru_maxrss / 1024)


def table(cases: Mapping[str, Case], reference: str = "") -> str:
    """Medians as Markdown. Memory is the peak of the largest process.

    With no ``reference``, a warm case is set against warm prek, and any other against cold prek.
    """
    rows = [f"| Command | Median | Ratio to {reference or 'prek'} | Memory |", "|---|---|---|---|"]
    for name, case in cases.items():
        peer = reference or ("prek, warm" if name.endswith("warm") else "prek, cold")
        ratio = case.median / cases[peer].median
        shown = f"{ratio:.3f}" if ratio < 0.1 else f"{ratio:.2f}"
        rows.append(f"| {name} | {case.median:.3f} s | {shown} | {case.megabytes:.0f} MB |")
    return "\n".join(rows) + "\n"


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
