"""The prefix trie beside a double-array trie and a succinct one, on the same conversations."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from itertools import islice
from typing import Any

from benchmarks.engine import workloads
from benchmarks.engine.measuring import in_fresh_process, microseconds_each, resident_bytes, table
from warmgate.cache import Label, Selector
from warmgate.cache.engine.arena import Arena
from warmgate.cache.engine.entries import TRIE_OFFSET, Entries
from warmgate.cache.engine.prefix_trie import PrefixTrie
from warmgate.cache.engine.row_pool import RowPool
from warmgate.cache.engine.selection import Scan
from warmgate.cache.engine.size_classes import SizeClasses

_ENTRIES = 200_000


def _path(label: Label) -> bytes:
    return f"{label.tenant}/{label.model}/".encode() + label.chain


class Ours:
    def __init__(self, labels: list[Label]) -> None:
        self._labels = labels
        self._entries = Entries(Arena(4096, SizeClasses(4096, 2)), _ENTRIES, 1)

    def build(self) -> None:
        self._trie = PrefixTrie(self._entries, RowPool(4 * _ENTRIES, 4096), 2 * _ENTRIES + 1, 1 << 20)
        for slot, label in enumerate(self._labels, 1):
            self._trie.insert(slot, label, 1024)

    def kept_bytes(self, growth: int) -> int:
        return growth - _ENTRIES * TRIE_OFFSET  # the rest of each entry's row is not the trie's

    def under(self, label: Label) -> list[Any]:
        return Scan(self._trie, Selector(*label)).advance(self._trie, _ENTRIES)

    def remover(self) -> Callable[[int], None] | None:
        return lambda index: self._trie.remove(index + 1, 1024)


class DoubleArray:
    def __init__(self, labels: list[Label]) -> None:
        import pycedar

        self._paths, self._trie = list(map(_path, labels)), pycedar.dict(type=bytes)

    def build(self) -> None:
        for index, path in enumerate(self._paths):
            self._trie[path] = index

    def kept_bytes(self, growth: int) -> int:
        return growth

    def under(self, label: Label) -> list[Any]:
        return list(self._trie.find_values(_path(label)))

    def remover(self) -> Callable[[int], None] | None:
        return lambda index: self._trie.__delitem__(self._paths[index])


class Succinct:
    def __init__(self, labels: list[Label]) -> None:
        import marisa_trie

        self._paths, self._make = list(map(_path, labels)), marisa_trie.BinaryTrie

    def build(self) -> None:
        self._trie = self._make(self._paths)

    def kept_bytes(self, _growth: int) -> int:
        return len(self._trie.tobytes())  # the process's growth would count the builder's scratch space

    def under(self, label: Label) -> list[Any]:
        return list(self._trie.keys(_path(label)))

    def remover(self) -> Callable[[int], None] | None:
        return None


SUBJECTS = [
    ("Warmgate", "warmgate", Ours),
    ("pycedar (double array)", "pycedar", DoubleArray),
    ("marisa-trie (succinct)", "marisa_trie", Succinct),
]


def measure(subject: type[Ours | DoubleArray | Succinct]) -> list[str]:
    labels = list(islice(workloads.conversations(), _ENTRIES))
    trie = subject(labels)
    idle, began = resident_bytes(), time.perf_counter()
    trie.build()
    build_us = (time.perf_counter() - began) / _ENTRIES * 1e6
    size = trie.kept_bytes(resident_bytes() - idle) / _ENTRIES
    prompts = list({label._replace(chain=label.chain[:8]) for label in labels})
    if sum(len(trie.under(prompt)) for prompt in prompts) != _ENTRIES:
        raise SystemExit(f"{subject.__name__} lost entries")
    list_us = microseconds_each(trie.under, prompts) * len(prompts) / _ENTRIES
    remove = trie.remover()
    removal = f"{microseconds_each(remove, range(_ENTRIES)):.1f} us" if remove else "only by rebuilding"
    return [f"{size:.0f} B", f"{build_us:.1f} us", f"{list_us:.2f} us", removal]


def report() -> str:
    rows = [
        [name, *in_fresh_process(measure, kind)] for name, package, kind in SUBJECTS if find_spec(package)
    ]
    caption = f"Per entry, for {_ENTRIES:,} turns of chats that are one to six turns long:"
    return table(caption, ["Trie", "Memory", "Insert", "List by prefix", "Remove"], rows)
