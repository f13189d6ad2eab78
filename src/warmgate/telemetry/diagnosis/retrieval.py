"""Findings about a gap between how documents are cut, and how they are searched and quoted."""

from collections.abc import Iterator

from warmgate.telemetry.diagnosis.findings import Finding, Json, Readings, counted

_NAMES_SHOWN = 3
# A chunk is seldom full, so somewhat less than its limit is no gap.
_LEAST_COVERED = 0.75
_CUT_ANEW = "add the files again with a smaller `max_chunk_size_tokens`"


def of_retrieval(readings: Readings) -> Iterator[Finding]:
    if (documents := readings.diagnosis["documents"]) is None:
        return
    yield from _trimmed(documents, readings.diagnosis["models"])
    if not documents["has_vectors"]:
        return
    if waiting := documents["waiting_for_vectors"]:
        yield Finding(
            "vectors-pending",
            "advice",
            f"Vectors are still missing for {waiting:,} of {counted(documents['files'], 'file')} in stores."
            " Until they come, those are found by their words only.",
            "If the number does not fall, the embedder is failing or is busy with calls, which go first.",
        )
    taken = readings.diagnosis["embedder"]["max_tokens"]
    files, largest = _larger_than(taken / _LEAST_COVERED, documents)
    if files:
        yield Finding(
            "chunks-exceed-embedder",
            "advice",
            f"Chunks of up to {largest:,} tokens, in {counted(files, 'file')}, are more than the {taken:,}"
            " that the embedder is given. The rest of each is found by its words only.",
            f"Raise `embedder.max_tokens` if the model takes more, or {_CUT_ANEW}.",
        )


def _trimmed(documents: Json, models: Json) -> Iterator[Finding]:
    least = min((each["passage_tokens"] for each in models.values()), default=0)
    files, largest = _larger_than(least, documents)
    if files:
        names = [f"`{name}`" for name, each in models.items() if each["passage_tokens"] < largest]
        shown = ", ".join(names[:_NAMES_SHOWN]) + " and others" * (len(names) > _NAMES_SHOWN)
        yield Finding(
            "chunks-exceed-passages",
            "advice",
            f"Chunks of up to {largest:,} tokens, in {counted(files, 'file')}, are more than the {least:,} of"
            f" passages in a prompt for {shown}. The best passage is trimmed, and no second one fits.",
            f"Raise `retrieval.passage_tokens` to several times a chunk, or {_CUT_ANEW}.",
        )


def _larger_than(tokens: float, documents: Json) -> tuple[int, int]:
    """How many files have such chunks, and the largest size."""
    sizes = [each for each in documents["chunk_sizes"] if each["tokens"] > tokens]
    return sum(each["files"] for each in sizes), max((each["tokens"] for each in sizes), default=0)
