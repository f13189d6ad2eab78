"""Documents with questions whose answers are marked in them, and the measure of finding those."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from warmgate.documents.parsing import parse
from warmgate.documents.structure import Chunk, Document

# The characters that may be retrieved, and the span recall to reach with them.
BUDGETS = {"en": 4000, "zh": 1000}
TARGETS = {"chroma": 90.0, "covidqa": 91.0, "cmrc2018": 98.3}
LANGUAGES = {"chroma": "en", "covidqa": "en", "cmrc2018": "zh"}


@dataclass(frozen=True)
class Question:
    text: str
    spans: list[list[int]]


@dataclass(frozen=True)
class Labelled:
    document: Document
    questions: list[Question]
    budget: int
    language: str


def load(root: Path, name: str) -> list[Labelled]:
    folder = root / name
    if not (folder / "questions.jsonl").is_file():
        raise SystemExit(f"There is no {folder / 'questions.jsonl'}. See docs/retrieval-quality.md.")
    asked: dict[str, list[Question]] = {}
    for row in map(json.loads, (folder / "questions.jsonl").read_bytes().splitlines()):
        asked.setdefault(row["corpus"], []).append(Question(row["question"], row["spans"]))
    language = LANGUAGES[name]
    return [
        Labelled(_read(folder / file), asked[file], BUDGETS[language], language) for file in sorted(asked)
    ]


def _read(path: Path) -> Document:
    data = path.read_bytes()
    document = parse(data, path.name)
    if not data.decode().startswith(document.text):
        raise SystemExit(f"Parsing changed the text of {path}, so its labels no longer fit.")
    return document


def span_recall(question: Question, ranked: Iterable[Chunk], budget: int) -> float:
    """The share of the answer that lies in the first `budget` characters retrieved."""
    answer = {offset for start, end in question.spans for offset in range(start, end)}
    missed = set(answer)
    for chunk in ranked:
        taken = range(chunk.start, min(chunk.end, chunk.start + budget))
        missed = {offset for offset in missed if offset not in taken}
        budget -= len(taken)
        if not budget or not missed:
            break
    return 1 - len(missed) / len(answer)


Search = Callable[[str], Iterable[Chunk]]


def mean_recall(files: Iterable[Labelled], searches: Iterable[Search]) -> float:
    """In percent, over all questions. Each file has its own search."""
    return 100 * fmean(
        span_recall(question, search(question.text), file.budget)
        for file, search in zip(files, searches, strict=True)
        for question in file.questions
    )
