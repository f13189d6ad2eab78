"""Durations and sizes as people write them."""

import re
from types import MappingProxyType

KB = 1024
MB = 1024 * KB
GB = 1024 * MB
DAY = 86400.0
# Counted in UTF-8, this makes a token of four English letters, or of one and a third Chinese characters.
BYTES_PER_TOKEN = 4

_QUANTITY = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?([a-z]*)", re.ASCII)
_SECONDS = MappingProxyType({"ms": 0.001, "": 1.0, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": DAY})
_BYTES = MappingProxyType(
    {"": 1, "b": 1}
    | {
        prefix + suffix: size
        for prefix, size in (("k", KB), ("m", MB), ("g", GB), ("t", 1024 * GB))
        for suffix in ("", "b", "i", "ib")
    }
)


def parse_duration(text: str) -> float:
    match = _QUANTITY.fullmatch(text.strip().lower())
    if match is None or match[2] not in _SECONDS:
        raise ValueError(f"{text[:40]!r} is not a duration such as 500ms, 30s, 10m, 1h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def parse_size(text: str) -> int:
    match = _QUANTITY.fullmatch(text.strip().lower())
    if match is None or match[2] not in _BYTES:
        raise ValueError(f"{text[:40]!r} is not a size such as 512KB, 256MB or 2GB")
    return int(float(match[1]) * _BYTES[match[2]])


def format_duration(seconds: float) -> str:
    for unit, length in (("d", DAY), ("h", 3600), ("min", 60)):
        if seconds >= length and seconds % length == 0:
            return f"{seconds / length:g} {unit}"
    return f"{seconds:g} s"


def format_size(size: int) -> str:
    for unit, length in (("GB", GB), ("MB", MB), ("KB", KB)):
        if size >= length:
            return f"{round(size / length, 1):g} {unit}"
    return f"{size} B"
