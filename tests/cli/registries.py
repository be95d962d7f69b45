"""Registries that the tests fill, so that the real installers need no network."""

import hashlib
import io
import json
import tarfile
import time

from rattler import Subdir

HERE = str(Subdir.current())
DAY = 24 * 3600


def archive(files, compression):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def shell_linter(word):
    return f'#!/bin/sh\n! grep {word} "$@"\n'


class Channel:
    """A directory that stands in for conda-forge, below the address ``alias``."""

    def __init__(self, parent):
        self.directory = parent / "conda-forge"
        self.alias = parent.as_uri()
        self.publish("filler", "1", {}, subdir="noarch")

    def publish(self, name, version, files, *, depends=(), days_old=100, subdir=HERE):
        record = {"name": name, "version": version, "build": "0", "build_number": 0}
        record |= {"depends": list(depends), "subdir": subdir}
        record["timestamp"] = int((time.time() - days_old * DAY) * 1000)
        paths = [{"_path": path, "path_type": "hardlink"} for path in files]
        info = {
            "info/index.json": json.dumps(record),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        }
        content = archive(files | info, "bz2")
        path = self.directory / subdir / f"{name}-{version}-0.tar.bz2"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        index = path.with_name("repodata.json")
        packages = json.loads(index.read_text())["packages"] if index.exists() else {}
        packages[path.name] = record | {"sha256": hashlib.sha256(content).hexdigest()}
        index.write_text(json.dumps({"info": {"subdir": subdir}, "packages": packages}))
        return path
