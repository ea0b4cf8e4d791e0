"""CDX servers as sources, `pull`, WASAPI, and crawlers that ask what we hold."""

import gzip
import hashlib
import itertools
import json
import os
import subprocess
import threading
import time
from urllib.parse import unquote
from urllib.request import urlopen

import pytest
import warcstore as package
from support import WARCSTORE, free_port, record, rows, run, server, serving, tool, warcstore
from wayback import Held, replays, scripted, wayback

FAST = ["--rate", "1000"]
FIELDS = ["--fields", "url,timestamp,status,mime,redirect,body_sha1"]
PAGE = b'<link rel=stylesheet href=//cdn.example/s.css><img src="/lost.png"><a href=/x>x</a>'


def site():
    return [
        Held(
            "http://example.org/",
            "20080101000000",
            PAGE,
            headers={"Server": "Old", "Transfer-Encoding": "chunked"},
        ),
        Held("http://example.org/", "20090101000000", PAGE, is_revisit=True),
        Held("http://example.org/", "20100101000000", PAGE),
        Held("http://example.org/busy", "20080101000000", b"Slow down", 429),
        Held("http://example.org/busy", "20090101000000", b"Slow down", 429, is_revisit=True),
        Held(
            "http://example.org/old", "20080101000000", b"", 301, headers={"Location": "http://example.org/"}
        ),
        Held("http://example.org/twin", "20080101000000", b"plain"),
        Held("https://example.org/twin", "20080101000000", b"secure"),
        Held("http://cdn.example/s.css", "20080101000009", b"a{background:url(b.gif)}", mime="text/css"),
        Held("http://cdn.example/s.css", "20200101000000", b"new", mime="text/css"),
        Held("http://cdn.example/b.gif", "20010101000000", b"GIF89a", mime="image/gif"),
        Held("http://cdn.example/b.gif", "20080101000000", b"Gone", 404),
    ]


def attempt(*arguments, **environment):
    words = [WARCSTORE, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False, env=os.environ | environment)


def pull(store, archive, *options):
    return json.loads(
        warcstore("pull", store, f"wayback+{archive.url}", "*.example.org", *FAST, "--json", *options)
    )


@pytest.mark.parametrize("rows_in_page", [1, 7, 1000])
def test_a_listing_is_whole_and_keeps_its_revisits(rows_in_page):
    with wayback(site(), rows_in_page) as archive:
        source = [f"wayback+{archive.url}", "*.example.org", *FAST]
        assert warcstore("query", *source, "--count") == "8\n"
        found = rows(*source, "--status", "200", "--mime", "text/html", "--from", "2009", *FIELDS)
        assert [(row["timestamp"][:4], row["status"]) for row in found] == [("2009", 200), ("2010", 200)]
        assert {row["body_sha1"] for row in found} == {hashlib.sha1(PAGE).hexdigest()}
        assert any("from=2009" in one.path and "statuscode" in one.path for one in archive.log)
        assert attempt("query", source[0]).returncode == 2


def test_a_listing_that_is_cut_short_is_an_error():
    for answer in (
        (200, {}, b'[["urlkey"],'),
        (200, {"Content-Length": "99"}, b"[]"),
        (200, {}, b"<p>Down"),
        (403, {}, b""),
    ):
        with wayback(
            site(), 2, lambda request, answer=answer: "resumeKey" in request.path and answer
        ) as archive:
            ran = attempt("query", f"wayback+{archive.url}", "*.example.org", *FAST, WARCSTORE_RETRIES="1")
            assert (ran.returncode, "example.org/" in ran.stdout) == (1, False)


