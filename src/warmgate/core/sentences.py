"""Where sentences end, in English and Chinese.

An end is judged from a bounded number of characters on each side, so the cost is linear and the result is the
same however the text is cut. A sentence takes its closing quotes and the one space or line break after it.
Any further white space leads the next.
"""

import re
import string
from enum import Enum
from itertools import pairwise

_LOOK_BEHIND = 32
_STOPS = ".!?…。！？｡"
_WIDE_STOPS = frozenset("。！？｡")
_OPENERS, _CLOSERS = "“‘「『（(《【", "”’」』）)》】"
_WORD_CHARACTERS = string.ascii_letters + string.digits + ".'’"

_MARK = re.compile(rf'[{_STOPS}]{{1,16}}|\*\*?|[\n"{_OPENERS}{_CLOSERS}]')
_CONTENT = re.compile(rf"[^\s{_STOPS}]")
_TAIL = re.compile(rf"""[{_CLOSERS}\]"'*_]{{0,8}}""")
_GAP = re.compile(r"\r?\n|[ \t\u3000]")
_NEXT_WORD = re.compile(rf"""[ \t]{{0,8}}[{_OPENERS}\["'*_]{{0,3}}([A-Za-z]{{0,12}})""")
_NEXT_LINE = re.compile(r"[ \t\r]{0,16}(\d{0,3})")
_HAN = re.compile(r"[\u3400-\u9fff]")
_LIST_NUMBER = re.compile(
    r"(?:\n[ \t>#*_-]*(?:\d{1,3}(?:\.\d{1,3})*|[A-Za-z]|[IVX]+|[ivx]+)|(?:[.;] |[。；])\d\d?|(?:: |：)1)\Z"
)
# These never end a sentence.
_TITLE = re.compile(
    r"Mrs?|Ms|Mx|Dr|Prof|Rev|Hon|Gen|Col|Capt|Lt|Sgt|Sen|Rep|Gov|Pres|Mt|Messrs|[Ee]\.g|[Ii]\.e|vs?|[Cc]f|viz"
)
# A name may go on after these, so a capital proves nothing: only a word that usually opens a sentence does.
_INITIALS = re.compile(r"[A-Z]|(?:[A-Za-z]{1,2}\.)+[A-Za-z]|St|Jr|Sr|Inc|Ltd|Corp|Co|Bros")
_OPENING_WORD = re.compile(
    r"A|An|The|Th(?:is|at|ese|ose|ere|ey|eir|en)|I|Its?|He|She|We|You|Your|His|Her|Our|My|In|On|At|As|If|For"
    r"|But|And|So|Yet|Now|Here|How|However|Wh(?:at|en|ere|y|o|ich|ile)|After|Please|Let|Do|Did|Is|Are|Many|Most"
)
# These end a sentence unless a small letter or a digit follows. The first takes any word with no vowel.
_ABBREVIATION = re.compile(
    r"[b-df-hj-np-tv-xz]+|[a-z]|etc|al|approx|appt|apt|assn|ave|avg|ca|chap|dept|ed|eq|esp|est|excl|ext|figs?"
    r"|govt|ibid|incl|lib|max|min|misc|nos?|op|oz|para|ref|resp|sec|tel|univ|ver|vols?|yrs?"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thu|thurs|fri",
    re.IGNORECASE,
)


class _Doubt(Enum):
    NO_END = "the sentence goes on"
    TOO_SOON = "more text is needed"


