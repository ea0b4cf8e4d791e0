"""Measure text search and text extraction beside other tools, on a folder of gzipped WARC files."""

import argparse
import json
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

import trafilatura
from measure import ROOT, WARCSTORE, run, size_of

TURNS = 3
PAGES_PER_HOST = 50


def compare_building(archives: Path, store: Path) -> None:
    ours, theirs = [], []
    for _ in range(TURNS):
        shutil.rmtree(store / "text", ignore_errors=True)
        ours.append(run(WARCSTORE, "index-text", store))
        theirs.append(run(sys.executable, ROOT / "benches/fastwarc_jobs.py", archives, "fts5").seconds)
    seconds, peer = statistics.median(ran.seconds for ran in ours), statistics.median(theirs)
    print(
        f"building: {seconds:.1f} s in {max(ran.peak_megabytes for ran in ours):.0f} MB; the peer {peer:.1f} s"
    )
    print(f"index: {size_of(store / 'text') / size_of(archives):.3f} of the input", flush=True)


def compare_searching(store: Path, phrase: str) -> None:
    searching = statistics.median(
        run(WARCSTORE, "search", store, f'"{phrase}"').seconds for _ in range(7 * TURNS)
    )
    pattern = "text~(?i)" + r"\W+".join(map(re.escape, phrase.split()))
    filtering = run(WARCSTORE, "query", store, "--filter", pattern, "--count")
    count = filtering.output.strip()
    print(
        f"{phrase!r}, {count} captures: {1000 * searching:.0f} ms; by a filter {filtering.seconds:.1f} s",
        flush=True,
    )


def rows(store: Path, *selection: str) -> list[dict[str, str]]:
    lines = run(
        WARCSTORE, "query", store, "--latest", "--status", "200", "--format", "jsonl", *selection
    ).output
    return [json.loads(line) for line in lines.split("\n") if line]


def words(text: str | None) -> Counter[str]:
    return Counter(re.findall(r"\w+", unicodedata.normalize("NFKC", text or "").lower()))


def body(store: Path, url: str, path: Path) -> Path:
    run(WARCSTORE, "export", store, url, "--latest", "--format", "files", "-o", path, "--force")
    return next(file for file in (path / "bodies").rglob("*") if file.is_file())


def compare_pdfs(store: Path, work: Path) -> None:
    counts = []
    for row in rows(store, "--mime", "application/pdf", "--fields", "url,text"):
        theirs = words(run("pdftotext", body(store, row["url"], work / "pdf"), "-").output)
        counts.append(((theirs & words(row["text"])).total(), max(theirs.total(), 1)))
    found, wanted = map(sum, zip(*counts, strict=True))
    least = min(found / wanted for found, wanted in counts)
    print(
        f"{len(counts)} PDFs: {found / wanted:.1%} of pdftotext's words, and in the worst {least:.1%}",
        flush=True,
    )


def f1(ours: Counter[str], theirs: Counter[str]) -> float:
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total()) if ours or theirs else 1.0


def compare_main_texts(store: Path, work: Path) -> None:
    """Both sides get the same pages from each host, and one thread. Ours is the wall time, which includes our helper process."""
    by_host = defaultdict(list)
    for row in rows(store, "--mime", "text/html", "--fields", "host,url"):
        by_host[row["host"]].append(row["url"])
    scores, our_seconds, their_seconds = {}, 0.0, 0.0
    for host, urls in by_host.items():
        chosen = random.Random(0).sample(urls, min(PAGES_PER_HOST, len(urls)))
        selection = ["--mime", "text/html", "--filter", f"url~^({'|'.join(map(re.escape, chosen))})$"]
        run(
            WARCSTORE,
            "export",
            store,
            "--latest",
            *selection,
            "--format",
            "warc",
            "-o",
            work / "some.warc.gz",
            "--force",
        )
        run(WARCSTORE, "ingest", work / host, work / "some.warc.gz")
        our_seconds += run(
            WARCSTORE, "query", work / host, "--fields", "main_text", "--format", "jsonl", "--threads", 1
        ).seconds
        pages = rows(work / host, "--fields", "content,main_text")
        started = time.process_time()
        theirs = [trafilatura.extract(page["content"]) for page in pages]
        their_seconds += time.process_time() - started
        scores[host] = [
            f1(words(page["main_text"]), words(text)) for page, text in zip(pages, theirs, strict=True)
        ]
    every = [score for of_host in scores.values() for score in of_host]
    means = sorted(statistics.mean(of_host) for of_host in scores.values())
    print(
        f"main_text of {len(every)} pages: word F1 {statistics.mean(every):.3f}, by host {means[0]:.2f} to {means[-1]:.2f}"
    )
    print(f"main_text: {our_seconds:.1f} s; Trafilatura {their_seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path)
    parser.add_argument("phrases", nargs="+", metavar="PHRASE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        store = Path(work, "store")
        run(WARCSTORE, "ingest", store, arguments.archives)
        compare_building(arguments.archives, store)
        for phrase in arguments.phrases:
            compare_searching(store, phrase)
        compare_pdfs(store, Path(work))
        compare_main_texts(store, Path(work))


if __name__ == "__main__":
    main()
