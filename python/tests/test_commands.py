"""Each command's twin in the package."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import duckdb
import polars
import pytest
import warcstore
from polars import col
from polars.testing import assert_frame_equal

ROOT = Path(__file__).resolve().parents[2]


def command(*arguments):
    program = ROOT / "target/release/warcstore"
    return subprocess.run([program, *arguments], capture_output=True, check=True, text=True).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    subprocess.run([ROOT / "target/release/examples/make_sample", folder / "in", folder / "logs"], check=True)
    warcstore.ingest(folder / "store", [folder / "in", folder / "logs"], logs=True)
    warcstore.index_text(folder / "store")
    (folder / "seeds.txt").write_text("example.org\nmissing.example\n")
    return folder


@pytest.fixture(scope="module")
def source(folder):
    return warcstore.open(folder / "store")


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder / "store", tmp_path / "copy")


def test_every_command_has_a_twin():
    commands = re.findall(r"^  ([a-z-]+)  ", command("--help"), re.MULTILINE)
    assert {"query", "links", "status"} <= set(commands)
    # These are about the command line itself.
    for name in set(commands) - {"help", "completions", "manpages"}:
        homes = (warcstore, warcstore.Source, warcstore.Result)
        assert any(callable(getattr(home, name.replace("-", "_"), None)) for home in homes), name


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda source: source.query().stats(by=["year", "mime"], top=5), "stats --by year,mime --top 5"),
        (lambda source: source.query().terms("year", top=2), "terms --by year --top 2"),
        (lambda source: source.query(latest=True).links(), "links --latest"),
        (lambda source: source.query().links("target_host"), "links --by target_host"),
        (
            lambda source: source.query(urls=["example.org", "missing.example"]).coverage(),
            "coverage --urls seeds.txt",
        ),
        (lambda source: source.crawl_log(status=200), "crawl-log --status 200"),
        (lambda source: source.crawl_log(by="outcome"), "crawl-log --by outcome"),
        (lambda source: source.files(fields="filename,captures"), "files --fields filename,captures"),
        (lambda source: source.query().search("orchard"), "search orchard"),
        (lambda source: source.query().search("orchards presses", any=True), "search orchards␣presses --any"),
        (lambda source: source.query(distinct="near"), "query --distinct near"),
        (lambda source: source.query().diff((2008, 2011), "2016..2021"), "diff 2008..2011 2016..2021"),
    ],
)
def test_tables_are_those_of_the_commands(folder, source, call, words, monkeypatch):
    monkeypatch.chdir(folder)
    name, *options = (word.replace("␣", " ") for word in words.split())
    command(name, "store", *options, "-o", "rows.parquet", "--force")
    expected = polars.read_parquet("rows.parquet")
    assert expected.height > 0
    assert_frame_equal(polars.DataFrame(call(source).to_arrow()), expected, abs_tol=1e-4)
    assert call(source).to_pandas().shape == expected.shape


def test_differences_have_the_commands_similarity(folder, source):
    listed = command(
        "diff", folder / "store", "2011", "2016", "--fields", "url,similarity", "--format", "jsonl"
    )
    expected = [json.loads(line) for line in listed.splitlines()]
    assert source.query().diff(2011, 2016).to_arrow("url,similarity").to_pylist() == expected
    assert any(0 < (row["similarity"] or 0) < 1 for row in expected)


def test_reports_are_those_of_the_commands(folder, source, tmp_path):
    assert source.status() == json.loads(command("status", folder / "store", "--json"))
    assert source.verify().corrupt == 0
    assert len(list(warcstore.open(folder / "logs", logs=True).crawl_log())) == len(list(source.crawl_log()))
    assert source.query().graph(tmp_path / "ours", level="page").edges > 0
    command("graph", folder / "store", "--level=page", "-o", tmp_path / "theirs")
    assert (tmp_path / "ours/nodes.csv").read_text() == (tmp_path / "theirs/nodes.csv").read_text()
    assert warcstore.index(folder / "in", tmp_path / "index.cdxj") == 34
    assert (tmp_path / "index.cdxj").read_text() == command("index", folder / "in", "-o", "-")


def test_a_store_is_kept_from_python(folder, copy, tmp_path):
    assert warcstore.backup(copy, tmp_path / "backup") > 0
    for path in map(Path, warcstore.restore(copy, tmp_path / "restored")):
        assert path.read_bytes() == next(folder.glob(f"*/{path.name}")).read_bytes()
    assert warcstore.merge(tmp_path / "merged", tmp_path / "backup") == 34
    with pytest.raises(warcstore.InvalidArgument):
        warcstore.remove(copy, mime=None)
    planned = warcstore.remove(copy, to=2008, dry_run=True)
    assert warcstore.open(copy).query().count() == 34
    assert warcstore.remove(copy, to=2008, reason="asked") == planned
    warcstore.compact(copy)
    assert warcstore.open(copy).query().count() == 34 - planned.captures < 34
    assert [row["reason"] for row in warcstore.open(copy).files(removals=True)] == ["asked"]


def test_rules_are_kept_from_python(copy):
    rules = warcstore.rules(copy)
    assert rules.add("exclude", "*.example.org", to=2011) == 1
    assert rules.check("example.org", at=2008).access == "exclude"
    assert warcstore.open(copy, as_="public").query("*.example.org", to=2011).count() == 0
    assert list(rules.list().select("access")) == [{"access": "exclude"}]
    assert rules.delete("*.example.org") == 1
    assert len(list(rules.history())) == 2


def test_a_server_runs_until_its_caller_stops_it(folder):
    code = "import sys, warcstore; warcstore.serve(sys.argv[1], listen='127.0.0.1:0')"
    with subprocess.Popen(
        [sys.executable, "-c", code, folder / "store"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[-1].rstrip("/")
            assert b"org,example)/" in urlopen(f"{address}/store/cdx?url=example.org").read()
        finally:
            server.send_signal(signal.SIGINT)
        server.wait(30)


@pytest.mark.parametrize("step", [{"sample": 9}, {"latest": True}, {"limit": 9}, {"collapse": "urlkey"}])
def test_a_filter_narrows_the_result_that_it_is_given(source, step):
    result = source.query(**step)
    expected = [capture.id for capture in result if capture.mime == "text/html"]
    for condition in "mime=text/html", lambda capture: capture.mime == "text/html":
        narrowed = result.filter(condition)
        assert [capture.id for capture in narrowed] == expected
        assert narrowed.count() == next(iter(narrowed.stats()))["captures"] == len(expected)
        with pytest.raises(warcstore.InvalidArgument, match="filters to the query"):
            narrowed.search("orchard")


@pytest.mark.parametrize(
    ("call", "built_in"),
    [
        (lambda source: warcstore.open(None), TypeError),
        (lambda source: source.query(nonsense=1), TypeError),
        (lambda source: source.query().stats(top=-1, by="mime"), OverflowError),
        (lambda source: source.query("caf\udce9").count(), UnicodeEncodeError),
        (lambda source: source.query().first().nonsense, AttributeError),
        (lambda source: source.query().links(fields="nonsense"), ValueError),
    ],
)
def test_errors_are_ours_and_built_in(source, call, built_in):
    with pytest.raises(warcstore.Error) as raised:
        call(source)
    assert isinstance(raised.value, built_in)


def test_a_users_own_exception_passes_through(source):
    def fail(capture):
        raise TypeError("mine")

    for use in warcstore.Result.count, warcstore.Result.to_arrow, list:
        with pytest.raises(TypeError, match="mine") as raised:
            use(source.query().filter(fail))
        assert not isinstance(raised.value, warcstore.Error)


@pytest.mark.parametrize(
    "ask",
    [
        lambda frame: frame.select("url"),
        lambda frame: frame.select(polars.len()),
        lambda frame: frame.filter(col("status") > 200).select("url", "title"),
        lambda frame: frame.filter(polars.lit(200) < col("status")),
        lambda frame: frame.filter(col("url") == "http://example.org/", col("title").is_not_null()),
        lambda frame: frame.filter((col("status") == 301) | col("title").str.contains("a")).head(3),
        lambda frame: frame.filter(col("mime") == "text/html").head(3),
        lambda frame: frame.head(7).filter(col("mime") == "text/html"),
        lambda frame: frame.filter(col("status").is_null()),
        lambda frame: frame.head(12).filter(col("status") == 301),
        lambda frame: frame.head(3).filter(col("url") == "http://example.org/about"),
        lambda frame: frame.head(20).drop_nulls("title"),
        lambda frame: frame.filter(col("title").is_not_null()).head(9),
        lambda frame: frame.slice(5, 4),
        lambda frame: frame.head(0),
    ],
)
def test_a_lazy_frame_answers_as_a_whole_one(source, ask):
    result = source.query(fields="url,status,mime,title")
    assert ask(result.lazy()).collect().equals(ask(polars.DataFrame(result)))


def test_a_lazy_frame_reads_no_body_that_it_does_not_need(source):
    read = []
    result = source.query().with_field(
        "size", lambda capture: read.append(capture.id) or len(capture.body or b""), int
    )
    frame = result.lazy()
    assert frame.select("url").collect().height == 34
    assert duckdb.sql("select count(url) from frame").fetchall() == [(34,)]
    assert not read
    wanted = source.query(mime="text/css").count()
    assert duckdb.sql("select count(size) from frame where mime = 'text/css'").fetchall() == [(wanted,)]
    assert len(read) == wanted > 0
    read.clear()
    assert frame.head(2).collect().height == len(read) == 2
