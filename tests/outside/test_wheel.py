import os
import sys

import nbclient
import nbformat
from support import ROOT, public, run, tool, warcstore


def test_the_wheel_stands_alone_in_a_clean_environment(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "clean")
    run(tmp_path / "clean/bin/pip", "install", "--no-index", *(ROOT / "target/wheels").glob("*.whl"))
    script = (
        "import sys, warcstore; warcstore.ingest('store', [sys.argv[1]]);"
        "print(warcstore.open('store').query('*.archive.org', mime='text/html').count());"
        "print(open('/proc/self/maps').read())"
    )
    count, libraries = run(
        tmp_path / "clean/bin/python", "-c", script, public("archive-org-2008.warc.gz"), cwd=tmp_path
    ).split("\n", 1)
    assert count == "133"
    assert "rocksdb" not in libraries
    command = [
        tmp_path / "clean/bin/warcstore",
        "query",
        "store",
        "archive.org",
        "--fields",
        "title,main_text",
    ]
    assert run(*command, cwd=tmp_path, env={"PATH": ""}) == warcstore(*command[1:], cwd=tmp_path)


def test_the_wheel_loads_on_old_systems():
    (wheel,) = (ROOT / "target/wheels").glob("*.whl")
    assert '"manylinux_2_17_' in run(tool("auditwheel"), "show", wheel)


def test_the_notebook_ends_in_a_plot(sample, monkeypatch, tmp_path):
    monkeypatch.setenv("ARCHIVES", str(sample))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "target/spacy-model"))
    notebook = nbclient.execute(nbformat.read(ROOT / "examples/explore.ipynb", as_version=4))
    assert "The Village Orchard" in notebook.cells[3].outputs[0].data["text/html"]
    assert (
        sum(
            "image/png" in output.get("data", {})
            for cell in notebook.cells
            for output in cell.get("outputs", [])
        )
        == 4
    )
