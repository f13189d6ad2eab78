"""How much of what was found goes into a prompt."""

from collections.abc import Iterable

from warmgate.documents.chunking.ruler import WIDTH_OF_TOKEN, Ruler, estimated_tokens
from warmgate.documents.chunking.seams import sentence_seams

DEFAULT_BUDGET = 1000  # estimated tokens: 4,000 characters of English, or 1,000 of Chinese


def within_budget(passages: Iterable[str], tokens: int = DEFAULT_BUDGET) -> list[str]:
    """The first passages, in their order. The last may lose its end, at the end of a sentence if it can."""
    kept = []
    for passage in passages:
        if (cost := estimated_tokens(passage)) <= tokens:
            kept.append(passage)
            tokens -= cost
            continue
        end = Ruler(passage).after(0, max(tokens, 0) * WIDTH_OF_TOKEN)
        ends = [seam.offset for seam in sentence_seams(passage, 0, len(passage)) if seam.offset <= end]
        if beginning := passage[: max(ends, default=0 if kept else end)].rstrip():
            kept.append(beginning)
        break
    return kept
