"""Registries that the tests fill, so that the real installers need no network."""

import base64
import contextlib
import hashlib
import http.server
import io
import json
import tarfile
import threading
import time
import urllib.parse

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


class Server:
    """A Python index at ``/simple`` and an npm registry at ``/npm``, on the loopback."""

    def __init__(self, address, wheels):
        self.address, self.wheels = address, wheels
        self.pages = {}
        self.requests = []

    def wheel(self, name, version, *, days_old=100, yanked=False, **content):
        path = self.wheels.wheel(name, version, **content)
        self.pages[f"/files/{path.name}"] = path.read_bytes()
        file = {"filename": path.name, "url": f"/files/{path.name}", "yanked": yanked}
        file["hashes"] = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        if days_old is not None:
            file["upload-time"] = _date(days_old)
        empty = {"meta": {"api-version": "1.1"}, "name": name, "files": []}
        self.pages.setdefault(f"/simple/{name}/", empty)["files"].append(file)

    def npm(self, name, version, files, *, days_old=100, **manifest):
        manifest |= {"name": name, "version": version}
        files = files | {"package.json": json.dumps(manifest)}
        content = archive({f"package/{path}": text for path, text in files.items()}, "gz")
        path = f"/npm/{name}/-/{name.split('/')[-1]}-{version}.tgz"
        self.pages[path] = content
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
        manifest["dist"] = {"tarball": self.address + path, "integrity": integrity}
        page = self.pages.setdefault(f"/npm/{name}", {"name": name, "versions": {}, "time": {}})
        page["versions"][version] = manifest
        page["dist-tags"] = {"latest": version}
        if days_old is not None:
            page["time"][version] = _date(days_old)


def _date(days_old):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time.time() - days_old * DAY))


@contextlib.contextmanager
def serving(wheels):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            page = server.pages.get(urllib.parse.unquote(self.path))
            if page is None:
                return self.send_error(404)
            body = page if isinstance(page, bytes) else json.dumps(page).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            return self.wfile.write(body) if self.command == "GET" else None

        do_HEAD = do_GET

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        server = Server(f"http://127.0.0.1:{listener.server_port}", wheels)
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        yield server
        listener.shutdown()
