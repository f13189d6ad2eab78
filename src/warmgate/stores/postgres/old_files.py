"""Reads a data folder's SQLite file in batches, to move its rows to PostgreSQL. It changes nothing."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path
from typing import Any

from warmgate.core.errors import SetupError
from warmgate.core.units import MB

_BATCH_ROWS, _BATCH_BYTES = 2000, 4 * MB


async def batches_in(path: Path, format_version: int, query: str) -> AsyncIterator[list[Any]]:
    """A missing file has none. Raises SetupError."""
    if not await asyncio.to_thread(path.exists):
        return
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as database:
            database.execute("PRAGMA query_only = ON")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > format_version:
                raise sqlite3.DatabaseError(
                    f"it has format {version}, and this Warmgate reads up to {format_version}; upgrade"
                )
            if version:
                rows = database.execute(query)
                while batch := await asyncio.to_thread(_next_batch, rows):
                    yield batch
    except sqlite3.Error as error:
        raise SetupError(f"Cannot read {path}: {error}.") from None


def _next_batch(rows: sqlite3.Cursor) -> list[Any]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row if isinstance(value, bytes))
        if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
            break
    return batch
