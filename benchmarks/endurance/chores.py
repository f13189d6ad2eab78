"""What an operator does to a gateway while it serves."""

import itertools
import random
from collections import Counter
from collections.abc import Callable

import aiohttp

from .everything import TENANTS
from .rig import ADMIN


class Operator:
    def __init__(self, session: aiohttp.ClientSession, write_edition: Callable[[int], None]) -> None:
        self.done: Counter[str] = Counter()
        self.faults: list[str] = []
        self._session = session
        self._write_edition = write_edition
        self._chance = random.Random(2)
        self._chores = itertools.cycle((self._reload, self._purge, self._look))

    async def next_chore(self) -> None:
        try:
            await next(self._chores)()
        except (aiohttp.ClientError, TimeoutError) as error:
            self.faults.append(f"an admin call failed: {error!r}")

    async def _reload(self) -> None:
        self._write_edition(self.done["reloads"] + 1)
        await self._send("POST", "/admin/reload")
        self.done["reloads"] += 1

    async def _purge(self) -> None:
        """Mostly of a small part, so that the cache stays full."""
        scopes = [
            {},
            {"tenant": self._chance.choice(TENANTS)},
            {"model": "gpt"},
            {"tenant": "east", "model": "similar"},
        ]
        await self._send("POST", "/admin/cache/purge", json=self._chance.choices(scopes, (1, 3, 8, 8))[0])
        self.done["purges"] += 1

    async def _look(self) -> None:
        for path in ("/metrics", "/admin/routing", "/admin/cache/stats", "/admin/tracing", "/ui"):
            await self._send("GET", path)
        self.done["scrapes"] += 1

    async def _send(self, method: str, path: str, **content: object) -> None:
        async with self._session.request(
            method, path, headers=ADMIN, raise_for_status=True, **content
        ) as reply:
            await reply.read()


async def metrics(session: aiohttp.ClientSession) -> Counter[str]:
    """Each summed over its labels."""
    sums: Counter[str] = Counter()
    async with session.get("/metrics", headers=ADMIN, raise_for_status=True) as reply:
        for line in (await reply.text()).splitlines():
            if line.startswith("warmgate_"):
                series, value = line.removeprefix("warmgate_").rsplit(" ", 1)
                sums[series.partition("{")[0]] += float(value)
    return sums
