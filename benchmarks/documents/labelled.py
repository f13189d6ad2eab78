"""Documents with questions whose answers are marked in them, and the measure of finding those."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from warmgate.documents.parsing import parse

from warmgate.documents.structure import Chunk, Document

PROJECT_ROOT = Path(__file__).resolve().parents[2]
# The characters that may be retrieved, and the span recall to reach with them.
BUDGETS = {"chroma": 4000, "covidqa": 4000, "cmrc2018": 1000}
TARGETS = {"chroma": 90.0, "covidqa": 91.0, "cmrc2018": 98.3}


@dataclass(frozen=True)
class Question:
    text: str
    spans: list[list[int]]


@dataclass(frozen=True)
class Labelled:
    document: Document
    questions: list[Question]
    budget: int


def load(name: str) -> list[Labelled]:
    root = Path(os.environ.get("WARMGATE_TEST_DATA", PROJECT_ROOT.parent / "shared" / "data"))
    folder = root / "documents" / "retrieval" / name
    if not folder.is_dir():
        raise SystemExit(f"{folder} is missing; set WARMGATE_TEST_DATA to the folder that holds documents/")
    asked: dict[str, list[Question]] = {}
    for row in map(json.loads, (folder / "questions.jsonl").read_bytes().splitlines()):
        asked.setdefault(row["corpus"], []).append(Question(row["question"], row["spans"]))
    return [Labelled(_read(folder / file), asked[file], BUDGETS[name]) for file in sorted(asked)]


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
