"""Searching for words."""

from dataclasses import dataclass

from . import _native
from ._arguments import Path, paths
from ._native import Capture
from ._reporting import reporting


@dataclass(frozen=True)
class Hit:
    """A capture that a search has found."""

    capture: Capture
    score: float
    """How well it matches. Scores can be compared only within one search."""
    captures: int
    """How many of the selected captures of its URL match."""
    snippet: str
    """The passage of its text that shows the words. For a picture, its alt text and its name."""
    page: str | None = None
    """For a picture, the URL of the page that shows it."""


@reporting
def index_text(store: Path) -> int:
    """Build the text index of a store, or of each store in a folder, and return how many captures were added.

    It makes `text=` and `search` quick. An interrupted run goes on where it stopped, and from then on each ingest
    keeps the index current.
    """
    return _native.index_text(*paths([store]))
