"""Daily totals in PostgreSQL, to which every node adds.

A batch is one statement, so a node that freezes holds no lock. The statement also notes the batch's number,
so a repeat adds nothing. Room for new rows is counted beforehand, and batches at one moment can pass a cap
together.
"""

import asyncio
import re
from collections.abc import Mapping
from datetime import date

from warmgate.stores.postgres.database import Connection, Database
from warmgate.stores.postgres.errors import PostgresError
from warmgate.stores.usage import COLUMNS, Batch, Group, Selection, Sums, Totals, UsageError, fitted, merged

PART = "usage"
STEPS = (
    """
    CREATE TABLE usage_totals (
        day text COLLATE "C", tenant text COLLATE "C", key text COLLATE "C", model text COLLATE "C",
        origin text NOT NULL DEFAULT '',  -- or the file that the row was moved from
        requests numeric NOT NULL, hits numeric NOT NULL, failed numeric NOT NULL,
        input_tokens numeric NOT NULL, cached_input_tokens numeric NOT NULL, output_tokens numeric NOT NULL,
        cost float8 NOT NULL, saved_tokens numeric NOT NULL, saved_cost float8 NOT NULL,
        saved_seconds float8 NOT NULL, estimated numeric NOT NULL, unpriced numeric NOT NULL,
        PRIMARY KEY (day, tenant, key, model, origin)) WITH (fillfactor = 70);
    CREATE TABLE usage_writers (node text PRIMARY KEY, batch bigint NOT NULL, seen timestamptz NOT NULL);
    CREATE TABLE usage_moved (day text COLLATE "C", digest bytea, PRIMARY KEY (day, digest));
    """,
)

# Three names of four-byte characters must fit in an index entry.
MAX_NAME = 200
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_REPORT_SECONDS = 60.0
_KINDS = [type(getattr(Totals(), name)) for name in COLUMNS]
_TYPES = ["text"] * 4 + ["float8" if kind is float else "numeric" for kind in _KINDS]

# The rows come as the arrays that `as_arrays` makes, from $3 on.
FIELDS = f"day, tenant, key, model, {', '.join(COLUMNS)}"
ROWS = f"unnest({', '.join(f'${n}::{kind}[]' for n, kind in enumerate(_TYPES, 3))}) AS given ({FIELDS})"

_NEW = """
SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS g (day, tenant, key, model)
WHERE NOT EXISTS (
    SELECT FROM usage_totals u WHERE (u.day, u.tenant, u.key, u.model) = (g.day, g.tenant, g.key, g.model))
"""
_COUNT = "SELECT day, tenant, count(*) FROM usage_totals WHERE day = ANY($1::text[]) GROUP BY day, tenant"
# Every node takes its rows in one order, so none waits for another in a circle.
_ADD = f"""
WITH claimed AS (
    INSERT INTO usage_writers AS w VALUES ($1, $2, now())
    ON CONFLICT (node) DO UPDATE SET batch = $2, seen = now() WHERE w.batch < $2 RETURNING 1)
INSERT INTO usage_totals AS u ({FIELDS})
SELECT * FROM {ROWS} WHERE EXISTS (SELECT FROM claimed) ORDER BY day, tenant, key, model
ON CONFLICT (day, tenant, key, model, origin)
DO UPDATE SET {", ".join(f"{name} = u.{name} + excluded.{name}" for name in COLUMNS)}
"""
_EXPIRE = """
WITH totals AS (DELETE FROM usage_totals WHERE day <= $1), moved AS (DELETE FROM usage_moved WHERE day <= $1)
DELETE FROM usage_writers WHERE seen < now() - interval '30 days'
"""


class SharedUsage:
    """A UsageStorage."""

    def __init__(self, database: Database, node: str) -> None:
        self._database, self._node = database, node
        self._expired: date | None = None

    async def add(self, batch: Batch) -> None:
        totals = await asyncio.to_thread(storable_rows, batch.totals, str(batch.expired))
        try:
            async with self._database.connection() as connection:
                if batch.expired != self._expired:
                    await connection.execute(_EXPIRE, str(batch.expired))
                    self._expired = batch.expired
                if totals:
                    arrays = await asyncio.to_thread(as_arrays, await _fitted(connection, totals))
                    await connection.execute(_ADD, self._node, batch.number, *arrays)
        except PostgresError as error:
            raise UsageError(str(error)) from None

    async def sums(self, selection: Selection) -> Sums:
        by, since, until, names, limit = selection
        matches = "".join(f" AND {name} LIKE ${number}" for number, name in enumerate(names, 4))
        groups, amounts = ", ".join(by), ", ".join(f"sum({name})" for name in COLUMNS)
        query = (
            f"SELECT {groups}, {amounts} FROM usage_totals WHERE day BETWEEN $1 AND $2{matches}"
            f" GROUP BY {groups} ORDER BY {groups} LIMIT $3"
        )
        try:
            async with self._database.connection(_REPORT_SECONDS) as connection:
                rows = await connection.fetch(
                    query, str(since), str(until), limit, *map(_like, names.values())
                )
        except PostgresError as error:
            raise UsageError(str(error)) from None
        return await asyncio.to_thread(lambda: [(row[: len(by)], _totals(row[len(by) :])) for row in rows])

    async def close(self) -> None:
        """The database is the cluster's."""


def storable_rows(totals: Mapping[Group, Totals], after_day: str = "") -> dict[Group, Totals]:
    return merged(
        ((day, _storable(tenant), _storable(key), _storable(model)), each)
        for (day, tenant, key, model), each in totals.items()
        if day > after_day
    )


def as_arrays(totals: Mapping[Group, Totals]) -> list[list[object]]:
    names: list[list[object]] = [[group[place] for group in totals] for place in range(4)]
    return names + [[getattr(each, name) for each in totals.values()] for name in COLUMNS]


async def _fitted(connection: Connection, totals: dict[Group, Totals]) -> dict[Group, Totals]:
    rows = await connection.fetch(_NEW, *zip(*totals, strict=True))
    if not (new := {(row[0], row[1], row[2], row[3]) for row in rows}):
        return totals
    counts = await connection.fetch(_COUNT, list({group[0] for group in new}))
    return await asyncio.to_thread(fitted, totals, new, [(row[0], row[1], row[2]) for row in counts])


def _storable(name: str) -> str:
    return _UNSTORABLE.sub("\ufffd", name[:MAX_NAME])


def _like(pattern: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", _storable(pattern)).replace("*", "%")


def _totals(amounts: tuple[float, ...]) -> Totals:
    return Totals(*(kind(amount) for kind, amount in zip(_KINDS, amounts, strict=True)))
