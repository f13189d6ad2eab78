"""One caller's HTTP/3 connection.

Hypercorn's own QUIC listener does not tell the application that a caller has left, so aioquic's is used.
"""

from typing import Any, cast

from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.h3.connection import ErrorCode
from aioquic.h3.events import DataReceived, H3Event, HeadersReceived
from aioquic.quic import events
from aioquic.quic.connection import NetworkAddress, QuicConnection
from aioquic.quic.packet import QuicErrorCode
from hypercorn.protocol.events import Body, EndBody
from hypercorn.protocol.h3 import H3Protocol
from hypercorn.typing import ConnectionState

from warmgate.http.multiplexed.streams import HIGH_WATER, Site, Streams, is_servable, run_at_once
from warmgate.http.request_reader import MAX_HEAD_BYTES


class Http3Connection(QuicConnectionProtocol):
    def __init__(self, site: Site, quic: QuicConnection, stream_handler: None = None) -> None:
        super().__init__(quic)
        self._site = site
        self._streams = Streams(site, self)
        self._is_seated = site.seat(self._streams)
        self._frames: H3Protocol | None = None
        self._first_address: tuple[str, int] = ("", 0)

    def datagram_received(self, data: bytes | str, addr: NetworkAddress) -> None:
        if self._frames is None:
            self._first_address = addr[:2]
        super().datagram_received(data, addr)
        if not self._is_seated:
            self.close(QuicErrorCode.CONNECTION_REFUSED)
        if self._quic.is_closing():  # the event that says so comes only after a wait
            self._streams.on_closed()
        self._streams.on_progress()

    def quic_event_received(self, event: events.QuicEvent) -> None:
        if isinstance(event, events.ProtocolNegotiated) and self._is_seated:
            self._frames = self._new_frames()
        elif isinstance(event, events.ConnectionTerminated):
            self._streams.on_closed()
        elif isinstance(event, events.StopSendingReceived | events.StreamReset):
            self._streams.cancel(event.stream_id)
        if (frames := self._frames) is not None:
            for each in frames.connection.handle_event(event):
                run_at_once(self._handle(frames, each))
            if isinstance(event, events.StreamDataReceived):
                stream = frames.connection._stream.get(event.stream_id)
                if stream is not None and len(stream.buffer) > 2 * MAX_HEAD_BYTES:
                    self.close(ErrorCode.H3_EXCESSIVE_LOAD)

    def is_congested(self, stream_id: int) -> bool:
        stream = self._quic._streams.get(stream_id)
        return stream is not None and len(stream.sender._buffer) > HIGH_WATER

    def has_delivered(self, stream_id: int) -> bool:
        stream = self._quic._streams.get(stream_id)
        return stream is None or stream.sender.is_finished

    def release(self, stream_id: int, is_whole: bool) -> None:
        assert self._frames is not None
        self._frames.streams.pop(stream_id, None)
        if not is_whole:
            self._reset(stream_id, ErrorCode.H3_INTERNAL_ERROR)

    def hang_up(self) -> None:
        if not self._quic.is_closing():
            self.close(ErrorCode.H3_NO_ERROR)
        self._site.unseat(self._streams)

    def _new_frames(self) -> H3Protocol:
        site = self._site
        return H3Protocol(
            cast(Any, site.application),
            site.hypercorn,
            site.context,
            cast(Any, self._streams),
            ConnectionState({}),
            self._first_address,
            None,
            self._quic,
            self._send,
        )

    async def _handle(self, frames: H3Protocol, event: H3Event) -> None:
        if not isinstance(event, HeadersReceived | DataReceived):
            return
        stream_id = event.stream_id
        if isinstance(event, HeadersReceived) and b":method" in dict(event.headers):  # or they are trailers
            if not is_servable(event.headers):
                self._reset(stream_id, ErrorCode.H3_MESSAGE_ERROR)
            elif not self._streams.admits(stream_id):
                self._reset(stream_id, ErrorCode.H3_REQUEST_REJECTED)
            else:
                await frames._create_stream(event)
        if (stream := frames.streams.get(stream_id)) is not None:
            if isinstance(event, DataReceived):
                await stream.handle(Body(stream_id=stream_id, data=event.data))
            if event.stream_ended:
                await stream.handle(EndBody(stream_id=stream_id))

    async def _send(self) -> None:
        self._transmit_soon()

    def _reset(self, stream_id: int, code: int) -> None:
        if not (self._quic.is_closing() or self.has_delivered(stream_id)):
            self._quic.reset_stream(stream_id, code)
            self._transmit_soon()
