"""Copying captures from a public archive."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from . import _native
from ._arguments import Path, one_path
from ._reporting import reporting
from ._source import Source


@dataclass(frozen=True)
class PullReport:
    """What a pull did, or would do. `seconds` is the least time that its fetches take at the archive's pace."""

    captures: int
    repeats: int
    needed: int
    altered: int
    known: int
    withheld: int
    failed: int
    missing_embeds: int
    bytes: int
    seconds: float


@reporting
def pull(
    store: Path,
    source: Path,
    url: str | None = None,
    *,
    archives: Path | Iterable[Path] | None = None,
    rate: float | None = None,
    embeds: bool = False,
    dry_run: bool = False,
    **selection: Any,
) -> PullReport:
    """Copy what a source such as `"wayback:"` has for a selection into a store, which is created if need be.

    The selection is that of `Source.query`. Only what the store lacks is fetched, and a capture that cannot be had gives a
    `DamageWarning`. `embeds` also takes the images, styles and scripts that the pages need.
    """
    result = Source(source, archives, rate=rate).query(url, **selection)
    return PullReport(**_native.pull(one_path(store), result._source, result._query, embeds, dry_run))
