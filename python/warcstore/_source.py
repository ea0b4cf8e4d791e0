"""Opening a source, and selecting from it."""

from collections.abc import Iterable
from typing import Literal

from . import _native
from ._arguments import Path, Time, listed, paths, text_of
from ._result import Condition, Result
from .errors import InvalidArgument


class Source:
    """A store, a folder of stores, an index or archives, as it was when it was opened. Threads can share it."""

    def __init__(self, source: Path | Iterable[Path], archives: Path | Iterable[Path] | None = None) -> None:
        self._native = _native.Source.open(paths(source), paths(archives))

    def query(
        self,
        url: str | None = None,
        *,
        match: Literal["exact", "prefix", "host", "domain"] | None = None,
        from_: Time | None = None,
        to: Time | None = None,
        closest: Time | None = None,
        latest: bool = False,
        mime: str | Iterable[str] | None = None,
        status: int | str | Iterable[int | str] | None = None,
        no_revisits: bool = False,
        filter: Condition | Iterable[Condition] | None = None,
        contains: str | Iterable[str] | None = None,
        collapse: str | Iterable[str] | None = None,
        reverse: bool = False,
        limit: int | None = None,
        fields: str | Iterable[str] | None = None,
    ) -> Result:
        """Select captures, with the options of `warcstore query`. Nothing is read until the result is used.

        `url` may be a prefix (`example.com/a/*`) or a domain (`*.example.com`). A time is text such as
        `"2008-04"`, a year, a date or a datetime, and both ends of a range are included. A `filter` is an
        expression such as `"length>1000"`, or a function of a capture. `fields` are the result's columns.
        """
        query = _native.Query(url, match)
        options: dict[str, object] = {
            "from": from_,
            "to": to,
            "closest": closest,
            "mime": mime,
            "status": status,
            "contains": contains,
            "collapse": collapse,
            "limit": limit,
            "latest": latest or None,
            "no_revisits": no_revisits or None,
            "reverse": reverse or None,
        }
        for name, values in options.items():
            given = listed(values)
            if name in ("mime", "status") and values is not None and not given:
                raise InvalidArgument(f"{name} lists nothing; leave it out to select everything")
            for value in given:
                query = query.with_option(name, text_of(value))
        conditions: list[Condition] = listed(filter)
        columns: list[str] = listed(fields)
        return Result(self._native, query, ()).filter(*conditions).select(*columns)


def open(source: Path | Iterable[Path], archives: Path | Iterable[Path] | None = None) -> Source:
    """Open a store, a folder of stores, a CDX, CDXJ or ZipNum index with its `archives`, or archives to scan."""
    return Source(source, archives)
