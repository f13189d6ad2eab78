"""Which tenants a gateway has, and whether it asks for keys at all."""

import hashlib
from collections.abc import Collection

from warmgate.core.config.access import KeyConfig
from warmgate.core.config.schema import DEFAULT_TENANT, Config
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.key_store import StoredKey, read_keys


def id_of(key: KeyConfig) -> str:
    return f"key-{hashlib.sha256(key.key.encode()).hexdigest()[:16]}"


def tenant_of(key: KeyConfig) -> str:
    """A key that names no tenant shares nothing with other keys."""
    return key.tenant or id_of(key)


def stored_keys_of(config: Config) -> list[StoredKey]:
    """Blocks to read PostgreSQL, if there is one, or else the data folder. Raises SetupError."""
    folder, cluster = DataFolder(config.data_dir), config.cluster
    if cluster is None or cluster.postgres is None:
        return read_keys(folder)
    try:
        from warmgate.stores.postgres.keys import fetch_keys
    except ModuleNotFoundError:
        raise SetupError("`cluster` needs the extra `cluster`: pip install 'warmgate[cluster]'") from None
    return fetch_keys(cluster.postgres, cluster.name, folder)


def needs_keys(config: Config, stored: Collection[StoredKey]) -> bool:
    """Revoked keys count, so revoking the last one does not open the gateway."""
    return bool(config.keys or config.jwt or stored)


def tenants_of(config: Config, stored: Collection[StoredKey] | None = None) -> set[str]:
    """Reads the `stored` keys if they are not given."""
    if stored is None:
        stored = stored_keys_of(config)
    if not needs_keys(config, stored):
        return {DEFAULT_TENANT}
    return {*map(tenant_of, config.keys), *(key.tenant for key in stored), *config.tenants} or {
        DEFAULT_TENANT
    }
