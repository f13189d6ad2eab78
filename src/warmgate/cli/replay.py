"""`warmgate replay`."""

import asyncio
import json
import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import asdict, replace

from warmgate.app.lone_embedder import open_embedder
from warmgate.app.replay.steps import Step, StepMaker
from warmgate.app.replay.trial import predict
from warmgate.app.replay.worth import Appraiser
from warmgate.app.settings import settle
from warmgate.cli.arguments import add_location
from warmgate.cli.client import printable
from warmgate.cli.options import config_file, read_config
from warmgate.cli.tables import print_table
from warmgate.core.config.schema import Api, Config, ModelCacheConfig, When
from warmgate.core.config.similar import MATCHES, EmbedderConfig
from warmgate.core.config.values import count_up_to
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.units import GB, KB, format_size, parse_duration, parse_size
from warmgate.similar.text.rules import Rules
from warmgate.telemetry.replay_log import NO_PROMPT, LogReader

MAX_REQUESTS = 2_000_000
MAX_SIZES = 16
_SIZES = "4MB,16MB,64MB,256MB,1GB"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "logs", nargs="+", type=Path, metavar="LOG.jsonl", help="one request a line, or an audit log's folder"
    )
    add_location(parser)
    add("--match", choices=MATCHES, default="fuzzy", help="the widest tier to try (default: fuzzy)")
    add("--sizes", type=_argument(_sizes), default=_SIZES, help=f"of the cache's memory (default: {_SIZES})")
    add("--ttl", type=_argument(_ttl), help="in place of the configuration's, such as 1d")
    add("--when", choices=get_args(When), help="in place of the configuration's")
    add("--api", choices=get_args(Api), help="of lines that name none (default: told from their fields)")
    add(
        "--answer-tokens",
        type=_argument(lambda text: count_up_to(text, 1_000_000)),
        default=300,
        metavar="N",
        help="an answer's length, where the log does not give it (default 300)",
    )
    add(
        "--limit",
        type=_argument(lambda text: count_up_to(text, MAX_REQUESTS)),
        default=MAX_REQUESTS,
        metavar="N",
        help="read only the first N requests",
    )
    add("--json", action="store_true", help="print the figures as JSON")


def run(arguments: Namespace) -> int:
    config, reader = read_config(arguments), LogReader(arguments.api)
    rules = None if arguments.match == "exact" else Rules(config.cache.similar.synonyms, arguments.match)
    overrides = ModelCacheConfig(when=arguments.when, ttl=arguments.ttl)
    maker = StepMaker(config, overrides, rules, Appraiser(config, arguments.answer_tokens, time.time()))
    steps = _read_steps(arguments, reader, maker)
    vectors: dict[str, bytes] = {}
    if arguments.match == "semantic":
        embedding = replace(config, embedder=config.embedder or EmbedderConfig())
        texts = dict.fromkeys(step.question.plain for step in steps if step.question)
        vectors = asyncio.run(_embed(settle(embedding, config_file(arguments), os.environ), texts))
    report = _summary(steps, reader)
    report["predictions"] = [
        asdict(each) | {"saved_tokens": round(each.saved_tokens), "saved_cost": round(each.saved_cost, 9)}
        for match in MATCHES[: MATCHES.index(arguments.match) + 1]
        for each in predict(steps, config.cache, match, arguments.sizes, rules, vectors)
    ]
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        _print(report, arguments.answer_tokens)
    return 0


def _read_steps(arguments: Namespace, reader: LogReader, maker: StepMaker) -> list[Step]:
    steps, lines = [], chain.from_iterable(map(reader.read, arguments.logs))
    for logged in islice(lines, arguments.limit):
        try:
            steps.append(maker.step_for(logged))
        except (ApiError, ValueError) as error:
            reader.reject(logged.place, error)
    if next(lines, None) is not None:
        print(f"Only the first {arguments.limit:,} requests are replayed.", file=sys.stderr)
    for complaint in reader.complaints:
        print(printable(complaint), file=sys.stderr)
    if not steps:
        cure = "Each line must hold one request, as JSON."
        if reader.left_out[NO_PROMPT]:
            cure = "Its calls were recorded without their prompts; set `audit.prompts: true`."
        raise SetupError(f"There is no request to replay in {', '.join(map(str, arguments.logs))}. {cure}")
    # An audit log is in the order in which calls ended.
    return sorted(steps, key=lambda step: step.time)


