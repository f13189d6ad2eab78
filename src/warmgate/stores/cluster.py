"""This process as one node of a cluster: its name, and its ways to what the nodes share."""

import secrets
from typing import TYPE_CHECKING

from warmgate.core.clock import Clock
from warmgate.core.config.cluster import ClusterConfig
from warmgate.stores.valkey.journal import Journal
from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.presence import Presence

if TYPE_CHECKING:
    from warmgate.stores.postgres.database import Database


class Cluster:
    def __init__(self, config: ClusterConfig, clock: Clock, worker: int | None) -> None:
        self.config = config
        self.node = secrets.token_hex(8)
        self.worker = worker  # this process's number, under a supervisor
        self.valkey = Link(config)
        self.postgres: Database | None = None
        self._clock = clock
        self._journals: dict[bytes, Journal] = {}
        self._presence = Presence(self.valkey, self.node)
        self.valkey.listen(self.valkey.key("wake"), self._wake)

    @property
    def nodes(self) -> int:
        """The live processes when they were last counted."""
        return self._presence.count

    async def open(self) -> None:
        """Raises SetupError."""
        if self.config.postgres is not None:
            from warmgate.stores.postgres.database import Database

            self.postgres = Database(self.config.postgres, self.config.name)
            await self.postgres.open()
        await self.valkey.open()
        await self._presence.open()

    async def close(self) -> None:
        for journal in self._journals.values():
            await journal.close()
        await self._presence.close()
        await self.valkey.close()
        if self.postgres is not None:
            await self.postgres.close()

    def journal(self, topic: str, length: int = 10_000) -> Journal:
        """Valkey keeps its last `length` entries."""
        assert topic.encode() not in self._journals
        journal = self._journals[topic.encode()] = Journal(self.valkey, topic, self.node, self._clock, length)
        return journal

    def health(self) -> dict[str, str]:
        servers = {"valkey": self.valkey, "postgres": self.postgres}
        return {name: "up" if server.is_up else "down" for name, server in servers.items() if server}

    def _wake(self, topic: bytes) -> None:
        if (journal := self._journals.get(topic)) is not None:
            journal.wake()
