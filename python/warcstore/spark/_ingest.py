"""Spreading an ingest over executors."""

import heapq
import math
import os
import pathlib
import shutil
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field

from pyspark.sql import SparkSession

from .. import _native
from .._arguments import Path, paths
from ..errors import DamageWarning, Error
from ._bucket import is_bucket
from ._shards import MANIFEST, File, Options, build, examine, published


@dataclass
class ShardReport:
    """What a distributed ingest did."""

    shards: list[str] = field(default_factory=list)
    """The names of the new shards."""
    files: int = 0
    captures: int = 0
    problems: int = 0
    unchanged_files: int = 0
    skipped_files: list[str] = field(default_factory=list)
    """Inputs that are not archives."""
    changed_files: list[str] = field(default_factory=list)
    """Those of the new files that a shard has another version of. The captures that both hold count once."""


def ingest(
    spark: SparkSession,
    folder: Path,
    inputs: Path | Iterable[Path],
    *,
    shard_bytes: int = 10**12,
    shards: int | None = None,
    in_place: bool = False,
    archives: Path | Iterable[Path] = (),
) -> ShardReport:
    """Load the inputs that a shared folder, or one in S3, lacks into new shards there.

    Each task builds a shard on its local disk and publishes it when it is complete, so a retried task or a
    repeated run adds nothing twice. There are `shards` tasks: by default one for each core of the cluster, or
    more if a shard would pass `shard_bytes`. `in_place` and `archives` are as in `warcstore.ingest`.
    """
    context, root, report = spark.sparkContext, _shard_folder(paths(folder)[0]), ShardReport()
    roots = [root if "://" in root else os.path.abspath(root) for root in paths(archives)]
    found = _native.find_indexes(paths(inputs)) if roots else _native.find_inputs(paths(inputs))
    arguments = [one.argument for one in found]
    examined = context.parallelize(arguments, max(1, min(len(found), 4 * context.defaultParallelism))).map(
        lambda argument: examine(argument, bool(roots))
    )
    new = _new_files(zip(found, examined.collect(), strict=True), published(root), report)
    if new:
        count = shards or max(
            context.defaultParallelism, math.ceil(sum(file.size for _, file in new) / shard_bytes)
        )
        groups, threads = _balanced(new, count), int(context.getConf().get("spark.task.cpus") or 1)
        options = Options(threads, in_place, roots)
        tasks = context.parallelize(groups, len(groups)).map(lambda group: build(root, group, options))
        for name, captures, problems in tasks.collect():
            report.shards.append(name)
            report.captures += captures
            report.problems += problems
        report.files = len(new)
    if not is_bucket(root):
        _remove_drafts(pathlib.Path(root))
        _native.Source.note_shards(root)
    if report.problems:
        warnings.warn(
            DamageWarning(f"the input has {report.problems} problems; `warcstore files SHARD` lists them"),
            stacklevel=2,
        )
    return report


def _shard_folder(path: str) -> str:
    if is_bucket(path):
        return path.rstrip("/")
    if "://" in path:
        raise Error("the folder of shards must be in S3, or a path that every executor has mounted")
    folder = pathlib.Path(path).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        # A folder keeps its rules, subsets and takedowns under names in capitals.
        if not (entry.name.startswith(".") or entry.name.isupper() or (entry / MANIFEST).exists()):
            raise Error(f"{folder} holds {entry.name}, which is not a shard that Spark made")
    _native.Source.note_shards(str(folder))
    return str(folder)


def _new_files(
    inputs: Iterable[tuple[_native.Input, File | None]], known: list[File], report: ShardReport
) -> list[tuple[str, File]]:
    contents = {file.content for file in known}
    # A file that has grown keeps its place or its start.
    marks = {mark for file in known for mark in (file.origin, file.head)}
    new = []
    for found, file in sorted(inputs, key=lambda entry: -entry[1].size if entry[1] else 0):
        if file is None:
            report.skipped_files.append(found.origin)
        elif file.content in contents:
            report.unchanged_files += 1
        else:
            if (file.origin in marks and "?" not in found.argument) or file.head in marks:
                report.changed_files.append(file.origin)
            new.append((found.argument, file))
            contents.add(file.content)
            marks.add(file.head)
    return new


def _balanced(files: list[tuple[str, File]], count: int) -> list[list[tuple[str, File]]]:
    """Each file, largest first, goes to the group that is smallest so far."""
    groups: list[list[tuple[str, File]]] = [[] for _ in range(min(count, len(files)))]
    sizes = [(0, number) for number in range(len(groups))]
    for argument, file in sorted(files, key=lambda entry: -entry[1].size):
        size, number = sizes[0]
        groups[number].append((argument, file))
        heapq.heapreplace(sizes, (size + max(file.size, 1), number))
    return [sorted(group) for group in groups]


def _remove_drafts(folder: pathlib.Path) -> None:
    """A killed task leaves its copy behind, which is of no use once its shard is there."""
    for draft in folder.glob(".shard-*"):
        if (folder / draft.name.split(".")[1]).exists():
            shutil.rmtree(draft, ignore_errors=True)
