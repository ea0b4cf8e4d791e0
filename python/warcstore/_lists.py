"""The hits of a search and the differences between two periods: lists that also make tables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from . import _native
from ._arguments import needed
from ._native import Capture
from ._reporting import reporting_methods
from ._table import HasRows, arrow_table
from ._text import Hit
from .errors import InvalidArgument

if TYPE_CHECKING:
    import pyarrow

_USUAL_HIT = ("score", "timestamp", "captures", "url", "title", "snippet")
_USUAL_IMAGE_HIT = ("score", "timestamp", "captures", "url", "page", "snippet")


@reporting_methods
class Hits(list[Hit], HasRows):
    """The hits of a search, best first."""

    def __init__(
        self, hits: Iterable[Hit], source: _native.Source, query: _native.Query, are_images: bool
    ) -> None:
        super().__init__(hits)
        self._usual = _USUAL_IMAGE_HIT if are_images else _USUAL_HIT
        self._source = source
        self._query = query

    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A table of `score`, `captures`, `snippet`, `page` and any fields of the captures. By default, those of the command."""
        arrow = needed("pyarrow", "arrow")
        types = {
            "score": arrow.float64(),
            "captures": arrow.int64(),
            "snippet": arrow.string(),
            "page": arrow.string(),
        }
        names = _native.Query.split_fields(fields or self._usual)
        captures = [hit.capture for hit in self]
        of_captures = [name for name in names if name not in types]
        columns = iter(arrow_table(self._source.table_of(self._query, captures, of_captures)).columns)
        arrays = [
            arrow.array([getattr(hit, name) for hit in self], types[name]) if name in types else next(columns)
            for name in names
        ]
        return arrow.table(arrays, names=names)


class Difference(NamedTuple):
    """A URL's last capture in each of two periods."""

    url: str
    change: str | None
    """`added`, `removed`, `changed` or `same`, or None if a missing body leaves it open."""
    before: Capture | None
    after: Capture | None

    @property
    def similarity(self) -> float | None:
        """How much of their text the two captures share, from 0 to 1. This reads both bodies."""
        if self.change == "changed" and self.before and self.after:
            return _native.similarity(self.before, self.after)
        return 1.0 if self.change == "same" else None


@reporting_methods
class Differences(list[Difference], HasRows):
    """What became of each URL between two periods."""

    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A table of `change`, `before`, `after`, `status_before`, `status_after` and `url`, or of some of those and `similarity`."""
        arrow = needed("pyarrow", "arrow")
        columns = {
            "change": arrow.array([row.change for row in self], arrow.string()),
            "before": arrow.array([row.before and row.before.timestamp for row in self], arrow.string()),
            "after": arrow.array([row.after and row.after.timestamp for row in self], arrow.string()),
            "status_before": arrow.array([row.before and row.before.status for row in self], arrow.int64()),
            "status_after": arrow.array([row.after and row.after.status for row in self], arrow.int64()),
            "url": arrow.array([row.url for row in self], arrow.string()),
        }
        names = _native.Query.split_fields(fields) or list(columns)
        similarities = [row.similarity for row in self] if "similarity" in names else []
        columns["similarity"] = arrow.array(similarities, arrow.float64())
        if unknown := set(names) - set(columns):
            raise InvalidArgument(f"there is no field {min(unknown)!r}; the fields are {', '.join(columns)}")
        return arrow.table([columns[name] for name in names], names=names)
