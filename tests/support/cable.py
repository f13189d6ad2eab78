"""A TCP relay to a server of the test's own, to cut one node off from it."""

import asyncio
import threading
from contextlib import suppress


class Cable:
    def __init__(self, server):
        self.delay = 0.0  # seconds, each way
        self._target = server.port
        self._is_cut = False
        self._flows = asyncio.Event()
        self._flows.set()
        self._ends = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = server.url.replace(f":{server.port}", f":{self.port}")

    def cut(self):
        """Drops its connections, and each new one."""
        self._run(self._cut())

    def freeze(self):
        """Takes connections and bytes, and delivers nothing until it is mended."""
        self._run(self._set_flowing(False))

    def mend(self):
        self._is_cut = False
        self._run(self._set_flowing(True))

    def close(self):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _set_flowing(self, flows):
        self._flows.set() if flows else self._flows.clear()

    async def _cut(self):
        self._is_cut = True
        for end in self._ends:
            end.transport.abort()

    async def _close(self):
        self._server.close()
        self._flows.set()
        for _ in range(2):  # a connection may have been half accepted
            await asyncio.sleep(0.01)
            await self._cut()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    async def _connect(self, near_reader, near):
        ends = [near]
        try:
            with suppress(OSError):
                far_reader, far = await asyncio.open_connection("127.0.0.1", self._target)
                ends.append(far)
                if not self._is_cut:
                    self._ends.update(ends)
                    await asyncio.gather(self._carry(near_reader, far), self._carry(far_reader, near))
        finally:
            self._ends.difference_update(ends)
            for end in ends:
                end.transport.abort()

    async def _carry(self, source, sink):
        with suppress(OSError):
            while data := await source.read(1 << 18):
                await asyncio.sleep(self.delay)
                await self._flows.wait()
                sink.write(data)
                await sink.drain()
        await self._flows.wait()
        sink.close()
