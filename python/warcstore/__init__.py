"""An embedded store for web archives.

>>> warcstore.ingest("my-store", ["crawls/"])
>>> pages = warcstore.open("my-store").query("*.example.com", mime="text/html", status=200)
>>> pages.to_pandas("url", "timestamp", "title")
"""

from . import _helpers
from ._ingest import IngestReport, Problem, ingest, relocate
from ._lists import Difference, Differences, Hits
from ._native import Capture, __version__
from ._pack import PackReport, pack
from ._programs import bench, index, serve
from ._pull import PullReport, pull
from ._result import GraphReport, Result
from ._rules import Rules, Verdict, rules
from ._source import Source, Verification, open
from ._table import Table
from ._text import Hit, index_text
from ._topics import Topics
from ._upkeep import RemovalReport, backup, compact, delete_subset, merge, remove, restore
from .errors import (
    AlreadyExists,
    ArchiveWarning,
    Damaged,
    DamageWarning,
    Error,
    InvalidArgument,
    Locked,
    MissingModule,
    NoSuchField,
    NotFound,
    OutOfRange,
    Unencodable,
    WrongType,
)

_helpers.announce()

__all__ = [
    "AlreadyExists",
    "ArchiveWarning",
    "Capture",
    "DamageWarning",
    "Damaged",
    "Difference",
    "Differences",
    "Error",
    "GraphReport",
    "Hit",
    "Hits",
    "IngestReport",
    "InvalidArgument",
    "Locked",
    "MissingModule",
    "NoSuchField",
    "NotFound",
    "OutOfRange",
    "PackReport",
    "Problem",
    "PullReport",
    "RemovalReport",
    "Result",
    "Rules",
    "Source",
    "Table",
    "Topics",
    "Unencodable",
    "Verdict",
    "Verification",
    "WrongType",
    "__version__",
    "backup",
    "bench",
    "compact",
    "delete_subset",
    "index",
    "index_text",
    "ingest",
    "merge",
    "open",
    "pack",
    "pull",
    "relocate",
    "remove",
    "restore",
    "rules",
    "serve",
]
