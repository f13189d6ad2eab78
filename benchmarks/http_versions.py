"""The gateway's CPU for a cache hit in each version of HTTP, and what compression adds to a large one.

python -m benchmarks.http_versions [--seconds 1] [--rounds 3]
"""

import argparse
import http.client
import json
import random
import ssl
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import trustme
import yaml

from tests.support.multiplexing import Http2Caller, Http3Caller
from tests.support.samples import CHAT, ask, completion
from tests.support.upstream import Upstream

from .overhead import proctree
from .overhead.machine import describe, two_cores
from .overhead.processes import Child, free_port, python_module, run_and_exit, spawned

Call = Callable[[dict[str, object]], tuple[str, int]]  # gives the Cache-Status and the body's size
_START_SECONDS = 30


def answer(size: int) -> object:
    """Digits, as in a reply of embeddings, which is the usual large one and compresses less than prose."""
    numbers = random.Random(0)
    return completion(",".join(f"{numbers.gauss(0, 0.03):.9f}" for _ in range(size // 10))[:size])


def over_http1(
    connection: http.client.HTTPSConnection, coding: str, body: dict[str, object]
) -> tuple[str, int]:
    connection.request("POST", CHAT, json.dumps(body).encode(), {"accept-encoding": coding})
    reply = connection.getresponse()
    return reply.headers["cache-status"], len(reply.read())


def multiplexed(caller: Http2Caller | Http3Caller, body: dict[str, object]) -> tuple[str, int]:
    reply = caller.post(body)
    return reply.cache, len(reply.body)


def start_gateway(folder: Path, upstream: Upstream, port: int, versions: bool, cleanup: ExitStack) -> Child:
    settings = {
        "listen": f"127.0.0.1:{port}",
        "data_dir": str(folder / str(port)),
        "tls": {"cert_file": str(folder / "tls.pem")},
        "http": {"http2": versions, "http3": versions, "compress": "always"},
        "upstreams": {"main": {"url": upstream.url}},
        "models": {"m": {"targets": [{"upstream": "main"}]}},
    }
    (folder / f"{port}.yaml").write_text(yaml.safe_dump(settings))
    command = python_module("warmgate", "serve", "--config", f"{port}.yaml")
    child = cleanup.enter_context(spawned(command, two_cores()[0], folder, f"{port}.log"))
    give_up = time.monotonic() + _START_SECONDS
    while "ready at" not in child.log.read_text():
        if time.monotonic() > give_up or child.process.poll() is not None:
            raise SystemExit(f"The gateway did not start: {child.last_words()}")
        time.sleep(0.05)
    return child


def microseconds_a_hit(child: Child, call: Call, size: int, seconds: float) -> tuple[float, int]:
    body = ask(str(size))
    call(body)
    before, until, count, sent = proctree.cpu_seconds(child.process.pid), time.monotonic() + seconds, 0, 0
    while time.monotonic() < until:
        status, sent = call(body)
        if "; hit" not in status:
            raise SystemExit(f"Expected a hit, and got {status}")
        count += 1
    return (proctree.cpu_seconds(child.process.pid) - before) / count * 1e6, sent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with ExitStack() as cleanup:
        folder, authority = Path(cleanup.enter_context(tempfile.TemporaryDirectory())), trustme.CA()
        authority.issue_cert("127.0.0.1", "localhost").private_key_and_cert_chain_pem.write_to_path(
            folder / "tls.pem"
        )
        authority.cert_pem.write_to_path(ca_file := folder / "ca.pem")
        upstream = cleanup.enter_context(closing(Upstream()))
        upstream.script = lambda turn: turn.reply(answer(int(turn.json["messages"][0]["content"])))
        plain = start_gateway(folder, upstream, plain_port := free_port(), False, cleanup)
        full = start_gateway(folder, upstream, port := free_port(), True, cleanup)
        context = ssl.create_default_context(cafile=ca_file)

        def http1(port: int, coding: str = "identity") -> Callable[[ExitStack], Call]:
            connect = partial(http.client.HTTPSConnection, "127.0.0.1", port, context=context)
            return lambda stack: partial(over_http1, stack.enter_context(closing(connect())), coding)

        def later(kind: type[Http2Caller | Http3Caller]) -> Callable[[ExitStack], Call]:
            return lambda stack: partial(multiplexed, stack.enter_context(closing(kind(port, ca_file))))

        ways = {
            "HTTP/1.1": (plain, http1(plain_port)),
            "HTTP/1.1, with the others on": (full, http1(port)),
            "HTTP/2": (full, later(Http2Caller)),
            "HTTP/3": (full, later(Http3Caller)),
            "HTTP/1.1, zstd": (plain, http1(plain_port, "zstd")),
            "HTTP/1.1, gzip": (plain, http1(plain_port, "gzip")),
        }
        runs: dict[tuple[int, str], list[tuple[float, int]]] = {}
        for _ in range(options.rounds):
            for size in (800, 100_000):
                for name, (child, connect) in ways.items():
                    with ExitStack() as stack:
                        run = microseconds_a_hit(child, connect(stack), size, options.seconds)
                    runs.setdefault((size, name), []).append(run)
    print(describe())
    for (size, name), each in runs.items():
        costs = [cost for cost, _ in each]
        spread = f"({min(costs):.0f} to {max(costs):.0f})"
        print(f"{size:>7} B  {name:30}{statistics.median(costs):7.0f} µs {spread:18}{each[0][1]:7} B sent")
    return 0


if __name__ == "__main__":
    run_and_exit(main)
