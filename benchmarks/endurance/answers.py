"""Answers that prove whose they are.

A question names an order. An answer names every order in its request, and has a serial number of its own.
Tenants ask the same questions, so a serial that two of them see has crossed between them.
"""

import hashlib
import re
from collections.abc import Iterable

_ORDER = re.compile(r"order (\d+)")
_SERIAL = re.compile(r"Reply (\d+) ")


def orders_in(text: str) -> set[int]:
    return {int(number) for number in _ORDER.findall(text)}


def answer(orders: Iterable[int], serial: int, size: int = 2000) -> str:
    opening = f"Reply {serial} is about {' and '.join(map(str, sorted(orders)))}. "
    return opening + hashlib.shake_128(opening.encode()).hexdigest(size // 2) + " Done."


def serial_of(text: str) -> int | None:
    return int(found[1]) if (found := _SERIAL.match(text)) else None


def vector(text: str) -> list[float]:
    """The same for all texts about the same orders, and exact in 32 bits."""
    return [(byte - 128) / 128 for byte in hashlib.sha256(repr(sorted(orders_in(text))).encode()).digest()]
