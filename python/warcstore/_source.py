"""Opening a source, and selecting from it."""

import os
from collections.abc import Iterable
from typing import Literal

from . import _native
from ._arguments import Path, Time, listed, paths, text_of
from ._result import Condition, Result
from .errors import InvalidArgument


class Source:
    """A store, a folder of stores, an index or archives, as it was when it was opened. Threads can share it."""

    def __init__(
        self,
        source: Path | Iterable[Path],
        archives: Path | Iterable[Path] | None = None,
        *,
        as_: str | None = None,
        rules: Path | Iterable[Path] | None = None,
        derivatives: bool = False,
    ) -> None:
        if derivatives and archives is not None:
            raise InvalidArgument("derivatives are read without their archives")
        self._native = (
            _native.Source.open_derivatives(paths(source))
            if derivatives
            else _native.Source.open(paths(source), paths(archives))
        )
        if as_ is not None:
            self._native = self._native.as_user(as_, paths(rules))
        elif rules is not None:
            raise InvalidArgument("rules need as_, the user to obey them as, such as 'public'")

    def query(
        self,
        url: str | None = None,
        *,
        match: Literal["exact", "prefix", "host", "domain"] | None = None,
        urls: Path | None = None,
        urls_column: str | int | None = None,
        subset: Path | None = None,
        from_: Time | None = None,
        to: Time | None = None,
        closest: Time | None = None,
        latest: bool = False,
        mime: str | Iterable[str] | None = None,
        status: int | str | Iterable[int | str] | None = None,
        no_revisits: bool = False,
        every_copy: bool = False,
        filter: Condition | Iterable[Condition] | None = None,
        contains: str | Iterable[str] | None = None,
        text: str | Iterable[str] | None = None,
        collapse: str | Iterable[str] | None = None,
        reverse: bool = False,
        sample: int | None = None,
        seed: int | None = None,
        limit: int | None = None,
        fields: str | Iterable[str] | None = None,
        **others: object,
    ) -> Result:
        """Select captures, with the options of `warcstore query`. Nothing is read until the result is used.

        `url` may be a prefix (`example.com/a/*`) or a domain (`*.example.com`). A time is text such as
        `"2008-04"`, a year, a date or a datetime, and both ends of a range are included. A `filter` is an
        expression such as `"length>1000"`, or a function of a capture. `text` is words that the title or the text
        must have. `urls` is the path of a list of addresses. `fields` are the result's columns.
        """
        given: dict[str, object] = {"match": match, "from": from_, "to": to, "closest": closest}
        given |= {"latest": latest, "mime": mime, "status": status, "no_revisits": no_revisits, "text": text}
        given |= {"contains": contains, "collapse": collapse, "reverse": reverse, "limit": limit, **others}
        given |= {"urls": urls, "urls_column": urls_column, "subset": subset, "sample": sample, "seed": seed}
        given |= {"every_copy": every_copy}
        for name, path in ("urls", urls), ("subset", subset):
            if not isinstance(path, str | os.PathLike | None):
                raise TypeError(f"{name} names a file, and cannot be a {type(path).__name__}")
        query = _native.Query(url)
        for name, is_flag, _ in _native.Query.options():
            values = given.pop(name.replace("-", "_"), None)
            if name in ("mime", "status") and values is not None and not (values := listed(values)):
                raise InvalidArgument(f"{name} lists nothing; leave it out to select everything")
            for value in [""] * bool(values) if is_flag else listed(values):
                query = query.with_option(name, text_of(value))
        if given:
            raise TypeError(f"query() got an unexpected keyword argument {min(given)!r}")
        query.check()
        conditions: list[Condition] = listed(filter)
        columns: list[str] = listed(fields)
        return Result(self._native, query, ()).filter(*conditions).select(*columns)


def open(
    source: Path | Iterable[Path],
    archives: Path | Iterable[Path] | None = None,
    *,
    as_: str | None = None,
    rules: Path | Iterable[Path] | None = None,
    derivatives: bool = False,
) -> Source:
    """Open a store, a folder of stores, a CDX, CDXJ or ZipNum index with its `archives`, or archives to scan.

    With `as_`, which is a user's name or `"public"`, it obeys the store's access rules and any .aclj files in `rules`.
    With `derivatives`, the source is WAT, WET or DAT files, whose captures have no bodies.
    """
    return Source(source, archives, as_=as_, rules=rules, derivatives=derivatives)
