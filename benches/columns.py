"""Ask about a whole collection, beside DuckDB on our Parquet export of it.

Ours is the whole process, and DuckDB runs in this one. Both must give the same answer.
"""

import argparse
import csv
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.request import urlopen

import duckdb
from measure import WARCSTORE, median_seconds, run, size_of
from servers import started

RULES = 1000
SHARDS = 8
SMALL_INGESTS = 100
# The small ingests together bring this share of the lines.
SMALL_SHARE = 0.1

# The columns of `stats`. Rows are in key order, so `file_row_number` settles which of two in one second is first.
STATS = """
with rows as (
    select {by} as value, urlkey, length, digest, type, timestamp, file_row_number as place
    from read_parquet('{parquet}', file_row_number = true)
), first_of_url as (
    select value, count(*) as new_urls from (select arg_min(value, place) as value from rows group by urlkey) group by all
), first_of_digest as (
    select value, count(*) as firsts
    from (select arg_min(value, timestamp::hugeint * 10000000000 + place) as value from rows
          where type != 'revisit' and digest is not null group by digest)
    group by all
), sums as (
    select value, count(*) as captures, count(distinct urlkey) as urls, sum(length) as bytes,
        count(*) filter (type = 'revisit' or digest is not null) as compared
    from rows group by all
)
select value, captures, urls, coalesce(new_urls, 0), bytes, compared - coalesce(firsts, 0)
from sums left join first_of_url using (value) left join first_of_digest using (value) {order}
"""


@dataclass
class Question:
    arguments: list[str]
    statement: str

    def __str__(self) -> str:
        return f"`{' '.join(self.arguments)}`"


def questions(parquet: Path) -> list[Question]:
    def count(arguments: str, condition: str) -> Question:
        return Question(arguments.split(), f"select count(*) from '{parquet}' where {condition}")

    def stats(arguments: str, by: str, order: str = "order by value") -> Question:
        return Question(arguments.split(), STATS.format(by=by, parquet=parquet, order=order))

    return [
        count("query --mime text/html --status 200 --count", "mime = 'text/html' and status = 200"),
        count("query --from 2015 --to 2015 --count", "timestamp >= '2015' and timestamp < '2016'"),
        stats("stats --by mime", "mime"),
        stats("stats --by year", "timestamp[:4]"),
        stats("stats --by domain --top 20", "domain", "order by captures desc, value limit 20"),
    ]


def ask(store: Path, question: Question, options: list[str]) -> list[list[str]]:
    command, *rest = question.arguments
    if command == "query":
        return [run(WARCSTORE, command, store, *rest, *options).output.split()]
    rows = list(
        csv.reader(run(WARCSTORE, command, store, *rest, *options, "--format=csv").output.splitlines())
    )
    return [row[:6] for row in rows[1:]]


def load(store: Path, index: Path) -> None:
    run(WARCSTORE, "ingest", store, index, "--archives", "archives")


def load_in_parts(index: Path, stores: list[Path], sizes: list[int]) -> None:
    """Cut an index into stretches of these many lines, and load each into its store."""
    with index.open("rb") as lines:
        header = next(lines)
        for number, (store, size) in enumerate(zip(stores, sizes, strict=True)):
            store.parent.mkdir(exist_ok=True)
            part = store.parent.with_name(f"part-{number}.cdx")
            with part.open("wb") as file:
                file.write(header)
                file.writelines(islice(lines, size))
            load(store, part)
            part.unlink()


def add_rules(store: Path, index: Path, lines: int) -> None:
    """Exclude what lies below some of the index's URLs, spread over all of it."""
    listed = store.with_name("excluded.txt")
    with index.open() as text:
        listed.write_text(
            "".join(f"{line.split()[2]}*\n" for line in islice(text, 1, None, max(1, lines // RULES)))
        )
    run(WARCSTORE, "rules", store, "add", "exclude", "--urls", listed)


def overview(store: Path) -> None:
    with started(store.parent, WARCSTORE, "serve", store, "--listen=127.0.0.1:") as (port, _):
        while b"latest=1" not in urlopen(f"http://127.0.0.1:{port}/{store.name}/").read():
            time.sleep(0.01)


def prepare(work: Path, index: Path) -> None:
    with index.open("rb") as file:
        lines = sum(1 for _ in file) - 1
    load(work / "one/store", index)
    shutil.copytree(work / "one", work / "ruled")
    add_rules(work / "ruled/store", index, lines)
    load_in_parts(
        index, [work / f"shards/{number}" for number in range(SHARDS)], [lines // SHARDS + 1] * SHARDS
    )
    small = int(lines * SMALL_SHARE) // SMALL_INGESTS
    sizes = [lines - small * SMALL_INGESTS] + [small] * SMALL_INGESTS
    load_in_parts(index, [work / "grown/store"] * len(sizes), sizes)
    print(f"{lines:,} rows take {size_of(work / 'one') / lines:.1f} bytes each.\n")


def compare(work: Path, runs: int) -> None:
    store = work / "one/store"
    parquet = work / "rows.parquet"
    variants = {
        "One store": (store, []),
        f"{RULES:,} rules": (work / "ruled/store", ["--as=public"]),
        f"{SHARDS} shards": (work / "shards", []),
        f"{SMALL_INGESTS} small ingests": (work / "grown/store", []),
    }
    database = duckdb.connect()
    print(f"| Work | DuckDB | {' | '.join(variants)} |\n|---|--:|{'--:|' * len(variants)}")

    def report(label: object, ours: Callable[[Path, list[str]], object], theirs: float, runs: int) -> None:
        cells = []
        for source, options in variants.values():
            seconds = median_seconds(lambda: ours(source, options), runs)  # noqa: B023
            cells.append(f"{seconds:.3g} s, {seconds / theirs:.2f}")
        print(f"| {label} | {theirs:.3g} s | {' | '.join(cells)} |", flush=True)

    def export(source: Path, options: list[str], output: Path = work / "again.parquet") -> None:
        run(WARCSTORE, "export", source, *options, "--format=parquet", "--force", "-o", output)

    export(store, [], parquet)
    for question in questions(parquet):
        expected = [list(map(str, row)) for row in database.sql(question.statement).fetchall()]
        for source, options in variants.values():
            assert options or ask(source, question, []) == expected, f"{question} differs on {source}"
        theirs = median_seconds(lambda: database.sql(question.statement).fetchall(), runs)  # noqa: B023
        report(question, lambda source, options: ask(source, question, options), theirs, runs)  # noqa: B023
    copy = f"copy (from '{parquet}') to '{work}/again.parquet' (compression zstd)"
    report("`export --format parquet`", export, median_seconds(lambda: database.sql(copy), 1), 1)
    print(
        f"\nA server has its overview {median_seconds(lambda: overview(store), runs):.2f} s after its start."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, help="a CDX file with a header")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--work", type=Path, help="keep the stores in this folder, or use those that it has")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = arguments.work or Path(temporary)
        if not (work / "grown").exists():
            prepare(work, arguments.index)
        compare(work, arguments.runs)


if __name__ == "__main__":
    main()
