"""The captures that a query selects."""

from __future__ import annotations

import html
import importlib
import itertools
import os
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from . import _native
from ._arguments import Path
from ._native import Capture
from ._text import Hit
from .errors import ArchiveWarning

if TYPE_CHECKING:
    import pandas
    import pyarrow

Condition: TypeAlias = str | Callable[[Capture], object]

_SHOWN_FIELDS = ("timestamp", "status", "mime", "type", "length", "url")
_SHOWN_ROWS = 10
_SHOWN_CHARACTERS = 120
_condition_numbers = itertools.count(1)


def _needed(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {module}: pip install 'warcstore[{extra}]'") from error


class Result:
    """A query, which runs anew each time that it is iterated, counted or converted.

    DuckDB and Polars read it directly, through the Arrow stream interface.
    """

    def __init__(self, source: _native.Source, query: _native.Query, fields: tuple[str, ...]) -> None:
        self._source, self._query, self._fields = source, query, fields
        self._own_fields: tuple[str, ...] = ()

    def _with(self, query: _native.Query, fields: tuple[str, ...], own_fields: tuple[str, ...]) -> Result:
        result = Result(self._source, query, fields)
        result._own_fields = own_fields
        return result

    @property
    def fields(self) -> list[str]:
        """The columns: those selected or else those of the index, and then any that were added."""
        return list(dict.fromkeys([*self._query.field_names(self._fields), *self._own_fields]))

    def select(self, *fields: str) -> Result:
        """Choose the columns. An iteration works these out ahead, on all cores."""
        return self._with(self._query, tuple(self._query.field_names(fields)), ()) if fields else self

    def with_field(self, name: str, function: Callable[[Capture], object], type: type = object) -> Result:
        """Add a field that a function works out from each capture, at most once.

        `type` is that of its column: str, int, float, bool, bytes, or list for a list of text. By default the
        column is text, with other values as JSON.
        """
        query = self._query.with_field(name, type.__name__, function)
        return self._with(query, self._fields, (*self._own_fields, name))

    def filter(self, *conditions: Condition) -> Result:
        """Keep the captures for which each expression holds, or each function is true.

        Functions run after all other conditions, but before `latest`, `collapse` and `limit`.
        """
        query = self._query
        for condition in conditions:
            if callable(condition):
                name = f"condition {next(_condition_numbers)}"
                query, condition = query.with_field(name, "bool", _truth_of(condition)), f"{name}=true"
            query = query.with_option("filter", condition)
        return self._with(query, self._fields, self._own_fields)

    def __iter__(self) -> Iterator[Capture]:
        return self._source.captures(self._query, self._fields)

    def first(self) -> Capture | None:
        """The first capture, if there is one."""
        return next(iter(self), None)

    def count(self) -> int:
        """The number of captures."""
        return self._source.count(self._query)

    def search(self, words: str, *, every_capture: bool = False) -> list[Hit]:
        """The captures that have these words, best first: one for each URL, and 20 unless the query has a limit."""
        return [Hit(*hit) for hit in self._source.search(self._query, words, every_capture)]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._source.stream(self._query, self.fields).__arrow_c_stream__(requested_schema)

    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A table of these fields, or by default of `self.fields`."""
        arrow, stream = (
            _needed("pyarrow", "arrow"),
            self._source.stream(self._query, self.select(*fields).fields),
        )
        try:
            return arrow.RecordBatchReader.from_stream(stream).read_all()
        except arrow.ArrowException as error:
            raise (stream.failure() or error) from None

    def to_pandas(self, *fields: str) -> pandas.DataFrame:
        """A data frame of these fields, or by default of `self.fields`. Whole numbers stay whole beside gaps."""
        whole_numbers = {_needed("pyarrow", "pandas").int64(): _needed("pandas", "pandas").Int64Dtype()}
        return self.to_arrow(*fields).to_pandas(types_mapper=whole_numbers.get)

    def export(self, path: Path, format: str, *, force: bool = False) -> int:
        """Write the captures as `warcstore export` does, and return their number."""
        fields = self.fields if self._fields or self._own_fields else []
        count, restricted = self._source.export(self._query, format, os.path.expanduser(path), fields, force)
        if restricted:
            message = f"the access rules keep {restricted} of these captures from the public; as_='public' obeys them"
            warnings.warn(message, ArchiveWarning, stacklevel=2)
        return count

    def _repr_html_(self) -> str:
        fields = [*(self._fields or _SHOWN_FIELDS), *self._own_fields]
        captures = list(itertools.islice(self._source.captures(self._query, ()), _SHOWN_ROWS + 1))
        head = "".join(f"<th>{html.escape(name)}</th>" for name in fields)
        rows = "".join(
            f"<tr>{''.join(_cell(capture[name]) for name in fields)}</tr>"
            for capture in captures[:_SHOWN_ROWS]
        )
        note = (
            f"The first {_SHOWN_ROWS} captures"
            if len(captures) > _SHOWN_ROWS
            else f"Captures: {len(captures)}"
        )
        # These classes keep Jupyter from reading a dollar sign as the start of a formula.
        return f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table><p>{note}</p>'

    def __repr__(self) -> str:
        return f"<Result with the fields {', '.join(self.fields)}>"


def _truth_of(condition: Callable[[Capture], object]) -> Callable[[Capture], bool]:
    return lambda capture: bool(condition(capture))


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return f"<td>{html.escape(text[:_SHOWN_CHARACTERS])}{'…' if len(text) > _SHOWN_CHARACTERS else ''}</td>"
