"""Compare the making of a corpus with datatrove's: main text, Gopher's rules and MinHash, on all cores.

datatrove asks for an older Trafilatura than the other benchmarks, so this runs in an environment of its own.
"""

import argparse
import gzip
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import dedup, extractors, filters, readers, writers
from measure import WARCSTORE, run


def pages_of(data: Any, rank: int, world_size: int) -> Iterator[Document]:
    """datatrove's own reader would take other pages than ours, so it is given those of the store."""
    for path in sorted(Path(os.environ["PAGES"]).glob("*.jsonl"))[rank::world_size]:
        with path.open() as lines:
            yield from (
                Document(row["content"], row["id"]) for row in map(json.loads, lines) if row["content"]
            )


def datatrove(work: Path, cores: int) -> None:
    def step(name: str, tasks: int, *pipeline: Any) -> None:
        LocalPipelineExecutor(list(pipeline), tasks, cores, logging_dir=str(work / "logs" / name)).run()

    good, signatures, buckets, repeats = (
        str(work / name) for name in ("good", "signatures", "buckets", "repeats")
    )
    rules = [filters.GopherRepetitionFilter(), filters.GopherQualityFilter()]
    extract = extractors.Trafilatura(favour_precision=True, timeout=60, deduplicate=False)
    step(
        "text",
        cores,
        pages_of,
        extract,
        *rules,
        writers.JsonlWriter(good),
        dedup.MinhashDedupSignature(signatures),
    )
    step("buckets", dedup.MinhashConfig().num_buckets, dedup.MinhashDedupBuckets(signatures, buckets))
    step("clusters", 1, dedup.MinhashDedupCluster(buckets, repeats))
    step(
        "keep",
        cores,
        readers.JsonlReader(good),
        dedup.MinhashDedupFilter(repeats),
        writers.JsonlWriter(str(work / "kept")),
    )


def ids_in(folder: Path) -> set[str]:
    return {
        json.loads(line)["id"]
        for path in folder.iterdir()
        for line in gzip.decompress(path.read_bytes()).splitlines()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path)
    cores = os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as folder:
        work, store = Path(folder), Path(folder, "store")
        run(WARCSTORE, "ingest", store, parser.parse_args().archives)
        pages = [store, "--mime", "text/html", "--status", "200"]

        def rows(*options: str) -> list[str]:
            return run(WARCSTORE, "query", *pages, *options, "--format", "jsonl").output.split("\n")[:-1]

        every = rows("--fields", "id,content")
        os.environ["PAGES"] = folder
        for core in range(cores):
            (work / f"{core}.jsonl").write_text("\n".join(every[core::cores]))
        clean = ["--filter", "quality=ok", "--distinct", "near"]
        ours = run(WARCSTORE, "export", *pages, *clean, "--format", "corpus", "-o", work / "corpus")
        started = time.perf_counter()
        datatrove(work, cores)
        seconds = time.perf_counter() - started
        print(
            f"{len(every)} pages: warcstore {ours.seconds:.1f} s, datatrove {seconds:.1f} s, ratio {seconds / ours.seconds:.1f}"
        )
        urls = {row["id"]: row["url"] for row in map(json.loads, rows("--fields", "id,url"))}
        for name, options in ("good", clean[:2]), ("kept", clean):
            own = {row["url"] for row in map(json.loads, rows(*options, "--fields", "url"))}
            theirs = {urls[one] for one in ids_in(work / name)}
            agreed = 1 - len(own ^ theirs) / len(set(urls.values()))
            print(
                f"{name} URLs: warcstore {len(own)}, datatrove {len(theirs)}, both {len(own & theirs)}; same verdict {agreed:.1%}"
            )


if __name__ == "__main__":
    main()
