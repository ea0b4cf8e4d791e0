"""The captures that a query selects."""

from __future__ import annotations

import copy
import itertools
import shlex
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from . import _native
from ._arguments import Path, Time, needed, one_path, text_of, texts
from ._entities import KINDS, Recogniser
from ._lazy import lazy_frame
from ._lists import Difference, Differences, Hits
from ._native import Capture
from ._reporting import reporting_methods
from ._rerank import RERANKED_HITS, reranked
from ._table import SHOWN_ROWS, HasRows, Table, arrow_table, html_table
from ._text import Hit
from ._topics import Topics, topics_of
from .errors import ArchiveWarning, InvalidArgument

if TYPE_CHECKING:
    import polars
    import pyarrow

Names: TypeAlias = str | Iterable[str] | None
Period: TypeAlias = Time | tuple[Time, Time]
Condition: TypeAlias = str | Callable[[Capture], object]

_SHOWN_FIELDS = ("timestamp", "status", "mime", "type", "length", "url")
_BATCH_CAPTURES = 64
_USUAL_HITS = 20
_condition_numbers = itertools.count(1)


@dataclass(frozen=True)
class GraphReport:
    """What a graph holds, and how many of the URLs that its pages refer to were never captured."""

    pages: int
    nodes: int
    edges: int
    missing_links: int
    missing_embeds: int


