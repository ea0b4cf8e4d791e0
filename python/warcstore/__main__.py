"""The commands that need Python. For all others there is the program `warcstore`."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _native
from ._native import Capture
from ._source import Source
from .errors import AlreadyExists, Error, InvalidArgument


def _wane(capture: Capture) -> dict[str, object]:
    digest = capture.digest and capture.digest.removeprefix("sha1:")
    return {
        "url": capture.url,
        "timestamp": capture.timestamp,
        "named_entities": capture["entities"],
        "digest": digest,
    }


def _lineage(capture: Capture) -> dict[str, object]:
    record = {
        "surtUrl": capture.urlkey,
        "timestamp": capture.timestamp,
        "originalUrl": capture.url,
        "mime": capture.mime or "-",
        "status": -1 if capture.status is None else capture.status,
        "digest": (capture.digest or "-").removeprefix("sha1:"),
        "redirectUrl": capture.redirect or "-",
        "meta": "-",
        "compressedSize": capture.length or 0,
    }
    return {
        "record": record,
        "payload": {"string": {"html": {"body": {"text": {"entities": capture["entities"]}}}}},
    }


_FORMATS = {"wane": _wane, "lineage": _lineage}


def _arguments() -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog="python -m warcstore", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("entities", help="list the people, organisations and places of each page")
    command.add_argument("source", help="a store, a folder of stores, an index, or archives to scan")
    command.add_argument("url", nargs="?", help="a URL, a prefix or a domain")
    command.add_argument("--model", default="en_core_web_sm", help="spaCy's model [default: %(default)s]")
    command.add_argument("--format", default="wane", choices=_FORMATS)
    command.add_argument("-o", "--output", default="-", help="a file, compressed if it ends in .gz or .zst")
    command.add_argument("--force", action="store_true", help="overwrite an earlier output")
    command.add_argument("--archives", action="append", help="where the archives of an index are")
    command.add_argument("--as", dest="as_", metavar="USER", help="obey the access rules as this user")
    selection = command.add_argument_group("selection, as in `warcstore query`")
    for name, is_flag, _ in _native.Query.options():
        takes_value = "store" if name in ("urls", "subset") else "append"
        selection.add_argument(f"--{name}", action="store_true" if is_flag else takes_value)
    return vars(parser.parse_args())


def _write(lines: Iterable[bytes], output: Path) -> None:
    """The file appears only when it is complete."""
    with tempfile.NamedTemporaryFile(dir=output.parent, prefix=".warcstore-") as draft:
        draft.writelines(lines)
        draft.flush()
        _native.publish(draft.name, str(output))


def _entities(options: dict[str, Any]) -> None:
    source = Source(options.pop("source"), options.pop("archives"), as_=options.pop("as_"))
    model, shape, output = options.pop("model"), _FORMATS[options.pop("format")], options.pop("output")
    if not options.pop("force") and output != "-" and os.path.lexists(output):
        raise AlreadyExists(f"{output} exists; --force overwrites it")
    captures = source.query(from_=options.pop("from"), **options).with_entities(model)
    rows = (shape(capture) for capture in captures if capture["entities"] is not None)
    lines = (f"{json.dumps(row)}\n".encode() for row in rows)
    if output == "-":
        sys.stdout.buffer.writelines(lines)
    else:
        _write(lines, Path(output))


def main() -> int:
    try:
        _entities(_arguments())
    except BrokenPipeError:
        sys.stderr.close()
    except (Error, ImportError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InvalidArgument) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
