"""How cache entries are described and selected, in memory and on disk alike."""

from fnmatch import fnmatchcase
from typing import NamedTuple

LINK_BYTES = 8
MAX_LINKS = 32


class Label(NamedTuple):
    """Where an entry belongs. `chain` holds one digest of LINK_BYTES per message, MAX_LINKS at most."""

    tenant: str = ""
    model: str = ""
    chain: bytes = b""


class Selector(NamedTuple):
    """The entries that match every part given. In `tenant` and `model`, `*` stands for any text."""

    tenant: str | None = None
    model: str | None = None
    prefix: bytes = b""
    key: bytes | None = None

    def matches(self, key: bytes, label: Label) -> bool:
        return (
            self.key in (None, key)
            and name_matches(self.tenant, label.tenant)
            and name_matches(self.model, label.model)
            and label.chain.startswith(self.prefix)
        )


def name_matches(pattern: str | None, name: str) -> bool:
    if pattern is None or pattern == name:
        return True
    # Model names hold brackets, as in `claude-opus[1m]`, so only `*` is special.
    return "*" in pattern and fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))
