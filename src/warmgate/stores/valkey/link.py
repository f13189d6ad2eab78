"""The way to Valkey, with a breaker: after one missed deadline, commands fail at once until it is back."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress

from warmgate.core.config.cluster import ClusterConfig
from warmgate.core.errors import SetupError
from warmgate.core.tasks import Tasks
from warmgate.stores.valkey.circuit import Circuit
from warmgate.stores.valkey.connection import Reply, Word, refuse
from warmgate.stores.valkey.dialer import Dialer
from warmgate.stores.valkey.errors import ValkeyDownError, ValkeyError, ValkeyRefusedError
from warmgate.stores.valkey.script import Script

logger = logging.getLogger("warmgate")

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 1.0
# A link that fails sooner than this after it came back rests longer each time, so callers seldom wait on it.
_STEADY_SECONDS, _LONGEST_REST_SECONDS = 2.0, 8.0
_SENTINEL_SECONDS = _PING_SECONDS = 1.0
_REFUSALS_APART_SECONDS = 60.0
_SCAN_COUNT = 1000


class Link:
    def __init__(self, config: ClusterConfig) -> None:
        self.is_up = False
        self.watchers: list[Callable[[bool], None]] = []
        self.changes_of_server = 0  # after each, a key may be with a server that lacks the last writes
        self.cause = "it has not been tried"
        self._prefix = config.name.encode()
        self._dialer = Dialer(config)
        self._loop = asyncio.get_running_loop()
        self._circuit = Circuit(self._dialer, self._log_refusal)
        self._listeners: dict[bytes, Callable[[bytes], None]] = {}
        self._has_failed = asyncio.Event()
        self._quiet_until = 0.0
        self._tasks = Tasks()

    async def open(self) -> None:
        """Raises SetupError if Valkey turns us away. One that is merely down is waited for."""
        try:
            await self._connect()
        except ValkeyRefusedError as error:
            raise SetupError(f"Cannot use `cluster.valkey`: {error}.") from None
        except ValkeyDownError as error:
            self._go_down(str(error))
        self._tasks.spawn(self._keep_up())
        self._tasks.spawn(self._keep_alive())
        if self._dialer.url.service is not None:
            self._tasks.spawn(self._heed_sentinels())

    async def close(self) -> None:
        await self._tasks.close()
        if self.is_up:  # what was sent last gets there
            with suppress(ValkeyError):
                await asyncio.gather(*(each.ask(b"PING") for each in self._circuit.primaries.values()))
        self.is_up, self._circuit.on_end = False, lambda cause: None
        await self._circuit.close()

    def key(self, *parts: str | bytes) -> bytes:
        return b":".join(
            [self._prefix, *(each.encode() if isinstance(each, str) else each for each in parts)]
        )

    def send(self, *command: Word) -> Reply:
        """The second word is the key. The reply fails with ValkeyError."""
        reply = self._loop.create_future()
        if self.is_up:
            self._circuit.holder_of(command[1] if len(command) > 1 else b"").send(command, None, reply)
        else:
            refuse(reply, ValkeyDownError(self.cause))
        return reply

    def run(self, script: Script, keys: Sequence[bytes], args: Sequence[Word] = ()) -> Reply:
        """There is at least one key, and all share a slot."""
        reply = self._loop.create_future()
        if self.is_up:
            self._circuit.holder_of(keys[0]).send((len(keys), *keys, *args), script, reply)
        else:
            refuse(reply, ValkeyDownError(self.cause))
        return reply

    def post(self, *command: Word) -> None:
        """`send`, when nobody needs the reply, or to know of a failure."""
        if self.is_up:
            self._circuit.holder_of(command[1]).send(command, None, None)

    def start(self, script: Script, keys: Sequence[bytes], args: Sequence[Word] = ()) -> None:
        """`run`, likewise."""
        if self.is_up:
            self._circuit.holder_of(keys[0]).send((len(keys), *keys, *args), script, None)

    def listen(self, channel: bytes, listener: Callable[[bytes], None]) -> None:
        """For good. What is published while the link is down is missed."""
        self._listeners[channel] = listener
        if self.is_up and (subscriber := self._circuit.subscriber) is not None:
            subscriber.send((b"SUBSCRIBE", channel), None, None)

    async def scan(self, pattern: bytes) -> AsyncIterator[list[bytes]]:
        """The matching keys of all primaries, some perhaps twice. Raises ValkeyError."""
        if not self.is_up:
            raise ValkeyDownError(self.cause)
        for primary in tuple(self._circuit.primaries.values()):
            cursor = None
            while cursor != b"0":
                cursor, keys = await primary.ask(
                    b"SCAN", cursor or 0, b"MATCH", pattern, b"COUNT", _SCAN_COUNT
                )
                if keys:
                    yield keys

    async def _connect(self) -> None:
        await self._circuit.close()
        self._circuit = circuit = Circuit(self._dialer, self._log_refusal)
        try:
            await circuit.connect(await self._dialer.find_shards())
            await self._subscribe(circuit)
        except BaseException:
            circuit.end("it could not be reached")
            raise
        if circuit.cause_of_end is not None:
            raise ValkeyDownError(circuit.cause_of_end)
        circuit.on_end = self._go_down
        self._has_failed.clear()
        circuit.on_move = self._note_change_of_server
        self._note_change_of_server()
        self._become(True)

    def _note_change_of_server(self) -> None:
        self.changes_of_server += 1

    async def _subscribe(self, circuit: Circuit) -> None:
        assert circuit.subscriber is not None
        circuit.subscriber.on_message = lambda channel, message: self._listeners[channel](message)
        done: set[bytes] = set()
        while missing := self._listeners.keys() - done:
            done |= missing
            await asyncio.gather(*(circuit.subscriber.ask(b"SUBSCRIBE", channel) for channel in missing))

    def _go_down(self, cause: str) -> None:
        logger.warning("Valkey is down (%s). This node serves alone until it is back.", cause)
        self.cause = cause
        self._has_failed.set()
        self._become(False)

    def _become(self, is_up: bool) -> None:
        self.is_up = is_up
        for watcher in tuple(self.watchers):
            watcher(is_up)

    async def _keep_up(self) -> None:
        rest = _SHORTEST_PAUSE_SECONDS
        while True:
            since = self._loop.time()
            await self._has_failed.wait()
            was_steady = self._loop.time() - since > _STEADY_SECONDS + rest
            pause = rest = _SHORTEST_PAUSE_SECONDS if was_steady else min(2 * rest, _LONGEST_REST_SECONDS)
            while not self.is_up:
                await asyncio.sleep(pause * random.uniform(0.75, 1))
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                try:
                    await self._connect()
                except ValkeyError as error:
                    self.cause = str(error)
            logger.info("Valkey is back.")

    async def _keep_alive(self) -> None:
        """A server's `timeout`, or a firewall, would end a quiet connection, and with it all of them."""
        while True:
            await asyncio.sleep(_PING_SECONDS)
            if self.is_up:
                for connection in self._circuit.connections:
                    connection.send((b"PING",), None, None)

    async def _heed_sentinels(self) -> None:
        """A deposed primary goes on taking writes for some seconds, all of which are lost."""
        while True:
            await asyncio.sleep(_SENTINEL_SECONDS)
            if self.is_up:
                circuit = self._circuit
                with suppress(ValkeyError):  # the primary serves without its Sentinels
                    (shard,) = await self._dialer.find_shards()
                    if shard.primary not in circuit.primaries:
                        circuit.end(f"the primary is now {shard.primary}")

    def _log_refusal(self, text: str) -> None:
        if (now := self._loop.time()) >= self._quiet_until:
            self._quiet_until = now + _REFUSALS_APART_SECONDS
            # An unknown command is quoted with its arguments, which may hold an answer.
            logger.warning("Valkey refuses a command: %s", text.partition(", with args")[0][:200])
