"""Readers for the public traces. docs/eviction.md credits them."""

import csv
import gzip
import json
import lzma
import os
import struct
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

PROJECT_ROOT = Path(__file__).resolve().parents[2]


def trace_folder() -> Path:
    return Path(os.environ.get("WARMGATE_TEST_DATA", PROJECT_ROOT.parent / "shared" / "data")) / "traces"


def read_bytes(name: str) -> bytes:
    path = trace_folder() / name
    if not path.is_file():
        raise SystemExit(f"{path} is missing; set WARMGATE_TEST_DATA to the folder that holds traces/")
    decompress = lzma.decompress if name.endswith(".xz") else gzip.decompress
    return decompress(path.read_bytes())


def binary_keys(name: str, layout: str) -> Iterator[int]:
    return (key for (key,) in struct.iter_unpack(layout, read_bytes(name)))


def text_keys(name: str) -> Iterator[int]:
    rows = (line.split() for line in read_bytes(name).splitlines())
    return (int(row[0]) for row in rows if row and row[0] != b"*")


def llm_requests(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in read_bytes(name).splitlines()]


def block_keys(name: str) -> Iterator[int]:
    return (block for request in llm_requests(name) for block in request["hash_ids"])


def azure_token_counts() -> list[tuple[int, int]]:
    """Prompt and reply tokens of every request in the two Azure traces."""
    return [
        (int(row["ContextTokens"]), int(row["GeneratedTokens"]))
        for name in ("azure_llm_2023_conv.csv.gz", "azure_llm_2023_code.csv.gz")
        for row in csv.DictReader(read_bytes(name).decode().splitlines())
    ]


def renumber(keys: Iterable[int]) -> "array[int]":
    """Number the keys from 0 in order of first appearance, so that a list can stand in for a dict."""
    numbers: dict[int, int] = {}
    return array("I", (numbers.setdefault(key, len(numbers)) for key in keys))
