"""The CPU that tracing adds to a hit, and the memory that a frozen collector costs. For Linux.

python -m benchmarks.trace_cost
"""

import argparse
import http.client
import json
import os
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.calling import ADMIN
from tests.support.command import ServeProcess
from tests.support.samples import CHAT, ask
from tests.support.upstream import Upstream


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def send_hits(gateway, count):
    body = json.dumps(ask()).encode()
    with closing(http.client.HTTPConnection("127.0.0.1", gateway.port)) as connection:
        for _ in range(count):
            connection.request("POST", CHAT, body)
            connection.getresponse().read()


def measure(sample, is_frozen, hits):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        upstream, collector = (stack.enter_context(closing(Upstream())) for _ in range(2))
        collector.script = lambda turn: turn.reply(b"")
        if is_frozen:
            collector.hold()
        settings = {
            "admin_key": "admin-secret",
            "upstreams": {"main": {"url": upstream.url}},
            "models": {"m": {"targets": [{"upstream": "main"}]}},
            "tracing": {"endpoint": collector.url, "sample": sample} if sample else {},
        }
        (file := folder / "warmgate.yaml").write_text(json.dumps(settings))
        gateway = ServeProcess(folder / "log", "--config", file, "--data-dir", folder / "data")
        stack.callback(gateway.stop)
        pid = gateway.process.pid
        send_hits(gateway, 100)
        time.sleep(1)
        cpu, memory = cpu_seconds(pid), resident_mb(pid)
        send_hits(gateway, hits)
        while (status := gateway.get("/admin/tracing", ADMIN).json).get("queued") and not is_frozen:
            time.sleep(0.1)
        return (
            f"{(cpu_seconds(pid) - cpu) / hits * 1e6:5.0f} µs a hit  {resident_mb(pid) - memory:+5.1f} MB"
            f"  {status.get('sent', 0):>7,} sent  {status.get('dropped', 0):>7,} dropped"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hits", type=int, default=40_000, help="sent one after another, in each case")
    hits = parser.parse_args().hits
    for sample, is_frozen in ((None, False), ("1%", False), ("100%", False), ("100%", True)):
        name = (sample or "off") + ", frozen" * is_frozen
        print(f"{name:<13}{measure(sample, is_frozen, hits)}", flush=True)


if __name__ == "__main__":
    main()
