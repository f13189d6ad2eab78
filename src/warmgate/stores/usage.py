"""Daily totals by tenant, key and model, and what any storage of them must do."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

OTHER = "(other)"
# A caller can make up model names, and an issuer can make up tenants.
MAX_ROWS_A_TENANT_DAY = 1000
MAX_ROWS_A_DAY = 20_000

Dimension = Literal["day", "tenant", "key", "model"]
Group = tuple[str, str, str, str]  # in the order of Dimension
RowCount = tuple[str, str, int]  # how many rows a day has for a tenant


class UsageError(Exception):
    """The totals cannot be read or written just now."""


class Totals(Struct, gc=False):
    requests: int = 0
    hits: int = 0
    failed: int = 0
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    saved_tokens: int = 0
    saved_cost: float = 0.0
    saved_seconds: float = 0.0
    estimated: int = 0  # calls whose tokens were not reported
    unpriced: int = 0  # calls that are not in `cost`

    def add(self, other: "Totals") -> None:
        for name in COLUMNS:
            setattr(self, name, getattr(self, name) + getattr(other, name))


COLUMNS = Totals.__struct_fields__
Sums = list[tuple[Sequence[str], Totals]]


class Batch(NamedTuple):
    number: int  # counts up from 1
    totals: Mapping[Group, Totals]
    expired: date  # this day and those before it are deleted


class Selection(NamedTuple):
    by: Sequence[Dimension]
    since: date
    until: date
    names: Mapping[Dimension, str]  # `*` stands for any text
    limit: int


class UsageStorage(Protocol):
    """Methods raise UsageError."""

    async def add(self, batch: Batch) -> None:
        """All of it, or none. After an error the same batch is offered again, and counts once."""

    async def sums(self, selection: Selection) -> Sums:
        """In the order of their names' code points."""

    async def close(self) -> None: ...


def merged(rows: Iterable[tuple[Group, Totals]]) -> dict[Group, Totals]:
    sums: dict[Group, Totals] = {}
    for group, totals in rows:
        sums.setdefault(group, Totals()).add(totals)
    return sums


def fitted(
    totals: Mapping[Group, Totals], new: Collection[Group], stored_rows: Iterable[RowCount]
) -> dict[Group, Totals]:
    """Counts the `new` groups that have no room under OTHER."""
    room = _Room(stored_rows)
    return merged((room.take(group) if group in new else group, each) for group, each in totals.items())


class _Room:
    def __init__(self, stored_rows: Iterable[RowCount]) -> None:
        self._by_day: Counter[str] = Counter()
        self._by_tenant: Counter[tuple[str, str]] = Counter()
        for day, tenant, count in stored_rows:
            self._by_day[day] += count
            self._by_tenant[day, tenant] += count

    def take(self, group: Group) -> Group:
        day, tenant, _, _ = group
        if self._by_day[day] >= MAX_ROWS_A_DAY:
            return day, tenant if self._by_tenant[day, tenant] else OTHER, OTHER, OTHER
        if self._by_tenant[day, tenant] >= MAX_ROWS_A_TENANT_DAY:
            return day, tenant, OTHER, OTHER
        self._by_day[day] += 1
        self._by_tenant[day, tenant] += 1
        return group
