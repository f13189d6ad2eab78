"""Whether the instructions make the user's turn a text to work on, whose every letter then counts."""

import re

_EDITING = re.compile(
    r"\b(?:proof-?read|spell-?check|copy-?edit|translat|transliterat|transcrib|paraphras|rephras|reword|rewrit)"
    r"|\b(?:fix|correct|check|improve|polish|edit|grade|repeat|echo)\w*\b[^.\n]{0,60}?"
    r"\b(?:spelling|grammar|typos?|punctuation|wording|capitali[sz]ation|text|sentences?|english|back)\b"
    r"|\b(?:spelling|grammar|grammatical) (?:check|correct|error|mistake)"
    r"|翻译|翻譯|译成|译为|校对|校對|润色|潤色|改写|改寫|纠错|糾錯|改错|错别字|錯別字|病句|语法错误|拼写|复述"
)


def asks_for_editing(brief: str) -> bool:
    return _EDITING.search(brief.lower()) is not None
