"""Span recall and search times of a store in PostgreSQL, beside those of the same store in memory."""

import argparse
import asyncio
import secrets
import tempfile
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from warmgate.core.clock import Clock
from warmgate.core.config.documents import DocumentsConfig
from warmgate.documents.library import Library, database_ranking
from warmgate.documents.library.attachments import Attachment
from warmgate.documents.library.home import Home
from warmgate.documents.structure import Chunk
from warmgate.engines.kinds import DEFAULT_EMBEDDER
from warmgate.stores.documents.local import LocalStorage
from warmgate.stores.documents.records import Chunking
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.documents.search_tables import SearchTables
from warmgate.stores.postgres.documents.storage import PostgresStorage
from warmgate.stores.postgres.documents.tables import Tables

from ..eviction.table import print_heading, print_row
from .labelled import TARGETS, Labelled, load, span_recall

if TYPE_CHECKING:
    from .vectors import Embedder

_RESULTS = 10


class Embedding:
    space = "benchmark"

    def __init__(self, embedder: "Embedder") -> None:
        self._embedder = embedder

    async def of_query(self, tenant: str, text: str) -> bytes:
        return self._embedder.vectors([text])[0]

    async def of_chunks(self, tenant: str, texts: Sequence[str]) -> list[bytes | None]:
        return [*self._embedder.vectors(texts)]


class Outcome(NamedTuple):
    recall: float
    found: set[tuple[str, str, int]]  # the question, the file and the offset
    seconds: float


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.documents.database", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(TARGETS)}")
    parser.add_argument("--postgres", required=True, help="a URL; a schema is made there, and dropped")
    parser.add_argument("--sets", nargs="+", choices=TARGETS, default=[*TARGETS])
    parser.add_argument("--files", type=int, help="only the first of each set")
    parser.add_argument("--questions", type=int, default=100, help="of each set, evenly spread")
    parser.add_argument("--embedder", nargs="?", const=DEFAULT_EMBEDDER, help="adds vectors")
    cache = platformdirs.user_cache_path("warmgate") / "benchmark-peers"
    parser.add_argument("--cache", type=Path, default=cache, help="keeps the vectors")
    asyncio.run(_compare(parser.parse_args()))


async def _compare(options: argparse.Namespace) -> None:
    async with AsyncExitStack() as stack:
        memory, database = libraries = await _libraries(options, stack)
        print_heading("set", "chunks", "index", "span recall", "same top ten", "median ms")
        for name in options.sets:
            files = load(options.folder, name)[: options.files]
            chunks, _ = [await _fill(library, name, files) for library in libraries]
            rows = {"memory": await _ask(memory, name, files, options.questions)}
            for label, most in [("PostgreSQL", chunks), *[("PostgreSQL, HNSW", 0)] * bool(options.embedder)]:
                database_ranking.MOST_SCANNED = most
                rows[label] = await _ask(database, name, files, options.questions)
            for label, (recall, found, seconds) in rows.items():
                same = len(found & rows["memory"].found) / len(rows["memory"].found)
                print_row(name, f"{chunks:,}", label, f"{recall:.1f}", f"{same:.1%}", f"{1000 * seconds:.1f}")


async def _libraries(options: argparse.Namespace, stack: AsyncExitStack) -> list[Library]:
    database = Database(options.postgres, f"benchmark_{secrets.token_hex(4)}")
    await database.open()
    stack.push_async_callback(_drop, database)
    storage = PostgresStorage(tables := Tables(database), "benchmark")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    homes = Home(LocalStorage(folder)), Home(storage, storage, SearchTables(tables))
    libraries = [Library(DocumentsConfig(search_ttl=0.0), home, Clock()) for home in homes]
    for library in libraries:
        stack.push_async_callback(library.close)
        if options.embedder:
            from .vectors import Embedder

            library.embedding = Embedding(Embedder(options.embedder, options.cache))
    return libraries


async def _drop(database: Database) -> None:
    async with database.connection() as connection:
        await connection.execute(f"DROP SCHEMA IF EXISTS {database.schema} CASCADE")
    await database.close()


async def _fill(library: Library, name: str, files: Sequence[Labelled]) -> int:
    """A set is one store, of a tenant of its own."""
    services, attachments = await library.services(), []
    for number, file in enumerate(files):
        data = memoryview(file.document.text.encode())
        record = await services.files.add(name, f"{number}.md", "assistants", data, None)
        attachments.append(Attachment(record.id, Chunking()))
    store, held = await services.stores.create(name, attachments, name=name), services.catalog.of(name)
    while held.unread or held.unembedded:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    return sum(each.chunks for each in store.members.values())


async def _ask(library: Library, name: str, files: Sequence[Labelled], most: int) -> Outcome:
    asked = [(number, question) for number, file in enumerate(files) for question in file.questions]
    recalls, found, times = [], set(), []
    for number, question in asked[:: max(len(asked) // most, 1)][:most]:
        started = time.perf_counter()
        passages = (await library.search(name, [name], question.text, _RESULTS)).passages
        times.append(time.perf_counter() - started)
        found |= {(question.text, each.filename, each.start) for each in passages}
        # A passage of another file uses up the budget, and holds none of the answer.
        chunks = [
            Chunk(each.start, each.end)
            if each.filename == f"{number}.md"
            else Chunk(each.start - each.end, 0)
            for each in passages
        ]
        recalls.append(span_recall(question, chunks, files[number].budget))
    return Outcome(100 * fmean(recalls), found, median(times))


if __name__ == "__main__":
    main()
