"""Checks every chain in PostgreSQL. Nodes may be writing meanwhile."""

from collections.abc import Collection

from warmgate.stores.postgres.audit import AuditTables, Chain, Snapshot
from warmgate.telemetry.audit.chain import FORMAT_VERSION, Link
from warmgate.telemetry.audit.head import Head
from warmgate.telemetry.audit.verifying import gathered
from warmgate.telemetry.audit.walk import Findings, Walk


async def verify_table(tables: AuditTables, anchors: Collection[Link] = ()) -> Findings:
    """For a command, since it keeps the loop busy. Raises PostgresError or NewerFormatError."""
    async with tables.snapshot() as snapshot:
        counted = await snapshot.counted_chains()
        walks = {chain.name: await _walked(snapshot, chain, anchors) for chain in await snapshot.chains()}
    problems = []
    if counted is None:
        problems.append("The count of chains is gone, so a chain may have been removed.")
    elif counted != len(walks):
        change = "removed" if counted > len(walks) else "added"
        problems.append(f"A chain has been {change}: there should be {counted}, and there are {len(walks)}.")
    return gathered(walks, anchors, problems)


async def _walked(snapshot: Snapshot, chain: Chain, anchors: Collection[Link]) -> Walk:
    seq = chain.seq if chain.seq >= chain.kept_from else 0  # all of it may have been pruned
    head = Head(FORMAT_VERSION, seq, chain.hash, chain.is_open, chain.lost) if chain.hash else None
    walk = Walk(head, anchors, chain.kept_from, "audit_chains")
    async for place, line in snapshot.lines(chain.name):
        walk.read_line("Row", place, line.encode())
    if chain.is_open:
        walk.note("Its process is running, or did not stop cleanly and may have left its last calls out.")
    return walk
