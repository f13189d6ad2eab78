"""`warmgate cache evaluate`."""

import asyncio
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from warmgate.app.lone_embedder import open_embedder
from warmgate.app.settings import settle
from warmgate.app.similar_settings import has_semantic_extra, similar_settings_of
from warmgate.cli.evaluation_report import print_json, print_scores
from warmgate.cli.options import config_file, read_config
from warmgate.core.config.schema import Config
from warmgate.core.config.similar import EmbedderConfig, SimilarConfig
from warmgate.core.errors import SetupError
from warmgate.pipeline.embedder import Embedder
from warmgate.pipeline.similar.search import threshold_of
from warmgate.similar.evaluation.outcomes import Matcher
from warmgate.similar.evaluation.pairs import Pair, read_pairs
from warmgate.similar.evaluation.plots import svg_plot
from warmgate.similar.evaluation.scores import Outcome, score
from warmgate.similar.text.rules import Rules

_PAIRS_AT_ONCE = 64


def evaluate(arguments: Namespace) -> int:
    pairs, config = read_pairs(arguments.file), read_config(arguments)
    if has_semantic_extra():
        config = replace(config, embedder=config.embedder or EmbedderConfig())
    config = settle(config, config_file(arguments), os.environ)
    settings = similar_settings_of(config, arguments.model) if arguments.model else config.cache.similar
    if settings is None:
        raise SetupError(f"There is no model `{arguments.model}` in the configuration.")
    if config.embedder is None:
        print("To score the semantic tier too: pip install 'warmgate[semantic]'", file=sys.stderr)
        matcher = Matcher(Rules(settings.synonyms, "fuzzy"), settings.max_chars, lambda text: False)
        threshold, outcomes = None, [matcher.outcome(pair, None) for pair in pairs]
    else:
        threshold, outcomes = (
            threshold_of(settings.threshold),
            asyncio.run(_outcomes(config, settings, pairs)),
        )
    scores = score(pairs, outcomes, threshold)
    (print_json if arguments.json else print_scores)(scores, threshold)
    if arguments.plot is not None:
        _write(arguments.plot, svg_plot(scores, arguments.file.name))
    return 0


async def _outcomes(config: Config, settings: SimilarConfig, pairs: Sequence[Pair]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    async with open_embedder(config, os.environ) as embedder:
        matcher = Matcher(Rules(settings.synonyms, "semantic"), settings.max_chars, embedder.fits)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            some = pairs[start : start + _PAIRS_AT_ONCE]
            outcomes += map(matcher.outcome, some, await _cosines(embedder, matcher, some))
            if sys.stderr.isatty():
                ending = "\n" if len(outcomes) == len(pairs) else ""
                print(f"\rEmbedded {len(outcomes):,} of {len(pairs):,} pairs", end=ending, file=sys.stderr)
    missing = sum(outcome.cosine is None for outcome in outcomes)
    if embedder.failed and missing == len(pairs):
        raise SetupError(f"The embedder `{embedder.config.model}` gave no vector for any pair.")
    if missing:
        print(f"{missing:,} pairs were too long for the embedder, or refused by it.", file=sys.stderr)
    return outcomes


async def _cosines(embedder: Embedder, matcher: Matcher, pairs: Sequence[Pair]) -> list[float | None]:
    from warmgate.similar.vectors import cosine

    wanted = [matcher.texts_to_embed(pair) for pair in pairs]
    texts = [text for both in wanted for text in both]
    vectors = dict(zip(texts, await embedder.vectors("", texts), strict=True))
    found = ([vector for text in both if (vector := vectors[text])] for both in wanted)
    return [cosine(*both) if len(both) == 2 else None for both in found]


def _write(path: Path, svg: str) -> None:
    try:
        path.write_text(svg, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}") from None
