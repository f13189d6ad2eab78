"""Runs the shared parts, and tells the other nodes when there is something to read."""

import asyncio
from collections.abc import Callable
from functools import partial

from warmgate.cache.tiers import Tiers
from warmgate.core.config.similar import SimilarConfig
from warmgate.core.tasks import Tasks
from warmgate.pipeline.similar.report import Counts
from warmgate.pipeline.similar.reviews import Reviews
from warmgate.pipeline.similar.shared.evidence import SharedEvidence
from warmgate.pipeline.similar.shared.figures import SharedFigures
from warmgate.pipeline.similar.shared.question_feed import QuestionFeed
from warmgate.pipeline.similar.shared.spending import SharedSpending
from warmgate.stores.cluster import Cluster
from warmgate.stores.similar_store import SimilarStore
from warmgate.stores.valkey.journal import Entry
from warmgate.stores.valkey.question_table import QuestionTable

_PUBLISH_SECONDS = 1.0
# Its entries are only the names of tables, and one that is missed delays a read by half a second.
_BELLS_KEPT = 1000


class Sharing:
    """Until `start`, it only purges."""

    def __init__(
        self, cluster: Cluster, store: SimilarStore, tiers: Tiers, tasks: Tasks, now: Callable[[], float]
    ) -> None:
        self.evidence = evidence = SharedEvidence(store, tiers, cluster, now)
        self.spending = SharedSpending(cluster, now)
        self.reviews = Reviews(evidence, self.spending, tasks)
        self.figures = SharedFigures(cluster, evidence, self.reviews)
        table = QuestionTable(cluster.valkey, SimilarConfig().max_questions)
        self.questions = QuestionFeed(table, now, tiers.has_applied_purges)
        self._cluster = cluster
        self._mirrors = evidence.reports, evidence.rulings, evidence.audits
        self._read = {feed.table.name.encode(): feed for feed in (self.questions, *self._mirrors)}
        self._loops = Tasks()
        self._loops.spawn(self.questions.run())
        self._has_started = False

    async def start(self, patience: float) -> None:
        self._has_started = True
        journal = self._cluster.journal("similar", _BELLS_KEPT)
        for name, feed in self._read.items():
            feed.ring = partial(journal.tell, name)
        await journal.follow(self)
        for each in (*self._mirrors, self.evidence.hits):
            self._loops.spawn(each.run())
        self._loops.spawn(self._publish())
        await asyncio.wait([self._loops.spawn(self._first_reading())], timeout=patience)

    async def describe(self) -> tuple[Counts, dict[str, bool]]:
        await self._refresh_spending()
        counts, is_whole = await self.figures.gather()
        return counts, {"counts_all_nodes": is_whole, "is_current": self.evidence.is_current}

    async def start_over(self) -> None:
        self.evidence.reports.rewind()
        for feed in self._read.values():
            feed.wake()

    async def apply(self, entry: Entry) -> None:
        if not entry.is_own and (feed := self._read.get(entry.payload)) is not None:
            feed.wake()

    async def close(self) -> None:
        await self._loops.close()
        if self._has_started:
            flushes = [feed.flush() for feed in (*self._read.values(), self.evidence.hits)]
            await asyncio.gather(*flushes, self.figures.publish(), self._refresh_spending())

    async def _first_reading(self) -> None:
        for mirror in self._mirrors:
            await mirror.has_tried.wait()

    async def _publish(self) -> None:
        while True:
            await self.figures.publish()
            await self._refresh_spending()
            await asyncio.sleep(_PUBLISH_SECONDS)

    async def _refresh_spending(self) -> None:
        if self.reviews.judge is not None:
            await self.spending.refresh()
