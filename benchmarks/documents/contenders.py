"""The chunkers that are compared: Warmgate's strategies, and the peers."""

import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from warmgate.documents.chunking import Strategy, chunk, chunk_by_similarity, units_of
from warmgate.documents.structure import Chunk

from ..overhead.environments import installed_program
from .labelled import Labelled

if TYPE_CHECKING:
    from .vectors import Embedder

Spans = list[tuple[int, int]]


class Cutting(NamedTuple):
    """Of one file."""

    chunks: list[Chunk]
    seconds: float  # of CPU, the least of three runs


class Peers(NamedTuple):
    cuttings: dict[str, list[Cutting]]
    sentences: list[Spans]  # by other libraries, so that no chunker is its own judge


def own_cutting(file: Labelled, strategy: Strategy) -> Cutting:
    return _timed(partial(chunk, file.document, strategy))


def similarity_cutting(file: Labelled, embedder: "Embedder") -> Cutting:
    """The time leaves out the embedding."""
    vectors = embedder.vectors(units_of(file.document))
    return _timed(partial(chunk_by_similarity, file.document, Strategy("similarity"), vectors))


def _timed(cut: Callable[[], list[Chunk]]) -> Cutting:
    times = []
    for _ in range(3):
        began = time.process_time()
        chunks = cut()
        times.append(time.process_time() - began)
    return Cutting(chunks, min(times))


def run_peers(files: Sequence[Labelled], cache: Path) -> Peers:
    python = installed_program("chunkers", cache).with_name("python")
    order = msgspec.json.encode((files[0].language, [file.document.text for file in files]))
    command = (python, "-I", Path(__file__).with_name("peer_chunkers.py"))
    reply = msgspec.json.decode(
        subprocess.run(command, input=order, stdout=subprocess.PIPE, check=True).stdout
    )
    cuttings = {
        name: [Cutting([Chunk(*span) for span in cut["spans"]], cut["seconds"]) for cut in cuts]
        for name, cuts in reply["cuts"].items()
    }
    return Peers(cuttings, reply["sentences"])
