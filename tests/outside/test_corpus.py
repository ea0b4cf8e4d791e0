"""Corpora, vectors and topics, read by the libraries that researchers use."""

import csv
import os
import random
import subprocess
import sys
import time

import datasets
import duckdb
import gensim
import nbclient
import nbformat
import numpy
import pytest
import scipy.io
import warcstore as package
from datatrove.pipeline.readers import ParquetReader
from sklearn.feature_extraction.text import TfidfVectorizer
from support import ROOT, WARCSTORE, record, rows, warcstore

THEMES = [
    ["apple", "orchard", "cider", "harvest", "blossom"],
    ["engine", "piston", "diesel", "gearbox", "turbine"],
]


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("texts"), random.Random(1)
    filler = ["".join(chance.choices("bcdfgklmn", k=6)) for _ in range(5000)]
    records = [
        record("http://example.org/gone", "2020", b"<p>Not found</p>", "404 No"),
        record("http://example.org/empty", "2020", b""),
    ]
    for number in range(3000):
        words = chance.choices(THEMES[number % 2], k=30) + chance.choices(filler, k=100)
        records.append(
            record(
                f"http://example.org/{number}", f"{2010 + number % 2}", f"<p>{' '.join(words)}</p>".encode()
            )
        )
    (folder / "a.warc.gz").write_bytes(b"".join(records))
    warcstore("ingest", folder / "store", folder / "a.warc.gz")
    return folder / "store"


def test_a_corpus_opens_with_no_options(store, tmp_path):
    warcstore(
        "export", store, "*.example.org", "--distinct", "exact", "--format", "corpus", "-o", tmp_path / "c"
    )
    expected = rows(
        store, "*.example.org", "--filter", "status!~^[^2]", "--distinct", "exact", "--fields", "id,main_text"
    )
    corpus = datasets.load_dataset(str(tmp_path / "c"), cache_dir=str(tmp_path / "cache"))["train"]
    assert corpus.column_names == ["id", "url", "time", "title", "language", "text"]
    assert [{"id": row["id"], "main_text": row["text"]} for row in corpus] == expected
    assert [one.id for one in ParquetReader(str(tmp_path / "c/data"))()] == [row["id"] for row in expected]
    readme = (tmp_path / "c/README.md").read_text()
    assert "--distinct exact" in readme and package.__version__ in readme
    with_text = len(rows(store, "*.example.org", "--filter", "status!~^[^2]", "--filter", "word_count>0"))
    assert f"| `distinct` | {with_text - len(expected)} | {len(expected)} |" in readme


@pytest.mark.parametrize("steps", [[], ["--distinct", "near"]])
def test_a_killed_corpus_goes_on_from_its_last_whole_shard(texts, tmp_path, steps):
    command = ["export", texts, *steps, "--format", "corpus", "--shard-size", "0.01", "-o", tmp_path]
    with subprocess.Popen([WARCSTORE, *command]) as process:
        while not (tmp_path / "data/train-00002.parquet").exists():
            time.sleep(0.001)
        process.kill()
    assert not (tmp_path / "README.md").exists()
    first = (tmp_path / "data/train-00000.parquet").stat()
    assert subprocess.run([WARCSTORE, *command, "--to", "2010"], check=False).returncode == 1
    assert "3,000 captures" in warcstore(*command)
    assert (tmp_path / "data/train-00000.parquet").stat().st_ino == first.st_ino
    assert duckdb.sql(f"select count(*), count(distinct id) from '{tmp_path}/data/*.parquet'").fetchall() == [
        (3000, 3000)
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.md", "data"]


def test_a_killed_corpus_does_not_go_on_with_a_page_that_was_blocked_since(texts, tmp_path):
    store = tmp_path / "store"
    warcstore("ingest", store, texts)
    command = ["export", store, "--as=public", "--format=corpus", "--shard-size=0.01", "-o", tmp_path / "c"]
    with subprocess.Popen([WARCSTORE, *command]) as process:
        while not (tmp_path / "c/data/train-00002.parquet").exists():
            time.sleep(0.001)
        process.kill()
    warcstore("rules", store, "add", "block", "example.org/1")
    assert subprocess.run([WARCSTORE, *command], check=False).returncode == 1


def test_vectors_are_those_of_scikit_learn(texts, tmp_path):
    warcstore(
        "export", texts, "--limit", "50", "--format", "vectors", "--fields", "main_text", "-o", tmp_path
    )
    reference = TfidfVectorizer()
    expected = reference.fit_transform(
        row["main_text"] for row in csv.DictReader((tmp_path / "rows.csv").open())
    )
    assert (tmp_path / "terms.txt").read_text().split() == list(reference.get_feature_names_out())
    assert numpy.allclose(scipy.io.mmread(tmp_path / "matrix.mtx").toarray(), expected.toarray(), atol=1e-6)
    assert [len(row) for row in gensim.corpora.MmCorpus(str(tmp_path / "matrix.mtx"))] == list(
        numpy.diff(expected.indptr)
    )


def test_topics_find_the_themes(texts):
    topics = package.open(texts).query().topics(2, words=5)
    assert sorted(map(sorted, topics.words)) == sorted(map(sorted, THEMES))
    table = topics.to_pandas()
    assert sorted(table.groupby(table.time.dt.year).topic_0.mean().round(1)) == [0, 1]


@pytest.mark.parametrize(
    "model", ["sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"]
)
def test_a_model_lifts_the_page_that_answers(tmp_path, model):
    pages = [
        "Keep warm colours for the hall.",
        "Keep the warm bread for a dog show.",
        "Keep the receipts.",
        "In winter, a knitted coat will keep a shivering puppy from the cold on its long walks.",
    ]
    pages += [f"Keep {thing}." for thing in ("going on up", "your seat belt on", "left at the fork")]
    (tmp_path / "a.warc.gz").write_bytes(
        b"".join(
            record(f"http://example.org/{n}", "2020", f"<p>{page}".encode()) for n, page in enumerate(pages)
        )
    )
    result, question = package.open(tmp_path / "a.warc.gz").query(), "how do I keep my dog warm"
    with pytest.warns(package.ArchiveWarning):
        plain, fused = (
            [hit.capture.url[-1] for hit in result.search(question, any=True, rerank=name)]
            for name in (None, model)
        )
    assert sorted(plain) == sorted(fused) and fused.index("3") < plain.index("3")


def test_the_notebook_plots_topics_over_the_years(sample, monkeypatch, tmp_path):
    monkeypatch.setenv("ARCHIVES", str(sample))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    notebook = nbclient.execute(nbformat.read(ROOT / "examples/topics.ipynb", as_version=4))
    assert "image/png" in notebook.cells[-1].outputs[-1].data
