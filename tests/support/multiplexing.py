"""Callers that speak HTTP/2 and HTTP/3 on one real connection. They do their I/O only while they wait."""

import json
import socket
import ssl
import time
from contextlib import suppress

import h2.config
import h2.connection
import h2.events
from aioquic.h3 import events as h3_events
from aioquic.h3.connection import H3_ALPN, ErrorCode, H3Connection
from aioquic.quic import events as quic_events
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection

from tests.support.calling import PATIENCE
from tests.support.samples import CHAT


class Stream:
    def __init__(self, number):
        self.number, self.headers, self.body = number, {}, bytearray()
        self.is_whole = self.is_reset = False

    @property
    def status(self):
        return int(self.headers[":status"])

    @property
    def cache(self):
        return self.headers["cache-status"]

    def on_headers(self, headers):
        self.headers = {name.decode(): value.decode() for name, value in headers}


class _Caller:
    scheme = "https"
    is_closed = False

    def begin(self, body, path=CHAT, headers=None, method="POST", ends=True):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        named = {":method": method, ":scheme": self.scheme, ":authority": "localhost", ":path": path}
        pairs = [(name.encode(), value.encode()) for name, value in (named | (headers or {})).items()]
        return self._request(pairs, body, ends)

    def post(self, *request, **options):
        return self.finish(self.begin(*request, **options))

    def finish(self, stream):
        self.until(lambda: stream.is_whole or stream.is_reset or self.is_closed)
        self.streams.pop(stream.number)
        return stream

    def until(self, condition):
        give_up = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < give_up, "the condition never came true"
            self.step()
        return result

    def _open(self, number):
        self.streams[number] = Stream(number)
        return self.streams[number]


class Http2Caller(_Caller):
    def __init__(self, port, ca_file=None):
        self.streams = {}
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if ca_file is None:
            self.scheme = "http"
        else:
            context = ssl.create_default_context(cafile=ca_file)
            context.set_alpn_protocols(["h2", "http/1.1"])
            self.socket = context.wrap_socket(self.socket, server_hostname="localhost")
            assert self.socket.selected_alpn_protocol() == "h2"
        self._frames = h2.connection.H2Connection(h2.config.H2Configuration(client_side=True))
        self._frames.initiate_connection()
        self._flush()

    def cancel(self, stream):
        self._frames.reset_stream(stream.number, 8)
        self._flush()

    def close(self):
        self.socket.close()

    def step(self):
        self.socket.settimeout(0.01)
        try:
            data = self.socket.recv(1 << 20)
        except TimeoutError:
            return
        except ConnectionError:
            data = b""
        self.is_closed |= not data
        for event in self._frames.receive_data(data):
            stream = self.streams.get(getattr(event, "stream_id", 0), Stream(0))
            if isinstance(event, h2.events.ResponseReceived):
                stream.on_headers(event.headers)
            elif isinstance(event, h2.events.DataReceived):
                stream.body += event.data
                self._frames.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            stream.is_whole |= isinstance(event, h2.events.StreamEnded)
            stream.is_reset |= isinstance(event, h2.events.StreamReset)
        self._flush()

    def _request(self, headers, body, ends):
        frames = self._frames
        stream = self._open(frames.get_next_available_stream_id())
        frames.send_headers(stream.number, headers)
        while body:
            room = self.until(lambda: min(frames.local_flow_control_window(stream.number), 16384))
            frames.send_data(stream.number, body[:room])
            if body := body[room:]:
                self._flush()
        if ends:
            frames.end_stream(stream.number)
        self._flush()
        return stream

    def _flush(self):
        self.socket.settimeout(PATIENCE)
        with suppress(ConnectionError, ssl.SSLError):  # the next read finds it closed
            self.socket.sendall(self._frames.data_to_send())


class Http3Caller(_Caller):
    def __init__(self, port, ca_file):
        self.streams, self._address, self._is_connected = {}, ("127.0.0.1", port), False
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.settimeout(0.005)
        settings = QuicConfiguration(alpn_protocols=H3_ALPN, server_name="localhost", cafile=str(ca_file))
        self._quic = QuicConnection(configuration=settings)
        self._quic.connect(self._address, time.monotonic())
        self._frames = H3Connection(self._quic)
        self._flush()
        self.until(lambda: self._is_connected or self.is_closed)

    def cancel(self, stream):
        self._quic.stop_stream(stream.number, ErrorCode.H3_REQUEST_CANCELLED)
        self._flush()

    def close(self):
        if self.socket.fileno() >= 0:
            self._quic.close()
            self._flush()
            self.socket.close()

    def step(self):
        with suppress(TimeoutError):
            self._quic.receive_datagram(self.socket.recv(65536), self._address, time.monotonic())
        if (timer := self._quic.get_timer()) is not None and timer <= time.monotonic():
            self._quic.handle_timer(time.monotonic())
        while (event := self._quic.next_event()) is not None:
            self._is_connected |= isinstance(event, quic_events.HandshakeCompleted)
            self.is_closed |= isinstance(event, quic_events.ConnectionTerminated)
            if isinstance(event, quic_events.StreamReset) and event.stream_id in self.streams:
                self.streams[event.stream_id].is_reset = True
            for each in self._frames.handle_event(event):
                stream = self.streams.get(getattr(each, "stream_id", None), Stream(0))
                if isinstance(each, h3_events.HeadersReceived):
                    stream.on_headers(each.headers)
                elif isinstance(each, h3_events.DataReceived):
                    stream.body += each.data
                stream.is_whole |= getattr(each, "stream_ended", False)
        self._flush()

    def _request(self, headers, body, ends):
        stream = self._open(self._quic.get_next_available_stream_id())
        self._frames.send_headers(stream.number, headers)
        self._frames.send_data(stream.number, body, ends)
        self._flush()
        return stream

    def _flush(self):
        for datagram, address in self._quic.datagrams_to_send(time.monotonic()):
            self.socket.sendto(datagram, address)
