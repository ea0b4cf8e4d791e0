"""Write the store beside this file: python make.py PROGRAM, where PROGRAM is built from commit 1ffc709.

`store` has removals, rules, a subset, labels, packed blocks, logs and a text index. The files beside it hold its answers.
"""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROGRAM = os.path.abspath(sys.argv[1])
FIELDS = "url,timestamp,filename,offset,body_sha1,label(collection)"
NAMES = ["apple", "pear", "plum", "quince", "sloe"]


def record(kind: str, url: str, name: str, block: bytes, *more: str) -> bytes:
    fields = [
        f"WARC-Type: {kind}",
        f"WARC-Record-ID: <urn:test:{kind}-{name}>",
        "WARC-Date: 2020-03-04T05:06:07Z",
        f"WARC-Target-URI: {url}",
        *more,
        f"Content-Length: {len(block)}",
    ]
    whole = "\r\n".join(["WARC/1.1", *fields, "", ""]).encode() + block + b"\r\n\r\n"
    return gzip.compress(whole, mtime=0)


def page(name: str) -> bytes:
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + f"<p>All about the {name}. ".encode() * 40
    return record("response", f"http://example.org/{name}", name, block, "Content-Type: application/http")


def texts(name: str) -> bytes:
    url, text, plain = (
        f"http://example.org/{name}",
        f"The text of the {name}".encode(),
        "Content-Type: text/plain",
    )
    conversion = record("conversion", url, name, text, f"WARC-Refers-To: <urn:test:response-{name}>", plain)
    return conversion + record("resource", f"urn:text:{url}", name, text, plain)


def run(command: str) -> bytes:
    done = subprocess.run([PROGRAM, *command.split()], env={}, check=False, capture_output=True)
    # That release takes the stack trace in a log of errors for a bad line.
    assert done.returncode in (0, 3), done.stderr
    return done.stdout


os.chdir(Path(__file__).parent)
for folder in ("in", "more", "store"):
    shutil.rmtree(folder, ignore_errors=True)
Path("in").mkdir()
Path("in/pages.warc.gz").write_bytes(b"".join(map(page, NAMES)))
Path("in/texts.warc.gz").write_bytes(b"".join(map(texts, NAMES[:2])))
Path("more").mkdir()
Path("more/leftovers.warc.gz").write_bytes(texts("sloe"))
FAILURE = (
    "2020-03-04T05:06:09.000Z -2 - http://example.org/down L http://example.org/sloe unknown #001 - - - -\n"
)
Path("more/crawl.log").write_text(FAILURE)
Path("more/nonfatal-errors.log").write_text(
    FAILURE.replace(":09.", ":08.") + " java.net.ConnectException: refused\n"
)
run("ingest store in more --logs --label collection=orchard")
run("subset store save fruit example.org/*")
run("remove store example.org/quince --reason first --yes")
run("remove store example.org/sloe --reason second --yes")
run("rules store add block example.org/plum")
run("pack store")
run("index-text store")
Path("captures.jsonl").write_bytes(run(f"query store --as public --format jsonl --fields {FIELDS}"))
Path("fruit.jsonl").write_bytes(Path("store/SUBSETS/fruit.jsonl").read_bytes())
for pattern in ("LOG*", "LOCK", "OPTIONS-*"):
    for path in Path("store/db").glob(pattern):
        path.unlink()
