"""Gives each configured upstream its transport."""

import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config, UpstreamConfig
from warmgate.core.transport import Transport
from warmgate.dialects.providers import LOCAL
from warmgate.engines.kinds import Kind, local_choice
from warmgate.engines.local import LocalModel
from warmgate.http.direct_transport import DirectTransport
from warmgate.http.proxies import proxy_for
from warmgate.http.tls import client_context
from warmgate.http.transfer import Peer
from warmgate.routing.upstream import Upstream

TlsContexts = Mapping[Path | None, ssl.SSLContext]


def tls_contexts(config: Config) -> TlsContexts:
    """By `ca_file`. Loading the system's authorities takes tens of milliseconds."""
    secure = (each for each in config.upstreams.values() if urlsplit(each.url or "").scheme == "https")
    return {ca_file: client_context(ca_file) for ca_file in {each.ca_file for each in secure}}


class Upstreams:
    def __init__(
        self,
        config: Config,
        environ: Mapping[str, str],
        sweeper: Sweeper,
        tls: TlsContexts,
        new_model: Callable[[str, Kind], LocalModel] = LocalModel,
        earlier: "Upstreams | None" = None,
    ) -> None:
        """What has not changed since `earlier` is shared with it, connections and loaded models alike."""
        self._timeouts = config.timeouts
        self._environ = environ
        self._sweeper = sweeper
        self._tls = tls
        self.local_models: dict[str, LocalModel] = {}
        self.by_name: dict[str, Upstream] = {}
        for name, each in config.upstreams.items():
            if each.provider == LOCAL:
                choice, model = local_choice(each), earlier and earlier.local_models.get(name)
                is_loaded = model and (model.source, model.kind) == choice
                self.local_models[name] = model if model and is_loaded else new_model(*choice)
            known = earlier.by_name.get(name) if earlier and earlier._timeouts == self._timeouts else None
            # A file of authorities may have changed under the same name.
            is_same = known and known.config == each and each.ca_file is None
            self.by_name[name] = (
                known if known and is_same else Upstream(name, each, self._transport(name, each))
            )

    async def start(self, running: "Upstreams | None" = None) -> None:
        for model in self._models_apart_from(running):
            await model.start()

    async def close(self, keeping: "Upstreams | None" = None) -> None:
        for name, upstream in self.by_name.items():
            if keeping is None or keeping.by_name.get(name) is not upstream:
                await upstream.close()
        for model in self._models_apart_from(keeping):
            await model.stop()

    def _models_apart_from(self, other: "Upstreams | None") -> list[LocalModel]:
        shared = () if other is None else other.local_models.values()
        return [model for model in self.local_models.values() if model not in shared]

    def _transport(self, name: str, config: UpstreamConfig) -> Transport:
        url, own, general = urlsplit(config.url or ""), config.timeouts, self._timeouts
        secure = url.scheme == "https"
        peer = Peer(
            name=name,
            host=url.hostname or "",
            port=url.port or (443 if secure else 80),
            authority=url.netloc.encode(),
            tls=self._tls[config.ca_file] if secure else None,
            connect=own.connect or general.connect,
            first_byte=own.first_byte or general.first_byte,
            idle=own.idle or general.idle,
        )
        if config.provider == LOCAL:
            return DirectTransport(
                peer._replace(socket_path=self.local_models[name].socket_path), self._sweeper
            )
        if (proxy := proxy_for(url.scheme, peer.host, peer.port, self._environ)) is not None:
            from warmgate.http.proxied_transport import ProxiedTransport

            return ProxiedTransport(peer, proxy, self._sweeper)
        return DirectTransport(peer, self._sweeper)
