"""`/admin/diagnosis`: what `warmgate doctor` and `warmgate profile` need, and no other route tells."""

import asyncio
import os
from collections import Counter
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.app.lasting import Lasting
from warmgate.app.workers.link import SupervisorLink
from warmgate.core.config.schema import Config, ModelConfig
from warmgate.core.config.section import overridden
from warmgate.core.errors import ApiError
from warmgate.documents.library.extra import has_extra
from warmgate.routing.reports import describe
from warmgate.stores.documents.local import FOLDER_NAME
from warmgate.telemetry.diagnosis.process_space import process_space


class Diagnosis:
    def __init__(self, lasting: Lasting, supervisor: SupervisorLink | None) -> None:
        self._lasting, self._supervisor = lasting, supervisor
        if supervisor is not None:
            supervisor.offer("diagnosis", self._view)

    async def open(self, config: Config) -> None:
        """It holds nothing."""

    def configure(self, config: Config) -> Sequence[Route]:
        async def answer(request: Request) -> Response:
            embedder = config.embedder
            return JSONResponse(
                {
                    **await self._processes(),
                    "has_metrics": config.metrics.enabled,
                    "models": {name: _settings_of(model, config) for name, model in config.models.items()},
                    "embedder": embedder
                    and {"deadline": embedder.deadline, "max_tokens": embedder.max_tokens},
                    "documents": await self._documents(),
                }
            )

        return [Route("/admin/diagnosis", answer)]

    async def close(self) -> None:
        """It holds nothing."""

    async def _view(self, _: None) -> dict[str, object]:
        """What each worker learns for itself."""
        now, pools = self._lasting.sweeper.clock.monotonic(), self._lasting.fleet.served
        return {"routing": {name: describe(served, now) for name, served in pools.items()}}

    async def _processes(self) -> dict[str, object]:
        if self._supervisor is None:
            return {"process": {"id": os.getpid(), "space": process_space()}}
        host = await self._supervisor.gather("diagnosis")
        return {"process": {"id": host["id"], "space": process_space()}, "workers": host["workers"]}

    async def _documents(self) -> dict[str, object] | None:
        library = self._lasting.documents.library
        has_folder = (self._lasting.folder.path / FOLDER_NAME).exists()
        try:
            if not ((has_folder or await library.is_in_use()) and has_extra()):
                return None
            catalog = (await library.services()).catalog
            await catalog.refresh_all()
        except ApiError:
            if self._lasting.cluster is None:
                raise
            return None  # the doctor is wanted most while PostgreSQL is down
        tenants = list(catalog.tenants.values())
        from warmgate.documents.chunking.strategy import DEFAULT_SIZE  # it needs the extra

        sizes: Counter[int] = Counter()
        for store in [store for holdings in tenants for store in holdings.stores.values()]:
            # A file of one chunk may be far smaller than its strategy allows.
            sizes.update(
                each.chunking.size or DEFAULT_SIZE for each in store.members.values() if each.chunks > 1
            )
            await asyncio.sleep(0)
        return {
            "has_vectors": library.embedding is not None,
            "files": sum(each.member_count for each in tenants),
            "waiting_for_vectors": sum(len(each.unembedded) for each in tenants),
            "chunk_sizes": [{"tokens": size, "files": files} for size, files in sorted(sizes.items())],
        }


def _settings_of(model: ModelConfig, config: Config) -> dict[str, object]:
    cache = overridden(config.cache, model.cache)
    budgets = [overridden(config.retrieval, model.retrieval).passage_tokens]
    budgets += filter(None, (rule.retrieval.passage_tokens for rule in model.rules))
    return {"match": cache.match, "ttl": cache.ttl, "passage_tokens": min(budgets)}
