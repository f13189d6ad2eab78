"""Each node's counts, so that any node can report the cluster's."""

from collections import Counter
from contextlib import suppress

import msgspec
from msgspec import Struct

from warmgate.pipeline.similar.report import Counts
from warmgate.pipeline.similar.reviews import Reviews
from warmgate.pipeline.similar.shared.evidence import SharedEvidence
from warmgate.similar.tallies import Savings, Tally
from warmgate.stores.cluster import Cluster
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.shared_table import Row, SharedTable

_MAX_NODES = 1024
# How long a stopped node's counts stay in the sums.
_KEPT_SECONDS = 86_400.0


class _Tier(Struct):
    model: str
    tier: str
    space: bytes
    served: Savings
    held_back: Savings
    reported: int


class _Figures(Struct):
    lookups: int
    skipped: dict[str, int]
    stopped_by: dict[str, int]
    outcomes: dict[str, int]
    tiers: list[_Tier]


class SharedFigures:
    def __init__(self, cluster: Cluster, evidence: SharedEvidence, reviews: Reviews) -> None:
        self._table = SharedTable(cluster.valkey, "figures", _MAX_NODES, expires=True)
        self._node = cluster.node.encode()
        self._evidence = evidence
        self._reviews = reviews

    async def publish(self) -> None:
        with suppress(ValkeyError):
            await self._table.write([Row(self._node, msgspec.msgpack.encode(self._own()), _KEPT_SECONDS)])

    async def gather(self) -> tuple[Counts, bool]:
        """The sums, and whether the other nodes' counts are in them."""
        try:
            others = await self._others()
        except ValkeyError:
            return self._summed([self._own()]), False
        return self._summed([self._own(), *others]), True

    def _own(self) -> _Figures:
        evidence = self._evidence
        tiers = [
            _Tier(*name, tally.served, tally.held_back, tally.reported)
            for name, tally in evidence.tallies.by_embedder.items()
        ]
        return _Figures(
            evidence.lookups, evidence.skipped, evidence.objections, self._reviews.outcomes, tiers
        )

    async def _others(self) -> list[_Figures]:
        found, position = {}, 0
        while True:
            page = await self._table.read(position)
            for row in page.rows:
                with suppress(msgspec.DecodeError):
                    found[row.id] = msgspec.msgpack.decode(row.value, type=_Figures)
            if page.is_last:
                return [figures for node, figures in found.items() if node != self._node]
            position = page.position

    def _summed(self, nodes: list[_Figures]) -> Counts:
        return Counts(
            sum(node.lookups for node in nodes),
            sum((Counter(node.skipped) for node in nodes), Counter[str]()),
            sum((Counter(node.stopped_by) for node in nodes), Counter[str]()),
            sum((Counter(node.outcomes) for node in nodes), Counter[str]()),
            self._tallies([tier for node in nodes for tier in node.tiers]),
        )

    def _tallies(self, tiers: list[_Tier]) -> dict[tuple[str, str], Tally]:
        """Another embedder's matches are another tier's, and are left out."""
        tallies: dict[tuple[str, str], Tally] = {}
        for each in tiers:
            if each.space not in (b"", self._evidence.space):
                continue
            if (tally := tallies.get((each.model, each.tier))) is None:
                own = self._evidence.tallies.of(each.model, each.tier, each.space)
                tally = tallies[each.model, each.tier] = Tally(each.space, own.governor)
            tally.served.include(each.served)
            tally.held_back.include(each.held_back)
            tally.reported += each.reported
        return tallies
