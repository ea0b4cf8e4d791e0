"""The installed package, on the sample that `make demo` uses."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import duckdb
import polars
import pytest
import warcstore

ROOT = Path(__file__).resolve().parents[2]
WILD = ROOT / "tests/data/wild"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    subprocess.run([ROOT / "target/release/examples/make_sample", folder / "in"], check=True)
    assert warcstore.ingest(folder / "store", [folder / "in"]).captures == 34
    return folder


@pytest.fixture(scope="module")
def source(folder):
    return warcstore.open(folder / "store")


def command(*arguments):
    return subprocess.run(
        [ROOT / "target/release/warcstore", *arguments], capture_output=True, check=False, text=True
    )


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        (
            {"url": "*.example.org", "mime": "text/html", "status": 200},
            "*.example.org --mime text/html --status 200",
        ),
        (
            {"url": "example.org", "match": "host", "status": ["3xx", 404]},
            "example.org --match host --status 3xx,404",
        ),
        ({"from_": 2011, "to": date(2016, 10, 3), "latest": True}, "--from 2011 --to 2016-10-03 --latest"),
        (
            {"to": datetime(2008, 4, 30, 11, 30, 2, tzinfo=timezone(timedelta(hours=2)))},
            "--to 20080430093002",
        ),
        (
            {"closest": datetime(2015, 1, 1), "limit": 3, "no_revisits": True},
            "--closest 20150101000000 --limit 3 --no-revisits",
        ),
        (
            {"contains": "<script", "filter": "length>9", "reverse": True},
            "--contains <script --filter length>9 --reverse",
        ),
        ({"collapse": "urlkey"}, "--collapse urlkey"),
    ],
)
def test_selections_are_the_command_lines_on_every_source(folder, keywords, options):
    command("index", folder / "in", "-o", folder / "index.cdxj")
    expected = command(
        "query", folder / "store", *options.split(), "--format", "csv", "--fields", "url,timestamp"
    ).stdout.split()[1:]
    for source in (
        warcstore.open(folder / "store"),
        warcstore.open(folder / "in"),
        warcstore.open(folder / "index.cdxj", folder / "in"),
    ):
        result = source.query(**keywords)
        assert [f"{capture.url},{capture.timestamp}" for capture in result] == expected
        assert result.count() == len(expected) > 0


def test_a_capture_reads_its_body_and_fields_on_demand(source):
    capture = source.query("example.org/about", latest=True).first()
    assert (capture.type, capture.time) == ("revisit", datetime(2021, 5, 20, 9, 30, 1, tzinfo=timezone.utc))
    assert capture.title == capture["css(h1)"] == "About the orchard"
    assert capture.body == b"".join(capture.chunks()) == capture["body"] == capture.content.encode()
    assert capture.to_dict("status,redirect") == {"status": 200, "redirect": None}
    assert capture.links[0]["kind"] == "embed" and not hasattr(capture, "titel")


def test_a_capture_is_the_same_on_every_source_and_in_every_copy(folder, source, tmp_path):
    warcstore.ingest(tmp_path / "shards/1", [folder / "in"])
    warcstore.ingest(tmp_path / "shards/2", [folder / "in"], in_place=True)
    shards = warcstore.open(tmp_path / "shards")
    assert list(shards.query()) == list(source.query()) == list(warcstore.open(folder / "in").query())
    assert len({capture.id for capture in source.query()}) == len(set(source.query())) == 34
    assert {capture.copy_count for capture in shards.query()} == {2}
    assert shards.query(every_copy=True).count() == 68


def test_tables_in_arrow_pandas_duckdb_polars_and_jupyter(source):
    pages = source.query(mime="text/html", fields=["url,status", "title", "links", "body"])
    expected = [capture.to_dict(*pages.fields) for capture in pages]
    assert pages.to_arrow().to_pylist() == polars.DataFrame(pages).to_dicts() == expected
    assert duckdb.sql("select count(*) from pages where status = 404").fetchall() == [(2,)]
    assert pages.to_pandas("title")["title"].iloc[0] == "The Village Orchard"
    assert source.query("nothing.example").to_pandas().shape == (0, 13)
    shown = pages.select("content")._repr_html_()
    assert "&lt;!doctype" in shown and "<html" not in shown and shown.count("<tr>") == 11


def test_functions_add_fields_and_filter(source, tmp_path):
    seen = []

    def words(capture):
        seen.append(capture.url)
        return len(capture.text.split())

    long = (
        source.query(mime="text/html", status=200)
        .with_field("words", words, int)
        .filter("words>20", lambda c: c.type != "revisit")
    )
    table = long.to_pandas("url", "words")
    assert len(seen) == 20 and 0 < len(table) < 10 and table["words"].min() > 20
    assert long.export(tmp_path / "out.csv", "csv") == len(table)
    assert (tmp_path / "out.csv").read_text().splitlines()[0].endswith(",words")
    for use in warcstore.Result.count, warcstore.Result.to_arrow, list:
        with pytest.raises(ZeroDivisionError):
            use(source.query(filter=lambda capture: 1 / 0))
    with pytest.raises(warcstore.InvalidArgument, match="not Integer"):
        source.query().with_field("n", lambda capture: "x", int).to_arrow()


def test_errors_have_the_command_lines_messages(folder, source, tmp_path):
    for raised, call, arguments in [
        (ValueError, lambda: source.query(from_="soon"), [folder / "store", "--from", "soon"]),
        (ValueError, lambda: source.query(fields="titel"), [folder / "store", "--fields", "titel"]),
        (FileNotFoundError, lambda: warcstore.open(tmp_path / "none"), [tmp_path / "none"]),
    ]:
        with pytest.raises(raised) as caught:
            call()
        assert isinstance(caught.value, warcstore.Error)
        assert command("query", *arguments).stderr == f"error: {caught.value}\n"


def test_damage_and_missing_bodies_are_warnings(tmp_path):
    damaged = WILD / "gzip-corrupt-middle.warc.gz"
    with pytest.warns(warcstore.DamageWarning, match="offset"):
        assert warcstore.ingest(tmp_path / "store", damaged).first_problems[0].offset > 0
    with pytest.raises(warcstore.Damaged):
        warcstore.ingest(tmp_path / "strict", damaged, strict=True)
    with pytest.warns(warcstore.ArchiveWarning, match="is missing"):
        assert None in [capture.body for capture in warcstore.open(WILD / "revisit-orphan.warc.gz").query()]


def test_ingest_checks_a_manifest(tmp_path):
    (tmp_path / "sums").write_text(f"{'0' * 32}  chunked.warc.gz\n")
    with pytest.warns(warcstore.DamageWarning, match="has the md5"):
        report = warcstore.ingest(
            tmp_path / "store", WILD / "chunked.warc.gz", manifest=tmp_path / "sums", mend=True
        )
    assert (report.files, report.problems) == (1, 1)


def test_ingest_takes_logs_and_labels_and_derivatives_are_a_source(folder, tmp_path):
    shutil.copytree(folder / "in", tmp_path / "in")
    (tmp_path / "in/crawl.log").write_text("2020-01-01T00:00:00.000Z -2 - http://a.org/ - - - #001 - - - -\n")
    report = warcstore.ingest(tmp_path / "store", tmp_path / "in", logs=True, labels={"owner": "BL"})
    assert (report.other_records, report.skipped_files) == (1, 0)
    labelled = warcstore.open(tmp_path / "store").query(filter="label(owner)=BL")
    assert labelled.count() == 34
    labelled.export(tmp_path / "a.wat.gz", "wat")
    described = warcstore.open(tmp_path / "a.wat.gz", derivatives=True).query()
    assert [capture.title for capture in described] == [capture.title for capture in labelled]


def test_python_runs_on_while_rust_waits(folder, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reports = []
    worker = threading.Thread(
        target=lambda: reports.append(warcstore.ingest(tmp_path / "store", tmp_path / "pipe")), daemon=True
    )
    worker.start()
    (tmp_path / "pipe").write_bytes(min((folder / "in").iterdir()).read_bytes())
    worker.join(120)
    assert reports[0].captures == 7


def test_ctrl_c_interrupts_a_query(source):
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    calls = []

    def slow(capture):
        calls.append(capture)
        if len(calls) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.5)

    with pytest.raises(KeyboardInterrupt):
        source.query().with_field("slow", slow).filter("slow=x").count()
    assert len(calls) < source.query().count()


def test_an_abandoned_iteration_lets_python_end(folder):
    script = "import sys, warcstore; left = iter(warcstore.open(sys.argv[1]).query(filter=lambda c: c.text)); next(left)"
    subprocess.run([sys.executable, "-c", script, folder / "store"], check=True, timeout=120)


def test_what_could_give_a_wrong_answer_is_refused(source):
    for raised, use in [
        (TypeError, lambda: source.query(contains=re.compile("a"))),
        (ValueError, lambda: source.query(mime=[])),
        (RuntimeError, lambda: list(source.query(filter=lambda capture: next(iter([]))))),
        (ValueError, lambda: source.query().with_field("n", lambda capture: b"ab").first().n),
        (ValueError, lambda: source.query().with_field("n", lambda capture: 2**63).first().n),
    ]:
        with pytest.raises(raised):
            use()


def test_archives_stay_in_place_and_indexes_load(folder, source, tmp_path):
    expected = [(capture.url, capture.body) for capture in source.query()]
    shutil.copytree(folder / "in", tmp_path / "in")
    assert command("index", tmp_path / "in", "-o", tmp_path / "index.cdxj").returncode == 0
    stores = tmp_path / "stores"
    assert warcstore.ingest(stores / "left", tmp_path / "in", in_place=True).captures == 34
    assert (
        warcstore.ingest(stores / "loaded", tmp_path / "index.cdxj", archives=tmp_path / "in").captures == 34
    )
    with pytest.warns(warcstore.DamageWarning, match="is not at"):
        assert warcstore.relocate(stores, tmp_path / "in", tmp_path / "moved") == 8
    (tmp_path / "in").rename(tmp_path / "moved")
    for store in stores / "left", stores / "loaded":
        assert [(capture.url, capture.body) for capture in warcstore.open(store).query()] == expected


def test_a_packed_store_gives_the_same_bodies(folder, source, tmp_path):
    store = tmp_path / "store"
    warcstore.ingest(store, folder / "in")
    estimate = warcstore.pack(store, dry_run=True)
    assert estimate.packed_records == 0 < estimate.spare_bytes
    report = warcstore.pack(store)
    assert (report.packed_records, report.kept_records) == (34, 0)
    assert report.bytes_before == estimate.bytes_before
    assert [page.body for page in warcstore.open(store).query()] == [page.body for page in source.query()]
    with pytest.raises(warcstore.NotFound):
        warcstore.pack(tmp_path / "absent")


def test_words_select_and_rank_with_an_index_and_without(folder, source, tmp_path):
    with pytest.warns(warcstore.ArchiveWarning, match="index-text"):
        read = [(page.url, page.timestamp) for page in source.query(text="cider -juice")]
    store = shutil.copytree(folder / "store", tmp_path / "store")
    assert warcstore.index_text(store) > 0 == warcstore.index_text(store)
    indexed = warcstore.open(store)
    assert len(read) == 4
    assert [(page.url, page.timestamp) for page in indexed.query(text=["cider", "-juice"])] == read
    assert len(indexed.query(text="cider").to_pandas("url", "main_text")) == 6

    best, *others = indexed.query("*.example.org").search("cider")
    assert (best.capture.title, best.captures, len(others)) == ("The cider press opens", 2, 2)
    assert "cider press" in best.snippet and best.score > others[0].score
    assert len(indexed.query(limit=5).search("cider", every_capture=True)) == 5
    with pytest.raises(warcstore.InvalidArgument, match="never closed"):
        indexed.query(text='"cider')


def test_rules_are_obeyed_as_a_user(folder, tmp_path):
    store = shutil.copytree(folder / "store", tmp_path / "store")
    for rule in (
        "block example.org/about",
        "exclude shop.example.org/*",
        "allow example.org/about --user staff",
    ):
        assert command("rules", store, "add", *rule.split()).returncode == 0
    public = warcstore.open(store, as_="public")
    about = public.query("example.org/about").first()
    with pytest.warns(warcstore.ArchiveWarning, match="an access rule blocks"):
        assert (about.is_blocked, about.body, about.title) == (True, None, None)
    assert public.query().count() == 30
    assert public.query("example.org/about", filter=lambda page: True).count() == 0
    assert warcstore.open(store, as_="staff").query("example.org/about").first().title == "About the orchard"
    with pytest.warns(warcstore.ArchiveWarning, match="keep 8 of these"):
        warcstore.open(store).query().export(tmp_path / "all.csv", "csv")


def test_main_texts_are_parsed_in_another_interpreter_also_after_a_fork(folder):
    program = """
import os, sys, warcstore
def main_text():
    return warcstore.open(sys.argv[1]).get("example.org").main_text
expected = main_text()
tasks = [f"/proc/self/task/{thread}/children" for thread in os.listdir("/proc/self/task")]
(helper,) = "".join(open(path).read() for path in tasks).split()
assert "serve_as_helper" in open(f"/proc/{helper}/cmdline").read()
if os.fork() == 0:
    os._exit(main_text() != expected)
assert os.wait()[1] == 0 and main_text() == expected != ""
"""
    subprocess.run([sys.executable, "-c", program, folder / "store"], check=True, timeout=60)
