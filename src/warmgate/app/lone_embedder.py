"""A configuration's embedder by itself, for a command that needs no running gateway."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from warmgate.app.gateway import open_gateway
from warmgate.app.settings import Origin
from warmgate.core.clock import Clock
from warmgate.core.config.schema import CacheConfig, Config, ModelConfig
from warmgate.core.units import MB
from warmgate.pipeline.embedder import Embedder
from warmgate.routing.models import entry_for


@asynccontextmanager
async def open_embedder(config: Config, environ: Mapping[str, str]) -> AsyncIterator[Embedder]:
    """`config` is settled, and has an embedder. Its other models are not loaded, nor its data touched."""
    assert config.embedder is not None
    entry = entry_for(config.embedder.model or "", config.models) or ""
    model = config.models[entry]
    with TemporaryDirectory() as folder:
        alone = Config(
            data_dir=Path(folder),
            upstreams={target.upstream: config.upstreams[target.upstream] for target in model.targets},
            models={entry: ModelConfig(targets=model.targets, routing=model.routing)},
            routing=config.routing,
            cache=CacheConfig(memory=MB, persist=False),
            embedder=config.embedder,
            timeouts=config.timeouts,
        )
        async with open_gateway(alone, Origin(None, environ), Clock()) as gateway:
            await gateway.start()
            assert gateway.embedder is not None
            yield gateway.embedder
