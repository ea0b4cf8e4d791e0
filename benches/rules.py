"""Measure the CDX server's rate with many rules, beside its rate with none and pywb's."""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import median

from measure import WARCSTORE, run
from servers import PYWB, load, started

RULES = 100_000
TURNS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path)
    parser.add_argument("url")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work, noise = Path(name), random.Random(0)
        run(WARCSTORE, "ingest", work / "store", arguments.archives, "--in-place")
        run(WARCSTORE, "index", arguments.archives, "-o", work / "index.cdxj")
        (work / "config.yaml").write_text(
            "collections:\n  store:\n    index_paths: index.cdxj\n    archive_paths: .\n"
        )
        # The rules lie among the collection's own keys, and the URL's verdict comes from a rule for its host.
        keys = [line.split()[0] for line in (work / "index.cdxj").read_text().splitlines()]
        lines = [f'{noise.choice(keys)}/{number} - {{"access": "block"}}\n' for number in range(RULES)]
        lines += [
            f'{host}) - {{"access": "allow"}}\n' for host in {key.split(")")[0] for key in keys if ")" in key}
        ]
        (work / "rules.aclj").write_text("".join(lines))
        with (
            started(work, WARCSTORE, "serve", "store", "--listen=127.0.0.1:") as (plain, _),
            started(work, WARCSTORE, "serve", "store", "--rules=rules.aclj", "--listen=127.0.0.1:") as (
                ruled,
                _,
            ),
            started(work, PYWB, "--bind=127.0.0.1", "--port=") as (pywb, _),
        ):
            turns = [[1 / load(port, arguments.url) for port in (plain, ruled, pywb)] for _ in range(TURNS)]
    for rates in turns:
        print("{:.0f} a second with no rules, {:.0f} with them, {:.0f} from pywb".format(*rates))
    print(f"with rules ÷ without: {median(ruled / plain for plain, ruled, _ in turns):.2f}")
    print(f"with rules ÷ pywb: {median(ruled / pywb for _, ruled, pywb in turns):.0f}")


if __name__ == "__main__":
    main()
