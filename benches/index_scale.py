"""Measure how a store that is loaded from an index grows, from a tenth of a CDX file to ten times all of it."""

import os
import shutil
import statistics
from itertools import islice
from pathlib import Path

from measure import WARCSTORE, run, size_of

LOOK_UPS = 21


def load(store: Path, index: Path, lines: int) -> float:
    shutil.rmtree(store, ignore_errors=True)
    os.sync()
    ran = run(WARCSTORE, "ingest", store, index, "--archives", "archives")
    size = size_of(store) / lines
    print(
        f"{lines:,} lines: loaded in {ran.seconds:.1f} s, {ran.peak_megabytes:.0f} MB; {size:.0f} bytes a row",
        flush=True,
    )
    return ran.seconds


def drop_cache(store: Path) -> None:
    for path in filter(Path.is_file, store.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def look_up(store: Path, urls: list[str]) -> None:
    """Each look-up is a whole process, and asks for another URL."""
    os.sync()
    cold: list[float] = []
    warm: list[float] = []
    for url in urls:
        drop_cache(store)
        for times in cold, warm:
            ran = run(WARCSTORE, "query", store, url, "--format", "jsonl")
            assert ran.output, f"{url} was not found"
            times.append(ran.seconds * 1000)
    print(
        f"  look-up: {statistics.median(cold):.1f} ms with the cache dropped, {statistics.median(warm):.1f} ms warm",
        flush=True,
    )


def add_nine_variants(store: Path, index: Path, lines: int) -> None:
    """Each variant has other hosts and archives. They are written and loaded one by one, to spare the disk."""
    variant = store.with_name("variant.cdx")
    runs = []
    for number in range(1, 10):
        with index.open("rb") as original, variant.open("wb") as output:
            while text := b"".join(original.readlines(1 << 24)):
                text = text.replace(b"://www.", b"://www.%d" % number)
                output.write(text.replace(b".warc", b"-%d.warc" % number))
        os.sync()
        runs.append(run(WARCSTORE, "ingest", store, variant, "--archives", "archives"))
    rows = int(run(WARCSTORE, "query", store, "--count").output)
    assert rows > 9 * lines, f"the variants repeat each other: the store has {rows:,} rows"
    print(
        f"{rows:,} rows after nine more loads of {', '.join(f'{ran.seconds:.0f}' for ran in runs)} s, "
        f"{max(ran.peak_megabytes for ran in runs):.0f} MB; {size_of(store) / rows:.0f} bytes a row",
        flush=True,
    )


def loaded_rows(work: Path, index: Path, grows: bool) -> None:
    """The index must be CDX, and for `grows` its hosts must start with `www.`"""
    with index.open("rb") as file:
        lines = sum(1 for line in file if not line.startswith(b" CDX"))
    tenth, store = work / "tenth.cdx", work / "store"
    with index.open("rb") as file, tenth.open("wb") as output:
        output.writelines(islice(file, lines // 10 + 1))
    with tenth.open() as text:
        urls = [line.split()[2] for line in islice(text, 1, None, max(1, lines // 10 // LOOK_UPS))]
    short = load(store, tenth, lines // 10)
    look_up(store, urls)
    whole = load(store, index, lines)
    look_up(store, urls)
    sort = run("env", "LC_ALL=C", "sort", "-T", work, "-o", work / "sorted", index)
    (work / "sorted").unlink()
    print(
        f"  that is {whole / short:.1f} times the tenth, and {whole / sort.seconds:.1f} times the {sort.seconds:.1f} s of sort",
        flush=True,
    )
    many_shards(work, tenth)
    if grows:
        add_nine_variants(store, index, lines)
        look_up(store, urls)
        counted = run(WARCSTORE, "stats", store, "--by=year")
        print(f"  stats by year: {counted.seconds:.1f} s, {counted.peak_megabytes:.0f} MB", flush=True)


def many_shards(work: Path, index: Path) -> None:
    """Each shard is loaded on its own, since copies of one store would share their blocks in the cache."""
    for number in range(24):
        run(WARCSTORE, "ingest", work / f"shards/{number}", index, "--archives", "archives")
    print(
        f"24 shards of the tenth: counted in {run(WARCSTORE, 'query', work / 'shards', '--count').peak_megabytes:.0f} MB",
        flush=True,
    )
