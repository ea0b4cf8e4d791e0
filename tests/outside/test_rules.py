"""Access rules, beside pywb and behind it."""

import json
import urllib.parse
import urllib.request
from datetime import datetime, timedelta, timezone

import pytest
from support import free_port, manuals_proxy, public, record, rows, run, server, serving, warcstore
from test_clients import PYWB, replayed

USER_HEADER = "X-Pywb-ACL-User"


def urls_near(key):
    """The URL that a key stands for, and others that it may or may not cover."""
    host, path = key.removesuffix("###").split(")", 1)
    host = ".".join(reversed(host.split(",")))
    return [f"http://{start}{path}{end}" for start in (host, f"sub.{host}") for end in ("", "x", "/x")]


def verdict(base, url, user):
    address = f"{base}/demo/cdx?{urllib.parse.urlencode({'url': url, 'output': 'json'})}"
    request = urllib.request.Request(address, headers={USER_HEADER: user} if user else {})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        lines = response.read().splitlines()
    return json.loads(lines[0]).get("access", "allow") if lines else "exclude"


def is_listed_difference(url, user, ours, theirs):
    """These are in docs/server.md."""
    is_for_public = not user and url.startswith(("http://idpf.github.io/", "http://africau.edu/"))
    is_out_of_order = url.startswith("http://example.org/?example=1")
    return (ours, theirs) == ("block", "allow") and (is_for_public or is_out_of_order)


@pytest.mark.parametrize("name", ["pywb.aclj", "ukwa-blocks.aclj"])
def test_our_verdicts_are_pywbs(tmp_path, name):
    rules = public(f"../rules/{name}")
    urls = sorted({url for line in rules.read_text().splitlines() for url in urls_near(line.split()[0])})
    (tmp_path / "a.warc.gz").write_bytes(b"".join(record(url, "2020-01-01T00:00:00Z", b"") for url in urls))
    warcstore("index", tmp_path / "a.warc.gz", "-o", tmp_path / "demo.cdxj")
    warcstore("ingest", tmp_path / "demo", tmp_path / "a.warc.gz")
    warcstore("rules", tmp_path / "demo", "import", rules)
    (tmp_path / "config.yaml").write_text(
        f"collections:\n  demo:\n    index_paths: demo.cdxj\n    archive_paths: .\n    acl_paths: {rules}\n"
    )
    port, cases = free_port(), [(url, user) for url in urls for user in ("", "public", "staff", "staff2")]
    with (
        server(port, PYWB, "-b", "127.0.0.1", "-p", port, cwd=tmp_path) as pywb,
        serving(tmp_path / "demo", "--user-header", USER_HEADER) as imported,
        serving(tmp_path / "demo.cdxj", "--rules", rules, "--user-header", USER_HEADER) as added,
    ):
        theirs, ours, also = ([verdict(base, *case) for case in cases] for base in (pywb, imported, added))
    assert ours == also and set(ours) == {"allow", "block", "exclude"}
    different = [
        (*case, *pair) for case, *pair in zip(cases, ours, theirs, strict=True) if pair[0] != pair[1]
    ]
    assert [case for case in different if not is_listed_difference(*case)] == []
    assert different


def verdicts_by_time(base, url, user, collection="demo"):
    address = f"{base}/{collection}/cdx?{urllib.parse.urlencode({'url': url, 'output': 'json'})}"
    request = urllib.request.Request(address, headers={USER_HEADER: user} if user else {})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return {line["timestamp"]: line.get("access", "allow") for line in map(json.loads, response)}