class SentenceEnds:
    """Finds the ends in a text that arrives in pieces.

    A line break ends a sentence, unless the text is `wrapped`, as in a file of fixed width. There it does
    so only before a blank line or a list item, and around a heading or a table row.
    """

    def __init__(self, *, wrapped: bool = False) -> None:
        self._wrapped = wrapped
        self._text = "\n"  # what is not judged yet, and a little before it
        self._offset = -1  # of `_text` in the whole
        self._at = 0
        self._last_end = 0
        self._has_content = False
        self._line_stands_alone = False
        self._awaited: set[str] = set()  # closing quotes and brackets

    def feed(self, piece: str) -> list[int]:
        """The ends that are now certain, as offsets in the whole text. The caller adds the last."""
        text = self._text = self._text + piece
        ends = []
        while mark := _MARK.search(text, self._at):
            self._pass(mark.start())
            end = self._judge(mark)
            if end is _Doubt.TOO_SOON:
                break
            self._pass(mark.end() if end is _Doubt.NO_END else min(end, mark.end()))
            if end is not _Doubt.NO_END and self._has_content:
                self._last_end, self._has_content = self._offset + end, False
                ends.append(self._last_end)
        else:
            self._pass(len(text))
        spent = max(self._at - _LOOK_BEHIND, 0)
        self._text, self._offset, self._at = text[spent:], self._offset + spent, self._at - spent
        return ends

    def _pass(self, end: int) -> None:
        if not self._has_content:
            start = max(self._at, self._last_end - self._offset)
            self._has_content = _CONTENT.search(self._text, start, end) is not None
        self._at = end

    def _judge(self, mark: re.Match[str]) -> int | _Doubt:
        first = mark[0][0]
        if first == "\n":
            return self._after_line(mark.end())
        if first == "。" and not self._awaited:
            return mark.start() + 1
        if first in _STOPS:
            return self._after_stop(mark)
        if mark[0] == "*":
            return _Doubt.TOO_SOON if mark.end() == len(self._text) else _Doubt.NO_END
        if first in _OPENERS:
            self._awaited.add(_CLOSERS[_OPENERS.index(first)])
        elif first in _CLOSERS:
            self._awaited.discard(first)
        else:
            self._awaited ^= {first}
        return _Doubt.NO_END

    def _after_line(self, end: int) -> int | _Doubt:
        if self._wrapped:
            lead = _NEXT_LINE.match(self._text, end)
            assert lead
            following = self._text[lead.end() : lead.end() + 2]
            if len(following) < 2:
                return _Doubt.TOO_SOON
            stood_alone, self._line_stands_alone = (
                self._line_stands_alone,
                following[0] in "#|" and not lead[1],
            )
            is_item = following in ((". ", ") ") if lead[1] else ("- ", "* ", "+ ", "• "))
            is_blank = following[0] == "\n" and not lead[1]
            if not (stood_alone or self._line_stands_alone or is_item or is_blank):
                return _Doubt.NO_END
        self._awaited -= {'"', "*"}
        return end

    def _after_stop(self, stop: re.Match[str]) -> int | _Doubt:
        text = self._text
        tail = _TAIL.match(text, stop.end())
        assert tail
        if text[tail.end() : tail.end() + 2] in ("", "\r"):
            return _Doubt.TOO_SOON
        before = text[max(stop.start() - _LOOK_BEHIND, 0) : stop.start()]
        gap = _GAP.match(text, tail.end())
        if _WIDE_STOPS.intersection(stop[0]) or (stop[0][-1] in "!?" and _HAN.match(before[-1])):
            return self._after_chinese(stop, tail[0])
        if not gap or (gap[0][-1] == "\n" and not self._wrapped):
            return _Doubt.NO_END
        word = before[len(before.rstrip(_WORD_CHARACTERS)) :].lstrip(".'’")
        if stop[0] == ".":
            if _LIST_NUMBER.search(before) or (not tail[0] and _TITLE.fullmatch(word)):
                return _Doubt.NO_END
            if not tail[0] and _INITIALS.fullmatch(word):
                return self._before_opening_word(gap.end())
            is_doubtful = before[-1] == " " or _ABBREVIATION.fullmatch(word) is not None
        else:
            is_doubtful = stop[0][-1] in ".…"
        return self._before_capital(gap.end()) if is_doubtful or tail[0] else gap.end()

    def _after_chinese(self, stop: re.Match[str], tail: str) -> int | _Doubt:
        # No space follows a Chinese stop, so a mark that both opens and closes may open the next sentence.
        for mark in {'"', "*", "'", "_"} - self._awaited:
            tail = tail.partition(mark)[0]
        end = stop.end() + len(tail)
        is_aside = stop[0][0] != "。" and tail.endswith(("）", ")", "》", "】", "]"))
        if is_aside or (tail and self._text[end] in f"，、；,的{_STOPS}"):
            return _Doubt.NO_END
        gap = _GAP.match(self._text, end)
        return gap.end() if gap else end

    def _before_capital(self, end: int) -> int | _Doubt:
        word = _NEXT_WORD.match(self._text, end)
        assert word
        first = self._text[word.start(1) : word.start(1) + 1]
        if not first:
            return _Doubt.TOO_SOON
        return _Doubt.NO_END if first.islower() or first.isdigit() or first in ".$" else end

    def _before_opening_word(self, end: int) -> int | _Doubt:
        word = _NEXT_WORD.match(self._text, end)
        assert word
        following = self._text[word.end() : word.end() + 1]
        if not following:
            return _Doubt.TOO_SOON
        return end if following != "." and _OPENING_WORD.fullmatch(word[1]) else _Doubt.NO_END


def split_sentences(text: str, *, wrapped: bool = False) -> list[str]:
    """The sentences of a whole text. They join to it exactly."""
    ends = SentenceEnds(wrapped=wrapped).feed(text)
    if ends and not _CONTENT.search(text, ends[-1]):
        ends.pop()
    return [text[start:end] for start, end in pairwise((0, *ends, len(text))) if end > start]
