"""Finds the primaries behind a URL, and opens connections to them."""

import asyncio
import ssl
from typing import NamedTuple

from warmgate.core.addresses import Address
from warmgate.core.config.cluster import ClusterConfig
from warmgate.core.errors import SetupError
from warmgate.core.valkey_url import Login, ValkeyUrl, parse_valkey_url
from warmgate.stores.valkey.connection import Connection
from warmgate.stores.valkey.errors import ValkeyDownError, ValkeyError, ValkeyRefusedError
from warmgate.stores.valkey.slots import SLOTS

_LEAST_PATIENCE_SECONDS = 1.0  # to look up a name and shake hands
# It is refused by a replica, and by a primary that is loading or lacks the replicas that it insists on.
_MAY_WRITE = b"#!lua flags=allow-oom\nreturn 1"
UNAVAILABLE = ("READONLY", "LOADING", "MASTERDOWN", "CLUSTERDOWN", "NOREPLICAS", "BUSY", "ERR max number")


class Shard(NamedTuple):
    first: int
    last: int
    primary: Address


class Dialer:
    """ValkeyRefusedError means that trying again will not help."""

    def __init__(self, config: ClusterConfig) -> None:
        self.url = parse_valkey_url(config.valkey)
        self._deadline = config.deadline
        self._tls = _tls_context(self.url, config) if self.url.is_tls else None
        self._hosts = list(self.url.hosts)

    async def find_shards(self) -> list[Shard]:
        failure: ValkeyError = ValkeyDownError()
        for host in tuple(self._hosts):
            try:
                shards = await (self._ask_sentinel(host) if self.url.service else self._ask_server(host))
            except ValkeyError as error:
                failure = error
            else:
                # A Cluster can be found again through any of its nodes.
                learned = [shard.primary for shard in shards] if len(shards) > 1 else []
                self._hosts = list(dict.fromkeys([host, *self.url.hosts, *learned]))
                return shards
        raise failure

    async def connect(self, address: Address) -> Connection:
        return await self._greet(address, self.url.login, self.url.database, must_write=True)

    async def _ask_sentinel(self, host: Address) -> list[Shard]:
        sentinel = await self._greet(host, self.url.sentinel_login)
        try:
            found = await sentinel.ask(b"SENTINEL", b"GET-MASTER-ADDR-BY-NAME", self.url.service or "")
        finally:
            sentinel.end("done")
        if found is None:
            raise ValkeyRefusedError(f"the Sentinel at {host} knows no primary named {self.url.service!r}")
        return [Shard(0, SLOTS - 1, Address(found[0].decode(), int(found[1])))]

    async def _ask_server(self, host: Address) -> list[Shard]:
        server = await self._greet(host, self.url.login)
        try:
            hello = await server.ask(b"HELLO", 2)
            mode = dict(zip(hello[::2], hello[1::2], strict=True)).get(b"mode")
            if mode == b"sentinel":
                raise ValkeyRefusedError(f"{host} is a Sentinel; write redis+sentinel://{host}/NAME")
            if mode != b"cluster":
                if len(self.url.hosts) > 1:
                    raise ValkeyRefusedError(f"{host} is not part of a Cluster, so give that host alone")
                return [Shard(0, SLOTS - 1, host)]
            ranges = await server.ask(b"CLUSTER", b"SLOTS")
        finally:
            server.end("done")
        shards = [
            Shard(first, last, Address((primary[0] or b"").decode() or host.host, primary[1]))
            for first, last, primary, *_ in ranges
        ]
        if sum(shard.last - shard.first + 1 for shard in shards) < SLOTS:
            raise ValkeyDownError(f"the Cluster at {host} does not serve all slots")
        return shards

    async def _greet(
        self, address: Address, login: Login | None, database: int = 0, *, must_write: bool = False
    ) -> Connection:
        connection = await self._dial(address)
        try:
            await (connection.ask(b"PING") if login is None else connection.ask(b"AUTH", *login))
            if database:
                await connection.ask(b"SELECT", database)
            if must_write:
                await connection.ask(b"EVAL", _MAY_WRITE, 0)
        except BaseException as error:
            connection.end("done")
            if not isinstance(error, ValkeyRefusedError):
                raise
            kind = ValkeyDownError if str(error).startswith(UNAVAILABLE) else ValkeyRefusedError
            advice = " Valkey 7.2 or Redis 7 is needed" if "compiling" in str(error) else ""
            raise kind(f"{address} says: {str(error).rstrip('.')}{advice}") from None
        return connection

    async def _dial(self, address: Address) -> Connection:
        loop, patience = asyncio.get_running_loop(), max(self._deadline, _LEAST_PATIENCE_SECONDS)
        try:
            async with asyncio.timeout(patience):
                _, connection = await loop.create_connection(
                    lambda: Connection(address, self._deadline), *address, ssl=self._tls
                )
        except ssl.SSLCertVerificationError as error:
            raise ValkeyRefusedError(
                f"the certificate of {address} is not trusted ({error.verify_message}); see `cluster.ca_file`"
            ) from None
        except TimeoutError:
            raise ValkeyDownError(f"{address} did not accept a connection in time") from None
        except OSError as error:
            raise ValkeyDownError(f"cannot connect to {address}: {error.strerror or repr(error)}") from None
        return connection


def _tls_context(url: ValkeyUrl, config: ClusterConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise SetupError(f"Cannot load `cluster.ca_file`, {config.ca_file}: {error}") from None
    try:
        if url.cert_file is not None:
            context.load_cert_chain(url.cert_file, url.key_file, password="")
    except OSError as error:
        raise SetupError(f"Cannot load the certificate for Valkey, {url.cert_file}: {error}") from None
    return context
