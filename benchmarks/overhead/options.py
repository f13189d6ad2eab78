"""The command line."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from .calls import HEADER_SETS
from .cases import CASES
from .contenders import CONTENDERS
from .open_streams import OPEN_STREAM_CASES
from .schedule import Plan


def parse(arguments: Sequence[str] | None = None) -> Namespace:
    parser = _parser()
    options = parser.parse_args(arguments)
    if not 1 <= options.rounds <= 100:
        parser.error("--rounds must be from 1 to 100")
    if not 0.1 <= options.seconds <= 60:
        parser.error("--seconds must be from 0.1 to 60")
    if options.profile and not plan_from(options).cases:
        parser.error("--profile needs a timed case")
    return options


def plan_from(options: Namespace) -> Plan:
    return Plan(
        contenders=[contender for contender in CONTENDERS if contender.name in options.contenders],
        cases=[case for case in CASES if case.name in options.cases],
        open_stream_cases=[case for case in OPEN_STREAM_CASES if case.name in options.cases],
        rounds=options.rounds,
        seconds=options.seconds,
        headers=options.headers,
    )


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="python -m benchmarks.overhead",
        description="Measure what Warmgate and its peers add to a model call, each on one core.",
        epilog="The exit status is 1 if a contender is missing or a run failed its checks.",
    )
    add_selection(parser, "--contenders", [contender.name for contender in CONTENDERS])
    add_selection(parser, "--cases", [case.name for case in (*CASES, *OPEN_STREAM_CASES)])
    add = parser.add_argument
    add("--rounds", type=int, default=4, help="default: %(default)s")
    add("--seconds", type=float, default=1.0, help="of load for a contender in a round; default: %(default)s")
    add("--headers", choices=HEADER_SETS, default="minimal", help="sdk: those of the official OpenAI client")
    add("--json", type=Path, metavar="FILE", help="also write every round's figures")
    add("--profile", type=Path, metavar="FILE", help="then profile Warmgate: folded stacks, or an .svg")
    add_peers_dir(parser)
    return parser


def add_peers_dir(parser: ArgumentParser) -> None:
    peers = platformdirs.user_cache_path("warmgate") / "benchmark-peers"
    parser.add_argument(
        "--peers-dir", type=Path, default=peers, metavar="DIR", help="for the peers; default: %(default)s"
    )


def add_selection(parser: ArgumentParser, flag: str, known: list[str]) -> None:
    def names(text: str) -> list[str]:
        chosen = text.split(",")
        if unknown := [name for name in chosen if name not in known]:
            raise ArgumentTypeError(f"unknown {', '.join(unknown)}; choose from {', '.join(known)}")
        return chosen

    parser.add_argument(flag, type=names, default=known, metavar="A,B", help=f"default: {', '.join(known)}")
