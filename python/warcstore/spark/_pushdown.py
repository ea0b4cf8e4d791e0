"""Turning Spark's filters into a query that selects exactly the same rows."""

import re
from dataclasses import dataclass, field

from pyspark.sql import datasource as spark

from .. import _native
from ..errors import InvalidArgument

_TEXT_FIELDS = {"url", "urlkey", "host", "domain", "timestamp", "mime", "type", "digest", "filename"}
_NUMBER_FIELDS = {"status", "length", "offset"}
_OPERATORS: dict[type, str] = {
    spark.EqualTo: "=",
    spark.GreaterThan: ">",
    spark.GreaterThanOrEqual: ">=",
    spark.LessThan: "<",
    spark.LessThanOrEqual: "<=",
}
# Past this many values, a list is left to Spark.
_MAX_VALUES = 200
_MATCHES_BY_WIDTH = ["exact", "host", "domain", None]


def _literal(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


@dataclass
class Selection:
    """A query as plain values, which can be sent to an executor."""

    url: str | None = None
    match: str | None = None
    options: list[tuple[str, str]] = field(default_factory=list)

    def query(self) -> _native.Query:
        query = _native.Query(self.url, self.match)
        for name, value in self.options:
            query = query.with_option(name, value)
        return query

    def push(self, condition: spark.Filter, may_set_url: bool) -> bool:
        """Take a filter over, if it can be held to exactly."""
        name, value = ".".join(getattr(condition, "attribute", ())), getattr(condition, "value", None)
        expression = _expression(condition, name, value)
        if expression is None or not _is_valid(Selection(options=[("filter", expression)])):
            return False
        self.options.append(("filter", expression))
        if name == "timestamp" and isinstance(value, str):
            self._narrow_time(condition, value)
        elif may_set_url and isinstance(value, str):
            self._narrow_keys(condition, name, value)
        return True

    def _narrow_time(self, condition: spark.Filter, digits: str) -> None:
        operator = (
            "=" if isinstance(condition, spark.StringStartsWith) else _OPERATORS.get(type(condition), " ")
        )
        for option, signs in ("from", "=>"), ("to", "=<"):
            # The filter itself is exact, so any bound that it implies will do.
            narrowed = Selection(self.url, self.match, [*self.options, (option, digits)])
            if (
                operator[0] in signs
                and all(name != option for name, _ in self.options)
                and _is_valid(narrowed)
            ):
                self.options = narrowed.options

    def _narrow_keys(self, condition: spark.Filter, name: str, value: str) -> None:
        # Keys reorder a URL's parts, so the start of a URL says no more than its host.
        site = re.match(r"https?://[\w.-]+(:\d+)?/", value)
        if isinstance(condition, spark.EqualTo) and name == "url":
            url, match = value, "exact"
        elif (
            isinstance(condition, spark.EqualTo)
            and name in ("host", "domain")
            and re.fullmatch(r"[a-z0-9.-]+", value)
        ):
            url, match = value, "domain"
        elif isinstance(condition, spark.StringStartsWith) and name == "url" and site:
            url, match = site[0], "host"
        else:
            return
        if _MATCHES_BY_WIDTH.index(match) < _MATCHES_BY_WIDTH.index(self.match) and _is_valid(
            Selection(url, match)
        ):
            self.url, self.match = url, match
            self.options.append(("dns_keys", ""))


def _is_valid(selection: Selection) -> bool:
    try:
        selection.query()
    except InvalidArgument:
        return False
    return True


def _expression(condition: spark.Filter, name: str, value: object) -> str | None:
    operator = _OPERATORS.get(type(condition))
    if name not in _TEXT_FIELDS | _NUMBER_FIELDS:
        return None
    if isinstance(condition, spark.IsNotNull):
        return f"{name}~"
    if isinstance(condition, spark.In) and len(condition.value) <= _MAX_VALUES:
        values = [_literal(str(one)) for one in condition.value if one is not None]
        return f"{name}~^(?:{'|'.join(values)})$" if values else None
    if name in _NUMBER_FIELDS:
        return f"{name}{operator}{value}" if operator and isinstance(value, int) else None
    if not isinstance(value, str):
        return None
    patterns: dict[type, str] = {
        spark.EqualTo: "^{}$",
        spark.StringStartsWith: "^{}",
        spark.StringEndsWith: "{}$",
        spark.StringContains: "{}",
    }
    if type(condition) in patterns:
        return f"{name}~{patterns[type(condition)].format(_literal(value))}"
    if name == "timestamp" and operator and re.fullmatch(r"[0-9]{4,14}", value):
        # As text, every timestamp of 2008 is greater than "2008".
        return f"timestamp{operator if len(value) == 14 else {'>': '>=', '<=': '<'}.get(operator, operator)}{value}"
    return None
