"""Timed requests. None of the public traces names its callers, so each of those is one caller."""

from collections.abc import Iterable
from itertools import islice
from random import Random
from typing import NamedTuple

from benchmarks.eviction.traces import binary_keys, llm_requests
from benchmarks.eviction.workloads import zipf


class Request(NamedTuple):
    time: float
    caller: str
    key: bytes


def one_a_second(keys: Iterable[int]) -> list[Request]:
    return [Request(second, "", b"%d" % key) for second, key in enumerate(islice(keys, 8 * 3600))]


def web12() -> list[Request]:
    """Real keys; synthetic arrivals, one a second for eight hours."""
    return one_a_second(binary_keys("web12.trace.xz", ">I"))


def mooncake() -> list[Request]:
    """Real keys and arrivals, for one hour. A key is a whole prompt."""
    rows = llm_requests("mooncake_conversation.jsonl.gz")
    return [Request(row["timestamp"] / 1000, "", b"%d" % row["hash_ids"][-1]) for row in rows]


def sessions() -> list[Request]:
    """All synthetic: callers follow one of 300 scripts for up to five steps. The favourites change hourly."""
    random, requests = Random(0), []
    for caller, rank in enumerate(zipf(random, 300, 8 * 1200)):
        start = caller * 3.0
        script = (rank - int(start // 3600) * 3) % 300
        for step in range(random.randint(1, 5)):
            requests.append(Request(start + 20 * step, str(caller), b"%d/%d" % (script, step)))
    return sorted(requests)
