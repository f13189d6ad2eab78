"""Whether the same terms play the same parts in two questions: who does what to whom, from where to where."""

from collections.abc import Iterator, Sequence

from warmgate.similar.text.meaning import Term
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.word_lists import WordLists

# Links that say no more than that two terms belong together.
_LOOSE = frozenset({"", "?", "'s", "of", "in", "的", "在", "把", "是"})
_OWNER_AFTER = frozenset({"of", "in", "for"})
_OWNER_BEFORE = frozenset({"", "'s"})
_ALIKE = ({"of", "for"}, {"of", "about"}, {"in", "about"}, {"with", "by"})
# Before a verb these are only grammar: to learn, for learning.
_BEFORE_VERB = frozenset({"", "?", "to", "for", "of", "in", "about"})
_JOINS = frozenset({"and", "or", "vs", "和", "或"})
_PERSON_ENDINGS = tuple("人者员师")
_LONGEST_BLOCK = 8

Terms = Sequence[Term]


class Roles:
    def __init__(self, lists: WordLists, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._movable = lists.words("movable")
        self._agents = lists.words("agents")

    def agree(self, one: Terms, other: Terms, is_comparison: bool) -> bool:
        """For two orders of the same terms. One phrase may move, if grammar shows that it kept its part."""
        if _keys(one) == _keys(other):
            return _links_agree(one, other)
        if is_comparison and any(_keys(order) == _keys(other) for order in _sides_exchanged(one)):
            return True
        if any(self._may_move(one, other, *cuts) for cuts in _rotations(one, other)):
            return True
        # One adverb may stand anywhere. Two could have changed places.
        loose = {term.key for term in one if term.key in self._movable and term.key.isascii()}
        return len(loose) == 1 and self.agree(_without(one, loose), _without(other, loose), is_comparison)

    def _may_move(self, one: Terms, other: Terms, start: int, cut: int, end: int) -> bool:
        """`one` has two phrases, first and second, where `other` has second and first."""
        other_cut = start + end - cut
        first, second = one[start:cut], one[cut:end]
        moved_second, moved_first = other[start:other_cut], other[other_cut:end]
        if not (
            _links_agree(one[:start], other[:start])
            and _links_agree(one[end:], other[end:])
            and _links_agree(first[1:], moved_first[1:])
            and _links_agree(second[1:], moved_second[1:])
        ):
            return False
        between, other_between = second[0].link, moved_first[0].link
        keeps_links = _link_agrees(first[0].link, other_between) and _link_agrees(
            between, moved_second[0].link
        )
        if keeps_links and any(
            all(term.word in self._movable for term in block) for block in (first, second)
        ):
            return True
        if not (first[0].key.isascii() and second[0].key.isascii()) or "?" in (between, other_between):
            return keeps_links and self._may_move_in_chinese(first, second, between, other_between)
        # The history of art, art history.
        if _link_agrees(first[0].link, moved_second[0].link) and any(
            after in _OWNER_AFTER and before in _OWNER_BEFORE
            for after, before in ((between, other_between), (other_between, between))
        ):
            return end - start <= 4
        # In Excel, how do I…; to Paris from Rome.
        is_whole = start == 0 and end == len(one)
        are_marked = all(link not in _LOOSE for link in (between, other_between))
        return (
            keeps_links
            and between != other_between
            and (is_whole or are_marked or end == len(one))
            and (between == moved_second[0].link != "" or other_between == first[0].link != "")
        )

    def _may_move_in_chinese(self, first: Terms, second: Terms, between: str, other_between: str) -> bool:
        """A topic may come first, before the question word or the verb. Two nouns may not change places."""
        # A phrase with a preposition may stand before or after its verb.
        if any(block[0].word == "给" and block[-1].word != "给" for block in (first, second)):
            return any(self._segmenter.tag(block[0].word) == "v" for block in (first, second))
        if any(term.word in "你我他她谁" for term in (*first, *second)):
            return False
        # Before a verb, a person is the one who acts: 房东怎么投诉.
        if any(self._is_agent(block) for block in (first, second)):
            return False
        links = {between, other_between}
        if links & {"?", "把", "在"}:
            return between != other_between
        return any(block[0].word == "什么" and block[-1].word != "什么" for block in (first, second))

    def _is_agent(self, phrase: Terms) -> bool:
        word = phrase[-1].word
        return word in self._agents or (len(word) > 1 and word.endswith(_PERSON_ENDINGS))


def are_exchanged(one: Terms, other: Terms, *, even_neighbours: bool) -> bool:
    """Whether two phrases took each other's places while all else stood still."""
    start, end = _differing(one, other)
    ours, theirs = _keys(one[start:end]), _keys(other[start:end])
    size = len(ours)
    for left in range(1, min(size, _LONGEST_BLOCK + 1)):
        if ours[:left] != theirs[-left:]:
            continue
        for right in range(1, min(size - left, _LONGEST_BLOCK) + 1):
            if ours[-right:] == theirs[:right] and ours[left:-right] == theirs[right:-left]:
                link = one[end - right].link
                return link not in _JOINS and (
                    left + right < size or (even_neighbours and link == other[end - left].link)
                )
    return False


def _keys(terms: Terms) -> list[str]:
    return [term.key for term in terms]


def _link_agrees(one: str, other: str) -> bool:
    return one == other or (one in _LOOSE and other in _LOOSE) or {one, other} in _ALIKE


def _links_agree(one: Terms, other: Terms) -> bool:
    return all(_plays_alike(ours, theirs) for ours, theirs in zip(one, other, strict=True))


def _plays_alike(one: Term, other: Term) -> bool:
    links = {one.link, other.link}
    if (links <= _BEFORE_VERB or links == {"", "by"}) and any(
        term.word.endswith("ing") and term.word != term.key for term in (one, other)
    ):
        return True
    # To cook in a microwave is not to cook one.
    return links != {"", "in"} and _link_agrees(one.link, other.link)


def _without(terms: Terms, keys: set[str]) -> list[Term]:
    """What is left opens with no link: "is it safe to eat eggs", "are eggs safe to eat"."""
    kept = [term for term in terms if term.key not in keys]
    return [
        Term(term.key, term.word, "") if at == 0 and term.link == "to" else term
        for at, term in enumerate(kept)
    ]


def _differing(one: Terms, other: Terms) -> tuple[int, int]:
    start, end = 0, len(one)
    while start < end and one[start].key == other[start].key:
        start += 1
    while start < end and one[end - 1].key == other[end - 1].key:
        end -= 1
    return start, end


def _rotations(one: Terms, other: Terms) -> Iterator[tuple[int, int, int]]:
    """Where two neighbouring phrases of `one` start, meet and end, if `other` has them reversed."""
    start, end = _differing(one, other)
    ours, theirs = _keys(one[start:end]), _keys(other[start:end])
    for cut in range(1, len(ours)):
        if min(cut, len(ours) - cut) <= _LONGEST_BLOCK and ours[cut:] + ours[:cut] == theirs:
            yield start, start + cut, end


def _sides_exchanged(terms: Terms) -> Iterator[list[Term]]:
    """The ways to read "X and Y" as "Y and X", where there is one such join."""
    joins = [at for at, term in enumerate(terms) if term.link in _JOINS]
    if len(joins) == 1:
        cut = joins[0]
        for start in range(max(0, cut - _LONGEST_BLOCK), cut):
            for end in range(cut + 1, min(len(terms), cut + _LONGEST_BLOCK) + 1):
                yield [*terms[:start], *terms[cut:end], *terms[start:cut], *terms[end:]]
