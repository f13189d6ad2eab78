"""`warmgate serve --workers N` as real processes."""

import http.client
import json
import os
import re
import signal
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager, suppress

import pytest
import yaml

from tests.support.calling import ADMIN, eventually
from tests.support.command import ServeProcess
from tests.support.samples import CHAT, ask
from warmgate.telemetry.diagnosis.samples import Samples


class Host(ServeProcess):
    def __init__(self, folder, settings, workers=2):
        self.file, self.data_dir, self.settings = folder / "warmgate.yaml", folder / "state", settings
        self.write()
        self.location = ("--config", self.file, "--data-dir", self.data_dir)
        super().__init__(folder / "serve.log", *self.location, "--workers", workers)

    def write(self, **sections):
        write_settings(self.file, self.settings | sections)

    def workers(self):
        return self.get("/admin/diagnosis", ADMIN).json["workers"]

    def pids(self):
        return [each["id"] for each in self.workers()]

    def metrics(self):
        reply = self.get("/metrics", ADMIN)
        assert reply.status == 200
        return Samples(reply.body.decode())

    def recent(self):
        return self.get("/admin/live/requests", ADMIN).json["requests"]

    def statuses(self, body):
        """Of so many new connections that each worker is all but sure to get one."""
        return {self.post(body).status for _ in range(30)}

    def replace(self, number):
        pid = self.pids()[number]
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not is_alive(pid))
        self.await_successor(number, pid)

    def await_successor(self, number, pid):
        eventually(lambda: (worker := self.workers()[number])["id"] != pid and worker["state"] == "ready")


@pytest.fixture
def new_host(home, settings, cluster, cleanup):
    def start(**sections):
        host = Host(home, settings | {"cluster": cluster} | sections)
        cleanup.callback(host.stop)
        return host

    return start


def write_settings(file, settings):
    draft = file.with_suffix(".new")
    draft.write_text(yaml.safe_dump(json.loads(json.dumps(settings, default=str))))
    draft.replace(file)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False)
    return state.stdout.strip()[:1] not in ("", "Z")


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextmanager
def load(port, callers=2):
    """Each call has a new connection. Counts the statuses, and the names of the errors."""
    counts, is_over, lock = Counter(), threading.Event(), threading.Lock()

    def call():
        while not is_over.wait(0.01):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            try:
                connection.request("POST", CHAT, json.dumps(ask()))
                with connection.getresponse() as reply:
                    outcome = reply.status
            except (OSError, http.client.HTTPException) as error:
                outcome = type(error).__name__
            finally:
                connection.close()
            with lock:
                counts[outcome] += 1

    threads = [threading.Thread(target=call) for _ in range(callers)]
    for thread in threads:
        thread.start()
    try:
        yield counts
    finally:
        is_over.set()
        for thread in threads:
            thread.join()


def assert_is_prometheus_text(text):
    """Each family is declared once and has its samples together, and no series comes twice."""
    families, series = [], []
    for line in text.splitlines():
        if line.startswith("# TYPE "):
            families.append(line.split()[2])
        elif not line.startswith("# HELP "):
            sample = re.fullmatch(r'((\w+)(?:\{(?:\w+="(?:[^"\\]|\\.)*",?)+\})?) [\d.e+-]+', line)
            assert sample, line
            assert sample[2].removeprefix(families[-1]) in ("", "_bucket", "_sum", "_count")
            series.append(sample[1])
    assert len(set(families)) == len(families)
    assert len(set(series)) == len(series) > 0
