"""`warmgate doctor`."""

import json
import textwrap
import time
from argparse import ArgumentParser, Namespace

from warmgate.cli.arguments import add_admin_connection, duration_of
from warmgate.cli.client import Client, admin_client, printable
from warmgate.core.errors import SetupError
from warmgate.core.units import format_duration
from warmgate.telemetry.diagnosis.checkup import STAGES, Checkup, check_up
from warmgate.telemetry.diagnosis.findings import LEAST_CALLS, Readings, counted, duration
from warmgate.telemetry.diagnosis.samples import Samples

_LONGEST_SECONDS = 3600
_WIDTH = 100


def add_arguments(parser: ArgumentParser) -> None:
    add_admin_connection(parser)
    parser.add_argument("--over", metavar="TIME", help="wait this long, and judge only those calls")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: Namespace) -> int:
    window = None if arguments.over is None else _seconds(arguments.over)
    checkup = check_up(_read(admin_client(arguments), window))
    if arguments.json:
        report = checkup._asdict() | {"findings": [each._asdict() for each in checkup.findings]}
        print(json.dumps(report, ensure_ascii=False, indent=2))
    else:
        _print_time(checkup, "since the start" if window is None else f"in {format_duration(window)}")
        _print_findings(checkup)
    return 0


def _seconds(text: str) -> float:
    seconds = duration_of("--over", text)
    if not 0 < seconds <= _LONGEST_SECONDS:
        raise SetupError("--over must be above zero, and at most 1h.")
    return seconds


def _read(client: Client, window: float | None) -> Readings:
    if not client.json("GET", "/admin/diagnosis")["has_metrics"]:
        raise SetupError("The doctor reads the gateway's metrics. Set `metrics.enabled: true`.")
    metrics = _metrics(client)
    if window is not None:
        time.sleep(window)
        earlier, metrics = metrics, _metrics(client)
        metrics.subtract(earlier)
    return Readings(
        metrics,
        client.json("GET", "/admin/routing"),
        client.json("POST", "/admin/cache/stats", {}),
        client.json("POST", "/admin/cache/similar", {}),
        client.json("GET", "/admin/tracing"),
        client.json("GET", "/admin/diagnosis"),
    )


def _metrics(client: Client) -> Samples:
    with client.open("GET", "/metrics") as reply:
        return Samples(reply.read().decode(errors="replace"))


def _print_time(checkup: Checkup, period: str) -> None:
    calls = f"{counted(checkup.calls, 'call')} {period}"
    if not checkup.has_enough_calls:
        print(f"{calls}: too little traffic to judge hit rates and speed, which takes {LEAST_CALLS}.")
        return
    print(
        f"{calls}, of {duration(checkup.seconds / checkup.calls)} on average."
        f" {checkup.hits / checkup.calls:.0%} were hits, which saved {duration(checkup.saved_seconds)}."
    )
    if whole := sum(checkup.stage_seconds.values()):
        print("\nWhere the time goes")
        for stage, seconds in checkup.stage_seconds.items():
            print(f"  {seconds / whole:6.1%}  {duration(seconds / checkup.calls):>9} a call  {STAGES[stage]}")


def _print_findings(checkup: Checkup) -> None:
    if checkup.findings:
        print("\nWhat to change, most important first")
    else:
        print("\nNothing needs changing." if checkup.has_enough_calls else "Nothing else looks wrong.")
    for number, finding in enumerate(checkup.findings, 1):
        seen = f"Problem: {finding.seen}" if finding.severity == "problem" else finding.seen
        print(f"\n{_wrapped(seen, f'{number:>3}. ')}\n{_wrapped(finding.change, '     ')}")


def _wrapped(text: str, opening: str) -> str:
    return textwrap.fill(
        printable(text), _WIDTH, initial_indent=opening, subsequent_indent="     ", break_on_hyphens=False
    )
