"""Load and query a synthetic crawl log, beside DuckDB on the same file."""

import argparse
import base64
import hashlib
import random
import statistics
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import duckdb
from measure import WARCSTORE, run, size_of
from scale import scattered_url, write

STATUSES = [200] * 80 + [301] * 6 + [404] * 6 + [500, -2, -4, -5000] + [-9998] * 4
LINKS_ON_A_PAGE = 8
# Runs of spaces separate the columns, which DuckDB's CSV reader cannot do by itself.
TABLE = """select part[2]::int as status, try_cast(part[3] as bigint) as size, part[4] as url, part[6] as via, line
from (select line, regexp_split_to_array(line, ' +') as part from
read_csv('{}', columns={{'line': 'varchar'}}, delim='\t', quote='', header=false, auto_detect=false))"""
PATH = """with recursive path as (select url, via from log where url = ?
union all select log.url, log.via from log join path on log.url = path.via) select url from path"""


def lines(count: int) -> Iterable[bytes]:
    noise, depths = random.Random(0), bytearray(count)
    for number in range(count):
        parent, moment = (number - 1) // LINKS_ON_A_PAGE, time.gmtime(1_700_000_000 + number // 100)
        depths[number] = depths[parent] + 1 if number else 0
        url, via = scattered_url(number), scattered_url(parent) if number else "-"
        digest = base64.b32encode(hashlib.sha1(url.encode()).digest()).decode()
        yield (
            f"{time.strftime('%Y-%m-%dT%H:%M:%S', moment)}.500Z {noise.choice(STATUSES):5} {noise.randrange(90_000):10} "
            f"{url} {'L' * depths[number] or '-'} {via} text/html #042 "
            f"{time.strftime('%Y%m%d%H%M%S', moment)}100+350 sha1:{digest} - -\n"
        ).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=10_000_000)
    count = parser.parse_args().lines
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        log, store, url = write(work / "crawl.log", lines(count)), work / "store", scattered_url(count - 1)
        # A child's peak memory includes that of its parent, so DuckDB comes last.
        loaded = run(WARCSTORE, "ingest", store, log)
        print(
            f"ingest of {size_of(log) / 1e9:.2f} GB: {loaded.seconds:.1f} s, {loaded.peak_megabytes:.0f} MB"
        )
        print(f"the store takes {size_of(store) / size_of(log):.2f} of that")
        for options in ["--fields=url"], ["--fields=url", "--path"]:
            runs = [run(WARCSTORE, "crawl-log", store, url, "--format=jsonl", *options) for _ in range(21)]
            milliseconds = statistics.median(ran.seconds for ran in runs) * 1000
            print(f"{options[-1]}: {len(runs[0].output.splitlines())} rows in {milliseconds:.1f} ms")
        for source, turns in (store, 9), (log, 1):
            runs = [run(WARCSTORE, "crawl-log", source, "--by=status", "--format=csv") for _ in range(turns)]
            grouped = sorted(runs, key=lambda ran: ran.seconds)[turns // 2]
            print(f"--by status on {source.name}: {grouped.seconds:.3f} s, {grouped.peak_megabytes:.0f} MB")

        database = duckdb.connect(work / "log.duckdb")
        by_status = "select status, count(*), sum(size) from {} group by all order by all"
        for label, statement, values in [
            ("load", f"create table log as {TABLE.format(log)}; checkpoint", []),
            ("path", PATH, [url]),
            ("by status on its table", by_status.format("log"), []),
            ("by status on the file", by_status.format(f"({TABLE.format(log)})"), []),
        ]:
            started = time.perf_counter()
            rows = database.execute(statement, values).fetchall()
            print(f"DuckDB, {label}: {len(rows)} rows in {time.perf_counter() - started:.3f} s")
        assert [",".join(map(str, row)) for row in rows] == grouped.output.splitlines()[1:]


if __name__ == "__main__":
    main()
