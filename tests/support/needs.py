"""What tests need from outside the repository. A missing thing skips the test, or fails it in CI."""

import os
from functools import cache
from pathlib import Path
from typing import NoReturn

import pytest

PROJECT_ROOT = Path(__file__).resolve().parents[2]


def missing(reason: str) -> NoReturn:
    if os.environ.get("WARMGATE_TEST_STRICT") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def data_folder(name: str) -> Path:
    root = os.environ.get("WARMGATE_TEST_DATA") or PROJECT_ROOT.parent / "shared" / "data"
    folder = Path(root) / name
    if not folder.is_dir():
        missing(f"{folder} is not there; set WARMGATE_TEST_DATA to the folder that holds {name}/")
    return folder


@cache
def model_snapshot() -> Path:
    """The default model's folder, downloaded on first use."""
    from warmgate.core.errors import SetupError
    from warmgate.engines.local import DEFAULT_MODEL

    try:
        from warmgate.engines.snapshot import find_snapshot

        return find_snapshot(DEFAULT_MODEL)
    except (ImportError, SetupError) as error:
        missing(f"{DEFAULT_MODEL} is not available: {error}")


def need_semantic_extra() -> None:
    from warmgate.core.errors import SetupError
    from warmgate.engines.kinds import EMBEDDINGS

    try:
        EMBEDDINGS.require_extra()
    except SetupError as error:
        missing(str(error))


@cache
def embedder_snapshot() -> Path:
    """The default embedding model's folder, downloaded on first use."""
    need_semantic_extra()
    from warmgate.core.errors import SetupError
    from warmgate.engines.kinds import EMBEDDINGS
    from warmgate.engines.snapshot import find_snapshot

    try:
        return find_snapshot(EMBEDDINGS.default, EMBEDDINGS)
    except SetupError as error:
        missing(f"{EMBEDDINGS.default} is not available: {error}")
