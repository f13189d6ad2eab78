"""Gives each configured upstream its transport."""

from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config, UpstreamConfig
from warmgate.core.transport import Transport
from warmgate.dialects.providers import LOCAL
from warmgate.engines.local import DEFAULT_MODEL, LocalModel
from warmgate.http.direct_transport import DirectTransport
from warmgate.http.proxies import proxy_for
from warmgate.http.tls import client_context
from warmgate.http.transfer import Peer
from warmgate.routing.upstream import Upstream


class Upstreams:
    def __init__(self, config: Config, environ: Mapping[str, str], sweeper: Sweeper) -> None:
        self._timeouts = config.timeouts
        self._environ = environ
        self._sweeper = sweeper
        self._tls_context = cache(
            client_context
        )  # loading the system's authorities takes tens of milliseconds
        self.local_models: list[LocalModel] = []
        self.by_name = {
            name: Upstream(name, each, self._transport(name, each)) for name, each in config.upstreams.items()
        }

    async def start(self) -> None:
        for model in self.local_models:
            await model.start()

    async def close(self) -> None:
        for upstream in self.by_name.values():
            await upstream.close()
        for model in self.local_models:
            await model.stop()

    def _transport(self, name: str, config: UpstreamConfig) -> Transport:
        url, own, general = urlsplit(config.url or ""), config.timeouts, self._timeouts
        secure = url.scheme == "https"
        peer = Peer(
            name=name,
            host=url.hostname or "",
            port=url.port or (443 if secure else 80),
            authority=url.netloc.encode(),
            tls=self._tls_context(config.ca_file) if secure else None,
            connect=own.connect or general.connect,
            first_byte=own.first_byte or general.first_byte,
            idle=own.idle or general.idle,
        )
        if config.provider == LOCAL:
            self.local_models.append(model := LocalModel(config.model or DEFAULT_MODEL))
            return DirectTransport(peer._replace(socket_path=model.socket_path), self._sweeper)
        if (proxy := proxy_for(url.scheme, peer.host, peer.port, self._environ)) is not None:
            from warmgate.http.proxied_transport import ProxiedTransport

            return ProxiedTransport(peer, proxy, self._sweeper)
        return DirectTransport(peer, self._sweeper)
