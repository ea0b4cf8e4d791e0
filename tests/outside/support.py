"""Running the built program, and servers on loopback."""

import grp
import gzip
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SECRET = "s3cr3t-0f-the-test"
WARCSTORE = ROOT / "target/release/warcstore"


def run(*command, **options):
    ran = subprocess.run(
        [str(word) for word in command], capture_output=True, check=False, text=True, timeout=300, **options
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def warcstore(*arguments, **options):
    return run(WARCSTORE, *arguments, **options)


def tool(name):
    return Path(sys.executable).with_name(name)


def rows(source, *selection, **options):
    return [
        json.loads(line)
        for line in warcstore("query", source, *selection, "--format", "jsonl", **options).splitlines()
    ]


def public(name):
    """An archive of another project's, which may not be copied into this one."""
    if "PUBLIC_ARCHIVES" not in os.environ:
        pytest.skip("PUBLIC_ARCHIVES names no folder")
    return Path(os.environ["PUBLIC_ARCHIVES"], name).resolve()


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def server(port, *command, **options):
    process = subprocess.Popen([str(word) for word in command], **options)
    try:
        deadline = time.monotonic() + 90
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, f"{command[0]} did not start"
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def serving(*arguments):
    port = free_port()
    return server(port, WARCSTORE, "serve", *arguments, "--listen", f"127.0.0.1:{port}")


def record(url, date, body, status="200 OK", mime="text/html"):
    """A response as a gzip member."""
    return member("response", url, date, f"HTTP/1.1 {status}\r\nContent-Type: {mime}\r\n\r\n".encode() + body)


def member(kind, url, date, block):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Date: {date}\r\nWARC-Target-URI: {url}\r\nContent-Length: {len(block)}\r\n\r\n"
    return gzip.compress(head.encode() + block + b"\r\n\r\n", 1, mtime=0)


def manuals_proxy(folder, port, pages, scripts):
    """nginx with TLS before our two origins, as docs/access.md sets it up. NGINX may name another build of it."""
    subject = [
        "-subj",
        "/CN=localhost",
        "-addext",
        "subjectAltName=IP:127.0.0.1,DNS:archive.test,DNS:replay.test",
    ]
    files = ["-keyout", folder / "key", "-out", folder / "certificate"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *subject)
    site = (ROOT / "docs/access.md").read_text().split("```nginx")[1].split("```")[0]
    for written, ours in {
        "443": f"127.0.0.1:{port}",
        "http://127.0.0.1:8090": pages,
        "http://127.0.0.1:8091": scripts,
        "replay.example.net": "replay.test",
        "/etc/ssl/archive.pem": str(folder / "certificate"),
        "/etc/ssl/private/archive.key": str(folder / "key"),
    }.items():
        site = site.replace(written, ours)
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"user nobody {grp.getgrgid(os.getgid()).gr_name}; daemon off; master_process off; pid pid; "
        f"events {{}} http {{ access_log off; {folders} {site} }}"
    )
    nginx = os.environ.get("NGINX", ROOT / "target/nginx/bin/nginx")
    return server(port, nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr")
