"""Documents and main texts are parsed in other interpreters, which load nothing but the native module."""

import os
import sys

from . import _native

_PROGRAM = "import sys; sys.path.append(sys.argv[1]); import _native; _native.serve_as_helper()"


def announce() -> None:
    # A program that embeds Python gives its own path as the executable, and must not be started again.
    if os.path.basename(sys.executable or "").startswith(("python", "pypy")):
        _native.start_helpers_with(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, os.path.dirname(_native.__file__)]
        )
