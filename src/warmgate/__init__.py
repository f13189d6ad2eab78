"""A fast caching gateway for OpenAI and Anthropic clients."""

from __future__ import annotations

from typing import TYPE_CHECKING

from warmgate.core.errors import SetupError

if TYPE_CHECKING:
    from warmgate.core.asgi import AsgiApp
    from warmgate.core.config.loading import ConfigSource

__all__ = ["SetupError", "create_app"]


def create_app(config: ConfigSource = None) -> AsgiApp:
    """The gateway as an ASGI application.

    `config` is the path of a YAML file, a mapping of the same shape, or None for the defaults.
    Raises SetupError if it is not valid.
    """
    # Imported here, so that `warmgate.cache` and the command's help do not load the whole gateway.
    from warmgate.app.asgi import GatewayApp

    return GatewayApp(config)
