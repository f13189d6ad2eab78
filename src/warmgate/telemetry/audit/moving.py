"""Moves a folder's chains into PostgreSQL line for line, so that a broken chain stays broken."""

import asyncio
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from warmgate.core.errors import SetupError
from warmgate.core.units import MB
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.postgres.audit import PART, STEPS, AuditTables, Chain, Line
from warmgate.stores.postgres.database import Database
from warmgate.telemetry.audit.chain import FOLDER_NAME, NewerFormatError, files_in, is_half_written
from warmgate.telemetry.audit.folder import chains_in, folder_of, listed_chains
from warmgate.telemetry.audit.head import head_in

BYTES_AT_ONCE = 2 * MB


async def move_in(folder: DataFolder, database: Database, log_folder: Path | None = None) -> int:
    """Returns the records that it has moved. Raises SetupError or PostgresError."""
    await database.migrate(PART, STEPS)
    tables, path, moved = AuditTables(database), log_folder or folder.path / FOLDER_NAME, 0
    try:
        present = chains_in(path)
        for name in present:
            moved += await _move_chain(tables, name, folder_of(path, name))
        for name in set(listed_chains(path)).difference(present):  # its loss stays on record
            await tables.append(Chain(f"moved-{name}", 1), [])
    except (OSError, NewerFormatError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(f"Cannot read the audit log in {path}: {cause}.") from None
    return moved


async def _move_chain(tables: AuditTables, name: str, folder: Path) -> int:
    head, first = head_in(folder), next(_lines_in(folder), None)
    chain = Chain(f"moved-{name}-{sha256(first.text.encode() if first else b'').hexdigest()[:12]}", 1)
    if head is not None:
        chain = Chain(chain.name, 1, head.seq, head.hash, head.is_open, head.lost)
    if first is None:
        await tables.append(chain, [])
    batches, moved = _batches(folder, after=await tables.last_place(chain.name)), 0
    while lines := await asyncio.to_thread(next, batches, None):
        await tables.append(chain, lines)
        moved += len(lines)
    return moved


def _batches(folder: Path, after: int) -> Iterator[list[Line]]:
    batch: list[Line] = []
    for line in _lines_in(folder):
        if line.place > after:
            batch.append(line)
            if line.bytes_before - batch[0].bytes_before >= BYTES_AT_ONCE:
                yield batch
                batch = []
    yield batch


def _lines_in(folder: Path) -> Iterator[Line]:
    """In a whole chain, a line's place is its record's number."""
    files, place, size = files_in(folder), 0, 0
    for first_seq, path in files:
        place = max(place, first_seq - 1)
        with path.open("rb") as file:
            for line in file:
                if path is files[-1][1] and is_half_written(line):
                    return
                place, content = place + 1, line.rstrip(b"\r\n")
                yield Line(place, size, content.decode(errors="replace").replace("\0", "\ufffd"))
                size += len(content)