def test_a_pull_rebuilds_each_capture_and_fetches_nothing_twice(tmp_path):
    captures, store = site(), tmp_path / "store"
    with wayback(captures) as archive:
        planned = pull(store, archive, "--dry-run")
        assert (planned["captures"], replays(archive), store.exists()) == (8, [], False)
        report = pull(store, archive)
        assert (report["captures"], report["repeats"], len(replays(archive))) == (8, 2, 6)
        assert all(request.headers["User-Agent"].startswith("warcstore/") for request in archive.log)
        # Captures of one key and second come in the order of their records, which for a pull is the order of arrival.
        listed = rows(f"wayback+{archive.url}", "*.example.org", *FAST, *FIELDS)
        assert sorted(rows(store, *FIELDS), key=str) == sorted(listed, key=str)

        archive.log.clear()
        captures += [
            Held("http://example.org/", "20110101000000", PAGE),
            Held("http://example.org/n", "20110101000000"),
        ]
        report = package.pull(store, f"wayback+{archive.url}", "*.example.org", rate=1000)
        assert (report.captures, report.known, len(replays(archive))) == (2, 8, 1)

    first, repeat = package.open(store).query("example.org", to=2009)
    assert (first.body, first.http_headers["server"], repeat.type, repeat.body) == (
        PAGE,
        "Old",
        "revisit",
        PAGE,
    )
    assert not {"transfer-encoding", "content-encoding"} & set(first.http_headers)
    assert first.warc_headers["WARC-Source-URI"].endswith("/web/20080101000000id_/http://example.org/")
    assert "original's headers" in repeat.warc_headers["WARCSTORE-Rebuilt"]
    assert rows(store, "example.org/old")[0]["redirect"] == "http://example.org/"
    warcstore("verify", store)
    warcstore("restore", store, "-o", tmp_path / "files")
    run(tool("warcio"), "check", *(tmp_path / "files").iterdir())

    # The crawler's own record is the sounder copy, even of what was pulled as a revisit.
    (tmp_path / "own.warc.gz").write_bytes(record("http://example.org/", "2010-01-01T00:00:00Z", PAGE))
    warcstore("ingest", store, tmp_path / "own.warc.gz")
    assert [row["filename"] for row in rows(store, "example.org", "--from", "2010", "--to", "2010")] == [
        "own.warc.gz"
    ]


def test_a_pull_counts_the_bodies_that_are_not_what_the_index_lists(tmp_path):
    cut = Held("http://example.org/cut", "20080101000000", PAGE)
    listed = cut.row()
    cut.row, cut.body = lambda: listed, PAGE[:20]
    with wayback([cut, Held("http://example.org/whole", "20080101000000", PAGE)]) as archive:
        report = pull(tmp_path / "store", archive)
    assert (report["captures"], report["altered"]) == (2, 1)


def test_what_cannot_be_had_is_listed_and_takedowns_hold(tmp_path):
    captures = [
        Held("http://example.org/a", "20080101000000", b"one", is_replayed=False),
        Held("http://example.org/a", "20090101000000", b"one"),
        Held("http://example.org/secret", "20080101000000", b"secret"),
    ]
    with wayback(captures) as archive:
        ran = attempt("pull", tmp_path, f"wayback+{archive.url}", "example.org/*", *FAST)
        assert ran.returncode == 3 and "http://example.org/a at 20080101000000" in ran.stderr
        assert [(row["timestamp"][:4], row["type"]) for row in rows(tmp_path, "example.org/a")] == [
            ("2009", "response")
        ]
        warcstore("remove", tmp_path, "example.org/secret", "--yes")
        archive.log.clear()
        assert pull(tmp_path, archive, "--filter", "url~secret")["withheld"] == 1
        assert not replays(archive) and not rows(tmp_path, "example.org/secret")


def test_embeds_come_from_any_host_nearest_in_time(tmp_path):
    with wayback(site()) as archive:
        report = pull(tmp_path, archive, "--to", "2008", "--embeds")
    assert (report["needed"], report["missing_embeds"]) == (2, 1)
    assert [row["timestamp"] for row in rows(tmp_path, "*.cdn.example")] == [
        "20010101000000",
        "20080101000009",
    ]


def test_all_threads_keep_one_pace_and_pause_after_a_429(tmp_path):
    captures = [Held(f"http://example.org/{n}", "20080101000000", b"%d" % n) for n in range(12)]
    numbers = itertools.count()
    with wayback(
        captures, fault=lambda _: next(numbers) == 4 and (429, {"Retry-After": "2"}, b"")
    ) as archive:
        warcstore("pull", tmp_path, f"wayback+{archive.url}", "example.org/*")
    times = [request.time for request in archive.log]
    # A request that had its turn before the refusal came may still arrive.
    assert sum(times[4] < moment < times[4] + 2 for moment in times) <= 2
    assert len(times) == 14 and times[-1] - times[1] > 3


