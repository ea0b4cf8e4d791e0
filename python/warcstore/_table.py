"""What all things with rows have in common."""

from __future__ import annotations

import html
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import needed, texts
from ._reporting import reporting_methods

if TYPE_CHECKING:
    import pandas
    import pyarrow

SHOWN_ROWS = 10
_SHOWN_CHARACTERS = 120


def arrow_batches(table: _native.Table) -> Iterator[pyarrow.RecordBatch]:
    arrow = needed("pyarrow", "arrow")
    try:
        yield from arrow.RecordBatchReader.from_stream(table)
    except arrow.ArrowException as error:
        raise (table.failure() or error) from None


def arrow_schema(table: _native.Table) -> pyarrow.Schema:
    return needed("pyarrow", "arrow").RecordBatchReader.from_stream(table).schema


def arrow_table(table: _native.Table) -> pyarrow.Table:
    return needed("pyarrow", "arrow").Table.from_batches(list(arrow_batches(table)), arrow_schema(table))


def html_table(names: Sequence[str], rows: Sequence[Iterable[object]], what: str) -> str:
    """The first rows for a notebook. It is given one more than it shows, if there are more."""
    head = "".join(f"<th>{html.escape(name)}</th>" for name in names)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows[:SHOWN_ROWS])
    note = f"The first {SHOWN_ROWS} {what}" if len(rows) > SHOWN_ROWS else f"{what.title()}: {len(rows)}"
    # These classes keep Jupyter from reading a dollar sign as the start of a formula.
    classes = "tex2jax_ignore mathjax_ignore"
    return (
        f'<table class="{classes}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><p>{note}</p>'
    )


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return f"<td>{html.escape(text[:_SHOWN_CHARACTERS])}{'…' if len(text) > _SHOWN_CHARACTERS else ''}</td>"


@reporting_methods
class HasRows:
    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A table of these fields, or by default of the usual ones."""
        raise NotImplementedError

    def to_pandas(self, *fields: str) -> pandas.DataFrame:
        """A data frame of these fields, or by default of the usual ones. Whole numbers stay whole beside gaps."""
        whole_numbers = {needed("pyarrow", "pandas").int64(): needed("pandas", "pandas").Int64Dtype()}
        return self.to_arrow(*fields).to_pandas(types_mapper=whole_numbers.get)


@reporting_methods
class Table(HasRows):
    """The rows that a command would list. Iterating gives each as a dictionary, and DuckDB and Polars read it directly.

    Rows are found as they are read, and anew for each reading.
    """

    def __init__(
        self, make: Callable[[list[str]], _native.Table], fields: str | Iterable[str] | None
    ) -> None:
        self._make = make
        self._native = make(texts(fields))

    @property
    def fields(self) -> list[str]:
        """The columns."""
        return self._native.names()

    def select(self, *fields: str) -> Table:
        """Choose the columns."""
        return Table(self._make, fields) if fields else self

    def __iter__(self) -> Iterator[dict[str, Any]]:
        rows = self._native.rows()
        while taken := rows.take():
            yield from taken

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.__arrow_c_stream__(requested_schema)

    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A table of these fields, or by default of `self.fields`."""
        return arrow_table(self.select(*fields)._native)

    def _repr_html_(self) -> str:
        return html_table(
            self.fields, [row.values() for row in itertools.islice(self, SHOWN_ROWS + 1)], "rows"
        )

    def __repr__(self) -> str:
        return f"<Table with the fields {', '.join(self.fields)}>"
