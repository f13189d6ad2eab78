"""`warmgate docs chunks`."""

import json
import sys
import textwrap
from argparse import Namespace
from math import ceil, floor

from msgspec.structs import asdict

from warmgate.cli.client import printable
from warmgate.cli.docs_files import one_line, read_file
from warmgate.cli.docs_stores import Json
from warmgate.core.errors import SetupError
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra
from warmgate.documents.structure import Chunk, Document, DocumentError

_EDGE_CHARACTERS = 48


def show_chunks(arguments: Namespace) -> int:
    if not has_extra():
        raise SetupError(MISSING_EXTRA)
    from warmgate.documents.chunking import Strategy, chunk, estimated_tokens, quality
    from warmgate.documents.parsing import parse

    try:
        strategy = Strategy(arguments.strategy or "structure", arguments.size, arguments.overlap)
        document = parse(read_file(arguments.file), arguments.file.name)
    except (ValueError, DocumentError) as error:
        cause = error.message if isinstance(error, DocumentError) else error
        raise SetupError(one_line(f"Cannot cut {arguments.file}. {cause}")) from None
    for warning in document.warnings:
        print(one_line(f"warning: {warning}"), file=sys.stderr)
    if not (chunks := chunk(document, strategy)):
        raise SetupError(f"{arguments.file} has no text.")
    cuts = [_cut(document, each, estimated_tokens(document.text[each.start : each.end])) for each in chunks]
    grades = asdict(quality(document, chunks))
    if arguments.json:
        print(json.dumps({"strategy": strategy.kind, **grades, "chunks": cuts}))
        return 0
    for number, cut in enumerate(cuts, 1):
        print(f"{_head(number, cut)}\n{textwrap.indent(_body(cut, is_full=arguments.full), '   ')}\n")
    print(_summary(strategy.kind, [cut["tokens"] for cut in cuts], grades))
    return 0


def _cut(document: Document, chunk: Chunk, tokens: int) -> Json:
    pages = {"page": document.page_at(chunk.start), "last_page": document.page_at(chunk.end - 1)}
    return {**asdict(chunk), **pages, "tokens": tokens, "text": document.text[chunk.start : chunk.end]}


def _head(number: int, cut: Json) -> str:
    first, last = cut["page"], cut["last_page"]
    places = (
        f"characters {cut['start']:,} to {cut['end']:,}",
        f"{cut['tokens']:,} tokens",
        first and (f"page {first}" if first == last else f"pages {first} to {last}"),
        " > ".join(cut["headings"]),
    )
    return one_line(f"{number}. {', '.join(filter(None, places))}")


def _body(cut: Json, *, is_full: bool) -> str:
    if is_full:
        return printable("\n".join(filter(None, (cut["table_header"], cut["text"]))))
    text = one_line(cut["text"])
    is_short = len(text) <= 2 * _EDGE_CHARACTERS
    return text if is_short else f"{text[:_EDGE_CHARACTERS]} [...] {text[-_EDGE_CHARACTERS:]}"


def _summary(kind: str, sizes: list[int], grades: Json) -> str:
    # Rounded against the cuts, so that 100% and 0% mean no harm at all.
    whole, cut = floor(1000 * grades["whole_sentences"] + 1e-9), ceil(1000 * grades["cut_names"] - 1e-9)
    spread = f"{min(sizes):,} to {max(sizes):,} tokens, mean {sum(sizes) / len(sizes):,.0f}"
    return (
        f"Chunks            {len(sizes):,} by {kind}, of {spread}\n"
        f"Whole sentences   {whole / 10:.1f}% of {grades['sentences']:,}\n"
        f"Names cut in two  {cut / 10:.1f}% of {grades['names']:,}"
    )