def test_a_killed_pull_goes_on(tmp_path):
    captures = [Held(f"http://example.org/{n}", "20080101000000", b"%d" % n) for n in range(30)]
    numbers, stalled, killed = itertools.count(), threading.Event(), threading.Event()

    def stall(_):
        if next(numbers) > 10 and not killed.is_set():
            stalled.set()
            killed.wait(60)

    with wayback(captures, fault=stall) as archive:
        command = [WARCSTORE, "pull", tmp_path, f"wayback+{archive.url}", "example.org/*", "--rate", "20"]
        with subprocess.Popen(command) as process:
            stalled.wait(60)
            time.sleep(2)
            process.kill()
        killed.set()
        (spool,) = (tmp_path / ".pulling").iterdir()
        spool.write_bytes(spool.read_bytes() + record("http://example.org/torn", "2008", b"x" * 99)[:60])
        archive.log.clear()
        assert (pull(tmp_path, archive)["known"], len(replays(archive)), len(rows(tmp_path))) == (10, 20, 30)


def test_a_takedown_covers_what_a_killed_pull_has_left(tmp_path):
    (tmp_path / "a.warc.gz").write_bytes(record("http://example.org/", "2008", b"open"))
    store = tmp_path / "store"
    warcstore("ingest", store, tmp_path / "a.warc.gz")
    (store / ".pulling").mkdir()
    (store / ".pulling/pulled.warc.gz").write_bytes(record("http://example.org/gone", "2008", b"secret"))
    assert json.loads(warcstore("status", store, "--json"))["needs"] == ["pull"]
    assert "Removed 1 capture" in warcstore("remove", store, "example.org/gone", "--yes")
    assert (len(rows(store)), (store / ".pulling").exists()) == (1, False)


def test_coverage_counts_what_a_server_has_below_a_seed(tmp_path):
    (tmp_path / "seeds").write_text("example.org\n")
    held = [Held(f"http://example.org/{name}", "20080101000000", name.encode()) for name in ["", "a", "b/c"]]
    with wayback(held) as archive:
        options = ["--urls", tmp_path / "seeds", "--format", "jsonl", *FAST]
        assert json.loads(warcstore("coverage", f"wayback+{archive.url}", *options))["pages"] == 3


def test_a_pull_names_what_an_index_cannot_give_and_notes_what_is_restricted(tmp_path):
    # Records that share a gzip member have no offsets of their own.
    shared = b"".join(gzip.decompress(record(f"http://example.org/{name}", "2008", b"x")) for name in "ab")
    (tmp_path / "shared.warc.gz").write_bytes(gzip.compress(shared))
    first = gzip.decompress(record("http://example.org/long", "2008", b"start"))
    segment = b"WARC/1.0\r\nWARC-Record-ID: <urn:x:1>\r\nWARC-Segment-Number: 1\r\n" + first[10:]
    (tmp_path / "own.warc.gz").write_bytes(
        gzip.compress(segment) + record("http://example.org/z", "2008", b"x")
    )
    store = tmp_path / "store"
    attempt("ingest", store, tmp_path / "shared.warc.gz", tmp_path / "own.warc.gz")
    with serving(store) as ours:
        source = [f"cdx+{ours}/store/cdx", "example.org/*", "--archives", f"{ours}/store/warcs/", *FAST]
        outcome = attempt("pull", tmp_path / "copy", *source)
    assert outcome.returncode == 3 and "segments" in outcome.stderr, outcome.stderr
    assert rows(tmp_path / "copy")[-1]["url"] == "http://example.org/z"
    warcstore("rules", store, "add", "exclude", "example.org/z")
    assert "1 restricted capture" in attempt("pull", tmp_path / "other", store, "example.org/z").stderr


def test_records_come_unchanged_from_our_server_and_from_pywb(sample, store, tmp_path):
    fields = ["--fields", "id,url,timestamp,status,mime,type,body_sha1,warc_headers"]
    expected = rows(store, "*.example.org", "--from", "2021", *fields)
    assert any(row["type"] == "revisit" for row in expected)
    pywb, port = tool("wayback").parents[2] / "venv-pywb/bin", free_port()
    run(pywb / "wb-manager", "init", "c", cwd=tmp_path)
    run(pywb / "wb-manager", "add", "c", *sample.iterdir(), cwd=tmp_path)
    with (
        serving(store) as ours,
        server(port, pywb / "wayback", "-b", "127.0.0.1", "-p", port, cwd=tmp_path) as theirs,
    ):
        for number, (index, archives) in enumerate(
            [
                (f"{ours}/demo/cdx", f"{ours}/demo/warcs/"),
                (f"{ours}/demo/cdx/search/cdx", None),
                (f"{theirs}/c/cdx", sample),
            ]
        ):
            source = [f"cdx+{index}", "*.example.org", *FAST, "--from", "2021"]
            assert warcstore("query", *source, "--count") == f"{len(expected)}\n"
            if archives:
                assert rows(*source, "--archives", archives, *fields) == expected
                warcstore("pull", tmp_path / str(number), *source, "--archives", archives)
                assert rows(tmp_path / str(number), "--from", "2021", *fields) == expected
                assert "Pulled 0 " in warcstore(
                    "pull", tmp_path / str(number), *source, "--archives", archives
                )


