"""Checks what the settings for structured output and shaped text refer to."""

from collections.abc import Collection

from warmgate.access.tenants import tenants_of
from warmgate.core.config.conversion import BadValueError, suggest
from warmgate.core.config.schema import Config
from warmgate.routing.models import entry_for
from warmgate.stores.key_store import StoredKey


def check_structured(config: Config, stored: Collection[StoredKey]) -> None:
    """Raises BadValueError."""
    if (folder := config.structured.schemas) is not None and not folder.is_dir():
        raise BadValueError("structured.schemas", f"there is no folder {folder}")
    owners = {"": config.structured} | {
        f"models.{name}.": each.structured for name, each in config.models.items()
    }
    for owner, settings in owners.items():
        if settings.retry_model is not None:
            _check_retry_model(f"{owner}structured.retry_model", settings.retry_model, config)
    tenants = tenants_of(config, stored)
    for tenant in config.shaping.blocks:
        if tenant not in tenants:
            raise BadValueError("shaping.blocks", f"unknown tenant `{tenant}`; {suggest(tenant, tenants)}")


def _check_retry_model(where: str, name: str, config: Config) -> None:
    if (entry := entry_for(name, config.models)) is None:
        raise BadValueError(where, f"unknown model `{name}`; {suggest(name, config.models)}")
    if config.models[entry].rules:
        raise BadValueError(where, f"`{name}` has `rules`; name a model with `targets`")
