"""Shards in S3, which are read from a copy on each machine's own disk."""

import fcntl
import hashlib
import os
import tempfile
import uuid
from pathlib import Path

from .. import _native


def is_bucket(folder: str) -> bool:
    return folder.startswith(("s3://", "s3a://"))


def local_disk() -> str | None:
    """Spark clears its own folders away after an executor that was killed."""
    return os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None


def upload(shard: Path, bucket: str) -> None:
    """Each attempt has a folder of its own, so two at once cannot mix their files."""
    _native.upload_folder(str(shard), f"{bucket}/{shard.name}.{uuid.uuid4().hex[:12]}")


def shards_in(bucket: str) -> dict[str, str]:
    """The location of each complete shard, by its name. A backup counts as one, with an empty name."""
    shards: dict[str, str] = {}
    for folder in _native.complete_folders(bucket):
        name = folder.split(".")[0] if folder.startswith("shard-") else folder
        if "/" not in folder:
            shards.setdefault(name, f"{bucket}/{folder}".rstrip("/"))
    return shards


def local_copy(location: str) -> Path:
    """The copy of a complete folder, which the first task on a machine to need it fetches."""
    version = _native.read_small_file(f"{location}/COMPLETE")
    copies = Path(local_disk() or tempfile.gettempdir(), f"warcstore-shards-{os.getuid()}")
    copies.mkdir(mode=0o700, exist_ok=True)
    if copies.stat().st_uid != os.getuid():
        raise PermissionError(f"{copies} belongs to another user")
    copy = copies / hashlib.sha256(f"{location} {version}".encode()).hexdigest()[:24]
    with copy.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not copy.exists():
            _native.download_folder(location, str(copy))
    return copy
