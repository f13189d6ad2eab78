"""Where the dashboard's live figures come from: this process, or all workers of its supervisor."""

from warmgate.app.workers.link import SupervisorLink
from warmgate.core.records import Recorder
from warmgate.telemetry.live import LiveView
from warmgate.telemetry.live.recent import Kind
from warmgate.telemetry.live.view import Window


class OwnFigures:
    def __init__(self, view: LiveView, recorder: Recorder) -> None:
        self._view, self._recorder = view, recorder

    async def traffic(self, window: Window) -> object:
        self._recorder.flush()
        return self._view.traffic(window)

    async def packed_traffic(self, window: Window) -> object:
        self._recorder.flush()
        return self._view.packed_traffic(window)

    async def requests(self, kind: Kind) -> object:
        self._recorder.flush()
        return self._view.recent.describe(kind)


class HostFigures:
    def __init__(self, own: OwnFigures, supervisor: SupervisorLink, most_requests: int) -> None:
        self._own, self._supervisor, self._most_requests = own, supervisor, most_requests
        supervisor.offer("traffic", own.packed_traffic)
        supervisor.offer("requests", own.requests)

    async def traffic(self, window: Window) -> object:
        return await self._supervisor.gather("traffic", window) or await self._own.traffic(window)

    async def requests(self, kind: Kind) -> object:
        return await self._supervisor.gather("requests", {"kind": kind, "most": self._most_requests})
