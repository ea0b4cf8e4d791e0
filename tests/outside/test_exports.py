import csv
import json

import duckdb
import networkx
import pytest
from support import public, rows, run, tool, warcstore
from warcio.archiveiterator import ArchiveIterator


def export(source, kind, output, *options):
    warcstore("export", source, "--format", kind, "-o", output, *options)
    return output


def records(path, kind):
    with path.open("rb") as file:
        return [
            (r.rec_headers, r.content_stream().read()) for r in ArchiveIterator(file) if r.rec_type == kind
        ]


@pytest.mark.parametrize("kind", ["warc", "wat", "wet"])
def test_warcio_passes(store, tmp_path, kind):
    report = run(tool("warcio"), "check", "-v", export(store, kind, tmp_path / f"out.{kind}.gz"))
    assert report.count("digest pass") > 5


def test_wacz_validates(store, tmp_path):
    assert "Validation succeeded" in run(
        tool("wacz"), "validate", "-f", export(store, "wacz", tmp_path / "out.wacz")
    )


def test_duckdb_reads_the_fields(store, tmp_path):
    fields = ["--fields", "url,status,title,links,css_all(li),body_length"]
    path = export(store, "parquet", tmp_path / "out.parquet", *fields)
    assert duckdb.sql(f"from '{path}'").fetchall() == [tuple(row.values()) for row in rows(store, *fields)]


def test_duckdb_finds_records_through_the_columnar_index(store, tmp_path):
    root = export(store, "dataset", tmp_path / "set", "--crawl", "ORCHARD-1")
    table = f"read_parquet('{root}/cc-index/table/cc-main/warc/*/*/*.parquet', hive_partitioning = true)"
    found = duckdb.sql(
        f"select url_surtkey, url, warc_filename, warc_record_offset, crawl from {table}"
    ).fetchall()
    assert [row[0] for row in found] == [row["urlkey"] for row in rows(store)]
    for _, url, filename, offset, crawl in found:
        with (root / filename).open("rb") as file:
            file.seek(offset)
            record = next(ArchiveIterator(file, arc2warc=True))
        assert (record.rec_headers["WARC-Target-URI"], crawl) == (url, "ORCHARD-1")


def test_the_columnar_index_has_common_crawls_columns(tmp_path):
    archive = tmp_path / "a.warc"
    archive.write_bytes(
        b"WARC/1.0\r\nWARC-Type: resource\r\nWARC-Date: 2020-01-02T03:04:05Z\r\n"
        b"WARC-Target-URI: https://a.b.github.io:8443/p?q=1\r\nContent-Length: 0\r\n\r\n\r\n\r\n"
    )
    table = duckdb.sql(f"from '{export(archive, 'cc-index', tmp_path / 'index.parquet')}'")
    parts = table.select(", ".join(table.columns[3:17]) + ", epoch(fetch_time), fetch_status").fetchall()[0]
    assert parts[:10] == (
        "io",
        "github",
        "b",
        "a",
        None,
        "io",
        "github.io",
        "github.io",
        "b.github.io",
        "io.github.b.a",
    )
    assert parts[10:] == ("https", 8443, "/p", "q=1", 1577934245, -1)
    assert str(table.select("warc_record_offset").types[0]) == "BIGINT"


def test_pagerank_agrees_with_networkx(store, tmp_path):
    warcstore("graph", store, "--level", "page", "-o", tmp_path / "graph")
    graph = networkx.read_gexf(tmp_path / "graph/graph.gexf")
    ranks = networkx.pagerank(graph, weight=None, tol=1e-13, max_iter=1000)
    nodes = list(csv.DictReader((tmp_path / "graph/nodes.csv").read_text().splitlines()))
    assert len(nodes) == len(graph) > 8
    for node in nodes:
        assert float(node["pagerank"]) == pytest.approx(ranks[node["id"]], abs=1e-8)
        assert (int(node["in_degree"]), int(node["out_degree"])) == (
            graph.in_degree(node["id"]),
            graph.out_degree(node["id"]),
        )


def test_wat_and_wet_are_like_common_crawls(tmp_path):
    archive = public("whirlwind.warc.gz")
    ours, theirs = (
        json.loads(records(path, "metadata")[0][1])
        for path in [export(archive, "wat", tmp_path / "wat.gz"), public("whirlwind.warc.wat.gz")]
    )
    assert ours["Envelope"]["Payload-Metadata"] == theirs["Envelope"]["Payload-Metadata"]
    assert (ours["Envelope"].keys(), ours["Container"].keys()) == (
        theirs["Envelope"].keys(),
        theirs["Container"].keys(),
    )

    (our_head, our_text), (their_head, their_text) = (
        records(path, "conversion")[0]
        for path in [export(archive, "wet", tmp_path / "wet.gz"), public("whirlwind.warc.wet.gz")]
    )
    for name in (
        "WARC-Target-URI",
        "WARC-Date",
        "WARC-Refers-To",
        "WARC-Identified-Content-Language",
        "Content-Type",
    ):
        assert our_head[name] == their_head[name]
    assert our_text.splitlines()[:3] == their_text.splitlines()[:3]
    our_words, their_words = set(our_text.decode().split()), set(their_text.decode().split())
    assert len(our_words & their_words) > 0.95 * len(our_words | their_words)
