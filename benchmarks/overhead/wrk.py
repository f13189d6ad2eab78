"""One run of wrk, driven by load.lua."""

import math
import subprocess
from dataclasses import replace
from pathlib import Path

import msgspec

from .calls import SLOT, Call
from .errors import InvalidRunError
from .processes import Command, spawned

_SCRIPT = Path(__file__).with_name("load.lua")
_DRAIN_LIMIT_SECONDS = 30


class Load(msgspec.Struct, frozen=True):
    sent: int
    completed: int
    seconds: float
    received_bytes: int
    bad_statuses: int
    socket_errors: int
    latencies: list[float]  # in seconds; kept only with one connection


def run(
    call: Call, *, port: int, tag: str, seconds: float, connections: int, core: int, folder: Path, after: int
) -> Load:
    """Serial numbers go on from `after`."""
    requests = folder / "requests.http"
    requests.write_bytes(b"\0".join(replace(call, body=body).on_the_wire(port) for body in call.bodies))
    turns = len(call.scripts[0]) if call.scripts else 1
    limit = math.ceil(seconds) + _DRAIN_LIMIT_SECONDS
    options = ["-t1", f"-c{connections}", f"-d{limit}", f"--timeout={_DRAIN_LIMIT_SECONDS}", f"-s{_SCRIPT}"]
    for_script = [str(value) for value in (requests, SLOT.decode(), tag, seconds, connections, turns, after)]
    command = Command(["wrk", *options, f"http://127.0.0.1:{port}", "--", *for_script])
    with spawned(command, core, folder, "wrk.log") as child:
        try:
            status = child.process.wait(limit + 5)
        except subprocess.TimeoutExpired as error:
            raise InvalidRunError("wrk did not end") from error
    if status != 0:
        raise InvalidRunError(f"wrk failed: {child.last_words()}")
    return msgspec.json.decode(child.log.read_bytes().splitlines()[-1], type=Load)


def version() -> str:
    return subprocess.run(["wrk", "--version"], capture_output=True, text=True, check=False).stdout.split()[1]
