"""Python's values as the text that the command line would be given."""

import importlib
import numbers
import os
from collections.abc import Iterable
from datetime import date, datetime, timezone
from types import ModuleType
from typing import TypeAlias, TypeVar

from .errors import InvalidArgument, MissingModule

Path: TypeAlias = str | os.PathLike[str]
Time: TypeAlias = str | int | date | datetime

T = TypeVar("T")


def listed(values: T | Iterable[T] | None) -> list[T]:
    """None, one value or several, as a list."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def paths(values: Path | Iterable[Path] | None) -> list[str]:
    given: list[Path] = listed(values)
    return [os.path.expanduser(path) for path in given]


def one_path(value: Path) -> str:
    return os.path.expanduser(value)


def texts(values: object) -> list[str]:
    """None, one value or several, each as text."""
    given: list[object] = listed(values)
    return [text_of(value) for value in given]


def optional_text(value: object) -> str | None:
    return None if value is None else text_of(value)


def text_of(value: object) -> str:
    """A datetime with no time zone is taken as UTC, like every other time."""
    if isinstance(value, os.PathLike):
        return os.path.expanduser(os.fsdecode(value))
    if isinstance(value, datetime):
        # pandas writes a missing time as a datetime that is not equal to itself.
        if value != value:  # noqa: PLR0124
            raise InvalidArgument(f"{value} is not a time")
        return (
            (value.astimezone(timezone.utc) if value.tzinfo else value)
            .strftime("%Y-%m-%dT%H:%M:%S")
            .zfill(19)
        )
    if not isinstance(value, str | date | numbers.Integral):
        raise TypeError(f"an option takes text, a whole number or a date, not {type(value).__name__}")
    return str(value)


def needed(module: str, extra: str) -> ModuleType:
    """A module that comes with one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingModule(f"this needs {module}: pip install 'warcstore[{extra}]'") from error
