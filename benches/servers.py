"""The same wrk load on warcstore's CDX server and on pywb's, on loopback."""

import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import quote
from urllib.request import urlopen

from measure import ROOT, WARCSTORE, run

PYWB = ROOT / "target/venv-pywb/bin/pywb"
WRK = ["wrk", "--threads", "1", "--connections", "4", "--duration", "10s", "--header", "Connection: close"]


@contextmanager
def started(folder: Path, *command: object) -> Iterator[tuple[int, int]]:
    """Run a server whose last argument lacks only its port. Yields the port and the process id."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    words = [*map(str, command[:-1]), f"{command[-1]}{port}"]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not is_listening(port):
                time.sleep(0.01)
            yield port, process.pid
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def load(port: int, url: str) -> float:
    target = f"http://127.0.0.1:{port}/store/cdx?url={quote(url, safe='')}"
    assert urlopen(target).read(), "the URL was not found"
    report = run(*WRK, target).output
    # pywb ends an answer by closing the connection, which wrk counts as an error in reading.
    assert "Non-2xx" not in report and not re.search(r"(connect|write|timeout) [1-9]", report), report
    return 1 / float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])


def megabytes_held(process: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1000


def seconds_per_request(store: Path, index: Path, url: str, runs: int) -> tuple[float, float, list[float]]:
    """The medians of ours and of pywb's, and our server's memory after its first load and its last.

    The two take turns, so that a slow minute of the machine falls on both.
    """
    (store.parent / "config.yaml").write_text(
        f"collections:\n  store:\n    index_paths: {index}\n    archive_paths: .\n"
    )
    with (
        started(store.parent, WARCSTORE, "serve", store, "--listen=127.0.0.1:") as (our_port, process),
        started(store.parent, PYWB, "--bind=127.0.0.1", "--port=") as (their_port, _),
    ):
        turns = [(load(our_port, url), megabytes_held(process), load(their_port, url)) for _ in range(runs)]
    ours, megabytes, theirs = zip(*turns, strict=True)
    return median(ours), median(theirs), [megabytes[0], megabytes[-1]]
