"""The data source."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from .. import _native
from ..errors import InvalidArgument, NotFound
from ._bucket import is_bucket, local_copy, shards_in

# Whether each option of a selection is a flag. One that compares captures cannot work across partitions.
_SELECTING_OPTIONS = {
    name: is_flag for name, is_flag, is_per_capture in _native.Query.options() if is_per_capture
}
_OPTIONS = ["path", "url", "fields", "partition_bytes", "as", *_SELECTING_OPTIONS]
_PARTITION_BYTES = 1 << 30


def _folder(path: str | None) -> str:
    if not path:
        raise InvalidArgument("give load() the path of a store or of a folder of stores")
    if is_bucket(path):
        return path.rstrip("/")
    return os.path.abspath(path.removeprefix("file://").removeprefix("file:"))


def _is_true(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false"):
        raise InvalidArgument(f"{name} must be true or false, not {value!r}")
    return value.lower() == "true"


@dataclass
class Selection:
    """A query as plain values, which can be sent to an executor."""

    url: str | None = None
    options: list[tuple[str, str]] = field(default_factory=list)
    user: str | None = None

    def query(self) -> _native.Query:
        query = _native.Query(self.url)
        for name, value in self.options:
            query = query.with_option(name, value)
        query.check()
        return query


class WarcstoreDataSource(DataSource):
    """Reads a store or a folder of shards, which is in S3, or which every executor sees at the same path.

    The option `fields` lists the columns, and only those are worked out. `url`, `urls`, `subset`, `match`, `from`, `to`, `mime`,
    `status`, `no-revisits`, `every-copy`, `filter`, `contains`, `text` and `as` select as on the command line.
    `partition_bytes` sizes the tasks.
    """

    @classmethod
    def name(cls) -> str:
        return "warcstore"

    def schema(self) -> StructType:
        query = Selection().query()
        fields = query.field_names([self.options["fields"]] if "fields" in self.options else [])
        stream = _native.Source.open_stores("", []).stream(query, fields)
        return from_arrow_schema(pyarrow.RecordBatchReader.from_stream(stream).schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        if unknown := set(self.options) - set(_OPTIONS):
            raise InvalidArgument(
                f"there is no option {min(unknown)!r}; the options are {', '.join(_OPTIONS)}"
            )
        given = [(name, self.options[name]) for name in _SELECTING_OPTIONS if name in self.options]
        options = [
            (name, value) for name, value in given if not _SELECTING_OPTIONS[name] or _is_true(name, value)
        ]
        selection = Selection(self.options.get("url"), options, self.options.get("as"))
        partition_bytes = int(self.options.get("partition_bytes", _PARTITION_BYTES))
        return _Reader(_folder(self.options.get("path")), selection, schema, partition_bytes)


@dataclass
class _Partition(InputPartition):
    """A range of keys."""

    first: str
    end: str | None


class _Reader(DataSourceReader):
    """It has no `pushFilters`. Spark refuses such a reader by default, and otherwise keeps the filtered reader
    for every later query on the same DataFrame, which then lacks rows."""

    def __init__(self, folder: str, selection: Selection, schema: StructType, partition_bytes: int) -> None:
        self.folder, self.selection, self.schema, self.partition_bytes = (
            folder,
            selection,
            schema,
            partition_bytes,
        )
        # A shard that is published later must not be read by only some tasks.
        self.shards: list[Path] = []
        self.locations: list[str] = []
        if not is_bucket(folder):
            self.shards = _native.Source.open_stores(folder, None).shards()
        elif not (locations := list(shards_in(folder).values())):
            raise NotFound(f"{folder} holds no complete shard or backup")
        else:
            self.locations = locations

    def partitions(self) -> list[InputPartition]:
        ranges = self._open().partitions(self.selection.query(), self.partition_bytes)
        return [_Partition(*keys) for keys in ranges]

    def read(self, partition: InputPartition) -> Iterator[pyarrow.RecordBatch]:
        assert isinstance(partition, _Partition)
        query = self.selection.query().within(partition.first, partition.end)
        batches = pyarrow.RecordBatchReader.from_stream(self._open().stream(query, self.schema.names))
        schema = to_arrow_schema(self.schema)
        return (batch.cast(schema) for batch in batches)

    def _open(self) -> _native.Source:
        """All the shards, since a revisit's original can be in any."""
        if self.locations:
            copies = [str(local_copy(location)) for location in self.locations]
            shards = [shard for copy in copies for shard in _native.Source.open_stores(copy, None).shards()]
            source = _native.Source.open_stores(copies[0], shards)
        else:
            source = _native.Source.open_stores(self.folder, self.shards)
        user = self.selection.user
        return source if user is None else source.as_user(user, [])
