"""How much of a text an embedder takes in, without its tokenizer. The count errs on the high side."""

import re
from itertools import islice

_TOKEN = re.compile(r"[A-Za-z]{1,3}|\S")
_SPECIAL_TOKENS = 3


def fitting_start(text: str, max_tokens: int) -> str:
    beyond = next(islice(_TOKEN.finditer(text), max(max_tokens - _SPECIAL_TOKENS, 1), None), None)
    return text if beyond is None else text[: beyond.start()]
