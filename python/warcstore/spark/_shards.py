"""Building one shard and publishing it, so that no file is ever in a folder twice."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import uuid
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from .. import _native
from .._ingest import IngestReport, ingest
from ..errors import DamageWarning, Error
from ._bucket import is_bucket, local_disk, shards_in, upload

MANIFEST = "INPUTS.json"
# How the problems start that a second try may not have. Damage and failed checksums would stay.
UNREAD = ("cannot be read", "not a WARC")


class File(NamedTuple):
    """An input: where it is, without credentials, and its size and the hashes of its two ends."""

    origin: str
    size: int
    head: str
    tail: str

    @property
    def content(self) -> tuple[int, str, str]:
        return self.size, self.head, self.tail


class Options(NamedTuple):
    """How each shard is ingested. With `archives`, the inputs are indexes."""

    threads: int
    in_place: bool
    archives: list[str]


def examine(argument: str, is_index: bool) -> File | None:
    """None, if the file should be an archive and is none."""
    (found,) = _native.find_inputs([argument])
    fingerprint = found.fingerprint(is_index)
    return File(found.origin, *fingerprint) if fingerprint else None


def _manifests(folder: str) -> dict[str, Any]:
    """The manifest of each shard in a folder, by its name."""
    if is_bucket(folder):
        places = shards_in(folder)
    else:
        places = {path.parent.name: str(path.parent) for path in Path(folder).glob(f"*/{MANIFEST}")}
    return {
        name: json.loads(_native.read_small_file(f"{place}/{MANIFEST}"))
        for name, place in places.items()
        if not name.startswith(".")
    }


def published(folder: str) -> list[File]:
    """The inputs of the shards in a folder."""
    return [File(*file) for manifest in _manifests(folder).values() for file in manifest["files"]]


def build(folder: str, inputs: list[tuple[str, File]], options: Options) -> tuple[str, int, int]:
    """Make the shard of these inputs unless it is there, and return its name, captures and problems."""
    files = [file for _, file in inputs]
    name = "shard-" + hashlib.sha1(repr(sorted(file.content for file in files)).encode()).hexdigest()[:16]
    manifest = _manifests(folder).get(name)
    if manifest is None:
        with tempfile.TemporaryDirectory(prefix="warcstore-", dir=local_disk()) as work:
            shard = Path(work, name)
            report = _ingest_whole(shard, [argument for argument, _ in inputs], files, options)
            manifest = {"files": files, "captures": report.captures, "problems": report.problems}
            (shard / MANIFEST).write_text(json.dumps(manifest))
            if is_bucket(folder):
                upload(shard, folder)
            else:
                _publish(shard, Path(folder), files)
    return name, manifest["captures"], manifest["problems"]


def _ingest_whole(shard: Path, arguments: list[str], files: list[File], options: Options) -> IngestReport:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DamageWarning)
        report = ingest(
            shard, arguments, threads=options.threads, in_place=options.in_place, archives=options.archives
        )
    # A file in a manifest is never read again, so one that was not read to its end fails the task.
    unread = next((found for found in report.first_problems if found.reason.startswith(UNREAD)), None)
    if unread:
        raise Error(f"{unread.file}: {unread.reason}")
    if (
        not options.archives
        and report.files == len(files)
        and report.bytes != sum(file.size for file in files)
    ):
        raise Error(
            f"{files[0].origin} or another input of its shard changed, or could not be read to its end"
        )
    return report


def _publish(shard: Path, folder: Path, files: list[File]) -> None:
    draft = folder / f".{shard.name}.{uuid.uuid4().hex}"
    try:
        shutil.copytree(shard, draft, copy_function=shutil.copyfile)
        _sync(*draft.rglob("*"), draft)
        with (folder / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (folder / shard.name).exists():
                return
            if {file.content for file in files} & {file.content for file in published(str(folder))}:
                raise Error(f"another ingest has added some of these files to {folder}; run this one again")
            draft.rename(folder / shard.name)
            _sync(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
