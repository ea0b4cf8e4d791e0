"""Keys for POST and the like, beside pywb's own."""

import base64
import gzip
import json

from support import ROOT, public, rows, run, warcstore

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
PARTS = b'--b\r\nContent-Disposition: form-data; name="x y"\r\n\r\n1\r\n2\r\n--b--\r\n'
REQUESTS = [
    ("POST", FORM, b"z=%C3%A9+%2B&WB_wombat_a=%FF&b=#c"),
    ("POST", FORM, b"a=\xff"),
    ("POST", FORM, b"a=" + "é".encode() * 5000),
    ("PUT", JSON, b'{"a": [1, -0.0, 2.5e-5, 1e22, {"a": null, "b c": true}], "d": "~*+"}'),
    ("POST", JSON, b"{"),
    ("POST", "text/plain", b'{"a": ""}'),
    ("POST", "text/plain", b"words"),
    ("POST", "multipart/form-data; boundary=b", PARTS),
    ("POST", "image/png", b""),
    ("OPTIONS", FORM, b"a=1"),
    ("GET", FORM, b""),
]


def archive(path, requests):
    def member(kind, url, link, block):
        head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Date: 2020-01-01T00:00:00Z\r\nWARC-Target-URI: {url}\r\n{link}\r\n"
        head += f"Content-Type: application/http; msgtype={kind}\r\nContent-Length: {len(block)}\r\n\r\n"
        return gzip.compress(head.encode() + block + b"\r\n\r\n")

    with open(path, "wb") as file:
        for number, (url, method, kind, body) in enumerate(requests):
            head = f"{method} / HTTP/1.1\r\nContent-Length: {len(body)}\r\n" + (
                f"Content-Type: {kind}\r\n" if kind else ""
            )
            file.write(
                member("response", url, f"WARC-Record-ID: <urn:n:{number}>", b"HTTP/1.1 200 OK\r\n\r\n")
            )
            file.write(
                member("request", url, f"WARC-Concurrent-To: <urn:n:{number}>", f"{head}\r\n".encode() + body)
            )
    return path


def keys_in(index):
    lines = [(line.split()[0], json.loads(line.split(" ", 2)[2])) for line in index.splitlines()]
    return [(key, line["offset"], line.get("method"), line.get("requestBody")) for key, line in lines]


def test_an_index_has_the_keys_that_pywb_writes(tmp_path):
    path = archive(tmp_path / "a.warc.gz", [("http://example.org/a?m=1", *request) for request in REQUESTS])
    theirs = keys_in(run(ROOT / "target/venv-pywb/bin/cdx-indexer", "-jps", path))
    assert len(theirs) == len(REQUESTS)
    assert keys_in(warcstore("index", path, "--post-keys", "-o", "-")) == theirs


def test_recorded_keys_agree(tmp_path):
    known = [json.loads(line) for line in public("../post-keys.jsonl").read_text().splitlines()]
    requests = [
        (one["url"], one["method"], one["content_type"], base64.b64decode(one["body_base64"]))
        for one in known
    ]
    found = sorted(
        rows(archive(tmp_path / "a.warc.gz", requests), "--fields", "offset,post_key"),
        key=lambda row: row["offset"],
    )
    assert [row["post_key"] for row in found] == [one["key"] for one in known]
