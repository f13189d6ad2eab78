"""Daily totals by tenant, key and model, in SQLite. Every method blocks, and may raise sqlite3.Error."""

import sqlite3
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from warmgate.stores.versioned import open_database

FILE_NAME = "usage.sqlite"
FORMAT_VERSION = 1
OTHER = "(other)"
# A caller can make up model names, and an issuer can make up tenants.
MAX_ROWS_A_TENANT_DAY = 1000
MAX_ROWS_A_DAY = 20_000

Dimension = Literal["day", "tenant", "key", "model"]
Group = tuple[str, str, str, str]  # in the order of Dimension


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


COLUMNS = Totals.__struct_fields__
_IS_GROUP = "day = ? AND tenant = ? AND key = ? AND model = ?"
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS usage (
    day TEXT, tenant TEXT, key TEXT, model TEXT, {", ".join(f"{name} NOT NULL" for name in COLUMNS)},
    PRIMARY KEY (day, tenant, key, model)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ADD = f"UPDATE usage SET {', '.join(f'{name} = {name} + ?' for name in COLUMNS)} WHERE {_IS_GROUP}"
_INSERT = f"INSERT INTO usage VALUES (?, ?, ?, ?{', ?' * len(COLUMNS)})"


class UsageStore:
    def __init__(self, path: Path) -> None:
        self._database = open_database(path, FORMAT_VERSION, _SCHEMA)

    def add(self, totals: Mapping[Group, Totals], today: date, kept_days: int) -> None:
        """All of them, or none."""
        rows_by_day: dict[str, int] = {}
        with self._database as database:
            for group, each in totals.items():
                if group[0] not in rows_by_day:
                    rows_by_day[group[0]] = self._count("day = ?", group[:1])
                rows_by_day[group[0]] += self._add(group, structs.astuple(each), rows_by_day[group[0]])
            database.execute("DELETE FROM usage WHERE day <= ?", (str(today - timedelta(kept_days)),))

    def sums(
        self,
        by: Sequence[Dimension],
        days: tuple[date, date],
        names: Mapping[Dimension, str],
        limit: int,
    ) -> list[tuple[Sequence[str], Totals]]:
        """In `names`, `*` stands for any text."""
        conditions = ["day BETWEEN ? AND ?", *(f"{name} GLOB ?" for name in names)]
        patterns = [each.replace("[", "[[]").replace("?", "[?]") for each in names.values()]
        columns = ", ".join([*by, *(f"coalesce(sum({name}), 0)" for name in COLUMNS)])
        grouping = f"GROUP BY {', '.join(by)} ORDER BY {', '.join(by)}" if by else ""
        query = f"SELECT {columns} FROM usage WHERE {' AND '.join(conditions)} {grouping} LIMIT ?"
        rows = self._database.execute(query, (*map(str, days), *patterns, limit))
        return [(row[: len(by)], Totals(*row[len(by) :])) for row in rows]

    def close(self) -> None:
        self._database.close()

    def _add(self, group: Group, amounts: tuple[float, ...], rows_that_day: int) -> bool:
        """True if it took a new row."""
        day, tenant, _, _ = group
        if self._database.execute(_ADD, (*amounts, *group)).rowcount:
            return False
        if rows_that_day >= MAX_ROWS_A_DAY:
            group = day, tenant if self._count("day = ? AND tenant = ?", group[:2]) else OTHER, OTHER, OTHER
        elif self._count("day = ? AND tenant = ?", group[:2]) >= MAX_ROWS_A_TENANT_DAY:
            group = day, tenant, OTHER, OTHER
        if self._database.execute(_ADD, (*amounts, *group)).rowcount:
            return False
        self._database.execute(_INSERT, (*group, *amounts))
        return True

    def _count(self, condition: str, values: Sequence[str]) -> int:
        cursor: sqlite3.Cursor = self._database.execute(
            f"SELECT count(*) FROM usage WHERE {condition}", values
        )
        return int(cursor.fetchone()[0])
