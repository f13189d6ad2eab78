"""Ollama servers that hold the default model, each with one thread on a core of its own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from tests.support.ollama import MODELFILE
from warmgate.core.errors import SetupError
from warmgate.engines.local import DEFAULT_MODEL
from warmgate.engines.snapshot import find_snapshot

from ..overhead.errors import UnavailableError
from ..overhead.processes import Command, spawned, wait_until_ready
from ..overhead.testbed import Bench

MODEL = "smol"


def create_model(bench: Bench) -> None:
    """In a folder that all the bench's servers read."""
    try:
        # A copy, because Ollama refuses the links that a snapshot is made of.
        shutil.copytree(find_snapshot(DEFAULT_MODEL), bench.folder / "weights")
    except SetupError as error:
        raise UnavailableError(str(error)) from error
    (bench.folder / "Modelfile").write_text(MODELFILE)
    port = bench.upstream_port
    create = _command(bench, port, "create", MODEL, "--quantize", "q8_0", "--file", "Modelfile")
    with (
        running_server(bench, port, bench.contender_core, slots=1),
        spawned(create, bench.load_core, bench.folder) as child,
    ):
        if child.process.wait() != 0:
            raise UnavailableError(f"Ollama could not create the model: {child.last_words()}")


@contextmanager
def running_server(bench: Bench, port: int, core: int, slots: int) -> Iterator[None]:
    command = _command(bench, port, "serve")
    # Without the multi-user cache, a new conversation overwrites whichever slot shares the template's first
    # tokens. With it, the older engine of Ollama 0.24 aborts.
    command.environment.update(
        OLLAMA_NUM_PARALLEL=str(slots), OLLAMA_MULTIUSER_CACHE="1", OLLAMA_NEW_ENGINE="1"
    )
    with spawned(command, core, bench.folder, f"ollama-{port}.log") as child:
        wait_until_ready(child, port, "/api/version")
        yield


def _command(bench: Bench, port: int, *arguments: str) -> Command:
    program = shutil.which("ollama")
    if program is None:
        raise UnavailableError("ollama is not on PATH")
    models = str(bench.folder / "models")
    return Command(
        [program, *arguments],
        {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": models, "OLLAMA_NO_CLOUD": "1"},
    )
