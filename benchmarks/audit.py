"""The CPU that the totals of usage, the audit log, its check and a replay take for one call.

python -m benchmarks.audit
"""

import asyncio
import io
import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from warmgate.cli.main import main as warmgate
from warmgate.core.clock import Clock
from warmgate.core.config.audit import AuditConfig
from warmgate.core.records import Record, Tokens, Trace
from warmgate.stores.usage_store import LocalUsage
from warmgate.telemetry.audit.folder import LogFolder
from warmgate.telemetry.audit.verifying import verify
from warmgate.telemetry.audit.writer import AuditWriter
from warmgate.telemetry.usage_ledger import UsageLedger

CALLS = 50_000


@contextmanager
def measured(name: str) -> Iterator[None]:
    began = time.process_time()
    yield
    print(f"{name:45}{(time.process_time() - began) / CALLS * 1e6:8.1f} µs a call")


def made_up_calls() -> list[Record]:
    chance, now = random.Random(0), time.time()
    questions = (f"What happened to order {int(chance.paretovariate(0.2))}?" for _ in range(CALLS))
    return [
        Record(
            request_id=f"req_{number:015x}",
            arrived=now + number / 100,
            tenant=f"team-{chance.randrange(10)}",
            api="chat",
            model="m",
            entry="m",
            status=200,
            outcome="miss",
            seconds=1.0,
            tokens=Tokens(input=30, output=300),
            cost=0.001,
            trace=Trace(chance.getrandbits(128), 0, 1, False),
            request=json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode(),
        )
        for number, text in enumerate(questions)
    ]


def main() -> None:
    calls = made_up_calls()
    with TemporaryDirectory() as name:
        folder = Path(name)
        ledger = UsageLedger(LocalUsage(lambda: folder / "usage.sqlite"), 400, Clock())
        with measured("totals of usage"):
            ledger.observe(calls)
        asyncio.run(ledger.close())

        writer = AuditWriter(LogFolder(folder / "audit"), AuditConfig(log=True, prompts=True), time.time)
        with measured("audit log, on the event loop"):
            writer.observe(calls)
        with measured("audit log, on its thread"):
            writer.start()
            writer.close()
        with measured("verify"):
            found = verify(folder / "audit")
        assert (found.problems, found.records) == ([], CALLS + 2)
        for match in ("exact", "fuzzy"):
            with measured(f"replay up to {match}, five sizes"), redirect_stdout(io.StringIO()):
                assert warmgate(["replay", str(folder / "audit"), "--match", match]) == 0


if __name__ == "__main__":
    main()
