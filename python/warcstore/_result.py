"""The captures that a query selects."""

from __future__ import annotations

import copy
import html
import itertools
import os
import shlex
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from . import _native
from ._arguments import Path, Time, needed, text_of
from ._entities import KINDS, Recogniser
from ._native import Capture
from ._text import Hit
from .errors import ArchiveWarning

if TYPE_CHECKING:
    import pandas
    import pyarrow

Condition: TypeAlias = str | Callable[[Capture], object]

_SHOWN_FIELDS = ("timestamp", "status", "mime", "type", "length", "url")
_SHOWN_ROWS = 10
_BATCH_CAPTURES = 64
_SHOWN_CHARACTERS = 120
_condition_numbers = itertools.count(1)


class Difference(NamedTuple):
    """A URL's last capture in each of two periods."""

    url: str
    change: str | None
    """`added`, `removed`, `changed` or `same`, or None if a missing body leaves it open."""
    before: Capture | None
    after: Capture | None


class Result:
    """A query, which runs anew each time that it is iterated, counted or converted.

    DuckDB and Polars read it directly, through the Arrow stream interface.
    """

    def __init__(self, source: _native.Source, query: _native.Query, fields: tuple[str, ...]) -> None:
        self._source, self._query, self._fields = source, query, fields
        self._own_fields: tuple[str, ...] = ()
        self._recogniser: Recogniser | None = None

    def _with(self, query: _native.Query, fields: tuple[str, ...], own_fields: tuple[str, ...]) -> Result:
        result = copy.copy(self)
        result._query, result._fields, result._own_fields = query, fields, own_fields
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

    def with_entities(self, model: Path) -> Result:
        """Add the field `entities`: the `persons`, `organizations` and `locations` that a spaCy model finds in the text."""
        recogniser = Recogniser(model)
        result = self.with_field("entities", lambda capture: recogniser.of(capture.text))
        result._recogniser = recogniser
        return result

    def _in_batches(self, recogniser: Recogniser, fields: Iterable[str]) -> Iterator[Capture]:
        captures = self._source.captures(
            self._query, ["text", *(name for name in fields if name != "entities")]
        )
        while batch := list(itertools.islice(captures, _BATCH_CAPTURES)):
            recogniser.of_batch([capture.text for capture in batch])
            # A capture remembers its field, so it can be kept when the batch is gone.
            for capture in batch:
                capture["entities"]
            yield from batch

    def _with_entity_column(self, recogniser: Recogniser) -> pyarrow.RecordBatchReader:
        arrow, fields = needed("pyarrow", "arrow"), self.fields
        read = list(dict.fromkeys("text" if name == "entities" else name for name in fields))
        batches = arrow.RecordBatchReader.from_stream(self._source.stream(self._query, read))
        column = arrow.field(
            "entities", arrow.struct([(kind, arrow.list_(arrow.string())) for kind in KINDS])
        )
        schema = arrow.schema(
            [column if name == "entities" else batches.schema.field(name) for name in fields]
        )

        def with_entities() -> Iterator[pyarrow.RecordBatch]:
            for large in batches:
                for batch in arrow.Table.from_batches([large]).to_batches(_BATCH_CAPTURES):
                    names = arrow.array(recogniser.of_batch(batch["text"].to_pylist()), column.type)
                    yield batch.append_column(column, names).select(fields)

        return arrow.RecordBatchReader.from_batches(schema, with_entities())

    def filter(self, *conditions: Condition) -> Result:
        """Keep the captures for which each expression holds, or each function is true.

        Functions run after all other conditions, but before `latest`, `collapse` and `limit`.
        """
        query = self._query
        for condition in conditions:
            if callable(condition):
                name = f"Python function {next(_condition_numbers)}"
                query, condition = query.with_field(name, "bool", _truth_of(condition)), f"{name}=true"
            query = query.with_option("filter", condition)
        return self._with(query, self._fields, self._own_fields)

    def __iter__(self) -> Iterator[Capture]:
        if self._recogniser and "entities" in self.fields:
            return self._in_batches(self._recogniser, self._fields)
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

    def diff(self, first: Time, second: Time) -> list[Difference]:
        """What became of each URL between two periods, as `warcstore diff` says it."""
        return [Difference(*row) for row in self._source.diff(self._query, text_of(first), text_of(second))]

    def save_subset(self, name: str) -> int:
        """Freeze the captures in their store, where `subset=name` then selects them, and return their number."""
        return self._source.save_subset(self._query, name, shlex.join(self._query.written()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if self._recogniser and "entities" in self.fields:
            return self._with_entity_column(self._recogniser).__arrow_c_stream__(requested_schema)
        return self._source.stream(self._query, self.fields).__arrow_c_stream__(requested_schema)

    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A table of these fields, or by default of `self.fields`."""
        arrow, result = needed("pyarrow", "arrow"), self.select(*fields)
        if self._recogniser and "entities" in result.fields:
            return result._with_entity_column(self._recogniser).read_all()
        stream = self._source.stream(self._query, result.fields)
        try:
            return arrow.RecordBatchReader.from_stream(stream).read_all()
        except arrow.ArrowException as error:
            raise (stream.failure() or error) from None

    def to_pandas(self, *fields: str) -> pandas.DataFrame:
        """A data frame of these fields, or by default of `self.fields`. Whole numbers stay whole beside gaps."""
        whole_numbers = {needed("pyarrow", "pandas").int64(): needed("pandas", "pandas").Int64Dtype()}
        return self.to_arrow(*fields).to_pandas(types_mapper=whole_numbers.get)

    def export(
        self,
        path: Path,
        format: str,
        *,
        force: bool = False,
        title: str | None = None,
        description: str | None = None,
        rights: str | None = None,
    ) -> int:
        """Write the captures as `warcstore export` does, and return their number. The last three describe a WACZ."""
        fields = self.fields if self._fields or self._own_fields else []
        count, restricted = self._source.export(
            self._query, format, os.path.expanduser(path), fields, (force, title, description, rights)
        )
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