@pytest.mark.parametrize(
    "changes",
    [
        ["embargo 1y", "add allow example.org/a/*", "add allow example.org/a/b --user ada --ignore-embargo"],
        ["add exclude example.org/a/*", "add allow example.org/a/b --from 2015 --to 2015"],
        ["add block example.org/a/b --from 2015 --to 2015", "add exclude example.org/a/* --to 2010"],
        ["add block *.example.org --user public", "add allow example.org/a/b --until 9000"],
        ["add exclude example.org/a/*", "add allow urn:text:http://example.org/ --match exact"],
        ["add exclude *", "add allow *.example.com", "add block shop.example.com/* --user ada"],
    ],
)
def test_exported_rules_open_nothing_in_pywb_that_is_closed_here(tmp_path, changes):
    pages = [
        "example.org/",
        "example.org/a/b",
        "example.org/a/c",
        "shop.example.com/",
        "example.com/",
        "z.zw/",
    ]
    urls = [f"{copy}http://{page}" for page in pages for copy in ("", "urn:text:")]
    last_week = datetime.now(timezone.utc) - timedelta(days=7)
    dates = ["2010-06-01T00:00:00Z", "2015-06-01T00:00:00Z", f"{last_week:%Y-%m-%dT%H:%M:%SZ}"]
    (tmp_path / "a.warc.gz").write_bytes(b"".join(record(url, date, b"") for url in urls for date in dates))
    warcstore("index", tmp_path / "a.warc.gz", "-o", tmp_path / "demo.cdxj")
    warcstore("ingest", tmp_path / "demo", tmp_path / "a.warc.gz")
    for change in changes:
        warcstore("rules", tmp_path / "demo", *change.split())
    warcstore("rules", tmp_path / "demo", "export", tmp_path / "rules.aclj")
    (tmp_path / "config.yaml").write_text(
        "collections:\n"
        "  demo:\n    index_paths: demo.cdxj\n    archive_paths: .\n    acl_paths: rules.aclj\n"
        "  unruled:\n    index_paths: demo.cdxj\n    archive_paths: .\n"
    )
    port, openness = free_port(), {None: 0, "block": 1, "allow": 2, "allow_ignore_embargo": 2}
    with (
        server(port, PYWB, "-b", "127.0.0.1", "-p", port, cwd=tmp_path) as pywb,
        serving(tmp_path / "demo", "--user-header", USER_HEADER) as ours,
    ):
        opened = 0
        for url in urls:
            assert len(verdicts_by_time(pywb, url, "", "unruled")) == len(dates), url
            for user in ("", "ada", "bob"):
                here = verdicts_by_time(ours, url, user)
                for time, access in verdicts_by_time(pywb, url, user).items():
                    assert openness[access] <= openness[here.get(time)], (url, user, time)
                    opened += access != "block"
    assert opened


@pytest.mark.parametrize("source", ["store", "index"])
def test_pywb_in_front_replays_just_what_is_allowed(tmp_path, sample, source):
    warcstore("ingest", tmp_path / "demo", sample)
    for rule in (
        "block example.org/logo.svg",
        "exclude example.org/about --to 2008",
        "exclude shop.example.org/*",
    ):
        warcstore("rules", tmp_path / "demo", "add", *rule.split())
    warcstore("rules", tmp_path / "demo", "export", tmp_path / "rules.aclj")
    warcstore("index", sample, "-o", tmp_path / "demo.cdxj")
    index = [tmp_path / "demo.cdxj", "--archives", sample, "--rules", tmp_path / "rules.aclj"]
    captures = rows(tmp_path / "demo", "--fields", "url,timestamp,body_sha1", "--status", "200")
    with serving(*([tmp_path / "demo"] if source == "store" else index), "--downloads", "none") as ours:
        answers = replayed(tmp_path, f"cdx+{ours}/demo/cdx", ours, captures)
    for row, (status, body_sha1) in zip(captures, answers, strict=True):
        expected = 451 if "logo" in row["url"] else 404 if "shop" in row["url"] else 200
        assert (status, body_sha1 == row["body_sha1"]) == (expected, expected == 200), row


def test_the_manuals_proxy_passes_urls_passwords_and_addresses_on(store, tmp_path):
    port, certificate = free_port(), tmp_path / "certificate"
    run("htpasswd", "-Bbc", tmp_path / "users", "ada", "sesame")
    with (
        serving(store, "--public", "--users", tmp_path / "users", "--log", tmp_path / "audit") as ours,
        manuals_proxy(tmp_path, port, ours, ours),
    ):
        curl = ["curl", "-si", "--noproxy", "*", "--cacert", certificate, "-u", "ada:sesame"]
        base = f"https://127.0.0.1:{port}"
        page = run(
            *curl, "-H", "X-Forwarded-For: 192.0.2.1", f"{base}/demo/2011id_/http://www.example.org/about"
        )
        assert "anyone may pick" in page and f"<{base}/demo/timemap/" in page
        assert run(*curl, f"{base}/-/metrics").startswith("HTTP/1.1 403")
    [line] = map(json.loads, (tmp_path / "audit").read_text().splitlines())
    assert (line["user"], line["address"], line["status"]) == ("ada", "127.0.0.1", 200)