@reporting_methods
class Result(HasRows):
    """A query, which runs anew each time that it is iterated, counted or converted.

    DuckDB and Polars read it directly, through the Arrow stream interface.
    """

    def __init__(self, source: _native.Source, query: _native.Query, fields: tuple[str, ...]) -> None:
        self._source = source
        self._query = query
        self._fields = fields
        self._own_fields: tuple[str, ...] = ()
        self._recogniser: Recogniser | None = None

    def _with(self, query: _native.Query, fields: tuple[str, ...], own_fields: tuple[str, ...]) -> Result:
        result = copy.copy(self)
        result._query = query
        result._fields = fields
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

        It keeps some of this very result, also after `latest`, `collapse`, `sample` or `limit`. To filter before those
        choose, give the condition to `query`. Functions run after all other conditions.
        """
        return self._filtered(conditions, _native.Query.narrowed)

    def _filtered(
        self, conditions: Iterable[Condition], add: Callable[[_native.Query, str], _native.Query]
    ) -> Result:
        query = self._query
        for condition in conditions:
            if callable(condition):
                name = f"Python function {next(_condition_numbers)}"
                query, condition = query.with_field(name, "bool", _truth_of(condition)), f"{name}=true"
            query = add(query, condition)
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

    def search(
        self,
        words: str,
        *,
        any: bool = False,
        images: bool = False,
        every_capture: bool = False,
        rerank: Path | None = None,
    ) -> Hits:
        """The captures that have these words, best first: one for each URL, and 20 unless the query has a limit.

        With `any`, any of the plain words will do, in any of its forms. With `images`, the hits are pictures.
        As on the command line, `latest`, `collapse` and `sample` choose among the captures that have the words.
        `rerank` is a model's name on Hugging Face, or its folder. The order of the best 50 is then fused with that model's.
        """
        limit = self._query.limit()
        count = _USUAL_HITS if limit is None else limit
        query = (
            self._query
            if rerank is None
            else self._query.with_option("limit", str(max(count, RERANKED_HITS)))
        )
        hits = [Hit(*hit) for hit in self._source.search(query, words, any, images, every_capture)]
        if rerank is not None:
            hits = reranked(hits, words, one_path(rerank))[:count]
        return Hits(hits, self._source, self._query, images)

    def topics(self, count: int = 10, *, words: int = 10) -> Topics:
        """The topics of the pages and documents: each one's best words, and each capture's weights."""
        plain = self._with(self._query, (), ())
        return topics_of(lambda folder: plain.export(folder, "vectors"), count, words)

    def diff(self, first: Period, second: Period) -> Differences:
        """What became of each URL between two periods. A range of times is a pair, or text such as `"2008..2011"`."""
        found = self._source.diff(self._query, _range_of(first), _range_of(second))
        return Differences(Difference(*row) for row in found)

    def stats(self, by: Names = None, *, top: int | None = None, fields: Names = None) -> Table:
        """The counts of captures, URLs, bytes and duplicates for each value of some fields, or in all."""
        grouping = (texts(by), top)
        return Table(lambda names: _native.stats(self._source, self._query, grouping, names), fields)

    def terms(self, by: str = "url", *, top: int = 10, stem: bool = False, fields: Names = None) -> Table:
        """The words that mark each value of a field."""
        return Table(lambda names: _native.terms(self._source, self._query, by, top, stem, names), fields)

    def links(
        self,
        by: Names = None,
        *,
        top: int | None = None,
        kind: Literal["link", "embed", "image"] | None = None,
        fields: Names = None,
    ) -> Table:
        """The links and embeds of the pages, or their counts by some fields, such as `target_domain`."""
        grouping = (texts(by), top)
        if top is not None and not grouping[0]:
            raise InvalidArgument("top counts groups, and so needs by")
        return Table(lambda names: _native.links(self._source, self._query, kind, grouping, names), fields)

    def coverage(self, *, fields: Names = None) -> Table:
        """For each seed that the query was given as `urls`, whether it was captured, and if not, why."""
        return Table(lambda names: _native.coverage(self._source, self._query, names), fields)

    def graph(
        self,
        folder: Path,
        *,
        level: Literal["page", "host", "domain"] = "host",
        by: Literal["year", "month"] | None = None,
        bias: Path | None = None,
        common: tuple[str, str] | None = None,
        redirects: bool = False,
        once: bool = False,
        details: bool = False,
        force: bool = False,
    ) -> GraphReport:
        """Write the link graph into a folder, as `warcstore graph` does."""
        options: dict[str, object] = {
            "level": level,
            "by": by,
            "bias": bias and one_path(bias),
            "common": common,
        }
        options |= {"redirects": redirects, "once": once, "details": details, "force": force}
        return GraphReport(**_native.graph(self._source, self._query, one_path(folder), options))

    def save_subset(self, name: str) -> int:
        """Freeze the captures in their store, where `subset=name` then selects them, and return their number."""
        return self._source.save_subset(self._query, name, shlex.join(self._query.written()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if self._recogniser and "entities" in self.fields:
            return self._with_entity_column(self._recogniser).__arrow_c_stream__(requested_schema)
        return self._source.stream(self._query, self.fields).__arrow_c_stream__(requested_schema)

    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A table of these fields, or by default of `self.fields`."""
        result = self.select(*fields)
        if self._recogniser and "entities" in result.fields:
            return result._with_entity_column(self._recogniser).read_all()
        return arrow_table(self._source.stream(self._query, result.fields))

    def lazy(self, *fields: str) -> polars.LazyFrame:
        """A Polars LazyFrame of these fields, or by default of `self.fields`.

        Polars, or DuckDB through it, then reads only the columns and the records that its own query needs.
        """
        return lazy_frame(self._source, self._query, self.select(*fields).fields)

    def export(
        self,
        path: Path,
        format: str,
        *,
        force: bool = False,
        title: str | None = None,
        description: str | None = None,
        rights: str | None = None,
        shard_size: float | None = None,
    ) -> int:
        """Write the captures as `warcstore export` does, and return their number.

        `title`, `description` and `rights` describe a WACZ. `shard_size` is that of a corpus's shards, in MB.
        """
        fields = self.fields if self._fields or self._own_fields else []
        options: dict[str, object] = {
            "force": force,
            "title": title,
            "description": description,
            "rights": rights,
        }
        options["selection"] = shlex.join(self._query.written())
        options["shard_bytes"] = None if shard_size is None else int(shard_size * 1e6)
        count, restricted = self._source.export(self._query, format, one_path(path), fields, options)
        if restricted:
            message = f"the access rules keep {restricted} of these captures from the public; as_='public' obeys them"
            warnings.warn(message, ArchiveWarning, stacklevel=2)
        return count

    def _repr_html_(self) -> str:
        fields = [*(self._fields or _SHOWN_FIELDS), *self._own_fields]
        captures = itertools.islice(self._source.captures(self._query, ()), SHOWN_ROWS + 1)
        return html_table(fields, [map(capture.__getitem__, fields) for capture in captures], "captures")

    def __repr__(self) -> str:
        return f"<Result with the fields {', '.join(self.fields)}>"


def _truth_of(condition: Callable[[Capture], object]) -> Callable[[Capture], bool]:
    return lambda capture: bool(condition(capture))


def _range_of(period: Period) -> str:
    if not isinstance(period, tuple | list):
        return text_of(period)
    first, last = period
    return f"{text_of(first)}..{text_of(last)}"
