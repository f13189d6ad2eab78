"""A Lua script that Valkey runs as one step."""

import hashlib


class Script:
    __slots__ = ("digest", "source")

    def __init__(self, source: str, *, is_vital: bool = False) -> None:
        """A vital one may write to a Valkey that is full, so what it writes must be small and bounded."""
        self.source = (b"#!lua flags=allow-oom\n" if is_vital else b"") + source.encode()
        self.digest = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()
