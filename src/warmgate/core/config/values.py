"""The kinds of value that a configuration holds. Each parser takes text and raises ValueError."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from warmgate.core.addresses import Address, parse_address
from warmgate.core.machine_memory import available_memory
from warmgate.core.units import KB, MB, format_size, parse_duration, parse_size

MAX_NAME = 256
_LEAST_MEMORY = 16 * KB
_DECIMAL = re.compile(r"[0-9]*\.?[0-9]+")
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_VISIBLE_ASCII = re.compile(r"[!-~]+")


def _positive_duration(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("must be above zero")
    return seconds


def _positive_size(text: str) -> int:
    if (size := parse_size(text)) <= 0:
        raise ValueError("must be above zero")
    return size


def _memory(text: str) -> int:
    if text.endswith("%"):
        size = int(available_memory() * _number(text[:-1], 0, 90) / 100)
    else:
        size = parse_size(text)
    if size < _LEAST_MEMORY:
        raise ValueError(f"must be at least {format_size(_LEAST_MEMORY)}")
    return size


def _disk(text: str) -> int:
    if (size := parse_size(text)) < MB:
        raise ValueError("must be at least 1 MB")
    return size


def _number(text: str, least: float, most: float) -> float:
    if not (_DECIMAL.fullmatch(text.strip()) and least <= float(text) <= most):
        raise ValueError(f"{text[:40]!r} is not a number from {least:g} to {most:g}")
    return float(text)


def _share(text: str) -> float:
    return _number(text[:-1], 0, 50) / 100 if text.endswith("%") else _number(text, 0, 0.5)


def _portion(text: str) -> float:
    return _number(text[:-1], 0, 100) / 100 if text.endswith("%") else _number(text, 0, 1)


def _url_path(text: str) -> str:
    if not (text.startswith("/") and _VISIBLE_ASCII.fullmatch(text)):
        raise ValueError("is not a path such as /health")
    return text


def _count(text: str) -> int:
    digits = text.replace("_", "")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 16 and int(digits) > 0):
        raise ValueError(f"{text[:40]!r} is not a whole number above zero")
    return int(digits)


def count_up_to(text: str, most: int, allows_zero: bool = False) -> int:
    if (count := 0 if allows_zero and text == "0" else _count(text)) > most:
        raise ValueError(f"must be at most {most:,}")
    return count


def _switch(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "1"):
        return True
    if text.lower() in ("false", "no", "off", "0"):
        return False
    raise ValueError(f"{text[:40]!r} is neither true nor false")


def _name(text: str) -> str:
    if not text or len(text) > MAX_NAME or not text.isprintable():
        raise ValueError(f"a name is 1 to {MAX_NAME} printable characters")
    return text


def parse_secret(text: str) -> str:
    if not text:
        raise ValueError("is empty")
    if not _VISIBLE_ASCII.fullmatch(text):
        raise ValueError("holds a space or a character that cannot be sent in a header")
    return text


def _header_name(text: str) -> str:
    if not _TOKEN.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a header name")
    return text.lower()


def _header_value(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("holds a character that cannot be sent in a header")
    return text


def parse_url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or not _VISIBLE_ASCII.fullmatch(text):
        raise ValueError("is not a URL such as http://127.0.0.1:8000/v1")
    if parts.username is not None:
        raise ValueError("holds a user name; put credentials in `api_key` or `headers`")
    if parts.port == 0:  # reading the port also checks it
        raise ValueError("has port 0")
    parts.hostname.encode("idna")  # raises for an empty or overlong label, as connecting would
    return text


def _path(text: str) -> Path:
    if not text:
        raise ValueError("is empty")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError("starts with the home folder of an unknown user") from None


Seconds = Annotated[float, _positive_duration]
Window = Annotated[float, parse_duration]  # 0 turns it off
Memory = Annotated[int, _memory]
Disk = Annotated[int, _disk]
Share = Annotated[float, _share]
Portion = Annotated[float, _portion]
Weight = Annotated[float, partial(_number, least=0, most=1_000_000)]
Price = Annotated[float, partial(_number, least=0, most=1_000_000)]
UrlPath = Annotated[str, _url_path]
Growth = Annotated[float, partial(_number, least=1.01, most=2)]
Factor = Annotated[float, partial(_number, least=1, most=4)]
Size = Annotated[int, _positive_size]
Count = Annotated[int, _count]
Switch = Annotated[bool, _switch]
Name = Annotated[str, _name]
Secret = Annotated[str, parse_secret]
HeaderName = Annotated[str, _header_name]
HeaderValue = Annotated[str, _header_value]
Url = Annotated[str, parse_url]
Location = Annotated[Path, _path]
Listen = Annotated[Address, parse_address]
