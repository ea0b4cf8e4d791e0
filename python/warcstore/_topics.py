"""Topics, by non-negative matrix factorisation of TF-IDF vectors."""

from __future__ import annotations

import csv
import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import needed
from ._reporting import reporting_methods
from ._table import HasRows, html_table
from .errors import InvalidArgument

if TYPE_CHECKING:
    import pyarrow

# The model has a weight for each topic and term, so only the commonest terms are taken.
_MOST_TERMS = 50_000


@reporting_methods
class Topics(HasRows):
    """The topics of some texts."""

    def __init__(self, words: list[list[str]], weights: Any, rows: list[dict[str, str]]) -> None:
        self.words = words
        """Each topic's words, the most telling first. The weightiest topic comes first."""
        self.weights = weights
        """A NumPy array with a row for each capture and a column for each topic. A row adds up to 1, or to 0 if no topic fits."""
        self._rows = rows

    def to_arrow(self, *fields: str) -> pyarrow.Table:
        """A row for each capture, with `id`, `url`, `time`, and its weights as `topic_0` and so on."""
        arrow = needed("pyarrow", "arrow")
        times = [datetime.fromisoformat(row["time"].replace("Z", "+00:00")) for row in self._rows]
        columns = {
            name: arrow.array([row[name] for row in self._rows], arrow.string()) for name in ("id", "url")
        }
        columns["time"] = arrow.array(times, arrow.timestamp("us", "UTC"))
        columns |= {f"topic_{number}": arrow.array(column) for number, column in enumerate(self.weights.T)}
        names = _native.Query.split_fields(fields) or list(columns)
        if unknown := set(names) - set(columns):
            raise InvalidArgument(f"there is no field {min(unknown)!r}; the fields are {', '.join(columns)}")
        return arrow.table([columns[name] for name in names], names=names)

    def _repr_html_(self) -> str:
        return html_table(["topic", "words"], list(enumerate(map(", ".join, self.words))), "topics")

    def __repr__(self) -> str:
        return "\n".join(f"topic_{number}: {', '.join(words)}" for number, words in enumerate(self.words))


def topics_of(export_vectors: Callable[[Path], int], count: int, words: int) -> Topics:
    decomposition = needed("sklearn.decomposition", "topics")
    numpy = needed("numpy", "topics")
    with tempfile.TemporaryDirectory(prefix="warcstore-") as work:
        folder = Path(work, "vectors")
        texts = export_vectors(folder)
        if not 0 < count <= texts:
            raise InvalidArgument(f"{count} topics cannot be found in {texts} texts")
        matrix = needed("scipy.io", "topics").mmread(folder / "matrix.mtx").tocsc()
        terms = (folder / "terms.txt").read_text(encoding="utf-8").split("\n")
        with (folder / "rows.csv").open(encoding="utf-8", newline="") as file:
            rows = [{name: row[name] for name in ("id", "url", "time")} for row in csv.DictReader(file)]
    common = numpy.argsort(-numpy.diff(matrix.indptr), kind="stable")[:_MOST_TERMS]
    model = decomposition.NMF(count, max_iter=1000, random_state=0)
    weights = model.fit_transform(matrix[:, common]) * numpy.linalg.norm(model.components_, axis=1)
    order = numpy.argsort(-weights.sum(axis=0), kind="stable")
    totals = weights.sum(axis=1, keepdims=True)
    best = [
        [terms[common[term]] for term in numpy.argsort(-topic, kind="stable")[:words] if topic[term] > 0]
        for topic in model.components_[order]
    ]
    return Topics(best, weights[:, order] / numpy.where(totals > 0, totals, 1), rows)
