"""Ids in the style of OpenAI's. Ours have `wg` and 26 hex digits after the prefix, and sort by age."""

import re
import secrets

FILE, STORE, BATCH = "file-wg", "vs_wg", "vsfb_wg"
_OWN = re.compile(r"(?:file-|vs_|vsfb_)wg[0-9a-f]{26}")
_TIME_DIGITS = 14


def is_own_id(name: str) -> bool:
    return _OWN.fullmatch(name) is not None


class Ids:
    """Each is later than all that it has made or seen, even if the clock is set back."""

    def __init__(self) -> None:
        self._latest = 0

    def new(self, prefix: str, now: float) -> str:
        self._latest = max(self._latest + 1, int(now * 1e6))
        return f"{prefix}{self._latest:0{_TIME_DIGITS}x}{secrets.token_hex(6)}"

    def saw(self, name: str) -> None:
        self._latest = max(self._latest, _time_of(name))

    def is_newest(self, name: str) -> bool:
        return _time_of(name) > self._latest


def _time_of(name: str) -> int:
    return int(name[-26:][:_TIME_DIGITS], 16)
