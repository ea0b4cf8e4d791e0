"""A store's access rules."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from . import _native
from ._arguments import Path, Time, one_path, optional_text
from ._reporting import reporting, reporting_methods
from ._result import Names
from ._source import Match
from ._table import Table
from .errors import InvalidArgument


class Verdict(NamedTuple):
    """What a reader gets of a capture, and why."""

    access: str
    cause: str | None
    reason: str | None


@reporting_methods
class Rules:
    """The access rules of a store or of a folder of stores, as `warcstore rules` reads and changes them."""

    def __init__(self, store: Path) -> None:
        self._native = _native.Rules(one_path(store))

    def add(
        self,
        access: Literal["block", "exclude", "allow"],
        url: str | None = None,
        *,
        urls: Path | Iterable[str] | None = None,
        subset: str | None = None,
        match: Match | None = None,
        from_: Time | None = None,
        to: Time | None = None,
        until: Time | None = None,
        user: str | None = None,
        ignore_embargo: bool = False,
        reason: str | None = None,
    ) -> int:
        """Add a rule for a URL, for each of `urls`, or for each capture of a subset, and return how many were added."""
        if [url, urls, subset].count(None) != 2:
            raise InvalidArgument("give just one of url, urls and subset")
        options: dict[str, object] = {
            "url": url,
            "urls": None,
            "urls_file": None,
            "subset": subset,
            "matching": match,
        }
        if isinstance(urls, str | os.PathLike):
            options["urls_file"] = one_path(urls)
        elif urls is not None:
            options["urls"] = [*urls]
        options |= {"from": optional_text(from_), "to": optional_text(to), "until": optional_text(until)}
        options |= {"user": user, "ignore_embargo": ignore_embargo, "reason": reason}
        return self._native.add(access, options)

    def delete(self, url: str, *, match: Match | None = None, user: str | None = None) -> int:
        """Delete the rules for a URL, and return their number."""
        return self._native.delete(url, match, user)

    def embargo(self, age: str | None) -> None:
        """Hide the captures that are younger than an age such as `"2y"`, or with None lift the embargo."""
        self._native.embargo(age)

    def list(self, *, fields: Names = None) -> Table:
        """The rules that stand."""
        return Table(lambda names: self._native.table(False, names), fields)

    def history(self, *, fields: Names = None) -> Table:
        """Every change that has been made."""
        return Table(lambda names: self._native.table(True, names), fields)

    def check(self, url: str, *, at: Time | None = None, as_: str = "public") -> Verdict:
        """What a reader would get of a capture of a URL from a time, or by default from now."""
        return Verdict(*self._native.check(url, as_, optional_text(at)))

    def import_(self, file: Path) -> int:
        """Add the rules of one of pywb's .aclj files, and return how many were new."""
        return self._native.import_file(one_path(file))

    def export(self, file: Path, *, force: bool = False) -> None:
        """Write the rules as an .aclj file."""
        self._native.export(one_path(file), force)


@reporting
def rules(store: Path) -> Rules:
    """The access rules of a store, or of a folder of stores."""
    return Rules(store)
