"""Block ids as a conversation, and back.

Each block is one message: the system prompt, then the user and the assistant in turn. So prompts that share
leading blocks share both their leading bytes, which Warmgate hashes, and the leading part of their messages'
joined text, which SMG's cache_aware policy reads. Neither gets a session header or a cache key.
"""

import re
from collections.abc import Sequence
from random import Random

import msgspec

from ..overhead.calls import PUBLIC_MODEL
from ..overhead.cases import Api
from ..overhead.prose import OBJECTS, SUBJECTS, VERBS
from .replica import BLOCK_TOKENS

MODEL = PUBLIC_MODEL[Api.CHAT]
BLOCK_BYTES = 4 * BLOCK_TOKENS

_CORPUS_WORDS = 200_000
_STRIDE = 104_729  # a prime, so that neighbouring ids start far apart in the corpus
_LABEL = re.compile(rb"#(\d+) ")
_OPENINGS = tuple(b'{"role":"%s","content":"' % role for role in (b"system", b"user", b"assistant"))
_LAST_MESSAGE = b'{"role":"user","content":"Please go on."}'


class Prompts:
    def __init__(self) -> None:
        # ASCII with nothing to escape, so that a block is as long in characters as in bytes.
        words = [
            word for word in " ".join(SUBJECTS + VERBS + OBJECTS).split() if re.fullmatch("[a-z]+", word)
        ]
        self._corpus = " ".join(Random(0).choices(words, k=_CORPUS_WORDS)).encode()

    def text(self, block: int) -> bytes:
        label = b"#%d " % block
        start = block * _STRIDE % (len(self._corpus) - BLOCK_BYTES)
        return label + self._corpus[start : start + BLOCK_BYTES - len(label)]

    def body(self, blocks: Sequence[int], output_tokens: int, *, stream: bool = True) -> bytes:
        """A chat request. It is sampled, so that no gateway answers it from a cache."""
        parts = [b'{"model":"%s","messages":[' % MODEL.encode()]
        for position, block in enumerate(blocks):
            parts += (_OPENINGS[position and 2 - position % 2], self.text(block), b'"},')
        streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        settings = msgspec.json.encode({"max_tokens": output_tokens, "temperature": 1, **streaming})
        return b"".join((*parts, _LAST_MESSAGE, b"],", settings[1:]))


def blocks_in(body: bytes) -> list[int]:
    """However a gateway has re-encoded the request."""
    return list(map(int, _LABEL.findall(body)))
