"""Calls to a gateway over real sockets."""

import http.client
import json
import socket
import time

from tests.support.samples import CHAT

PATIENCE = 20
HIT = "warmgate; hit; detail=exact"
MISS = "warmgate; fwd=miss"
COLLAPSED = "warmgate; fwd=miss; collapsed"
ADMIN = {"authorization": "Bearer admin-secret"}


def bypass(reason):
    return f"warmgate; fwd=bypass; detail={reason}"


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def eventually(condition):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.005)
    return result


class Reply:
    """Nothing is read until it is asked for, so a test can act while the call is under way."""

    def __init__(self, connection):
        self.connection = connection
        # No `cached_property`: in Python 3.11 its one lock would make all threads' replies wait for one.
        self._raw = self._body = None

    @property
    def raw(self):
        if self._raw is None:
            self._raw = self.connection.getresponse()
        return self._raw

    @property
    def body(self):
        if self._body is None:
            try:
                self._body = self.raw.read()
            finally:
                self.close()
        return self._body

    @property
    def status(self):
        return self.raw.status

    @property
    def headers(self):
        return self.raw.headers

    @property
    def cache(self):
        return self.headers["cache-status"]

    @property
    def upstream(self):
        return self.headers["x-warmgate-upstream"]

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def message(self):
        return self.json["error"]["message"]

    def read(self, expected):
        assert self.raw.read(len(expected)) == expected

    def close(self):
        if self._raw is not None:
            self._raw.close()
        self.connection.close()


class Wire:
    """A bare connection, for what no HTTP client would send."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(data)
        return self

    def reply(self):
        """The status, the headers and the body of a reply that states its length."""
        status = int(self.reader.readline().split()[1])
        headers = http.client.parse_headers(self.reader)
        return status, headers, self.reader.read(int(headers.get("content-length", 0)))

    def is_closed(self):
        try:
            return self.reader.read(1) == b""
        except ConnectionError:
            return True

    def close(self):
        self.reader.close()
        self.socket.close()


def request_bytes(body, path=CHAT, extra=""):
    body = json.dumps(body).encode()
    return (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{extra}Content-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


class Caller:
    port: int

    def __init__(self):
        self._opened = []

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def begin(self, body, path=CHAT, headers=None, method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        reply = Reply(connection)
        self._opened.append(reply)
        if not isinstance(body, bytes | None):
            body = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        connection.request(method, path, body, headers or {})
        return reply

    def post(self, body, path=CHAT, headers=None, method="POST"):
        reply = self.begin(body, path, headers, method)
        _ = reply.body
        self._opened.remove(reply)
        return reply

    def get(self, path, headers=None):
        return self.post(None, path, headers, "GET")

    def admin(self, action, body=None):
        reply = self.post(body or {}, f"/admin/cache/{action}", ADMIN)
        assert reply.status == 200, reply.body
        return reply.json

    def routing(self, model="m"):
        return self.get("/admin/routing", ADMIN).json["models"][model]

    def targets(self, field, model="m"):
        return [each[field] for each in self.routing(model)["targets"]]

    def wire(self):
        self._opened.append(wire := Wire(self.port))
        return wire

    def hang_up(self):
        while self._opened:
            self._opened.pop().close()
