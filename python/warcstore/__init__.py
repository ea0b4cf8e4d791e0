"""An embedded store for web archives.

>>> warcstore.ingest("my-store", ["crawls/"])
>>> pages = warcstore.open("my-store").query("*.example.com", mime="text/html", status=200)
>>> pages.to_pandas("url", "timestamp", "title")
"""

from ._ingest import IngestReport, Problem, ingest, relocate
from ._native import Capture, __version__
from ._pack import PackReport, pack
from ._result import Difference, Result
from ._source import Source, open
from ._text import Hit, index_text
from .errors import (
    AlreadyExists,
    ArchiveWarning,
    Damaged,
    DamageWarning,
    Error,
    InvalidArgument,
    Locked,
    NotFound,
)

__all__ = [
    "AlreadyExists",
    "ArchiveWarning",
    "Capture",
    "DamageWarning",
    "Damaged",
    "Difference",
    "Error",
    "Hit",
    "IngestReport",
    "InvalidArgument",
    "Locked",
    "NotFound",
    "PackReport",
    "Problem",
    "Result",
    "Source",
    "__version__",
    "index_text",
    "ingest",
    "open",
    "pack",
    "relocate",
]
