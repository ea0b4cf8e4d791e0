from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, final

__version__: str

@final
class Capture:
    urlkey: str
    url: str
    host: str | None
    domain: str | None
    timestamp: str
    time: datetime
    status: int | None
    mime: str | None
    type: str
    digest: str | None
    redirect: str | None
    length: int | None
    offset: int | None
    filename: str | None
    http_headers: dict[str, str] | None
    warc_headers: dict[str, str] | None
    request: dict[str, Any] | None
    body: bytes | None
    body_length: int | None
    body_sha1: str | None
    mime_detected: str | None
    charset: str | None
    content: str | None
    title: str | None
    text: str | None
    description: str | None
    keywords: str | None
    links: list[dict[str, str | None]] | None
    language: str | None
    main_text: str | None
    method: str | None
    post_key: str | None
    last_modified: datetime | None
    name: str | None
    extension: str | None
    body_md5: str | None
    body_sha256: str | None
    width: int | None
    height: int | None
    is_blocked: bool
    def __getitem__(self, field: str, /) -> Any: ...
    def __getattr__(self, field: str, /) -> Any: ...
    def chunks(self) -> Iterator[bytes] | None: ...
    def to_dict(self, *fields: str) -> dict[str, Any]: ...

@final
class Query:
    def __new__(cls, url: str | None) -> Query: ...
    @staticmethod
    def options() -> list[tuple[str, bool, bool]]: ...
    def written(self) -> list[str]: ...
    def check(self) -> None: ...
    def with_option(self, name: str, value: str) -> Query: ...
    def with_field(self, name: str, kind: str, function: Callable[[Capture], object]) -> Query: ...
    def within(self, shard: int, first: str, end: str | None) -> Query: ...
    def field_names(self, lists: Sequence[str]) -> list[str]: ...

class Stream:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def failure(self) -> BaseException | None: ...

@final
class Source:
    @staticmethod
    def open(paths: Sequence[str], archives: Sequence[str]) -> Source: ...
    @staticmethod
    def open_stores(path: str, shards: Sequence[Path] | None) -> Source: ...
    def as_user(self, user: str, rules: Sequence[str]) -> Source: ...
    def shards(self) -> list[Path]: ...
    def partitions(self, query: Query, bytes: int) -> list[tuple[int, str, str | None]]: ...
    def count(self, query: Query) -> int: ...
    def captures(self, query: Query, fields: Sequence[str]) -> Iterator[Capture]: ...
    def search(
        self, query: Query, words: str, every_capture: bool
    ) -> list[tuple[Capture, float, int, str]]: ...
    def diff(
        self, query: Query, first: str, second: str
    ) -> list[tuple[str, str | None, Capture | None, Capture | None]]: ...
    def save_subset(self, query: Query, name: str, selection: str) -> int: ...
    def stream(self, query: Query, fields: Sequence[str]) -> Stream: ...
    def export(
        self,
        query: Query,
        format: str,
        path: str,
        fields: Sequence[str],
        options: tuple[bool, str | None, str | None, str | None],
    ) -> tuple[int, int]: ...

@final
class Input:
    argument: str
    origin: str
    def fingerprint(self, is_index: bool) -> tuple[int, str, str] | None: ...

def find_inputs(arguments: Sequence[str]) -> list[Input]: ...
def find_indexes(arguments: Sequence[str]) -> list[Input]: ...
def ingest(store: str, inputs: Sequence[str], options: dict[str, object]) -> dict[str, Any]: ...
def index_text(store: str) -> int: ...
def pack(store: str, dry_run: bool) -> dict[str, int]: ...
def relocate(store: str, old: str, new: str) -> int: ...
