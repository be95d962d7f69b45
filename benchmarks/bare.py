"""Does a hook config's checks with no engine, to show the least that they can take in Python.

It keeps no cache, proves no pass, reports nothing and has no journal. `floor.py` times it.

Usage: python bare.py [--staged]
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator

CORES = len(os.sched_getaffinity(0))


def run_tools(hooks: Iterator[dict], files: list[str]) -> None:
    for hook in hooks:
        pattern = hook.get("files", "") + (r".*\.py$" if hook["types"] == ["python"] else "")
        if taken := [file for file in files if re.match(pattern, file)]:
            subprocess.run([*hook["entry"].split(), *taken], stdout=subprocess.DEVNULL, check=True)


def read(files: list[str]) -> None:
    """Compile the modules, and search all text as the whitespace and conflict hooks do."""
    warnings.simplefilter("ignore")
    for file in files:
        with open(file, "rb", buffering=0) as stream:
            data = stream.read()
        if b"\0" not in data[:1024]:
            data.rfind(b" \n"), data.find(b"<<<<<<< "), data.endswith(b"\n")
        if file.endswith(".py"):
            with contextlib.suppress(SyntaxError):
                compile(data, file, "exec")


def main(*, staged: bool) -> None:
    with open(".pre-commit-config.yaml") as stream:
        config = json.load(stream)
    asked = ["diff", "--cached", "--name-only"] if staged else ["ls-files"]
    listed = subprocess.check_output(["git", *asked, "-z"], text=True).split("\0")[:-1]
    files = [f for f in listed if os.path.isfile(f) and not re.search(config["exclude"], f)]
    readers = 1 if staged else CORES
    for number in range(readers):
        if not os.fork():
            read(files[number::readers])
            os._exit(0)
    hooks = reversed(config["repos"][-1]["hooks"])  # The slow ones are last in these configs.
    threads = [threading.Thread(target=run_tools, args=(hooks, files)) for _ in range(CORES)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for _ in range(readers):
        os.wait()


if __name__ == "__main__":
    main(staged="--staged" in sys.argv)
