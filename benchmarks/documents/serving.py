"""What a user waits for, through a real server: uploads, cache hits beside them, and the first token."""

import argparse
import json
import random
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

import openai
import yaml

from tests.documents import pdf_files
from tests.support import samples
from tests.support.command import ServeProcess
from tests.support.upstream import Upstream

from .labelled import load

_STRATEGIES = ("structure", "sentence", "recursive", "window", "similarity")
_PAGE_CHARACTERS = 3000
# With its question, this just fits the default model's 8,192 tokens.
_FITTING_CHARACTERS = 32_000


@contextmanager
def _gateway(**config: Any) -> Iterator[tuple[ServeProcess, openai.OpenAI]]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "gateway.yaml").write_text(yaml.safe_dump(config))
        server = ServeProcess(
            folder / "log", "--config", folder / "gateway.yaml", "--data-dir", folder / "state"
        )
        try:
            with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", timeout=900) as client:
                yield server, client
        finally:
            server.stop()


def _seconds_until_searchable(client: openai.OpenAI, data: bytes) -> tuple[float, float]:
    """The upload alone, and then the wait for a search's first result."""
    store, began = client.vector_stores.create().id, time.perf_counter()
    file = client.files.create(file=("long.txt", data), purpose="assistants").id
    uploaded = time.perf_counter()
    member = client.vector_stores.files.create(store, file_id=file)
    while member.status == "in_progress":
        time.sleep(0.005)
        member = client.vector_stores.files.retrieve(file, vector_store_id=store)
    assert client.vector_stores.search(store, query=data[500:560].decode(errors="ignore")).data
    return uploaded - began, time.perf_counter() - uploaded


def _hit_milliseconds(server: ServeProcess, is_over: Any) -> list[float]:
    body, times = json.dumps(samples.ask(temperature=0)).encode(), []
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        while not is_over(len(times)):
            began = time.perf_counter()
            connection.request("POST", samples.CHAT, body)
            connection.getresponse().read()
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(0.002)
    return times


def uploads(root: Path) -> None:
    text = "\n\n".join(file.document.text for file in load(root / "retrieval", "chroma"))
    with closing(Upstream()) as upstream:
        config = {
            "upstreams": {"u": {"url": upstream.url}},
            "models": {"m": {"targets": [{"upstream": "u"}]}},
        }
        with _gateway(**config) as (server, client):
            pieces = [text[at * 100_000 :][:100_000].encode() for at in range(10)]
            new = [_seconds_until_searchable(client, each) for each in pieces]
            again = [_seconds_until_searchable(client, each) for each in pieces]
            print(f"100,000 characters, the first file of all: searchable after {new[0][1]:.3f} s")
            for name, times in (("new", new[1:]), ("again", again[1:])):
                upload, wait = (1000 * median(column) for column in zip(*times, strict=True))
                print(f"{name}: upload {upload:.1f} ms, then attach and search {wait:.1f} ms")
            _hits_beside_ingestion(server, client, root)


def _hits_beside_ingestion(server: ServeProcess, client: openai.OpenAI, root: Path) -> None:
    idle = _hit_milliseconds(server, lambda count: count == 1000)
    store, done = client.vector_stores.create().id, threading.Event()
    paths = [path for path in sorted((root / "samples").iterdir()) if "scanned" not in path.name]
    paths += sorted((root / "retrieval").glob("*/*.txt"))
    ids = [client.files.create(file=path, purpose="assistants").id for path in paths]

    def ingest() -> None:
        client.vector_stores.file_batches.create_and_poll(store, file_ids=ids, poll_interval_ms=200)
        done.set()

    threading.Thread(target=ingest).start()
    busy = _hit_milliseconds(server, lambda _: done.is_set())
    for name, times in (("idle", idle), (f"while {len(ids)} files are ingested", busy)):
        print(
            f"{len(times)} cache hits {name}:"
            f" p50 {median(times):.2f} ms, p99 {quantiles(times, n=100)[98]:.2f} ms"
        )


def _first_token(
    client: openai.OpenAI, model: str, content: Any, **fields: Any
) -> tuple[float, list[Any], int]:
    """Seconds, citations and the prompt's tokens."""
    began, seconds, citations, tokens = time.perf_counter(), 0.0, [], 0
    for chunk in client.chat.completions.create(
        model=model,
        # No two prompts begin alike, so the model's prefix cache helps neither way.
        messages=[
            {"role": "system", "content": f"{time.time_ns()}"[::-1]},
            {"role": "user", "content": content},
        ],
        max_tokens=8,
        stream=True,
        stream_options={"include_usage": True},
        **fields,
    ):
        tokens = chunk.usage.prompt_tokens if chunk.usage else tokens
        for choice in chunk.choices:
            seconds = seconds or (time.perf_counter() - began if choice.delta.content else 0.0)
            citations += getattr(choice.delta, "annotations", ())
    return seconds, citations, tokens


def first_tokens(root: Path, questions: int) -> None:
    paper = min(load(root / "retrieval", "covidqa"), key=lambda each: abs(len(each.document.text) - 36_000))
    text = paper.document.text[:_FITTING_CHARACTERS].encode("cp1252", "replace").decode("cp1252")
    starts = [text.rfind(" ", 0, at) + 1 for at in range(0, len(text), _PAGE_CHARACTERS)]
    pages = [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
    rows = [textwrap.wrap(page, 95, break_on_hyphens=False) for page in pages]
    pdf = pdf_files.pdf(*(pdf_files.lines(72, 72, each) for each in rows))
    fitting = [each for each in paper.questions if each.spans[0][1] < len(text)]
    asked = random.Random(0).sample(fitting, min(questions, len(fitting)))
    config = {
        "upstreams": {"local": {"provider": "local"}, "e": {"provider": "local", "apis": ["embeddings"]}}
    }
    with _gateway(**config, embedder={"model": "e"}) as (_, client):
        _first_token(client, "local", "Hello")
        whole, _, tokens = _first_token(client, "local", f"{text}\n\n{asked[0].text}")
        print(f"the whole text, {tokens} tokens: {whole:.1f} s", flush=True)
        file = client.files.create(file=("paper.pdf", pdf), purpose="assistants").id
        for strategy in _STRATEGIES:
            store = client.vector_stores.create().id
            how = {"chunking_strategy": {"type": strategy}}
            client.vector_stores.files.create(store, file_id=file, extra_body=how)
            if client.vector_stores.files.poll(file, vector_store_id=store).status != "completed":
                print(f"{strategy}: not available")
                continue
            tools = [{"type": "file_search", "vector_store_ids": [store]}]
            chosen = asked if strategy == _STRATEGIES[0] else asked[:2]
            results = [_first_token(client, "local", each.text, tools=tools) for each in chosen]
            right = [sum(start <= each.spans[0][0] for start in starts) for each in chosen]
            cited = [[citation["page"] for citation in each[1]] for each in results]
            seconds = median(each[0] for each in results)
            print(
                f"{strategy}, {median(each[2] for each in results):.0f} tokens: {seconds:.1f} s,"
                f" {whole / seconds:.1f} times sooner; of {len(chosen)} answers, the page is cited for"
                f" {sum(map(list.__contains__, cited, right))}, and first for"
                f" {sum(pages[:1] == [page] for pages, page in zip(cited, right, strict=True))}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("uploads", "first-token"))
    parser.add_argument("folder", type=Path, help="holds retrieval/ and samples/")
    parser.add_argument("--questions", type=int, default=10)
    options = parser.parse_args()
    if options.part == "uploads":
        uploads(options.folder)
    else:
        first_tokens(options.folder, options.questions)
