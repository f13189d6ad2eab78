"""A real Valkey server, which can be frozen, killed and restarted."""

import shutil
import signal
import socket
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tests.support.calling import eventually
from tests.support.needs import missing
from tests.support.ports import free_port


class ValkeyServer:
    def __init__(self, *lines, sentinel=False, port=None):
        """`lines` are added to its configuration."""
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        if program is None or not find_spec("hiredis"):
            missing("valkey-server is not on PATH, or the extra `cluster` is not installed")
        from valkey import Valkey

        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix="warmgate-valkey-"))
        settings = [f"port {self.port}", "bind 127.0.0.1", f"dir {self.folder}", "logfile log"]
        (file := self.folder / "conf").write_text(
            "\n".join(settings + ['save ""'] * (not sentinel) + [*lines])
        )
        self._command = [program, str(file), *["--sentinel"] * sentinel]
        self.client = Valkey("127.0.0.1", self.port, socket_timeout=20)
        self._start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def restart(self):
        """It comes back empty, or with what `client.save()` wrote."""
        self.kill()
        self._start()

    def close(self):
        self.kill()
        self.client.close()
        shutil.rmtree(self.folder)

    def _start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._is_listening)

    def _is_listening(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as trial:
            return trial.connect_ex(("127.0.0.1", self.port)) == 0
