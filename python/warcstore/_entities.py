"""The people, organisations and places in a text, as spaCy finds them."""

from __future__ import annotations

import os
import textwrap
import threading
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ._arguments import Path, needed
from .errors import InvalidArgument

Entities: TypeAlias = dict[str, list[str]]

KINDS = ("locations", "organizations", "persons")
_KIND_OF_LABEL = {
    "GPE": "locations",
    "LOC": "locations",
    "ORG": "organizations",
    "PERSON": "persons",
    "PER": "persons",
}
_NEEDLESS_PARTS = ["parser", "tagger", "morphologizer", "lemmatizer", "attribute_ruler", "senter"]
# spaCy's memory grows with the length of a text, and with the number that it is given at once.
_LINE_CHARACTERS = 5000
_BATCH_LINES = 64


def _lines_of(text: str) -> Iterable[str]:
    """Each block is read alone, or the words of a menu would run together into one name."""
    for line in text.splitlines():
        yield from textwrap.wrap(line, _LINE_CHARACTERS) if len(line) > _LINE_CHARACTERS else [line]


class Recogniser:
    """One of spaCy's models."""

    def __init__(self, model: Path) -> None:
        spacy, name = needed("spacy", "entities"), os.path.expanduser(model)
        try:
            self._model = spacy.load(name, exclude=_NEEDLESS_PARTS)
        except OSError as error:
            advice = (
                f"`python -m spacy download {name}`, or `conda install -c conda-forge spacy-model-{name}`"
            )
            raise InvalidArgument(f"spaCy has no model {name}; install it with {advice}") from error
        if not any(
            label in _KIND_OF_LABEL for labels in self._model.pipe_labels.values() for label in labels
        ):
            raise InvalidArgument(f"the model {name} knows no people, organisations or places")
        self._lock = threading.Lock()
        self._last_batch: dict[str | None, Entities | None] = {}

    def of_batch(self, texts: Sequence[str | None]) -> list[Entities | None]:
        """The distinct names of each text, in the order in which they appear. A line that repeats is read once."""
        lines_of_texts = {text: list(_lines_of(text)) for text in texts if text is not None}
        lines = list(dict.fromkeys(line for own in lines_of_texts.values() for line in own))
        with self._lock, self._model.memory_zone():
            documents = self._model.pipe(lines, batch_size=_BATCH_LINES)
            names = {
                line: [(_KIND_OF_LABEL.get(name.label_), name.text.strip()) for name in document.ents]
                for line, document in zip(lines, documents, strict=True)
            }
        found: dict[str | None, Entities | None] = {None: None}
        for text, own in lines_of_texts.items():
            distinct = dict.fromkeys(name for line in own for name in names[line])
            found[text] = {kind: [name for known, name in distinct if known == kind] for kind in KINDS}
        self._last_batch = found
        return [found[text] for text in texts]

    def of(self, text: str | None) -> Entities | None:
        known = self._last_batch
        return known[text] if text in known else self.of_batch([text])[0]
