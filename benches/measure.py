"""Running commands, and measuring their time and memory."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WARCSTORE = Path(os.environ.get("WARCSTORE", ROOT / "target/release/warcstore"))


@dataclass
class Run:
    seconds: float
    peak_megabytes: float
    output: str
    cpu_seconds: float


def run(*command: object, keeps_output: bool = True) -> Run:
    """Run a command to its end. It must succeed."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        child = subprocess.Popen(
            [str(word) for word in command], stdout=output if keeps_output else subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1000, output.read().decode(), usage.ru_utime + usage.ru_stime)


def size_of(*paths: Path) -> int:
    """The bytes in some files and folders."""
    return sum(file.stat().st_size for path in paths for file in [path, *path.rglob("*")] if file.is_file())


def median_seconds(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
