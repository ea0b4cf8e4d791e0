"""The commands that work on archives, or serve them."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from . import _native
from ._arguments import Path, one_path, paths
from ._reporting import reporting


@reporting
def index(
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    format: Literal["cdxj", "cdx", "zipnum"] | None = None,
    post_keys: bool = False,
    force: bool = False,
) -> int:
    """Write a sorted index of archives, and return its number of captures."""
    return _native.index(paths(inputs), one_path(output), format, post_keys, force)


@reporting
def bench(inputs: Path | Iterable[Path], *, runs: int = 3, steps: int = 1) -> dict[str, Any]:
    """Compare a store, an index and a scan on some archives, and return what `warcstore bench --json` prints."""
    return _native.bench(paths(inputs), runs, steps)


def _announce(address: str) -> None:
    print(f"Serving on {address}", flush=True)


@reporting
def serve(
    stores: Path | Iterable[Path],
    *,
    listen: str = "127.0.0.1:8090",
    archives: Path | Iterable[Path] = (),
    public: bool = False,
    token: str | None = None,
    users: Path | None = None,
    rules: Path | Iterable[Path] = (),
    downloads: Literal["none", "users", "all"] = "all",
    on_listening: Callable[[str], object] = _announce,
) -> None:
    """Serve stores or indexes until the process is interrupted. `on_listening` is given the server's address."""
    options: dict[str, object] = {
        "listen": listen,
        "archives": paths(archives),
        "public": public,
        "token": token,
    }
    options |= {"users": users and one_path(users), "rules": paths(rules), "downloads": downloads}
    _native.serve(paths(stores), options, on_listening)
