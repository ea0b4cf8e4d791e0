"""Opening a source, and selecting from it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _native
from ._arguments import Path, Time, listed, optional_text, paths, text_of, texts
from ._native import Capture
from ._reporting import reporting, reporting_methods
from ._result import Condition, Names, Result
from ._table import Table
from .errors import InvalidArgument

Match = Literal["exact", "prefix", "host", "domain"]


@dataclass(frozen=True)
class Verification:
    """What a check has found. The store is sound if `corrupt` and `unavailable` are 0."""

    files: int
    records: int
    corrupt: int
    damaged_input: int
    orphans: int
    unavailable: int
    findings: list[str] = field(repr=False)
    """The first thousand, in words."""


def selection_of(url: str | None, given: dict[str, object]) -> _native.Query:
    """The query for some options of the command line, by their names in Python."""
    query = _native.Query(url)
    given = dict(given)
    urls = given.get("urls")
    if isinstance(urls, Iterable) and not isinstance(urls, str | bytes | os.PathLike):
        query = query.with_urls(list(urls))
        del given["urls"]
    for name in "urls", "subset":
        if not isinstance(given.get(name), str | os.PathLike | None):
            raise TypeError(f"{name} names a file, and cannot be a {type(given[name]).__name__}")
    for name, is_flag, _ in _native.Query.options():
        values = given.pop(name.replace("-", "_"), None)
        if name in ("mime", "status") and values is not None and not (values := listed(values)):
            raise InvalidArgument(f"{name} lists nothing; leave it out to select everything")
        for value in [""] * bool(values) if is_flag else listed(values):
            query = query.with_option(name, text_of(value))
    if given:
        raise TypeError(f"a selection got an unexpected keyword argument {min(given)!r}")
    query.check()
    return query


@reporting_methods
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
        logs: bool = False,
        rate: float | None = None,
    ) -> None:
        if derivatives and archives is not None:
            raise InvalidArgument("derivatives are read without their archives")
        if source is None:
            raise TypeError("a source is a path or a list of paths, not None")
        self._paths = paths(source)
        if not self._paths:
            raise InvalidArgument("the list of sources is empty")
        if as_ is None and rules is not None:
            raise InvalidArgument("rules need as_, the user to obey them as, such as 'public'")
        self._user = as_
        self._rules = paths(rules)
        if derivatives:
            self._native = self._as_user(_native.Source.open_derivatives(self._paths))
        elif logs:
            self._native = self._as_user(_native.Source.open_logs(self._paths[0]))
        else:
            self._native = self._as_user(_native.Source.open(self._paths, paths(archives)))
        if rate is not None:
            self._native = self._native.at_rate(rate)

    def _as_user(self, source: _native.Source) -> _native.Source:
        return source if self._user is None else source.as_user(self._user, self._rules)

    def _store(self) -> str:
        if self._user is not None:
            raise InvalidArgument("this tells of the whole store, which no rule covers: open it without as_")
        return self._paths[0]

    def query(
        self,
        url: str | None = None,
        *,
        match: Match | None = None,
        urls: Path | Iterable[str] | None = None,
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
        distinct: Literal["exact", "near"] | None = None,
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
        must have. `urls` is a list of addresses, or the path of one. `fields` are the result's columns.
        """
        given: dict[str, object] = {"match": match, "from": from_, "to": to, "closest": closest}
        given |= {"latest": latest, "mime": mime, "status": status, "no_revisits": no_revisits, "text": text}
        given |= {"contains": contains, "collapse": collapse, "reverse": reverse, "limit": limit, **others}
        given |= {"urls": urls, "urls_column": urls_column, "subset": subset, "sample": sample, "seed": seed}
        given |= {"every_copy": every_copy, "distinct": distinct}
        conditions: list[Condition] = listed(filter)
        columns: list[str] = listed(fields)
        result = Result(self._native, selection_of(url, given), ())
        return result._filtered(conditions, lambda query, text: query.with_option("filter", text)).select(
            *columns
        )

    def get(self, url: str, at: Time | None = None) -> Capture | None:
        """The capture of a URL that replay would show: the latest, or the one nearest to a time."""
        return self._native.get(url, optional_text(at))

    def subset(self, name: Path) -> Result:
        """The captures of a subset."""
        return self.query(subset=name)

    def subsets(self, *, fields: Names = None) -> Table:
        """The subsets that a store has."""
        source = _native.Source.open_stores(self._store(), None)
        return Table(lambda names: _native.subsets(source, names), fields)

    def crawl_log(
        self,
        url: str | None = None,
        *,
        match: Match | None = None,
        from_: Time | None = None,
        to: Time | None = None,
        status: int | str | Iterable[int | str] | None = None,
        filter: Names = None,
        by: Names = None,
        top: int | None = None,
        limit: int | None = None,
        path: bool = False,
        traps: bool = False,
        fields: Names = None,
    ) -> Table:
        """The fetches in its crawl logs; or their counts `by` some fields, the `path` from a seed to `url`, or the `traps`."""
        if sum([bool(by), path, traps]) > 1 or (top is not None and not by):
            raise InvalidArgument("give just one of by, path and traps, and top only with by")
        is_store = bool(self._native.shards())
        source = self._native if is_store else self._as_user(_native.Source.open_logs(self._paths[0]))
        addresses = selection_of(url, {"match": match, "from": from_, "to": to})
        options: dict[str, object] = {
            "status": texts(status),
            "filter": texts(filter),
            "by": texts(by),
            "top": top,
        }
        options |= {"limit": limit, "path": path, "traps": traps}
        return Table(lambda names: _native.crawl_log(source, addresses, options, names), fields)

    def files(self, *, removals: bool = False, fields: Names = None) -> Table:
        """A store's input files as they are now, or its removals."""
        store = self._store()
        return Table(lambda names: _native.files(store, removals, names), fields)

    def status(self) -> dict[str, Any]:
        """Whether all is well with a store now, as `warcstore status --json` says it."""
        return _native.status(self._store())

    def verify(self, manifest: Path | Iterable[Path] = ()) -> Verification:
        """Check every record and the indexes of a store, and its files against any lists from md5sum or the like."""
        return Verification(**_native.verify(self._store(), paths(manifest)))


@reporting
def open(
    source: Path | Iterable[Path],
    archives: Path | Iterable[Path] | None = None,
    *,
    as_: str | None = None,
    rules: Path | Iterable[Path] | None = None,
    derivatives: bool = False,
    logs: bool = False,
    rate: float | None = None,
) -> Source:
    """Open a store, a folder of stores, a CDX, CDXJ or ZipNum index with its `archives`, or archives to scan.

    With `as_`, which is a user's name or `"public"`, it obeys the store's access rules and any .aclj files in `rules`.
    With `derivatives`, the source is WAT, WET or DAT files, whose captures have no bodies. With `logs`, it is a
    crawl log or a folder of them, for `crawl_log`.

    `wayback:`, `wayback+URL`, `commoncrawl:NAME` and `cdx+URL` name CDX servers. `rate` sets the requests a second, for one of your own.
    """
    return Source(source, archives, as_=as_, rules=rules, derivatives=derivatives, logs=logs, rate=rate)
