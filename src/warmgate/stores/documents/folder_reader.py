"""Only reads a data folder's documents. Its calls block, and raise OSError or sqlite3.Error."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from warmgate.stores.documents.local import CATALOG_NAME, CONTENTS_NAME, FORMAT_VERSION, records_in
from warmgate.stores.documents.part_files import PartFiles
from warmgate.stores.documents.records import Record
from warmgate.stores.documents.storage import Part

_VECTORS_AT_ONCE = 256


class FolderReader:
    def __init__(self, folder: Path) -> None:
        path = (folder / CATALOG_NAME).resolve()
        # To open it only for reading would leave a log's files behind, where there were none.
        mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
        self._database = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, check_same_thread=False)
        self._parts = PartFiles(folder / CONTENTS_NAME)

    def records(self) -> dict[str, list[Record]]:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise sqlite3.DatabaseError(
                f"they have format {version}, and this Warmgate reads up to {FORMAT_VERSION}; upgrade"
            )
        return records_in(self._database) if version else {}

    def part(self, part: Part) -> bytes | None:
        return self._parts.read(part.content, part.name)

    def vectors(self, part: Part) -> Iterator[tuple[str, dict[bytes, bytes]]]:
        """Some at a time, with their space. A part has vectors in only one."""
        query = "SELECT space, key, vector FROM vectors WHERE content = ? AND part = ?"
        rows = self._database.execute(query, (part.content, part.name))
        while some := rows.fetchmany(_VECTORS_AT_ONCE):
            yield some[0][0], {key: vector for _, key, vector in some}

    def close(self) -> None:
        self._database.close()
