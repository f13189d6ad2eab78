"""An embedder whose vectors are kept on disk, since making them takes minutes."""

import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path

from xxhash import xxh3_128_digest

from warmgate.documents.search import quantized
from warmgate.engines.embedder import Encoder
from warmgate.engines.kinds import EMBEDDINGS
from warmgate.engines.snapshot import find_snapshot
from warmgate.engines.source import is_hub_id

_BATCH = 64


class Embedder:
    def __init__(self, model: str, cache: Path) -> None:
        self._model = model
        self._encoder = Encoder(find_snapshot(model, EMBEDDINGS) if is_hub_id(model) else Path(model))
        self.dimensions = self._encoder.dimensions
        cache.mkdir(parents=True, exist_ok=True)
        self._kept = sqlite3.connect(cache / "vectors.sqlite", timeout=60)
        self._kept.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def vectors(self, texts: Sequence[str]) -> list[bytes]:
        missing = sorted({text for text in texts if not self._find(text)}, key=len)
        if missing:
            print(f"Embedding {len(missing):,} texts", file=sys.stderr)
        for first in range(0, len(missing), _BATCH):
            batch = missing[first : first + _BATCH]
            made = map(quantized, self._encoder.encode(batch, truncate=True))
            rows = list(zip(map(self._key, batch), made, strict=True))
            with self._kept:
                self._kept.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        return list(map(self._find, texts))

    def _key(self, text: str) -> bytes:
        return xxh3_128_digest(f"{self._model}\n{text}".encode())

    def _find(self, text: str) -> bytes:
        row = self._kept.execute("SELECT vector FROM vectors WHERE key = ?", (self._key(text),)).fetchone()
        return row[0] if row else b""
