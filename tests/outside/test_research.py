"""Ranks beside networkx's, times in pandas, and names through spaCy's real model."""

import csv
import gzip
import json
import os
import random
import re
import subprocess
import sys
from datetime import datetime, timezone

import networkx
import pandas
import pyarrow
import pytest
import support
import warcstore
from support import ROOT, WARCSTORE, record, run

MODELS = ROOT / "target/spacy-model"
MODEL = next(MODELS.glob("en_core_web_sm/en_core_web_sm-*"))
TEXT = "<p>Charles Darwin sailed from England to Brazil.<p>He later wrote to the Royal Society in London."
NAMES = {
    "locations": ["England", "Brazil", "London"],
    "organizations": ["the Royal Society"],
    "persons": ["Charles Darwin"],
}


def store_of(folder, *records):
    (folder / "a.warc.gz").write_bytes(b"".join(records))
    warcstore.ingest(folder / "store", [folder / "a.warc.gz"])
    return folder / "store"


@pytest.mark.parametrize(
    ("level", "listed", "starts"),
    [
        ("page", "s3.org/*\ns7.org", ["http://s3.org/", "http://s7.org/"]),
        ("host", "www.s3.org/a\n*.s7.org", ["s3.org", "s7.org"]),
    ],
)
def test_a_biased_pagerank_is_that_of_networkx(tmp_path, level, listed, starts):
    dice = random.Random(1)
    bodies = [
        "".join(f"<a href=//s{dice.randrange(60)}.org></a>" for _ in range(dice.randrange(5)))
        for _ in range(40)
    ]
    store = store_of(
        tmp_path, *(record(f"http://s{n}.org/", "2020", body.encode()) for n, body in enumerate(bodies))
    )
    (tmp_path / "bias.txt").write_text(listed)
    support.warcstore(
        "graph", store, "--level", level, "--bias", tmp_path / "bias.txt", "-o", tmp_path / "graph"
    )
    graph = networkx.read_gexf(tmp_path / "graph/graph.gexf", relabel=True)
    theirs = networkx.pagerank(
        graph, personalization=dict.fromkeys(starts, 1), weight=None, tol=1e-14, max_iter=999
    )
    with open(tmp_path / "graph/nodes.csv") as nodes:
        ours = {row["label"]: float(row["pagerank"]) for row in csv.DictReader(nodes)}
    assert ours == pytest.approx(theirs, abs=1e-9) and sum(rank > 0 for rank in ours.values()) > 5


def test_python_has_times_lists_samples_subsets_and_changes(tmp_path):
    store = store_of(
        tmp_path,
        *(
            record(f"http://a.org/{n}", year, f"{year * n}".encode())
            for n in range(2)
            for year in ("2010", "2020")
        ),
    )
    source, first = warcstore.open(store), datetime(2010, 1, 1, tzinfo=timezone.utc)
    assert source.query(urls=[]).count() == 0
    with pytest.raises(TypeError, match="urls names a file"):
        source.query(urls=3)
    source.query(fields="time").export(tmp_path / "a.parquet", "parquet")
    assert (
        pandas.read_parquet(tmp_path / "a.parquet")["time"][0]
        == source.query().to_pandas("time")["time"][0]
        == first
    )
    assert source.query().first()["time"] == first
    assert [row.change for row in source.query().diff(2010, 2020)] == ["same", "changed"]

    (tmp_path / "sites.csv").write_text("Old,New\na.org/1,a.org/0\na.org/9,a.org/0\n")
    with pytest.warns(warcstore.ArchiveWarning, match="1 of its 2 entries"):
        assert (
            source.query(urls=tmp_path / "sites.csv", urls_column="old", sample=1, seed=3).save_subset("one")
            == 1
        )
    assert [capture.url for capture in source.query(subset="one")] == ["http://a.org/1"]
    assert "--sample 1 --seed 3" in support.warcstore("subset", store, "show", "one")


def test_names_are_a_field_however_the_result_is_read(tmp_path):
    pages = (
        record(f"http://a.org/{n:03}", "2020", (TEXT if n % 2 else "<p>and so on").encode())
        for n in range(150)
    )
    store = store_of(tmp_path, *pages, record("http://a.org/z", "2020", b"GIF89a", mime="image/gif"))
    result = warcstore.open(store).query(fields="url").with_entities(MODEL)
    expected = [{kind: [] for kind in NAMES}, NAMES] * 75 + [None]
    assert [capture.entities for capture in list(result)] == expected
    assert (
        result.to_arrow().column_names == ["url", "entities"]
        and result.to_arrow()["entities"].to_pylist() == expected
    )
    assert result.filter("entities~Darwin").count() == 75
    with pytest.raises(warcstore.InvalidArgument, match="python -m spacy download xx_absent"):
        result.with_entities("xx_absent")

    command = [
        sys.executable,
        "-m",
        "warcstore",
        "entities",
        store,
        "a.org/001",
        "--model",
        MODEL,
        "--from",
        "2020",
    ]
    run(*command, "-o", tmp_path / "a.wane.gz")
    wane = json.loads(gzip.decompress((tmp_path / "a.wane.gz").read_bytes()))
    assert (wane["timestamp"], wane["named_entities"], len(wane["digest"])) == ("20200101000000", NAMES, 32)
    run(*command, "-o", tmp_path / "a.wane.zst")
    assert json.loads(pyarrow.input_stream(tmp_path / "a.wane.zst").read()) == wane
    lineage = json.loads(run(*command, "--format", "lineage"))
    assert lineage["payload"]["string"]["html"]["body"]["text"]["entities"] == NAMES
    assert (
        lineage["record"]
        == json.loads(support.warcstore("export", store, "a.org/001", "--format", "lineage", "-o", "-"))[
            "record"
        ]
    )


def test_the_guide_ends_in_a_list_of_names(sample, tmp_path):
    """The Rust tests compare what its other steps print. They have no spaCy."""
    guide = (ROOT / "docs/guide.md").read_text().replace("\\\n", "")
    *steps, last = re.findall(r"^\$ (.*)", guide, re.MULTILINE)
    (tmp_path / "crawls").symlink_to(sample)
    path = f"{WARCSTORE.parent}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "PYTHONPATH": str(MODELS)}}
    subprocess.run(["sh", "-ec", "\n".join(steps)], check=True, capture_output=True, **options)
    assert run("sh", "-c", last, **options) == guide.split(f"{last}\n")[1].split("```")[0]
