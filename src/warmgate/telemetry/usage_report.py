"""A question about usage, and its answer."""

import asyncio
from collections.abc import Sequence
from datetime import date
from typing import Any, get_args

from msgspec import Struct, structs

from warmgate.stores.usage import Dimension, Selection, Sums, Totals, UsageStorage

MAX_ROWS = 50_000
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)


class UsageQuery(Struct, forbid_unknown_fields=True):
    by: str = "day,tenant,model"
    since: date = date.min
    until: date = date.max
    tenant: str | None = None
    key: str | None = None
    model: str | None = None

    def dimensions(self) -> list[Dimension]:
        """Raises ValueError."""
        known = {str(each): each for each in DIMENSIONS}
        words = dict.fromkeys(self.by.lower().replace(",", " ").split())
        if not words or not words.keys() <= known.keys():
            raise ValueError(f"`by` takes one or more of {', '.join(DIMENSIONS)}")
        return [known[word] for word in words]


async def usage_report(storage: UsageStorage, query: UsageQuery) -> dict[str, Any]:
    """Raises ValueError or UsageError."""
    by = query.dimensions()
    if query.since > query.until:
        raise ValueError("`since` is after `until`")
    names = {name: pattern for name in DIMENSIONS[1:] if (pattern := getattr(query, name)) is not None}
    rows = await storage.sums(Selection(by, query.since, query.until, names, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise ValueError(f"the report has over {MAX_ROWS:,} rows; ask for fewer days, or group by less")
    return await asyncio.to_thread(_laid_out, by, rows)


def _laid_out(by: Sequence[Dimension], rows: Sums) -> dict[str, Any]:
    total = Totals()
    for _, totals in rows:
        total.add(totals)
    return {
        "by": by,
        "rows": [dict(zip(by, group, strict=True)) | _rounded(totals) for group, totals in rows],
        "total": _rounded(total),
    }


def _rounded(totals: Totals) -> dict[str, Any]:
    return {name: round(amount, 9) for name, amount in structs.asdict(totals).items()}