def test_pages_are_followed_past_an_empty_one():
    def answer(request):
        if "showNumPages" in request.path:
            return 200, {}, b'{"pages": 3, "pageSize": 5, "blocks": 11}\n'
        if "page=1" in request.path:
            return 404, {}, b'{"message": "No Captures found for: example.org"}'
        line = {"url": f"http://example.org/{request.path[-1]}", "mime": "text/html", "status": "200"}
        return 200, {}, f"org,example)/ 20080101000000 {json.dumps(line)}\n".encode()

    with scripted(answer) as index:
        assert warcstore("query", f"cdx+{index.url}/index", "example.org/*", *FAST, "--count") == "2\n"


def test_wasapi_files_are_checked_and_the_password_stays_with_its_hosts(tmp_path):
    files = {name: record(f"http://example.org/{name}", "2020", b"") for name in "abc"}

    def give(request):
        return 200, {}, files[request.path[-1]]

    def list_files(request):
        if request.headers["Authorization"] != "Basic bWU6cGFzcy13MHJk":
            return 200, {}, b'{"count": 0, "files": []}'
        if "file" in request.path:
            return give(request)
        entries = [
            {
                "filename": "a.warc.gz",
                "locations": ["/file?a"],
                "checksums": {"md5": hashlib.md5(files["a"]).hexdigest()},
            },
            {
                "filename": "b.warc.gz",
                "locations": [f"{other.url}/b"],
                "checksum": f"sha1:{hashlib.sha1(files['b']).hexdigest()}",
            },
            {"filename": "c.warc.gz", "locations": [f"{other.url}/c"], "checksums": {"sha1": "0" * 40}},
        ]
        page = (
            {"files": entries[2:]} if "page=2" in request.path else {"files": entries[:2], "next": "?page=2"}
        )
        return 200, {}, json.dumps({"count": 3, **page}).encode()

    with scripted(give) as other, scripted(list_files) as wasapi:
        assert "WASAPI_USER" in attempt("ingest", tmp_path, f"wasapi+{wasapi.url}/webdata").stderr
        ran = attempt("ingest", tmp_path, f"wasapi+{wasapi.url.replace('//', '//me:pass-w0rd@')}/webdata")
    assert (ran.returncode, ran.stderr.count("warning"), "/c" in ran.stderr) == (3, 1, True)
    assert [row["filename"] for row in rows(tmp_path)] == ["a.warc.gz", "b.warc.gz", "c.warc.gz"]
    assert not any(request.headers["Authorization"] for request in other.log)
    assert "w0rd" not in ran.stderr + ran.stdout
    assert not any(b"w0rd" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_wget_and_zeno_learn_what_we_hold(tmp_path):
    def answer(request):
        return 200, {"Content-Type": "text/html"}, f"<a href=/b>b</a>{unquote(request.path)}".encode()

    store = tmp_path / "store"
    with scripted(answer) as origin:
        crawl = ["wget", "-q", "-r", "--no-proxy", "--delete-after", "-e", "robots=off", f"{origin.url}/a"]
        run(*crawl, "--warc-file=first", cwd=tmp_path)
        warcstore("ingest", store, tmp_path / "first.warc.gz")
        warcstore("export", store, "--format", "wget-dedup", "-o", tmp_path / "held.cdx")
        time.sleep(1.1)
        run(*crawl, "--warc-file=second", "--warc-dedup=held.cdx", cwd=tmp_path)
    warcstore("ingest", store, tmp_path / "second.warc.gz")
    found = rows(store, f"{origin.url}/*", "--fields", "type,timestamp,digest,body_sha1")
    assert [row["type"] for row in found] == ["response", "revisit"] * 2
    assert found[0]["body_sha1"] == found[1]["body_sha1"] != found[2]["body_sha1"] == found[3]["body_sha1"]
    with serving(store) as ours:
        words = urlopen(f"{ours}/store/web/timemap/cdx?url={origin.url}/a&limit=-1").read().decode().split()
    assert (len(words), words[1], words[3], f"sha1:{words[5]}") == (
        7,
        found[0]["timestamp"],
        "text/html",
        found[0]["digest"],
    )
