"""The tables of stored responses, and the statements on them."""

FORMATS = (
    """
    CREATE TABLE turns (
        id text PRIMARY KEY, tenant text NOT NULL, previous text, size bigint NOT NULL, used float8 NOT NULL,
        input bytea NOT NULL, response bytea NOT NULL, number bigint GENERATED ALWAYS AS IDENTITY);
    CREATE INDEX turns_by_use ON turns (tenant, used, number DESC);
    CREATE INDEX turns_by_age ON turns (used);
    CREATE TABLE turn_sizes (tenant text PRIMARY KEY, size bigint NOT NULL);
    """,
)


def _counted(change: str, sign: str) -> str:
    """Does `change`, brings the sizes in line, and returns the number of turns."""
    return f"""
    WITH changed AS ({change} RETURNING tenant, size), counted AS (
        INSERT INTO turn_sizes SELECT tenant, {sign}sum(size) FROM changed GROUP BY tenant ORDER BY tenant
        ON CONFLICT (tenant) DO UPDATE SET size = turn_sizes.size + excluded.size)
    SELECT count(*) FROM changed
    """


def _removing(choice: str) -> str:
    locked = f"SELECT id FROM turns WHERE id = ANY (ARRAY ({choice})) ORDER BY id FOR UPDATE"
    return _counted(f"DELETE FROM turns WHERE id = ANY (ARRAY ({locked}))", "-")


def _renewing(names: str) -> str:
    free = f"SELECT id FROM turns WHERE id = ANY ({names}) AND used < $2 FOR UPDATE SKIP LOCKED"
    return f"UPDATE turns SET used = $2 WHERE id = ANY (ARRAY ({free}))"


ADD = _counted(
    """
    INSERT INTO turns SELECT * FROM unnest(
        $1::text[], $2::text[], $3::text[], $4::bigint[], $5::float8[], $6::bytea[], $7::bytea[])
    ON CONFLICT DO NOTHING
    """,
    "+",
)
DELETE = _removing("SELECT id FROM turns WHERE tenant = $1 AND id = ANY ($2::text[])")
EXPIRE = _removing("SELECT id FROM turns WHERE used <= $1 ORDER BY used LIMIT 500")
# A tenant's least used turns, until they make up $2 bytes.
EVICT = _removing(
    """
    SELECT id FROM (
        SELECT id, sum(size) OVER (ORDER BY used, number DESC) - size AS before FROM turns
        WHERE tenant = $1 ORDER BY used, number DESC LIMIT 500) AS least_used
    WHERE before < $2::bigint
    """
)
FORGET_EMPTY = """
DELETE FROM turn_sizes WHERE tenant IN (SELECT tenant FROM turn_sizes WHERE size = 0 FOR UPDATE SKIP LOCKED)
"""
HEAVIEST = "SELECT tenant, size, (sum(size) OVER ())::bigint FROM turn_sizes ORDER BY size DESC LIMIT 2"
# The named turns and those before them, $4 deep, oldest first.
CHAIN = """
WITH RECURSIVE chain AS (
    SELECT id, previous, size, 1 AS depth FROM turns WHERE tenant = $1 AND id = ANY ($2::text[]) AND used > $3
    UNION ALL
    SELECT earlier.id, earlier.previous, earlier.size, depth + 1 FROM chain, LATERAL (
        SELECT id, tenant, previous, size FROM turns WHERE id = chain.previous LIMIT 1) AS earlier
    WHERE earlier.tenant = $1 AND depth < $4)
SELECT id, previous, size FROM chain ORDER BY depth DESC
"""
USE = f"WITH renewed AS ({_renewing('$1::text[]')}) SELECT id, input, response FROM turns WHERE id = ANY ($1)"
RENEW_EARLIER = f"""
WITH RECURSIVE chain (id, depth) AS (
    SELECT unnest($1::text[]), 0
    UNION ALL
    SELECT (SELECT previous FROM turns WHERE id = chain.id), depth + 1 FROM chain
    WHERE id IS NOT NULL AND depth < $3)
{_renewing("ARRAY (SELECT id FROM chain)")}
"""
