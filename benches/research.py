"""Measure a graph of ten million pages, and a list of 100,000 addresses beside a pass over the store."""

import gzip
import tempfile
from collections.abc import Iterable
from pathlib import Path

from measure import WARCSTORE, run
from scale import record_head, scattered_url, write

PAGES = 1_000_000
LINKS_TO_NEW_PAGES = 9
LISTED = 100_000


def linking_pages() -> Iterable[bytes]:
    """Each page links to one page that was captured, and to nine that no other page names."""
    for page in range(PAGES):
        new = range(PAGES + page * LINKS_TO_NEW_PAGES, PAGES + (page + 1) * LINKS_TO_NEW_PAGES)
        body = "".join(f'<a href="{scattered_url(target)}">x</a>' for target in [page // 2, *new]).encode()
        yield gzip.compress(record_head(scattered_url(page), page, len(body)) + body + b"\r\n\r\n", 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        store = work / "store"
        run(WARCSTORE, "ingest", store, write(work / "pages.warc.gz", linking_pages()))
        whole = run(WARCSTORE, "query", store, "--fields=url", keeps_output=False)
        print(f"every URL: {whole.seconds:.2f} s")
        for entries in (LISTED // 100, LISTED):
            urls = (f"{scattered_url(page)}\n".encode() for page in range(0, PAGES, PAGES // entries))
            listed = run(
                WARCSTORE,
                "query",
                store,
                "--fields=url",
                "--format=jsonl",
                "--urls",
                write(work / "urls.txt", urls),
            )
            assert len(listed.output.splitlines()) == entries
            print(f"a list of {entries}: {listed.seconds:.2f} s, {listed.peak_megabytes:.0f} MB")
        graph = run(WARCSTORE, "graph", store, "--level=page", "-o", work / "graph")
        print(f"graph: {graph.seconds:.0f} s, {graph.peak_megabytes:.0f} MB. {graph.output}")


if __name__ == "__main__":
    main()
