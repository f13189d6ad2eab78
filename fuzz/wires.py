"""A transport without a socket, so that a target decides where reads end and when a peer leaves."""

import asyncio
from types import SimpleNamespace


class Wire(asyncio.Transport):
    def __init__(self, protocol):
        super().__init__({"socket": SimpleNamespace(fileno=lambda: -1), "peername": ("127.0.0.1", 1)})
        self.protocol = protocol
        self.written = bytearray()
        self.reading = True
        self.has_ended = self._closing = False
        protocol.connection_made(self)

    def set_protocol(self, protocol):
        self.protocol = protocol

    def write(self, data):
        assert not self.has_ended
        self.written += data

    def write_eof(self):
        self.has_ended = True

    def can_write_eof(self):
        return True

    def get_write_buffer_size(self):
        return 0

    def pause_reading(self):
        self.reading = False

    def resume_reading(self):
        self.reading = True

    def is_closing(self):
        return self._closing

    def close(self):
        if not self._closing:
            self._closing = self.has_ended = True
            asyncio.get_running_loop().call_soon(self.protocol.connection_lost, None)

    abort = close


def run(work):
    """Also raises what a callback raised, which the loop would only log."""
    loop, faults = asyncio.new_event_loop(), []
    loop.set_exception_handler(lambda _, context: faults.append(context))
    try:
        return loop.run_until_complete(work)
    finally:
        loop.close()
        if faults:
            raise AssertionError(faults[0]["message"]) from faults[0].get("exception")


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)
