"""The flags of `warmgate bench`, checked before anything is sent."""

import argparse
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from warmgate.cli.loading.arrivals import Step
from warmgate.cli.loading.request_file import add_requests_in
from warmgate.cli.loading.workload import KINDS, PROMPTS, Workload
from warmgate.core.config.conversion import BadValueError, Converter
from warmgate.core.config.values import Count, HeaderName, HeaderValue, Seconds, Secret, Url, Weight
from warmgate.core.errors import SetupError
from warmgate.core.units import DAY
from warmgate.structured.schemas.faults import SchemaError

MAX_STEPS = 20
MAX_REQUESTS = 5_000_000
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", type=_as(Url), metavar="URL", help="a base URL such as http://127.0.0.1:4141/v1")
    add("--rate", "-r", type=_as(Weight), required=True, metavar="N", help="requests a second at 100%%")
    add("--steps", default="20,50,80,100,120", metavar="LIST", help="in percent (default %(default)s)")
    add("--duration", "-d", type=_as(Seconds), default="10s", help="of each step (default %(default)s)")
    add("--model", "-m", help="default: the file's, or the first that the endpoint lists")
    add("--kinds", default=",".join(KINDS), metavar="LIST", help="sent in turn (default %(default)s)")
    add("--file", "-f", type=Path, help="your own requests as JSON lines, or a prompt a line")
    add("--repeat", action="store_true", help="send prompts unchanged, so that a cache can answer them")
    add("--max-tokens", type=_as(Count), default=128, metavar="N", help="for prompts (default 128)")
    add("--fields", default="{}", metavar="JSON", help="to set in every request; a null removes one")
    add(
        "--objective",
        "-o",
        action="append",
        default=[],
        metavar="'p95<800ms'",
        help="or ttft_p99<1s, json.p50<2s, errors<0.5%%; exit with 3 if one is missed",
    )
    add("--report", type=Path, default="bench.html", metavar="FILE", help="default %(default)s")
    add("--json", action="store_true", help="print the figures as JSON")
    key = parser.add_mutually_exclusive_group()
    key.add_argument("--key", help="sent as a bearer token; by default none is sent")
    key.add_argument("--key-env", metavar="NAME", help="the variable that holds the key")
    add("--header", "-H", action="append", default=[], metavar="'NAME: VALUE'", help="may be repeated")
    add("--ca-file", type=Path, metavar="FILE", help="the certificate authority to trust")
    add("--timeout", type=_as(Seconds), default="60s", help="for each request (default %(default)s)")
    add("--max-requests", type=_as(Count), default=20_000, metavar="N", help="refuse a longer run (20000)")
    add("--max-open", type=_as(Count), default=5000, metavar="N", help="requests under way at once (5000)")


def _as(kind: Any) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return _value(text, kind, "", {})
        except SetupError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def _value(text: str, kind: Any, flag: str, environ: Mapping[str, str]) -> Any:
    try:
        return Converter(environ, Path()).convert(text, kind, flag)
    except BadValueError as error:
        raise SetupError(str(error)) from None


def steps_of(arguments: argparse.Namespace) -> list[Step]:
    percents = sorted(
        {_value(each.rstrip("% "), Weight, "--steps", {}) for each in arguments.steps.split(",")}
    )
    if arguments.rate == 0 or percents[0] == 0:
        raise SetupError("--rate and --steps must be above zero.")
    if len(percents) > MAX_STEPS:
        raise SetupError(f"--steps takes at most {MAX_STEPS} steps.")
    if arguments.objective and percents[0] > 100:
        raise SetupError("Objectives are judged at the steps up to 100%, and --steps has none.")
    if len(percents) * (arguments.duration + arguments.timeout) > DAY:
        raise SetupError("This run could take over a day. Lower --duration or --timeout.")
    steps = [Step(percent, arguments.rate * percent / 100, arguments.duration) for percent in percents]
    if (total := sum(step.requests for step in steps)) > min(arguments.max_requests, MAX_REQUESTS):
        cure = f"allow it with --max-requests {total}" if total <= MAX_REQUESTS else "split it"
        raise SetupError(f"This run would send {total:,} requests. Lower --rate or --duration, or {cure}.")
    return steps


def headers_of(arguments: argparse.Namespace, environ: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    key = arguments.key
    if arguments.key_env is not None and not (key := environ.get(arguments.key_env)):
        # Not quoted, in case the key itself was given in place of a name.
        raise SetupError("--key-env: that variable is not set, or is empty.")
    if key is not None:
        headers["authorization"] = f"Bearer {_value(key.replace('${', '$${'), Secret, 'The key', {})}"
    for written in arguments.header:
        name, colon, value = written.partition(":")
        if not colon or name.strip().lower() in _FRAMING_HEADERS:
            raise SetupError("--header takes 'NAME: VALUE', and cannot set the body's length.")
        headers[_value(name, HeaderName, "--header", {})] = _value(value, HeaderValue, "--header", environ)
    return headers


def workload_of(arguments: argparse.Namespace) -> Workload:
    kinds = [each.strip() for each in arguments.kinds.lower().split(",")]
    if not set(kinds) <= set(KINDS):
        raise SetupError(f"--kinds takes any of {', '.join(KINDS)}, with commas between.")
    try:
        fields = msgspec.json.decode(arguments.fields, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise SetupError(f"--fields takes a JSON object: {error}") from None
    if "messages" in fields:
        raise SetupError("--fields cannot set `messages`; put your own in a file, and pass --file.")
    workload = Workload(fields | ({"model": arguments.model} if arguments.model else {}))
    if arguments.file is not None:
        add_requests_in(arguments.file, workload, kinds, arguments.max_tokens)
        return workload
    try:
        for prompt in PROMPTS:
            workload.add_prompt(prompt, kinds, arguments.max_tokens)
    except SchemaError as error:
        raise SetupError(f"--fields: {error}") from None
    return workload
