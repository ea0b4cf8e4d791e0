"""Making a store smaller than its input."""

from dataclasses import dataclass

from . import _native
from ._arguments import Path, paths
from ._reporting import reporting


@dataclass(frozen=True)
class PackReport:
    """What a pack did. A dry run gives an estimate as `bytes_after`, and counts no records."""

    packed_records: int
    duplicate_bodies: int
    kept_records: int
    input_bytes: int
    bytes_before: int
    bytes_after: int
    spare_bytes: int


@reporting
def pack(store: Path, *, dry_run: bool = False) -> PackReport:
    """Keep each distinct body once, and compress text together, in a store or in each store of a folder.

    Every file can still be restored byte for byte. It packs only what is new, and an interrupted run goes on where
    it stopped. `dry_run` estimates the outcome from a sample, and changes nothing.
    """
    return PackReport(**_native.pack(paths([store])[0], dry_run))
