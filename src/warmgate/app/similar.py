"""Sets up the matching of similar questions, and keeps it in line with the configuration."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw

from warmgate.app.ground import Ground
from warmgate.app.similar_settings import similar_settings_of, widest_match
from warmgate.cache.tiers import Tiers
from warmgate.core.config.schema import Config
from warmgate.core.config.similar import Match, SimilarConfig
from warmgate.core.labels import Selector
from warmgate.pipeline.embedder import Embedder
from warmgate.pipeline.errands import Errands
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.similar.calls import SimilarCalls
from warmgate.pipeline.similar.evidence import Evidence
from warmgate.pipeline.similar.judge import Judge, Spending
from warmgate.pipeline.similar.report import own_counts, report
from warmgate.pipeline.similar.reviews import Reviews
from warmgate.pipeline.similar.shelf import Shelf
from warmgate.pipeline.stored_answers import StoredAnswers
from warmgate.routing.choices import Choice
from warmgate.routing.models import ModelTable
from warmgate.routing.routes import Route
from warmgate.similar.neighbours import Neighbours
from warmgate.similar.questions import Questions
from warmgate.similar.verdicts import MAX_JUDGED
from warmgate.stores.similar_store import FILE_NAME, HitRow, SimilarStore

if TYPE_CHECKING:
    from warmgate.pipeline.similar.shared.sharing import Sharing

# A small index is whole before the first call. A large one fills while calls are served.
_RESTORE_PATIENCE_SECONDS = 1.0


class Similar:
    """Nothing is loaded, and no file is made, until some model matches more than `exact`."""

    def __init__(
        self, ground: Ground, tiers: Tiers, answers: StoredAnswers, keeper: Keeper, responder: Responder
    ) -> None:
        folder, tasks, clock = ground.folder, ground.tasks, ground.clock
        self._folder, self._tiers, self._tasks = folder, tiers, tasks
        self._store = SimilarStore(folder.path / FILE_NAME, MAX_JUDGED)
        self._has_file = (folder.path / FILE_NAME).exists()
        self._has_remembered = False
        self._sharing = _sharing_in(ground, self._store, tiers)
        if self._sharing is None:
            self._evidence = Evidence(self._store, tiers)
            self._reviews = Reviews(self._evidence, Spending(clock.monotonic), tasks)
        else:
            self._evidence, self._reviews = self._sharing.evidence, self._sharing.reviews
        self._shelved_for: object = None
        self._restoring: asyncio.Task[None] | None = None
        self.calls = SimilarCalls(
            tiers, answers, keeper, self._evidence, self._reviews, responder, tasks, clock
        )

    async def prepare(self, config: Config) -> None:
        """The slow part of taking on a configuration. Raises SetupError, and then nothing has changed."""
        match, settings = widest_match(config), config.cache.similar
        wanted = match, settings.synonyms, settings.max_questions
        if wanted == self._shelved_for:
            return
        shelf = None
        if match != "exact":
            await self._remember()
            shelf = await asyncio.to_thread(self._new_shelf, match, settings, config.cache.persist)
        self._put_away()
        self.calls.shelf, self._shelved_for = shelf, wanted
        if shelf is not None:
            self._restoring = self._tasks.spawn(shelf.restore())
            await asyncio.wait([self._restoring], timeout=_RESTORE_PATIENCE_SECONDS)

    def configure(self, config: Config, models: ModelTable, errands: Errands) -> None:
        self.calls.embedder = self._reviews.judge = None
        if (embedder := config.embedder) is not None:
            (route,) = _routes_of(embedder.model, models)
            self.calls.embedder = Embedder(embedder, route.fingerprint[:16], errands, self._tasks)
            if self._sharing is not None:
                self._sharing.evidence.space = self.calls.embedder.space
        self._evidence.judge = judge = config.cache.judge
        if judge is not None:
            targets = (
                target for route in _routes_of(judge.model, models) for target in route.reach.targets()
            )
            takes_temperature = all("temperature" in target.profile.sampling for target in targets)
            self._reviews.spending.budget.limit = judge.tokens_per_hour
            self._reviews.judge = Judge(judge, takes_temperature, errands, self._reviews.spending)

    async def describe(self, config: Config, recent: int) -> dict[str, Any]:
        counts, more = own_counts(self._evidence, self._reviews), {}
        if self._sharing is not None and self._has_remembered:
            counts, more["cluster"] = await self._sharing.describe()
        settings_of = partial(similar_settings_of, config)
        return report(self.calls, self._evidence, self._reviews, counts, settings_of, recent) | more

    async def report_wrong(self, request: int, tenant: str | None) -> HitRow | None:
        return await self._evidence.report(request, tenant) if self._has_file else None

    async def purge(self, selector: Selector, is_late: bool) -> None:
        """Also reaches questions left from when matching was on. Raises OSError."""
        self._evidence.forget(selector)
        if self.calls.embedder is not None and selector.key is None:
            self.calls.embedder.forget()
        work = [self._store.purge(selector)] if self._has_file else []
        if self._sharing is None:
            work.append(self._purge_shelf(selector))
        else:
            work.append(self._sharing.questions.purge(selector, is_late, self._purge_shelf))
        await asyncio.gather(*work)

    def check_deadlines(self, now: float) -> None:
        if self.calls.shelf is not None:
            self.calls.shelf.sweep()
        self._store.flush()

    async def close(self) -> None:
        self._put_away()
        if self._sharing is not None:
            await self._sharing.close()
        await self._store.close()

    async def _purge_shelf(self, selector: Selector) -> None:
        if self.calls.shelf is not None:
            await self.calls.shelf.purge(selector)

    async def _remember(self) -> None:
        if self._has_remembered:
            return
        # Closing any handle on the file would give up the locks that an open database holds on it.
        if not self._has_file:
            await asyncio.to_thread(self._folder.private_file, FILE_NAME)
        self._has_file = True
        await asyncio.to_thread(self._evidence.remember, await self._store.findings())
        self._has_remembered = True
        if self._sharing is not None:
            await self._sharing.start(_RESTORE_PATIENCE_SECONDS)

    def _new_shelf(self, match: Match, settings: SimilarConfig, persists: bool) -> Shelf:
        assert match != "exact"
        from warmgate.similar.text.rules import Rules

        rules = Rules(settings.synonyms, match)
        questions = Questions(rules, allows_typos=match != "normalized")
        neighbours = Neighbours() if match == "semantic" else None
        parts = rules, questions, neighbours, settings.max_questions, self._tiers
        if self._sharing is None:
            return Shelf(*parts, self._store if persists else None)
        from warmgate.pipeline.similar.shared.shelf import SharedShelf

        return SharedShelf(*parts, self._sharing.questions)

    def _put_away(self) -> None:
        if self._restoring is not None:
            self._restoring.cancel()
        if self.calls.shelf is not None:
            self.calls.shelf.close()


def _sharing_in(ground: Ground, store: SimilarStore, tiers: Tiers) -> "Sharing | None":
    if ground.cluster is None:
        return None
    from warmgate.pipeline.similar.shared.sharing import Sharing

    return Sharing(ground.cluster, store, tiers, ground.tasks, ground.clock.monotonic)


def _routes_of(name: str | None, models: ModelTable) -> list[Route]:
    found = models.resolve(Raw(msgspec.json.encode(name)))
    return list(found.routes()) if isinstance(found, Choice) else [found]
