"""Sets up metrics."""

from collections.abc import Sequence

from starlette.routing import Route

from warmgate.app.lasting import Lasting
from warmgate.core.config.schema import Config


class Metrics:
    def __init__(self, lasting: Lasting) -> None:
        self._lasting = lasting

    async def open(self, config: Config) -> None:
        pass

    def configure(self, config: Config) -> Sequence[Route]:
        return []

    async def close(self) -> None:
        pass
