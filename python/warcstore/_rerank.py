"""Ordering the best hits again, by what a language model makes of their meaning."""

import dataclasses
import functools
from typing import Any

from ._arguments import needed
from ._text import Hit

RERANKED_HITS = 50
# The constant of reciprocal rank fusion, as Cormack, Clarke and Büttcher published it in 2009.
_DAMPING = 60
# Models read no further than this.
_READ_CHARACTERS = 4000


@functools.lru_cache(maxsize=2)
def _model(name: str) -> Any:
    library = needed("sentence_transformers", "rerank")
    kinds = needed("transformers", "rerank").AutoConfig.from_pretrained(name).architectures or []
    judges_pairs = any(kind.endswith("ForSequenceClassification") for kind in kinds)
    return (library.CrossEncoder if judges_pairs else library.SentenceTransformer)(name)


def _passage(hit: Hit) -> str:
    if hit.page is not None:
        return hit.snippet
    capture = hit.capture
    return f"{capture.title or ''}\n{capture.main_text or capture.text or ''}"[:_READ_CHARACTERS]


def reranked(hits: list[Hit], words: str, model_name: str) -> list[Hit]:
    """The hits in the order that their own ranks and the model's give together, with that as their score."""
    model = _model(model_name)
    passages = [_passage(hit) for hit in hits[:RERANKED_HITS]]
    if not passages:
        return hits
    if hasattr(model, "predict"):
        scores = model.predict([(words, passage) for passage in passages]).tolist()
    else:
        scores = model.similarity(model.encode_query([words]), model.encode_document(passages))[0].tolist()
    by_model = sorted(range(len(passages)), key=lambda number: -scores[number])
    shares = {number: 1 / (_DAMPING + rank) for rank, number in enumerate(by_model, 1)}
    fused = [
        dataclasses.replace(hit, score=1 / (_DAMPING + number + 1) + shares.get(number, 0))
        for number, hit in enumerate(hits)
    ]
    return sorted(fused, key=lambda hit: -hit.score)
