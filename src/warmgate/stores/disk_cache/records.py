"""What goes into the disk cache and what comes out."""

from typing import Literal, NamedTuple

from msgspec import Struct

from warmgate.core.labels import Label

State = Literal["starting", "ok", "failed", "closed"]

# A key, when it was last used (wall seconds), and its frequency.
Use = tuple[bytes, float, int]


class Record(NamedTuple):
    key: bytes
    value: bytes
    expires_at: float
    cost: float
    label: Label
    frequency: int = 0
    pinned: bool = False


class Queued(Struct, frozen=True, gc=False):
    """A record that waits to be written. Tens of thousands may, so the collector must not see them."""

    key: bytes
    value: bytes
    expires_at: float
    cost: float
    tenant: str
    model: str
    chain: bytes
    frequency: int
    pinned: bool

    def record(self) -> Record:
        label = Label(self.tenant, self.model, self.chain)
        return Record(self.key, self.value, self.expires_at, self.cost, label, self.frequency, self.pinned)


class Listed(NamedTuple):
    """A record with its value's length in place of the value."""

    key: bytes
    size: int
    expires_at: float
    cost: float
    label: Label
    frequency: int
    pinned: bool


class Cursor(NamedTuple):
    heat: int
    row_id: int


class Page(NamedTuple):
    """Only `cursor` being None marks the end: a page on the way may hold no live record."""

    records: list[Record]
    cursor: Cursor | None


class DiskStats(NamedTuple):
    state: State
    reason: str
    entries: int
    bytes: int
    budget: int
    dropped_writes: int
    damaged_reads: int
