"""`warmgate profile`."""

import math
import shutil
import signal
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from warmgate.cli.arguments import add_admin_connection, duration_of
from warmgate.cli.client import admin_client, printable
from warmgate.core.errors import SetupError
from warmgate.telemetry.diagnosis.process_space import process_space

_LONGEST_SECONDS, _HIGHEST_RATE = 3600, 1000
_DENIED = (
    "The system does not let py-spy read the gateway's memory (ptrace). Run this command with sudo and the"
    " gateway's --data-dir, or give its container the capability SYS_PTRACE."
)
_IDLE = "The gateway was idle all the time. Take the profile under load, such as from `warmgate bench`."


def add_arguments(parser: ArgumentParser) -> None:
    add_admin_connection(parser)
    parser.add_argument("--duration", "-d", default="10s", metavar="TIME", help="default 10s; Ctrl-C ends it")
    parser.add_argument("--rate", type=int, default=100, metavar="N", help="samples a second (default 100)")
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        default=Path("warmgate-profile.svg"),
        metavar="FILE",
        help="default warmgate-profile.svg; a .json file is written for speedscope",
    )
    parser.add_argument("--workers", action="store_true", help="also its local models and document workers")
    parser.add_argument("--idle", action="store_true", help="also threads that are waiting")


def run(arguments: Namespace) -> int:
    seconds, output = _seconds(arguments.duration), arguments.output
    if not 1 <= arguments.rate <= _HIGHEST_RATE:
        raise SetupError(f"--rate must be from 1 to {_HIGHEST_RATE:,}.")
    if output.is_dir():
        raise SetupError(f"Cannot write {output}: it is a folder.")
    command = [_py_spy(), "record", "--nonblocking"]
    pid, is_supervisor = _local_process(arguments)
    command += ["--pid", str(pid), "--duration", str(seconds), "--rate", str(arguments.rate)]
    command += ["--format", "speedscope" if output.suffix.lower() == ".json" else "flamegraph"]
    command += ["--subprocesses"] * (arguments.workers or is_supervisor) + ["--idle"] * arguments.idle
    try:
        # A draft, so that a failure leaves an earlier profile as it was.
        with tempfile.TemporaryDirectory(dir=output.parent) as folder:
            print(f"Watching process {pid}{' and its workers' * is_supervisor} for {seconds} s.", flush=True)
            _record(command, draft := Path(folder, "warmgate-profile"))
            draft.replace(output)
    except OSError as error:
        raise SetupError(f"Cannot write {output}: {error.strerror}.") from None
    print(f"Wrote {output}.")
    return 0


def _seconds(duration: str) -> int:
    seconds = duration_of("--duration", duration)
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise SetupError("--duration must be from 1s to 1h.")
    return math.ceil(seconds)


def _py_spy() -> str:
    if found := shutil.which("py-spy") or shutil.which("py-spy", path=Path(sys.executable).parent):
        return found
    raise SetupError("A profile needs py-spy. Install it with: pip install py-spy")


def _local_process(arguments: Namespace) -> tuple[int, bool]:
    """Its id, and whether it is a supervisor."""
    client = admin_client(arguments)
    diagnosis = client.json("GET", "/admin/diagnosis")
    process = diagnosis["process"]
    if process["space"] != process_space():
        raise SetupError(
            f"The gateway at {client.url} runs on another machine or in a container. Run this command there."
        )
    return int(process["id"]), bool(diagnosis.get("workers"))


def _record(command: list[str], file: Path) -> None:
    try:
        spy = subprocess.Popen(
            [*command, "--output", file], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        )
    except OSError as error:
        raise SetupError(f"Cannot run {command[0]}: {error.strerror}.") from None
    with spy:
        try:
            said = spy.communicate()[0]
        except KeyboardInterrupt:
            spy.send_signal(signal.SIGINT)  # it then writes what it has
            said = spy.communicate()[0]
    if "no stack counts" in said.lower():
        raise SetupError(_IDLE)
    if spy.returncode or not file.exists():
        if any(sign in said.lower() for sign in ("permission denied", "not permitted", "requires root")):
            raise SetupError(_DENIED)
        raise SetupError(f"py-spy failed: {printable(said.strip()[-1000:])}")
