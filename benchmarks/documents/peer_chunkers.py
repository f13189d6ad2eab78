"""Runs in the peers' own environment: texts on standard input, their cuts on standard output."""

import json
import sys
import time
from itertools import pairwise

from chonkie import RecursiveChunker, RecursiveLevel, RecursiveRules, SentenceChunker
from langchain_text_splitters import RecursiveCharacterTextSplitter
from sentencex import get_sentence_boundaries
from unicode_segmentation_rs import unicode_sentences

# In characters. Each peer is also told Chinese punctuation, which its defaults lack.
SIZES = {"en": 800, "zh": 200}
STOPS = {"en": [". ", "! ", "? "], "zh": ["。", "！", "？"]}


def langchain(language):
    separators = ["\n\n", "\n", *STOPS[language], " ", ""]
    splitter = RecursiveCharacterTextSplitter(
        separators, keep_separator="end", chunk_size=SIZES[language], chunk_overlap=0
    )
    return splitter.split_text


def chonkie_recursive(language):
    levels = list(RecursiveRules().levels)
    levels[1] = RecursiveLevel(STOPS[language])
    chunker = RecursiveChunker(chunk_size=SIZES[language], rules=RecursiveRules(levels))
    return lambda text: [chunk.text for chunk in chunker.chunk(text)]


def chonkie_sentence(language):
    chunker = SentenceChunker(chunk_size=SIZES[language], delim=[*STOPS[language], "\n"])
    return lambda text: [chunk.text for chunk in chunker.chunk(text)]


PEERS = {
    "LangChain recursive": langchain,
    "Chonkie recursive": chonkie_recursive,
    "Chonkie sentence": chonkie_sentence,
}


def spans_of(pieces, text):
    spans, end = [], 0
    for piece in filter(None, map(str.strip, pieces)):
        start = text.index(piece, end)
        spans.append((start, end := start + len(piece)))
    return spans


def cut(split, text):
    times = []
    for _ in range(3):
        began = time.process_time()
        pieces = split(text)
        times.append(time.process_time() - began)
    return {"spans": spans_of(pieces, text), "seconds": min(times)}


def sentences_of(language, text):
    """A sentence ends where either splitter says so, because each misses many true ends.

    Unicode's rules (UAX 29) see none before a small letter, and sentencex none before a digit.
    """
    ends = {end for _, end in spans_of(unicode_sentences(text), text)}
    found = (each["text"] for line in text.split("\n") for each in get_sentence_boundaries(language, line))
    ends.update(end for _, end in spans_of(found, text))
    return spans_of((text[start:end] for start, end in pairwise((0, *sorted(ends)))), text)


if __name__ == "__main__":
    language, texts = json.load(sys.stdin)
    cuts = {name: [cut(make(language), text) for text in texts] for name, make in PEERS.items()}
    sentences = [sentences_of(language, text) for text in texts]
    json.dump({"cuts": cuts, "sentences": sentences}, sys.stdout)
