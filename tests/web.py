"""A web server on loopback that serves ranges, notes each request, and fails on demand."""

import contextlib
import http.server
import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Site:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def fail(self, pattern, status, times=10**6):
        """Answer so many of the requests that match, as in "GET /a.tif bytes=0-", with a status."""
        (new := self.folder / "fault.new").write_text(json.dumps([pattern, status, times]))
        new.replace(self.folder / "fault.json")

    def list_folders(self):
        (self.folder / "listings").touch()

    def requests(self):
        return list(map(json.loads, (self.folder / "requests.log").read_text().splitlines()))


@contextlib.contextmanager
def serving(folder):
    """In a process of its own, because GDAL may hold the GIL while it waits for an answer."""
    command = [sys.executable, __file__]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Site(folder, f"http://127.0.0.1:{int(server.stdout.readline())}")
        finally:
            server.terminate()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with open("requests.log", "a") as log:
            print(json.dumps({"path": self.path, **self.headers}), file=log)
        fault, wanted = Path("fault.json"), self.headers.get("Range", "")
        pattern, status, times = json.loads(fault.read_text()) if fault.exists() else ("", 0, 0)
        if times and re.search(pattern, f"{self.command} {self.path} {wanted}"):
            fault.write_text(json.dumps([pattern, status, times - 1]))
            return status and self.send_error(status)  # 0 hangs up without an answer
        file = Path(unquote(urlsplit(self.path).path[1:]))
        if not file.exists() or (file.is_dir() and not Path("listings").exists()):
            return self.send_error(404)
        if file.is_dir():
            links = (part.name + ("/" if part.is_dir() else "") for part in file.iterdir())
            whole = content = "".join(f'<a href="{link}">{link}</a>' for link in links).encode()
        else:
            whole = content = file.read_bytes()
        self.send_response(206 if wanted else 200)
        if wanted:
            first, last = wanted.removeprefix("bytes=").split("-")
            span = range(len(whole))[int(first) : int(last or len(whole)) + 1]
            content = whole[span.start : span.stop]
            self.send_header("Content-Range", f"bytes {span.start}-{span.stop - 1}/{len(whole)}")
        self.send_header("Content-Length", len(content))
        self.send_header("Accept-Ranges", "bytes")
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
