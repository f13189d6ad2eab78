"""Whether a command's data is in PostgreSQL."""

from typing import NamedTuple

from warmgate.core.config.schema import Config


class PostgresPlace(NamedTuple):
    url: str
    schema: str


def postgres_of(config: Config) -> PostgresPlace | None:
    """Once it has returned a place, the modules that need the extra can be imported. Raises SetupError."""
    if config.cluster is None or config.cluster.postgres is None:
        return None
    from warmgate.app.cluster import require_cluster_extra

    require_cluster_extra()
    return PostgresPlace(config.cluster.postgres, config.cluster.name)
