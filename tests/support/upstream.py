"""A scripted upstream on a real socket. A script is a function of the `Turn` that it answers."""

import json
import queue
import select
import socket
import threading
from contextlib import suppress

from tests.support import samples

PATIENCE = 20


class Turn:
    """One request, and the socket to answer it on."""

    def __init__(self, connection, method, target, headers, body):
        self.connection = connection
        self.method, self.target, self.headers, self.body = method, target, headers, body
        self.closed = False
        self.extra_headers = {}

    @property
    def json(self):
        return json.loads(self.body)

    def raw(self, data):
        self.connection.sendall(data)

    def head(self, status, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | self.extra_headers).items())
        return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode()

    def reply(self, body, status=200, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"content-type": "application/json", "content-length": len(body), **(headers or {})}
        self.raw(self.head(status, headers) + body)

    def start(self, status=200, headers=None):
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked", **(headers or {})}
        self.raw(self.head(status, headers))

    def send(self, *chunks):
        for chunk in chunks:
            self.raw(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def end(self):
        self.raw(b"0\r\n\r\n")

    def stream(self, *chunks):
        self.start()
        self.send(*chunks)
        self.end()

    def close(self):
        self.closed = True
        with suppress(OSError):
            socket.socket.shutdown(self.connection, socket.SHUT_RDWR)

    def was_hung_up_on(self, patience=PATIENCE):
        if not select.select([self.connection], [], [], patience)[0]:
            return False
        try:
            return self.connection.recv(1) == b""
        except ConnectionError:
            return True


class Upstream:
    def __init__(self, tls=None):
        self.script = samples.answer
        self.turns = []
        self.connections = []
        self._tls = tls
        self._held = queue.Queue()
        self._released = threading.Event()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self.url = f"https://localhost:{self.port}/v1" if tls else f"http://127.0.0.1:{self.port}/v1"
        self._threads = [threading.Thread(target=self._accept, daemon=True)]
        self._threads[0].start()

    @property
    def calls(self):
        return len(self.turns)

    @property
    def posts(self):
        return [turn for turn in self.turns if turn.method == "POST"]

    def hold(self, is_alive=False):
        """From now on the test answers each request itself, taking it from `next_turn`.

        One that `is_alive` goes on listing its models.
        """

        def script(turn):
            if is_alive and turn.method == "GET":
                samples.answer(turn)
                return
            turn.extra_headers = {"connection": "close"}  # this thread reads no further request
            self._held.put(turn)
            self._released.wait()

        self.script = script

    def next_turn(self):
        return self._held.get(timeout=PATIENCE)

    def waiting_turns(self, most):
        return [self._held.get() for _ in range(min(most, self._held.qsize()))]

    def close(self):
        self._released.set()
        for each in (self._listener, *self.connections):
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)  # beneath any TLS
        for thread in self._threads:
            thread.join(PATIENCE)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                thread = threading.Thread(target=self._serve, args=(connection,), daemon=True)
                self._threads.append(thread)
                thread.start()

    def _serve(self, connection):
        # The gateway hanging up is part of many scripts.
        with suppress(OSError), connection:
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            self.connections.append(connection)
            with connection, connection.makefile("rb") as reader:
                while turn := self._read(connection, reader):
                    self.turns.append(turn)
                    self.script(turn)
                    if turn.closed:
                        break

    def _read(self, connection, reader):
        if not (line := reader.readline()):
            return None
        method, target, _ = line.decode().split(" ")
        headers = {}
        while (line := reader.readline().decode("latin-1").strip()) != "":
            name, _, value = line.partition(":")
            assert name.lower() not in headers
            headers[name.lower()] = value.strip()
        return Turn(connection, method, target, headers, reader.read(int(headers.get("content-length", 0))))
