"""Sets up the dashboard, and feeds it while it is on."""

from collections.abc import Sequence

from starlette.routing import Route

from warmgate.api.dashboard.documents import DocumentsAdmin
from warmgate.api.dashboard.live import Figures, live_routes
from warmgate.api.dashboard.pages import Pages
from warmgate.app.lasting import Lasting
from warmgate.app.live_figures import HostFigures, OwnFigures
from warmgate.app.workers.link import SupervisorLink
from warmgate.core.config.schema import Config
from warmgate.telemetry.live import LiveView


class Dashboard:
    def __init__(self, lasting: Lasting, supervisor: SupervisorLink | None) -> None:
        wall = lasting.sweeper.clock.wall
        self._recorder = lasting.recorder
        self._view = LiveView(wall)
        self._supervisor = supervisor
        self._pages = Pages()
        self._documents = DocumentsAdmin(lasting.documents.library, wall)

    async def open(self, config: Config) -> None:
        """Nothing is read until the page is first asked for."""

    def configure(self, config: Config) -> Sequence[Route]:
        if not config.dashboard.enabled:
            self._recorder.unsubscribe(self._view)
            return []
        self._view.recent.keep(config.dashboard.recent_requests)
        self._recorder.subscribe(self._view)
        return [
            *self._pages.routes(),
            *live_routes(self._figures(config), list(config.models)),
            *self._documents.routes(),
        ]

    async def close(self) -> None:
        self._recorder.unsubscribe(self._view)

    def _figures(self, config: Config) -> Figures:
        own = OwnFigures(self._view, self._recorder)
        if self._supervisor is None:
            return own
        return HostFigures(own, self._supervisor, config.dashboard.recent_requests)
