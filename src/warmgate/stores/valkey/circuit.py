"""The connections to all primaries, from when they are made until the first of them fails."""

import asyncio
from collections.abc import Callable, Sequence

from warmgate.core.addresses import Address
from warmgate.core.tasks import Tasks
from warmgate.stores.valkey.connection import Command, Connection, Reply, refuse
from warmgate.stores.valkey.dialer import UNAVAILABLE, Dialer, Shard
from warmgate.stores.valkey.errors import ValkeyDownError, ValkeyError, ValkeyRefusedError
from warmgate.stores.valkey.script import Script
from warmgate.stores.valkey.slots import SLOTS, slot_of

_REDIRECTS_AT_ONCE = 10_000


class Circuit:
    def __init__(self, dialer: Dialer, on_refusal: Callable[[str], None]) -> None:
        self.primaries: dict[Address, Connection] = {}
        self.subscriber: Connection | None = None
        self.on_end: Callable[[str], None] = lambda cause: None
        self.on_move: Callable[[], None] = lambda: None
        self.cause_of_end: str | None = None
        self._dialer, self._on_refusal = dialer, on_refusal
        self._only: Connection | None = None
        self._by_slot: list[Connection] = []
        self._redirects, self._redirecting = Tasks(), 0
        self._dialing = asyncio.Lock()

    @property
    def connections(self) -> list[Connection]:
        return list(filter(None, [*self.primaries.values(), self.subscriber]))

    async def connect(self, shards: Sequence[Shard]) -> None:
        """Raises ValkeyError."""
        for first, last, primary in sorted(shards):
            self._by_slot += [await self._primary_at(primary)] * (last - first + 1)
        self._only = self._by_slot[0] if len(self.primaries) == 1 else None
        self.subscriber = self._watch(await self._dialer.connect(shards[0].primary))

    def holder_of(self, key: object) -> Connection:
        return self._only or self._by_slot[slot_of(key if isinstance(key, bytes) else str(key).encode())]

    def end(self, cause: str) -> None:
        if self.cause_of_end is None:
            self.cause_of_end = cause
            self.on_end(cause)
            for connection in self.connections:
                connection.end(cause)

    async def close(self) -> None:
        self.end("the gateway is stopping")
        await self._redirects.close()

    async def _primary_at(self, address: Address) -> Connection:
        async with self._dialing:
            if address not in self.primaries:
                self.primaries[address] = self._watch(await self._dialer.connect(address))
                self.primaries[address].on_refusal = self._take_refusal
        return self.primaries[address]

    def _watch(self, connection: Connection) -> Connection:
        connection.on_end = self.end
        if self.cause_of_end is not None:
            connection.end(self.cause_of_end)
        return connection

    def _take_refusal(
        self, connection: Connection, text: str, command: Command, script: Script | None, reply: Reply | None
    ) -> None:
        if text.startswith("NOSCRIPT") and script is not None:
            connection.scripts.discard(script)
            connection.send(command, script, reply)
        elif text.startswith(("MOVED ", "ASK ")) and self._redirecting < _REDIRECTS_AT_ONCE:
            self._redirecting += 1
            self._redirects.spawn(self._redirect(connection.address, text, command, script, reply))
        elif text.startswith((*UNAVAILABLE, "NOAUTH")):
            self.end(cause := f"{connection.address} says: {text.rstrip('.')}")
            refuse(reply, ValkeyDownError(cause))
        else:
            self._on_refusal(text)
            refuse(reply, ValkeyRefusedError(text))

    async def _redirect(
        self, source: Address, text: str, command: Command, script: Script | None, reply: Reply | None
    ) -> None:
        kind, slot, target = text.split()
        host, _, port = target.rpartition(":")
        try:
            holder = await self._primary_at(Address(host or source.host, int(port)))
            await asyncio.sleep(0.001)  # two nodes may point at each other for a moment
            if kind == "ASK":
                # It covers one command, so a second try after NOSCRIPT would be sent back here.
                holder.send((b"ASKING",), None, None)
                if script is not None:
                    holder.scripts.discard(script)
            else:
                self._by_slot[int(slot) % SLOTS], self._only = holder, None
                self.on_move()
            holder.send(command, script, reply)
            reply = None
        except ValkeyError as error:
            self.end(str(error))
        finally:
            self._redirecting -= 1
            refuse(reply, ValkeyDownError(self.cause_of_end or "the gateway is stopping"))