async def _embed(config: Config, texts: Collection[str]) -> dict[str, bytes]:
    async with open_embedder(config, os.environ) as embedder:
        fitting = list(filter(embedder.fits, texts))
        vectors = await embedder.vectors("", fitting)
    if missing := vectors.count(None):
        if missing == len(vectors):
            raise SetupError(f"The embedder `{embedder.config.model}` gave no vector for any question.")
        print(f"The embedder gave no vector for {missing:,} questions.", file=sys.stderr)
    return {text: vector for text, vector in zip(fitting, vectors, strict=True) if vector is not None}


def _summary(steps: Sequence[Step], reader: LogReader) -> dict[str, Any]:
    first = next((step.time for step in steps if step.time), None)
    return {
        "requests": len(steps),
        "seconds": None if first is None else round(steps[-1].time - first, 3),
        "tokens": sum(step.worth.tokens for step in steps),
        "cost": round(sum(step.worth.cost or 0.0 for step in steps), 9),
        "estimated": sum(step.worth.is_estimated for step in steps),
        "unpriced": sum(step.worth.cost is None for step in steps),
        "bypassed": dict(Counter(step.bypass_reason for step in steps if step.bypass_reason).most_common()),
        "left_out": dict(reader.left_out),
    }


def _print(report: dict[str, Any], answer_tokens: int) -> None:
    requests, is_priced = report["requests"], report["unpriced"] < report["requests"]
    cost = f" and ${report['cost']:,.4f}" if is_priced else ""
    print(f"With no cache, {requests:,} requests take {report['tokens']:,} tokens{cost}.\n")
    rows = [
        (
            each["match"],
            format_size(each["memory"]),
            f"{sum(each['hits'].values()):,}",
            f"{sum(each['hits'].values()) / requests:.1%}",
            f"{each['saved_tokens']:,}",
            f"${each['saved_cost']:,.4f}" if is_priced else "-",
            f"{each['evictions']:,}",
        )
        for each in report["predictions"]
    ]
    print_table(("MATCH", "MEMORY", "HITS", "HIT RATE", "SAVED TOKENS", "SAVED", "EVICTED"), rows)
    print()
    for heading, counts in (("Bypass the cache", report["bypassed"]), ("Left out", report["left_out"])):
        if counts:
            print(printable(f"{heading}: {', '.join(f'{n:,} {name}' for name, n in counts.items())}."))
    if "sampled" in report["bypassed"]:
        print("To see what caching sampled answers would save, add --when always.")
    if report["seconds"] is None:
        print("The log has no times, so nothing expires: real savings will be lower.")
    if report["estimated"]:
        print(
            f"Tokens are estimated for {report['estimated']:,} requests, at up to {answer_tokens} an answer."
        )
    if report["unpriced"]:
        print(f"{report['unpriced']:,} requests are for models with no price; see `prices`.")
    if any(each["hits"]["exact"] < sum(each["hits"].values()) for each in report["predictions"]):
        print("A match beyond `exact` can be wrong, and a replay cannot tell; see `warmgate cache evaluate`.")


def _argument(parse: Callable[[str], object]) -> Callable[[str], object]:
    def parsed(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return parsed


def _sizes(text: str) -> list[int]:
    sizes = [parse_size(each) for each in text.split(",")]
    if len(sizes) > MAX_SIZES or not all(64 * KB <= size <= 64 * GB for size in sizes):
        raise ValueError(f"give up to {MAX_SIZES} sizes, each from 64KB to 64GB")
    return sizes


def _ttl(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("must be above zero")
    return seconds
