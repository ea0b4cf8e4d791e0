"""The benchmark's queries as FastWARC scans, one process per core. Revisits are left unresolved."""

import os
import re
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import detect_encoding
from resiliparse.parse.html import HTMLTree

SCRIPT = re.compile(rb"<script", re.IGNORECASE)


def responses(path: Path, parse_http: bool) -> Iterator[WarcRecord]:
    with path.open("rb") as file:
        yield from ArchiveIterator(
            file, record_types=WarcRecordType.response, parse_http=parse_http, auto_decode="all"
        )


def pages(path: Path) -> Iterator[bytes]:
    return (
        record.reader.read() for record in responses(path, True) if record.http_content_type == "text/html"
    )


def one_url(url: str, path: Path) -> int:
    total = 0
    for record in responses(path, False):
        if record.headers.get("WARC-Target-URI") == url:
            record.parse_http(auto_decode="all")
            total += len(record.reader.read())
    return total


def with_scripts(path: Path) -> int:
    return sum(len(body) for body in pages(path) if SCRIPT.search(body))


def extracted(path: Path) -> Iterator[tuple[str, str]]:
    for record in responses(path, True):
        if record.http_content_type == "text/html":
            body = record.reader.read()
            tree = HTMLTree.parse_from_bytes(body, record.http_charset or detect_encoding(body) or "utf-8")
            yield tree.title or "", extract_plain_text(tree)


def titles_and_texts(path: Path) -> int:
    return sum(len(title) + len(text) for title, text in extracted(path))


def index_with_fts5(path: Path) -> int:
    """Each file gets a database of its own, so that no process waits for another. The texts are not stored."""
    with tempfile.TemporaryDirectory() as work, closing(sqlite3.connect(Path(work, "text.db"))) as database:
        database.execute("create virtual table pages using fts5(title, text, content='')")
        with database:
            return database.executemany("insert into pages values (?, ?)", extracted(path)).rowcount


def main() -> None:
    folder, name, *url = sys.argv[1:]
    jobs: dict[str, Callable[[Path], int]] = {
        "url": partial(one_url, "".join(url)),
        "scripts": with_scripts,
        "text": titles_and_texts,
        "fts5": index_with_fts5,
    }
    with Pool(len(os.sched_getaffinity(0))) as pool:
        print(sum(pool.imap_unordered(jobs[name], sorted(Path(folder).rglob("*.warc.gz")))))


if __name__ == "__main__":
    main()
