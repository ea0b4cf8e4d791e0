"""The commands that change or copy a store."""

from collections.abc import Iterable
from dataclasses import dataclass

from . import _native
from ._arguments import Path, one_path, texts
from ._reporting import reporting
from ._source import selection_of
from .errors import InvalidArgument


@dataclass(frozen=True)
class RemovalReport:
    """What a removal took, or with `dry_run` would take."""

    captures: int
    belongings: int
    log_lines: int
    orphaned_revisits: int
    """How many revisits lose their original, and so their body."""
    files: list[str]
    files_in_place: list[str]
    """The files whose bytes the store cannot erase, since it has left them in place."""


@reporting
def remove(
    store: Path,
    url: str | None = None,
    *,
    file: str | Iterable[str] | None = None,
    reason: str | None = None,
    dry_run: bool = False,
    **selection: object,
) -> RemovalReport:
    """Take out the captures that `url` and the other options of `query` select, or else some input files.

    It does not ask first. The bytes stay on disk until `compact`.
    """
    files = texts(file)
    given = {name.removesuffix("_"): value for name, value in selection.items()}
    query = selection_of(url, given)
    # An option such as `mime=None` selects nothing, and must not pass for a selection of everything.
    is_selection = bool(query.written())
    if is_selection == bool(files):
        raise InvalidArgument("say what to remove: either a URL or other selection, or file")
    return RemovalReport(
        **_native.remove(one_path(store), query if is_selection else None, files, reason, dry_run)
    )


@reporting
def compact(store: Path) -> None:
    """Rewrite a store without removed bytes. It fails while a source that was opened before a removal is still open."""
    _native.compact(one_path(store))


@reporting
def backup(store: Path, target: Path, *, link_to: Path | None = None) -> int:
    """Make a consistent copy of a store, and return how many bytes were copied. `link_to` names an earlier backup."""
    return _native.backup(one_path(store), one_path(target), link_to and one_path(link_to))


@reporting
def restore(
    store: Path, folder: Path, *, file: str | Iterable[str] | None = None, force: bool = False
) -> list[str]:
    """Write the input files back, and return their paths. One that is not whole gives a `DamageWarning`."""
    return _native.restore(one_path(store), one_path(folder), texts(file), force)


@reporting
def merge(store: Path, other: Path, *, file: str | Iterable[str] | None = None, yes: bool = False) -> int:
    """Take in another store's files, removals, rules and subsets, and return how many captures were added.

    It needs `yes` if the other's takedowns remove captures of this store.
    """
    return _native.merge(one_path(store), one_path(other), texts(file), yes)


@reporting
def delete_subset(store: Path, name: str) -> None:
    """Delete a subset, but not its captures."""
    _native.delete_subset(one_path(store), name)
