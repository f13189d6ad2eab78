"""`warmgate bench`."""

import asyncio
import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter

import msgspec

from warmgate.cli.loading.arrivals import Arrivals, Step
from warmgate.cli.loading.endpoint import NO_CONNECTION, Endpoint, route_url
from warmgate.cli.loading.figures import ALL, StepResult, summarise
from warmgate.cli.loading.html_report import html_report
from warmgate.cli.loading.objectives import judge, parse_objectives
from warmgate.cli.loading.options import add_arguments, headers_of, steps_of, workload_of
from warmgate.cli.loading.results import COLUMNS, Run, caveats, error_lines, matrix, verdict_line
from warmgate.cli.loading.workload import Call, Workload
from warmgate.cli.process import loop_factory, raise_open_file_limit, settle_interpreter
from warmgate.cli.statuses import INTERRUPTED
from warmgate.cli.tables import print_table
from warmgate.core.errors import SetupError
from warmgate.http.tls import client_context

__all__ = ["add_arguments", "run"]

MISSED = 3
# What no later request would get past. A busy or failing endpoint is measured instead.
_HOPELESS = re.compile(rf"{NO_CONNECTION}|HTTP (?!408|429)[34]\d\d")


def run(arguments: Namespace) -> int:
    steps, workload = steps_of(arguments), workload_of(arguments)
    kinds = {each.kind for each in workload.templates}
    objectives = parse_objectives(arguments.objective, kinds, arguments.timeout)
    _check_writable(arguments.report, arguments.file)
    started = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    results: list[StepResult] = []
    raise_open_file_limit()
    settle_interpreter()
    try:
        with asyncio.Runner(loop_factory=loop_factory()) as runner:
            runner.run(_load(arguments, workload, steps, results))
    except KeyboardInterrupt:
        if not results:
            raise
    is_whole = len(results) == len(steps)
    outcome = Run(
        url=route_url(arguments.url).partition("?")[0],
        models=sorted({str(each.body["model"]) for each in workload.templates}),
        started=started,
        seconds_per_step=arguments.duration,
        unique_prompts=not arguments.repeat,
        interrupted=not is_whole,
        steps=results,
        objectives=[judge(each, results) for each in objectives if is_whole],
    )
    _show(outcome, arguments)
    if not is_whole:
        return INTERRUPTED
    if not all(each.met for each in outcome.objectives):
        return MISSED
    if all(step.kinds[ALL].errors == step.kinds[ALL].requests for step in results):
        raise SetupError("Every request failed.")
    return 0


async def _load(
    arguments: Namespace, workload: Workload, steps: Sequence[Step], results: list[StepResult]
) -> None:
    headers, tls = headers_of(arguments, os.environ), client_context(arguments.ca_file)
    async with aclosing(Endpoint(arguments.url, headers, tls, arguments.timeout, os.environ)) as endpoint:
        if workload.lacks_a_model():
            workload.fill_in_model(await endpoint.first_model())
        for call in workload.one_of_each_kind(not arguments.repeat):
            await _try_once(endpoint, call)
        calls = workload.calls(not arguments.repeat)
        arrivals = Arrivals(endpoint.send, calls, arguments.timeout, arguments.max_open)
        for step in steps:
            if sys.stderr.isatty():
                print(
                    f"{step.percent:g}%: {step.requests:,} requests, {step.rate:g} a second", file=sys.stderr
                )
            results.append(summarise(step, await arrivals.run(step)))


async def _try_once(endpoint: Endpoint, call: Call) -> None:
    outcome = await endpoint.send(call, perf_counter())
    if outcome.error is None or not _HOPELESS.fullmatch(outcome.error):
        return
    problem = f"A trial `{call.kind}` request failed, so no load was sent. {outcome.error}: {outcome.detail}"
    if outcome.error == "HTTP 401":
        problem += "\nGive a key with --key or --key-env."
    elif outcome.error in ("HTTP 400", "HTTP 422"):
        problem += "\nChoose other --kinds, or change the request with --fields."
    raise SetupError(problem)


def _check_writable(report: Path, requests: Path | None) -> None:
    if report.is_dir() or not os.access(report if report.exists() else report.parent, os.W_OK):
        raise SetupError(f"Cannot write {report}; choose another place with --report.")
    if requests is not None and report.resolve() == requests.resolve():
        raise SetupError(f"The report would replace {requests}; choose another place with --report.")


def _show(outcome: Run, arguments: Namespace) -> None:
    if arguments.json:
        print(msgspec.json.encode(outcome).decode())
    else:
        print_table(COLUMNS, matrix(outcome))
        for lines in (error_lines(outcome), caveats(outcome), list(map(verdict_line, outcome.objectives))):
            if lines:
                print("", *lines, sep="\n")
    try:
        arguments.report.write_text(html_report(outcome), encoding="utf-8")
    except OSError as error:
        raise SetupError(f"Cannot write {arguments.report}: {error.strerror}") from None
    if not arguments.json:
        print(f"\nWrote {arguments.report}.")
