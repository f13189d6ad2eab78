"""Joins the cluster that a configuration names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from warmgate.core.clock import Clock
from warmgate.core.config.cluster import ClusterConfig
from warmgate.core.errors import SetupError

if TYPE_CHECKING:
    from warmgate.stores.cluster import Cluster


def require_cluster_extra() -> None:
    if not (find_spec("hiredis") and find_spec("asyncpg")):
        raise SetupError("`cluster` needs the extra `cluster`: pip install 'warmgate[cluster]'")


@asynccontextmanager
async def join_cluster(
    config: ClusterConfig | None, clock: Clock, worker: int | None
) -> AsyncIterator["Cluster | None"]:
    """Raises SetupError."""
    if config is None:
        yield None
        return
    require_cluster_extra()
    from warmgate.stores.cluster import Cluster

    cluster = Cluster(config, clock, worker)
    try:
        await cluster.open()
        yield cluster
    finally:
        await cluster.close()
