"""A Lua script that Valkey runs as one step."""

import hashlib


class Script:
    __slots__ = ("digest", "source")

    def __init__(self, source: str) -> None:
        self.source = source.lstrip().encode()  # a line of flags must come first
        self.digest = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()
