"""The cache of models that have been converted to 8 bits."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from platformdirs import user_cache_path

from warmgate.core.errors import SetupError
from warmgate.engines.embedding.folder import Architecture, read_architecture
from warmgate.engines.embedding.graph import DATA_FILE, GRAPH_FILE, write_graph
from warmgate.engines.embedding.weights import Weights

# Raise this whenever the same model would be converted to another graph.
FORMAT = 1


def converted_graph(source: Path, *, signed: bool, scoring: bool = False) -> Path:
    """The graph for a safetensors file, converted now unless it was before."""
    architecture = read_architecture(source.parent)
    cache = user_cache_path("warmgate", appauthor=False) / "embedders"
    try:
        form = ("s8" if signed else "u8") + "-scoring" * scoring
        target = cache / f"v{FORMAT}-{form}-{_key(source, architecture)}"
        if not _is_whole(target):
            _convert(source, architecture, target, signed, scoring)
    except OSError as error:
        raise SetupError(f"Cannot convert {source} into {cache}: {error}") from error
    return target / GRAPH_FILE


def _key(source: Path, architecture: Architecture) -> str:
    # Hashing the weights would take longer than loading the model.
    status = source.stat()
    identity = (str(source.resolve()), status.st_size, status.st_mtime_ns, architecture)
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]


def _is_whole(target: Path) -> bool:
    return all((target / name).is_file() for name in (DATA_FILE, GRAPH_FILE))


def _convert(source: Path, architecture: Architecture, target: Path, signed: bool, scoring: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # One draft under a lock: gateways that start together convert once, and killed ones pile up no litter.
    draft = target.with_name("draft")
    with open(target.with_name("lock"), "wb") as lock, open(source, "rb") as file:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_whole(target):
            return
        draft.mkdir(exist_ok=True)
        try:
            write_graph(architecture, Weights(file), draft, signed=signed, scoring=scoring)
            for name in (DATA_FILE, GRAPH_FILE):
                with open(draft / name, "rb") as written:
                    os.fsync(written.fileno())
            shutil.rmtree(target, ignore_errors=True)
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
