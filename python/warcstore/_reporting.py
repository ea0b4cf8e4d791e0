"""Giving each error of the package a class of its own, also where Python or the bindings raise it."""

import functools
import inspect
import sys
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .errors import Error, InvalidArgument, OutOfRange, Unencodable, WrongType

P = ParamSpec("P")
T = TypeVar("T")

# The narrower kinds come first.
_OURS: list[tuple[type[Exception], type[Error]]] = [
    (UnicodeEncodeError, Unencodable),
    (OverflowError, OutOfRange),
    (TypeError, WrongType),
    (ValueError, InvalidArgument),
]


def _is_users(error: Exception) -> bool:
    """Whether it came through a user's function or generator, or through any other library."""
    frames = traceback.walk_tb(error.__traceback__)
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}
    return hasattr(error, "_warcstore_passes") or not packages <= {"warcstore", *sys.stdlib_module_names}


def reporting(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except (TypeError, ValueError, OverflowError) as error:
            if isinstance(error, Error) or _is_users(error):
                raise
            ours = next(ours for built_in, ours in _OURS if isinstance(error, built_in))
            raise ours(*error.args) from None

    return call


def reporting_methods(cls: type[T]) -> type[T]:
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, reporting(member))
    return cls
