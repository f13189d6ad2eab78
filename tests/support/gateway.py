"""The gateway's real server in a thread, on a clock that only the test moves."""

import asyncio
import threading
from concurrent.futures import Future

import uvloop

from tests.support.calling import ADMIN, PATIENCE, Caller
from warmgate.app.serving import serve
from warmgate.app.settings import Origin
from warmgate.core.clock import Clock


class RunningGateway(Caller):
    def __init__(self, settings, environ=None, loop_factory=uvloop.new_event_loop, now=0.0, worker=None):
        super().__init__()
        self.now = now
        self.faults = []
        self.settings = settings
        self._origin = Origin(settings, environ or {}, worker=worker)
        self._config = self._origin.read()
        self._started = Future()
        self._thread = threading.Thread(target=self._run, args=(loop_factory,), daemon=True)
        self._thread.start()
        self.serving = self._started.result(120)
        self.port = int(self.serving.url.rpartition(":")[2])

    def on_loop(self, function):
        async def call():
            result = function()
            return await result if asyncio.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(PATIENCE)

    def settle(self):
        """Return once the gateway has taken in what was sent to it before."""
        self.on_loop(lambda: asyncio.sleep(0.02))

    def advance(self, seconds):
        def move():
            self.serving.gateway.sweeper.sweep()
            self.now += seconds
            self.serving.gateway.sweeper.sweep()

        self.settle()
        self.on_loop(move)

    def reload(self, **sections):
        self.settings.update(sections)
        return self.post({}, "/admin/reload", ADMIN)

    def stop(self):
        if self._thread.is_alive():
            self.hang_up()
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(PATIENCE)
        assert not self._thread.is_alive()
        assert self.faults == []

    def _run(self, loop_factory):
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            try:
                runner.run(self._serve())
            except Exception as error:
                if self._started.done():
                    raise
                self._started.set_exception(error)

    async def _serve(self):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        self._loop.set_exception_handler(lambda _, context: self.faults.append(context))
        clock = Clock(lambda: self.now, lambda: 1_800_000_000 + self.now)
        async with serve(self._config, self._origin, clock) as serving:
            self._started.set_result(serving)
            await self._stopping.wait()
