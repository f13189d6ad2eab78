"""One caller's HTTP/2 connection."""

import asyncio
from contextlib import suppress
from typing import Any, cast

from h2 import events
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from hypercorn.events import Closed, Event, RawData
from hypercorn.protocol.h2 import H2Protocol
from hypercorn.typing import ConnectionState

from warmgate.core.units import MB
from warmgate.http.multiplexed.streams import HIGH_WATER, MAX_STREAMS, Site, Streams, is_servable, run_at_once

# With the default of 64 KB, a long prompt would take a round trip for each 64 KB.
_WINDOW_BYTES = 4 * MB
# Replies wait for a slow reader well before this; the answers to its pings and settings cannot.
_MAX_UNSENT_BYTES = 2 * MAX_STREAMS * HIGH_WATER
_FAREWELL_SECONDS = 1.0
# A caller may send a burst before it has heard of the limit.
_MAX_OPENED_AT_ONCE = 5 * MAX_STREAMS


class _Frames(H2Protocol):
    """Keeps from Hypercorn the events on which it would drop the whole connection."""

    def tolerate_excess_streams(self) -> None:
        """Once the limit is announced. h2 would end the connection where one call should be refused."""
        values = {SettingCodes(code): value for code, value in self.connection.local_settings.items()}
        values[SettingCodes.MAX_CONCURRENT_STREAMS] = _MAX_OPENED_AT_ONCE
        self.connection.local_settings = Settings(client=False, initial_values=values)

    async def _handle_events(self, received: list[events.Event]) -> None:
        for event in received:
            with suppress(ProtocolError):  # a later frame of the same read has closed the stream
                if self._passes(event):
                    await super()._handle_events([event])
        await self._flush()

    def _passes(self, event: events.Event) -> bool:
        if isinstance(event, events.RequestReceived):
            if not is_servable(event.headers):
                self.connection.reset_stream(event.stream_id, ErrorCodes.PROTOCOL_ERROR)
            elif not cast(Streams, self.task_group).admits(event.stream_id):
                self.connection.reset_stream(event.stream_id, ErrorCodes.REFUSED_STREAM)
            else:
                return True
            return False
        if isinstance(event, events.DataReceived) and event.stream_id not in self.streams:
            self.connection.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            return False
        return not isinstance(event, events.PriorityUpdated)


class Http2Connection(asyncio.Protocol):
    def __init__(self, site: Site, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._is_behind = False
        self.streams = Streams(site, self)
        self._frames = _Frames(
            cast(Any, site.application),
            site.hypercorn,
            site.context,
            cast(Any, self.streams),
            ConnectionState({}),
            site.config.tls is not None,
            (transport.get_extra_info("peername") or ("", 0))[:2],
            None,
            self._send,
        )

    def begin(self, data: bytes) -> None:
        self._transport.set_protocol(self)
        run_at_once(self._frames.initiate())
        self._frames.tolerate_excess_streams()
        self._frames.connection.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW_BYTES})
        self._frames.connection.increment_flow_control_window(_WINDOW_BYTES)
        self.data_received(data)

    def data_received(self, data: bytes) -> None:
        run_at_once(self._frames.handle(RawData(data)))

    def eof_received(self) -> None:
        self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.streams.on_closed()

    def pause_writing(self) -> None:
        self._is_behind = True

    def resume_writing(self) -> None:
        self._is_behind = False
        self.streams.on_progress()

    def is_congested(self, stream_id: int) -> bool:
        waiting = self._frames.stream_buffers.get(stream_id)
        return self._is_behind or (waiting is not None and len(waiting.buffer) > HIGH_WATER)

    def has_delivered(self, stream_id: int) -> bool:
        return not self._is_behind

    def release(self, stream_id: int, is_whole: bool) -> None:
        frames = self._frames
        frames.streams.pop(stream_id, None)
        if frames.stream_buffers.pop(stream_id, None) is not None:
            frames.priority.remove_stream(stream_id)
            with suppress(ProtocolError):  # the caller has closed it already
                frames.connection.reset_stream(stream_id, ErrorCodes.INTERNAL_ERROR)
            self._write(frames.connection.data_to_send())

    def hang_up(self) -> None:
        if not self._transport.is_closing():
            self._frames.connection.close_connection()
            self._write(self._frames.connection.data_to_send())
            self._transport.close()
            # TLS would wait for a farewell that an idle client never sends.
            asyncio.get_running_loop().call_later(_FAREWELL_SECONDS, self._transport.abort)

    async def _send(self, event: Event) -> None:
        if isinstance(event, RawData):
            self._write(event.data)
            self.streams.on_progress()
        elif isinstance(event, Closed):
            self.streams.close()

    def _write(self, data: bytes) -> None:
        if self._is_behind and self._transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            self._transport.abort()
        elif not self._transport.is_closing():
            self._transport.write(data)
