"""Real Wayback clients, against the server."""

import hashlib
import json
import os
import urllib.error
import urllib.request

import pytest
from support import ROOT, free_port, public, rows, run, server, serving, tool, warcstore

# pywb pins old libraries, so it has an environment of its own.
PYWB = ROOT / "target/venv-pywb/bin/pywb"


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


def fetch(url):
    try:
        with urllib.request.build_opener(NoRedirects, urllib.request.ProxyHandler({})).open(url) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


@pytest.fixture(params=["iana", "made up"])
def collection(request, tmp_path, sample):
    wild = ROOT / "tests/data/wild"
    awkward = [
        "gzip-one-member.warc.gz",
        "zstd-frames.warc.zst",
        "revisit-digest-only.warc.gz",
        "segmented.warc.gz",
        "revisit-not-modified.warc.gz",
    ]
    inputs = (
        [public("iana.warc.gz")] if request.param == "iana" else [sample, *(wild / name for name in awkward)]
    )
    warcstore("ingest", tmp_path / "demo", *inputs)
    return tmp_path / "demo"


def replayed(tmp_path, index, ours, captures):
    """The SHA-1 of what pywb gives for each capture."""
    (tmp_path / "config.yaml").write_text(
        f"collections:\n  demo:\n    index: {index}\n    archive_paths: {ours}/demo/warcs/\n"
    )
    port = free_port()
    with server(port, PYWB, "-b", "127.0.0.1", "-p", port, cwd=tmp_path) as pywb:
        answers = [fetch(f"{pywb}/demo/{row['timestamp']}id_/{row['url']}") for row in captures]
    return [(status, hashlib.sha1(body).hexdigest()) for status, body in answers]


def successes(store):
    found = rows(store, "--fields", "url,timestamp,type,body_sha1", "--filter", "status!~^(30[^4]|[45])")
    assert len(found) > 30 and any(row["type"] == "revisit" for row in found)
    return found


def test_pywb_replays_every_body_through_the_cdx_api(collection, tmp_path):
    captures = successes(collection)
    with serving(collection) as ours:
        assert replayed(tmp_path, f"cdx+{ours}/demo/cdx", ours, captures) == [
            (200, row["body_sha1"]) for row in captures
        ]


def test_pywb_replays_through_the_xml_query(tmp_path):
    warcstore("ingest", tmp_path / "demo", public("iana.warc.gz"))
    captures = successes(tmp_path / "demo")
    with serving(tmp_path / "demo") as ours:
        assert replayed(tmp_path, f"xmlquery+{ours}/demo/xmlquery", ours, captures) == [
            (200, row["body_sha1"]) for row in captures
        ]


@pytest.mark.parametrize("route", ["cdx", "cdx/search/cdx"])
def test_cdx_toolkit_lists_a_domain_and_stops(store, route):
    with serving(store) as ours:
        command = [tool("cdxt"), "--source", f"{ours}/demo/{route}", "iter", "--jsonl", "*.example.org"]
        listed = run(*command, env={**os.environ, "CDXT_DEFAULT_MIN_RETRY_INTERVAL": "0.01"})
    found = [json.loads(line) for line in listed.splitlines()]
    assert [(row["url"], row["timestamp"]) for row in found] == [
        (row["url"], row["timestamp"]) for row in rows(store, "*.example.org")
    ]
