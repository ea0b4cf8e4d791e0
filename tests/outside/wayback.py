"""A stand-in for the Wayback Machine on loopback, with its known traps, and for any other server that a test scripts."""

import base64
import gzip
import hashlib
import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

NAMES = ["urlkey", "timestamp", "original", "mimetype", "statuscode", "digest", "length"]


@dataclass
class Held:
    url: str
    time: str
    body: bytes = b""
    status: int = 200
    mime: str = "text/html"
    headers: dict = field(default_factory=dict)
    is_revisit: bool = False
    is_replayed: bool = True

    def row(self):
        digest = base64.b32encode(hashlib.sha1(self.body).digest()).decode()
        kind = ["warc/revisit", "-"] if self.is_revisit else [self.mime, str(self.status)]
        return [key_of(self.url), self.time, self.url, *kind, digest, str(len(self.body) + 300)]


def key_of(url):
    return re.sub(r"^https?://(www\.)?", "", url).lower().rstrip("/")


@contextmanager
def scripted(answer):
    """`answer` is given each request, and returns its status, headers and body. The server keeps the requests as `log`."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.time = time.monotonic()
            server.log.append(self)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.log, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def listing(captures, query, rows_in_page):
    asked = {name: values[0] for name, values in query.items()}
    wanted = key_of(asked["url"])
    covers = {
        "exact": lambda key: key == wanted,
        "domain": lambda key: f".{key.split('/')[0]}".endswith(f".{wanted}"),
    }.get(asked["matchType"], lambda key: key.startswith(wanted))
    rows = sorted(capture.row() for capture in captures)
    rows = [row for row in rows if covers(row[0]) and asked.get("from", "") <= row[1] <= asked.get("to", "9")]
    for rule in query.get("filter", []):
        name, pattern = rule.lstrip("!").split(":", 1)
        rows = [
            row for row in rows if bool(re.fullmatch(pattern, row[NAMES.index(name)])) != (rule[0] == "!")
        ]
    # As the real key does, this one skips the rest of its second.
    rows = [row for row in rows if " ".join(row[:2]) > asked.get("resumeKey", "")]
    if "showResumeKey" in asked and len(rows) >= rows_in_page:
        rows = [*rows[:rows_in_page], [], [" ".join(rows[rows_in_page - 1][:2])]]
    return 200, {}, json.dumps(rows and [NAMES, *rows]).encode()


def replay(captures, stamp, url):
    held = [one for one in captures if key_of(one.url) == key_of(url) and one.is_replayed]
    if not held:
        return 404, {}, b"Not held"
    best = min(held, key=lambda one: (abs(int(one.time) - int(stamp)), one.url != url))
    if best.time != stamp:
        return 302, {"Location": f"/web/{best.time}id_/{best.url}"}, b""
    moment = format_datetime(datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=UTC), usegmt=True)
    headers = {"Memento-Datetime": moment, "Link": f'<{best.url}>; rel="original"', "Content-Type": best.mime}
    for name, value in best.headers.items():
        headers |= (
            {name: f"/web/{stamp}id_/{value}"} if name == "Location" else {f"X-Archive-Orig-{name}": value}
        )
    return best.status, {**headers, "Content-Encoding": "gzip"}, gzip.compress(best.body)


def wayback(captures, rows_in_page=1000, fault=lambda request: None):
    def answer(request):
        if found := re.fullmatch(r"/web/(\d+)id_/(.*)", request.path):
            return fault(request) or replay(captures, *found.groups())
        return fault(request) or listing(captures, parse_qs(urlsplit(request.path).query), rows_in_page)

    return scripted(answer)


def replays(server):
    return [request.path for request in server.log if request.path.startswith("/web/")]
