"""A result as a Polars LazyFrame, which reads no body that its query does not need.

Polars says which columns it wants, which rows, and how many. The parts of its condition that need only the index are tested first,
and records are read just for the captures that pass them.
"""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _native
from ._arguments import needed
from ._table import arrow_batches, arrow_schema, arrow_table
from .errors import InvalidArgument

if TYPE_CHECKING:
    import polars

_CAPTURES_AT_FIRST = 16
_CAPTURES_AT_ONCE = 2048
_COMPARISONS = {"Eq": "=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_NUMBERS = ("status", "length")


def _operator_of(condition: polars.Expr) -> str | None:
    tree = json.loads(condition.meta.serialize(format="json"))
    return str(tree["BinaryExpr"]["op"]) if isinstance(tree, dict) and "BinaryExpr" in tree else None


def _parts_of(condition: polars.Expr | None) -> list[polars.Expr]:
    """The conditions that must all hold."""
    if condition is None:
        return []
    if _operator_of(condition) not in ("And", "LogicalAnd"):
        return [condition]
    return [part for side in condition.meta.pop() for part in _parts_of(side)]


def _narrowed(query: _native.Query, condition: polars.Expr) -> _native.Query:
    """The query without some of the captures that fail a comparison of a column with a value."""
    operator = _COMPARISONS.get(_operator_of(condition) or "")
    if operator is None:
        return query
    right, left = condition.meta.pop()
    if not left.meta.is_column() or right.meta.root_names():
        return query
    name = left.meta.output_name()
    value = needed("polars", "polars").select(right).item()
    if name in _NUMBERS and isinstance(value, int):
        return query.narrowed(f"{name}{operator}{value}")
    # An index line may have keyed a URL with escapes or a method in its own way.
    is_plain_url = (
        isinstance(value, str) and value.startswith("http") and "%" not in value and "__wb_" not in value
    )
    return query.near_url(value) if name == "url" and operator == "=" and is_plain_url else query


class _Reading:
    """One run of a LazyFrame."""

    def __init__(
        self, source: _native.Source, query: _native.Query, columns: list[str], parts: list[polars.Expr]
    ) -> None:
        self.polars = needed("polars", "polars")
        self.source = source
        self.cheap = [part for part in parts if all(query.are_indexed(part.meta.root_names()))]
        self.query = query
        self.columns = columns
        self.parts = parts

    def frames(self, limit: int | None) -> Iterator[polars.DataFrame]:
        """A limit comes before the conditions, as Polars means it."""
        names = _names_in(self.parts, self.columns)
        if limit is None and (all(self.query.are_indexed(names)) or not self.cheap):
            tables: Iterator[_native.Table] = iter([self.source.stream(self.query, names)])
        else:
            tables = (self.source.table_of(self.query, captures, names) for captures in self._passing(limit))
        for batch in itertools.chain.from_iterable(map(arrow_batches, tables)):
            yield self.polars.DataFrame(batch).filter(True, *self.parts).select(self.columns)

    def _passing(self, limit: int | None) -> Iterator[list[_native.Capture]]:
        """The captures that pass the cheap conditions. They come a few at a time at first, since Polars may want no more."""
        count = _CAPTURES_AT_FIRST
        captures = itertools.islice(self.source.captures(self.query, ()), limit)
        while taken := list(itertools.islice(captures, _CAPTURES_AT_ONCE)):
            if self.cheap:
                names = _names_in(self.cheap, ["length"])
                table = arrow_table(self.source.table_of(self.query, taken, names))
                numbered = self.polars.DataFrame(table).with_row_index("number of the capture")
                taken = [taken[number] for number in numbered.filter(*self.cheap)["number of the capture"]]
            while taken:
                yield taken[:count]
                taken = taken[count:]
                count = min(2 * count, _CAPTURES_AT_ONCE)


def _names_in(conditions: list[polars.Expr], others: list[str]) -> list[str]:
    return list(dict.fromkeys([*others, *(name for part in conditions for name in part.meta.root_names())]))


def lazy_frame(source: _native.Source, query: _native.Query, fields: list[str]) -> polars.LazyFrame:
    polars_module = needed("polars", "polars")
    if len(set(fields)) < len(fields):
        raise InvalidArgument("a LazyFrame cannot have one field twice")
    schema = polars_module.DataFrame(arrow_schema(source.stream(query, fields)).empty_table()).schema

    def read(
        columns: list[str] | None, condition: polars.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[polars.DataFrame]:
        # A count asks for no column, and a frame with none has no rows.
        wanted = fields if columns is None else columns or ["length"]
        parts = _parts_of(condition)
        narrowed = functools.reduce(_narrowed, parts, query) if limit is None else query
        yield from _Reading(source, narrowed, wanted, parts).frames(limit)

    frame: polars.LazyFrame = needed("polars.io.plugins", "polars").register_io_source(read, schema=schema)
    return frame
