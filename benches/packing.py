"""Measure what `pack` saves and what it costs. Each argument is a quoted glob pattern for one crawl's gzipped files."""

import argparse
import glob
import json
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from measure import WARCSTORE, run, size_of

TURNS = 5
GETS = 200
PAGES_WITH_SCRIPTS = ["--mime", "text/html", "--contains", "(?i)<script", "--count"]


def pack(store: Path, label: str, *options: str) -> float:
    ran = run(WARCSTORE, "pack", store, "--json", *options)
    report = json.loads(ran.output)
    print(
        f"{label}: {report['bytes_after'] / report['input_bytes']:.3f} of the input, {ran.seconds:.0f} s, "
        f"{ran.peak_megabytes:.0f} MB; {report['kept_records']} records stay",
        flush=True,
    )
    return ran.cpu_seconds


def compare_reading(packed: Path, unpacked: Path, index: list[object]) -> None:
    """The sources take turns, so that a drift in the machine's speed falls on all alike."""
    sources: list[list[object]] = [[packed], [unpacked], index]
    turns = [
        [run(WARCSTORE, "query", *source, *PAGES_WITH_SCRIPTS) for source in sources] for _ in range(TURNS)
    ]
    assert len({ran.output for turn in turns for ran in turn}) == 1
    medians = [statistics.median(ran.seconds for ran in runs) for runs in zip(*turns, strict=True)]
    print("pages with scripts: {:.2f} s packed, {:.2f} s unpacked, {:.2f} s by CDX".format(*medians))

    urls = run(WARCSTORE, "query", packed, "--latest", "--format", "cdx", "--fields", "url").output.split()
    chosen = random.Random(0).choices([url for url in urls if url.startswith("http")], k=GETS)
    gets = [
        [run(WARCSTORE, "get", store, url, keeps_output=False) for store in (packed, unpacked)]
        for url in chosen
    ]
    means = [1000 * statistics.mean(ran.seconds for ran in runs) for runs in zip(*gets, strict=True)]
    print("get: {:.1f} ms packed, {:.1f} ms unpacked".format(*means), flush=True)

    for command in "restore", "verify":
        seconds = []
        for store in packed, unpacked:
            output = store.with_name("restored")
            seconds.append(
                run(WARCSTORE, command, store, *(["-o", output] if command == "restore" else [])).seconds
            )
            shutil.rmtree(output, ignore_errors=True)
        print("{}: {:.1f} s packed, {:.1f} s unpacked".format(command, *seconds), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crawls", nargs="+", metavar="CRAWL")
    crawls = [sorted(map(Path, glob.glob(pattern))) for pattern in parser.parse_args().crawls]
    files = [file for crawl in crawls for file in crawl]
    with tempfile.TemporaryDirectory() as work:
        stepwise, packed, unpacked, index = (
            Path(work, name) for name in ("step", "packed", "unpacked", "i.cdxj")
        )
        for number, crawl in enumerate(crawls, 1):
            run(WARCSTORE, "ingest", stepwise, *crawl)
            pack(stepwise, f"packed after crawl {number}")
        run(WARCSTORE, "ingest", unpacked, *files)
        print(f"unpacked: {size_of(unpacked) / size_of(*files):.3f} of the input")
        shutil.copytree(unpacked, packed)
        pack(packed, "estimated", "--dry-run")
        packing = pack(packed, "packed at once")
        inflating = run("libdeflate-gunzip", "-c", *files, keeps_output=False).cpu_seconds
        rate = size_of(*files) / 1e6 / packing
        print(f"pack: {rate:.1f} MB/s for each core, {packing / inflating:.0f} times as long as inflating")
        run(WARCSTORE, "index", *files, "-o", index)
        folders = [word for folder in {file.parent for file in files} for word in ("--archives", folder)]
        compare_reading(packed, unpacked, [index, *folders])


if __name__ == "__main__":
    main()
