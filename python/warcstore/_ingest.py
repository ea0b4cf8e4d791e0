"""Loading archives into a store."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from . import _native
from ._arguments import Path, paths
from ._reporting import reporting


class Problem(NamedTuple):
    """Something wrong with an input. One with no offset concerns the whole file."""

    file: str
    offset: int | None
    reason: str


@dataclass(frozen=True)
class IngestReport:
    """What an ingest did."""

    files: int
    unchanged_files: int
    skipped_files: int
    captures: int
    other_records: int
    bytes: int
    problems: int
    first_problems: list[Problem] = field(repr=False)


@reporting
def ingest(
    store: Path,
    inputs: Path | Iterable[Path],
    *,
    threads: int | None = None,
    strict: bool = False,
    manifest: Path | Iterable[Path] = (),
    mend: bool = False,
    in_place: bool = False,
    archives: Path | Iterable[Path] = (),
    logs: bool = False,
    labels: Mapping[str, str] | None = None,
) -> IngestReport:
    """Load files, folders, glob patterns or remote locations into a store, which is created if need be.

    Files that the store has are skipped, and an interrupted run goes on where it stopped. Damage gives a
    `DamageWarning`, or with `strict` raises `Damaged`. So does an archive that fails its BagIt folder, its
    WACZ's own list, or a `manifest` from md5sum or the like. `mend` first checks the whole store, and mends
    it from the inputs if it is corrupt.

    With `in_place`, only the rows are stored, and the records stay in their files. With `archives`, the inputs
    are CDX, CDXJ or ZipNum indexes of the archives there, and their lines are loaded without reading any.

    `logs` also loads the crawl logs in folders and inside records. `labels` marks the inputs, for the field `label(KEY)`.
    """
    store = os.path.expanduser(store)
    options: dict[str, object] = {"threads": threads or 0, "strict": strict, "manifests": paths(manifest)}
    options |= {"mend": mend, "in_place": in_place, "archives": paths(archives)}
    options |= {"logs": logs, "labels": [f"{key}={value}" for key, value in (labels or {}).items()]}
    report = _native.ingest(store, paths(inputs), options)
    problems = [Problem(*problem) for problem in report.pop("first_problems")]
    return IngestReport(**report, first_problems=problems)


@reporting
def relocate(store: Path, old: Path, new: Path) -> int:
    """Tell a store, or a folder of them, that the files left in place at or below `old` are now below `new`.

    It returns their number, and gives a `DamageWarning` for those that are not there.
    """
    return _native.relocate(*paths([store, old, new]))
