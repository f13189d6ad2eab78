"""Evidence that every node adds to and acts on: hits, reports, rulings and audits."""

import asyncio
import logging
import math
import secrets
import sys
from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

import msgspec

from warmgate.cache.tiers import Tiers
from warmgate.pipeline.similar.evidence import EMBEDDED_TIERS, Evidence, Match, remembered_verdicts
from warmgate.pipeline.similar.shared.feed import Feed
from warmgate.pipeline.similar.shared.mirror import Mirror
from warmgate.similar.governor import Audit
from warmgate.similar.tallies import TalliesByEmbedder
from warmgate.similar.verdicts import MAX_JUDGED, PAIR_DIGEST_BYTES, Pair, Ruling
from warmgate.stores.cluster import Cluster
from warmgate.stores.similar_store import MAX_AUDITS, AuditRow, Findings, HitRow, SimilarStore
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.shared_table import Row, SharedTable

logger = logging.getLogger("warmgate")

T = TypeVar("T")

MAX_SHARED_HITS = 200_000
# A hit is written after its reply, so a prompt report may come first.
_HIT_PATIENCE_SECONDS = 0.2


class SharedEvidence(Evidence):
    tallies: TalliesByEmbedder

    def __init__(self, store: SimilarStore, tiers: Tiers, cluster: Cluster, now: Callable[[], float]) -> None:
        super().__init__(store, tiers)
        link = cluster.valkey
        self.tallies = TalliesByEmbedder()
        self.space = b""  # of this node's embedder
        self.hits = Feed(SharedTable(link, "hits", MAX_SHARED_HITS), now)
        # Each tenant's reports are bounded where they are made, and none may make room for another.
        reports = SharedTable(link, "reports", sys.maxsize, is_vital=True)
        self.reports = Mirror(reports, now, self._learn_reports)
        self.rulings = Mirror(SharedTable(link, "rulings", MAX_JUDGED), now, self._learn_rulings)
        self.audits = Mirror(SharedTable(link, "audits", MAX_AUDITS), now, self._learn_audits)
        self._max_staleness = cluster.config.max_staleness
        self._now = now

    @property
    def is_current(self) -> bool:
        return self._now() - self.reports.confirmed_at <= self._max_staleness

    def remember(self, findings: Findings) -> None:
        """The file's audits are left out: every node must count the same ones."""
        self.verdicts = remembered_verdicts(findings)
        self.reports.rows = OrderedDict(
            (by_form + by_text, tenant.encode()) for by_form, by_text, tenant in findings.reports
        )
        self.rulings.rows = OrderedDict(
            (by_form, msgspec.msgpack.encode(ruling)) for by_form, ruling in findings.rulings
        )

    def allows(self, match: Match) -> bool:
        """Any match may have been reported on another node, even while this one was being found."""
        is_refused = self.verdicts.ruling_on(match.search.pair_with(match.found)) is Ruling.REFUSED
        return self.is_current and not is_refused and super().allows(match)

    def note_ruling(self, pair: Pair, ruling: Ruling) -> None:
        super().note_ruling(pair, ruling)
        self.rulings.put(Row(pair.by_form, msgspec.msgpack.encode(ruling)))

    def _keep_hit(self, hit: HitRow) -> None:
        super()._keep_hit(hit)
        self.hits.put(Row(b"%x" % hit.request, msgspec.msgpack.encode(hit)))

    def _keep_audit(self, audit: AuditRow) -> None:
        self.audits.put(Row(secrets.token_bytes(12), msgspec.msgpack.encode(audit)))

    async def _find_hit(self, request: int) -> HitRow | None:
        if (hit := await super()._find_hit(request)) is not None:
            return hit
        try:
            if (value := await self.hits.table.get(b"%x" % request)) is None:
                await asyncio.sleep(_HIT_PATIENCE_SECONDS)
                value = await self.hits.table.get(b"%x" % request)
        except ValkeyError as error:
            raise OSError("another node may have served it, and Valkey cannot be reached") from error
        return None if value is None else _decoded(value, HitRow)

    async def _keep_report(self, hit: HitRow) -> None:
        row = Row(hit.by_form + hit.by_text, hit.tenant.encode())
        if row.id not in self.reports.rows:
            self.reports.put(row)
            space = self.space if hit.tier in EMBEDDED_TIERS else b""
            self.tallies.of(hit.model, hit.tier, space).reported += 1
        await self._store.report(hit)
        await self.reports.flush()

    async def _learn_reports(self, rows: list[Row]) -> None:
        reports = [
            (row.id[:PAIR_DIGEST_BYTES], row.id[PAIR_DIGEST_BYTES:], row.value.decode(errors="replace"))
            for row in rows
        ]
        for by_form, by_text, tenant in reports:
            self.verdicts.report(tenant, Pair(by_form, by_text))
        try:
            await self._store.keep_reports(reports)
        except OSError as error:
            logger.error("Other nodes' feedback holds here, but is not kept for a restart: %s.", error)

    async def _learn_rulings(self, rows: list[Row]) -> None:
        for row in rows:
            if (ruling := _decoded(row.value, Ruling)) is not None:
                self.verdicts.rule(row.id, ruling)
                self._store.put_ruling(row.id, ruling)

    async def _learn_audits(self, rows: list[Row]) -> None:
        for row in rows:
            if (audit := _decoded(row.value, AuditRow)) is not None and math.isfinite(audit.score):
                governor = self.tallies.of(audit.model, audit.tier, audit.space).governor
                governor.record(Audit(audit.score, audit.is_wrong))


def _decoded(value: bytes, kind: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(value, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
